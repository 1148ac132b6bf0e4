"""What every study starts from: its patients, their outcome, and how hard to work."""

import warnings
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Literal, Required, TypeAlias, TypedDict, TypeVar, Unpack

import numpy as np
import pandas as pd

from crc_fast._core import cautions, checkpoints, checks
from crc_fast._core.files import FilePath
from crc_fast._core.outcomes import read_survival
from crc_fast._core.seeds import RandomState, seed_sequence
from crc_fast._core.table import Names, as_names
from crc_fast._kernels.compiler import Array
from crc_fast.metrics.estimate import TOO_FEW
from crc_fast.studies.enrolment import Cohort, Source, enrol, in_one_coding
from crc_fast.studies.guards import check_predictors, check_separate, new_levels

Effort: TypeAlias = Literal["quick", "standard", "paper"]
Value = TypeVar("Value")

EFFORTS = ("quick", "standard", "paper")


class Options(TypedDict, total=False):
    """What all studies take. docs/studies.md describes them."""

    predictors: Required[Names]
    horizon: Required[float]
    time: Hashable
    event: Hashable
    unit: str | None
    cause: int | None
    where: str | None
    landmark: float | None
    external: Source | None
    external_time: Hashable
    external_event: Hashable
    external_unit: str | None
    external_where: str | None
    reading: dict[str, Any]
    effort: Effort
    random_state: RandomState
    n_jobs: int | None
    progress: bool
    checkpoint: FilePath | None


DEFAULTS = dict.fromkeys(Options.__annotations__) | {
    "reading": {},
    "effort": "standard",
    "random_state": 0,
    "progress": True,
}


@dataclass(frozen=True, eq=False)
class Setting:
    cohort: Cohort
    external: Cohort | None
    horizon: float
    cause: int
    unit: str | None
    effort: Effort
    seed: int
    n_jobs: int | None
    progress: bool
    options: dict[str, Any]  # all of them

    @property
    def cohorts(self) -> list[Cohort]:
        return [self.cohort] if self.external is None else [self.cohort, self.external]

    @property
    def question(self) -> dict[str, Any]:
        """The options that say which risk is meant."""
        return {"horizon": self.horizon, "cause": self.cause}

    @property
    def running(self) -> dict[str, Any]:
        """The options of whatever is random and long."""
        return {"random_state": self.seed, "n_jobs": self.n_jobs, "progress": self.progress}

    @property
    def when(self) -> str:
        """The horizon in words, such as `60 months`."""
        return f"{self.horizon:,g} {self.unit}" if self.unit else f"time {self.horizon:,g}"

    @property
    def cautions(self) -> list[str]:
        """What the reader must know of the cohorts, in a sentence each."""
        found = []
        for cohort, who in zip(self.cohorts, ["patients", "external patients"], strict=False):
            if (n := np.count_nonzero(read_survival(cohort.y).time >= self.horizon)) < TOO_FEW:
                found.append(f"Only {n} {who} were followed to {self.when}, which is too few.")
        if self.external is not None and (new := new_levels(self.cohort.X, self.external.X)):
            found.append(f"The external cohort has levels that training did not: {'; '.join(new)}.")
        return found

    def by_effort(self, quick: Value, standard: Value, paper: Value) -> Value:
        return (quick, standard, paper)[EFFORTS.index(self.effort)]

    def sample(self, most: int) -> tuple[pd.DataFrame, Array]:
        """At most so many random patients, for steps that scale badly."""
        X, y = self.cohort.X, self.cohort.y
        rows = np.sort(np.random.default_rng(self.seed).permutation(len(y))[:most])
        return X.iloc[rows], y[rows]


def prepare(cohort: Source, **options: Unpack[Options]) -> Setting:
    """Read and check everything, so that a mistake is reported before any long work."""
    for key in options.keys() - Options.__annotations__.keys():
        hint = checks.nearest_hint(key, Options.__annotations__)
        raise TypeError(f"There is no option {key!r}.{hint}")
    for key in Options.__required_keys__ - options.keys():
        raise TypeError(f"A study needs {key}=.")
    given: dict[str, Any] = DEFAULTS | options
    given["predictors"] = [*dict.fromkeys(as_names(given["predictors"]))]
    checks.check_choice("effort", given["effort"], EFFORTS)
    first, external = enrol(cohort, given), None
    check_predictors(first.patients, given["predictors"], first.columns)
    if given["external"] is None:
        (first,) = in_one_coding([first])
    else:
        first, external = in_one_coding([first, enrol_external(first, given)])
        check_separate(*((c.patients, c.X, c.y) for c in (first, external)))
    seed = given["random_state"]
    if not (isinstance(seed, int) and 0 <= seed < 2**31):
        seed = int(seed_sequence(seed).generate_state(1)[0] >> 1)
    return Setting(
        first,
        external,
        float(given["horizon"]),
        given["cause"] or 1,
        first.unit,
        given["effort"],
        seed,
        given["n_jobs"],
        given["progress"],
        given,
    )


def enrol_external(first: Cohort, given: dict[str, Any]) -> Cohort:
    """Its options default to the first cohort's, and its times come to that one's unit."""
    keys = "time", "event", "unit", "where"
    own = {key: value for key in keys if (value := given[f"external_{key}"]) is not None}
    try:
        cohort = enrol(given["external"], given | own, first)
        if cohort.X.columns.empty:
            raise ValueError("It has none of the predictors.")
    except ValueError as error:
        raise ValueError(f"In the external cohort: {error}") from None
    return cohort


@contextmanager
def studying(cohort: Source, **options: Unpack[Options]) -> Iterator[Setting]:
    """Prepare, warn once of what matters, and keep checkpoints of all that the block runs."""
    setting = prepare(cohort, **options)
    for caution in setting.cautions:
        warnings.warn(caution, stacklevel=4)
    # What the fits would warn of is among those cautions, or beside the table that it concerns.
    with checkpoints.kept_in(options.get("checkpoint")), cautions.held_in({}):
        yield setting

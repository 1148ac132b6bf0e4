"""Asks a model about one patient. Nothing here knows of the browser."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd

from crc_fast._core.binning import Predictor
from crc_fast._core.outcomes import check_horizon
from crc_fast.calculator.fields import Field
from crc_fast.eaccd import EACCD
from crc_fast.validation.predictions import Scorer

FIVE_YEARS = {"days": 1826, "weeks": 261, "months": 60, "years": 5}
N_TIMES = 30

Patient = Mapping[Hashable, Any]  # the values that were given


@dataclass(frozen=True, eq=False)
class Prognosis:
    """`row` is from `predict_table`, and None if the model needs the `blank` fields."""

    given: Patient
    blank: list[Hashable]
    flags: list[str]
    row: pd.Series | None = None
    curve: pd.DataFrame | None = None  # the risk and its interval, by time
    drivers: pd.Series | None = None  # by field, what its value adds; the largest first


@dataclass(frozen=True, eq=False)
class Calculator:
    scorer: Scorer
    fields: list[Field]
    event: str | None = None
    origin: str | None = None

    @classmethod
    def of(cls, model: Any, horizon: float | None = None, cause: int | None = None) -> Self:
        scorer = Scorer.of(model, horizon, cause)
        fields = [Field.of(as_accepted(p, scorer.last)) for p in scorer.predictors if p.n_codes]
        if scorer.needs_horizon and scorer.horizon is None:
            scorer = replace(scorer, horizon=usual_horizon(scorer))
        calculator = cls(scorer, fields)
        # A wrong horizon or cause fails here, and the kernels load before anyone waits for them.
        calculator._score([{field.name: field.values[field.counts.argmax()] for field in fields}])
        return calculator

    @property
    def end(self) -> float | None:
        """Of follow-up, if the model gives a risk at any time until then."""
        last = self.scorer.last
        if not hasattr(last, "predict_incidence") and not isinstance(last, EACCD):
            return None
        return float(last.training_.quartiles[-1])

    @property
    def competing(self) -> bool:
        training = self.scorer.training
        return training.quartiles is not None and len({*training.outcomes} - {0}) > 1

    @property
    def outcome(self) -> str:
        """A model does not know what its event is called, so the user may say."""
        return self.event or (f"cause {self.scorer.cause}" if self.competing else "the event")

    def at(self, horizon: Any) -> Self:
        assert self.end is not None
        if horizon is None or not horizon > 0:
            raise ValueError("Enter a time above 0.")
        horizon = check_horizon(horizon, self.end, self.scorer.training.unit, "time")
        return replace(self, scorer=replace(self.scorer, horizon=horizon))

    def assess(self, entries: Sequence[Any]) -> Prognosis:
        """From an entry for each field."""
        values = {f: f.read(entry) for f, entry in zip(self.fields, entries, strict=True)}
        given = {f.name: value for f, value in values.items() if value is not None}
        blank = [f.name for f in self.fields if f.name not in given]
        flags = [flag for f in self.fields if f.name in given and (flag := f.flag(given[f.name]))]
        if blank and not self.scorer.averages:
            return Prognosis(given, blank, flags)
        row = self._score([given]).iloc[0]
        if pd.isna(row.iloc[0]) or row.index[0] not in ("risk", "mean"):
            return Prognosis(given, blank, flags, row)
        others = {f.name: self._without(f, given) for f in self.fields if f.name in given}
        drivers = (row.iloc[0] - pd.Series(others, dtype=float)).sort_values(
            key=np.abs, ascending=False
        )
        return Prognosis(given, blank, flags, row, self._curve(given), drivers.dropna())

    def _score(self, patients: list[Patient]) -> pd.DataFrame:
        """They all have the same blanks."""
        names = self.scorer.training.binning.names
        frame = pd.DataFrame({name: [p.get(name, np.nan) for p in patients] for name in names})
        return self.scorer.table(frame, [f.name for f in self.fields if f.name not in patients[0]])

    def _without(self, field: Field, given: Patient) -> float:
        """The prediction with one more field averaged over."""
        if self.scorer.averages:
            rest = {name: value for name, value in given.items() if name != field.name}
            return self._score([rest]).iloc[0, 0]
        seen = np.flatnonzero(field.counts)
        risks = self._score([{**given, field.name: field.values[k]} for k in seen]).iloc[:, 0]
        known = risks.notna().to_numpy()
        return np.average(risks[known], weights=field.counts[seen][known]) if any(known) else np.nan

    def _curve(self, given: Patient) -> pd.DataFrame | None:
        if self.end is None or not self.scorer.horizon:
            return None
        # Few patients remain in the last quarter of follow-up, so it is drawn only if asked for.
        reach = max(self.scorer.horizon, self.scorer.last.training_.quartiles[3])
        times = np.union1d(np.linspace(0, reach, N_TIMES + 1)[1:], self.scorer.horizon)
        rows = pd.concat([self.at(time)._score([given]) for time in times])
        return rows[["risk", "low", "high"]].set_axis(times).dropna(subset="risk")


def as_accepted(predictor: Predictor, model: Any) -> Predictor:
    """A number that reaches a staging uncut is one of its levels, and no other will do."""
    for own in model.training_.binning.predictors if isinstance(model, EACCD) else ():
        if own.name == predictor.name and all(isinstance(k, Real) for k in Field.of(own).values):
            return own
    return predictor


def usual_horizon(scorer: Scorer) -> float:
    """Five years if follow-up reaches so far, and else about its median."""
    training = getattr(scorer.last, "training_", scorer.training)
    assert training.quartiles is not None
    median, end = training.quartiles[[2, -1]].tolist()
    usual = FIVE_YEARS.get(training.unit or "", np.inf)
    return usual if usual <= end else min(float(f"{median:.2g}"), end)

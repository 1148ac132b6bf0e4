"""What a model remembers of its training cohort: counts and quartiles, and no patient's row."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from crc_fast._core.binning import Binning, quartiles_of
from crc_fast._core.outcomes import is_survival, read_survival
from crc_fast._core.table import Table
from crc_fast._kernels.compiler import Array

MAX_CLASSES = 50


@dataclass(frozen=True, eq=False)
class Profile:
    """A cohort, one column at a time.

    Attributes
    ----------
    binning : each predictor's cuts or levels, with its `counts` and `quartiles`
    outcomes : patients by class, or by cause with 0 for the censored; empty for a regression
    quartiles : of the survival times or of a continuous outcome, least and greatest included
    unit : that of the times, if it was stated
    """

    binning: Binning
    outcomes: dict[Any, int]
    quartiles: Array | None
    unit: str | None

    @classmethod
    def of(cls, X: Any, y: Any) -> Self:
        """`X` may be a `Table` or a learnt `Binning`."""
        if not isinstance(X, Binning):
            table = X if isinstance(X, Table) else Table.of(X)
            X = Binning.learn(table, np.random.default_rng(0))[0]
        if is_survival(y):
            time, event, unit = read_survival(y)
            return cls(X, tally(event), quartiles_of(np.sort(time)), unit)
        values = np.ravel(y)
        outcomes = {} if values.dtype.kind == "f" and (values % 1).any() else tally(values)
        if 0 < len(outcomes) <= MAX_CLASSES:
            return cls(X, outcomes, None, None)
        return cls(X, {}, quartiles_of(np.sort(values.astype(float))), None)

    @property
    def n_patients(self) -> int:
        return int(self.binning.predictors[0].counts.sum())


def tally(values: Array) -> dict[Any, int]:
    positions, labels = pd.factorize(values, sort=True)
    return dict(zip(labels.tolist(), np.bincount(positions).tolist(), strict=True))

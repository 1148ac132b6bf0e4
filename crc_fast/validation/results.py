"""What validation returns."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from crc_fast._kernels.compiler import Array
from crc_fast.metrics import Calibration, calibration


def shown(title: str, tables: list[pd.DataFrame], notes: tuple[str, ...]) -> str:
    parts = [table.to_string(float_format="{:.3f}".format) for table in tables if len(table)]
    return "\n\n".join(filter(None, [title, *parts, "\n".join(notes)]))


@dataclass(frozen=True, eq=False, repr=False)
class HeldOut:
    """Risks of patients whom the model had not seen, and how good they were."""

    description: str
    scores: pd.DataFrame
    predictions: pd.DataFrame
    notes: tuple[str, ...]
    y: Array
    cause: int
    probabilities: bool

    def calibration(
        self, *, horizon: float | None = None, target: Any = None, repeat: int = 0, **options: Any
    ) -> Calibration:
        """`cf.metrics.calibration` of one repeat's risks, with the curves to draw."""
        if not self.probabilities:
            raise TypeError("Calibration needs probabilities, and these risks are scores.")
        table = self.predictions.dropna(subset="risk")
        table = table[table["repeat"] == repeat] if "repeat" in table else table
        for name, value in {"horizon": horizon, "target": target}.items():
            if name in table:
                choices = table[name].unique().tolist()
                value = choices[0] if value is None and len(choices) == 1 else value
                if value not in choices:
                    raise ValueError(f"{name} must be one of {choices}; got {value!r}.")
                table, options[name] = table[table[name] == value], value
        if "horizon" in options:
            options.pop("target", None)
        rows, risks = table["row"].to_numpy(), table["risk"].to_numpy()
        return calibration(self.y[rows], risks, cause=self.cause, **options)


@dataclass(frozen=True, eq=False, repr=False)
class Validation(HeldOut):
    """The result of `validate`.

    Attributes
    ----------
    scores : by metric: `horizon` or `target`, `value`, `se`, `low`, `high` and `n_folds`
    predictions : `row` (a position), `repeat`, `fold`, `horizon` or `target`, and `risk`
    folds : each metric in each fold or centre
    pooled : discrimination with each repeat's folds thrown together, which is biased downwards
    notes : what a reader of the figures must know
    probabilities : whether the risks are probabilities, or only scores
    """

    folds: pd.DataFrame
    pooled: pd.DataFrame

    def __repr__(self) -> str:
        return shown(self.description, [self.scores], self.notes)


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """The result of `compare_learners`.

    Attributes
    ----------
    scores : by learner and metric
    differences : by learner, rival and metric: learner − rival, with its interval and `p_value`
    results : each learner's `Validation`
    """

    description: str
    scores: pd.DataFrame
    differences: pd.DataFrame
    results: dict[Any, Validation]
    notes: tuple[str, ...]

    def __repr__(self) -> str:
        main = [
            table[table.index.isin(["auc", "c_index", "brier"], level="metric")]
            for table in (self.scores, self.differences)
        ]
        return shown(self.description, main, self.notes)


@dataclass(frozen=True, eq=False, repr=False)
class ExternalValidation(HeldOut):
    """The result of `validate_external`.

    Attributes
    ----------
    scores : by metric: `horizon` or `target`, `value`, `se`, `low` and `high`
    predictions : `row` (a position), `horizon` or `target`, `risk` and `supported`
    cohorts : the `training` and `external` patients side by side, as text
    support : by variable, each `region` with few `training` patients for its `external` ones
    unknown : the predictors that were averaged over
    notes : what a reader of the figures must know
    """

    cohorts: pd.DataFrame
    support: pd.DataFrame
    unknown: tuple[Any, ...]

    def __repr__(self) -> str:
        return shown(self.description, [self.scores, self.cohorts, self.support], self.notes)

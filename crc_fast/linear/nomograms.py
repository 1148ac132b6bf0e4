"""A regression as points that a reader can add up."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, logit
from sklearn.utils.validation import check_is_fitted

from crc_fast._core.risk import class_position
from crc_fast._core.table import Table
from crc_fast._kernels.compiler import Array
from crc_fast.linear.cox import Cox
from crc_fast.linear.design import MISSING, Design, Term
from crc_fast.linear.logistic import LogOdds
from crc_fast.linear.matrices import weighted_sums

CHANCES = np.array([0.1, 1, 2, 5, 10, 20, 30, 40, 50, 60, 70, 80, 90, 95, 98, 99, 99.9]) / 100
RATIOS = np.outer(10.0 ** np.arange(-3, 4), [1, 2, 5]).ravel()
LINKS: dict[str, tuple[Any, Any, Array]] = {  # from a score, back to it, and the values to mark
    "logit": (expit, logit, CHANCES),
    "cloglog": (lambda s: -np.expm1(-np.exp(s)), lambda p: np.log(-np.log1p(-p)), CHANCES),
    "log": (np.exp, np.log, RATIOS),
}


@dataclass(frozen=True, eq=False, repr=False)
class Nomogram:
    """The result of `nomogram`. The strongest predictor runs from 0 to 100 points.

    Attributes
    ----------
    points : `predictor`, `value` and `points`, for each level and for round numbers
    intercepts : by outcome, the score at 0 points
    per_point : what a point adds to the score
    link : "logit", "cloglog" or "log", which turns an outcome into its score
    """

    points: pd.DataFrame
    intercepts: pd.Series
    per_point: float
    link: str
    design: Design
    slopes: Array  # points for each column of the design
    floors: Array  # what is taken from each predictor's points, so that its least is 0

    @property
    def total_ticks(self) -> Array:
        """Round totals, from 0 to the greatest or just past it."""
        most = self.points.groupby("predictor", sort=False)["points"].max().sum()
        step = round_step(most / 10)
        return np.arange(np.ceil(most / step - 1e-9) + 1) * step

    @property
    def totals(self) -> pd.DataFrame:
        """The `total` of points at which each `outcome` reaches a round `value`."""
        (_, to_score, marks), ends, tables = LINKS[self.link], self.total_ticks[[0, -1]], []
        for name, intercept in self.intercepts.items():
            low, high = self.predict(ends)[name]
            values = marks[(marks >= low) & (marks <= high)]
            if values.size < 4 and high > low:
                values = round_numbers(low, high, round_step((high - low) / 8))
            with np.errstate(divide="ignore"):
                total = (to_score(values) - intercept) / self.per_point
            tables.append(pd.DataFrame({"outcome": name, "value": values, "total": total}))
        return pd.concat(tables, ignore_index=True)

    def score(self, X: Any) -> pd.DataFrame:
        """Each patient's points for each predictor."""
        design = self.design
        parts = design.matrix(Table.matching(X, design.names, design.named, "Nomogram"))
        points = {
            name: weighted_sums(parts[:, span], self.slopes[span])
            for name, span in design.spans.items()
        }
        return pd.DataFrame(points, X.index if isinstance(X, pd.DataFrame) else None) - self.floors

    def predict(self, total: Any) -> pd.DataFrame:
        """Each outcome, from totals of points. It is the model's own prediction."""
        scores = np.add.outer(np.ravel(total) * self.per_point, self.intercepts.to_numpy())
        index = total.index if isinstance(total, pd.Series) else None
        return pd.DataFrame(LINKS[self.link][0](scores), index, self.intercepts.index)

    def __repr__(self) -> str:
        tables = self.points.round({"points": 1}), self.totals.round({"total": 1})
        return "\n\n".join(table.to_string(index=False) for table in tables)


def round_step(least: float) -> float:
    steps = 10.0 ** np.floor(np.log10(least)) * np.array([1, 2, 5, 10])
    return float(steps[steps >= least * (1 - 1e-9)][0])


def round_numbers(low: float, high: float, step: float) -> Array:
    multiples = np.arange(np.ceil(low / step), np.floor(high / step) + 1)
    return np.array([float(f"{value:.12g}") for value in multiples * step])


def marked_values(term: Term, quartiles: Any) -> list[Any]:
    """Every level, or the ends of a number's range and round values between; None for a gap."""
    if term.levels is not None:
        values = [*term.levels.labels]
    elif (low := quartiles[0]) == (high := quartiles[-1]):
        values = [float(low)]
    else:
        step = round_step((high - low) / (20 if term.knots.size else 10))
        whole = not (quartiles[[0, -1]] % 1).any() and not (4 * quartiles % 1).any()
        between = round_numbers(low, high, max(step, 1) if whole else step)
        values = np.unique([low, *between, high]).tolist()
    return values + [None] * term.has_gaps


def odds_equation(model: LogOdds, target: Any) -> tuple[Array, dict[str, float], str]:
    k, classes = class_position(model.classes_, target), model.classes_
    if classes.size == 2:
        sign = 2 * k - 1
        name = f"Probability of {classes[k]}"
        return sign * model.coef_[0], {name: sign * model.intercept_[0]}, "logit"
    if k == 0:
        raise ValueError(f"The other classes are compared with {target!r}. Name one of them.")
    name = f"Odds of {classes[k]} against {classes[0]}"
    return model.coef_[k], {name: model.intercept_[k]}, "log"


def hazard_equation(model: Cox, horizon: Any, cause: int) -> tuple[Array, dict[str, float], str]:
    slopes = model.hazards_.causes[model._position(cause)].coefficients.values
    centre = -float(model.design_.means @ slopes)
    if horizon is None:
        return slopes, {"Hazard ratio to the mean patient": centre}, "log"
    if model.causes_.size > 1:
        raise ValueError(
            "With competing causes, no single total of points gives the risk. Leave horizon= out "
            "for a nomogram of one cause's hazard ratio, or fit an outcome with one cause."
        )
    times, hazards = model._times(horizon), model.hazards_
    baseline = hazards.cumulative(np.zeros((1, slopes.size)), hazards.passed(times))[0]
    if not baseline.all():
        raise ValueError(
            f"There is no event by the horizon of {times.min():g}. Choose a later one."
        )
    names = [f"Risk by {time:g} {model.training_.unit or ''}".strip() for time in times]
    return slopes, dict(zip(names, centre + np.log(baseline), strict=True)), "cloglog"


def nomogram(model: Any, *, horizon: Any = None, cause: int = 1, target: Any = None) -> Nomogram:
    """The points table of a fitted `Logistic`, `Firth` or `Cox`. `cf.plot.nomogram` draws it.

    The total gives the probability of `target`, of two classes; its odds against the first, of
    more; a Cox model's risk by each `horizon`; or, without one, its hazard ratio for `cause`.
    """
    if not isinstance(model, Cox | LogOdds):
        raise TypeError(
            f"A nomogram needs Logistic, Firth or Cox; got {type(model).__name__}. From a "
            "pipeline take the last step, and from a wrapper its model_."
        )
    check_is_fitted(model)
    if isinstance(model, Cox) and target is None:
        slopes, intercepts, link = hazard_equation(model, horizon, cause)
    elif isinstance(model, LogOdds) and horizon is None and cause == 1:
        slopes, intercepts, link = odds_equation(model, target)
    else:
        raise TypeError("horizon= and cause= are for a Cox model, and target= for a logistic one.")
    design, rows, floors = model.design_, [], np.zeros(len(model.design_.terms))
    for j, (term, seen) in enumerate(
        zip(design.terms, model.training_.binning.predictors, strict=True)
    ):
        if values := marked_values(term, seen.quartiles):
            column = np.array(values, float if term.levels is None else object)
            scores = term.encode(column) @ slopes[design.spans[term.name]]
            floors[j] = scores.min()
            shown = [MISSING if value is None else value for value in values]
            rows += [(term.name, *pair) for pair in zip(shown, scores - floors[j], strict=True)]
    points = pd.DataFrame(rows, columns=["predictor", "value", "points"], dtype=object)
    if not (per_point := float(points["points"].max()) / 100) > 0:
        raise ValueError("No predictor has any effect in this model, so there are no points.")
    return Nomogram(
        points.assign(points=points["points"].astype(float) / per_point),
        pd.Series(intercepts) + floors.sum(),
        per_point,
        link,
        design,
        slopes / per_point,
        floors / per_point,
    )

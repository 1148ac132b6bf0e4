"""Chooses predictors by the least-squares method that does best on held-out patients."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, Self

import numpy as np
import pandas as pd

from crc_fast._core import checks
from crc_fast._core.columns import as_numbers
from crc_fast._core.labels import read_labels
from crc_fast._core.outcomes import is_survival
from crc_fast._core.seeds import RandomState, seed_sequence
from crc_fast._core.steps import ColumnSelector
from crc_fast._core.table import Names, Table, as_column, as_names
from crc_fast._kernels.compiler import Array
from crc_fast.linear import paths
from crc_fast.linear.subsets import Regression, named
from crc_fast.validation.time_classes.classes import Censored, Cuts, Intervals

FAMILIES = {
    "subset": paths.subset_fits,
    "ridge": paths.ridge_fits,
    "lasso": paths.lasso_fits,
    "lasso_cv": paths.lasso_fits,
}


class Contest:
    """Nested cross-validation from each fold's sums of products.

    A fit is held as the weights of the columns that make its residual, so that its squared error
    on any fold is a quadratic form.
    """

    def __init__(self, problem: Regression, folds: Sequence[Array]) -> None:
        self.problem, self.products = problem, np.array([problem.products(f) for f in folds])
        self.fits = cache(self._fits)

    def _fits(self, family: Callable[[Array, Array], Array], without: frozenset[int]) -> Array:
        problem = self.problem
        gram, slopes = problem.reduced(np.delete(self.products, [*without], 0).sum(axis=0))
        values = family(gram, problem.owner) if problem.free.size else np.empty((1, 0))
        rest = np.column_stack([values, -np.ones(len(values))])
        fits = np.zeros((len(values), problem.scale.size))
        fits[:, np.append(problem.free, -1)], fits[:, problem.fixed] = rest, -rest @ slopes.T
        return fits

    def errors(self, fits: Array, fold: int) -> Array:
        return (fits @ self.products[fold] * fits).sum(axis=-1) / self.products[fold, 0, 0]

    def tuned(self, method: str, *without: int) -> Array:
        """The fit that a method makes without some folds, having tuned itself on the others."""
        family, inner = FAMILIES[method], sorted({*range(len(self.products))} - {*without})
        errors = np.array(
            [self.errors(self.fits(family, frozenset({*without, k})), k) for k in inner]
        )
        means = errors.mean(axis=0)
        slack = standard_error(errors[:, means.argmin()]) if method == "lasso_cv" else 0
        return self.fits(family, frozenset(without))[(means <= means.min() + slack).argmax()]

    def held_out(self, method: str) -> Array:
        errors = [self.errors(self.tuned(method, k), k) for k in range(len(self.products))]
        return np.array(errors) * self.problem.scale[-1] ** 2


def standard_error(values: Array) -> float:
    return float(values.std(ddof=1) / np.sqrt(values.size))


def as_response(y: Any) -> Array:
    """Numbers as they are, and classes by their rank from 1."""
    column = as_column("y", y)
    checks.check_present("y", np.asarray(column))
    if getattr(column.dtype, "ordered", False):
        return column.codes + 1.0
    if np.asarray(column).dtype.kind in "biuf":
        return as_numbers("y", column)
    classes, codes = read_labels(column)
    if classes.size > 2 and not all(str(label)[1:2] == ":" for label in classes):
        raise ValueError(
            f"Screening needs the order of the classes {checks.listed(classes)}. Give them as "
            "numbers, or as an ordered categorical."
        )
    return codes + 1.0


class Screen(ColumnSelector):
    """Keeps the predictors of the regression with the least held-out squared error.

    `y` is a number, ordered classes, or a survival outcome, whose class number is then regressed
    with censoring weights. Predictors pass on whole and as they are: text, gaps and all. If the
    winner keeps none, the most correlated is kept, so that a later step has one to fit.

    Parameters
    ----------
    methods : one or more of "subset", "ridge", "lasso" and "lasso_cv"
        Exact best subset, of up to 25 predictors; ridge on its strongest predictors; LASSO at the
        least error; and LASSO at the simplest fit within one standard error of that.
    force : predictors that are always kept, and never shrunk
    n_folds : each method is tuned on all folds but one, and judged on that one, in turn
    cuts, cause, censored : as for `SurvivalClasses`

    Attributes
    ----------
    errors_ : by method, the held-out `mse`, its `se`, and `n_selected`
    method_ : the winner
    selected_ : the predictors kept: the forced, and then the others from the strongest down
    coefficients_ : by predictor and term, each method's coefficient
    """

    def __init__(
        self,
        *,
        methods: Names = tuple(FAMILIES),
        force: Names = (),
        n_folds: int = 5,
        cuts: Cuts = None,
        cause: int = 1,
        censored: Censored = "weight",
        random_state: RandomState = None,
    ) -> None:
        self.methods = methods
        self.force = force
        self.n_folds = n_folds
        self.cuts = cuts
        self.cause = cause
        self.censored = censored
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        methods = [*map(str, as_names(self.methods))]
        for method in methods or [""]:
            checks.check_choice("Each method", method, FAMILIES)
        n_folds = checks.check_count("n_folds", self.n_folds, least=3)
        checks.check_aligned(X=X, y=y)
        table, (response, weights) = Table.of(X), self._read(y)
        checks.check_lengths(X=table.n_rows, y=response.size)
        if (rows := np.flatnonzero(weights)).size < 2 * n_folds:
            raise ValueError(f"{rows.size} patients of known outcome are too few for the folds.")
        problem = Regression(table.take(rows), response[rows], weights[rows], self.force)
        rng = np.random.default_rng(seed_sequence(self.random_state))
        order = np.lexsort((rng.random(rows.size), response[rows]))
        contest = Contest(problem, [order[k::n_folds] for k in range(n_folds)])
        errors = np.array([contest.held_out(method) for method in methods])
        fits = np.array([contest.tuned(method) for method in methods])

        gram = problem.reduced(contest.products.sum(axis=0))[0]
        effects = [paths.effects(gram, problem.owner, fit[problem.free]) for fit in fits]
        counts = [len({*problem.forced}) + np.count_nonzero(each) for each in effects]
        best = np.lexsort((counts, errors.mean(axis=1)))[0]
        order = np.argsort(-effects[best], kind="stable")
        chosen = named([problem.names[k] for k in order], effects[best][order] > 0)
        self.selected_ = [*dict.fromkeys(problem.forced), *chosen] or best_alone(problem, gram)
        self.method_ = methods[best]
        self.errors_ = pd.DataFrame(
            {
                "mse": errors.mean(axis=1),
                "se": [*map(standard_error, errors)],
                "n_selected": counts,
            },
            pd.Index(methods, name="method"),
        )
        slopes = (fits * problem.scale[-1] / problem.scale)[:, 1:-1]
        self.coefficients_ = problem.design.columns.assign(
            **dict(zip(methods, slopes, strict=True))
        )
        self._learn_columns(problem.design.names)
        self.support_ = np.array([name in self.selected_ for name in self._names])
        return self

    def _read(self, y: Any) -> tuple[Array, Array]:
        if not is_survival(y):
            return (response := as_response(y)), np.ones(response.size)
        intervals = Intervals.learn(y, self.cuts, self.cause)
        return intervals.codes(y) + 1.0, intervals.weights(y, self.censored)


def best_alone(problem: Regression, gram: Array) -> list[Any]:
    """The predictor with the column that is most correlated with the outcome."""
    if not problem.free.size:
        raise ValueError("Every predictor is constant, so there is none to select.")
    return [problem.names[problem.owner[np.abs(gram[-1, :-1]).argmax()]]]

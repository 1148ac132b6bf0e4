"""The exact best subset of each size, by branch and bound (Furnival and Wilson 1974)."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.linalg import eigvalsh

from crc_fast._core import checks
from crc_fast._core.columns import as_numbers
from crc_fast._core.table import Names, Table, as_column, as_names
from crc_fast._kernels.compiler import Array
from crc_fast.linear.design import Design

MAX_PREDICTORS, MAX_VISITS = 30, 50_000
JITTER = 1e-9  # on a diagonal of about 1, so that collinear columns can be solved for
MEND = "Force or drop some, or screen by ridge and LASSO alone."


class Regression:
    """A least-squares problem on standardised columns: the constant, the design's, and the outcome.

    Everything after one pass over the patients needs only the sums of products of these.
    """

    def __init__(self, table: Table, y: Array, weights: Array, force: Names) -> None:
        checks.check_lengths(X=table.n_rows, y=y.size)
        self.forced = as_names(force)
        for name in self.forced:
            table.column(name)  # for its error
        self.design, self.weights = Design.learn(table), weights
        data = np.column_stack([np.ones(y.size), self.design.matrix(table), y])
        varies = np.ptp(data, axis=0) > 0
        if not varies[-1]:
            raise ValueError(f"y is {y[0]:g} for every patient, so there is nothing to predict.")
        data -= np.average(data, 0, weights)
        self.scale = np.where(varies, np.sqrt(weights @ data**2 / weights.sum()), np.inf)
        self.data = data / self.scale
        self.data[:, 0] = 1
        owners = [name for name, s in self.design.spans.items() for _ in range(s.start, s.stop)]
        usable = [(name, j) for j, name in enumerate(owners, 1) if varies[j]]
        self.fixed = np.array([0, *(j for name, j in usable if name in self.forced)])
        free = [(name, j) for name, j in usable if name not in self.forced]
        self.free = np.array([j for _, j in free], int)
        self.names = list(dict.fromkeys(name for name, _ in free))
        self.owner = np.array([self.names.index(name) for name, _ in free], int)

    def products(self, rows: Array | slice = slice(None)) -> Array:
        data = self.data[rows]
        return (data.T * self.weights[rows]) @ data

    def reduced(self, products: Array) -> tuple[Array, Array]:
        """Mean products of what the fixed columns leave of the free ones and of the outcome.

        The second array is the regression of each of those on the fixed columns.
        """
        means, fixed, rest = products / products[0, 0], self.fixed, np.append(self.free, -1)
        across = means[np.ix_(fixed, rest)]
        slopes = np.linalg.lstsq(means[np.ix_(fixed, fixed)], across, rcond=JITTER)[0]
        return means[np.ix_(rest, rest)] - across.T @ slopes, slopes


def solve(gram: Array, columns: Array) -> tuple[Array, Array]:
    """Coefficients of the last column on some others, and the inverse of their products."""
    inverse = np.linalg.inv(gram[columns][:, columns] + JITTER * np.eye(columns.size))
    return inverse @ gram[columns, -1], inverse


def search(gram: Array, owner: Array) -> tuple[Array, Array]:
    """By size from 0: the least mean squared error, and a mask of the predictors that give it.

    `owner` gives each column's predictor. A visit tries to drop each predictor that is still
    free. Dropping several costs at least the dearest alone, and at least the sum of their single
    costs over the largest eigenvalue of their coefficients' correlation.
    """
    n = int(owner.max(initial=-1)) + 1
    if n > MAX_PREDICTORS:
        raise ValueError(f"Exact search takes {MAX_PREDICTORS} predictors, and has {n:,}. {MEND}")
    least, best = np.full(n + 1, np.inf), np.zeros((n + 1, n), bool)
    least[0], together = gram[-1, -1], owner[:, None] == owner
    waiting = [(np.ones(n, bool), np.arange(n), np.zeros(n + 1))]
    for _ in range(MAX_VISITS):
        while waiting and not (waiting[-1][2] < least - 1e-12).any():
            waiting.pop()
        if not waiting or not n:
            return least, best
        kept, free, _ = waiting.pop()
        columns, size = np.flatnonzero(kept[owner]), int(kept.sum())
        values, inverse = solve(gram, columns)
        error = gram[-1, -1] - values @ gram[columns, -1]
        if error < least[size]:
            least[size], best[size] = error, kept
        if not free.size:
            continue
        at = np.flatnonzero((owner[columns, None] == free).any(axis=1))
        values, inverse, columns = values[at], inverse[at][:, at], columns[at]
        inverse = (inverse + inverse.T) / 2
        blocks = inverse * together[columns][:, columns]
        costs = np.bincount(owner[columns], values * np.linalg.solve(blocks, values), n)
        free = free[np.argsort(-costs[free], kind="stable")]
        cheapest = np.append(0, costs[free[::-1]].cumsum())
        overlap = eigvalsh(inverse, blocks, check_finite=False)[-1]
        for k, name in enumerate(free):  # drop this one, and keep those before it
            floor, cost, n_left = np.full(n + 1, np.inf), costs[name], free.size - k
            bounds = np.maximum(cost, (cost + cheapest[:n_left]) / overlap)
            floor[size - n_left : size] = error + bounds[::-1]
            waiting.append((kept & (np.arange(n) != name), free[k + 1 :], floor))
    raise ValueError(f"Exact search did not finish in {MAX_VISITS:,} steps. {MEND}")


def named(names: Sequence[Hashable], mask: Array) -> list[Hashable]:
    return [name for name, chosen in zip(names, mask, strict=True) if chosen]


def best_subsets(X: Any, y: Any, *, force: Names = ()) -> pd.DataFrame:
    """For each number of predictors, those with the least residual sum of squares.

    A frame by `size`: `predictors`, `rss`, and `bic` as in R's leaps. A predictor enters
    with all its columns. Those in `force` are always in, and up to 30 others are searched.
    """
    checks.check_aligned(X=X, y=y)
    checks.check_present("y", values := as_numbers("y", as_column("y", y)))
    n, problem = values.size, Regression(Table.of(X), values, np.ones(values.size), force)
    errors, masks = search(problem.reduced(problem.products())[0], problem.owner)
    chosen = [{*problem.forced, *named(problem.names, mask)} for mask in masks]
    errors, widths = errors.clip(JITTER**2), masks[:, problem.owner].sum(1) + problem.fixed.size
    table = pd.DataFrame(
        {
            "predictors": [[name for name in problem.design.names if name in c] for c in chosen],
            "rss": errors * n * problem.scale[-1] ** 2,
            "bic": n * np.log(errors) + widths * np.log(n),
        },
        pd.Index(map(len, chosen), name="size"),
    )
    return table[table.index > 0]

"""The exact best subset of each size, by branch and bound (Furnival and Wilson 1974)."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from crc_fast._core import checks
from crc_fast._core.columns import as_numbers
from crc_fast._core.table import Names, Table, as_column, as_names
from crc_fast._kernels.compiler import Array
from crc_fast.linear.design import Design

MAX_PREDICTORS, MAX_COLUMNS = 25, 150
BATCH = 1 << 16  # numbers in a batch of models
JITTER = 1e-9  # on a diagonal of about 1, so that collinear columns can be solved for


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


def error_of(gram: Array, columns: Array) -> float:
    return float(gram[-1, -1] - solve(gram, columns)[0] @ gram[columns, -1])


def backward_order(gram: Array, owner: Array, n: int) -> Array:
    """The predictors, from the last that backward elimination drops to the first."""
    kept, dropped = np.ones(n, bool), []
    for _ in range(n):
        values, inverse = solve(gram, np.flatnonzero(kept[owner]))
        own = owner[kept[owner]]
        costs = np.bincount(
            own, values * np.linalg.solve(inverse * (own[:, None] == own), values), n
        )
        dropped.append(np.where(kept, costs, np.inf).argmin())
        kept[dropped[-1]] = False
    return np.array(dropped[::-1], int)


def drop_columns(states: Array, width: int) -> Array:
    """Sweep the leading columns out of each model."""
    for _ in range(width):
        states = states[1:, 1:] - states[1:, :1] * (states[:1, 1:] / states[0, 0])
    return states


def search(gram: Array, owner: Array) -> Array:
    """Sizes from 0 × predictors: a mask of those with the least squared error.

    `owner` gives each column's predictor. From the full model, each predictor in turn is kept or
    dropped. Dropping never lowers the error, so a model is abandoned once it does worse than the
    best known of every size that it could reach. Models go in batches, along the last axis.
    A model's state is the inverse products of its undecided columns, bordered by their
    coefficients, with minus its error in the corner.
    """
    n = int(owner.max(initial=-1)) + 1
    if n > MAX_PREDICTORS or owner.size > MAX_COLUMNS:
        raise ValueError(
            f"Exact search takes up to {MAX_PREDICTORS} predictors in {MAX_COLUMNS} columns, and "
            f"there are {n:,} in {owner.size:,}. Force or drop some, or screen with "
            "methods=['ridge', 'lasso', 'lasso_cv']."
        )
    order = backward_order(gram, owner, n)
    turn = order.argsort()[owner]
    columns, widths = np.argsort(turn, kind="stable"), np.bincount(turn)
    least = np.array([error_of(gram, np.flatnonzero(turn < size)) for size in range(n + 1)])
    best = (1 << np.arange(n + 1)) - 1  # a bit for each turn
    values, inverse = solve(gram, columns)
    full = np.block([[inverse, values[:, None]], [values, -least[n]]])
    waiting: list[Any] = [(0, full[..., None], best[-1:].copy(), np.array([n]))]
    while waiting:
        k, states, kept, sizes = waiting.pop()
        to_beat = np.maximum.accumulate(least[::-1])[::-1]
        hopeful = np.flatnonzero(-states[-1, -1] < to_beat[sizes - (n - k)] - JITTER / 100)
        if k == n or not hopeful.size:
            continue
        states, kept, sizes = states.take(hopeful, axis=-1), kept[hopeful], sizes[hopeful]
        without, fewer = drop_columns(states, widths[k]), kept - (1 << k)
        errors = -without[-1, -1]
        if (gains := np.flatnonzero(errors < least[sizes - 1])).size:
            np.minimum.at(least, sizes[gains] - 1, errors[gains])
            gains = gains[errors[gains] == least[sizes[gains] - 1]]
            best[sizes[gains] - 1] = fewer[gains]
        branches: list[Any] = [
            (without, fewer, sizes - 1),
            (states[widths[k] :, widths[k] :], kept, sizes),
        ]
        if without.size < BATCH:
            branches = [
                tuple(np.concatenate(pair, axis=-1) for pair in zip(*branches, strict=True))
            ]
        waiting += [(k + 1, *branch) for branch in branches]
    return (best[:, None] >> order.argsort() & 1).astype(bool)


def named(names: Sequence[Hashable], mask: Array) -> list[Hashable]:
    return [name for name, chosen in zip(names, mask, strict=True) if chosen]


def best_subsets(X: Any, y: Any, *, force: Names = ()) -> pd.DataFrame:
    """For each number of predictors, those with the least residual sum of squares.

    A frame by `size`: `predictors`, `rss`, and `bic` as in R's leaps. A predictor enters
    with all its columns. Those in `force` are always in, and up to 25 others are searched.
    """
    checks.check_aligned(X=X, y=y)
    checks.check_present("y", values := as_numbers("y", as_column("y", y)))
    n, problem = values.size, Regression(Table.of(X), values, np.ones(values.size), force)
    gram = problem.reduced(problem.products())[0]
    masks = search(gram, problem.owner)
    errors = np.array([error_of(gram, np.flatnonzero(mask[problem.owner])) for mask in masks])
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

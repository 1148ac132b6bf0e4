"""Optimal cut-points for a measurement, as a function and as a step of a pipeline."""

import itertools
import numbers
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from sklearn.base import TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from crc_fast._core.checks import check_aligned, check_count
from crc_fast._core.columns import as_numbers, holds_numbers
from crc_fast._core.profile import Profile
from crc_fast._core.seeds import RandomState, seed_sequence
from crc_fast._core.steps import ColumnStep
from crc_fast._core.table import Names, as_column, as_names
from crc_fast._core.tasks import run_tasks
from crc_fast._kernels.compiler import Array
from crc_fast.rules.patients import read_patients
from crc_fast.rules.rounding import roundest, written
from crc_fast.rules.search import areas, best_cuts, optimism, running_shares

MAX_CUTS, MAX_PLACES, MANY_VALUES = 6, 5000, 10
EXACT_SETS, EXACT_SETS_RESAMPLED = 2_000_000, 50_000


@dataclass(frozen=True, eq=False)
class Cuts:
    """The chosen `cuts`, each the top of its bin, and a `table` by number of cuts."""

    cuts: Array
    table: pd.DataFrame

    def __str__(self) -> str:
        return f"Cut at {', '.join(map(written, self.cuts))}\n{self.table.to_string()}"

    def apply(self, x: Any, name: Hashable = "x") -> pd.Categorical:
        """Each value's bin, as an ordered categorical. A gap stays a gap."""
        values, edges = as_numbers(name, as_column(str(name), x)), [*map(written, self.cuts)]
        between = [f"over {low} to {high}" for low, high in itertools.pairwise(edges)]
        labels = pd.Index([f"up to {edges[0]}", *between, f"over {edges[-1]}"])
        codes = np.where(np.isnan(values), -1, self.cuts.searchsorted(values))
        return pd.Categorical.from_codes(codes, labels, ordered=True)


class Cells(NamedTuple):
    """One class's patients, counted by bin and weight, so that a resample draws patients."""

    bins: Array
    weights: Array
    patients: Array
    n_bins: int

    @classmethod
    def of(cls, cuts: Array, values: Array, weights: Array) -> Self:
        (kinds, distinct), n_bins = pd.factorize(weights), cuts.size + 1
        cells, patients = np.unique(kinds * n_bins + cuts.searchsorted(values), return_counts=True)
        return cls(cells % n_bins, distinct[cells // n_bins], patients, n_bins)

    def histogram(self, patients: Array) -> Array:
        return np.bincount(self.bins, patients * self.weights, self.n_bins)

    def resampled(self, rng: np.random.Generator) -> Array:
        n = self.patients.sum()
        return self.histogram(rng.multinomial(n, self.patients / n))


def possible_cuts(values: Array) -> Array:
    distinct = np.unique(values)
    places = np.arange(1, distinct.size)
    if places.size > MAX_PLACES:  # evenly spaced among the values, and among the patients
        tops = np.quantile(np.sort(values), np.linspace(0, 1, MAX_PLACES // 2))
        even = np.linspace(1, places.size, MAX_PLACES // 2).astype(int)
        places = np.union1d(even, distinct.searchsorted(tops, "right").clip(max=places.size))
    return roundest(distinct[places - 1], distinct[places])


def search(
    name: Hashable, column: Any, case: Array, weights: Array, options: Any, seed: Any
) -> Cuts:
    (max_cuts, n_boot, min_gain), rng = options, np.random.default_rng(seed)
    known = ~np.isnan(values := as_numbers(name, column))
    candidates, classes = possible_cuts(values[known]), [known & (case == k) for k in (0, 1)]
    if not candidates.size or not all(own.any() for own in classes):
        raise ValueError(
            f"Column {name!r} cannot be cut: it needs two values, and both outcomes among the "
            "patients who have it. Leave it out."
        )
    by_class = [Cells.of(candidates, values[own], weights[own]) for own in classes]
    counts = np.array([cells.histogram(cells.patients) for cells in by_class])
    resamples = [np.array([cells.resampled(rng) for cells in by_class]) for _ in range(n_boot)]
    rows = []
    for n_cuts in range(1, min(max_cuts, candidates.size) + 1):
        places, exact = best_cuts(counts, n_cuts, EXACT_SETS, rng)
        auc = areas(running_shares(counts), places[:, None])[0]
        falls = [
            optimism(counts, again, best_cuts(again, n_cuts, EXACT_SETS_RESAMPLED, rng)[0])
            for again in resamples
        ]
        cuts = ", ".join(map(written, candidates[places - 1]))
        rows.append((n_cuts, cuts, auc, np.mean(falls), auc - np.mean(falls), exact))
    columns = ["n_cuts", "cuts", "auc", "optimism", "corrected", "exact"]
    table = pd.DataFrame(rows, columns=columns).set_index("n_cuts")
    chosen = (table["corrected"] >= table["corrected"].max() - min_gain).idxmax()
    table["chosen"] = table.index == chosen
    return Cuts(np.array(table["cuts"][chosen].split(", "), float), table)


def check_options(max_cuts: Any, n_boot: Any, min_gain: Any) -> tuple[int, int, float]:
    if check_count("max_cuts", max_cuts) > MAX_CUTS:
        raise ValueError(f"max_cuts is {max_cuts}, and the limit is {MAX_CUTS}.")
    if not isinstance(min_gain, numbers.Real) or not 0 <= float(min_gain) < 1:
        raise ValueError(f"min_gain must be a gain in AUC, such as 0.01; got {min_gain!r}.")
    return int(max_cuts), check_count("n_boot", n_boot), float(min_gain)


def cut_points(
    x: Any,
    y: Any,
    *,
    sample_weight: Any = None,
    max_cuts: int = 3,
    n_boot: int = 50,
    min_gain: float = 0.01,
    random_state: RandomState = None,
) -> Cuts:
    """The cuts of `x` whose bins, ranked by risk, have the greatest AUC (Barrio et al. 2017).

    Each number of cuts has its optimism estimated by searching anew in `n_boot` resamples. The
    fewest cuts within `min_gain` of the best corrected AUC are chosen. Gaps take no part.
    Whole weights count patients. Any others, as for censoring, weigh one patient a row.
    """
    options, name = check_options(max_cuts, n_boot, min_gain), getattr(x, "name", None) or "x"
    check_aligned(x=x, y=y, sample_weight=sample_weight)
    table, _, case, weights = read_patients({name: as_column("x", x)}, y, sample_weight)
    return search(name, table.column(name), case, weights, options, seed_sequence(random_state))


class Cutter(TransformerMixin, ColumnStep):
    """`fit` sets `cuts_`, for the columns that are to be replaced by their bins."""

    cuts_: dict[Hashable, Cuts]

    def transform(self, X: Any) -> pd.DataFrame:
        """The training columns that a frame has. A later step asks for any that it needs."""
        check_is_fitted(self)
        by_name = self._named and isinstance(X, pd.DataFrame)
        frame = self._columns(X, [n for n in self._names if not by_name or n in X]).copy()
        for name in filter(frame.__contains__, self.cuts_):
            frame[name] = self.cuts_[name].apply(frame[name], name)
        return frame

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Each column keeps its name."""
        return np.array(self._names, dtype=object)


class CutPoints(Cutter):
    """Replaces measurements by their bins from `cut_points`, and leaves other columns as they are.

    `columns` is by default every number with ten or more values that is known for both outcomes.
    The other parameters are that function's. `cuts_` has the `Cuts` of each column.
    """

    takes_fractional_weights = True

    def __init__(
        self,
        *,
        columns: Names | None = None,
        max_cuts: int = 3,
        n_boot: int = 50,
        min_gain: float = 0.01,
        random_state: RandomState = None,
        n_jobs: int | None = None,
        progress: bool = True,
    ) -> None:
        self.columns = columns
        self.max_cuts = max_cuts
        self.n_boot = n_boot
        self.min_gain = min_gain
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.progress = progress

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """`y` has two classes, and the weights are as for `cut_points`."""
        options = check_options(self.max_cuts, self.n_boot, self.min_gain)
        table, classes, case, weights = read_patients(X, y, sample_weight)
        if self.columns is None:
            names = [n for n, column in table.columns.items() if is_measurement(n, column, case)]
        else:
            names = as_names(self.columns)
        seeds = zip(names, seed_sequence(self.random_state).spawn(len(names)), strict=True)
        tasks = [(name, table.column(name), case, weights, options, seed) for name, seed in seeds]
        found = run_tasks(search, tasks, self.n_jobs, "Cutting", self.progress)
        self.cuts_ = dict(zip(names, found, strict=True))
        self.training_ = Profile.of(table, classes[case])
        self._learn_columns(list(table.columns))
        return self


def is_measurement(name: Hashable, column: Any, case: Array) -> bool:
    if not holds_numbers(name, column):
        return False
    known = ~np.isnan(values := as_numbers(name, column))
    return np.unique(values[known]).size >= MANY_VALUES and bool(np.ptp(case[known]))

"""Tests and standardised differences between groups."""

from dataclasses import dataclass
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import special, stats

from crc_fast._core import checks
from crc_fast._core.columns import as_numbers
from crc_fast._core.outcomes import event_codes
from crc_fast._core.table import as_column
from crc_fast._kernels.compiler import Array

MOST_TABLES = 500_000  # that Fisher's test lists,
BATCHES, BATCH = 20, 1000  # before it draws this many instead


class Test(NamedTuple):
    test: str = ""
    statistic: float = np.nan
    p_value: float = np.nan


def surprise(cells: Array) -> Any:
    """Among tables with the same margins, a cell takes this from the log probability."""
    return special.gammaln(cells + 1)


def all_tables(rows: Array, columns: Array) -> Array | None:
    """The surprise of every table with these margins, filled cell by cell. None if too many."""
    left, total = np.sort(columns)[None], np.zeros(1)
    for size in np.sort(rows)[:-1]:  # the last row is what is left
        wanted = np.full(len(total), size)
        for j in range(len(columns)):
            least = np.maximum(wanted - left[:, j + 1 :].sum(axis=1), 0)
            ways = np.minimum(wanted, left[:, j]) - least + 1
            if ways.sum() > MOST_TABLES:
                return None
            parent = np.repeat(np.arange(len(ways)), ways)
            cell = np.arange(len(parent)) + (least + ways - ways.cumsum())[parent]
            left, wanted, total = (
                left[parent],
                wanted[parent] - cell,
                total[parent] + surprise(cell),
            )
            left[:, j] -= cell
    return np.asarray(total + surprise(left).sum(axis=1))


def fisher(counts: Array, rng: np.random.Generator) -> Test:
    """The chance of a table no more likely than this one (Freeman and Halton 1951)."""
    columns, rows = sorted([counts.sum(axis=0), counts.sum(axis=1)], key=len)
    observed = surprise(counts).sum() * (1 - 1e-14) - 1e-7  # so that equal tables count
    if (every := all_tables(rows, columns)) is not None:
        chance = special.softmax(-every)[every >= observed].sum()
        return Test("Fisher", np.nan, min(chance, 1.0))
    tables = stats.random_table(rows, columns, seed=rng)
    hits = sum(
        (surprise(tables.rvs(BATCH)).sum(axis=(1, 2)) >= observed).sum() for _ in range(BATCHES)
    )
    return Test("Fisher, simulated", np.nan, (hits + 1) / (BATCHES * BATCH + 1))


def compare_counts(counts: Array, rng: np.random.Generator) -> Test:
    """Pearson's χ² where Cochran's rule allows it, and else Fisher's test."""
    counts = counts[counts.any(axis=1)][:, counts.any(axis=0)]
    if min(counts.shape) < 2:
        return Test()
    statistic, p_value, _, expected = stats.chi2_contingency(counts, correction=False)
    if expected.min() < 1 or (expected < 5).mean() > 0.2:
        return fisher(counts, rng)
    return Test("χ²", statistic, p_value)


def compare_numbers(samples: list[Array], by_rank: bool) -> Test:
    """No sample is empty."""
    if len(samples) < 2 or np.ptp(np.concatenate(samples)) == 0:
        return Test()
    if by_rank or any(np.ptp(sample) == 0 for sample in samples):  # no variance to test a mean by
        if len(samples) == 2:
            return Test("Mann–Whitney", *stats.mannwhitneyu(*samples))
        return Test("Kruskal–Wallis", *stats.kruskal(*samples))
    if len(samples) == 2:
        return Test("Welch's t", *stats.ttest_ind(*samples, equal_var=False))
    return Test("ANOVA", *stats.f_oneway(*samples))


def largest_distance(moments: list[tuple[Array, Array]]) -> float:
    """The greatest Mahalanobis distance between two groups' means, by their average covariance."""
    distances = []
    for (a, spread_a), (b, spread_b) in combinations(moments, 2):
        gap, spread = a - b, (spread_a + spread_b) / 2
        scaled = np.linalg.pinv(spread, 1e-12, hermitian=True) @ gap
        overlap = np.allclose(spread @ scaled, gap)  # else they differ where neither varies
        distances.append(np.sqrt(abs(gap @ scaled)) if overlap else np.inf)
    return float(max(distances, default=np.nan))


def difference_in_counts(counts: Array) -> float:
    """Yang and Dalton's (2012) standardised difference. `counts` is levels × groups."""
    shares = [group / group.sum() for group in counts.T if group.any()]
    return largest_distance([(p, np.diag(p) - np.outer(p, p)) for p in shares])


def difference_in_numbers(samples: list[Array]) -> float:
    return largest_distance(
        [(x.mean(keepdims=True), x.var(ddof=1).reshape(1, 1)) for x in samples if len(x) > 1]
    )


@dataclass(frozen=True)
class Trend:
    """`z` is positive if events grow commoner with the level. `table` has a row a level."""

    z: float
    p_value: float
    n_missing: int
    table: pd.DataFrame

    def __repr__(self) -> str:
        head = f"Cochran–Armitage trend: z = {self.z:.2f}, p = {self.p_value:.2g}"
        gaps = f", without {self.n_missing:,} patients who have a gap" if self.n_missing else ""
        return f"{head}{gaps}\n{self.table.round(3)}"


def trend_test(levels: Any, event: Any, *, scores: Any = None) -> Trend:
    """The two-sided Cochran–Armitage test of a trend in the share of patients with an event.

    `levels` is an ordered categorical, whose levels that occur score 1, 2, …, or numbers, which are
    their own scores. `scores` gives others, one for each level that occurs. `event` is yes or no.
    """
    checks.check_aligned(levels=levels, event=event)
    levels, events = as_column("levels", levels), event_codes("event", as_column("event", event))
    checks.check_lengths(levels=len(levels), event=len(events))
    if (events > 1).any():
        raise ValueError("event must be yes or no, 1 or 0. Choose one code, as with event == 2.")
    ordered = getattr(levels.dtype, "ordered", False)
    if not ordered and levels.dtype.kind not in "biuf":
        raise TypeError(
            "levels has no order. Give it one with pd.Categorical(levels, [...], ordered=True)."
        )
    pairs = pd.DataFrame(
        {"level": levels if ordered else as_numbers("levels", levels), "y": events}
    )
    table = pairs.dropna().groupby("level", observed=True)["y"].agg(patients="size", events="sum")
    if scores is None:
        scores = np.arange(1, len(table) + 1) if ordered else table.index
    if np.shape(scores) != (len(table),) or not np.isfinite(scores).all():
        raise ValueError(f"scores needs a number for each of {checks.listed(table.index)}.")
    table = table.astype(int).assign(
        share=table["events"] / table["patients"], score=np.asarray(scores, float)
    )
    n, cases, score = (table[name].to_numpy() for name in ("patients", "events", "score"))
    if len(set(score)) < 2 or cases.sum() in (0, n.sum()):
        raise ValueError("A trend needs two levels, and patients with and without the event.")
    centred, share = score - np.average(score, weights=n), cases.sum() / n.sum()
    z = float(centred @ cases / np.sqrt(share * (1 - share) * (n @ centred**2)))
    return Trend(z, float(2 * stats.norm.sf(abs(z))), int(len(pairs) - n.sum()), table)

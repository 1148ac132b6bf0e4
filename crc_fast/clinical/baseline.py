"""Table 1: a cohort's characteristics, by group."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from crc_fast._core.columns import Levels, as_numbers, holds_numbers, label_key
from crc_fast._core.seeds import RandomState, seed_sequence
from crc_fast._core.table import Names, Table, as_names, as_pandas
from crc_fast._kernels.compiler import Array
from crc_fast.clinical import association

MOST_LEVELS, MOST_GROUPS = 100, 30
SKEWED = 1  # the skewness beyond which a mean misleads
MEAN, MEDIAN, COUNT, MISSING = "mean (SD)", "median (quartiles)", "count", "missing"
FIGURES = ["n", "share", "mean", "sd", "median", "q1", "q3"]


@dataclass(frozen=True)
class TableOne:
    """Prints as a paper's Table 1.

    Attributes
    ----------
    summary : a row for each `variable`, `level` and `group`. A level has `n` and its `share` of the
        recorded values; a measurement has `n`, `mean`, `sd`, `median`, `q1` and `q3`. The `kind` of
        a row is "count", "missing", "mean (SD)" or "median (quartiles)".
    tests : by variable, the `test`, its `statistic` and `p_value`, and the `smd`.
    sizes : the patients in each group.
    """

    summary: pd.DataFrame
    tests: pd.DataFrame
    sizes: pd.Series

    def to_frame(self) -> pd.DataFrame:
        """The table as text, ready for `to_csv`, `to_excel`, `to_html` or `to_latex`."""
        width = len(self.sizes)
        lines = self.summary.iloc[::width]
        cells = np.reshape([cell(row) for row in self.summary.itertuples()], (-1, width))
        heads = [f"{group} (n = {size:,})" for group, size in self.sizes.items()]
        text = pd.DataFrame(cells, pd.MultiIndex.from_frame(lines[["variable", "level"]]), heads)
        if len(self.tests):
            tests = self.tests.loc[lines["variable"]]
            shown = ~tests.index.duplicated() & (tests["test"] != "")
            p_values = [f"{p:.3f}" if p >= 0.001 else "<0.001" for p in tests["p_value"]]
            text["p"] = np.where(shown, p_values, "")
            text["test"] = np.where(shown, tests["test"], "")
            text["SMD"] = np.where(
                shown & tests["smd"].notna(), tests["smd"].map("{:.2f}".format), ""
            )
        gaps = (self.summary["kind"] != MISSING) | (self.summary["n"] > 0)
        return text[gaps.to_numpy().reshape(-1, width).any(axis=1)]

    def __repr__(self) -> str:
        return str(self.to_frame().to_string())

    def _repr_html_(self) -> str:
        return str(self.to_frame().to_html())


def figure(value: float) -> str:
    return "–" if np.isnan(value) else f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def cell(row: Any) -> str:
    if row.kind in (COUNT, MISSING):
        return f"{row.n:,} ({row.share:.1%})" if row.kind == COUNT and row.n else f"{row.n:,}"
    if not row.n:
        return "–"
    if row.kind == MEAN:
        return f"{figure(row.mean)} ({figure(row.sd)})"
    return f"{figure(row.median)} ({figure(row.q1)}–{figure(row.q3)})"


def levels_of(name: Hashable, column: Any, most: int) -> tuple[list[str], Array]:
    """The levels that occur, in their own order if they have one, and codes with 0 for a gap."""
    if holds_numbers(name, column) or isinstance(column.dtype, pd.CategoricalDtype):
        column = pd.Categorical(column).remove_unused_categories().as_ordered()
    levels, codes = Levels.learn(name, column, most)
    return [label_key(x) if isinstance(x, float) else str(x) for x in levels.labels], codes


def is_measurement(name: Hashable, column: Any) -> bool:
    return holds_numbers(name, column) and pd.Series(column).nunique() > 2


def is_skewed(samples: list[Array]) -> bool:
    """Judged within the groups, so that a difference between them is not taken for skew."""
    residuals = np.concatenate([np.empty(0), *(sample - sample.mean() for sample in samples)])
    squares = residuals * residuals
    return bool(abs(squares @ residuals) * len(squares) ** 0.5 > SKEWED * squares.sum() ** 1.5)


def figures(sample: Array) -> dict[str, Any]:
    if not sample.size:
        return {"n": 0}
    q1, median, q3 = np.quantile(sample, [0.25, 0.5, 0.75])
    sd = sample.std(ddof=1) if sample.size > 1 else np.nan
    return {"n": sample.size, "mean": sample.mean(), "sd": sd, "median": median, "q1": q1, "q3": q3}


def table_one(
    frame: pd.DataFrame,
    by: Hashable | None = None,
    *,
    variables: Names | None = None,
    categorical: Names = (),
    means: Names = (),
    medians: Names = (),
    random_state: RandomState = 0,
) -> TableOne:
    """Describe the patients, in all and by group, and compare the groups.

    Parameters
    ----------
    by : the column of groups. Patients without one are shown apart, and enter no comparison.
    variables : by default every column but `by`, `patient` and dates.
    categorical : numbers that are codes. Those with only two values are taken so anyway.
    means, medians : measurements to show and test by their means, or by medians and ranks. The
        others get medians if their skewness is beyond ±1.
    random_state : for Fisher's test, where a table is too large to be done exactly.
    """
    frame = as_pandas(frame)
    table, rng = Table.of(frame), np.random.default_rng(seed_sequence(random_state))
    categorical, means, medians = map(as_names, (categorical, means, medians))
    for name in [*categorical, *means, *medians]:
        table.column(name)
    if variables is None:
        undated = [name for name, column in table.columns.items() if column.dtype.kind not in "mM"]
        variables = [name for name in undated if name not in (by, "patient")]
    if not (names := list(dict.fromkeys(as_names(variables)))):
        raise ValueError("There is nothing to describe. Name some columns in variables=.")
    heads: list[str] = ["all"]
    members: list[Any] = [slice(None)]
    compared = slice(0)
    if by is not None:
        groups, codes = levels_of(by, table.column(by), MOST_GROUPS)
        heads += [
            f"{by} {group}" if holds_numbers(by, table.column(by)) else group for group in groups
        ]
        members += [np.flatnonzero(codes == k) for k in range(1, len(groups) + 1)]
        compared = slice(1, len(groups) + 1)
        if not codes.all():
            heads, members = [*heads, f"{by} missing"], [*members, np.flatnonzero(codes == 0)]
    sizes = np.array([table.n_rows, *map(len, members[1:])])

    rows, tests = [], {}
    for name in names:
        column, lines = table.column(name), []
        if name in means + medians or (name not in categorical and is_measurement(name, column)):
            values = as_numbers(name, column)
            samples = [x[~np.isnan(x)] for x in (values[among] for among in members)]
            recorded = np.array([*map(len, samples)])
            rivals = [sample for sample in samples[compared] if sample.size]
            by_rank = name in medians or (
                name not in means and is_skewed(rivals or [x for x in samples[:1] if x.size])
            )
            kind = MEDIAN if by_rank else MEAN
            lines.append((kind, kind, [*map(figures, samples)]))
            test = association.compare_numbers(rivals, by_rank)
            tests[name] = *test, association.difference_in_numbers(rivals)
        else:
            labels, codes = levels_of(name, column, MOST_LEVELS)
            counts = np.transpose(
                [np.bincount(codes[k], None, len(labels) + 1)[1:] for k in members]
            )
            recorded = counts.sum(axis=0)
            for label, n in zip(labels, counts, strict=True):
                lines.append((label, COUNT, shares(n, recorded)))
            test = association.compare_counts(counts[:, compared], rng)
            tests[name] = *test, association.difference_in_counts(counts[:, compared])
        lines.append((MISSING, MISSING, shares(sizes - recorded, sizes)))
        rows += [
            {"variable": name, "level": level, "group": head, "kind": kind, **found}
            for level, kind, cells in lines
            for head, found in zip(heads, cells, strict=True)
        ]
    results = pd.DataFrame(
        tests.values(), pd.Index(tests, name="variable"), [*association.Test._fields, "smd"]
    )
    return TableOne(
        pd.DataFrame(rows, columns=["variable", "level", "group", "kind", *FIGURES]),
        results[:0] if by is None else results,
        pd.Series(sizes, pd.Index(heads, name="group"), name="patients"),
    )


def shares(counts: Array, totals: Array) -> list[dict[str, Any]]:
    pairs = zip(counts, totals, strict=True)
    return [{"n": n, "share": n / total if total else np.nan} for n, total in pairs]

"""Tests each of many genes against survival."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri
from scipy.stats import false_discovery_control

from crc_fast._core import checks
from crc_fast._core.outcomes import check_cause, read_survival
from crc_fast._core.table import Names
from crc_fast._core.tasks import n_threads, progress_bar, thread_map
from crc_fast._kernels.biomarkers.screen import LANES, fit_cox, log_rank
from crc_fast._kernels.compiler import Array
from crc_fast.biomarkers.matrices import as_frame, columns_of, numbers_of

CELLS = 2**17  # in one piece of work, which then stays in a core's cache
NOTES = ["", "constant", "no information", "monotone likelihood", "not converged"]


def screen_survival(
    X: Any,
    y: Any,
    *,
    genes: Names | None = None,
    cause: int = 1,
    level: float = 0.95,
    n_jobs: int | None = None,
    progress: bool = True,
) -> pd.DataFrame:
    """A Cox model and a log-rank test for each column of `X`, or for those named in `genes`.

    Each gene uses the patients who have a value for it. Ties follow Efron (1977), and other causes
    count as censored. The log-rank test compares those above `cut`, the median, with the rest.

    Returns
    -------
    A frame by gene: `n`, `events`; `log_hr`, `se`, `hazard_ratio`, `low` and `high`, for a rise of
    one unit; Wald's `cox_p`, `cox_fdr`; `cut`, `logrank_z`, `logrank_p`, `logrank_fdr`; and a
    `note` on why an estimate is lacking. Under monotone likelihood `log_hr` is infinite, and
    `cox_p` is the score test's.
    """
    checks.check_aligned(X=X, y=y)
    frame, survival = columns_of(as_frame(X), genes), read_survival(y)
    checks.check_lengths(X=len(frame), y=len(survival.time))
    reach = -ndtri(checks.check_level(level))
    order, groups = risk_sets(survival.time, survival.event == check_cause(survival, cause))
    if frame.empty:
        raise ValueError("genes is empty, so there is nothing to screen.")
    values, width = numbers_of(frame).T, max(1, CELLS // len(frame) // LANES) * LANES
    pieces = [values[start : start + width] for start in range(0, len(values), width)]
    found = []
    with progress_bar(len(values), "Screening", "gene", progress) as advance:
        for part in thread_map(partial(screen_piece, order, groups), pieces, n_threads(n_jobs)):
            found.append(part)
            advance(part.shape[1])
    n, events, varies, cut, beta, se, score_test, z = np.hstack(found)
    cox_p = 2 * ndtr(-np.where(np.isinf(beta), np.sqrt(score_test), np.abs(beta / se)))
    logrank_p = 2 * ndtr(-np.abs(z))
    with np.errstate(over="ignore"):
        ratio, low, high = np.exp([beta, beta - reach * se, beta + reach * se])
    faults = [varies == 0, ~np.isfinite(score_test), np.isinf(beta), np.isnan(beta)]
    columns = {
        **{"n": n.astype(int), "events": events.astype(int), "log_hr": beta, "se": se},
        **{"hazard_ratio": ratio, "low": low, "high": high},
        **{"cox_p": cox_p, "cox_fdr": adjusted(cox_p), "cut": cut, "logrank_z": z},
        **{"logrank_p": logrank_p, "logrank_fdr": adjusted(logrank_p)},
        "note": np.array(NOTES, object)[np.select(faults, range(1, len(NOTES)))],
    }
    return pd.DataFrame(columns, frame.columns.rename("gene"))


def adjusted(p_values: Array) -> Array:
    """Benjamini and Hochberg's false discovery rates, among the tests that could be made."""
    rates, tested = np.full(len(p_values), np.nan), ~np.isnan(p_values)
    rates[tested] = false_discovery_control(p_values[tested])
    return rates


def risk_sets(time: Array, died: Array) -> tuple[Array, Array]:
    """The order of the patients and the groups that the kernels take."""
    order = np.lexsort((died, -time))
    times, deaths = np.unique(-time[died], return_counts=True)
    ends = np.searchsorted(-time[order], times, side="right")
    return order[: ends[-1]], np.column_stack([np.r_[0, ends[:-1]], ends - deaths, ends])


def summarise(values: Array) -> tuple[Array, Array, Array]:
    """Each gene's number of values, half of its range, and its cut."""
    ranked, n = np.sort(values), np.count_nonzero(values == values, axis=1)
    ranks = np.column_stack([0 * n, (n - 1) // 2, n // 2, n - 1])
    least, lower, upper, most = np.take_along_axis(ranked, ranks, axis=1).T
    cut = lower / 2 + upper / 2
    # Where most patients share the highest value, as with a flag, they are the high group.
    for gene in np.flatnonzero((cut == most) & (least < most)):
        cut[gene] = ranked[gene, ranked[gene].searchsorted(most[gene]) - 1]
    return n, most / 2 - least / 2, cut


def screen_piece(order: Array, groups: Array, values: Array) -> Array:
    """`values` is genes × patients."""
    values = np.ascontiguousarray(values)
    n, half_range, cut = summarise(values)
    # A power of two rounds nothing. A constant gene, like a spare lane, becomes zeros.
    scale = np.ldexp(1.0 * (half_range > 0), -np.frexp(half_range)[1].clip(-1000, 1000))
    lanes = np.zeros((len(values) + -len(values) % LANES, len(order)))
    np.multiply(values.take(order, axis=1), scale[:, None], out=lanes[: len(values)])
    blocks = np.ascontiguousarray(lanes.reshape(-1, LANES, len(order)).transpose(0, 2, 1))
    results = np.empty((5, len(lanes)))
    fit_cox(blocks, groups, *results[:3])
    log_rank(blocks, groups, np.resize(cut * scale, len(lanes)), *results[3:])
    beta, precision, score_test, z, events = results[:, : len(values)]
    se = scale / np.sqrt(precision)
    return np.array([n, events, half_range > 0, cut, beta * scale, se, score_test, z])

"""One-gene Cox models and log-rank tests, with genes side by side in vector lanes.

A block is patients × `LANES`, with NaN for a gap. The patients run from the last to leave to the
first, so the risk set only grows. Each row of `groups` holds, for one time of death, the first
patient who joins the risk set, the first who dies, and the one after the last who dies.
"""

import numpy as np

from crc_fast._kernels.compiler import Array, kernel, step, subroutine
from crc_fast._kernels.exponential import decay
from crc_fast._kernels.vectors import (
    Vector,
    absolute,
    count,
    load,
    spread,
    sqrt,
    store,
    where,
)

LANES = 16
TOLERANCE = 1e-8
MAX_STEPS = 1000  # an outlier 10^k times the others' spread takes about 4.6 k
BELOW_ALL = -1e100


@step
def patient(block: Array, i: int) -> Vector:
    return load(block, i * LANES, LANES)


@step
def present(x: Vector) -> Vector:
    return where(x == x, spread(1.0, LANES), 0)


@subroutine
def derivatives(block: Array, groups: Array, sign: Vector, beta: Vector) -> tuple[Vector, ...]:
    """Efron's score and information for sign × gene at beta ≥ 0, and the score's limit at +∞.

    Values are measured down from the highest at risk. So no weight passes 1, the highest is 1,
    and the sums have no terms that cancel, however wild the values.
    """
    zero = spread(0.0, LANES)
    score = information = limit = s0 = s1 = s2 = zero
    top = zero + BELOW_ALL
    for g in range(len(groups)):
        first, dying, end = groups[g, 0], groups[g, 1], groups[g, 2]
        previous = top
        for i in range(first, end):
            top = max(sign * patient(block, i), top)
        if count(top > previous):
            rise = top - previous
            shrink = decay(beta * rise)
            s2 = (s2 + rise * (2 * s1 + rise * s0)) * shrink
            s1 = (s1 + rise * s0) * shrink
            s0 = s0 * shrink
        deaths = d0 = d1 = d2 = zero
        for i in range(first, end):
            depth = top - sign * patient(block, i)
            known, weight = present(depth), decay(beta * depth)
            depth = max(depth, 0)
            w1 = weight * depth
            w2 = w1 * depth
            s0, s1, s2 = s0 + weight, s1 + w1, s2 + w2
            if i >= dying:
                deaths, d0, d1, d2 = deaths + known, d0 + weight, d1 + w1, d2 + w2
                limit -= depth
        for k in range(end - dying):
            gone = k / deaths if k else zero
            inverse = 1 / (s0 - gone * d0)
            mean = (s1 - gone * d1) * inverse
            score += where(deaths > k, mean, 0)
            information += where(deaths > k, (s2 - gone * d2) * inverse - mean * mean, 0)
    return score + limit, information, limit


@kernel
def fit_cox(blocks: Array, groups: Array, beta: Array, precision: Array, score_test: Array) -> None:
    """Newton's method, kept within a bracket. Each gene's range is about 1.

    Beta is ±∞ where the likelihood is monotone, and NaN where it is flat or was not solved.
    """
    zero, one = spread(0.0, LANES), spread(1.0, LANES)
    for b in range(len(blocks)):
        block = blocks[b]
        score, information, _ = derivatives(block, groups, one, zero)
        store(score_test, b * LANES, score * score / information)
        sign = where(score < 0, zero - 1, 1)
        low, high, guess = zero, zero + np.inf, absolute(score) / information
        active = information > 0
        found = curvature = zero + np.nan
        for _step in range(MAX_STEPS):
            score, information, limit = derivatives(block, groups, sign, where(active, guess, 0))
            move = score / information
            solved = absolute(move) <= TOLERANCE * (guess + 1e-4)
            monotone = limit == 0
            found = where(active & solved, guess + move, found)
            found = where(active & monotone, np.inf, found)
            curvature = where(active & solved & (limit < 0), information, curvature)
            active = active ^ (active & (solved | monotone))
            if not count(active):
                break
            low, high = where(score > 0, guess, low), where(score > 0, high, guess)
            guess = min(guess + move, 4 * guess + 1)
            guess = where((guess > low) & (guess < high), guess, (low + high) / 2)
        store(beta, b * LANES, sign * found)
        store(precision, b * LANES, curvature)


@kernel
def log_rank(blocks: Array, groups: Array, cuts: Array, statistic: Array, events: Array) -> None:
    """The signed root of χ² for those above the cut against the rest, and each gene's deaths."""
    zero = spread(0.0, LANES)
    for b in range(len(blocks)):
        block, cut = blocks[b], load(cuts, b * LANES, LANES)
        at_risk = high = excess = variance = total = zero
        for g in range(len(groups)):
            deaths = zero
            for i in range(groups[g, 0], groups[g, 2]):
                x = patient(block, i)
                above = where(x > cut, zero + 1, 0)
                at_risk, high = at_risk + present(x), high + above
                if i >= groups[g, 1]:
                    deaths, excess = deaths + present(x), excess + above
            share = high / max(at_risk, 1)
            excess -= deaths * share
            variance += deaths * share * (1 - share) * (at_risk - deaths) / max(at_risk - 1, 1)
            total += deaths
        store(statistic, b * LANES, where(variance > 0, excess / sqrt(variance), np.nan))
        store(events, b * LANES, total)

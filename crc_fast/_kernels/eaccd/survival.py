"""Passes over a sparse life table, whose size does not depend on how finely time is measured.

Its entries are in order of time, and at one time deaths come first, then competing events, then
censorings. Taken one by one in that order, tied entries give the same curves as taken together.
"""

from numpy import float64, int8, int32

from crc_fast._kernels.compiler import Array, kernel, record, step

DEATH, COMPETING, CENSORED = range(3)
GEHAN, LOG_RANK, PETO = range(3)
NO_PARENT = -1

ENTRY = record(time=float64, count=float64, combination=int32, kind=int8)
CURVE = record(
    at_risk=float64,
    time=float64,  # of its latest entry
    survival=float64,  # net: Kaplan–Meier, with competing events censored
    area=float64,  # under that, up to `time`
    event_free=float64,
    incidence=float64,  # Aalen–Johansen
)


@step
def add_row(matrix: Array, row: int, factor: float, values: Array) -> None:
    target = matrix[row]
    for b in range(values.size):
        target[b] += factor * values[b]


@step
def end_of_deaths(entries: Array, start: int) -> int:
    stop = start
    while stop < entries.size and entries[stop].time == entries[start].time:
        if entries[stop].kind != DEATH:
            break
        stop += 1
    return stop


@kernel
def usable_pairs(entries: Array, at_risk: Array, pairs: Array) -> None:
    """Count the pairs in which a patient of combination a dies, and one of b outlasts that."""
    start = 0
    while start < entries.size:
        deaths = entries[start : end_of_deaths(entries, start)]
        for entry in entries[start : start + max(deaths.size, 1)]:
            at_risk[entry.combination] -= entry.count
        for death in deaths:
            add_row(pairs, death.combination, death.count, at_risk)
        start += max(deaths.size, 1)


@step
def add_excess(deaths: Array, at_risk: Array, weighting: int, pooled: Array, excess: Array) -> None:
    for death in deaths:
        a, count = death.combination, death.count
        if weighting == GEHAN:
            add_row(excess, a, count, at_risk)
        else:
            target, survival, own = excess[a], pooled[a], at_risk[a]
            for b in range(at_risk.size):
                target[b] += count * survival[b] * at_risk[b] / (own + at_risk[b])


@step
def lower_pooled(a: int, count: float, at_risk: Array, pooled: Array) -> None:
    for b in range(at_risk.size):
        pooled[b, a] = pooled[a, b] = pooled[a, b] * (1 - count / (at_risk[a] + at_risk[b]))


@kernel
def weighted_deaths(
    entries: Array, at_risk: Array, weighting: int, pooled: Array, excess: Array
) -> None:
    """Σ w d_a Y_b / (Y_a + Y_b) over time, for deaths d and numbers at risk Y.

    Less its transpose, it is a weighted log-rank score. The weight w is Y_a + Y_b for Gehan, and
    else `pooled`. That starts at 1, and for Peto–Peto follows each pair's pooled survival.
    """
    start = 0
    while start < entries.size:
        deaths = entries[start : end_of_deaths(entries, start)]
        add_excess(deaths, at_risk, weighting, pooled, excess)
        for entry in entries[start : start + max(deaths.size, 1)]:
            if weighting == PETO and entry.kind == DEATH:
                lower_pooled(entry.combination, entry.count, at_risk, pooled)
            at_risk[entry.combination] -= entry.count
        start += max(deaths.size, 1)


@kernel
def follow_curves(entries: Array, parents: Array, curves: Array) -> None:
    """Advance the curve of each combination, and of every cluster that holds it."""
    for entry in entries:
        node = entry.combination
        while node != NO_PARENT:
            curve = curves[node]
            curve.area += curve.survival * (entry.time - curve.time)
            if entry.kind != CENSORED:
                hazard = entry.count / curve.at_risk
                if entry.kind == DEATH:
                    curve.survival *= 1 - hazard
                    curve.incidence += curve.event_free * hazard
                curve.event_free *= 1 - hazard
            curve.time, curve.at_risk, node = entry.time, curve.at_risk - entry.count, parents[node]


@kernel
def concordance_curve(pairs: Array, merges: Array, risks: Array, nodes: Array, out: Array) -> None:
    """Harrell's C after each merge, for clusters with distinct `risks`; `out` is by clusters left.

    `nodes` names the cluster in each row of `pairs`. Both are used up: a merge adds two rows and
    columns together, and moves the last into the gap.
    """
    n_leaves, total = nodes.size, 0.0
    for count in pairs.flat:
        total += count
    for size in range(n_leaves, 0, -1):
        balance, first, second = 0.0, 0, 0
        for a in range(size):
            for b in range(a):
                sign = 1.0 if risks[nodes[a]] > risks[nodes[b]] else -1.0
                balance += sign * (pairs[a, b] - pairs[b, a])
        out[size - 1] = (1 + balance / total) / 2
        if size == 1:
            break
        for a in range(size):
            if nodes[a] == merges[n_leaves - size, 0] or nodes[a] == merges[n_leaves - size, 1]:
                first, second = second, a
        for b in range(size):
            pairs[first, b] += pairs[second, b]
            pairs[second, b] = pairs[size - 1, b]
        for a in range(size):
            pairs[a, first] += pairs[a, second]
            pairs[a, second] = pairs[a, size - 1]
        nodes[first], nodes[second] = 2 * n_leaves - size, nodes[size - 1]

"""Statistics of a batch that take one pass: censoring weights, totals, the AUC and Youden's cut."""

from numpy import float32, float64, uint64

from crc_fast._kernels.compiler import Array, kernel, step
from crc_fast._kernels.metrics.resample import LANES
from crc_fast._kernels.vectors import Vector, cast, load, spread, store, where

CHUNK = 256  # cells that are summed in single precision


@step
def weights_of(batch: Array, cell: int) -> Vector:
    return cast(load(batch, cell * LANES, LANES), float64)


@step
def zeros() -> Vector:
    return spread(0.0, LANES)


@kernel
def inverse_censoring(
    batch: Array, order: Array, censored: Array, squared: bool, out: Array, lost: Array
) -> None:
    """Divide counts by the chance of being uncensored just before their time, or by its square.

    The cells go in `order` of time, with events before censorings. A censored cell hands its
    weight on to all who remain (Efron 1967), which is the Kaplan–Meier estimate, ties and all.
    `lost` counts those who had nobody to hand it to.
    """
    remaining, factor, stranded = zeros(), zeros() + 1, zeros()
    for cell in range(order.size):
        remaining += weights_of(batch, cell)
    for cell in order:
        counts = weights_of(batch, cell)
        if censored[cell]:
            factor *= remaining / max(remaining - counts, 0.5)
            stranded += where(remaining == counts, counts, 0.0)
            store(out, cell * LANES, zeros())
        else:
            store(out, cell * LANES, counts * (factor * factor if squared else factor))
        remaining -= counts
    store(lost, 0, stranded)


@kernel
def weighted_total(batch: Array, values: Array, out: Array) -> None:
    total = zeros()
    for cell in range(values.size):
        total += values[cell] * weights_of(batch, cell)
    store(out, 0, total)


@kernel
def placements(
    order: Array, ranks: Array, case: Array, weights: Array, out: Array
) -> tuple[float, float, float]:
    """Give each cell the weight of the other class that scores lower, with ties halved.

    Return the weight of the controls, of the cases, and of the pairs that a case wins.
    """
    controls = cases = won = 0.0
    start = 0
    while start < order.size:
        stop, tied_controls, tied_cases = start, 0.0, 0.0
        while stop < order.size and ranks[order[stop]] == ranks[order[start]]:
            cell, stop = order[stop], stop + 1
            tied_cases += weights[cell] * case[cell]
            tied_controls += weights[cell] * (not case[cell])
        lower = cases + tied_cases / 2, controls + tied_controls / 2
        for k in range(start, stop):
            out[order[k]] = lower[1] * case[order[k]] + lower[0] * (not case[order[k]])
        controls, cases, start = controls + tied_controls, cases + tied_cases, stop
        won += tied_cases * lower[1]
    return controls, cases, won


@kernel
def batch_auc(batch: Array, visits: Array, as_case: Array, out: Array) -> None:
    """`visits` goes by score, and has each case twice: before and after its tied controls."""
    cases = controls = pairs = zeros()
    for start in range(0, visits.size, CHUNK):
        new_cases = new_controls = new_pairs = spread(float32(0), LANES)
        for k in range(uint64(start), uint64(min(start + CHUNK, visits.size))):
            weights = cast(load(batch, visits[k] * LANES, LANES), float32)
            case_weights = weights * as_case[k]
            new_pairs += case_weights * new_controls
            new_cases, new_controls = (
                new_cases + case_weights,
                new_controls + (weights - case_weights),
            )
        pairs += cast(new_pairs, float64) + cast(new_cases, float64) * controls
        cases, controls = cases + cast(new_cases, float64), controls + cast(new_controls, float64)
    store(out, 0, pairs / (cases * controls))


@kernel
def batch_youden(batch: Array, order: Array, kinds: Array, out: Array) -> None:
    """The position in `order` after which a cut gives the most sensitivity + specificity.

    `kinds` follows `order`, which is by score: 1 for a case, plus 2 if the next score differs.
    """
    cases = controls = zeros()
    for k in range(order.size):
        cases += weights_of(batch, order[k]) * (kinds[k] & 1)
        controls += weights_of(batch, order[k]) * (~kinds[k] & 1)
    index, best, at = zeros(), zeros() - 2 * cases * controls, zeros()
    for k in range(order.size - 1):
        index += weights_of(batch, order[k]) * (0 - controls if kinds[k] & 1 else cases)
        if kinds[k] & 2:
            at, best = where(index > best, float(k), at), max(index, best)
    store(out, 0, where(cases * controls > 0, at, -1.0))

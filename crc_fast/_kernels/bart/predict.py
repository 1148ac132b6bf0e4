"""Scores rows against every draw.

For a block of rows, each split is evaluated once, just before the first draw that needs
it. Its place is reused after the last, so the results that are in use stay in the cache.
"""

import numpy as np
from numpy import float32, float64, int32, uint16, uint32, uint64

from crc_fast._kernels.bart.index import in_subset
from crc_fast._kernels.bart.state import ROOT, Forest, Plan
from crc_fast._kernels.compiler import Array, kernel, step
from crc_fast._kernels.normal import cdf
from crc_fast._kernels.vectors import Vector, cast, load, spread, store, total, view, where

UNKNOWN = 0xFFFF  # the code of a value to average over
WIDTH = 64  # rows in a block
HALF = WIDTH // 2
WHOLE = 1 << 15  # the share of a row that is all in one node
NONE = -1


def make_plan(forest: Forest) -> Plan:
    n_splits, n_draws = forest.splits.size, forest.intercepts.size
    ready, expiring = np.ones(n_draws, int32), np.full(n_draws, NONE, int32)
    places, last_use, links, free = np.zeros((4, n_splits), int32)
    n_places = assign_places(forest, ready, places, last_use, expiring, links, free)
    terms = (2 * places.view(uint32)[forest.nodes >> 1] + (forest.nodes & 1)) * WIDTH
    return Plan(ready, places.copy(), terms, n_places)


@kernel
def assign_places(
    forest: Forest,
    ready: Array,
    places: Array,
    last_use: Array,
    expiring: Array,
    links: Array,
    free: Array,
) -> int:
    """Fill `ready` and `places`. `expiring` and `links` list the splits by their last draw."""
    needed = 1
    for draw in range(ready.size):
        for node in forest.nodes[forest.starts[draw] : forest.starts[draw + 1]]:
            last_use[node >> 1], needed = draw, max(needed, (node >> 1) + 1)
        for s in range(ready[draw - 1] if draw else 1, needed):
            last_use[forest.splits[s].parent >> 1] = last_use[s] = draw
        ready[draw] = needed
    n_places, n_free = 1, 0  # the root keeps place 0
    for draw in range(ready.size):
        for s in range(ready[draw - 1] if draw else 1, ready[draw]):
            if n_free == 0:
                free[0], n_free, n_places = n_places, 1, n_places + 1
            n_free -= 1
            places[s], links[s], expiring[last_use[s]] = free[n_free], expiring[last_use[s]], s
        s = expiring[draw]
        while s != NONE:
            free[n_free], n_free, s = places[s], n_free + 1, links[s]
    return n_places


@step
def locate(plan: Plan, node: int) -> int:
    return (2 * plan.places[uint32(node >> 1)] + (node & 1)) * WIDTH


@step
def route(forest: Forest, plan: Plan, s: int, codes: Array, start: int, reach: Array) -> None:
    """Give a split's children their shares of a block's rows.

    A row goes one way, unless its value is unknown: then it divides as the training rows did.
    """
    split = forest.splits[s]
    parent, left, right = locate(plan, split.parent), locate(plan, 2 * s), locate(plan, 2 * s + 1)
    share = (split.n_left << 16) // (split.n_left + split.n_right)
    code = load(codes, split.variable * codes.shape[1] + start, WIDTH)
    arriving = load(reach, parent, WIDTH)
    if split.unordered:
        for i in range(WIDTH):
            level = codes[split.variable, start + i]
            reach[left + i] = level != UNKNOWN and in_subset(forest.subsets[s], level)
        going = arriving * load(reach, left, WIDTH)
    else:
        going = where(code - split.low <= split.high - split.low, arriving, 0)
    part = cast(cast(arriving, uint32) * uint16(share) >> 16, uint16)
    going = where(code == UNKNOWN, part, going)
    store(reach, left, going)
    store(reach, right, arriving - going)


@step
def sum_trees(
    forest: Forest, plan: Plan, codes: Array, start: int, draw: int, reach: Array
) -> tuple[Vector, Vector]:
    """A block's even rows and its odd ones, as they are cheapest to part. Draws go in order."""
    if draw == 0:
        store(reach, ROOT * WIDTH, spread(WHOLE, WIDTH))
    for s in range(plan.ready[draw - 1] if draw else 1, plan.ready[draw]):
        route(forest, plan, s, codes, start, reach)
    even = odd = spread(float32(0), HALF)
    for term in range(uint64(forest.starts[draw]), uint64(forest.starts[draw + 1])):
        pairs = view(load(reach, plan.terms[term], WIDTH), uint32)
        even += forest.values[term] * cast(pairs & 0xFFFF, float32)
        odd += forest.values[term] * cast(pairs >> 16, float32)
    intercept = forest.intercepts[draw]
    return even * (1 / WHOLE) + intercept, odd * (1 / WHOLE) + intercept


@kernel
def predict_latent(
    forest: Forest, plan: Plan, codes: Array, reach: Array, sums: Array, out: Array
) -> None:
    """Fill `out`, rows × draws, with the sums of trees. `codes` has whole blocks of rows.

    `reach` is scratch: a block for both children of each place. So is `sums`, of one block.
    """
    for start in range(0, out.shape[0], WIDTH):
        for draw in range(out.shape[1]):
            even, odd = sum_trees(forest, plan, codes, start, draw, reach)
            store(sums, 0, even)
            store(sums, HALF, odd)
            for i in range(min(WIDTH, out.shape[0] - start)):
                out[start + i, draw] = sums[(i >> 1) + (i & 1) * HALF]


@kernel
def predict_tiles(forest: Forest, plan: Plan, codes: Array, reach: Array, tiles: Array) -> None:
    """Fill `tiles`, blocks × draws × (even rows, odd rows), with the sums of trees."""
    n_blocks, n_draws, _ = tiles.shape
    for block in range(n_blocks):
        for draw in range(n_draws):
            even, odd = sum_trees(forest, plan, codes, block * WIDTH, draw, reach)
            store(tiles, (block * n_draws + draw) * WIDTH, even)
            store(tiles, (block * n_draws + draw) * WIDTH + HALF, odd)


@kernel
def total_responses(
    forest: Forest,
    plan: Plan,
    codes: Array,
    reach: Array,
    rest: Array,
    probit: bool,
    real: Array,
    by_row: Array,
    by_draw: Array,
) -> None:
    """Add the trees to the tiles of the `rest`, and total the responses both ways.

    `real` is 0 for a row that is padding. It and `by_row` are in the order of the tiles.
    """
    n_blocks, n_draws, _ = rest.shape
    for block in range(n_blocks):
        for draw in range(n_draws):
            for half, trees in enumerate(
                sum_trees(forest, plan, codes, block * WIDTH, draw, reach)
            ):
                row = block * WIDTH + half * HALF
                latent = trees + load(rest, (block * n_draws + draw) * WIDTH + half * HALF, HALF)
                response = (cdf(latent) if probit else latent) * load(real, row, HALF)
                store(by_row, row, load(by_row, row, HALF) + cast(response, float64))
                by_draw[draw] += total(response)


@kernel
def spend_hazard(
    forest: Forest,
    plan: Plan,
    codes: Array,
    reach: Array,
    rest: Array,
    baselines: Array,
    alive: Array,
    by_row: Array,
    weight: float,
    sums: Array,
) -> None:
    """Take from the tiles of those `alive` the share that one probit hazard ends.

    The hazard is Φ of the trees, the `rest` and the draw's baseline. What it takes is totalled
    `by_row`, and added with a weight to the tiles of `sums`, if there are any.
    """
    n_blocks, n_draws, _ = rest.shape
    for block in range(n_blocks):
        for draw in range(n_draws):
            for half, trees in enumerate(
                sum_trees(forest, plan, codes, block * WIDTH, draw, reach)
            ):
                row, at = (
                    block * WIDTH + half * HALF,
                    (block * n_draws + draw) * WIDTH + half * HALF,
                )
                ended = load(alive, at, HALF) * cdf(trees + load(rest, at, HALF) + baselines[draw])
                store(alive, at, load(alive, at, HALF) - ended)
                store(by_row, row, load(by_row, row, HALF) + cast(ended, float64))
                if sums.size:
                    store(sums, at, load(sums, at, HALF) + weight * ended)

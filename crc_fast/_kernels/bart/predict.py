"""Scores rows against every draw.

For a block of rows, each distinct split is evaluated once, just before the first draw that needs
it. Its place is reused after the last, so the results that are in use stay in the cache.
"""

import numpy as np
from numpy import float32, int32

from crc_fast._kernels.bart.index import in_subset
from crc_fast._kernels.bart.state import ROOT, Forest, Plan
from crc_fast._kernels.compiler import Array, kernel, step
from crc_fast._kernels.vectors import cast, load, spread, store, where

UNKNOWN = 0xFFFF  # the code of a value to average over
WIDTH = 64  # rows in a block
PART = 16  # of which so many are routed at once
NONE = -1


def make_plan(forest: Forest) -> Plan:
    n_splits, n_draws = forest.splits.size, forest.intercepts.size
    ready, expiring = np.ones(n_draws, int32), np.full(n_draws, NONE, int32)
    places, last_use, links, free = np.zeros((4, n_splits), int32)
    n_places = assign_places(forest, ready, places, last_use, expiring, links, free)
    return Plan(ready, places.copy(), n_places)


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
    return (2 * plan.places[np.uint32(node >> 1)] + (node & 1)) * WIDTH


@step
def route(forest: Forest, plan: Plan, s: int, codes: Array, start: int, reach: Array) -> None:
    """Give a split's children their shares of a block's rows.

    A share is 0 or 1, but that an unknown value takes both branches, as the training rows did.
    """
    split = forest.splits[s]
    parent, left, right = locate(plan, split.parent), locate(plan, 2 * s), locate(plan, 2 * s + 1)
    share = float32(split.n_left) / float32(split.n_left + split.n_right)
    if split.unordered:
        for i in range(WIDTH):
            code = codes[split.variable, start + i]
            reach[left + i] = code != UNKNOWN and in_subset(forest.subsets[s], code)
    for i in range(0, WIDTH, PART):
        code = cast(load(codes, split.variable * codes.shape[1] + start + i, PART), int32)
        arriving = load(reach, parent + i, PART)
        if split.unordered:
            going = arriving * load(reach, left + i, PART)
        else:
            going = where((code >= split.low) & (code <= split.high), arriving, 0)
        going = where(code == UNKNOWN, arriving * share, going)
        store(reach, left + i, going)
        store(reach, right + i, arriving - going)


@kernel
def predict_latent(forest: Forest, plan: Plan, codes: Array, reach: Array, out: Array) -> None:
    """Fill `out`, rows × draws, with the sums of trees. `codes` has whole blocks of rows.

    `reach` is scratch: a block for both children of each place.
    """
    store(reach, ROOT * WIDTH, spread(float32(1), WIDTH))
    for start in range(0, out.shape[0], WIDTH):
        for draw in range(out.shape[1]):
            for s in range(plan.ready[draw - 1] if draw else 1, plan.ready[draw]):
                route(forest, plan, s, codes, start, reach)
            sums = spread(float32(forest.intercepts[draw]), WIDTH)
            for term in range(np.uint64(forest.starts[draw]), np.uint64(forest.starts[draw + 1])):
                sums += forest.values[term] * load(reach, locate(plan, forest.nodes[term]), WIDTH)
            store(reach, 0, sums)  # there is no node 0
            for i in range(min(WIDTH, out.shape[0] - start)):
                out[start + i, draw] = reach[i]

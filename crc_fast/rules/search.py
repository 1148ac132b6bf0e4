"""Finds the cuts of a histogram whose bins, ranked by their risk, have the greatest AUC.

`running` is 2 × places: the share of the controls, and of the cases, below each place. It runs
from 0 to 1. A set of cuts is a column of rising places.
"""

import itertools
import math

import numpy as np

from crc_fast._kernels.compiler import Array

BLOCK = 1 << 14
POPULATION, GENERATIONS, POLISHED = 200, 20, 4


def running_shares(counts: Array) -> Array:
    running = np.pad(counts.cumsum(axis=1), [(0, 0), (1, 0)])
    return running / running[:, -1:]


def leads(running: Array, cuts: Array) -> list[Array]:
    """For each pair of bins, the share of case–control pairs won by ranking the second higher."""
    edges = [running[:, :1], *(running.take(cut, axis=1) for cut in cuts), running[:, -1:]]
    bins = [high - low for low, high in itertools.pairwise(edges)]
    return [a[0] * b[1] - a[1] * b[0] for a, b in itertools.combinations(bins, 2)]


def areas(running: Array, cuts: Array) -> Array:
    return 0.5 + 0.5 * np.abs(leads(running, cuts)).sum(axis=0)


def fittest(running: Array, cuts: Array) -> Array:
    blocks = [areas(running, cuts[:, at : at + BLOCK]) for at in range(0, cuts.shape[1], BLOCK)]
    return cuts[:, np.concatenate(blocks).argmax()]


def all_sets(n_places: int, n_cuts: int) -> Array:
    sets = np.arange(1, n_places + 1)[None]
    for _ in range(n_cuts - 1):
        room = n_places - sets[-1]
        steps = np.arange(room.sum()) - (room.cumsum() - room).repeat(room)
        sets = sets.repeat(room, axis=1)
        sets = np.vstack([sets, sets[-1] + 1 + steps])
    return sets


def polish(running: Array, cuts: Array) -> Array:
    """Move one cut at a time to its best place, until none gains by moving."""
    places, best = np.arange(1, running.shape[1] - 1), 0.0
    while (area := areas(running, cuts[:, None])[0]) > best:
        best = area
        for staying in itertools.combinations(cuts, cuts.size - 1):
            free = np.delete(places, np.array(staying, int) - 1)
            moves = np.sort([*(np.full(free.size, cut) for cut in staying), free], axis=0)
            cuts = fittest(running, np.column_stack([cuts, moves]))
    return cuts


def evolve(running: Array, n_cuts: int, rng: np.random.Generator) -> Array:
    """A genetic search, in which a child replaces its parent if it is fitter."""
    n_places, shape = running.shape[1] - 2, (n_cuts, POPULATION)
    population = np.sort(rng.integers(1, n_places - n_cuts + 2, shape), axis=0)
    population += np.arange(n_cuts)[:, None]  # no two cuts of a set coincide
    fitness = areas(running, population)
    for reach in np.geomspace(max(n_places / 4, 1), 1, GENERATIONS):
        mates = population[:, rng.permutation(POPULATION)]
        children = np.where(rng.random(shape) < 0.3, mates, population)
        children += (rng.normal(0, reach, shape) * (rng.random(shape) < 0.5)).round().astype(int)
        children = np.sort(children.clip(1, n_places), axis=0)
        scores = areas(running, children)
        better = (scores > fitness) & np.diff(children, axis=0).all(axis=0)
        population[:, better], fitness[better] = children[:, better], scores[better]
    elite = population[:, fitness.argsort()[-POLISHED:]]
    return fittest(running, np.column_stack([polish(running, cuts) for cuts in elite.T]))


def best_cuts(
    counts: Array, n_cuts: int, most_sets: int, rng: np.random.Generator
) -> tuple[Array, bool]:
    """The places of the best cuts, and whether every set that could be the best was tried.

    The AUC is convex as a cut moves through values that hold one class alone, so only the ends of
    such a run need be tried.
    """
    held = np.flatnonzero(counts.any(axis=0))
    kinds = (counts[0, held] > 0) + 2 * (counts[1, held] > 0)
    places = held[1:][(kinds[1:] != kinds[:-1]) | (kinds[1:] == 3)]
    if places.size <= n_cuts:  # further cuts gain nothing, wherever they are
        spare = np.setdiff1d(np.arange(1, counts.shape[1]), places)
        return np.sort(np.r_[places, spare[: n_cuts - places.size]]), True
    running = running_shares(counts)[:, np.r_[0, places, -1]]
    if exact := n_cuts == 1 or math.comb(places.size, n_cuts) <= most_sets:
        return places[fittest(running, all_sets(places.size, n_cuts)) - 1], exact
    return places[evolve(running, n_cuts, rng) - 1], exact


def optimism(counts: Array, resampled: Array, cuts: Array) -> float:
    """How far the AUC of a resample's cuts and ranks falls on the original patients."""
    own, original = (leads(running_shares(c), cuts[:, None]) for c in (resampled, counts))
    return float(0.5 * (np.sign(np.round(own, 14)) * np.subtract(own, original)).sum())

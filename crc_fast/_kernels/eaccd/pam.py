"""Partitioning around medoids (Kaufman and Rousseeuw 1990), for every number of clusters.

The partitions are those of the classic algorithm. But a point is affected only by candidates that
are closer to it than its second medoid, so each point's neighbours are sorted once and read no
further than that. With k medoids among K points, an exchange costs about K² / k, not k K².
"""

import math
from typing import NamedTuple

import numpy as np

from crc_fast._kernels.compiler import Array, kernel, step

TOLERANCE = 1e-13  # gains that differ by less are equal
NONE = -1


class Search(NamedTuple):
    far: float  # beyond every distance
    neighbours: Array  # by point, all points by distance, and then by index
    distances: Array  # to those
    built: Array  # marks the medoids of BUILD, which each k extends
    medoids: Array  # marks those of SWAP
    nearest: Array  # by point, its medoid
    first: Array  # by point, the distance to that
    second: Array  # and to the next medoid
    heads: Array  # by medoid, one of its points
    links: Array  # by point, the next of the same medoid
    losses: Array  # by medoid, the cost of removing it
    gains: Array  # by candidate, from adding it
    refunds: Array  # by candidate, the part of one medoid's loss that it makes good
    best: Array  # by candidate, the net gain of its best exchange
    partners: Array  # and that exchange's medoid


def new_search(matrix: Array) -> Search:
    neighbours, size = np.argsort(matrix, axis=1, kind="stable").astype(np.uint32), len(matrix)
    built, medoids = np.zeros((2, size), bool)
    nearest, heads, links, partners = np.zeros((4, size), np.int64)
    first, second, losses, gains, refunds, best = np.zeros((6, size))
    distances = np.take_along_axis(matrix, neighbours, axis=1)
    return Search(
        1 + 1.1 * matrix.max(), neighbours, distances, built, medoids, nearest, first, second,
        heads, links, losses, gains, refunds, best, partners,
    )  # fmt: skip


@step
def assign(search: Search, medoids: Array) -> None:
    """Find each point's two nearest medoids; of equally near ones, the lowest."""
    size = medoids.size
    for point in range(size):
        search.heads[point] = NONE
    for point in range(size):
        found = 0
        search.first[point] = search.second[point] = search.far
        for k in range(size):
            if medoids[search.neighbours[point, k]]:
                if found:
                    search.second[point] = search.distances[point, k]
                    break
                medoid, found = search.neighbours[point, k], 1
                search.nearest[point], search.first[point] = medoid, search.distances[point, k]
                search.links[point], search.heads[medoid] = search.heads[medoid], point


@step
def total_gains(search: Search) -> None:
    size = search.gains.size
    for candidate in range(size):
        search.gains[candidate] = 0
    for point in range(size):
        for k in range(size):
            if search.distances[point, k] >= search.first[point]:
                break
            search.gains[search.neighbours[point, k]] += (
                search.first[point] - search.distances[point, k]
            )


@step
def build(search: Search) -> None:
    """Add the medoid that gains most; of equal ones, the highest."""
    assign(search, search.built)
    total_gains(search)
    chosen, most = NONE, -math.inf
    for candidate in range(search.gains.size):
        if not search.built[candidate] and search.gains[candidate] >= most - TOLERANCE:
            chosen, most = candidate, max(most, search.gains[candidate])
    search.built[chosen] = True


@step
def offer(search: Search, candidate: int, medoid: int, gain: float) -> None:
    """Keep each candidate's best exchange; of equal ones, that with the lowest medoid."""
    lead = gain - search.best[candidate]
    if lead > TOLERANCE or (lead >= -TOLERANCE and medoid < search.partners[candidate]):
        search.best[candidate], search.partners[candidate] = gain, medoid


@step
def offer_replacements(search: Search, medoid: int) -> None:
    """Price the exchanges of a medoid with the candidates that would take some of its points."""
    for settling in range(2):
        point = search.heads[medoid]
        while point != NONE:
            first, second = search.first[point], search.second[point]
            for k in range(search.gains.size):
                candidate, distance = search.neighbours[point, k], search.distances[point, k]
                if distance >= second:
                    break
                if not settling:
                    search.refunds[candidate] += second - max(distance, first)
                elif search.refunds[candidate]:
                    gain = search.gains[candidate] + (
                        search.refunds[candidate] - search.losses[medoid]
                    )
                    offer(search, candidate, medoid, gain)
                    search.refunds[candidate] = 0
            point = search.links[point]


@step
def swap(search: Search) -> bool:
    """Make the best exchange, if any gains; of equal ones, that with the lowest candidate."""
    size, cheapest, least = search.gains.size, NONE, math.inf
    total_gains(search)
    for point in range(size):
        search.losses[point] = 0
    for point in range(size):
        search.losses[search.nearest[point]] += search.second[point] - search.first[point]
    for medoid in range(size):
        if search.medoids[medoid] and search.losses[medoid] < least - TOLERANCE:
            cheapest, least = medoid, search.losses[medoid]
    for candidate in range(size):
        search.best[candidate], search.partners[candidate] = (
            search.gains[candidate] - least,
            cheapest,
        )
    for medoid in range(size):
        offer_replacements(search, medoid)
    chosen, most = NONE, 0.0
    for candidate in range(size):
        if not search.medoids[candidate] and search.best[candidate] > most + TOLERANCE:
            chosen, most = candidate, search.best[candidate]
    if chosen != NONE:
        search.medoids[chosen], search.medoids[search.partners[chosen]] = True, False
    return chosen != NONE


@kernel
def count_together(search: Search, start: int, stop: int, together: Array) -> None:
    """For k from `start` up to `stop`, count the partitions that put two points in one cluster."""
    size = search.built.size
    for k in range(start, stop):
        build(search)
        for point in range(size):
            search.medoids[point] = search.built[point]
        assign(search, search.medoids)
        while k > 1 and swap(search):
            assign(search, search.medoids)
        for point in range(size):
            other = search.heads[search.nearest[point]]
            while other != NONE:
                together[point, other] += 1
                other = search.links[other]

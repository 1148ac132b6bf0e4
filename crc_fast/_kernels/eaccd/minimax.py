"""Minimax linkage (Bien and Tibshirani 2011), by a chain of nearest neighbours.

Two clusters are as far apart as the least radius, around one of their points, that holds them both.
A cluster takes the row of its highest point, which settles ties as the authors' program does.
"""

import math

import numpy as np

from crc_fast._kernels.compiler import Array, kernel, step


def minimax_linkage(matrix: Array) -> Array:
    """The merges in SciPy's form. Of equally near clusters, the nearer by complete linkage wins."""
    size = len(matrix)
    merges, owners = np.empty((size - 1, 3)), np.arange(size)
    scratch = matrix.copy(), matrix.copy(), matrix.copy(), np.empty(size, np.int64)
    follow_chain(owners, *scratch, merges)
    linkage, nodes, sizes = np.empty((size - 1, 4)), list(range(size)), [1] * size
    for k, (a, b, height) in enumerate(merges[np.argsort(merges[:, 2], kind="stable")].tolist()):
        a, b = int(a), int(b)
        sizes[a] += sizes[b]
        linkage[k], nodes[a] = (*sorted((nodes[a], nodes[b])), height, sizes[a]), size + k
    return linkage


@step
def nearest(owners: Array, radii: Array, widths: Array, cluster: int, previous: int) -> int:
    """On a full tie the previous link of the chain wins, so that it ends; then the lowest."""
    best = previous
    for other in range(owners.size):
        if owners[other] == other != cluster and (
            best == cluster
            or (radii[cluster, other], widths[cluster, other])
            < (radii[cluster, best], widths[cluster, best])
        ):
            best = other
    return best


@step
def join(owners: Array, reach: Array, radii: Array, widths: Array, a: int, b: int) -> None:
    """`reach` has, by cluster and point, the distance to the cluster's farthest point."""
    size = owners.size
    for point in range(size):
        owners[point] = a if owners[point] == b else owners[point]
        reach[a, point] = max(reach[a, point], reach[b, point])
        widths[a, point] = widths[point, a] = max(widths[a, point], widths[b, point])
        radii[a, point] = math.inf
    for centre in range(size):
        owner = owners[centre]
        for other in range(size if owner == a else 0):
            radii[a, other] = min(radii[a, other], max(reach[a, centre], reach[other, centre]))
        radii[a, owner] = min(radii[a, owner], max(reach[a, centre], reach[owner, centre]))
    for other in range(size):
        radii[other, a] = radii[a, other]


@kernel
def follow_chain(
    owners: Array, reach: Array, radii: Array, widths: Array, chain: Array, merges: Array
) -> None:
    length = 0
    for k in range(len(merges)):
        if length == 0:
            chain[0], length = 0, 1
            while owners[chain[0]] != chain[0]:
                chain[0] += 1
        while True:
            last, previous = chain[length - 1], chain[max(length - 2, 0)]
            following = nearest(owners, radii, widths, last, previous)
            if following == previous:
                break
            for link in range(length):  # a merge can undo an earlier link, through the tie-break
                length = link if chain[link] == following and link < length else length
            chain[length], length = following, length + 1
        a, b, length = max(last, previous), min(last, previous), length - 2
        merges[k, 0], merges[k, 1], merges[k, 2] = a, b, radii[a, b]
        join(owners, reach, radii, widths, a, b)

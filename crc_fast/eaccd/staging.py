"""A staging system at every number of groups: the dendrogram, and a place for the other cells."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from crc_fast._core.checks import check_choice, check_count
from crc_fast._kernels.compiler import Array
from crc_fast.eaccd.borrowing import hazard_ratios
from crc_fast.eaccd.factors import Grid
from crc_fast.eaccd.follow_up import WEIGHTINGS, FollowUp
from crc_fast.eaccd.hierarchy import Hierarchy

MAX_COMBINATIONS = 2000
NO_GROUP = 0
REGISTRY_SIZE, LEAST_SIZE, COVERED = 100, 10, 0.8


@dataclass(frozen=True)
class Settings:
    min_size: int | Literal["auto"]
    dissimilarity: str
    linkage: str
    tail: str
    rare: str
    progress: bool

    def __post_init__(self) -> None:
        if self.min_size != "auto":
            check_count("min_size", self.min_size)
        check_choice("dissimilarity", self.dissimilarity, WEIGHTINGS)
        check_choice("linkage", self.linkage, ("minimax", "complete", "average"))
        check_choice("tail", self.tail, ("hazard", "flat"))
        check_choice("rare", self.rare, ("place", "drop"))


def automatic_size(n_patients: Array) -> int:
    """The largest size from 10 to 100 that keeps two combinations, and four patients in five."""
    sizes = np.append(np.sort(n_patients)[::-1], 0)
    last = max(1, int(np.searchsorted(sizes.cumsum(), COVERED * sizes.sum())))
    return int(np.clip(sizes[last], LEAST_SIZE, REGISTRY_SIZE))


def large_cells(grid: Grid, n_patients: Array, min_size: int) -> Array:
    """In order of name, which settles the algorithm's ties."""
    cells = np.flatnonzero(n_patients >= min_size)
    if cells.size < 2:
        raise ValueError(
            f"EACCD needs two combinations with min_size={min_size} patients, and found "
            f"{cells.size}. Lower min_size, use fewer factors, or merge some levels."
        )
    if cells.size > MAX_COMBINATIONS:
        raise ValueError(
            f"{cells.size:,} combinations have min_size={min_size} patients, and the limit is "
            f"{MAX_COMBINATIONS:,}. Raise min_size: the smaller ones still get a group."
        )
    return cells[np.argsort([name.casefold() for name in grid.names(cells)], kind="stable")]


@dataclass(frozen=True, eq=False)
class Staging:
    grid: Grid
    min_size: int
    leaves: Array  # the cells that are clustered
    hierarchy: Hierarchy
    n_events: Array  # by leaf
    n_expected: Array
    ratios: Array | None  # by cell, the hazard ratio that places it

    @classmethod
    def learn(cls, grid: Grid, follow_up: FollowUp, settings: Settings) -> Self:
        sizes = follow_up.n_patients
        min_size = automatic_size(sizes) if settings.min_size == "auto" else settings.min_size
        leaves = large_cells(grid, sizes, min_size)
        if not follow_up.n_events[leaves].any():
            raise ValueError(
                f"The combinations with min_size={min_size} patients have no event. Lower min_size."
            )
        hierarchy = Hierarchy.learn(
            follow_up.only(leaves),
            settings.dissimilarity,
            settings.linkage,
            settings.tail,
            settings.progress,
        )
        ratios = hazard_ratios(grid, follow_up) if settings.rare == "place" else None
        return cls(
            grid,
            min_size,
            leaves,
            hierarchy,
            follow_up.n_events[leaves],
            follow_up.n_expected[leaves],
            ratios,
        )

    def groups(self, n_groups: int) -> Array:
        """By cell. One that is not a leaf joins the group whose hazard is nearest, in ratio."""
        groups, cut = np.full(self.grid.size, NO_GROUP), self.hierarchy.cut(n_groups)
        if self.ratios is not None:
            events, expected = (
                np.bincount(cut, counts)[1:] + 0.5 for counts in (self.n_events, self.n_expected)
            )
            order = np.argsort(hazards := events / expected, kind="stable")
            borders = np.sqrt(hazards[order[1:]] * hazards[order[:-1]])
            groups = 1 + order[borders.searchsorted(self.ratios)]
        groups[self.leaves] = cut
        return groups

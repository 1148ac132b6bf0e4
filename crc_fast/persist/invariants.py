"""What the kernels assume of a model. They check no bounds, and anyone can redo a checksum.

Parts are checked before the whole that holds them, so a whole need only check their types.
"""

import itertools
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from crc_fast._core.binning import MAX_CUTS, MAX_LEVELS, Binning, Predictor
from crc_fast._core.columns import Levels
from crc_fast._core.profile import Profile
from crc_fast._kernels.bart.state import MAX_LEAVES, ROOT, SPLIT, Forest
from crc_fast._kernels.compiler import Array
from crc_fast.bart.forest import TreeSum
from crc_fast.bart.periods import Timeline
from crc_fast.eaccd.factors import MAX_CELLS, Grid
from crc_fast.eaccd.staging import Staging
from crc_fast.metrics.curves import LifeTable
from crc_fast.rules.nodes import BOTH, LEFT, NONE, Nodes


def require(holds: Any, otherwise: str) -> None:
    if not holds:
        raise ValueError(otherwise)


def check_array(name: str, array: Any, dtype: DTypeLike, *shape: int | None) -> None:
    """None stands for any length."""
    typed = type(array) is np.ndarray and array.dtype == dtype and array.flags.c_contiguous
    require(typed and array.ndim == len(shape), f"its {name} are an array of the wrong type")
    fits = all(wanted in (None, found) for wanted, found in zip(shape, array.shape, strict=True))
    require(fits, f"its {name} have the wrong shape")


def check_range(name: str, values: Array, least: Any, beyond: Any) -> None:
    require(((least <= values) & (values < beyond)).all(), f"its {name} are out of range")


def check_all(name: str, items: Any, cls: type) -> None:
    listed = isinstance(items, list | tuple) and items
    require(listed and all(type(item) is cls for item in items), f"its {name} are missing")


def check_levels(levels: Levels) -> None:
    labels = levels.labels
    require(type(labels) is tuple and len(labels) <= MAX_LEVELS, "it has too many levels")


def check_predictor(predictor: Predictor) -> None:
    if not isinstance(cuts := predictor.bins, Levels):
        check_array("cuts", cuts, np.float64, None)
        rising = np.isfinite(cuts).all() and (cuts[1:] > cuts[:-1]).all()
        require(rising and cuts.size <= MAX_CUTS, "its cuts are out of order, or too many")
    check_array("counts", predictor.counts, np.int64, predictor.n_codes + 1)


def check_binning(binning: Binning) -> None:
    check_all("predictors", binning.predictors, Predictor)


def check_trees(trees: TreeSum) -> None:
    check_all("trees", [trees.forest], Forest)
    splits, subsets, starts, nodes, values, intercepts = trees.forest
    check_array("splits", splits, SPLIT, None)
    check_array("subsets", subsets, np.uint64, splits.size, None)
    check_array("intercepts", intercepts, np.float64, None)
    check_array("starts", starts, np.int64, intercepts.size + 1)
    check_array("nodes", nodes, np.uint32, None)
    check_array("values", values, np.float32, nodes.size)
    require(intercepts.size, "it has no draws")
    require(np.isfinite(values).all() and np.isfinite(intercepts).all(), "a leaf is not finite")
    spanning = starts[0] == 0 and starts[-1] == nodes.size
    require(spanning and (starts[1:] >= starts[:-1]).all(), "its starts are out of order")
    require(splits.size and not any(splits[0].item()), "its first split is not the placeholder")
    check_range("nodes", nodes, ROOT, 2 * splits.size)
    check_range("parents", splits["parent"][1:], ROOT, 2 * np.arange(1, splits.size))
    for side in ("n_left", "n_right"):
        check_range("counts of rows", splits[side][1:], 1, np.inf)
    too_deep = itertools.islice(trees.ancestry(), MAX_LEAVES - 2, None)
    require(next(too_deep, None) is None, "a tree is too deep")


def check_forests(model: Any, n_forests: int, more_codes: tuple[int, ...] = ()) -> None:
    """`more_codes` has the number of codes of each variable that follows the predictors."""
    check_all("predictors", [model.training_], Profile)
    check_all("predictors", [model.binning_], Binning)
    check_all("forests", model.forests_, TreeSum)
    require(len(model.forests_) == n_forests, "it has the wrong number of forests")
    require(len({trees.n_draws for trees in model.forests_}) == 1, "its forests differ in draws")
    counted = type(model.n_features_in_) is int and model.n_features_in_ == len(
        model.binning_.names
    )
    require(counted, "it has the wrong number of predictors")
    n_codes = np.array([*(p.n_codes for p in model.binning_.predictors), *more_codes], np.int16)
    for trees in model.forests_:
        splits, n_bits = trees.forest.splits, 64 * trees.forest.subsets.shape[1]
        check_range("variables", splits["variable"], 0, n_codes.size)
        last = n_codes[splits["variable"]]
        check_range("rules", splits["high"], 0, last + 1)
        check_range("rules", splits["low"], 0, splits["high"] + 1)
        check_range("subsets", last[splits["unordered"]], 0, n_bits)


def check_classifier(model: Any) -> None:
    require(model.classes_.ndim == 1 and model.classes_.size >= 2, "its classes are missing")
    check_forests(model, 1 if model.classes_.size == 2 else model.classes_.size)


def check_regressor(model: Any) -> None:
    check_forests(model, 1)
    require(np.isfinite([model.center_, model.scale_]).all(), "its scale is not finite")


def check_timeline(timeline: Timeline) -> None:
    check_array("edges", timeline.edges, np.float64, None)
    check_array("steps", timeline.steps, np.float64, None)
    for times in (timeline.edges, timeline.steps):
        require(times.size and (np.diff(times, prepend=0) >= 0).all(), "its times are out of order")
    require(1 <= timeline.n_intervals <= MAX_LEAVES, "it has the wrong number of intervals")
    n_causes, shapes = len(timeline.masses), (timeline.masses.shape, timeline.progress.shape)
    wanted = (n_causes, timeline.n_intervals), (n_causes, timeline.steps.size)
    require(shapes == wanted, "its curves have the wrong shape")


def check_survival(model: Any) -> None:
    check_all("intervals", [timeline := model.timeline_], Timeline)
    check_array("causes", model.causes_, np.int64, len(timeline.masses))
    check_forests(model, model.causes_.size, (timeline.n_intervals,))
    shape = (model.causes_.size, timeline.n_intervals, model.forests_[0].n_draws)
    check_array("baselines", model.baselines_, np.float32, *shape)
    require((model.baselines_ < np.inf).all(), "a baseline is not a number")


def check_eaccd(model: Any) -> None:
    """Its kernels work on new patients, in the cells that the grid and the leaves give them."""
    check_all("stages", [staging := model._staging], Staging)
    check_all("factors", [grid := staging.grid], Grid)
    check_all("factors", [*grid.factors.values()], Levels)
    require(grid.size <= MAX_CELLS, "it has too many combinations")
    check_array("leaves", staging.leaves, np.int64, None)
    check_range("leaves", staging.leaves, 0, grid.size)
    require(np.unique(staging.leaves).size == staging.leaves.size >= 2, "its leaves repeat")
    check_all("life tables", model._lives, LifeTable)
    require(len(model._lives) == model.n_groups_, "it has the wrong number of life tables")
    for life in model._lives:
        for column in life:
            check_array("life tables", column, np.float64, max(1, len(life.time)))
    check_array("groups", model._groups, np.int64, grid.size)
    check_range("groups", model._groups, 0, model.n_groups_ + 1)


def check_cuts(found: Any) -> None:
    check_array("cuts", found.cuts, np.float64, None)
    require(found.cuts.size and (np.diff(found.cuts) > 0).all(), "its cuts are out of order")


def check_nodes(nodes: Nodes) -> None:
    check_array("parents", nodes.parent, np.int64, None)
    check_array("variables", nodes.variable, np.int64, nodes.size)
    check_array("sides", nodes.sides, np.int8, nodes.size, None)
    check_array("totals", nodes.totals, np.float64, nodes.size, 2)
    check_range("sides", nodes.sides, LEFT, BOTH + 1)
    check_range("totals", nodes.totals, 0, np.inf)
    require(nodes.totals.any(axis=1).all(), "a node is empty")
    waiting = [NONE]
    for node, parent in enumerate(nodes.parent):
        require(waiting and waiting.pop() == parent, "its nodes are out of order")
        waiting += [node, node] if nodes.variable[node] != NONE else []
    require(not waiting, "a split lacks a branch")


def check_risk_tree(model: Any) -> None:
    check_all("nodes", [nodes := model.nodes_], Nodes)
    check_all("predictors", [model.training_], Profile)
    predictors = model.training_.binning.predictors
    check_range("variables", nodes.variable, NONE, len(predictors))
    check_array("sides", nodes.sides, np.int8, None, 2 + max(1, *(p.n_codes for p in predictors)))
    check_array("replicates", model.draws_, np.float32, nodes.size, None)
    require(model.classes_.shape == (2,), "its classes are missing")

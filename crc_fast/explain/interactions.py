"""Which predictors BART's trees use together."""

from typing import Any

import numpy as np
import pandas as pd

from crc_fast.bart.base import BaseBART
from crc_fast.bart.survival import BARTSurvival


def interaction_counts(model: Any, *, target: Any = None, cause: int = 1) -> pd.DataFrame:
    """The pairs of predictors that share a branch, as `first` and `second`, commonest first.

    `count` is how many splits on either lie below a split on the other, in the mean draw. Chance
    alone gives some to any two predictors that are much used. For survival, `"(time)"` counts
    as one: a predictor that shares branches with it has an effect that changes over follow-up.
    """
    model = getattr(model, "best_estimator_", model)
    if not isinstance(model, BaseBART):
        raise TypeError(f"Interactions are counted in BART's trees; got {type(model).__name__}.")
    survival = isinstance(model, BARTSurvival)
    trees = model.forests_[model._position(cause)] if survival else model._latent(target)[0]
    names = np.array([*model.binning_.names, "(time)"], object)
    splits, nodes = trees.forest.splits, trees.forest.nodes.copy()
    # A term stands for one split: the nearest above its leaf that has the leaf on its left.
    while (right := np.flatnonzero(nodes & 1)).size:
        nodes[right] = splits["parent"][nodes[right] >> 1]
    counts, variables = (
        np.bincount(nodes >> 1, minlength=splits.size),
        splits["variable"].astype(int),
    )
    links = [below * names.size + variables[above] for below, above in trees.ancestry()]
    below, other = np.divmod(np.unique(np.concatenate([np.arange(0), *links])), names.size)
    own = variables[below]
    pairs = pd.DataFrame(
        {
            "first": np.minimum(own, other),
            "second": np.maximum(own, other),
            "count": counts[below] / trees.n_draws,
        }
    )
    table = pairs[own != other].groupby(["first", "second"], as_index=False).sum()
    table = table.assign(first=names[table["first"]], second=names[table["second"]])
    return table[table["count"] > 0].sort_values("count", ascending=False, ignore_index=True)

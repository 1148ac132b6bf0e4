"""What follows from counts of lymph nodes."""

from typing import Any

import numpy as np
import pandas as pd

from crc_fast._core.checks import check_aligned, check_lengths, listed
from crc_fast._core.columns import as_numbers
from crc_fast.clinical.spellings import as_series

REGISTRY_CODES = (95, 99)


def node_counts(name: str, values: Any) -> pd.Series:
    column = as_series(values)
    counts = as_numbers(column.name or name, column.values) if len(column) else np.empty(0)
    wrong = (counts < 0) | (counts > np.floor(counts))
    if wrong.any():
        raise ValueError(
            f"Column {column.name or name!r} counts nodes, so it must hold whole numbers of at "
            f"least 0; found {listed(np.unique(counts[wrong]))}. Correct each, or make it a gap."
        )
    return pd.Series(counts, index=column.index)


def positive_counts(values: Any) -> pd.Series:
    counts = node_counts("positive", values)
    if (coded := counts.between(*REGISTRY_CODES)).any():
        raise ValueError(
            f"The positive nodes include {listed(counts[coded].unique())}. Registries use 95 to 99 "
            "as codes, such as 98 for no nodes examined. Make them gaps."
        )
    return counts


def both_counts(positive: Any, examined: Any) -> tuple[pd.Series, pd.Series]:
    found, total = positive_counts(positive), node_counts("examined", examined)
    check_lengths(positive=len(found), examined=len(total))
    check_aligned(positive=positive, examined=examined)
    found.index = total.index = found.index if isinstance(positive, pd.Series) else total.index
    if (wrong := found > total).any():
        raise ValueError(
            f"More nodes are positive than were examined in rows {listed(found.index[wrong])}. "
            "Correct the counts, or make them gaps."
        )
    return found, total


def n_from_nodes(positive: Any) -> pd.Series:
    """N from the positive nodes: 0 is N0, 1 N1a, 2–3 N1b, 4–6 N2a, and 7 or more N2b.

    A count cannot show N1c, which is tumour deposits without a positive node.
    """
    levels = ["N0", "N1a", "N1b", "N2a", "N2b"]
    return pd.cut(positive_counts(positive), [-1, 0, 1, 3, 6, np.inf], labels=levels).rename("n")


def negative_nodes(positive: Any, examined: Any) -> pd.Series:
    """The nodes that were examined and found free of tumour."""
    found, total = both_counts(positive, examined)
    return (total - found).rename("nodes_negative")


def node_ratio(positive: Any, examined: Any) -> pd.Series:
    """The share of the examined nodes that are positive; a gap where none was examined."""
    found, total = both_counts(positive, examined)
    return (found / total).rename("node_ratio")

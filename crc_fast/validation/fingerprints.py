"""Hashes by which a model knows its training patients again."""

import hashlib
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from crc_fast._core.columns import as_numbers, factorize, holds_numbers, label_key
from crc_fast._core.outcomes import is_survival, read_survival
from crc_fast._core.table import Table
from crc_fast._kernels.compiler import Array


def index_of(X: Any) -> pd.Index | None:
    return X.index if isinstance(X, pd.DataFrame) else None


def row_hashes(table: Table, names: Sequence[Hashable]) -> Array:
    """They follow the values, and not the type that holds them."""
    columns = []
    for name in names:
        if holds_numbers(name, column := table.columns[name]):
            columns.append(as_numbers(name, column, allow_infinite=True))
        else:
            positions, labels = factorize(name, column)
            keys = np.array([*map(label_key, labels), ""], object)
            columns.append(pd.util.hash_array(keys)[positions])
    return pd.util.hash_pandas_object(
        pd.DataFrame(dict(enumerate(columns))), index=False
    ).to_numpy()


def row_keys(X: Any, y: Any, hashes: Array) -> list[Array]:
    """Two ways to know a row: by its values and label, and by its values and follow-up."""
    ways = [pd.util.hash_pandas_object(pd.Series(hashes, index_of(X))).reset_index(drop=True)]
    if is_survival(y):
        time, event, _ = read_survival(y)
        columns = pd.DataFrame({"values": hashes, "time": time, "event": event})
        ways.append(pd.util.hash_pandas_object(columns, index=False))
    # Equal rows are told apart by their order.
    return [way.to_numpy() + way.groupby(way).cumcount().to_numpy(np.uint64) for way in ways]


def digest(hashes: Array) -> str:
    """One fingerprint for a whole cohort, in any order."""
    return hashlib.sha256(np.sort(hashes).astype("<u8").tobytes()).hexdigest()

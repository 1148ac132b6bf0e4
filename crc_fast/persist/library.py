"""The values of Python, NumPy and pandas that a file may hold: each is a tag and simpler parts."""

import datetime as dt
from collections.abc import Callable, KeysView
from decimal import Decimal
from fractions import Fraction
from typing import Any

import numpy as np
import pandas as pd

from crc_fast._kernels.compiler import Array, record
from crc_fast.persist.invariants import require

BIT_GENERATORS = {
    name: getattr(np.random, name) for name in ("MT19937", "PCG64", "PCG64DXSM", "Philox", "SFC64")
}


def objects(shape: tuple[int, ...], *items: Any) -> Array:
    return np.fromiter(items, object, len(items)).reshape(shape)


def records(fields: dict[str, Array]) -> Array:
    """Stored by field, so that the file does not depend on how a record is laid out."""
    (shape,) = {field.shape for field in fields.values()}
    array = np.zeros(shape, record(**{name: field.dtype for name, field in fields.items()}))
    for name, field in fields.items():
        array[name] = field
    return array


def bit_generator(state: dict[str, Any]) -> Any:
    """NumPy trusts the positions in a state."""
    inside = 0 <= state["state"].get("pos", 0) <= 624 and 0 <= state.get("buffer_pos", 0) <= 4
    require(inside, "its random state is out of range")
    generator = BIT_GENERATORS[state["bit_generator"]](0)
    generator.state = state
    return generator


def random_state(state: dict[str, Any]) -> np.random.RandomState:
    generator = np.random.RandomState(bit_generator(state))
    generator.set_state(state)
    return generator


def vector_parts(values: pd.Series | pd.Index) -> tuple[Any, str | None]:
    """One of pandas' own types goes as objects and its name, whichever pandas will read it."""
    if isinstance(values.dtype, pd.CategoricalDtype):
        return values.array, None
    if isinstance(values.dtype, np.dtype):
        return values.to_numpy(), None
    return values.to_numpy(object), str(values.dtype)


def vector(values: Any, dtype: str | None) -> pd.Series:
    require(isinstance(values, np.ndarray | pd.Categorical), "a column is not an array")
    require(np.ndim(values) == 1, "a column is not a vector")
    if dtype is None:
        return pd.Series(values, dtype=values.dtype)
    own = dtype == "str" or not isinstance(pd.api.types.pandas_dtype(dtype), np.dtype)
    require(own, "a column has an unknown type")
    return pd.Series(values, dtype=dtype)


def index(name: Any, values: Any, dtype: str | None) -> pd.Index:
    labels = vector(values, dtype)
    return pd.Index(labels, labels.dtype, name=name, tupleize_cols=False)


def frame(rows: pd.Index, names: pd.Index, *columns: tuple[Any, str | None]) -> pd.DataFrame:
    require(isinstance(rows, pd.Index) and isinstance(names, pd.Index), "a table has no labels")
    vectors = dict(enumerate(vector(*column) for column in columns))
    require(all(len(v) == len(rows) for v in vectors.values()), "a table is ragged")
    return pd.DataFrame(vectors, pd.RangeIndex(len(rows))).set_axis(rows).set_axis(names, axis=1)


def multi_index(*levels: pd.Index) -> pd.MultiIndex:
    return pd.MultiIndex.from_arrays(levels)


def categorical(codes: Array, categories: pd.Index, ordered: bool) -> pd.Categorical:
    return pd.Categorical.from_codes(codes, categories, ordered)


# By exact type: the tag, how to take a value apart, and how to put it together.
TYPES: dict[type, tuple[str, Callable[[Any], Any], Callable[..., Any]]] = {
    float: ("float", lambda v: [repr(v)], float),
    bytes: ("bytes", lambda v: [v.hex()], bytes.fromhex),
    list: ("list", list, lambda *items: list(items)),
    tuple: ("tuple", list, lambda *items: items),
    frozenset: ("frozenset", list, lambda *items: frozenset(items)),
    set: ("set", list, lambda *items: set(items)),
    dict: ("dict", dict.items, lambda *pairs: dict(pairs)),
    Decimal: ("decimal", lambda v: [str(v)], Decimal),
    Fraction: ("fraction", Fraction.as_integer_ratio, lambda a, b: Fraction(a, b)),
    dt.date: ("date", lambda v: [v.isoformat()], dt.date.fromisoformat),
    dt.time: ("time", lambda v: [v.isoformat()], dt.time.fromisoformat),
    dt.datetime: ("datetime", lambda v: [v.isoformat()], dt.datetime.fromisoformat),
    dt.timedelta: ("timedelta", lambda v: [v.days, v.seconds, v.microseconds], dt.timedelta),
    type(pd.NA): ("NA", lambda _: [], lambda: pd.NA),
    type(pd.NaT): ("NaT", lambda _: [], lambda: pd.NaT),
    pd.Timestamp: ("timestamp", lambda v: [v.isoformat()], lambda text: pd.Timestamp(text)),
    pd.Timedelta: ("duration", lambda v: [v.to_timedelta64()], lambda v: pd.Timedelta(v)),
    pd.Period: ("period", lambda v: [v.ordinal, v.freqstr], lambda n, f: pd.Period(None, f, n)),
    pd.Interval: ("interval", lambda v: [v.left, v.right, v.closed], pd.Interval),
    pd.Categorical: ("categorical", lambda v: [v.codes, v.categories, v.ordered], categorical),
    pd.MultiIndex: ("levels", lambda v: map(v.get_level_values, range(v.nlevels)), multi_index),
    pd.Series: (
        "series",
        lambda v: [v.name, v.index, vector_parts(v)],
        lambda name, rows, column: frame(rows, pd.Index([0]), column)[0].rename(name),
    ),
    pd.DataFrame: (
        "frame",
        lambda v: [v.index, v.columns, *(vector_parts(column) for _, column in v.items())],
        frame,
    ),
    np.random.Generator: (
        "generator",
        lambda v: [v.bit_generator.state],
        lambda state: np.random.Generator(bit_generator(state)),
    ),
    np.random.RandomState: ("random_state", lambda v: [v.get_state(legacy=False)], random_state),
}
BUILDERS: dict[str, Callable[..., Any]] = {tag: build for tag, _, build in TYPES.values()} | {
    "index": index,
    "objects": objects,
    "records": records,
    "scalar": lambda array: array[()],
}


def parts_of(value: Any) -> list[Any] | None:
    """The tag and then the parts, or None for a value that cannot be stored."""
    if type(value) in TYPES:
        tag, take_apart, _ = TYPES[type(value)]
        return [tag, *take_apart(value)]
    if isinstance(value, pd.Index):  # a range too is written out, so that reading expands nothing
        return ["index", value.name, *vector_parts(value)]
    if isinstance(value, range | KeysView):
        return ["list", *value]
    if isinstance(value, np.generic):
        return ["scalar", np.asarray(value)]
    if type(value) is np.ndarray and value.dtype.names:
        return ["records", {name: value[name] for name in value.dtype.names}]
    if type(value) is np.ndarray and value.dtype.kind in "OT":
        return ["objects", value.shape, *value.flat]
    return None

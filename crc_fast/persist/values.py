"""Turns a model into JSON and pools of array items, and back.

None, booleans, whole numbers, finite floats and text stand for themselves. Anything else is a list
of a tag and its parts. An array takes the next items of its type's pool, so none is used twice.
"""

import math
from collections import defaultdict
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.impute import KNNImputer
from sklearn.pipeline import Pipeline

from crc_fast._kernels.compiler import Array
from crc_fast.persist import classes
from crc_fast.persist.archive import KINDS, Pools
from crc_fast.persist.invariants import require
from crc_fast.persist.library import BUILDERS, parts_of


class Encoder:
    def __init__(self) -> None:
        self.arrays: dict[str, list[Array]] = defaultdict(list)

    def pools(self) -> Pools:
        return {name: np.concatenate(arrays) for name, arrays in self.arrays.items()}

    def encode(self, value: Any, where: str) -> Any:
        """`where` is the way to the value, for an error."""
        cls = type(value)
        if value is None or cls in (bool, int, str) or (cls is float and math.isfinite(value)):
            return value
        if name := classes.name_of(cls):
            state = classes.take_apart(name, value)
            return ["class", name, {k: self.encode(v, f"{where}.{k}") for k, v in state.items()}]
        if cls is Pipeline:
            return ["pipeline", *(self.encode(s, f"{where}[{s[0]!r}]") for s in value.steps)]
        if cls is np.ndarray and value.dtype.kind in KINDS:
            return self.array(value)
        if found := parts_of(value):
            return [found[0], *(self.encode(part, where) for part in found[1:])]
        raise TypeError(refusal(value, where))

    def array(self, value: Array) -> Any:
        """The order is kept, since it can decide how a product is rounded."""
        order: Any = "F" if np.isfortran(value) else "C"
        self.arrays[value.dtype.name].append(value.ravel(order))
        return ["array", value.dtype.name, order, *value.shape]


def refusal(value: Any, where: str) -> str:
    cls = type(value)
    start = f"Cannot save {where}: it holds a {cls.__module__}.{cls.__qualname__}, "
    if isinstance(value, KNNImputer):
        return (
            f"{start}which keeps the training patients' rows. Fit again with "
            "cf.validation.preprocess(impute='mode') or impute='category', or without it: "
            "crc_fast's models take text and gaps as they are."
        )
    if isinstance(value, BaseEstimator) or hasattr(value, "fit"):
        mend = "Fit one of those, such as cf.linear.Logistic or cf.linear.Cox"
        if hasattr(value, "best_estimator_"):
            mend = "Save its best_estimator_"
        elif hasattr(value, "transform") and not hasattr(value, "predict"):
            mend = (
                "Fit again with cf.validation.preprocess() in its place, or without it: "
                "crc_fast's models take text and gaps as they are"
            )
        return (
            f"{start}which is not one of crc_fast's own estimators. {mend}. Or store the whole "
            "with joblib, and load that only from a source that you trust."
        )
    return (
        f"{start}which could not be loaded without running code. Use numbers or text for "
        "labels, names and options, and fit again."
    )


def with_arrays(encoded: Any, pools: Pools) -> Any:
    """Put each array in its place, so that an upgrade can move, change or drop it."""
    left = dict(pools)

    def fill(part: Any) -> Any:
        match part:
            case ["array", str(name), "C" | "F" as order, *shape]:
                require(all(type(n) is int and n >= 0 for n in shape), "an array has no shape")
                items, left[name] = left[name][: math.prod(shape)], left[name][math.prod(shape) :]
                return items.astype(items.dtype.newbyteorder("=")).reshape(shape, order=order)
            case list():
                return [fill(item) for item in part]
            case dict():
                return {key: fill(item) for key, item in part.items()}
        return part

    return fill(encoded)


def decode(encoded: Any) -> Any:
    """Its arrays are in place."""
    if not isinstance(encoded, list | dict):
        return encoded
    match encoded:
        case ["class", str(name), dict(state)]:
            return classes.put_together(name, {key: decode(part) for key, part in state.items()})
        case ["pipeline", *steps]:
            return Pipeline([decode(step) for step in steps])
        case [str(tag), *parts] if tag in BUILDERS:
            return BUILDERS[tag](*map(decode, parts))
    raise ValueError("it holds a value of an unknown kind")

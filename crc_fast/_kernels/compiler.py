"""The one place that decides how kernels are compiled."""

import math
from collections.abc import Callable
from typing import Any, TypeAlias

import numba
import numpy as np
from numpy.typing import DTypeLike, NDArray

from crc_fast._kernels.cache import KernelCache

Array: TypeAlias = NDArray[Any]
Record: TypeAlias = Any  # one element of a structured array, whose fields are attributes

# Without Numba's runtime an array costs no atomic reference count each time it is passed on. In
# return a kernel cannot allocate: its caller provides outputs and scratch space.
OPTIONS = {
    "error_model": "numpy",
    "fastmath": {"contract"},
    "no_cfunc_wrapper": True,
    "_nrt": False,
}


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function for Python to call. It releases the GIL and is cached on disk."""
    dispatcher = numba.njit(nogil=True, **OPTIONS)(function)
    dispatcher._cache = KernelCache(function)
    return dispatcher


def step(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a part of a kernel, to be inlined there. Python cannot call it."""
    return numba.extending.register_jitable(forceinline=True, **OPTIONS)(function)


def subroutine(function: Callable[..., Any]) -> Callable[..., Any]:
    """A step that is long and seldom taken, and so is better left out of line."""
    return numba.extending.register_jitable(**OPTIONS)(function)


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    """Zeros that start on a cache line, so that no vector load straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.zeros(size + 64, np.uint8)
    start = -raw.ctypes.data % 64
    return raw[start : start + size].view(dtype).reshape(shape)


def record(**fields: DTypeLike) -> np.dtype[np.void]:
    """The type of a structured array with these fields."""
    return np.dtype(list(fields.items()), align=True)

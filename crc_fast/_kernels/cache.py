"""Keeps compiled kernels on disk.

Numba's own cache misses a change in a callee's file, and raises where nothing is writable. This
one names each file by all the kernel sources, so a file is never stale and needs no index.
"""

import functools
import hashlib
import os
import pickle
import sys
import uuid
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
from numba.core import caching, compiler, serialize
from numba.misc.appdirs import user_cache_dir

KERNELS = Path(__file__).parent


@functools.cache
def source_digest() -> str:
    sources = (path.read_bytes() for path in sorted(KERNELS.rglob("*.py")))
    return hashlib.sha256(b"\0".join(sources)).hexdigest()[:16]


def folders() -> list[Path]:
    """Where compiled code may lie, in order of preference."""
    if numba.config.CACHE_DIR:
        return [Path(numba.config.CACHE_DIR, "crc_fast")]
    return [KERNELS / "__pycache__", Path(user_cache_dir("crc_fast", appauthor=False))]


class KernelCache(caching.NullCache):
    """Reads from any of the folders, and writes to the first that allows it."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.name = f"{function.__module__}.{function.__qualname__}"

    def file_name(self, signature: Any, codegen: Any) -> str:
        build = (sys.version, numba.__version__, numba.config.BOUNDSCHECK, codegen.magic_tuple())
        key = hashlib.sha256(repr((source_digest(), signature, build)).encode()).hexdigest()
        return f"{self.name}-{key[:24]}.kernel"

    def load_overload(self, signature: Any, context: Any) -> Any:
        context.refresh()
        for folder in folders():
            with suppress(OSError, EOFError, pickle.UnpicklingError):
                stored = (folder / self.file_name(signature, context.codegen())).read_bytes()
                return compiler.CompileResult._rebuild(context, *pickle.loads(stored))
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if compiled.library.has_dynamic_globals:  # addresses that hold in this process only
            return
        for folder in folders():
            draft = folder / f"{uuid.uuid4().hex}.draft"
            with suppress(OSError):
                folder.mkdir(parents=True, exist_ok=True)
                draft.write_bytes(serialize.dumps(compiled._reduce()))
                os.replace(draft, folder / self.file_name(signature, compiled.codegen))
                return

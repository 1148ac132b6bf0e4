"""Keeps the results of finished tasks, so that interrupted work resumes."""

import pickle
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

import joblib

import crc_fast
from crc_fast._core.files import FilePath, replacing

FOLDER: ContextVar[Path | None] = ContextVar("checkpoint", default=None)


@contextmanager
def kept_in(folder: FilePath | None, inherit: bool = True) -> Iterator[None]:
    """Checkpoint the tasks that this block runs. With no folder, an outer block's still holds."""
    outer = FOLDER.get() if inherit else None
    token = FOLDER.set(outer if folder is None else Path(folder).expanduser())
    try:
        yield
    finally:
        FOLDER.reset(token)


class Store:
    """A result's file is named by all that it depends on: data, settings, seed and version."""

    def __init__(self, work: Any, calls: Sequence[Any]) -> None:
        self.paths: list[Path] = []
        if (folder := FOLDER.get()) is not None:
            folder.mkdir(0o700, parents=True, exist_ok=True)
            common = joblib.hash((crc_fast.__version__, work))
            self.paths = [folder / f"{joblib.hash((common, call))}.task" for call in calls]

    def finished(self) -> dict[int, Any]:
        return {k: pickle.loads(p.read_bytes()) for k, p in enumerate(self.paths) if p.exists()}

    def keep(self, number: int, result: Any) -> None:
        if self.paths:
            with replacing(self.paths[number]) as file:
                pickle.dump(result, file)

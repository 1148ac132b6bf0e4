"""Warnings that are said once, however many folds give rise to them. No filter is touched."""

import warnings
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeAlias, TypeVar

Result = TypeVar("Result")
Cautions: TypeAlias = dict[str, Warning]  # the first on each topic

HELD: ContextVar[Cautions | None] = ContextVar("held", default=None)


def caution(
    message: str, category: type[Warning] = UserWarning, *, topic: str, stacklevel: int
) -> None:
    """Warn, unless this is within `held_in`. Warnings on one `topic` differ only in details."""
    if (held := HELD.get()) is None:
        warnings.warn(message, category, stacklevel=stacklevel + 1)
    else:
        held.setdefault(topic, category(message))


@contextmanager
def held_in(held: Cautions | None) -> Iterator[None]:
    token = HELD.set(held)
    try:
        yield
    finally:
        HELD.reset(token)


def holding(task: Callable[..., Result], *arguments: Any) -> tuple[Result, Cautions]:
    """A task's result and its cautions, which can then travel from another thread or machine."""
    held: Cautions = {}
    with held_in(held):
        return task(*arguments), held


def said_once(outcomes: Sequence[tuple[Result, Cautions]], stacklevel: int) -> list[Result]:
    """The results of `holding`, after one warning for each topic."""
    counts = Counter(topic for _, held in outcomes for topic in held)
    for topic, count in counts.items():
        first = next(held[topic] for _, held in outcomes if topic in held)
        where = f" This arose in {count:,} of {len(outcomes):,} validation fits."
        message = str(first) + where * (HELD.get() is None)
        caution(message, type(first), topic=topic, stacklevel=stacklevel + 1)
    return [result for result, _ in outcomes]

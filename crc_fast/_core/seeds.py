"""Turns `random_state` into independent streams."""

from typing import TypeAlias

import numpy as np

RandomState: TypeAlias = int | np.random.Generator | np.random.RandomState | None


def seed_sequence(random_state: RandomState) -> np.random.SeedSequence:
    """The root from which each task's stream is spawned. NumPy's global state is never used."""
    if isinstance(random_state, np.random.Generator | np.random.RandomState):
        return np.random.SeedSequence(int.from_bytes(random_state.bytes(16)))
    if random_state is None or (isinstance(random_state, int | np.integer) and random_state >= 0):
        return np.random.SeedSequence(None if random_state is None else int(random_state))
    raise ValueError(
        "random_state must be None, a whole number of at least 0 or a NumPy generator; "
        f"got {random_state!r}."
    )

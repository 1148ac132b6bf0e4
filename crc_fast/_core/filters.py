"""Keeps the host's warning filters whole while tasks run on several threads.

pandas and scikit-learn swap the process's filters in most calls. When two such calls overlap and
the first to start is the first to end, the second restores the first one's filters, for good.
"""

import os
import threading
import warnings
from contextlib import ExitStack


class Keeper:
    """A context to leave in any order: the first thread in saves, and the last out restores."""

    def __init__(self) -> None:
        self.saved, self.inside = ExitStack(), 0
        self.new_lock()

    def new_lock(self) -> None:
        self.lock = threading.Lock()

    def __enter__(self) -> None:
        with self.lock:
            if not self.inside:
                self.saved.enter_context(warnings.catch_warnings())
            self.inside += 1

    def __exit__(self, *_: object) -> None:
        with self.lock:
            self.inside -= 1
            if not self.inside:
                self.saved.close()


kept = Keeper()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=kept.new_lock)  # whoever holds it stays in the parent

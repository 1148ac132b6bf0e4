"""Threads and progress bars."""

import functools
import numbers
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from contextlib import contextmanager
from typing import Any, TypeVar

import joblib

Item = TypeVar("Item")
Result = TypeVar("Result")
Advance = Callable[[int], Any]

usable_cores = functools.cache(joblib.cpu_count)  # heeds affinity and container limits


def n_threads(n_jobs: int | None) -> int:
    """None is the usable cores, capped by OMP_NUM_THREADS; −1 is all of them, −2 all but one."""
    if n_jobs is None:
        cap = os.environ.get("OMP_NUM_THREADS", "").split(",")[0]
        return min(usable_cores(), int(cap)) if cap.isdigit() and int(cap) else usable_cores()
    if not isinstance(n_jobs, numbers.Integral) or n_jobs == 0:
        raise ValueError(f"n_jobs must be None or a whole number other than 0; got {n_jobs!r}.")
    return int(n_jobs if n_jobs > 0 else max(1, usable_cores() + 1 + n_jobs))


def thread_map(
    function: Callable[[Item], Result], items: Sequence[Item], threads: int
) -> Iterator[Result]:
    """Map short pieces of work over threads, in order. An interrupt drops those not yet begun."""
    if threads == 1 or len(items) <= 1:
        yield from map(function, items)
        return
    with ThreadPoolExecutor(threads) as pool:
        yield from pool.map(function, items)


def run_in_slices(jobs: Sequence[Iterator[int]], threads: int, advance: Advance) -> None:
    """Exhaust generators that each do a slice of work a turn, and yield how much they did.

    The jobs take turns, so three of them keep two threads busy, and an interrupt waits for one
    slice at most.
    """
    if threads == 1 or len(jobs) == 1:
        for job in jobs:
            for done in job:
                advance(done)
        return
    pool = ThreadPoolExecutor(threads)
    try:
        running = {pool.submit(next, job, None): job for job in jobs}
        while running:
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                job = running.pop(future)
                if (amount := future.result()) is not None:
                    advance(amount)
                    running[pool.submit(next, job, None)] = job
    finally:
        pool.shutdown(cancel_futures=True)


def watched() -> bool:
    """Is this a terminal or a notebook?"""
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())


@contextmanager
def progress_bar(total: int, label: str, unit: str, show: bool) -> Iterator[Advance]:
    """Give a function that advances a bar, which appears after a second if someone is watching."""
    if not (show and watched()):
        yield lambda _: None
        return
    from tqdm import tqdm

    with tqdm(total=total, desc=label, unit=unit, delay=1, leave=False) as bar:
        yield bar.update


def run_tasks(
    task: Callable[..., Result],
    arguments: Sequence[tuple[Any, ...]],
    n_jobs: int | None,
    label: str,
    progress: bool,
) -> list[Result]:
    """Run long, picklable tasks under joblib: on threads, unless the user chose otherwise."""
    results = []
    with progress_bar(len(arguments), label, "task", progress) as advance:
        pool = joblib.Parallel(n_threads(n_jobs), prefer="threads", return_as="generator")
        for result in pool(joblib.delayed(task)(*given) for given in arguments):
            results.append(result)
            advance(1)
    return results

"""Threads, tasks and progress bars."""

import functools
import numbers
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, CancelledError, ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, TypeVar

import joblib
from joblib.parallel import get_active_backend

from crc_fast._core import cautions, checkpoints, filters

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


@dataclass(frozen=True, eq=False)
class Work:
    """A task, and by position, the arguments that all its calls share. It travels once."""

    task: Callable[..., Any]
    shared: dict[int, Any]

    def __call__(self, own: dict[int, Any]) -> Any:
        given = self.shared | own
        # What the task runs in turn stays here, and keeps no checkpoints of its own.
        with joblib.parallel_config(backend="threading"), checkpoints.kept_in(None, inherit=False):
            return self.task(*(given[k] for k in range(len(given))))


@dataclass(frozen=True, eq=False)
class Call:
    """One call's own arguments, wrapped so that Dask neither looks inside nor scatters them."""

    number: int
    own: dict[int, Any]


class Run:
    """Threads cannot be killed, so their tasks ask whether anyone still waits for them."""

    def __init__(self) -> None:
        self.over, self.held = False, cautions.HELD.get()


RUN: ContextVar[Run | None] = ContextVar("run", default=None)


def stop_if_abandoned() -> None:
    if (run := RUN.get()) is not None and run.over:
        raise CancelledError


def perform(work: Any, call: Call, run: Run) -> tuple[int, Any]:
    if not isinstance(work, Work):  # a future: for a cluster of one thread, joblib works at home
        work = work.result()
    token = RUN.set(run)
    try:
        with filters.kept, cautions.held_in(run.held):
            return call.number, work(call.own)
    finally:
        RUN.reset(token)


def as_it_is(work: Work) -> Work:
    return work


def cluster() -> Any:
    """The Dask client that joblib has been pointed at, if any."""
    return getattr(get_active_backend()[0], "client", None)


def sent_ahead(work: Work) -> Any:
    """On a cluster, a future that each worker fetches once, and that outlives their deaths."""
    if (client := cluster()) is None:
        return work
    import dask

    with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1TB"}):
        return client.submit(as_it_is, work, pure=False)


def run_tasks(
    task: Callable[..., Result],
    arguments: Sequence[tuple[Any, ...]],
    n_jobs: int | None,
    label: str,
    progress: bool,
) -> list[Result]:
    """Run long, picklable tasks under joblib: on threads, unless the user chose otherwise."""
    columns = enumerate(zip(*arguments, strict=True))
    work = Work(task, {k: given[0] for k, given in columns if all(g is given[0] for g in given)})
    calls = [
        Call(number, {k: value for k, value in enumerate(given) if k not in work.shared})
        for number, given in enumerate(arguments)
    ]
    store = checkpoints.Store(work, calls)
    results, sent = store.finished(), sent_ahead(work)
    waiting = [call for call in calls if call.number not in results]
    pool, run = joblib.Parallel(n_threads(n_jobs), prefer="threads", return_as="generator"), Run()
    try:
        with progress_bar(len(waiting), label, "task", progress) as advance:
            for number, result in pool(
                joblib.delayed(perform)(sent, call, run) for call in waiting
            ):
                store.keep(number, result)
                results[number] = result
                advance(1)
    finally:
        run.over = True
    return [results[call.number] for call in calls]

import io
import sys
import threading
from concurrent.futures import CancelledError

import pytest

from crc_fast._core import tasks


@pytest.mark.parametrize(
    ("n_jobs", "cap", "expected"),
    [(None, "", 8), (None, "2", 2), (None, "99", 8), (-2, "2", 7), (3, "1", 3)],
)
def test_threads(monkeypatch, n_jobs, cap, expected):
    monkeypatch.setattr(tasks, "usable_cores", lambda: 8)
    monkeypatch.setenv("OMP_NUM_THREADS", cap)
    assert tasks.n_threads(n_jobs) == expected


def test_an_interrupt_stops_the_jobs_that_remain():
    jobs = [iter(range(1000)) for _ in range(3)]

    def interrupt(_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        tasks.run_in_slices(jobs, 2, interrupt)
    assert all(next(job) <= 1 for job in jobs)


@pytest.mark.parametrize(("terminal", "show"), [(True, True), (True, False), (False, True)])
def test_a_bar_needs_someone_to_see_it(monkeypatch, terminal, show):
    stream = io.StringIO()
    stream.isatty = lambda: terminal
    monkeypatch.setattr(sys, "stderr", stream)
    with tasks.progress_bar(2, "Working", "step", show) as advance:
        assert hasattr(advance, "__self__") == (terminal and show)


def test_a_task_on_a_thread_learns_that_it_was_abandoned():
    begun, abandoned, stopped = (threading.Event() for _ in range(3))

    def task(k):
        if k == 0:
            begun.wait(30)
            raise KeyboardInterrupt
        tasks.stop_if_abandoned()
        begun.set()
        abandoned.wait(30)
        with pytest.raises(CancelledError):
            tasks.stop_if_abandoned()
        stopped.set()

    with pytest.raises(KeyboardInterrupt):
        tasks.run_tasks(task, [(0,), (1,)], 2, "", False)
    abandoned.set()
    assert stopped.wait(30)

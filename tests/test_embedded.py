"""The package as a guest in another program."""

import gc
import multiprocessing
import os
import shutil
import signal
import subprocess
import sys
import threading
import tracemalloc
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.dummy import DummyClassifier
from sklearn.model_selection import GridSearchCV

import crc_fast as cf
from crc_fast._core import tasks
from crc_fast.bart import chain
from crc_fast.validation.fitting import thread_pools

QUICK = {"n_trees": 10, "n_burn": 20, "n_draws": 10, "random_state": 0}
PACKAGE = Path(cf.__file__).parent
posix = pytest.mark.skipif(os.name != "posix", reason="needs fork and signals")

# Some work for another process, which prints its results.
WORK = """
import crc_fast as cf
trial = cf.datasets.colon_trial()
X, y = trial[["rx", "age", "t"]], cf.outcome(trial["os_months"], trial["os_event"])
model = cf.BARTSurvival(n_trees=10, n_burn=20, n_draws=10, random_state=0, n_jobs=2).fit(X, y)
result = [
    cf.c_index(y, model.predict(X), n_boot=200, random_state=0, n_jobs=2).low,
    cf.validate(cf.linear.Cox(), X, y, cv=2, random_state=0, n_jobs=2).scores["value"].sum(),
    cf.EACCD().fit(X[["rx", "t"]], y).predict(X).sum(),
]
"""


def work(_=None):
    exec(WORK, names := {})
    return names["result"]


def python(code, **environment):
    given = {key: str(value) for key, value in environment.items()}
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    return subprocess.Popen([sys.executable, "-c", code], env=os.environ | given, **options)


def output(process):
    printed = process.communicate(timeout=300)[0]
    assert process.returncode == 0, printed
    return printed.strip()


def test_calls_from_several_threads_at_once(trial):
    X = trial[["rx", "age", "nodes"]]
    model, expected = cf.BARTClassifier(**QUICK).fit(X, trial["died"]), work()
    with ThreadPoolExecutor(6) as pool:
        results, shared = pool.map(work, range(4)), pool.map(model.predict_proba, [X] * 8)
        assert list(results) == [expected] * 4
        assert all(np.array_equal(risks, model.predict_proba(X)) for risks in shared)


@posix
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_fork_after_a_fit():
    expected, context = work(), multiprocessing.get_context("fork")
    queue = context.Queue()
    child = context.Process(target=lambda: queue.put(work()))
    child.start()
    assert queue.get(timeout=120) == expected
    child.join()


def test_a_model_goes_to_a_spawned_process(trial):
    X = trial[["rx", "age", "nodes"]]
    model = cf.BARTClassifier(**QUICK).fit(X, trial["died"])
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        np.testing.assert_array_equal(pool.apply(model.predict_proba, [X]), model.predict_proba(X))


def test_a_search_on_two_processes_does_not_oversubscribe(trial, monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    scoring = {"threads": lambda model, *_: tasks.n_threads(model.n_jobs), "auc": "roc_auc"}
    options = {"scoring": scoring, "refit": False, "cv": 2}
    results = [
        GridSearchCV(cf.BARTClassifier(**QUICK), {"n_trees": [5]}, n_jobs=n, **options)
        .fit(trial[["age", "nodes"]], trial["died"])
        .cv_results_
        for n in (1, 2)
    ]
    assert results[0]["mean_test_auc"] == results[1]["mean_test_auc"]
    assert results[1]["mean_test_threads"] == max(tasks.usable_cores() // 2, 1)


@pytest.mark.skipif(sys.platform != "linux", reason="control groups are Linux's")
def test_a_containers_cpu_quota_is_heeded():
    code = """
import builtins, io, os
real_open, real_exists, quota = open, os.path.exists, "/sys/fs/cgroup/cpu.max"
builtins.open = lambda p, *a, **k: io.StringIO("1000 1000") if p == quota else real_open(p, *a, **k)
os.path.exists = lambda path: path == quota or real_exists(path)
os.cpu_count, os.sched_getaffinity = lambda: 64, lambda _: range(64)
from crc_fast._core.tasks import n_threads
print(n_threads(None))
"""
    assert output(python(code, OMP_NUM_THREADS="")) == "1"


AUC = "import crc_fast as cf; print(cf.__file__, cf.auc([0, 1, 0, 1], [1, 2, 3, 4]).value)"


def test_two_processes_compile_at_once(tmp_path):
    first, second = (python(AUC, NUMBA_CACHE_DIR=tmp_path) for _ in range(2))
    assert [output(process)[-4:] for process in (first, second)] == ["0.75", "0.75"]
    kept = {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*.*")}
    assert {path.suffix for path in kept} == {".kernel"}
    assert output(python(AUC, NUMBA_CACHE_DIR=tmp_path)).endswith("0.75")
    assert kept == {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*.*")}


def test_a_read_only_install_with_no_home(tmp_path):
    """Files stand in the way of the folders, since permissions would not stop root."""
    copy = shutil.copytree(PACKAGE, tmp_path / "crc_fast", ignore=lambda *_: ["__pycache__"])
    for folder in [copy, *(path for path in copy.rglob("*") if path.is_dir())]:
        (folder / "__pycache__").touch()
    (nowhere := tmp_path / "file").touch()
    before, code = (
        set(tmp_path.rglob("*")),
        f"import sys; sys.path[:0] = [{str(tmp_path)!r}]; {AUC}",
    )
    printed = output(python(code, HOME=nowhere, XDG_CACHE_HOME=nowhere, NUMBA_CACHE_DIR=""))
    assert printed == f"{copy / '__init__.py'} 0.75"
    assert set(tmp_path.rglob("*")) == before


@posix
@pytest.mark.parametrize("n_jobs", [1, 2])
@pytest.mark.parametrize("in_folds", [False, True])
def test_ctrl_c_waits_for_one_slice_at_most(trial, monkeypatch, request, n_jobs, in_folds):
    """A slice is a fraction of a second; the benchmarks time it."""
    run_sweeps, slices, threads = chain.run_sweeps, [], set(threading.enumerate())

    def interrupting(*state):
        slices.append(state[-1] - state[0].status["sweeps"][0])
        if len(slices) == 3:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        run_sweeps(*state)

    monkeypatch.setattr(chain, "run_sweeps", interrupting)
    model, X = cf.BARTClassifier(n_burn=10**6, n_jobs=n_jobs), trial[["age", "nodes"]]
    call = model.fit if not in_folds else lambda *data: cf.validate(model, *data, n_jobs=n_jobs)
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job has none
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, handler))
    with pytest.raises(KeyboardInterrupt):
        call(X, trial["died"])
    for thread in set(threading.enumerate()) - threads:
        thread.join(60)
        assert not thread.is_alive()
    assert len(slices) <= 3 + 2 * n_jobs
    assert max(slices) * 100 * len(X) <= chain.SLICE


def test_nothing_global_changes_and_nothing_is_printed():
    """The dependencies are imported first, as what they do then is their own affair."""
    code = f"""
import logging, os, pickle, random, sys, warnings
import lifelines, matplotlib.figure, numba, numpy, pandas, pyarrow, sklearn, threadpoolctl
import scipy.stats, sklearn.ensemble, sklearn.impute, sklearn.neural_network

def state():
    return {{
        "random": (random.getstate(), pickle.dumps(numpy.random.get_state())),
        "warnings": list(warnings.filters),
        "matplotlib": repr(dict.items(matplotlib.rcParams)),
        "environment": dict(os.environ),
        "numpy": (numpy.geterr(), numpy.get_printoptions()),
        "scikit-learn": sklearn.get_config(),
        "logging": (logging.root.level, logging.root.handlers[:]),
        "threads": {{p["filepath"]: p["num_threads"] for p in threadpoolctl.threadpool_info()}},
    }}

sys.setswitchinterval(1e-5)  # so that threads interleave wherever they can
before = state()
{WORK}
options = {{"predictors": ["rx", "age", "nodes"], "horizon": 60, "effort": "quick"}}
cf.studies.bart_risk(trial[:300], **options).to_html()
print([name for name, value in state().items() if value != before[name]])
"""
    assert output(python(code)) == "[]"


def overlapping(first, second):
    """Run two calls, each given a pause, so that the one that starts first also ends first."""
    started, both, done = threading.Event(), threading.Event(), threading.Event()

    def pause(arrived, awaited):
        arrived.set()
        assert awaited.wait(60)

    with ThreadPoolExecutor(2) as pool:
        early = pool.submit(first, lambda: pause(started, both))
        assert started.wait(60)
        late = pool.submit(second, lambda: pause(both, done))
        early.result()
        done.set()
        late.result()


def test_overlapping_folds_leave_the_warning_filters_and_blas_alone(trial):
    def validation(pause):
        class Swapping(DummyClassifier):
            def fit(self, X, y):
                with warnings.catch_warnings(record=True):
                    warnings.simplefilter("error", BytesWarning)
                    pause()
                return super().fit(X, y)

        cf.validate(Swapping(), trial[["age"]], trial["died"], cv=2, n_jobs=1)

    validation(lambda: None)  # for what it imports
    blas = thread_pools().select(user_api="blas")
    with warnings.catch_warnings(record=True) as heard:
        before = warnings.filters[:], blas.info()
        overlapping(validation, validation)
        assert (warnings.filters, blas.info()) == before
        warnings.warn("the host's own", stacklevel=1)
        assert [str(warning.message) for warning in heard] == ["the host's own"]


def test_a_thousand_fits_leave_nothing_behind():
    X, y = np.arange(40.0).reshape(20, 2), np.arange(20) % 2

    def held_after(n_fits):
        for _ in range(n_fits):
            cf.BARTClassifier(n_trees=2, n_burn=2, n_draws=2, n_chains=2, n_jobs=2).fit(
                X, y
            ).predict(X)
        gc.collect()
        sys._clear_type_cache()  # the interpreter's own, which fills up slowly
        return tracemalloc.get_traced_memory()[0], threading.active_count()

    held_after(1)
    tracemalloc.start()
    try:
        (start, threads), (end, later) = held_after(50), held_after(1000)
    finally:
        tracemalloc.stop()
    assert end - start < 20_000
    assert later <= threads


@pytest.mark.parametrize("library", ["pyarrow", "polars"])
def test_arrow_and_polars_give_the_results_of_pandas(trial, library):
    frame = trial[["rx", "age", "nodes", "os_months", "os_event"]]
    table = (
        pa.table(frame)
        if library == "pyarrow"
        else pytest.importorskip("polars").from_pandas(frame)
    )

    def results(data, X, factors):
        y = cf.outcome(data["os_months"], data["os_event"])
        model = cf.BARTSurvival(**QUICK).fit(X, y)
        return [
            model.predict_risk(X, 60),
            cf.linear.Cox().fit(X, y).predict(X),
            cf.RiskTree(random_state=0).fit(X, data["os_event"]).predict_proba(X),
            cf.EACCD().fit(factors, y).predict(factors),
            cf.c_index(y, data["age"]).value,
            cf.validate(cf.linear.Cox(), X, y, horizon=60, cv=2, random_state=0).scores,
            cf.validate_external(model, X, y, horizon=60).scores,
            cf.RiskGroups(cf.linear.Cox(), horizon=60, random_state=0).fit(X, y).predict(X),
            cf.permutation_importance(model, X, y, n_repeats=1, random_state=0),
            cf.partial_dependence(model, X, "age", horizon=60, grid=[50]),
            cf.shap_values(model, X).values,
            cf.clinical.analysable(data, "os_months", "os_event").flow,
            cf.clinical.table_one(data, "rx").to_frame(),
        ]

    names = ["rx", "age", "nodes"]
    expected = results(frame, frame[names], frame[["rx"]])
    for ours, theirs in zip(
        results(table, table.select(names), table.select(["rx"])), expected, strict=True
    ):
        pd.testing.assert_frame_equal(*(pd.DataFrame(np.atleast_1d(r)) for r in (ours, theirs)))


def test_precompiling_leaves_no_kernel_out():
    """In a new process, where no other test has used a kernel."""
    code = """
import importlib, pkgutil
import crc_fast as cf
from crc_fast import _kernels
from crc_fast.bart.chain import run_sweeps
cf.precompile()
found = pkgutil.walk_packages(_kernels.__path__, "crc_fast._kernels.")
modules = [importlib.import_module(module.name) for module in found]
kernels = {k for m in modules for k in vars(m).values() if hasattr(k, "signatures")}
unused = [kernel.__name__ for kernel in kernels if not kernel.signatures]
print(len(kernels) > 30, len(run_sweeps.signatures), unused)
"""
    assert output(python(code)) == "True 3 []"

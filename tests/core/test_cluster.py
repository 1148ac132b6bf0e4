"""Long work on a local Dask cluster of processes, and after an interruption."""

import os
import time
import uuid

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import crc_fast as cf
from crc_fast._core import checkpoints, tasks
from crc_fast.explain import selection

QUICK = {"n_trees": 10, "n_draws": 30, "random_state": 0}
X, y, _ = cf.datasets.simulate_clinical(300, 7, random_state=0)


@pytest.fixture(scope="module")
def client():
    distributed = pytest.importorskip("distributed")
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with distributed.Client(host="127.0.0.1", **options) as client:
        yield client


def everything():
    model = cf.BARTClassifier(**QUICK).fit(X, y)
    learners = {
        "BART": cf.BARTClassifier(n_burn=20, **QUICK),
        "logistic": LogisticRegression(max_iter=999),
    }
    return [
        pd.DataFrame(model.predict_draws(X)),
        cf.select_variables(X, y, 20, n_burn=20, **QUICK),
        cf.permutation_importance(model, X, y, n_repeats=2, random_state=0),
        cf.validation.compare_learners(learners, X, y, cv=3, random_state=0).scores,
    ]


def test_a_cluster_gives_the_local_results(client):
    from distributed import get_task_stream

    local = everything()
    with joblib.parallel_config(backend="dask"), get_task_stream(client) as stream:
        remote = everything()
    assert sum(str(task["key"]).startswith("as_it_is") for task in stream.data) >= 4
    for ours, theirs in zip(local, remote, strict=True):
        pd.testing.assert_frame_equal(ours, theirs, check_exact=True)


def test_a_cluster_of_one_thread_gives_the_local_results():
    distributed = pytest.importorskip("distributed")
    options = {"n_workers": 1, "threads_per_worker": 1, "dashboard_address": None}
    local = everything()
    with (
        distributed.Client(host="127.0.0.1", set_as_default=False, **options) as client,
        joblib.parallel_config(backend="dask", client=client),
    ):
        remote = everything()
    for ours, theirs in zip(local, remote, strict=True):
        pd.testing.assert_frame_equal(ours, theirs, check_exact=True)


def test_a_whole_study_gives_the_local_tables(client, trial):
    from distributed import get_task_stream

    options = {"predictors": ["t", "node4"], "horizon": 60, "effort": "quick", "progress": False}
    local = cf.studies.staging(trial, **options)
    with joblib.parallel_config(backend="dask"), get_task_stream(client) as stream:
        remote = cf.studies.staging(trial, **options)
    assert any("perform" in str(task["key"]) for task in stream.data)
    assert (remote.finding, [*remote.tables]) == (local.finding, [*local.tables])
    for name, table in local.tables.items():
        pd.testing.assert_frame_equal(remote.tables[name], table, check_exact=True)


def test_the_data_reach_a_worker_once_and_survive_its_death(client, tmp_path):
    class Data:
        """Each copy that is unpickled gets a name of its own."""

        def __setstate__(self, _):
            self.name = uuid.uuid4().hex

        def __getstate__(self):
            return "state"

    def task(data, k):
        time.sleep(0.02)
        if k == 5 and not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os._exit(1)
        return k, os.getpid(), data.name

    data = Data()
    client.wait_for_workers(2)  # with one, the task would end this process
    with joblib.parallel_config(backend="dask"):
        results = tasks.run_tasks(task, [(data, k) for k in range(30)], None, "", False)
    numbers, workers, copies = zip(*results, strict=True)
    assert (tmp_path / "died").exists()
    assert numbers == tuple(range(30))
    assert len(set(copies)) == len(set(workers))


def test_all_long_work_can_be_kept(tmp_path):
    with checkpoints.kept_in(tmp_path):
        first, kept = everything(), set(tmp_path.iterdir())
        for ours, again in zip(first, everything(), strict=True):
            pd.testing.assert_frame_equal(ours, again, check_exact=True)
    assert set(tmp_path.iterdir()) == kept != set()


def test_a_selection_resumes(tmp_path, monkeypatch):
    options = {"n_burn": 20, "n_jobs": 1, "checkpoint": tmp_path / "kept"} | QUICK
    expected, fits = cf.select_variables(X, y, 40, n_burn=20, **QUICK), []

    class Interrupted(selection.Runner):
        def __init__(self, *given):
            fits.append(1)
            if len(fits) == 35:
                raise KeyboardInterrupt
            super().__init__(*given)

    monkeypatch.setattr(selection, "Runner", Interrupted)
    with pytest.raises(KeyboardInterrupt):
        cf.select_variables(X, y, 40, **options)
    pd.testing.assert_frame_equal(cf.select_variables(X, y, 40, **options), expected)
    assert len(fits) == 35 + 20  # three tasks of ten fits were kept, of five
    other = cf.select_variables(X, np.roll(y, 1), 40, **options)
    assert not other.equals(expected)

import numpy as np
import pandas as pd
import pytest

import crc_fast as cf
from benchmarks.measure import duration, in_new_process, peak_memory, run_peer, seconds, versus


def registry(rows):
    d = cf.datasets.simulate_registry(rows, random_state=1)
    return d.loc[:, "t":"site"], cf.outcome(d["os_months"], d["os_event"])


@pytest.mark.parametrize("rows", [88_970, 1_000_000])
def test_fit(timed, report, rows):
    X, y = registry(rows)
    text, codes = X.astype(str), X.apply(lambda column: column.cat.codes)
    exact = cf.outcome(y["time"] + np.random.default_rng(0).random(rows), y["event"])
    ours, model = timed(lambda: cf.EACCD().fit(text, y))
    peer = run_peer("run_eaccd.py", "kmedoids", [], factors=codes, time=y["time"], event=y["event"])
    row = {"Patients": f"{rows:,}", "Combinations": len(model.combinations_)}
    row |= versus(ours, {} if peer is None else {"assembled": peer[0]})
    row["Categoricals"] = duration(seconds(lambda: cf.EACCD().fit(X, y), 5))
    row["And continuous times"] = duration(seconds(lambda: cf.EACCD().fit(X, exact), 3))
    row["Memory"] = peak_memory(lambda: cf.EACCD().fit(text, y))
    report(
        "eaccd-fit",
        row
        | {"C-index": f"{model.c_index_curve_[model.n_groups_]:.3f} ({model.n_groups_} groups)"},
    )


@pytest.mark.parametrize("size", [1000, 2000])
def test_many_combinations(timed, report, size):
    rng = np.random.default_rng(0)
    cells = rng.integers(size, size=500 * size)
    X = pd.DataFrame({"a": cells % 10, "b": cells // 10 % 10, "c": cells // 100})
    death, last = rng.exponential(100 * np.exp(-0.1 * X.sum(axis=1))), rng.uniform(24, 120, len(X))
    y = cf.outcome(np.minimum(death, last).round(), death <= last)
    took, _ = timed(lambda: cf.EACCD().fit(X, y), 1)
    report(
        "eaccd-more",
        {"Work": f"Fit {size:,} combinations, {len(X):,} patients", "Time": duration(took)},
    )


@pytest.mark.parametrize("method", ["cross_validate", "stability"])
def test_assessment(timed, report, method):
    X, y = registry(88_970)
    model = cf.EACCD().fit(X, y)
    took, _ = timed(lambda: getattr(model, method)(X, y, random_state=0, n_jobs=1), 1)
    report("eaccd-more", {"Work": f"`{method}`, 88,970 patients", "Time": duration(took)})


def test_first_fit(report, tmp_path):
    code = """
import time, crc_fast as cf
d, estimator = cf.datasets.simulate_registry(5000), cf.EACCD()
start = time.perf_counter()
estimator.fit(d[["t", "n", "m"]], cf.outcome(d["os_months"], d["os_event"]))
print(time.perf_counter() - start)
"""
    for when in ("after installing", "in a later process"):
        (took,) = in_new_process(code, NUMBA_CACHE_DIR=str(tmp_path))
        report("eaccd-more", {"Work": f"First fit {when}", "Time": duration(took)})

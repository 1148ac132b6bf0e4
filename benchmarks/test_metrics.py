import functools

import numpy as np
import pytest
from scipy.special import expit

import crc_fast as cf
from benchmarks.measure import duration, in_new_process, peak_memory, run_peer, seconds, versus

SIZES, REPLICATES = [1000, 100_000, 1_000_000], 2000
JOBS = {
    "auc": lambda y, score, **o: cf.auc(y["event"], score, **o),
    "c_index": cf.c_index,
    "auc at 60": functools.partial(cf.auc, horizon=60),
    "brier at 60": functools.partial(cf.brier, horizon=60),
    "uno to 60": functools.partial(cf.c_index, horizon=60, weighting="uno"),
}


@functools.cache
def cohort(rows, times, scores="continuous"):
    d, rng = cf.datasets.simulate_registry(rows, random_state=1), np.random.default_rng(2)
    time = d["os_months"] + (rng.random(rows) if times == "continuous" else 0)
    score = expit(rng.normal(d["log_hazard"], 0.3) - 3)
    return cf.outcome(time, d["os_event"]), score if scores == "continuous" else np.floor(
        8 * score
    ) / 8


def peers(job, y, score, replicates):
    """The seconds of one replicate, or of one estimate."""
    packages = {"auc": ["rapidstats"], "c_index": ["survival"]}.get(job, ["sksurv"])
    if job == "uno to 60" and len(y) > 1000:  # it is quadratic
        return {}
    scripts = {name: ("run_metrics.py", name) for name in packages}
    if job == "c_index" or (job == "auc" and not replicates):
        name = "pROC" if job == "auc" else "survival"
        scripts[f"R {name}"] = "metrics.R", name
    inputs = {"time": y["time"], "event": y["event"], "score": score}
    runs = {n: run_peer(s, p, [job, replicates, p], **inputs) for n, (s, p) in scripts.items()}
    return {name: run[0] for name, run in runs.items() if run is not None}


@pytest.mark.parametrize("rows", SIZES)
@pytest.mark.parametrize(
    ("job", "times", "scores"),
    [
        ("auc", "", "continuous"),
        ("auc", "", "8 groups"),
        ("c_index", "months", "continuous"),
        ("c_index", "continuous", "continuous"),
        ("c_index", "months", "8 groups"),
        ("c_index", "continuous", "8 groups"),
        ("auc at 60", "months", "continuous"),
        ("auc at 60", "continuous", "continuous"),
        ("brier at 60", "months", "continuous"),
        ("brier at 60", "continuous", "continuous"),
        ("uno to 60", "continuous", "continuous"),
    ],
)
def test_bootstrap(benchmark, report, rows, job, times, scores):
    y, score = cohort(rows, times, scores)
    call = functools.partial(JOBS[job], y, score, n_boot=REPLICATES, random_state=0)
    memory = peak_memory(lambda: call(n_boot=64, n_jobs=1))  # and it compiles
    estimate = benchmark.pedantic(lambda: call(n_jobs=1), rounds=1 if rows > 1e5 else 3)
    each = peers(job, y, score, min(REPLICATES, max(3, 3_000_000 // rows)) if rows > 1000 else 300)
    row = {"Measure": job, "Times": times, "Scores": scores, "Rows": f"{rows:,}"}
    row |= versus(benchmark.stats["median"], {name: REPLICATES * t for name, t in each.items()})
    row |= {
        "Two cores": duration(seconds(lambda: call(n_jobs=2), 1 if rows > 1e5 else 3)),
        "Memory": memory,
    }
    report("bootstrap", row | {"Error / analytic": f"{estimate.se / JOBS[job](y, score).se:.2f}"})


@pytest.mark.parametrize("rows", SIZES)
@pytest.mark.parametrize(
    ("job", "times"),
    [
        ("auc", ""),
        ("c_index", "months"),
        ("c_index", "continuous"),
        ("auc at 60", "continuous"),
        ("brier at 60", "continuous"),
    ],
)
def test_one_estimate(timed, report, rows, job, times):
    y, score = cohort(rows, times)
    ours, _ = timed(lambda: JOBS[job](y, score), 50 if rows == 1000 else 5)
    found = peers(job, y, score, 0)
    bare = {name: found.pop(name) for name in ("rapidstats", "sksurv") if name in found}
    row = {"Measure": job, "Times": times, "Rows": f"{rows:,}"} | versus(ours, found)
    shown = ", ".join(f"{duration(t)} ({name})" for name, t in bare.items())
    report("analytic", row | {"A peer with no error": shown})


OTHERS = {
    "`compare`, Kang's test": lambda y, s: cf.compare("c_index", y, s, s.round(1)),
    "`roc_curve`": lambda y, s: cf.metrics.roc_curve(y, s, horizon=60),
    "`youden`": lambda y, s: cf.metrics.youden(y, s, horizon=60, n_jobs=1),
    "`calibration`": lambda y, s: cf.metrics.calibration(y, s, horizon=60),
    "`decision_curve`": lambda y, s: cf.metrics.decision_curve(y, s, horizon=60),
    "`integrated_brier`, 5 times": lambda y, s: cf.metrics.integrated_brier(
        y, np.outer(s, np.arange(1, 6) / 5), [12, 24, 36, 48, 60]
    ),
    "`kaplan_meier`": lambda y, s: cf.metrics.kaplan_meier(y),
}


@pytest.mark.parametrize("name", OTHERS)
def test_the_rest(report, name):
    call, row = OTHERS[name], {"Function": name}
    call(*cohort(1000, "continuous"))
    for rows in SIZES:
        row[f"{rows:,} rows"] = duration(
            seconds(functools.partial(call, *cohort(rows, "continuous")))
        )
    report("other-measures", row)


def test_first_call(report, tmp_path):
    code = """
import time, numpy as np, crc_fast as cf
y, score = cf.outcome(np.arange(99), np.arange(99) % 2), np.sin(np.arange(99))
for measure, given in [(cf.auc, y["event"]), (cf.c_index, y)]:
    start = time.perf_counter()
    measure(given, score, n_boot=2000)
    print(time.perf_counter() - start)
"""
    for when in ("After installing", "In a later process"):
        auc, c_index = map(duration, in_new_process(code, NUMBA_CACHE_DIR=str(tmp_path)))
        report(
            "metrics-first",
            {"When": when, "First AUC bootstrap": auc, "Then the C-index's": c_index},
        )

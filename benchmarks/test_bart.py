import functools
import platform
import warnings

import numpy as np
import pytest
from scipy.special import ndtr
from sklearn import datasets, ensemble, linear_model
from sklearn.base import is_classifier
from sklearn.impute import SimpleImputer
from sklearn.model_selection import RepeatedKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import crc_fast as cf
from benchmarks.measure import duration, in_new_process, rms, run_peer, seconds, versus
from crc_fast._core.outcomes import read_survival
from crc_fast.bart.diagnostics import effective_size
from crc_fast.bart.periods import cut_follow_up

SCRIPTS = {"dbarts": "dbarts.R", "bartz": "run_bartz.py"}


def cohort(rows, columns, seed=1):
    return cf.datasets.simulate_clinical(rows, columns, random_state=seed)


def classic(trees, burn, draws, kind=cf.BARTClassifier, **options):
    options = {"n_chains": 1, "n_jobs": 1, "random_state": 0} | options
    return kind(n_trees=trees, n_burn=burn, n_draws=draws, prior="classic", **options)


@functools.cache
def peer(name, rows, columns, trees, burn, draws, chains=1, seed=1):
    """Seconds to fit and to predict, and the risks of 2,000 fresh rows in each draw."""
    (X, y, _), (fresh, _, _) = cohort(rows, columns, seed), cohort(2000, columns, 0)
    out = run_peer(SCRIPTS[name], name, [trees, burn, draws, chains], X=X, y=y, fresh=fresh)
    return None if out is None else (out[0], out[1], ndtr(out[2:].reshape(2000, -1)))


@pytest.mark.parametrize(
    ("rows", "columns", "trees", "burn", "draws", "n_seeds"),
    [
        (652, 75, 20, 250, 1000, 5),
        (652, 75, 500, 250, 1000, 3),
        (10_000, 20, 200, 250, 250, 3),
        (100_000, 20, 200, 100, 100, 2),
        (1_000_000, 20, 200, 50, 50, 1),
    ],
)
def test_fit(timed, report, rows, columns, trees, burn, draws, n_seeds):
    (X, y, risk), (fresh, _, truth) = cohort(rows, columns), cohort(2000, columns, 0)
    model, rounds = classic(trees, burn, draws), 1 if rows > 100_000 else 7
    ours, _ = timed(lambda: model.fit(X, y), rounds)
    rng, regressor = np.random.default_rng(0), classic(trees, burn, draws, cf.BARTRegressor)
    gappy, number = X.mask(rng.random(X.shape) < 0.2), rng.normal(3 * risk)
    regressor.fit(X[:100], number[:100])
    gaps = seconds(lambda: model.fit(gappy, y), rounds) / ours
    regression = seconds(lambda: regressor.fit(X, number), rounds) / ours

    seeds = range(1, n_seeds + 1)
    fits = (model.fit(*cohort(rows, columns, seed)[:2]) for seed in seeds)
    errors, times = {"ours": np.mean([rms(m.predict_proba(fresh)[:, 1], truth) for m in fits])}, {}
    for name in SCRIPTS if rows <= 100_000 else ["bartz"]:
        runs = [peer(name, rows, columns, trees, burn, draws, seed=seed) for seed in seeds]
        if runs[0]:
            times[name] = np.median([run[0] for run in runs])
            errors[name] = np.mean([rms(run[2].mean(axis=1), truth) for run in runs])
    row = {"Rows × columns": f"{rows:,} × {columns}", "Trees": trees, "Sweeps": f"{burn + draws:,}"}
    row |= versus(ours, times) | {f"Error, {name}": f"{e:.4f}" for name, e in errors.items()}
    report("bart-fit", row | {"20% gaps": f"{gaps:.2f}", "Regression": f"{regression:.2f}"})


def test_predict(timed, report):
    fresh, model = cohort(2000, 75, 0)[0], classic(500, 250, 1000).fit(*cohort(652, 75)[:2])
    ours, _ = timed(lambda: model.predict_proba(fresh))
    runs = {name: peer(name, 652, 75, 500, 250, 1000, seed=1) for name in SCRIPTS}
    times = {name: run[1] for name, run in runs.items() if run}
    report("bart-predict", {"Work": "2,000 rows × 1,000 draws × 500 trees"} | versus(ours, times))


@pytest.mark.parametrize("columns", [7, 75])
def test_one_patient(timed, report, columns):
    X, y, _ = cohort(652, columns)
    model, patient = cf.BARTClassifier(random_state=0).fit(X, y), X[:1]
    ours, _ = timed(lambda: model.predict_proba(patient), 50)
    report("bart-predict", {"Work": f"One patient, {columns} columns, defaults"} | versus(ours, {}))


@pytest.mark.parametrize(("rows", "columns", "trees"), [(652, 75, 50), (10_000, 20, 50)])
def test_effective_draws(timed, report, rows, columns, trees):
    (X, y, _), fresh = cohort(rows, columns), cohort(2000, columns, 0)[0]
    time, model = timed(lambda: classic(trees, 1000, 2000, n_chains=4).fit(X, y), 3)
    runs = {"ours": (time, 0, model.predict_draws(fresh[:100]))}
    runs["dbarts"] = peer("dbarts", rows, columns, trees, 1000, 2000, chains=4)
    row, rates = {"Rows × columns": f"{rows:,} × {columns}"}, []
    for name, (took, _, draws) in ((name, run) for name, run in runs.items() if run):
        size = np.median(effective_size(draws[:100].reshape(100, 4, -1)))
        rates.append(size / took)
        row |= {f"Effective draws, {name}": f"{size:.0f}", f"A second, {name}": f"{rates[-1]:,.1f}"}
    report("bart-mixing", row | {"Ratio": f"**{rates[0] / rates[1]:.0f}×**" if rates[1:] else ""})


FRESH_PROCESS = """
import time
start = time.perf_counter()
import crc_fast as cf
estimator = cf.BARTClassifier
X, y, _ = cf.datasets.simulate_clinical({}, {}, random_state=1)
megabytes = lambda key: int(open("/proc/self/status").read().split(key)[1].split()[0]) / 1e3
open("/proc/self/clear_refs", "w").write("5")  # forget the simulation's peak
ready, before = time.perf_counter(), megabytes("VmRSS:")
model = estimator(random_state=0, n_jobs={}).fit(X, y)
fitted = time.perf_counter()
model.predict_proba(X)
print(ready - start, fitted - ready, time.perf_counter() - fitted, megabytes("VmHWM:") - before)
"""


@pytest.mark.parametrize(("rows", "columns"), [(652, 75), (10_000, 20), (1_000_000, 20)])
def test_default_fit(report, rows, columns):
    X, y, _ = cohort(rows, columns)
    cf.BARTClassifier(n_burn=1).fit(X[:100], y[:100]).predict(X[:1])
    one, two = (
        seconds(
            lambda n=n: cf.BARTClassifier(random_state=0, n_jobs=n).fit(X, y),
            1 if rows > 1e5 else 7,
        )
        for n in (1, 2)
    )
    _, _, predict, memory = in_new_process(FRESH_PROCESS.format(rows, columns, 2))
    row = {"Rows × columns": f"{rows:,} × {columns}", "One core": duration(one)}
    row |= {"Two cores": duration(two), "Gain": f"{one / two:.2f}×"}
    report(
        "bart-default",
        row | {"Predict every row": duration(predict), "Peak memory": f"{memory:.0f} MB"},
    )


def test_five_million(report):
    _, fit, predict, memory = in_new_process(FRESH_PROCESS.format(5_000_000, 20, 2))
    row = {"Rows × columns": "5,000,000 × 20", "Two cores": duration(fit)}
    report(
        "bart-default",
        row | {"Predict every row": duration(predict), "Peak memory": f"{memory:,.0f} MB"},
    )


def test_first_fit(report, tmp_path):
    for when in ("After installing", "In a later process"):
        times = in_new_process(FRESH_PROCESS.format(652, 75, None), NUMBA_CACHE_DIR=str(tmp_path))
        steps = zip(
            ("Imports", "First fit", "First prediction"), map(duration, times), strict=False
        )
        report("bart-first", {"When": when} | dict(steps))


def rivals(binary):
    linear = linear_model.LassoCV()
    if binary:
        lasso = {"l1_ratios": [1], "solver": "liblinear", "intercept_scaling": 20}
        linear = linear_model.LogisticRegressionCV(
            Cs=np.logspace(-2, 1, 16), scoring="neg_log_loss", **lasso
        )
    bart = cf.BARTClassifier if binary else cf.BARTRegressor
    forest = ensemble.RandomForestClassifier if binary else ensemble.RandomForestRegressor
    return {
        "Adaptive": bart(random_state=0),
        "Classic": bart(prior="classic", random_state=0),
        "LASSO": make_pipeline(SimpleImputer(), StandardScaler(), linear),
        "Random forest": forest(min_samples_leaf=5, random_state=0, n_jobs=-1),
    }


def friedman(rows, columns, seed):
    X, truth = datasets.make_friedman1(rows, columns, random_state=seed)
    return X, np.random.default_rng(seed).normal(truth), truth


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize(
    ("simulate", "rows", "columns"),
    [(cohort, 652, 75), (cohort, 10_000, 20), (friedman, 500, 100), (friedman, 5000, 10)],
)
def test_distance_from_the_truth(report, simulate, rows, columns):
    fresh, _, truth = simulate(2000, columns, 0)
    errors, covered, models = {}, [], rivals(simulate is cohort)
    for seed in range(1, 6):
        for name, model in models.items():
            model.fit(*simulate(rows, columns, seed)[:2])
            guess = (
                model.predict_proba(fresh)[:, 1] if is_classifier(model) else model.predict(fresh)
            )
            errors.setdefault(name, []).append(rms(guess, truth))
        low, high = models["Adaptive"].predict_interval(fresh)
        covered.append(np.mean((low <= truth) & (truth <= high)))
    row = {"Data": f"{'Clinical' if simulate is cohort else 'Friedman'}, {rows:,} × {columns}"}
    row |= {name: f"{np.mean(values):#.3g}" for name, values in errors.items()}
    report("bart-accuracy", row | {"95% intervals cover": f"{np.mean(covered):.0%}"})


@pytest.mark.parametrize("name", ["Colon trial", "Breast cancer", "Diabetes"])
def test_real_tables(report, name):
    trial = cf.datasets.colon_trial()
    X, y = {
        "Colon trial": (trial.loc[:, "sex":"surg"], trial["died"]),
        "Breast cancer": datasets.load_breast_cancer(return_X_y=True),
        "Diabetes": datasets.load_diabetes(return_X_y=True),
    }[name]
    binary, folds = name != "Diabetes", RepeatedKFold(n_splits=5, n_repeats=2, random_state=0)
    row = {"Data": f"{name}, held-out {'log loss' if binary else 'RMS error'}"}
    scoring = "neg_log_loss" if binary else "neg_root_mean_squared_error"
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        for rival, model in rivals(binary).items():
            row[rival] = f"{-cross_val_score(model, X, y, cv=folds, scoring=scoring).mean():#.3g}"
    report("bart-accuracy", row)


@pytest.mark.parametrize("survival", [False, True])
def test_registry(timed, report, survival):
    """A peer is timed on two short runs, from which its time for all the sweeps follows."""
    registry = cf.datasets.simulate_registry(1_000_000, random_state=1)
    X, y, model = registry.iloc[:, :6], registry["os_event"], classic(200, 250, 250)
    codes = X.apply(lambda column: column.cat.codes).to_numpy()
    inputs = {"X": codes, "y": y}
    if survival:
        y, model = cf.outcome(registry["os_months"], y), classic(200, 250, 250, cf.BARTSurvival)
        layout = cut_follow_up(read_survival(y), None)[2]
        inputs = {"X": np.c_[codes[layout.patients], layout.intervals], "y": layout.outcomes}
    ours, _ = timed(lambda: model.fit(X, y), 3)
    times, sweeps = {}, 2 if survival else 10
    for name in ["bartz"] if survival else SCRIPTS:  # dbarts would need some 20 GB
        runs = [
            run_peer(SCRIPTS[name], name, [200, n, n, 1], fresh=inputs["X"][:2], **inputs)
            for n in (1, 1 + sweeps // 2)
        ]
        if runs[0] is not None:
            times[name] = runs[0][0] + (runs[1][0] - runs[0][0]) * 498 / sweeps
    row = {"Outcome": "Survival" if survival else "Death", "A peer's rows": f"{len(inputs['y']):,}"}
    report("bart-registry", row | versus(ours, times))


WITH_AVX2 = """
import crc_fast as cf
from benchmarks.measure import seconds
from benchmarks.test_bart import classic, cohort
X, y, _ = cohort({}, {})
model = classic({}, {}, {}).fit(X, y)
print(seconds(lambda: model.fit(X, y), 5))
"""


@pytest.mark.skipif(platform.machine() != "x86_64", reason="AVX2 is x86's")
@pytest.mark.parametrize(
    "sizes",
    [
        (652, 75, 20, 250, 1000),
        (652, 75, 500, 250, 1000),
        (10_000, 20, 200, 250, 250),
        (100_000, 20, 200, 100, 100),
    ],
)
def test_avx2_alone(report, sizes):
    (ours,) = in_new_process(
        WITH_AVX2.format(*sizes), NUMBA_CPU_NAME="haswell", NUMBA_CPU_FEATURES=""
    )
    runs = {name: peer(name, *sizes, seed=1) for name in SCRIPTS}
    row = {"Rows × columns": f"{sizes[0]:,} × {sizes[1]}", "Trees": sizes[2]}
    report("bart-avx2", row | versus(ours, {name: run[0] for name, run in runs.items() if run}))


INTERRUPTED = """
import os, signal, threading, time
start = time.perf_counter()
import crc_fast as cf
imported = time.perf_counter() - start
X, y, _ = cf.datasets.simulate_clinical(1_000_000)
cf.BARTClassifier(n_burn=1).fit(X[:99], y[:99])
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job has none
threading.Timer(3, os.kill, [os.getpid(), signal.SIGINT]).start()
start = time.perf_counter()
try:
    cf.BARTClassifier().fit(X, y)
except KeyboardInterrupt:
    print(imported, time.perf_counter() - start - 3)
"""


def test_as_a_guest(report):
    imported, stopped = map(duration, in_new_process(INTERRUPTED))
    report("guest", {"`import crc_fast`": imported, "Ctrl-C in a fit of 1,000,000": stopped})

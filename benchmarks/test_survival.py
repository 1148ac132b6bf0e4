from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.model_selection import RepeatedStratifiedKFold

import crc_fast as cf
from benchmarks.measure import duration, in_new_process, run_peer, versus
from benchmarks.test_bart import classic
from crc_fast._core.outcomes import read_survival
from crc_fast._core.risk import predict_risk
from crc_fast.bart.periods import cut_follow_up

TCGA = Path(__file__).parents[2] / "shared" / "data" / "tcga_coadread.csv"


def censored_cohort(rows, columns=20):
    """`simulate_clinical`, with its risk reached at five years."""
    X, _, risk = cf.datasets.simulate_clinical(rows, columns, random_state=1)
    rng = np.random.default_rng(1)
    death, end = rng.exponential(-5 / np.log1p(-risk)), rng.uniform(2, 12, rows)
    return X, cf.outcome(np.minimum(death, end), death < end)


@pytest.mark.parametrize(("rows", "sweeps"), [(1000, 1000), (20_000, 200)])
def test_fit(timed, report, rows, sweeps):
    (X, y), half = censored_cohort(rows), sweeps // 2
    ours, _ = timed(lambda: classic(50, half, half, cf.BARTSurvival).fit(X, y))
    _, timeline, layout = cut_follow_up(read_survival(y), None)
    periods = np.c_[X.to_numpy()[layout.patients], layout.intervals]
    inputs = {"X": periods, "y": layout.outcomes, "fresh": periods[:2]}
    row = {"Patients": f"{rows:,}", "Periods": f"{len(periods):,}", "Sweeps": f"{sweeps:,}"}
    out = run_peer("dbarts.R", "dbarts", [50, half, half, 1], **inputs)
    row |= versus(ours, {} if out is None else {"dbarts": out[0]})
    inputs = {"X": X, "time": y["time"], "event": y["event"]}
    out = run_peer("surv_bart.R", "BART", [50, half, half, timeline.n_intervals], **inputs)
    report("survival-fit", row | {"`surv.bart`": "" if out is None else f"{out[0] / ours:.0f}×"})


DEFAULT_FIT = """
import time
import crc_fast as cf
from benchmarks.test_survival import censored_cohort
X, y = censored_cohort({})
cf.BARTSurvival(n_burn=1).fit(X[:99], y[:99]).predict(X[:1])
start = time.perf_counter()
model = cf.BARTSurvival(random_state=0).fit(X, y)
fitted = time.perf_counter()
model.predict_risk(X, 5)
peak = open("/proc/self/status").read().split("VmHWM:")[1].split()[0]  # rusage has the parent's
print(fitted - start, time.perf_counter() - fitted, int(peak) / 1e3)
"""


@pytest.mark.parametrize("rows", [1000, 50_000, 1_000_000])
def test_default_fit(report, rows):
    fit, predict, memory = in_new_process(DEFAULT_FIT.format(rows))
    row = {"Patients": f"{rows:,}", "Fit": duration(fit), "Every patient's risk": duration(predict)}
    report("survival-default", row | {"The process's peak memory": f"{memory:,.0f} MB"})


def colon():
    trial = cf.datasets.colon_trial()
    return trial.loc[:, "rx":"surg"], cf.outcome(trial["os_months"], trial["os_event"]), 60


def tcga():
    if not TCGA.exists():
        pytest.skip("TCGA's table is not beside the project")
    d = pd.read_csv(TCGA).dropna(subset="OS.time")
    d = d[d["stage"].str.fullmatch("stage iii?[abc]?", na=False)]
    X = d[["age", "nodes_positive", "site"]].assign(
        t=d["pT"].str[1].astype(float),
        nodes_negative=d["nodes_examined"] - d["nodes_positive"],
        msi=d["msi"] == "msi-h",
    )
    return X, cf.outcome(d["OS.time"], d["OS"]), 1826


def public(name, horizon):
    return *getattr(pytest.importorskip("sksurv.datasets"), f"load_{name}")(), horizon


def simulated(kind):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(2000, 10))).add_prefix("x")
    death = rng.weibull(np.where(X["x0"] > 0, 0.6, 2.5)) * np.exp(-0.3 * X["x1"])
    if kind == "interactions":
        death = rng.exponential(np.exp(-X["x0"] * X["x1"] - (X["x2"] > 0) * X["x3"]))
    end = rng.uniform(0, 4, len(X))
    return X, cf.outcome(np.minimum(death, end), death < end), 0.5


COHORTS = {
    "Colon trial": colon,
    "TCGA, stage II–III": tcga,
    "GBSG2": lambda: public("gbsg2", 1826),
    "WHAS500": lambda: public("whas500", 1096),
    "Veterans' lung cancer": lambda: public("veterans_lung_cancer", 180),
    "Simulated: crossing hazards": lambda: simulated("crossing"),
    "Simulated: interactions": lambda: simulated("interactions"),
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", COHORTS)
def test_accuracy(report, name):
    forest = pytest.importorskip("sksurv.ensemble").RandomSurvivalForest
    X, y, horizon = COHORTS[name]()
    numeric = pd.get_dummies(X, drop_first=True, dtype=float)
    models = {
        "BART": cf.BARTSurvival(random_state=0),
        "Cox": cf.linear.Cox(ridge=1),
        "Forest": forest(200, min_samples_leaf=15, random_state=0, n_jobs=-1),
    }
    folds = RepeatedStratifiedKFold(n_splits=5, n_repeats=2, random_state=0)
    risks = {model: np.zeros((2, len(y))) for model in models}
    for k, (train, test) in enumerate(folds.split(X, read_survival(y).event)):
        for label, model in models.items():
            given = X if label == "BART" else numeric.fillna(numeric.iloc[train].median())
            fitted = clone(model).fit(given.iloc[train], y[train])
            risks[label][k // 5, test] = predict_risk(fitted, given.iloc[test], horizon=horizon)
    scores = {
        label: np.mean([cf.brier(y, risk, horizon=horizon).value for risk in repeats])
        for label, repeats in risks.items()
    }
    gap = scores["BART"] / min(scores["Cox"], scores["Forest"]) - 1
    row = {"Cohort": name, "Patients": f"{len(y):,}"} | {k: f"{v:.4f}" for k, v in scores.items()}
    report("survival-accuracy", row | {"BART against the better": f"{gap:+.1%}"})

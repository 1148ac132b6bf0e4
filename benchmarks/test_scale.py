"""Each public function at three sizes, on a cohort that nothing was tuned to."""

import contextlib
import functools
import io
import tempfile
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import crc_fast as cf
from benchmarks.measure import duration, seconds
from crc_fast.cli import main

SIZES = (500, 50_000, 1_000_000)
SHORT = {"n_burn": 50, "n_draws": 50, "n_chains": 1, "random_state": 0}
FACTORS = ["t", "n", "site", "hospital"]
FOLDER = tempfile.TemporaryDirectory()


@functools.cache
def cohort(n):
    """Text, gaps, heavy ties, continuous times and two causes. One in twelve has the first."""
    rng, registry = np.random.default_rng(7), cf.datasets.simulate_registry(n, random_state=7)
    X = registry[["t", "n", "site"]].astype(object)
    X["hospital"] = rng.choice(["North", "South", "East", "West"], n).astype(object)
    X["age"], X["nodes"] = rng.integers(30, 90, n), rng.geometric(0.4, n) - 1.0
    for k in range(6):
        X[f"marker_{k}"] = np.where(rng.random(n) < 0.3, np.nan, rng.lognormal(size=n))
    score = registry["log_hazard"].to_numpy() + 0.02 * X["age"].to_numpy()
    times = rng.exponential(np.c_[np.full(n, 70), 700 * np.exp(3.3 - score), np.full(n, 900)])
    time, event = times.min(axis=1).clip(max=150), times.argmin(axis=1) * (times.min(axis=1) < 150)
    frame = X.assign(time=time, event=event)
    frame.to_csv(path := Path(FOLDER.name, f"{n}.csv"), index=False)
    y, risk = cf.outcome(time, event), 1 / (1 + np.exp(6 - score))
    return SimpleNamespace(X=X, y=y, died=event == 1, risk=risk, frame=frame, path=str(path))


@functools.cache
def fitted(name):
    d = cohort(5000)
    if name == "classifier":
        return cf.BARTClassifier(**SHORT).fit(d.X, d.died)
    model = cf.linear.Cox() if name == "cox" else cf.BARTSurvival(**SHORT)
    if name == "groups":
        model = cf.RiskGroups(model, horizon=60, random_state=0)
    cf.save(model.fit(d.X, d.y), Path(FOLDER.name, f"{name}.crc"))
    return model


def command(*arguments):
    with contextlib.redirect_stdout(io.StringIO()):
        assert main([*map(str, arguments)]) == 0


CALLS = {
    "`read_cohort`": lambda d: cf.read_cohort(d.path),
    "`ajcc_stage`": lambda d: cf.clinical.ajcc_stage(d.X["t"], d.X["n"], "M0"),
    "`analysable`": lambda d: cf.clinical.analysable(d.frame, "time", "event"),
    "`table_one`": lambda d: cf.clinical.table_one(d.X, "hospital"),
    "`BARTClassifier.fit`": lambda d: cf.BARTClassifier(**SHORT).fit(d.X, d.died),
    "`BARTRegressor.fit`": lambda d: cf.BARTRegressor(**SHORT).fit(d.X, d.risk),
    "`BARTSurvival.fit`": lambda d: cf.BARTSurvival(**SHORT).fit(d.X, d.y),
    "`predict_proba`": lambda d: fitted("classifier").predict_proba(d.X),
    "`predict_risk`": lambda d: fitted("survival").predict_risk(d.X, 60),
    "`predict_interval`": lambda d: fitted("survival").predict_interval(d.X, horizon=60),
    "`Cox.fit`": lambda d: cf.linear.Cox().fit(d.X, d.y),
    "`Cox.predict_risk`": lambda d: fitted("cox").predict_risk(d.X, 60),
    "`Logistic.fit`": lambda d: cf.linear.Logistic().fit(d.X, d.died),
    "`EACCD.fit`": lambda d: cf.EACCD(min_size=len(d.y) // 500 + 4).fit(d.X[FACTORS], d.y),
    "`RiskTree.fit`": lambda d: cf.RiskTree(random_state=0).fit(d.X, d.died),
    "`auc`": lambda d: cf.auc(d.y, d.risk, horizon=60),
    "`c_index`": lambda d: cf.c_index(d.y, d.risk),
    "`brier`": lambda d: cf.brier(d.y, d.risk, horizon=60),
    "`compare`": lambda d: cf.compare(cf.c_index, d.y, d.risk, d.X["age"]),
    "`select_variables`": lambda d: cf.select_variables(d.X, d.died, 20, n_burn=20, n_draws=20),
    "`permutation_importance`": lambda d: cf.permutation_importance(
        fitted("classifier"), d.X, d.died, n_repeats=1
    ),
    "`partial_dependence`": lambda d: cf.partial_dependence(fitted("classifier"), d.X, "t"),
    "`partial_dependence`, survival": lambda d: cf.partial_dependence(
        fitted("survival"), d.X, "t", horizon=60
    ),
    "`shap_values`": lambda d: cf.shap_values(fitted("survival"), d.X, horizon=60),
    "`validate`": lambda d: cf.validate(cf.BARTClassifier(**SHORT), d.X, d.died, cv=3),
    "`validate_external`": lambda d: cf.validate_external(fitted("survival"), d.X, d.y, horizon=60),
    "`RiskGroups.assess`": lambda d: fitted("groups").assess(d.X, d.y, stage="n"),
    "`crc-fast predict`": lambda d: (
        fitted("groups") and command("predict", Path(FOLDER.name, "groups.crc"), d.path)
    ),
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", CALLS)
def test_scale(report, name):
    CALLS[name](cohort(SIZES[0]))
    calls = [functools.partial(CALLS[name], cohort(n)) for n in SIZES]
    times = [seconds(call, rounds) for call, rounds in zip(calls, (5, 3, 1), strict=True)]
    row = {"Call": name} | {f"{n:,}": duration(t) for n, t in zip(SIZES, times, strict=True)}
    growth = (times[2] / times[1]) ** (1 / np.log10(SIZES[2] / SIZES[1]))
    report("scale", row | {"For ten times the rows": f"{growth:.1f}×"})

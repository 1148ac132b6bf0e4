"""A small model of each class. Running this file saves them, as the current format version's.

    python tests/persist/examples.py

Once a version is released, its files are never written again.
"""

import json
import shutil
from functools import cache
from pathlib import Path

import numpy as np
from sklearn.pipeline import Pipeline

import crc_fast as cf
from crc_fast.persist.models import VERSION
from crc_fast.studies.eaccd.stages import AsStaged
from crc_fast.studies.learners import ScoreOnly

SAVED = Path(__file__).parent / "saved"
SHORT = {"n_trees": 5, "n_burn": 30, "n_draws": 8, "n_chains": 2, "random_state": 0}
HORIZON = 36

trial = cf.datasets.colon_trial().iloc[::3]
X = trial[["age", "nodes", "rx", "t"]]  # numbers, gaps, text and ordered levels
FACTORS = trial[["node4", "rx", "t"]]
DEATH = cf.outcome(trial["os_months"], trial["died"], "months")
CAUSES = cf.outcome(trial["dfs_months"], np.where(trial["recurred"], 1, 2 * trial["died"]))


def selector():
    return cf.explain.BARTSelector(
        n_permutations=20, n_burn=10, n_draws=10, n_fits=1, min_selected=2, random_state=0
    )


def of_risk(model, X):
    return model.predict_risk(X, HORIZON)


def of_survival(model, X):
    return of_risk(model, X), *model.predict_interval(X, horizon=HORIZON), model.predict(X)


# How to fit each, and what to ask of it.
EXAMPLES = {
    "BARTClassifier": (
        lambda: cf.BARTClassifier(**SHORT).fit(X, np.array(["no", "yes"])[trial["died"]]),
        lambda m, X: (m.predict_proba(X), m.predict_interval(X), cf.shap_values(m, X).values),
    ),
    "BARTRegressor": (
        lambda: cf.BARTRegressor(**SHORT).fit(X, trial["os_months"]),
        lambda m, X: (m.predict(X), m.predict(X, unknown="rx"), m.diagnostics_.r_hat),
    ),
    "BARTSelector": (
        lambda: selector().fit(X, trial["died"]),
        lambda m, X: (m.get_support(), m.selection_["p_value"]),
    ),
    "BARTSurvival": (lambda: cf.BARTSurvival(**SHORT).fit(X, CAUSES), of_survival),
    "CompleteCases": (
        lambda: cf.validation.CompleteCases(cf.linear.Cox(ridge=1)).fit(X, DEATH),
        of_risk,
    ),
    "Cox": (lambda: cf.linear.Cox(splines=["age"], ridge=1).fit(X, CAUSES), of_survival),
    "AsStaged": (
        lambda: AsStaged("t").fit(trial, trial["died"]),
        lambda m, X: m.predict(X.astype({"t": trial["t"].dtype})),
    ),
    "Bands": (
        lambda: cf.rules.Bands().fit(X, trial["died"]),
        lambda m, X: m.transform(X)["nodes"].cat.codes,
    ),
    "CutPoints": (
        lambda: cf.rules.CutPoints(n_boot=3, random_state=0).fit(X, trial["died"]),
        lambda m, X: m.transform(X)["nodes"].cat.codes,
    ),
    "EACCD": (
        lambda: cf.EACCD(n_groups=3).fit(FACTORS, CAUSES),
        lambda m, X: (m.predict(X), of_risk(m, X), m.separation()["p_value"]),
    ),
    "Encoder": (lambda: cf.validation.Encoder().fit(X), lambda m, X: m.transform(X)),
    "Firth": (
        lambda: cf.linear.Firth().fit(X, trial["died"]),
        lambda m, X: (m.predict_proba(X), m.coefficients()[["low", "high", "p_value"]]),
    ),
    "ForestSelector": (
        lambda: cf.rules.ForestSelector(n_selected=2, n_trees=5, random_state=0).fit(
            X, trial["died"]
        ),
        lambda m, X: (m.get_support(), m.importance_),
    ),
    "HorizonClassifier": (
        lambda: cf.validation.HorizonClassifier(
            cf.BARTClassifier(**SHORT), horizon=HORIZON, random_state=0
        ).fit(X, DEATH),
        of_risk,
    ),
    "LassoRanker": (
        lambda: cf.validation.LassoRanker(random_state=0).fit(X, trial["died"]),
        lambda m, X: (m.get_support(), m.contributions(X)),
    ),
    "OverExpression": (
        lambda: cf.biomarkers.OverExpression(clinical=["rx", "t"]).fit(X),
        lambda m, X: m.transform(X)[["age", "nodes"]],
    ),
    "Logistic": (
        lambda: cf.linear.Logistic(ridge=1).fit(X, trial["died"] + trial["recurred"]),
        lambda m, X: (m.predict_proba(X), m.odds_ratios()["se"]),
    ),
    "Oversampled": (
        lambda: cf.validation.Oversampled(cf.linear.Logistic(ridge=1), random_state=0).fit(
            X, trial["obstruct"]
        ),
        lambda m, X: m.predict_proba(X),
    ),
    "Pipeline": (
        lambda: Pipeline([("select", selector()), ("bart", cf.BARTClassifier(**SHORT))]).fit(
            X, trial["died"]
        ),
        lambda m, X: m.predict_proba(X),
    ),
    "Recalibrated": (
        lambda: cf.validation.Recalibrated(
            cf.linear.Cox(ridge=1).fit(X, DEATH), horizon=HORIZON
        ).fit(X[:200], DEATH[:200]),
        of_risk,
    ),
    "RiskTree": (
        lambda: cf.RiskTree(n_boot=50, random_state=0).fit(X, trial["died"]),
        lambda m, X: (m.predict_proba(X), *m.predict_interval(X), m.predict_class(X).codes),
    ),
    "RiskGroups": (
        lambda: cf.RiskGroups(cf.linear.Cox(ridge=1), horizon=HORIZON, cv=2, random_state=0).fit(
            X, DEATH
        ),
        lambda m, X: (m.predict(X), m.predict_table(X)[["risk", "low", "high"]]),
    ),
    "SurvivalSelector": (
        lambda: cf.biomarkers.SurvivalSelector(clinical=["rx", "t"]).fit(X, DEATH),
        lambda m, X: (m.get_support(), m.screen_["cox_p"], m.transform(X)["nodes"]),
    ),
    "Without": (
        lambda: cf.validation.preparing.missing_data.Without(["rx", "t"]).fit(X, DEATH),
        lambda m, X: m.transform(X),
    ),
    "Scaler": (
        lambda: Pipeline(
            [("prepare", cf.validation.preprocess(power=True)), ("cox", cf.linear.Cox(ridge=1))]
        ).fit(X, DEATH),
        lambda m, X: cf.validation.predict_table(m, X, horizon=HORIZON)[["risk", "low", "high"]],
    ),
    "ScoreOnly": (
        lambda: ScoreOnly(cf.linear.Logistic(ridge=1)).fit(X, trial["died"]),
        lambda m, X: m.decision_function(X),
    ),
    "Screen": (
        lambda: cf.validation.Screen(force=["rx"], random_state=0).fit(X, DEATH),
        lambda m, X: (m.get_support(), m.errors_["mse"], m.transform(X).shape),
    ),
    "SurvivalClasses": (
        lambda: cf.validation.SurvivalClasses(cf.linear.Logistic(ridge=1)).fit(X, DEATH),
        lambda m, X: (m.predict_proba(X), of_risk(m, X)),
    ),
}


@cache
def fitted(name):
    return EXAMPLES[name][0]()


def answers(name, model):
    """For twelve patients, one of whom has a gap, as one vector."""
    patients = trial.sort_values("nodes", na_position="first", kind="stable").iloc[::26]
    found = EXAMPLES[name][1](model, patients)
    parts = found if isinstance(found, tuple) else [found]
    return np.concatenate([np.asarray(part, float).ravel() for part in parts])


if __name__ == "__main__":
    shutil.rmtree(folder := SAVED / f"v{VERSION}", ignore_errors=True)
    folder.mkdir(parents=True)
    for name in EXAMPLES:
        cf.save(fitted(name), folder / f"{name}.crc")
        (folder / f"{name}.json").write_text(json.dumps(answers(name, fitted(name)).tolist()))

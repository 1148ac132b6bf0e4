"""Compiles every kernel ahead of its first use, by using it on a tiny cohort."""

from typing import Any

import numpy as np

import crc_fast as cf
from crc_fast.bart.problems import FEW_ROWS


def precompile() -> None:
    """Compile all kernels and keep them on disk, as when building a container image.

    It takes about a minute, and a second once it has been done. The result holds for this
    kind of processor, and for these versions of Python, Numba and the package.
    """
    cohort = cf.datasets.simulate_registry(FEW_ROWS, random_state=0)
    few, rng = cohort[:2000], np.random.default_rng(0)
    X, died, score = few[["t", "n", "site", "log_hazard"]], few["os_event"], few["log_hazard"]
    y = cf.outcome(few["os_months"], died)
    quick: dict[str, Any] = {
        "n_trees": 5,
        "n_burn": 20,
        "n_draws": 5,
        "random_state": 0,
        "progress": False,
    }

    model = cf.BARTClassifier(**quick).fit(X, died)
    model.predict_interval(X)
    cf.shap_values(model, X[:1])
    cf.partial_dependence(model, X[:1], "t")
    cf.BARTSurvival(**quick).fit(X, y).predict_interval(X, horizon=12)
    cf.BARTClassifier(**quick).fit(cohort[["m"]], cohort["os_event"])  # collapsed rows
    noise = rng.normal(size=len(X))
    for outcome in noise, np.append(noise[1:], 500):  # an outlier takes wider residuals
        cf.BARTRegressor(**quick).fit(X, outcome)

    boot: dict[str, Any] = {"n_boot": 64, "random_state": 0, "progress": False}
    for options in {}, boot:
        for scores in score, score + noise:
            risk = 1 / (1 + np.exp(2 - scores))
            cf.auc(died, scores, **options)
            cf.auc(y, scores, horizon=36, **options)
            cf.brier(y, risk, horizon=36, **options)
            cf.c_index(y, scores, **options)
            cf.c_index(y, scores, horizon=36, weighting="uno", **options)
            cf.compare(cf.c_index, y, scores, noise, **options)

    cf.metrics.youden(died, score, **boot)
    cf.metrics.youden(y, score, horizon=36, **boot)
    cf.brier(died, risk, **boot)
    cf.metrics.integrated_brier(y, np.c_[risk, risk], [24, 36], **boot)

    for weights in "gehan", "logrank", "peto":
        staging = cf.EACCD(dissimilarity=weights).fit(few[["t", "n"]], y)
    staging.separation()
    causes = cf.outcome(few["os_months"], died * (1 + (noise > 0)))
    cf.linear.Cox().fit(few[["log_hazard"]], causes).predict_risk(few, 12)
    cf.biomarkers.screen_survival(few[["log_hazard"]], y)

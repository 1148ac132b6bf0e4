import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_validate

import crc_fast as cf
from benchmarks.measure import seconds, versus


def cohort(rows, columns, seed=1):
    return cf.datasets.simulate_clinical(rows, columns, random_state=seed)[:2]


@pytest.mark.parametrize("rows", [652, 1_000_000])
def test_validate(timed, report, rows):
    """The fits are the same, so this is the cost of the intervals and the calibration."""
    X, y = cohort(rows, 20)
    X, model = cf.validation.preprocess().fit_transform(X), LogisticRegression()
    cv, scoring = StratifiedKFold(5, shuffle=True, random_state=0), ["roc_auc", "neg_brier_score"]
    ours, _ = timed(lambda: cf.validate(model, X, y, cv=cv, n_jobs=1), 2)
    peer = seconds(lambda: cross_validate(model, X, y, cv=cv, scoring=scoring), 2)
    row = {"Work": f"`validate`, logistic regression, {rows:,} × 20, 5 folds"}
    report("validation", row | versus(ours, {"scikit-learn": peer}))


def test_bart(timed, report):
    (X, y), model = cohort(652, 75), cf.BARTClassifier()
    ours, _ = timed(lambda: cf.validate(model, X, y, n_repeats=2, random_state=0, n_jobs=1), 1)
    gain = ours / seconds(lambda: cf.validate(model, X, y, n_repeats=2, random_state=0, n_jobs=2))
    row = {"Work": "`validate`, BART, 652 × 75, 2 × 5 folds"} | versus(ours, {})
    report("validation", row | {"Gain on two cores": f"{gain:.2f}×"})


@pytest.mark.parametrize("rows", [652, 1_000_000])
def test_external(timed, report, rows):
    model = cf.BARTClassifier(random_state=0, n_jobs=1).fit(*cohort(652, 20))
    X, y = cohort(rows, 20, seed=2)
    ours, _ = timed(lambda: cf.validate_external(model, X, y), 1)
    report("validation", {"Work": f"`validate_external`, BART, {rows:,} × 20"} | versus(ours, {}))

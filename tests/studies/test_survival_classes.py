import numpy as np
import pandas as pd
import pytest

import crc_fast as cf
from crc_fast.studies.learners import LISTS


@pytest.fixture(autouse=True)
def one_learner(monkeypatch):
    """The manual's example runs all four."""
    monkeypatch.setitem(LISTS, "survival_classes", ["linear discriminant"])


def simulate(n, seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"cea <$5$": rng.normal(size=n), "noise": rng.normal(size=n)})
    X["site"] = rng.choice(np.array(["left", "right", None]), n)
    years, other, end = rng.exponential([[5], [40], [20]], (3, n))
    years *= np.exp(-1.5 * X["cea <$5$"].to_numpy())
    times = np.array([end, years, other])
    return X.assign(years=times.min(axis=0), cause=times.argmin(axis=0))


def study(cohort, **options):
    given = {"time": "years", "event": "cause", "unit": "years", "horizon": 5, "cause": 1}
    given |= {"predictors": [*cohort][:3], "effort": "quick", "progress": False}
    return cf.studies.survival_classes(cohort, **given | options)


def part(report, name):
    return next(each for each in report.sections[1].parts[1:] if getattr(each, "name", "") == name)


def test_the_planted_predictor_is_kept_and_holds_elsewhere():
    cohort = simulate(400, 0)
    report = study(cohort, external=simulate(400, 1).drop(columns="site"))
    tables, first = report.tables, "1: up to 3 years"
    assert [*tables["classes"].index] == [first, "2: 3 to 5 years", "3: over 5 years"]
    assert tables["classes"].loc[first, "n"] == len(cohort.query("cause == 1 and years <= 3"))
    assert tables["stability"].iloc[0].name == "cea <$5$"
    honest = tables["performance"].loc[("linear discriminant", first, "after")]
    assert honest["low"] > 0.75
    assert report.finding.index(f"{honest['value']:.2f}") < report.finding.index("paper's")
    assert tables["external"].loc[("linear discriminant", "after", first), "low"] > 0.75
    assert "which lacks site" in report.to_html()


def test_a_thin_class_is_joined_by_default_and_refused_if_asked_for():
    cohort = simulate(200, 0).query("not (3 < years <= 5 and cause == 1)")
    with pytest.raises(ValueError, match="Only 0 patients are known to be in class 2: 3 to 5"):
        study(cohort, cuts=[3, 5])
    report = study(cohort, predictors=["noise"])
    assert [*report.tables["classes"].index] == ["1: up to 5 years", "2: over 5 years"]
    assert "were joined" in report.sections[1].parts[0]
    assert "change" in report.tables["performance"].index.unique("stage")
    shown = part(report, "performance")
    assert shown.shown.shape[1] == 1
    assert "Screening changed none" in shown.note


@pytest.mark.parametrize("competing", [True, False])
def test_the_table_of_classes_says_where_deaths_of_other_causes_are(competing):
    cohort = simulate(200, 0)
    cohort = cohort if competing else cohort.replace({"cause": {2: 0}})
    table = part(study(cohort, predictors=["noise"]), "classes")
    assert ("another cause took first is in the last class" in table.note) == competing
    assert table.frame["n"].iloc[-1] == len(cohort.query("years > 5 or cause == 2"))

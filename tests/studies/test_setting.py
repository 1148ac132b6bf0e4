import warnings

import numpy as np
import pandas as pd
import pytest

import crc_fast as cf
from crc_fast.report import Report
from crc_fast.studies import sections
from crc_fast.studies.setting import prepare, studying

ASKED = {"predictors": ["age", "t", "nodes"], "horizon": 60}


def test_the_standard_columns_need_no_naming_and_convert(trial):
    setting = prepare(trial, **ASKED | {"horizon": 5}, unit="years", where="age >= 50 and t > 'T1'")
    eligible = trial.query("age >= 50 and extent > 1")
    np.testing.assert_allclose(setting.cohort.y["years"], eligible["os_days"] / 365.25)
    assert setting.cohort.flow["removed"].sum() == len(trial) - len(eligible)
    assert setting.when == "5 years"


def test_an_external_cohort_comes_to_the_same_unit_and_coding(trial):
    other = trial[600:].assign(t=trial["t"].astype(str).replace("T4", "pT4a"))
    named = {"external_time": "os_days", "external_event": "died", "external_unit": "days"}
    setting = prepare(trial[:600], **ASKED, external=other, **named)
    np.testing.assert_allclose(setting.external.y["months"], other["os_months"])
    assert setting.external.X["t"].dtype == setting.cohort.X["t"].dtype
    page = Report("", "", [sections.participants(setting), sections.methods(setting, "")]).to_html()
    assert "has 329 patients" in page
    assert "seed 0" in page


@pytest.mark.parametrize("cause", [1, 2])
def test_table_one_is_of_the_cause_and_compares_only_known_statuses(trial, cause):
    frame = trial.assign(cause=trial["died"] * (2 - trial["recurred"]))
    given = {"predictors": "age", "horizon": 60, "time": "os_months", "event": "cause"}

    def table(patients):
        section = sections.participants(prepare(patients, **given, cause=cause))
        return Report("", "", [section]).tables["table_one"]

    early = frame["os_months"] <= 60
    case, censored = early & (frame["cause"] == cause), early & (frame["cause"] == 0)
    assert {f"event (n = {case.sum()})", "censored earlier (n = 14)"} <= {*table(frame)}
    assert table(frame)[["p", "SMD"]].equals(table(frame[~censored])[["p", "SMD"]])


def test_a_study_warns_once_of_its_cohorts_and_never_of_its_folds(trial):
    other = trial[600:].assign(rx=trial["rx"].astype(str).replace("Obs", "none"))
    other.loc[other["os_months"].nlargest(3).index, "os_months"] = 101
    asked = {"predictors": ["rx"], "horizon": 100, "external": other}
    with (
        warnings.catch_warnings(record=True, action="always") as caught,
        studying(trial[:600], **asked) as setting,
    ):
        model = cf.linear.Cox().fit(setting.cohort.X, setting.cohort.y)
        cf.metrics.auc(setting.external.y, model.predict(setting.external.X), horizon=100)
    assert (
        [str(warning.message) for warning in caught]
        == setting.cautions
        == [
            "Only 3 external patients were followed to 100 months, which is too few.",
            "The external cohort has levels that training did not: 'none' in rx.",
        ]
    )


def test_an_untidy_column_matters_only_if_it_is_used(trial, tmp_path):
    cea = ["<0.5", *map(str, np.arange(928) / 10)]
    trial.assign(cea=cea).to_csv(path := tmp_path / "cohort.csv", index=False)
    assert len(prepare(path, **ASKED).cohort.y) == 929
    with pytest.raises(ValueError, match=r"<0\.5"):
        prepare(path, **ASKED, where="cea > 5")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"predictors": ["agee"]}, "Did you mean 'age'"),
        ({"predictors": ["id"]}, "identifies the patients"),
        ({"predictors": ["dfs_event"]}, "is an outcome"),
        ({"time": "os_day", "event": "died"}, "Did you mean 'os_days'"),
        ({"time": "os_days"}, "Name the follow-up time"),
        ({"time": "os_days", "event": "died", "horizon": 5}, "in its unit"),
        ({"horizon": 1826}, "past the end of follow-up"),
        ({"where": "Age > 50"}, "Did you mean 'age'"),
        ({"where": "age = 50"}, "age = 50"),
        ({"cause": 2}, "No patient has an event of cause 2"),
    ],
)
def test_mistakes(trial, options, message):
    with pytest.raises(ValueError, match=message):
        prepare(trial, **ASKED | options)


def test_shared_patients_are_found_with_or_without_identifiers(trial):
    barcodes = trial.assign(patient=[f"TCGA-AA-{k:04}" for k in trial.index]).drop(columns="id")
    anonymous = trial.drop(columns=["id", "patient"])
    for frame, overlap in (barcodes, 1), (trial, 10), (anonymous, 10):
        with pytest.raises(ValueError, match=rf"shares (about )?{overlap} patients"):
            prepare(frame[:600], **ASKED, external=frame[600 - overlap :])


def test_chance_likeness_is_no_overlap(trial):
    renumbered = trial[600:].assign(id=np.arange(329), patient=np.arange(329))
    assert len(prepare(trial[:600], **ASKED, external=renumbered).external.y) == 329
    first, second = (cf.datasets.simulate_registry(30_000, random_state=k) for k in (0, 1))
    setting = prepare(first, predictors=[*first.columns[:6]], horizon=60, external=second)
    pd.testing.assert_index_equal(setting.external.X.columns, setting.cohort.X.columns)

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import crc_fast as cf
from crc_fast.report import Figure
from crc_fast.studies.bart import protocol
from crc_fast.studies.bart.groups import strata
from crc_fast.studies.setting import prepare

QUICK = {"horizon": 60, "effort": "quick", "progress": False}


def scores(report, name="performance"):
    return report.tables[name]["value"].droplevel(0)


@pytest.fixture(scope="module")
def awkward(trial):
    """Odd names, a level with one patient, competing causes, and a lost predictor."""
    frame = trial.rename(columns={"nodes": "$nodes$ <5", "rx": "=arm"})
    frame["=arm"] = frame["=arm"].astype(str).mask(frame.index == 4, "rare")
    frame["cause"] = frame["os_event"] * (2 - frame["recurred"])
    first, second = frame[::2], frame[1::2].drop(columns=["age", "stage"])
    predictors = ["$nodes$ <5", "=arm", "age"]
    columns = {"time": "os_months", "event": "cause", "cause": 1}
    report = cf.studies.bart_risk(first, predictors=predictors, external=second, **columns, **QUICK)
    return report, first, second


def test_an_external_cohort_is_cut_at_the_frozen_risks(awkward):
    report, _, second = awkward
    groups = report.model.predict(second, unknown="age")
    assert report.tables["external_groups"]["patients"].tolist() == [*np.bincount(groups)[1:]]
    assert scores(report, "external_performance")["auc"] > 0.6
    assert report.tables["importance"].index[0] == "$nodes$ <5"


def test_only_the_papers_protocol_drops_censored_patients(awkward):
    report, first, _ = awkward
    censored = (first["os_event"] == 0) & (first["os_months"] < 60)
    assert report.tables["groups"]["patients"].sum() == len(first)
    assert (
        report.tables["paper_folds"]["patients"].sum() == len(first) - censored.sum() < len(first)
    )


def test_groups_are_compared_within_stage_with_and_without_the_predictors(awkward):
    ratios = awkward[0].tables["hazard_ratios_by_stage"].dropna(subset="hazard_ratio")
    assert {"trend", "trend, adjusted"} <= {*ratios["analysis"]}
    groups = awkward[0].tables["groups_by_stage"]
    adjusted = ratios.query("analysis == 'trend, adjusted'")["stage"]
    assert groups.groupby("stage")["events"].sum()[adjusted].min() >= 3 * 3
    n_drawn = sum(name.startswith("groups_in_stage") for name in awkward[0].figures)
    assert n_drawn == groups["stage"].nunique() - 1  # less the row for all
    assert not (groups["low"] == groups["high"]).any()


@pytest.mark.parametrize("times", [0, 1])
def test_the_selection_is_drawn_only_if_something_was_chosen(trial, monkeypatch, times):
    table = pd.DataFrame({"inclusion": 0.5, "times_selected": [times, 0]}, ["age", "sex"])
    table["selected"] = table["times_selected"] > 0
    monkeypatch.setattr(protocol, "selection_stability", lambda *_, **__: table)
    setting = prepare(trial, predictors=["age", "sex"], **QUICK)
    chosen, parts = protocol.select(setting, setting.cohort.X, trial["died"])
    assert chosen == (["age"] if times else ["age", "sex"])
    assert sum(isinstance(part, Figure) for part in parts) == times


def test_odd_names_are_drawn(awkward):
    for name in "partial_dependence", "shap", "importance":
        assert awkward[0].figures[name].png


def test_one_binary_predictor_makes_two_groups_and_a_seed_repeats(trial, tmp_path):
    frame = trial.loc[:300, ["node4", "os_months", "os_event"]]
    one = cf.studies.bart_risk(frame, predictors="node4", n_jobs=1, **QUICK)
    two = cf.studies.bart_risk(frame, predictors="node4", checkpoint=tmp_path, **QUICK)
    assert one.model.labels_ == ("low", "high")
    assert not {"selection", "stage_alone"} & {*one.tables}
    assert all(table.equals(two.tables[name]) for name, table in one.tables.items())


@pytest.mark.parametrize(
    ("stage", "message"), [("stge", "stage"), ("os_event", "an outcome"), ("m", "the same for all")]
)
def test_a_bad_stage_is_refused(trial, stage, message):
    with pytest.raises(ValueError, match=message):
        cf.studies.bart_risk(trial, predictors="age", stage=stage, **QUICK)


def test_strata_are_main_stages_if_two_are_common():
    stage = pd.Series(["IIA"] * 30 + ["IIIB"] * 30 + ["IIIC"] * 30 + ["IV", None])
    assert strata(stage).value_counts().to_dict() == {"III": 60, "II": 30}
    assert strata(stage[30:]).value_counts().to_dict() == {"IIIB": 30, "IIIC": 30}


@pytest.mark.filterwarnings("ignore:The external cohort has levels")
def test_the_pages_tcga_example(shared):
    page = (Path(__file__).parents[2] / "docs" / "bart-risk.md").read_text("utf-8")
    names = {"path": shared("data/tcga_coadread.csv"), "effort": "quick"}
    exec(re.search(r"(?s)```py\n(.*?)```", page)[1], names)
    assert names["within"].tables["groups"][["patients", "events"]].sum().tolist() == [412, 75]
    # scikit-survival's Cox model has a C of 0.70 in these patients, and 0.71 from the trial.
    assert scores(names["within"])["c_index"] == pytest.approx(0.70, abs=0.04)
    assert scores(names["across"], "external_performance")["c_index"] == pytest.approx(
        0.71, abs=0.03
    )

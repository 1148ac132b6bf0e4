import pandas as pd
import pytest
from numpy import nan

from crc_fast.clinical import analysable, blank_endpoints, contradictions, exclude

COHORT = pd.DataFrame(
    {
        "patient": [*"abcdefgh"],
        "age": [12, 50, 60, 70, nan, 55, 65, 75],
        "time": [nan, 5, nan, -1, 30, 6, 4, 20],
        "status": ["Dead", None, "Dead", "Alive", "Alive", "Dead", "Alive", "Dead"],
    }
)


def test_each_row_is_counted_under_its_first_reason():
    rules = {"child": lambda frame: frame["age"] < 18}
    patients, y, flow = analysable(
        COHORT, "time", "status", unit="months", exclusions=rules, required="age", landmark=6
    )
    assert list(flow.itertuples(name=None)) == [
        ("all rows", 0, 8),
        ("child", 1, 7),
        ("status is blank", 1, 6),
        ("time is blank", 1, 5),
        ("time is negative", 1, 4),
        ("age is blank", 1, 3),
        ("event by the landmark of 6", 1, 2),
        ("censored by the landmark of 6", 1, 1),
    ]
    assert (patients["patient"].tolist(), y["months"].tolist()) == (["h"], [14])
    assert y.row_labels.equals(patients.index)
    assert not COHORT.attrs


def test_the_flow_continues_the_readers_and_notices_a_filter():
    frame = COHORT.copy()
    frame.attrs["flow"] = [("second diagnoses", 2, 8)]
    flow = exclude(frame[:5], {"old": frame["age"][:5] > 65}).flow
    assert flow.to_numpy().tolist() == [[0, 10], [2, 8], [3, 5], [1, 4]]
    assert flow.index[2] == "removed with no reason given"


def test_r_coding_is_judged_before_the_exclusions():
    frame = pd.DataFrame({"time": [1, 8, 9], "event": [0, 1, 2]})
    for options in ({"landmark": 2}, {"exclusions": {"early": frame["time"] < 2}}):
        assert analysable(frame, "time", "event", **options).y["event"].tolist() == [1, 2]
    with pytest.raises(ValueError, match="only 1 and 2"):
        analysable(frame.assign(event=[nan, 1, 2]), "time", "event")
    with pytest.raises(ValueError, match="only 1 and 2"):
        analysable(frame[1:], "time", "event", exclusions={"late": [False, True]})


@pytest.mark.parametrize(
    ("frame", "options", "message"),
    [
        (COHORT.assign(patient="a"), {}, "Patients 'a' have more than one row"),
        (COHORT, {"exclusions": {"old": COHORT["age"]}}, "True or False"),
        (COHORT, {"exclusions": {"old": COHORT["age"].astype("Int64") > 9}}, "fillna"),
        (COHORT, {"exclusions": {"old": COHORT["age"][::-1] > 9}}, "different indexes"),
        (COHORT, {"required": "aeg"}, "Did you mean 'age'"),
        (COHORT, {"landmark": 365}, "landmark, 365, is past"),
        (COHORT[:3], {}, "No patient is left"),
    ],
)
def test_refusals(frame, options, message):
    with pytest.raises(ValueError, match=message):
        analysable(frame, "time", "status", **options)


def test_blanks_among_the_living_and_the_dead():
    found = blank_endpoints(COHORT, "time", died="status").loc["time"]
    assert found.to_numpy().tolist() == [[3, 0, 0], [4, 2, 0.5], [1, 0, 0]]
    standard = COHORT.rename(columns={"time": "os_months", "status": "os_event"})
    assert blank_endpoints(standard).loc["os", "blank"].tolist() == [0, 2, 1]


@pytest.mark.parametrize(
    ("fault", "problem", "values"),
    [
        ({"nodes_positive": 13}, "more positive than examined nodes", "nodes_positive 13, nodes_e"),
        ({"os_months": -2, "dfs_months": -2}, "death before diagnosis", "os_months -2"),
        ({"dfs_months": -1.5}, "negative time", "dfs_months -1.5"),
        ({"dfs_months": 31}, "time after death or last contact", "dfs_months 31, os_months 30"),
        ({"n": "pN0"}, "N0 with positive nodes", "n pN0"),
        ({"nodes_positive": 0}, "N1a to N2 with no positive node", "n N1b"),
        ({"m": "M1a"}, "M1 below stage IV", "m M1a, stage IIIB"),
        ({"stage": "IVA"}, "M0 in stage IV", "m M0"),
        ({"age": 999}, "age is not from 0 to 120", "age 999"),
        ({"os_event": 0, "dss_event": 1}, "alive, with a cause of death", "os_event 0"),
    ],
)
def test_contradictions(fault, problem, values):
    sound = {"patient": "007", "age": 60, "n": "N1b", "m": "M0", "stage": "IIIB"}
    sound |= {"nodes_positive": 2, "nodes_examined": 12, "os_months": 30, "os_event": 1}
    sound |= {"dfs_months": 9, "dfs_event": 1}
    found = contradictions(pd.DataFrame([sound, sound | {"patient": "008"} | fault]))
    assert found[["patient", "problem"]].to_numpy().tolist() == [["008", problem]]
    assert found.loc[1, "values"].startswith(values)


def test_a_repeated_patient(trial):
    assert contradictions(trial).empty
    assert contradictions(trial.iloc[[0, 1, 0]])["patient"].tolist() == [1, 1]

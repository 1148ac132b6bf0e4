from datetime import date

import numpy as np
import pandas as pd
import pytest
from numpy import nan
from numpy.testing import assert_allclose

import crc_fast as cf
from crc_fast.clinical import derive_endpoints, status_at, time_between


@pytest.mark.parametrize("dtype", [object, "category", "string"])
@pytest.mark.parametrize(
    "words",
    [
        ["Alive", " DEAD "],
        ["no", "Yes"],
        ["0:LIVING", "1:DECEASED"],
        ["0:ALIVE OR DEAD TUMOR FREE", "1:DEAD WITH TUMOR"],
        ["DiseaseFree", "Recurred/Progressed"],
        [False, True],
        ["0", "1.0"],
    ],
)
def test_status_words(words, dtype):
    assert cf.outcome([3, 4], pd.Series(words, dtype=dtype)).tolist() == [(False, 3), (True, 4)]


@pytest.mark.parametrize(
    ("event", "message"),
    [
        (["Alive", "Deda"], "'Deda', which is no known status"),
        (["1:Alive", "2:Dead"], "'1:Alive', '2:Dead'"),
        (["Dead", "Recurred"], "more than one kind of event"),
        (["Dead", "Unknown"], "missing .* position 1"),
        ([1, 2], "subtract 1 .* competing=True"),
        (["1", "2"], "subtract 1"),
    ],
)
def test_a_doubtful_status_is_refused(event, message):
    with pytest.raises(ValueError, match=message):
        cf.outcome([3, 4], event)


def test_two_causes_and_nobody_censored():
    assert cf.outcome([3, 4], [1, 2], competing=True)["event"].tolist() == [1, 2]


def test_a_level_that_no_patient_has_is_not_read():
    event = pd.Categorical(["Dead", "Alive"], ["Alive", "Dead", "Emigrated"])
    assert cf.outcome([3, 4], event)["event"].tolist() == [True, False]


def test_time_between_dates():
    assert time_between(["03/04/2020"], ["23/04/2020"], "days").tolist() == [20]
    assert time_between(["03/04/2020"], ["04/23/2020"], "days").tolist() == [50]
    start = pd.Series([date(2020, 1, 1), None], index=[7, 8])
    end = pd.to_datetime(["2024-01-01 23:00"] * 2).tz_localize("America/New_York")
    expected = pd.Series([4, nan], [7, 8], name="years")
    pd.testing.assert_series_equal(time_between(start, end.array, "years"), expected)
    with pytest.raises(ValueError, match=r"'03/04/2020'.*dayfirst=True"):
        time_between(["03/04/2020"], ["05/04/2020"], "days")
    assert time_between(["03/04/2020"], ["05/04/2020"], "days", dayfirst=True).tolist() == [2]
    with pytest.raises(ValueError, match=r"must hold dates.*43831"):
        time_between([43831], ["2021-01-01"], "days")


def test_endpoints_worked_out_on_paper():
    rows = [  # seen, death, cancer, recurrence, metastasis, second; then os, dss, dfs, rfs, mfs
        ([50, nan, None, nan, nan, nan], [50, 0, 50, 0, 50, 0, 50, 0, 50, 0]),
        ([20, 30, "yes", 10, 15, nan], [30, 1, 30, 1, 10, 1, 10, 1, 15, 1]),
        ([20, 30, "no", nan, nan, nan], [30, 1, 30, 2, 30, 1, 30, 2, 30, 2]),
        ([20, 30, None, nan, 30, nan], [30, 1, 30, nan, 30, 1, 30, 1, 30, 1]),
        ([40, nan, "no", 25, nan, 5], [40, 0, 40, 0, 5, 1, 25, 1, 40, 0]),
    ]
    names = ["last_seen", "death", "died_of_cancer", "recurrence", "metastasis", "second_cancer"]
    frame = pd.DataFrame([given for given, _ in rows], columns=names)
    found = derive_endpoints(frame, unit="months", **{name: name for name in names})
    assert found.columns[6::2].str[:-7].tolist() == ["os", "dss", "dfs", "rfs", "mfs"]
    assert_allclose(found.iloc[:, 6:], [expected for _, expected in rows])


def test_what_is_unknown_stays_unknown():
    frame = pd.DataFrame(
        {
            "start": ["2020-01-01", "2020-01-01", None, "2020-01-01"],
            "last_seen": "2024-01-01",
            "death": [None, None, "2024-01-01", None],
            "died": ["Dead", "Alive", None, "Alive"],
            "recurrence": nan,
            "recurred": ["no", None, "no", "yes"],
        }
    )
    options = {name: name for name in frame}
    found = derive_endpoints(frame, **options)
    expected = [[nan, 1, nan, 1], [48, 0, nan, nan], [nan, 1, nan, 1], [48, 0, nan, 1]]
    assert_allclose(found[["os_months", "os_event", "dfs_months", "dfs_event"]], expected)
    with pytest.raises(ValueError, match="for the living: patients 'c'"):
        derive_endpoints(frame.assign(died="Alive", patient=[*"abcd"]), **options)
    with pytest.raises(ValueError, match="subtract 1"):
        derive_endpoints(frame.assign(died=[1, 2, 2, 1]), **options)


def test_the_trial_has_its_own_endpoints(trial):
    columns = {"recurrence": "recurrence_days", "recurred": "recurred", "died": "died"}
    found = derive_endpoints(trial, unit="days", last_seen="os_days", **columns)
    standard = ["os_months", "os_event", "dfs_months", "dfs_event"]
    assert_allclose(found[standard], trial[standard])
    assert np.bincount(found["rfs_event"].astype(int)).tolist() == [423, 468, 38]


def test_status_at_a_horizon():
    y = cf.outcome(pd.Series([2, 2, 2, 5, 5, 6], [*"abcdef"]), [0, 1, 2, 0, 1, 1])
    expected = ["unknown", "event", "competing event", "event-free", "event", "event-free"]
    assert status_at(y, 5).to_dict() == dict(zip("abcdef", expected, strict=True))
    with pytest.raises(ValueError, match="past the end of follow-up"):
        status_at(y, 60)

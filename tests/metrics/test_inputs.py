"""The faults that other packages have had, and the errors that bad input gets."""

import numpy as np
import pandas as pd
import pytest

import crc_fast as cf
from crc_fast.metrics import FewPatientsWarning

Y, SCORE = np.array([0, 1] * 20), np.linspace(0, 1, 40)
SURVIVAL = cf.outcome(np.arange(40), Y, "months")


def test_a_low_auc_is_not_flipped():
    assert cf.auc([1, 1, 0, 0], [1, 3, 2, 4]).value == 0.25


def test_five_million_rows_do_not_overflow():
    n = 5_000_000
    rows = np.arange(n)
    assert cf.auc(rows % 2, rows).value == pytest.approx(0.5 + 1 / n, abs=1e-12)
    found = cf.c_index(cf.outcome(rows, np.ones(n, bool)), rows < n // 2)
    assert found.value == pytest.approx(0.5 + n / (n - 1) / 4, abs=1e-12)


def test_only_equal_scores_tie_and_infinite_ones_rank():
    assert cf.auc([0, 1], [0.3, np.nextafter(0.3, 1)]).value == 1
    assert cf.auc([0, 0, 1, 1], [-np.inf, np.inf, 0, np.inf]).value == 0.625
    assert cf.c_index(cf.outcome([0, 0, 1], [1, 0, 0]), [np.inf, 1e308, -np.inf]).value == 1


def test_an_ordered_categorical_is_a_score():
    stage = pd.Categorical(["IV", "I", "IX"], ["I", "IV", "V", "IX"], ordered=True)
    assert cf.c_index(cf.outcome([2, 3, 1], [1, 1, 1]), stage).value == 1


@pytest.mark.filterwarnings("ignore::crc_fast.metrics.FewPatientsWarning")
def test_three_cases_in_all():
    case = np.isin(np.arange(40), [10, 25, 30])
    y, options = cf.outcome(np.where(case, 1, 2), case), {"n_boot": 2000, "random_state": 0}
    for found in (
        cf.auc(case, SCORE, **options),
        cf.c_index(y, SCORE, **options),
        cf.auc(y, SCORE, horizon=1, **options),
    ):
        assert 0 < found.low < found.value < found.high < 1


def test_follow_up_that_stops_at_the_horizon():
    y = cf.outcome(np.where(Y, 30, 60), Y)
    assert cf.auc(y, SCORE, horizon=60).value == cf.auc(Y, SCORE).value
    assert cf.brier(y, SCORE, horizon=60).value == pytest.approx(cf.brier(Y, SCORE).value)


def test_a_horizon_reports_its_support_and_warns_when_it_is_thin():
    found = cf.auc(SURVIVAL, SCORE, horizon=25)
    assert (found.n_events, found.n_at_risk) == (13, 15)
    with pytest.warns(FewPatientsWarning, match="18 events, and 4 patients remain"):
        cf.brier(SURVIVAL, SCORE, horizon=35)
    with pytest.warns(FewPatientsWarning, match="18 events, and 5 patients remain"):
        cf.metrics.kaplan_meier(SURVIVAL).at(35)


def test_an_outcome_notices_a_score_in_another_order():
    y, score = cf.outcome(pd.Series(np.arange(40)), Y), pd.Series(SCORE)
    rows = np.random.default_rng(0).permutation(40)
    assert cf.c_index(y[rows], score[rows]).value == cf.c_index(SURVIVAL, SCORE).value
    assert type(y["time"]) is np.ndarray
    with pytest.raises(ValueError, match="in another order"):
        cf.c_index(y, score[rows])


def test_one_survivor_among_many_censored_at_the_horizon():
    y = cf.outcome(np.where(Y, 30, 60) + (np.arange(40) == 0), Y)
    with pytest.warns(FewPatientsWarning, match="1 patients remain"):
        found = cf.brier(y, np.full(40, 0.1), horizon=60, n_boot=500, random_state=0)
    assert found.high < 0.7  # a replicate of cases alone would give 0.81


def test_thresholds_on_categoricals_are_in_their_own_terms():
    numbers = np.arange(40) % 4 + 1
    expected = cf.metrics.at_cutoff(Y, numbers, 3).sensitivity
    levels = pd.Categorical(numbers, ordered=True)
    assert cf.metrics.at_cutoff(Y, levels, 3).sensitivity == expected
    assert (
        cf.metrics.at_cutoff(Y, levels.rename_categories("T{}".format), "T3").sensitivity
        == expected
    )


def test_a_frame_of_scores_goes_by_its_labels():
    assert cf.auc(Y, pd.DataFrame({1: SCORE, 0: -SCORE})) == cf.auc(Y, SCORE)


def test_equal_scores_do_not_differ():
    assert cf.compare(cf.c_index, SURVIVAL, SCORE, SCORE).p_value == 1


def test_a_constant_risk_has_no_slope():
    found = cf.metrics.calibration(Y, np.full(40, 0.4))
    assert np.isnan(found.slope.value)
    assert (found.ici, found.observed_expected.value) == pytest.approx((0.1, 1.25))


def test_outcomes():
    assert SURVIVAL[3:9].dtype == [("event", bool), ("months", float)]
    assert cf.outcome(pd.Series([0, 2], name="days"), [0, 2]).dtype == [
        ("event", "i1"),
        ("time", float),
    ]
    foreign = SURVIVAL.astype([("fstat", bool), ("lenfol", np.float32)])
    assert cf.c_index(foreign, SCORE) == cf.c_index(SURVIVAL, SCORE)
    with pytest.raises(ValueError, match="competing=True"):
        cf.outcome([1, 2], [1, 2])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: cf.auc(pd.Series(Y), pd.Series(SCORE)[::-1]), "different indexes"),
        (lambda: cf.outcome(pd.Series(SCORE), pd.Series(Y)[::-1]), "different indexes"),
        (lambda: cf.auc(Y, np.append(SCORE[1:], np.nan)), "score is missing .* position 39"),
        (lambda: cf.auc(Y, SCORE[1:]), "y has 40, score has 39"),
        (lambda: cf.auc([], []), "one value a patient"),
        (lambda: cf.auc(Y * 0, SCORE), "only one class"),
        (lambda: cf.auc(Y, SCORE, sample_weight=Y), "one class only"),
        (lambda: cf.auc(np.where(Y, "dead", "living"), SCORE), "which class is the case"),
        (lambda: cf.auc(["No", "Yes", "yes"], [1, 2, 3], target="Yes"), "more than one way"),
        (lambda: cf.auc(["No", "Yes", " "], [1, 2, 3], target="Yes"), "y is blank"),
        (lambda: cf.auc(Y, pd.DataFrame({"age": Y, "risk": Y})), "Pass one column"),
        (lambda: cf.auc(Y, SCORE, horizon=5), "need a survival outcome"),
        (lambda: cf.auc(SURVIVAL, SCORE), "needs horizon="),
        (lambda: cf.auc(SURVIVAL, SCORE, horizon=1826), "past the end of follow-up at 39 months"),
        (lambda: cf.auc(SURVIVAL, SCORE, horizon=0.5), "no event by the horizon"),
        (lambda: cf.auc(Y, SCORE, nboot=5), "Did you mean 'n_boot'"),
        (lambda: cf.auc(Y, SCORE, interval="bca"), "Pass n_boot"),
        (lambda: cf.auc(Y, SCORE, cluster=Y * 0), "at least two"),
        (lambda: cf.brier(Y, 100 * SCORE), "probabilities from 0 to 1, but runs from 0 to 100"),
        (lambda: cf.c_index(Y, SCORE), "needs a survival outcome"),
        (lambda: cf.c_index(SURVIVAL, SCORE, cause=2), "the causes are 1"),
        (lambda: cf.c_index(cf.outcome([1, 2], [0, 1]), [1, 2]), "no usable pair"),
        (lambda: cf.outcome([1, -3], [0, 1]), r"time is negative \(-3\)"),
        (lambda: cf.outcome([1, None], [0, 1]), "time is missing"),
        (
            lambda: cf.outcome([1, 2], ["Deda", "Alive"]),
            "'event' has 'Deda', which is no known status",
        ),
        (lambda: cf.outcome([0, 1], [3.5, 60]), r"The order is outcome\(time, event\)"),
        (lambda: cf.outcome(pd.to_timedelta([1, 2], "D"), [0, 1]), "holds timedelta"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()

"""Against R (survival 3.8, pROC 1.19, compareC 1.3, riskRegression 2022.11), and against papers."""

import numpy as np
import pytest
from lifelines import KaplanMeierFitter
from lifelines.utils import concordance_index
from scipy.special import expit, logit
from scipy.stats import binomtest
from sklearn import metrics as sklearn_metrics
from sklearn.linear_model import LogisticRegression

import crc_fast as cf

HORIZON = 2555


@pytest.fixture(scope="module")
def d(trial):
    d = trial.dropna(subset=["nodes", "differ"])
    d = d.assign(a=d["nodes"], b=d["nodes"] / 4 + d["extent"] + d["age"] / 64)
    return d.assign(risk=expit((d["b"] - 5) / 2))


@pytest.fixture(scope="module")
def death(d):
    return cf.outcome(d["os_days"], d["died"], "days")


@pytest.fixture(scope="module")
def recurrence(d):
    return cf.outcome(d["recurrence_days"], np.where(d["recurred"], 1, 2 * d["died"]), "days")


def agrees(estimate, value, se):
    assert estimate.value == pytest.approx(value, abs=1e-9)
    assert estimate.se == pytest.approx(se, abs=1e-6)


@pytest.mark.parametrize(
    ("score", "options", "value", "se"),
    [
        ("a", {}, 0.636771698247108, 0.0134201729059608),
        ("b", {}, 0.661122347597757, 0.0129684429772059),
        ("b", {"horizon": HORIZON}, 0.661532064017856, 0.0129887701279182),
        ("b", {"horizon": HORIZON, "weighting": "uno"}, 0.657992140682468, 0.0130270210506263),
    ],
)
def test_c_index_as_survival(d, death, score, options, value, se):
    agrees(cf.c_index(death, d[score], **options), value, se)


def test_c_index_as_lifelines(d, death):
    expected = concordance_index(d["os_days"], -d["a"], d["died"])
    assert cf.c_index(death, d["a"]).value == pytest.approx(expected, abs=1e-12)


def test_c_index_worked_on_paper():
    assert cf.c_index(cf.outcome([1, 2, 2, 2, 3], [1, 1, 1, 0, 0]), [5, 4, 1, 3, 2]).value == 0.75


def test_kang_as_comparec(d, death):
    difference = cf.compare(cf.c_index, death, d["a"], d["b"])
    agrees(difference, -0.0243506493506493, 0.00879031172312242)
    assert difference.p_value == pytest.approx(0.00560272077212787, rel=1e-8)
    jackknife = cf.compare("c_index", death, d["a"], d["b"], cluster=d["id"])
    agrees(jackknife, -0.0243506493506493, 0.00879780180287652)


def test_delong_as_proc(d):
    agrees(cf.auc(d["died"], d["a"]), 0.660881486747233, 0.0179083151324231)
    agrees(b := cf.auc(d["died"], d["b"]), 0.686049050472225, 0.0176785617232278)
    assert (b.low, b.high) == pytest.approx((0.65139970619623, 0.72069839474822), abs=1e-9)
    p = cf.compare(cf.auc, d["died"], d["a"], d["b"]).p_value
    assert p == pytest.approx(0.0346365746032657, rel=1e-8)


def test_youden_as_proc(d):
    best = cf.metrics.youden(d["died"], d["b"], random_state=0)
    found = best.threshold.value, best.specificity.value, best.sensitivity.value
    assert found == pytest.approx((4.5078125, 0.626637554585153, 0.648837209302326), abs=1e-12)
    assert 4 < best.threshold.low < best.threshold.value < best.threshold.high < 5.5
    positive, died = d["b"] >= 4.5078125, d["died"] == 1
    for estimate, right in [
        (best.ppv, died[positive]),
        (best.npv, ~died[~positive]),
        (best.accuracy, died == positive),
    ]:
        test = binomtest(int(right.sum()), right.size)
        expected = test.statistic, *test.proportion_ci(method="wilson")
        assert (estimate.value, estimate.low, estimate.high) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(
    ("survivors", "deaths", "expected"),
    [
        ([634, 115, 71, 51], [4, 6, 12, 23], (0.875, 0.823, 0.926)),
        ([594, 130, 66, 52], [10, 6, 17, 29], (0.832, 0.777, 0.888)),
    ],
)
def test_the_risk_rule_papers_table_2(survivors, deaths, expected):
    found = cf.auc([0] * 4 + [1] * 4, [1, 2, 3, 4] * 2, sample_weight=survivors + deaths)
    assert (found.value, found.low, found.high) == pytest.approx(expected, abs=5e-4)


@pytest.mark.parametrize(
    ("name", "auc", "brier", "null"),
    [
        (
            "death",
            (0.708351422687519, 0.0258090694232793),
            (0.224590396948324, 0.00510437433632724),
            0.249998620965448,
        ),
        (
            "recurrence",
            (0.679239040994363, 0.0261536967690196),
            (0.230337423352796, 0.00508845994962246),
            0.249969050863515,
        ),
    ],
)
def test_at_a_horizon_as_riskregression(request, d, name, auc, brier, null):
    y = request.getfixturevalue(name)
    agrees(cf.auc(y, d["risk"], horizon=HORIZON), *auc)
    agrees(cf.brier(y, d["risk"], horizon=HORIZON), *brier)
    scaled = cf.brier(y, d["risk"], horizon=HORIZON, scaled=True)
    assert scaled.value == pytest.approx(1 - brier[0] / null, abs=1e-9)


def test_aalen_johansen_as_survival(d, recurrence):
    first, second = (
        cf.metrics.cumulative_incidence(recurrence, cause=k).at(HORIZON) for k in (1, 2)
    )
    agrees(first, 0.505563194809239, 0.0169694707352485)
    agrees(second, 0.0445893411916682, 0.00766163673495812)
    assert first.n_events == ((d["recurrence_days"] <= HORIZON) & d["recurred"]).sum()
    assert first.n_at_risk == (d["recurrence_days"] >= HORIZON).sum()
    free = cf.metrics.kaplan_meier(recurrence).at(HORIZON)
    assert first.value + second.value + free.value == pytest.approx(1)
    assert cf.metrics.kaplan_meier(recurrence, cause=1).kind == "net survival"


def test_kaplan_meier_as_lifelines(d, death):
    table, fit = (
        cf.metrics.kaplan_meier(death).table,
        KaplanMeierFitter().fit(d["os_days"], d["died"]),
    )
    np.testing.assert_allclose(table["value"], fit.survival_function_.iloc[:, 0])
    np.testing.assert_allclose(table[["low", "high"]], fit.confidence_interval_)
    np.testing.assert_array_equal(table["at_risk"], fit.event_table["at_risk"])


def test_roc_curve_and_brier_as_scikit_learn(d):
    false, true, _ = sklearn_metrics.roc_curve(d["died"], d["a"], drop_intermediate=False)
    curve = cf.metrics.roc_curve(d["died"], d["a"])
    np.testing.assert_allclose(
        curve[["specificity", "sensitivity"]].T, [1 - false, true], atol=1e-12
    )
    expected = sklearn_metrics.brier_score_loss(d["died"], d["risk"])
    assert cf.brier(d["died"], d["risk"]).value == pytest.approx(expected)


def test_one_class_against_the_rest(d):
    scores = np.random.default_rng(0).dirichlet([1, 1, 1], len(d))
    expected = sklearn_metrics.roc_auc_score(d["rx"], scores, multi_class="ovr", average=None)
    found = [cf.auc(d["rx"], scores, target=arm).value for arm in ("Lev", "Lev+5FU", "Obs")]
    assert found == pytest.approx(expected)


def test_integrated_brier_as_scikit_survival(d):
    """Version 0.28 weighs a case by G(t), so no censoring is tied with a death here."""
    y, times = (
        cf.outcome(d["os_days"] + (1 - d["died"]) / 2, d["died"]),
        np.array([400, 1000, 1900, 2555]),
    )
    found = cf.metrics.integrated_brier(y, np.outer(d["risk"], times / HORIZON), times)
    assert found.value == pytest.approx(0.20638863181748482, abs=1e-9)


def test_calibration_as_r(d):
    """glm with the sandwich error, splines::ns, and the Hosmer–Lemeshow sum, in R 4."""
    found = cf.metrics.calibration(d["died"], d["risk"], in_sample=True)
    fit = LogisticRegression(C=np.inf, tol=1e-10).fit(logit(d[["risk"]]), d["died"])
    assert found.slope.value == pytest.approx(fit.coef_[0, 0], abs=1e-6)
    assert found.observed_expected.value == pytest.approx(d["died"].sum() / d["risk"].sum())
    assert (found.slope.se, found.ici, *found.hosmer_lemeshow) == pytest.approx(
        (0.1896255392, 0.05018256287, 29.01635944, 8, 3.150087263e-4), rel=1e-6
    )


def test_net_benefit(d, death):
    curve = cf.metrics.decision_curve(d["died"], d["risk"], thresholds=[0.2, 0.5]).iloc[1]
    treated = d["died"][d["risk"] >= 0.5]
    assert curve["net_benefit"] == pytest.approx((treated.sum() - (1 - treated).sum()) / len(d))
    assert curve["treat_all"] == pytest.approx(2 * d["died"].mean() - 1)
    everyone = cf.metrics.decision_curve(death, d["risk"], horizon=HORIZON).iloc[0]
    risk = 1 - cf.metrics.kaplan_meier(death).at(HORIZON).value
    assert everyone["net_benefit"] == pytest.approx(risk - (1 - risk) / 99)

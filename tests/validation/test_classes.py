import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LassoLars, Ridge, RidgeClassifier
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline

import crc_fast as cf
from crc_fast import validation as v
from crc_fast.linear import Cox, Logistic, paths


def cohort(n, seed=0):
    """About half are censored before five years. The true classes come last."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n, 4)), columns=["x", "a", "b", "c"])
    X["site"] = rng.choice(["left", "rectum", "right"], n)
    time = rng.exponential(6 * np.exp(-X["x"] - (X["site"] == "right")))
    end = rng.uniform(0, 8, n)
    y = cf.outcome(np.minimum(time, end), time <= end, "years")
    return X, y, np.searchsorted([3, 5], time)


X, Y, TRUE = cohort(6000)
SHARES = np.bincount(TRUE) / TRUE.size


def test_classes_by_hand():
    y = cf.outcome(
        [1, 3, 4, 5, 6, 2, 4, 5, 6, 2] * 10, [1, 1, 1, 1, 1, 0, 0, 0, 0, 2] * 10, "years"
    )
    classes = v.survival_class(y)
    assert classes.cat.codes[:10].tolist() == [0, 0, 1, 1, 2, -1, -1, 2, 2, 2]
    assert [*classes.cat.categories] == ["1: up to 3 years", "2: 3 to 5 years", "3: over 5 years"]


@pytest.mark.parametrize(
    ("cuts", "message"), [(None, "no unit"), ([5, 3], "rising"), ([3, 50], "past the end")]
)
def test_bad_cuts(cuts, message):
    with pytest.raises(ValueError, match=message):
        v.survival_class(cf.outcome(Y["years"], Y["event"]), cuts=cuts)


def test_shares_are_those_of_kaplan_meier():
    curve = pytest.importorskip("lifelines").KaplanMeierFitter().fit(Y["years"], Y["event"])
    assert_allclose(v.class_shares(Y)["share"], -np.diff([1, *curve.predict([3, 5]), 0]))


@pytest.mark.parametrize(
    "model",
    [
        Logistic(),
        Cox(),
        cf.BARTSurvival(n_trees=10, n_burn=100, n_draws=50, n_chains=1),
        make_pipeline(v.preprocess(), LinearDiscriminantAnalysis()),
        v.Oversampled(Logistic()),
    ],
)
def test_probabilities_recover_the_true_shares(model):
    fitted = v.SurvivalClasses(model, random_state=0).fit(X, Y)
    assert_allclose((chances := fitted.predict_proba(X)).mean(axis=0), SHARES, atol=0.02)
    assert_allclose(fitted.predict_risk(X, 5), 1 - chances[:, 2])


def test_dropping_the_censored_is_biased():
    chances = v.SurvivalClasses(Logistic(), censored="drop").fit(X, Y).predict_proba(X)
    assert chances[:, 0].mean() > SHARES[0] + 0.08


def test_class_auc_recovers_that_without_censoring():
    chances = v.class_probabilities(Cox().fit(X, Y), X)
    truth = [roc_auc_score(k == TRUE, chances.iloc[:, k]) for k in range(3)]
    assert_allclose(v.class_auc(Y, chances)["value"], truth, atol=0.025)
    complete = cf.outcome(2.0 * TRUE + 2, np.ones(TRUE.size), "years")
    for censored in ("weight", "drop"):
        assert_allclose(v.class_auc(complete, chances, censored=censored)["value"], truth)


def test_penalised_fits_match_scikit_learn():
    data = X[["x", "a", "b", "c"]].assign(y=TRUE)[:200]
    data = ((data - data.mean()) / data.std(ddof=0)).to_numpy()
    gram, owner, given = data.T @ data / 200, np.arange(4), (data[:, :4], data[:, 4])
    lasso = LassoLars(paths.LASSOS[25]).fit(*given).coef_
    assert_allclose(paths.lasso_fits(gram, owner)[25], lasso, atol=1e-4)
    assert_allclose(paths.ridge_fits(gram, owner)[-1], Ridge(200e-4).fit(*given).coef_)


def test_screening_keeps_the_signal_whole_and_the_forced():
    screen = v.Screen(methods="lasso_cv", force="c", random_state=0).fit(X, Y)
    assert screen.selected_ == ["c", "x", "site"]
    pd.testing.assert_frame_equal(screen.transform(X), X[["x", "c", "site"]])
    screen = v.Screen(random_state=0).fit(X, TRUE)
    assert screen.method_ == screen.errors_["mse"].idxmin()
    assert screen.errors_["mse"].min() == pytest.approx(
        cf.linear.best_subsets(X, TRUE)["rss"][2] / len(X), rel=0.01
    )


def test_screening_noise_earns_nothing():
    noise = np.random.default_rng(0).normal(size=(150, 60))
    screen = v.Screen(methods=["ridge", "lasso"], random_state=0).fit(noise, TRUE[:150])
    assert screen.errors_["mse"].min() > 0.97 * TRUE[:150].var()
    assert screen.transform(noise).shape[1] >= 1


def test_everything_composes_with_validate():
    model = make_pipeline(v.Screen(), v.SurvivalClasses(v.Oversampled(Logistic())))
    scores = cf.validate(model, X[:900], Y[:900], horizon=[3, 5], cv=3, random_state=0).scores
    assert (scores.loc["auc", "value"] > 0.75).all()
    assert_allclose(scores.loc["observed_expected", "value"], 1, atol=0.08)


class Recorder(Logistic):
    def fit(self, X, y, sample_weight=None):
        self.seen_ = X, y
        return super().fit(X, y, sample_weight)


def test_made_up_patients_resemble_their_class():
    frame = X.assign(x=X["x"].round(1), a=X["a"].where(X["b"] < 1))
    seen, y = v.Oversampled(Recorder(), random_state=0).fit(frame, TRUE).model_.seen_
    assert np.ptp(np.bincount(y)) == 0
    made, real = seen[len(X) :][y[len(X) :] == 1], frame[TRUE == 1]
    assert made["x"].isin(frame["x"]).all()
    assert made["b"].isin(real["b"]).mean() < 0.5
    assert_allclose(made["x"].agg(["mean", "std"]), real["x"].agg(["mean", "std"]), atol=0.05)
    assert made["a"].isna().mean() == pytest.approx(real["a"].isna().mean(), abs=0.03)


LINEAR = {"linear": make_pipeline(v.preprocess(), RidgeClassifier(1e-6))}


def test_one_split_is_what_a_user_would_get_by_hand():
    options = {"cv": "splits", "n_repeats": 1, "test_size": 0.3, "random_state": 0}
    result = v.compare_screening(LINEAR, X, Y, screen="a", **options)
    ((train, test),) = result.splits
    model = v.SurvivalClasses(LINEAR["linear"]).fit(X.iloc[train], Y[train])
    expected = v.class_auc(Y[test], model.class_scores(X.iloc[test]))
    before, after, change = (
        result.scores.xs(s, level="stage") for s in ("before", "after", "change")
    )
    assert_allclose(before["value"], expected["value"])
    assert_allclose(before["se"], expected["se"], rtol=0.2)
    assert_allclose(change["value"], after["value"] - before["value"])
    curves = result.curves.query("stage == 'before' and set == 'held_out'").groupby("class")
    areas = [
        ((c["sensitivity"].rolling(2).mean()) * -c["specificity"].diff()).sum() for _, c in curves
    ]
    assert_allclose(areas, expected["value"])


@pytest.mark.parametrize("options", [{"cv": 3}, {"cv": "bootstrap", "n_repeats": 3}])
def test_screening_is_repeated_in_each_split_whatever_the_threads(options):
    one, two = (
        v.compare_screening(LINEAR, X[:1500], Y[:1500], random_state=0, n_jobs=n, **options)
        for n in (1, 2)
    )
    pd.testing.assert_frame_equal(one.scores, two.scores)
    assert one.selected["x"].all()
    assert len({screen.errors_["mse"].min() for screen in one.screens}) == 3


@pytest.mark.parametrize("library", ["xgboost", "catboost"])
def test_boosters_take_named_classes_and_leave_nothing(library, tmp_path, monkeypatch, capfd):
    module = pytest.importorskip(library)
    monkeypatch.chdir(tmp_path)
    names = np.array(["early", "middle", "late"])[TRUE]
    model = v.boosted(library, n_trees=20, n_jobs=1).fit(X, names)
    weighted = v.SurvivalClasses(v.boosted(library, n_jobs=1)).fit(X, Y)
    assert_allclose(weighted.predict_proba(X).mean(axis=0), SHARES, atol=0.02)
    assert roc_auc_score(names == "late", model.predict_proba(X)[:, 1]) > 0.75
    bare = module.XGBClassifier if library == "xgboost" else module.CatBoostClassifier
    classes = v.SurvivalClasses(make_pipeline(v.Encoder(), bare(n_estimators=5))).fit(X, Y)
    assert v.class_auc(Y, classes.predict_proba(X))["value"].iloc[0] > 0.75
    assert not [*tmp_path.iterdir()]
    assert capfd.readouterr().out == ""


def test_each_class_has_a_nomogram_of_its_own_probability():
    for share, each in zip(SHARES, v.class_nomograms(X, Y).values(), strict=True):
        chances = each.nomogram.predict(each.nomogram.score(X).sum(axis=1)).iloc[:, 0]
        assert_allclose(chances, each.model.predict_proba(X)[:, 1])
        assert chances.mean() == pytest.approx(share, abs=0.02)


@pytest.mark.parametrize("inner", [Cox(), Logistic(), v.Oversampled(Logistic())])
def test_an_unknown_predictor_takes_its_mean(trial, inner):
    X, y = trial[["age", "node4"]], cf.outcome(trial["os_months"], trial["died"], "months")
    model = v.SurvivalClasses(inner, random_state=0).fit(X, y)
    mean = getattr(model.model_, "model_", model.model_).design_.means[1]
    found = model.predict_risk(X[["age"]], 36, unknown="node4")
    assert_allclose(found, model.predict_risk(X.assign(node4=mean), 36))


def test_screening_refuses_an_infinite_outcome():
    with pytest.raises(ValueError, match="'y' is infinite"):
        v.Screen().fit(np.arange(20.0)[:, None], np.r_[np.inf, np.arange(19)])

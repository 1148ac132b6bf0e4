import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Lasso, LogisticRegression
from sklearn.pipeline import make_pipeline

import crc_fast as cf
from crc_fast.biomarkers import OverExpression, SurvivalSelector, screen_survival
from crc_fast.validation import HorizonClassifier, LassoRanker, missing_data_cases, rank_features


def cohort(genes, effect=1.0, rows=200):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(rows, genes))).add_prefix("g")
    y = cf.outcome(rng.exponential(np.exp(-effect * X["g0"])), rng.random(rows) < 0.8)
    return X.assign(sex=rng.choice(["female", "male"], rows)), y


def test_flags_use_the_training_means():
    train = pd.DataFrame({"g": [1, 3, np.nan], "age": [50, 60, 70], "flat": 0.1})
    new = pd.DataFrame({"flat": 0.1, "age": [5, 6, 7], "g": [2, 2.1, np.nan]}, [9, 9, 8])
    flags = OverExpression(clinical="age").fit(train).transform(new)
    expected = pd.DataFrame({"g": [0, 1, np.nan], "age": [5, 6, 7], "flat": 0.0}, new.index)
    pd.testing.assert_frame_equal(flags, expected)
    assert OverExpression().fit_transform(np.array([[1.0], [2]])).tolist() == [[0], [1]]


def test_selector_follows_the_screen():
    X, y = cohort(200)
    screen = screen_survival(X.drop(columns="sex"), y)

    def kept(**options):
        return SurvivalSelector(clinical="sex", **options).fit_transform(X, y).columns.tolist()

    assert kept() == [*screen.query("cox_p < .05").index, "sex"]
    assert kept(test="both") == [*screen.query("cox_p < .05 and logrank_p < .05").index, "sex"]
    assert kept(fdr=True) == kept(max_selected=1) == kept(alpha=1e-300) == ["g0", "sex"]
    assert kept(alpha=1e-300, min_selected=0) == ["sex"]
    with pytest.raises(TypeError, match="HorizonClassifier"):
        SurvivalSelector().fit(X, y["event"])


def test_screening_inside_folds_finds_nothing_in_noise():
    X, y = cohort(3000, effect=0)
    selector, cox = SurvivalSelector(clinical="sex", max_selected=20), cf.linear.Cox(ridge=1)
    honest = cf.validate(make_pipeline(selector, cox), X, y, random_state=0)
    leaky = cf.validate(cox, selector.fit_transform(X, y), y, random_state=0)
    assert (
        honest.scores.loc["c_index", "value"] < 0.56 < 0.65 < leaky.scores.loc["c_index", "value"]
    )


@pytest.mark.parametrize("named", [True, False])
def test_a_new_cohort_is_matched_by_name_or_position(named):
    X, y = cohort(30)
    X = X.drop(columns="sex") if named else X.drop(columns="sex").to_numpy()
    model = make_pipeline(SurvivalSelector(), OverExpression(), cf.linear.Cox()).fit(X, y)
    new = X.loc[:, model[0].support_] if named else X
    found = cf.validate_external(model, new, y).scores.loc["c_index", "value"]
    assert found == pytest.approx(cf.c_index(y, model.predict(X)).value)


def gappy():
    X, y = cohort(6, effect=2, rows=300)
    X.loc[:29, "g1"], X.loc[200:, "g2"] = np.nan, np.nan
    return X, y, (y["time"] < 1).astype(int)


@pytest.mark.parametrize(("case", "unscored"), [("core", 30), ("complete", 130), ("imputed", 0)])
def test_the_whole_method_runs_in_folds(case, unscored):
    X, y, _ = gappy()
    tail = make_pipeline(LassoRanker(cv=2), LogisticRegression())
    cases = missing_data_cases(HorizonClassifier(tail, horizon=1), optional="g2")
    clinical = ["sex", "g1", "g2"]
    model = make_pipeline(
        SurvivalSelector(clinical=clinical), OverExpression(clinical=clinical), cases[case]
    )
    found = cf.validate(model, X, y, horizon=1, cv=2, random_state=0)
    assert found.predictions["risk"].isna().sum() == unscored
    assert found.scores.loc["auc", "value"] > 0.7


def test_ranking_is_scikit_learns_lasso():
    X, _, died = gappy()
    ranking = rank_features(X, died, optional="g2", random_state=0)
    assert [len(rows) for rows in ranking.contributions.values()] == [270, 170, 300]
    assert ranking.shared.index[0] == "g0"
    assert set(ranking.shared.index) == set.intersection(
        *(set(column.index[column > 0]) for _, column in ranking.importance.items())
    )
    assert np.isnan(ranking.importance.loc["g2", "core"])
    numbers = X.assign(sex=X["sex"] == "male").astype(float)
    numbers = numbers.fillna(numbers.median())
    scaled = (numbers - numbers.mean()) / numbers.std(ddof=0)
    peer = Lasso(ranking.rankers["imputed"].penalty_).fit(scaled, died)
    np.testing.assert_allclose(ranking.importance["imputed"][X.columns], abs(peer.coef_), atol=1e-4)
    shap = ranking.contributions["imputed"]
    np.testing.assert_allclose(shap.sum(axis=1) + died.mean(), peer.predict(scaled), atol=1e-3)


def test_ranker_keeps_a_factor_whole_and_survives_idle_columns():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"flat": 0.1, "empty": np.nan, "site": rng.choice([*"abc"], 100), "one": "x"})
    ranker = LassoRanker(random_state=0).fit(X, X["site"] == "b")
    pd.testing.assert_frame_equal(ranker.transform(X), X[["site"]])
    with pytest.raises(ValueError, match="two classes"):
        ranker.fit(X, X["site"])

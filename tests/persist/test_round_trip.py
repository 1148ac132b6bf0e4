import datetime as dt
import enum
import os
import pickle
import stat
import subprocess
import sys
from decimal import Decimal
from fractions import Fraction
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import crc_fast as cf
from crc_fast.persist import archive
from crc_fast.persist.values import Encoder
from tests.persist.examples import CAUSES, EXAMPLES, FACTORS, SHORT, X, answers, fitted, trial


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.crc"


@pytest.fixture
def again(path):
    def save_and_load(model):
        cf.save(model, path)
        return cf.load(path)

    return save_and_load


def test_another_process_predicts_bit_for_bit(tmp_path):
    for name in EXAMPLES:
        cf.save(fitted(name), tmp_path / name)
    code = f"""
import sys, crc_fast as cf
cf.load({str(tmp_path / "BARTClassifier")!r})
assert not {{"lifelines", "crc_fast.linear", "crc_fast.validation"}} & set(sys.modules)
from crc_fast.persist.values import Encoder
from tests.persist.examples import *
for name in EXAMPLES:
    print(answers(name, cf.load(Path({str(tmp_path)!r}, name))).tobytes().hex())
"""
    root = Path(__file__).parents[2]
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=root, text=True)
    assert printed.split() == [answers(name, fitted(name)).tobytes().hex() for name in EXAMPLES]


@pytest.mark.parametrize("name", EXAMPLES)
def test_a_loaded_model_is_whole(name, again, path):
    model = fitted(name)
    loaded, first = again(model), path.read_bytes()
    left_out = {"held_out_", "_keys", "_hazards"}  # patients, and a cache
    assert (repr(loaded), set(vars(loaded))) == (repr(model), set(vars(model)) - left_out)
    for key, value in vars(loaded).items():
        if isinstance(value, pd.DataFrame | pd.Series):
            pd.testing.assert_frame_equal(pd.DataFrame(value), pd.DataFrame(vars(model)[key]))
    cf.save(pickle.loads(pickle.dumps(loaded)), path)
    assert path.read_bytes() == first


@pytest.mark.parametrize(
    "labels",
    [
        ["é", "大腸", 'a"\n'],
        [b"a", b"b", b"\xff"],
        [1, "one", 2.5],
        [2**70, -1, np.inf],
        [("a", 1), ("a", 2), ("b", 1)],
        [Decimal("1.10"), Fraction(1, 3), True],
        [dt.date(2020, 1, k) for k in (1, 2, 3)],
        [dt.time(1, 2), dt.datetime(2020, 1, 1, 3), dt.timedelta(2, 1)],
        pd.Index([np.int8(1), np.float32(0.1), np.str_("a")], object),
        pd.Index([4, 5, 6], "Int64"),
        pd.Index(["a", "b", "c"], "string"),
        pd.CategoricalIndex(["b", "c", "a"]),
        pd.interval_range(0, 3),
        pd.interval_range(0.5, 3.5, closed="left"),
        pd.date_range("2020", periods=3, tz="Europe/Paris"),
        pd.timedelta_range("1D", periods=3),
        pd.period_range("2020", periods=3, freq="Q"),
    ],
    ids=lambda labels: str(labels[0]),
)
def test_labels_and_names_of_any_ordinary_type(labels, again):
    levels = pd.Categorical.from_codes(np.arange(len(X)) % 3, pd.Index(labels, tupleize_cols=False))
    data = FACTORS.assign(rx=levels).set_axis(labels, axis=1)
    for model in (cf.BARTRegressor(**SHORT).fit(data, X["age"]), cf.EACCD().fit(data, CAUSES)):
        loaded = again(model)
        assert np.array_equal(loaded.predict(data), model.predict(data))
        for ours, theirs in zip(
            *(m.training_.binning.predictors for m in (model, loaded)), strict=True
        ):
            assert (ours.name, str(ours.name)) == (theirs.name, str(theirs.name))
            assert type(ours.name) is type(theirs.name)
    pd.testing.assert_frame_equal(loaded.lookup_table(), model.lookup_table())


@pytest.mark.parametrize("classes", [[False, True], [1.0, 2.0], [7, 8, 9], ["I", "II", "III"]])
def test_classes_keep_their_type(classes, again):
    matrix = X[["age", "nodes"]].to_numpy()
    model = cf.BARTClassifier(**SHORT).fit(matrix, np.resize(classes, len(X)))
    np.testing.assert_array_equal(again(model).predict(matrix), model.predict(matrix), strict=True)


@pytest.mark.parametrize(
    "rng",
    [
        np.random.default_rng(1),
        np.random.Generator(np.random.Philox(1)),
        np.random.Generator(np.random.MT19937(1)),
        np.random.RandomState(1),
    ],
)
def test_a_generator_goes_on_where_it_was(rng, again):
    model = cf.BARTRegressor(**SHORT | {"random_state": rng}).fit(X, X["age"])
    assert again(model).random_state.bytes(16) == rng.bytes(16)


def test_an_option_that_is_a_range_comes_back_as_a_list(again):
    model = cf.linear.Cox(splines=range(1)).fit(X[["age"]].to_numpy(), CAUSES)
    assert again(model).splines == [0]


def test_diagnostics_keep_their_figures_and_lose_their_rows(again):
    model = fitted("BARTClassifier")
    ours, theirs = model.diagnostics_, again(model).diagnostics_
    assert (ours.trace.shape, theirs.trace.shape) == ((64, 2, 8), (0, 2, 8))
    for name in ("r_hat", "ess", "chain_error", "settled", "acceptance"):
        assert getattr(ours, name) == getattr(theirs, name)


@pytest.mark.parametrize("name", ["BARTClassifier", "BARTSurvival", "Cox", "EACCD"])
def test_the_censored_leave_no_trace(name, path):
    rng = np.random.default_rng(0)
    time, died = rng.uniform(1, 60, 5000), np.arange(5000) < 200
    data = pd.DataFrame({"marker": rng.normal(size=5000), "arm": rng.choice([*"abc"], 5000)})
    model = clone(fitted(name))
    model = model.set_params(splines=None) if name == "Cox" else model
    y = died if name == "BARTClassifier" else cf.outcome(time, died)
    cf.save(model.fit(data[["arm"]] if name == "EACCD" else data, y), path)
    content = path.read_bytes()
    assert sum(value.tobytes() in content for value in data["marker"].to_numpy()[:1000]) <= 5
    assert sum(value.tobytes() in content for value in time[~died][:1000]) <= 8  # quartiles, ends


@pytest.mark.parametrize("name", EXAMPLES)
def test_no_array_has_a_row_for_each_patient(name):
    (encoder := Encoder()).encode(fitted(name), "model")
    assert all(array.size != len(X) for arrays in encoder.arrays.values() for array in arrays)


def test_eaccd_needs_no_censoring_times(again):
    model = fitted("EACCD")
    loaded = again(model)
    pd.testing.assert_frame_equal(loaded.separation(), model.separation(), check_exact=True)
    for horizon in np.linspace(0, CAUSES["time"].max(), 40):
        np.testing.assert_array_equal(*(m.predict_risk(FACTORS, horizon) for m in (model, loaded)))
    for group, curve in model.survival_curves().items():
        ours, theirs = (
            c.table.query("events > 0").drop(columns="censored").reset_index(drop=True)
            for c in (curve, loaded.survival_curves()[group])
        )
        pd.testing.assert_frame_equal(ours, theirs, check_exact=True)


def test_eaccds_profile_counts_the_patients():
    counts = np.arange(len(X)) % 3
    rows = np.repeat(np.arange(len(X)), counts)
    profile = cf.EACCD().fit(FACTORS, CAUSES, sample_weight=counts).training_
    time, event = CAUSES["time"][rows], CAUSES["event"][rows]
    assert profile.outcomes == pd.Series(event).value_counts().to_dict()
    assert np.array_equal(profile.quartiles, np.quantile(time, np.arange(5) / 4, method="lower"))
    arm = profile.binning.predictors[1]
    by_arm = dict(zip(arm.bins.labels, arm.counts[1:], strict=True))
    assert by_arm == FACTORS["rx"].iloc[rows].value_counts().to_dict()


@pytest.mark.parametrize(
    ("model", "options"),
    [
        (cf.linear.Logistic(ridge=1), {}),
        (cf.linear.Logistic(ridge=1), {"impute": "category", "power": True, "scale": False}),
        (cf.RiskTree(n_boot=20, random_state=0), {}),
    ],
)
def test_our_preparation_is_saved_with_our_models(again, model, options):
    model = make_pipeline(cf.validation.preprocess(**options), model).fit(X, trial["died"])
    tables = (cf.validation.predict_table(each, trial) for each in (model, again(model)))
    pd.testing.assert_frame_equal(*tables, check_exact=True)


def test_each_refusal_advises_what_works(path, again):
    def fit(last, **options):
        return make_pipeline(cf.validation.preprocess(**options), last).fit(X, trial["died"])

    ours = cf.linear.Logistic(ridge=1)
    with pytest.raises(TypeError, match=r"patients' rows.*impute='mode'") as refusal:
        cf.save(fit(ours, impute="neighbours"), path)
    assert "joblib" not in str(refusal.value)
    with pytest.raises(TypeError, match=r"LogisticRegression.*cf\.linear\.Logistic.*joblib"):
        cf.save(fit(LogisticRegression()), path)
    search = GridSearchCV(fit(ours, impute="mode"), {"logistic__ridge": [1]}, cv=2)
    with pytest.raises(TypeError, match="Save its best_estimator_"):
        cf.save(search.fit(X, trial["died"]), path)
    np.testing.assert_array_equal(again(search.best_estimator_).predict(X), search.predict(X))


def test_what_cannot_be_saved_is_refused_and_the_earlier_file_stays(path, monkeypatch):
    class Mine(cf.BARTRegressor):
        pass

    numbers, y = X[["age", "nodes"]], trial["os_months"]
    cf.save(fitted("EACCD"), path)
    before = path.read_bytes()
    with pytest.raises(TypeError, match=r"model\['simpleimputer'\].*SimpleImputer.*preprocess"):
        cf.save(make_pipeline(SimpleImputer(), cf.BARTRegressor(**SHORT)).fit(numbers, y), path)
    with pytest.raises(TypeError, match="Mine, which is not one of crc_fast's"):
        cf.save(Mine(**SHORT).fit(X, y), path)
    named = numbers.set_axis(list(enum.Enum("Name", "a b")), axis=1)
    with pytest.raises(TypeError, match="Name, which could not be loaded without running code"):
        cf.save(cf.BARTRegressor(**SHORT).fit(named, y), path)
    with pytest.raises(TypeError, match=r"save\(model, path\)"):
        cf.save(path, fitted("EACCD"))
    with pytest.raises(NotFittedError):
        cf.save(cf.EACCD(), path)
    with monkeypatch.context() as patch:
        patch.setattr(archive, "MAX_MANIFEST", 10)
        with pytest.raises(ValueError, match="the limit is"):
            cf.save(fitted("Cox"), path)

    def full(_):
        raise OSError("No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space"):
        cf.save(fitted("Cox"), path)
    assert (path.read_bytes(), list(path.parent.iterdir())) == (before, [path])


@pytest.mark.skipif(os.name != "posix", reason="links and modes")
def test_saving_follows_a_link_and_keeps_a_private_file_private(path):
    path.touch(0o600)
    (link := path.with_name("latest")).symlink_to(path)
    cf.save(fitted("EACCD"), link)
    assert link.is_symlink()
    assert (stat.S_IMODE(path.stat().st_mode), cf.load(path).n_groups_) == (0o600, 3)


def test_a_wrong_path(path):
    with pytest.raises(FileNotFoundError, match="no folder"):
        cf.save(fitted("EACCD"), path / "model")
    with pytest.raises(ValueError, match="is a folder"):
        cf.save(fitted("EACCD"), path.parent)
    with pytest.raises(FileNotFoundError):
        cf.load(path)


def test_a_pipeline_with_an_unfitted_step_is_refused(path):
    with pytest.raises(NotFittedError, match="Screen"):
        cf.save(make_pipeline(cf.validation.Screen(), fitted("Cox")), path)
    assert not path.exists()

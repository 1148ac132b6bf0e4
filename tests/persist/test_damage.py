"""No damaged file becomes a model, even if its checksum was made again."""

import copy
import io
import pickle
import zipfile
from dataclasses import replace

import numpy as np
import pytest

import crc_fast as cf
from crc_fast._kernels.bart.state import MAX_LEAVES, SPLIT
from crc_fast.bart.forest import TreeSum
from crc_fast.persist import archive, classes, models
from crc_fast.persist.values import Encoder
from tests.persist.examples import X, fitted


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.crc"


@pytest.fixture
def forge(path, monkeypatch):
    """Write a model with a true checksum and no checks, after an edit of its manifest."""

    def write(model, edit=lambda manifest: None):
        with monkeypatch.context() as patch:
            patch.setattr(classes, "check", lambda *_: None)
            encoded = (encoder := Encoder()).encode(model, "model")
        manifest = {"format": models.FORMAT, "version": models.VERSION, "model": encoded}
        edit(manifest)
        with path.open("w+b") as file:
            archive.write(file, manifest, encoder.pools())
        return path

    return write


def test_a_changed_lost_or_added_byte_is_noticed(path):
    cf.save(fitted("BARTSelector"), path)
    good = path.read_bytes()
    places = [*range(60), *range(60, len(good), 37), *range(len(good) - 400, len(good))]
    flipped = [good[:k] + bytes([good[k] ^ 1 << k % 8]) + good[k + 1 :] for k in places]
    cut = [good[:k] for k in places[::10]]
    for bad in [*flipped, *cut, good + b"\n", b"\n" + good, pickle.dumps(cf.EACCD())]:
        path.write_bytes(bad)
        with pytest.raises(ValueError, match="truncated, altered or damaged"):
            cf.load(path)


def test_a_newer_file_says_so(forge):
    with pytest.raises(ValueError, match=r"newer crc_fast.*version 99.*Upgrade"):
        cf.load(forge(fitted("EACCD"), lambda manifest: manifest.update(version=99)))


@pytest.mark.parametrize(
    ("state", "reason"),
    [
        ({"extra_": ["class", "pathlib.Path", {}]}, "does not know"),
        ({"extra_": ["pickle", "N."]}, "unknown kind"),
        ({"predict": 1}, "replaces a method"),
        ({"sigma_": ["array", "float64", "C", 10**15]}, "reshape"),
        ({"sigma_": ["array", "float64", "C", -1]}, "no shape"),
        ({"forests_": ["list"]}, "forests are missing"),
        ({"forests_": ["list", ["class", "TreeSum", {"forest": 1, "plan": 1}]]}, "plan"),
    ],
)
def test_a_forged_manifest(state, reason, forge):
    with pytest.raises(ValueError, match=reason):
        cf.load(forge(fitted("BARTRegressor"), lambda m: m["model"][2].update(state)))


def npy(dtype, length):
    header = {"descr": dtype, "fortran_order": False, "shape": (length,)}
    np.lib.format.write_array_header_1_0(stream := io.BytesIO(), header)
    return stream.getvalue() + bytes(8)


@pytest.mark.parametrize(
    ("content", "compression", "reason"),
    [
        (npy("|O", 1), zipfile.ZIP_STORED, "not a plain array"),
        (npy("<f8", 10**12), zipfile.ZIP_STORED, "not a plain array"),
        (bytes(10**6), zipfile.ZIP_DEFLATED, "expand"),
    ],
    ids=["objects", "vast", "compressed"],
)
def test_a_member_that_would_run_code_or_fill_memory(content, compression, reason, path):
    cf.save(fitted("EACCD"), path)
    with zipfile.ZipFile(path, "a") as zipped:
        zipped.writestr("more.npy", content, compression)
    with path.open("r+b") as file:
        file.write(archive.checksum(file))
    with pytest.raises(ValueError, match=reason):
        cf.load(path)


def test_a_file_past_the_limit_is_not_read(path, monkeypatch):
    cf.save(fitted("EACCD"), path)
    monkeypatch.setattr(archive, "MAX_FILE", 1000)
    with pytest.raises(ValueError, match="the limit is"):
        cf.load(path)


@pytest.mark.parametrize(
    ("array", "at", "value", "reason"),
    [
        ("parent", 0, 1, "placeholder"),
        ("parent", 3, 6, "parents"),
        ("parent", 3, 0, "parents"),
        ("parent", 3, -2, "parents"),
        ("variable", 3, 4, "variables"),
        ("high", 3, 2000, "rules"),
        ("low", 3, -1, "rules"),
        ("n_left", 3, 0, "counts of rows"),
        ("starts", 0, -1, "starts"),
        ("starts", 3, 10**6, "starts"),
        ("starts", -1, 10**6, "starts"),
        ("nodes", 3, 10**6, "nodes"),
        ("nodes", 3, 0, "nodes"),
        ("values", 3, np.nan, "not finite"),
    ],
)
def test_a_forest_with_one_wrong_number(array, at, value, reason, forge):
    model = copy.deepcopy(fitted("BARTClassifier"))
    forest = model.forests_[0].forest
    (forest.splits[array] if array in SPLIT.names else getattr(forest, array))[at] = value
    with pytest.raises(ValueError, match=reason):
        cf.load(forge(model))


def with_forest(**arrays):
    model = copy.copy(fitted("BARTClassifier"))
    model.forests_ = [TreeSum(model.forests_[0].forest._replace(**arrays))]
    return model


@pytest.mark.parametrize("name", ["splits", "subsets", "starts", "nodes", "values", "intercepts"])
def test_a_forest_with_a_misshapen_array(name, forge):
    array = getattr(fitted("BARTClassifier").forests_[0].forest, name)
    for wrong in (array[:-1], array[None], np.zeros(array.shape, np.int8)):
        with pytest.raises(ValueError, match=r"wrong (shape|type)"):
            cf.load(forge(with_forest(**{name: wrong})))


def chain_of(depth, words=1, **fields):
    splits = np.zeros(depth + 1, SPLIT)
    for name, value in ({"n_left": 1, "n_right": 1} | fields).items():
        splits[name][1:] = value
    splits["parent"][1:] = 2 * np.arange(depth) + 1
    return with_forest(
        splits=splits,
        subsets=np.zeros((depth + 1, words), np.uint64),
        starts=np.array([0, 1]),
        nodes=np.array([2 * depth + 1], np.uint32),
        values=np.ones(1, np.float32),
        intercepts=np.zeros(1),
    )


def test_a_tree_may_be_as_deep_as_the_sampler_can_grow(forge):
    assert (cf.load(forge(chain_of(MAX_LEAVES - 1))).predict_draws(X, "latent") > 0).all()
    with pytest.raises(ValueError, match="too deep"):
        cf.load(forge(chain_of(MAX_LEAVES)))


def test_a_subset_has_a_bit_for_every_code(forge):
    cf.load(forge(chain_of(1, variable=2, unordered=True)))
    for words, variable in [(0, 2), (1, 0)]:
        model = copy.deepcopy(chain_of(1, words, variable=variable, unordered=True))
        vars(model.binning_.predictors[0]).update(bins=np.arange(63.0), counts=np.ones(65, int))
        with pytest.raises(ValueError, match="subsets are out of range"):
            cf.load(forge(model))


@pytest.mark.parametrize(
    "cuts", [np.arange(300.0), np.array([2.0, 1.0]), np.array([np.nan]), np.arange(3), [1.0]]
)
def test_wrong_cuts(cuts, forge):
    model = copy.deepcopy(fitted("BARTClassifier"))
    vars(model.binning_.predictors[0])["bins"] = cuts
    with pytest.raises(ValueError, match="its cuts"):
        cf.load(forge(model))


@pytest.mark.parametrize(
    ("state", "reason"),
    [({"classes_": np.arange(3)}, "number of forests"), ({"training_": None}, "predictors")],
)
def test_parts_that_do_not_belong_together(state, reason, forge):
    vars(model := copy.copy(fitted("BARTClassifier"))).update(state)
    with pytest.raises(ValueError, match=reason):
        cf.load(forge(model))


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("baselines_", lambda old: old[:, :, 1:].copy()),
        ("baselines_", lambda old: old[:, 1:].copy()),
        ("baselines_", lambda old: old * np.nan),
        ("baselines_", np.asfortranarray),
        ("causes_", lambda old: old[:1]),
        ("forests_", lambda old: old[:1]),
        ("n_features_in_", lambda old: old + 1),
        ("timeline_", lambda old: replace(old, edges=old.edges[:-1])),
        ("timeline_", lambda old: replace(old, edges=old.edges[::-1])),
    ],
)
def test_survival_whose_parts_do_not_fit(name, change, forge):
    model = copy.copy(fitted("BARTSurvival"))
    setattr(model, name, change(getattr(model, name)))
    with pytest.raises(ValueError, match=r"wrong|not a number|out of order"):
        cf.load(forge(model))


@pytest.mark.parametrize("part", ["leaves", "groups"])
def test_a_staging_that_points_outside_itself(part, forge, path):
    model = copy.deepcopy(fitted("EACCD"))
    (model._staging.leaves if part == "leaves" else model._groups)[0] = 10**6
    with pytest.raises(ValueError, match=f"{part} are out of range"):
        cf.load(forge(model))
    with pytest.raises(ValueError, match=f"{part} are out of range"):
        cf.save(model, path)

"""A model that any release saved opens in every later one."""

import importlib
import inspect
import json
import pkgutil
import zipfile

import numpy as np
import pytest
from sklearn.base import BaseEstimator

import crc_fast as cf
from crc_fast.persist import classes, models
from tests.persist.examples import EXAMPLES, SAVED, answers, fitted


@pytest.mark.parametrize(
    "path", sorted(SAVED.glob("*/*.crc")), ids=lambda p: f"{p.parent.name}-{p.stem}"
)
def test_a_file_of_each_version_predicts_as_it_did(path):
    expected = json.loads(path.with_suffix(".json").read_text())
    np.testing.assert_allclose(answers(path.stem, cf.load(path)), expected, rtol=1e-4, atol=1e-6)


def test_every_version_has_its_files():
    assert {p.parent.name for p in SAVED.glob("*/*.crc")} == {
        f"v{version + 1}" for version in range(models.VERSION)
    }


def outline(value, where="model"):
    """Yield the name and type of every part of an encoded model, without the values."""
    match value:
        case ["class", name, state]:
            yield f"{where}: {name}"
            for key, part in state.items():
                yield from outline(part, f"{name}.{key}")
        case ["array", dtype, _, *shape]:
            yield f"{where}: {len(shape)}-D {dtype}"
        case ["records", ["dict", *fields]]:
            for _, name, field in fields:
                yield from outline(field, f"{where}[{name}]")
        case ["frame", _, ["index", _, ["objects", _, *names], _], *_]:
            yield f"{where}: a frame of {names}"
        case ["list" | "tuple" | "dict" | "pipeline" as tag, *parts]:
            yield f"{where}: {tag}"
            for part in parts:
                yield from outline(part, f"{where}[]")
        case [tag, *_]:
            yield f"{where}: {tag}"
        case _:
            yield f"{where}: {type(value).__name__}"


def outline_of(path):
    with zipfile.ZipFile(path) as zipped:
        return set(outline(json.loads(zipped.read("manifest.json"))["model"]))


@pytest.mark.parametrize("name", EXAMPLES)
def test_saved_state_changes_only_with_the_version(name, tmp_path):
    """If this fails, add an upgrade to persist/models.py, and then run examples.py."""
    cf.save(fitted(name), tmp_path / "new")
    assert outline_of(tmp_path / "new") == outline_of(SAVED / f"v{models.VERSION}/{name}.crc")


def test_the_examples_hold_every_class_of_the_table():
    lines = set().union(*map(outline_of, SAVED.glob(f"v{models.VERSION}/*.crc")))
    assert set(classes.CLASSES) <= {line.rpartition(": ")[2] for line in lines}


def test_every_estimator_of_the_package_is_in_the_table():
    for module in pkgutil.walk_packages(cf.__path__, "crc_fast."):
        for _, cls in inspect.getmembers(importlib.import_module(module.name), inspect.isclass):
            ours = cls.__module__ == module.name and issubclass(cls, BaseEstimator)
            assert not ours or inspect.isabstract(cls) or classes.name_of(cls), cls


def test_an_older_file_goes_through_each_later_upgrade(monkeypatch):
    def add_a_tree(encoded):
        encoded[2]["n_trees"] += 1
        return encoded

    path = SAVED / f"v{models.VERSION}/BARTRegressor.crc"
    monkeypatch.setattr(models, "UPGRADES", [*models.UPGRADES, add_a_tree, add_a_tree])
    monkeypatch.setattr(models, "VERSION", models.VERSION + 2)
    assert cf.load(path).n_trees == 5 + 2

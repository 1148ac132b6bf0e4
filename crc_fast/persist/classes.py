"""The classes that a file may hold. Nothing else is ever imported or built for it.

A name in a file is for ever, though its class may move. To add a class, add a line here, and an
example to tests/persist/examples.py.
"""

import dataclasses
import importlib
from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

from sklearn.base import BaseEstimator

from crc_fast.persist import invariants
from crc_fast.persist.invariants import require


class Entry(NamedTuple):
    home: str  # the module and class, below crc_fast
    check: Callable[[Any], None] | None = None  # needed if any of its state reaches a kernel


CLASSES = {
    "AsStaged": Entry("studies.eaccd.stages.AsStaged"),
    "BARTClassifier": Entry("bart.classifier.BARTClassifier", invariants.check_classifier),
    "BARTRegressor": Entry("bart.regressor.BARTRegressor", invariants.check_regressor),
    "BARTSelector": Entry("explain.selector.BARTSelector"),
    "BARTSurvival": Entry("bart.survival.BARTSurvival", invariants.check_survival),
    "Bands": Entry("rules.bands.Bands"),
    "Binning": Entry("_core.binning.Binning", invariants.check_binning),
    "CompleteCases": Entry("validation.wrappers.CompleteCases"),
    "Cox": Entry("linear.cox.Cox"),
    "CoxCoefficients": Entry("linear.likelihood.Coefficients"),
    "CoxDesign": Entry("linear.design.Design"),
    "CoxHazard": Entry("linear.incidence.Hazard"),
    "CoxHazards": Entry("linear.incidence.Hazards"),
    "CoxTerm": Entry("linear.design.Term"),
    "CutPoints": Entry("rules.cuts.CutPoints"),
    "Cuts": Entry("rules.cuts.Cuts", invariants.check_cuts),
    "Diagnostics": Entry("bart.diagnostics.Diagnostics"),
    "EACCD": Entry("eaccd.estimator.EACCD", invariants.check_eaccd),
    "Encoder": Entry("validation.preparing.preparation.Encoder"),
    "Firth": Entry("linear.firth.Firth"),
    "Forest": Entry("_kernels.bart.state.Forest"),
    "ForestSelector": Entry("rules.screening.ForestSelector"),
    "Grid": Entry("eaccd.factors.Grid"),
    "Hierarchy": Entry("eaccd.hierarchy.Hierarchy"),
    "HorizonClassifier": Entry("validation.wrappers.HorizonClassifier"),
    "LassoRanker": Entry("validation.preparing.missing_data.LassoRanker"),
    "Levels": Entry("_core.columns.Levels", invariants.check_levels),
    "Intervals": Entry("validation.time_classes.classes.Intervals"),
    "LifeTable": Entry("metrics.curves.LifeTable"),
    "OverExpression": Entry("biomarkers.features.OverExpression"),
    "Logistic": Entry("linear.logistic.Logistic"),
    "Oversampled": Entry("validation.preparing.oversampling.Oversampled"),
    "Predictor": Entry("_core.binning.Predictor", invariants.check_predictor),
    "Profile": Entry("_core.profile.Profile"),
    "Recalibrated": Entry("validation.transport.recalibration.Recalibrated"),
    "RiskGroups": Entry("validation.grouping.groups.RiskGroups"),
    "RiskTree": Entry("rules.tree.RiskTree", invariants.check_risk_tree),
    "RiskTreeNodes": Entry("rules.nodes.Nodes", invariants.check_nodes),
    "Scaler": Entry("validation.preparing.preparation.Scaler"),
    "ScoreOnly": Entry("studies.learners.ScoreOnly"),
    "Screen": Entry("validation.time_classes.screening.Screen"),
    "Staging": Entry("eaccd.staging.Staging"),
    "SurvivalSelector": Entry("biomarkers.features.SurvivalSelector"),
    "SurvivalClasses": Entry("validation.time_classes.classes.SurvivalClasses"),
    "Timeline": Entry("bart.periods.Timeline", invariants.check_timeline),
    "TreeSum": Entry("bart.forest.TreeSum", invariants.check_trees),
    "Without": Entry("validation.preparing.missing_data.Without"),
}
NAMES = {f"crc_fast.{entry.home}": name for name, entry in CLASSES.items()}


def name_of(cls: type) -> str | None:
    return NAMES.get(f"{cls.__module__}.{cls.__qualname__}")


def class_named(name: str) -> Any:
    require(name in CLASSES, f"this release does not know its {name!r}; a newer one may")
    module, _, attribute = CLASSES[name].home.rpartition(".")
    return getattr(importlib.import_module(f"crc_fast.{module}"), attribute)


def is_cache(cls: type, attribute: str) -> bool:
    return isinstance(getattr(cls, attribute, None), cached_property)


def take_apart(name: str, instance: Any) -> dict[str, Any]:
    """An instance's state. One that knows something of single patients is asked to forget it."""
    if hasattr(instance, "_without_patients"):
        instance = instance._without_patients()
    check(name, instance)  # so that no file is written that could not be read
    if isinstance(instance, BaseEstimator):
        return {k: v for k, v in vars(instance).items() if not is_cache(type(instance), k)}
    if isinstance(instance, tuple):
        return dict(zip(class_named(name)._fields, instance, strict=True))
    return {field.name: getattr(instance, field.name) for field in dataclasses.fields(instance)}


def put_together(name: str, state: dict[str, Any]) -> Any:
    cls = class_named(name)
    if issubclass(cls, BaseEstimator):
        instance = cls(**{key: state.pop(key) for key in cls._get_param_names()})
        require(not any(hasattr(cls, key) for key in state), f"its {name} replaces a method")
        vars(instance).update(state)
    else:
        instance = cls(**state)
    check(name, instance)
    return instance


def check(name: str, instance: Any) -> None:
    """An estimator that is another's parameter may be unfitted, and then has nothing to check."""
    unfitted = isinstance(instance, BaseEstimator) and not any(
        key.endswith("_") for key in vars(instance)
    )
    if (check_state := CLASSES[name].check) and not unfitted:
        check_state(instance)

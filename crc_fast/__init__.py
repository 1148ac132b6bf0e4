"""A fast engine for colorectal cancer prognosis. Each name is imported when it is first used."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from crc_fast import (
        biomarkers,
        calculator,
        clinical,
        datasets,
        explain,
        linear,
        metrics,
        plot,
        rules,
        studies,
        validation,
    )
    from crc_fast._core.outcomes import outcome
    from crc_fast.bart import BARTClassifier, BARTRegressor, BARTSurvival
    from crc_fast.clinical import read_cohort
    from crc_fast.eaccd import EACCD
    from crc_fast.explain import (
        partial_dependence,
        permutation_importance,
        select_variables,
        shap_values,
    )
    from crc_fast.metrics import Estimate, auc, brier, c_index, compare
    from crc_fast.persist import load, save
    from crc_fast.rules import RiskTree
    from crc_fast.validation import RiskGroups, validate, validate_external
    from crc_fast.warming import precompile

__version__ = "0.1.0"
__all__ = [
    "EACCD",
    "BARTClassifier",
    "BARTRegressor",
    "BARTSurvival",
    "Estimate",
    "RiskGroups",
    "RiskTree",
    "auc",
    "biomarkers",
    "brier",
    "c_index",
    "calculator",
    "clinical",
    "compare",
    "datasets",
    "explain",
    "linear",
    "load",
    "metrics",
    "outcome",
    "partial_dependence",
    "permutation_importance",
    "plot",
    "precompile",
    "read_cohort",
    "rules",
    "save",
    "select_variables",
    "shap_values",
    "studies",
    "validate",
    "validate_external",
    "validation",
]

_HOMES = {
    **dict.fromkeys(
        ["partial_dependence", "permutation_importance", "select_variables", "shap_values"],
        "explain",
    ),
    "EACCD": "eaccd",
    "read_cohort": "clinical",
    "RiskTree": "rules",
    "precompile": "warming",
    "outcome": "_core.outcomes",
    **dict.fromkeys(["BARTClassifier", "BARTRegressor", "BARTSurvival"], "bart"),
    **dict.fromkeys(["Estimate", "auc", "brier", "c_index", "compare"], "metrics"),
    **dict.fromkeys(["load", "save"], "persist"),
    **dict.fromkeys(["RiskGroups", "validate", "validate_external"], "validation"),
}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
    if name in __all__:
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]

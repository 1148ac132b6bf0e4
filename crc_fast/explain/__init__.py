"""Which predictors matter, and how."""

from crc_fast.explain.attribution import ShapValues, shap_values
from crc_fast.explain.dependence import individual_curves, partial_dependence
from crc_fast.explain.importance import permutation_importance
from crc_fast.explain.interactions import interaction_counts
from crc_fast.explain.selection import select_variables, selection_stability
from crc_fast.explain.selector import BARTSelector

__all__ = [
    "BARTSelector",
    "ShapValues",
    "individual_curves",
    "interaction_counts",
    "partial_dependence",
    "permutation_importance",
    "select_variables",
    "selection_stability",
    "shap_values",
]

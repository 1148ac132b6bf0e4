"""A bedside rule: screen the predictors, cut the measurements, and grow a small tree."""

from crc_fast.rules.bands import Bands
from crc_fast.rules.classes import class_table, risk_class
from crc_fast.rules.cuts import CutPoints, Cuts, cut_points
from crc_fast.rules.screening import ForestSelector, forest_importance
from crc_fast.rules.tree import RiskTree

__all__ = [
    "Bands",
    "CutPoints",
    "Cuts",
    "ForestSelector",
    "RiskTree",
    "class_table",
    "cut_points",
    "forest_importance",
    "risk_class",
]

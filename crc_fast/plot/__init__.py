"""Figures. Each function draws a result on Matplotlib axes, returns them, and computes nothing."""

from crc_fast.plot.chains import traces
from crc_fast.plot.curves import survival_curves
from crc_fast.plot.dependence import partial_dependence
from crc_fast.plot.molecules import network, volcano
from crc_fast.plot.nomograms import nomogram
from crc_fast.plot.patients import flow
from crc_fast.plot.performance import calibration, decision_curve, learners, roc, tree_curve
from crc_fast.plot.predictors import importance, selection, shap_summary
from crc_fast.plot.ratios import forest
from crc_fast.plot.staging import c_index_curves, dendrogram, level_profiles
from crc_fast.plot.trees import decision_tree

__all__ = [
    "c_index_curves",
    "calibration",
    "decision_curve",
    "decision_tree",
    "dendrogram",
    "flow",
    "forest",
    "importance",
    "learners",
    "level_profiles",
    "network",
    "nomogram",
    "partial_dependence",
    "roc",
    "selection",
    "shap_summary",
    "survival_curves",
    "traces",
    "tree_curve",
    "volcano",
]

"""Figures. Each function draws a result on Matplotlib axes, returns them, and computes nothing."""

from crc_fast.plot.chains import traces
from crc_fast.plot.curves import survival_curves
from crc_fast.plot.dependence import partial_dependence
from crc_fast.plot.nomograms import nomogram
from crc_fast.plot.patients import flow
from crc_fast.plot.performance import calibration, decision_curve, learners, roc, tree_curve
from crc_fast.plot.predictors import importance, selection, shap_summary
from crc_fast.plot.ratios import forest

__all__ = [
    "calibration",
    "decision_curve",
    "flow",
    "forest",
    "importance",
    "learners",
    "nomogram",
    "partial_dependence",
    "roc",
    "selection",
    "shap_summary",
    "survival_curves",
    "traces",
    "tree_curve",
]

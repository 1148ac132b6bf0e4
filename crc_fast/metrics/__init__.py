"""How well risks match outcomes: discrimination, calibration, net benefit and survival curves."""

from crc_fast.metrics.comparison import compare
from crc_fast.metrics.concordance import c_index
from crc_fast.metrics.curves import Curve, cumulative_incidence, kaplan_meier
from crc_fast.metrics.decisions import decision_curve
from crc_fast.metrics.estimate import Estimate, FewPatientsWarning
from crc_fast.metrics.prediction_error import brier, integrated_brier
from crc_fast.metrics.reliability import Calibration, calibration
from crc_fast.metrics.roc import Cutoff, at_cutoff, auc, roc_curve, youden
from crc_fast.metrics.scoring import EventStratifiedKFold, Scorer

__all__ = [
    "Calibration",
    "Curve",
    "Cutoff",
    "Estimate",
    "EventStratifiedKFold",
    "FewPatientsWarning",
    "Scorer",
    "at_cutoff",
    "auc",
    "brier",
    "c_index",
    "calibration",
    "compare",
    "cumulative_incidence",
    "decision_curve",
    "integrated_brier",
    "kaplan_meier",
    "roc_curve",
    "youden",
]

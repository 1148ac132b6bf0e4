"""Each paper's whole analysis, for your own cohort."""

from crc_fast.studies.bart.study import bart_risk
from crc_fast.studies.bedside_rule import risk_rule
from crc_fast.studies.markers import biomarker_model
from crc_fast.studies.prognostic_groups import staging
from crc_fast.studies.time_classes import survival_classes

__all__ = [
    "bart_risk",
    "biomarker_model",
    "risk_rule",
    "staging",
    "survival_classes",
]

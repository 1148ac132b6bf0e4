"""Each paper's whole analysis, for your own cohort."""

from crc_fast.studies.bart.study import bart_risk
from crc_fast.studies.biomarker.study import biomarker_model
from crc_fast.studies.classes.study import survival_classes
from crc_fast.studies.eaccd.study import staging
from crc_fast.studies.rule.study import risk_rule

__all__ = [
    "bart_risk",
    "biomarker_model",
    "risk_rule",
    "staging",
    "survival_classes",
]

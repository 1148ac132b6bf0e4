"""How a model does on new patients: by refitting it in folds, or in another cohort."""

from crc_fast.validation.external import validate_external
from crc_fast.validation.groups import RiskGroups
from crc_fast.validation.internal import compare_learners, tree_curve, validate
from crc_fast.validation.preparation import Encoder, preprocess
from crc_fast.validation.recalibration import Recalibrated
from crc_fast.validation.results import Comparison, ExternalValidation, Validation
from crc_fast.validation.wrappers import CompleteCases, HorizonClassifier

__all__ = [
    "Comparison",
    "CompleteCases",
    "Encoder",
    "ExternalValidation",
    "HorizonClassifier",
    "Recalibrated",
    "RiskGroups",
    "Validation",
    "compare_learners",
    "preprocess",
    "tree_curve",
    "validate",
    "validate_external",
]

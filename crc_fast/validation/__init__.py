"""How a model does on new patients: by refitting it in folds, or in another cohort."""

from crc_fast.validation.internal import compare_learners, tree_curve, validate
from crc_fast.validation.results import Comparison, Validation
from crc_fast.validation.wrappers import CompleteCases, HorizonClassifier

__all__ = [
    "Comparison",
    "CompleteCases",
    "HorizonClassifier",
    "Validation",
    "compare_learners",
    "tree_curve",
    "validate",
]

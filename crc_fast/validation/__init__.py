"""How a model does on new patients: by refitting it in folds, or in another cohort."""

from crc_fast.validation.grouping.groups import RiskGroups
from crc_fast.validation.internal import compare_learners, tree_curve, validate
from crc_fast.validation.predictions import predict_table
from crc_fast.validation.preparing.boosting import boosted
from crc_fast.validation.preparing.missing_data import (
    FeatureRanking,
    LassoRanker,
    missing_data_cases,
    rank_features,
)
from crc_fast.validation.preparing.oversampling import Oversampled
from crc_fast.validation.preparing.preparation import Encoder, preprocess
from crc_fast.validation.results import Comparison, ExternalValidation, Validation
from crc_fast.validation.time_classes.class_scores import (
    ScreeningComparison,
    class_auc,
    compare_screening,
)
from crc_fast.validation.time_classes.classes import (
    SurvivalClasses,
    class_nomograms,
    class_probabilities,
    class_shares,
    survival_class,
)
from crc_fast.validation.time_classes.screening import Screen
from crc_fast.validation.transport.external import validate_external
from crc_fast.validation.transport.recalibration import Recalibrated
from crc_fast.validation.wrappers import CompleteCases, HorizonClassifier

__all__ = [
    "Comparison",
    "CompleteCases",
    "Encoder",
    "ExternalValidation",
    "FeatureRanking",
    "HorizonClassifier",
    "LassoRanker",
    "Oversampled",
    "Recalibrated",
    "RiskGroups",
    "Screen",
    "ScreeningComparison",
    "SurvivalClasses",
    "Validation",
    "boosted",
    "class_auc",
    "class_nomograms",
    "class_probabilities",
    "class_shares",
    "compare_learners",
    "compare_screening",
    "missing_data_cases",
    "predict_table",
    "preprocess",
    "rank_features",
    "survival_class",
    "tree_curve",
    "validate",
    "validate_external",
]

"""Bayesian additive regression trees."""

from crc_fast.bart.classifier import BARTClassifier
from crc_fast.bart.diagnostics import Diagnostics
from crc_fast.bart.regressor import BARTRegressor
from crc_fast.bart.survival import BARTSurvival

__all__ = ["BARTClassifier", "BARTRegressor", "BARTSurvival", "Diagnostics"]

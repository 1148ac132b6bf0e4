"""Bayesian additive regression trees."""

from crc_fast.bart.classifier import BARTClassifier
from crc_fast.bart.diagnostics import Diagnostics
from crc_fast.bart.regressor import BARTRegressor

__all__ = ["BARTClassifier", "BARTRegressor", "Diagnostics"]

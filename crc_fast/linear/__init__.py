"""Regression models with a coefficient for each column."""

from crc_fast.linear.cox import Cox
from crc_fast.linear.firth import Firth
from crc_fast.linear.logistic import Logistic
from crc_fast.linear.nomograms import Nomogram, nomogram
from crc_fast.linear.subsets import best_subsets

__all__ = ["Cox", "Firth", "Logistic", "Nomogram", "best_subsets", "nomogram"]

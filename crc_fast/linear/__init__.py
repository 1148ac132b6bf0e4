"""Regression models with a coefficient for each column."""

from crc_fast.linear.cox import Cox
from crc_fast.linear.logistic import Logistic

__all__ = ["Cox", "Logistic"]

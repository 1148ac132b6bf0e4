"""Regression models with a coefficient for each column."""

from crc_fast.linear.cox import Cox

__all__ = ["Cox"]

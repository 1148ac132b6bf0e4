"""Figures. Each function draws a result on Matplotlib axes, returns them, and computes nothing."""

from crc_fast.plot.nomograms import nomogram

__all__ = ["nomogram"]

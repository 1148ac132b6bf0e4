"""A real trial, and simulated cohorts."""

from crc_fast.datasets.simulated import simulate_clinical, simulate_registry
from crc_fast.datasets.trial import colon_trial

__all__ = ["colon_trial", "simulate_clinical", "simulate_registry"]

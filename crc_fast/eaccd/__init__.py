"""The Ensemble Algorithm for Clustering Cancer Data, which learns a staging system."""

from crc_fast.eaccd.assessment import StagingComparison
from crc_fast.eaccd.estimator import EACCD

__all__ = ["EACCD", "StagingComparison"]

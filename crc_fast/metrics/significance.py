"""χ² tests: of any values with a covariance, and the log-rank."""

import numpy as np
from scipy.special import chdtrc

from crc_fast._kernels.compiler import Array


def chi_squared(values: Array, covariance: Array) -> tuple[float, int, float]:
    """χ² for values that should be 0, its degrees of freedom and p."""
    if not (varies := covariance.diagonal() > 0).any():
        return np.nan, 0, np.nan
    scale = np.sqrt(covariance.diagonal()[varies])
    sizes, axes = np.linalg.eigh(covariance[np.ix_(varies, varies)] / np.outer(scale, scale))
    real = sizes > 1e-10
    statistic = float(((values[varies] / scale @ axes)[real] ** 2 / sizes[real]).sum())
    return statistic, int(real.sum()), float(chdtrc(real.sum(), statistic))


def log_rank(events: Array, at_risk: Array) -> tuple[float, int, float]:
    """Mantel and Haenszel's test, from counts that are times × groups.

    With ties it differs from the score test of Efron's Cox model.
    """
    total, ties = at_risk.sum(axis=1), events.sum(axis=1)
    shares = at_risk / np.maximum(total, 1)[:, None]
    spread = ties * (total - ties) / np.maximum(total - 1, 1)
    covariance = -(shares.T * spread) @ shares
    np.fill_diagonal(covariance, spread @ (shares * (1 - shares)))
    return chi_squared(events.sum(axis=0) - ties @ shares, covariance)

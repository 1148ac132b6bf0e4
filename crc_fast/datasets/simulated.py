"""Simulated cohorts, whose truth is known."""

import numpy as np
import pandas as pd
from scipy.special import ndtr

from crc_fast._core.checks import check_count
from crc_fast._core.seeds import RandomState, seed_sequence
from crc_fast._kernels.compiler import Array


def simulate_clinical(
    n_patients: int, n_predictors: int = 20, *, random_state: RandomState = None
) -> tuple[pd.DataFrame, Array, Array]:
    """`(X, died, true_risk)` for a cohort like the BART paper's. About one patient in five dies.

    The paper's seven predictors carry the signal, with curves and an interaction. The rest are
    noise: flags, grades and measurements in turn.
    """
    n, rng = (
        check_count("n_patients", n_patients),
        np.random.default_rng(seed_sequence(random_state)),
    )
    columns = {
        "nodes_positive": (positive := rng.negative_binomial(0.5, 0.22, n)),
        "nodes_negative": (negative := rng.negative_binomial(3, 0.2, n)),
        "t": (depth := 1 + rng.choice(4, n, p=[0.05, 0.12, 0.68, 0.15])),
        "msi_high": (msi := rng.random(n) < 0.2),
        "site_cm": (site := rng.uniform(5, 190, n)),
        "necrosis": (necrosis := rng.choice(6, n, p=[0.6, 0.12, 0.1, 0.08, 0.05, 0.05])),
        "age": (age := rng.normal(68, 10, n)),
    }
    for j in range(7, check_count("n_predictors", n_predictors, least=7)):
        kinds = rng.normal(size=n), rng.random(n) < 0.15, rng.integers(4, size=n)
        columns[f"noise_{j}"] = kinds[j % 3]
    nodes = 0.45 * np.log1p(positive) + 0.025 * (11 - negative.clip(max=20))
    tumour = 0.3 * (depth - 3) + 0.06 * necrosis - 0.5 * (msi & (positive < 4))
    patient = 0.25 * np.exp(-np.square((site - 150) / 25)) + 0.025 * (age - 70).clip(min=0)
    risk = ndtr(nodes + tumour + patient - 1.3)
    return pd.DataFrame(columns, dtype=float), (rng.random(n) < risk).astype(np.int8), risk


def simulate_registry(n_patients: int, *, random_state: RandomState = None) -> pd.DataFrame:
    """Six factors, as a cancer registry has them, and Weibull survival in whole months.

    The columns are `t`, `n`, `m`, `age_group`, `cea` and `site`; `os_months` and `os_event`; and
    the true `log_hazard`.
    """
    n, rng = (
        check_count("n_patients", n_patients),
        np.random.default_rng(seed_sequence(random_state)),
    )
    t = rng.choice(5, n, p=[0.03, 0.14, 0.15, 0.53, 0.15])
    spread = rng.normal(0.45 * t - 1.4)
    nodes = np.where(t > 0, (spread >= 0.1).astype(int) + (spread >= 0.95), 0)
    m = (rng.random(n) < 0.02 * (1 + t) + 0.1 * nodes) & (t > 0)
    old, cea = rng.random(n) < 0.35, rng.random(n) < np.where(m, 0.7, 0.3)
    site = rng.choice(3, n, p=[0.45, 0.33, 0.22])
    stage = 0.42 * t + np.where(m, 1.35 + 0.27 * nodes, 0.45 * nodes)
    log_hazard = stage + 0.5 * old + 0.4 * cea + 0.12 * (site == 0)
    death = 1300 * (rng.exponential(size=n) * np.exp(-log_hazard)) ** (1 / 0.95)
    last_seen = rng.uniform(48, 132, n).clip(max=rng.exponential(300, n))

    def factor(codes: Array, labels: str, ordered: bool = True) -> pd.Categorical:
        return pd.Categorical.from_codes(codes.astype(np.int8), labels.split(), ordered=ordered)

    return pd.DataFrame(
        {
            "t": factor(t, "Tis T1 T2 T3 T4"),
            "n": factor(nodes, "N0 N1 N2"),
            "m": factor(m, "M0 M1"),
            "age_group": factor(old, "younger older"),
            "cea": factor(cea, "normal raised"),
            "site": factor(site, "right left rectum", ordered=False),
            "os_months": np.minimum(death, last_seen).astype(int),
            "os_event": (death <= last_seen).astype(int),
            "log_hazard": log_hazard,
        }
    )

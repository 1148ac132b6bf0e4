"""The model, and the patients of the steps that scale badly."""

from typing import Any

import pandas as pd

from crc_fast._core.outcomes import read_survival
from crc_fast._kernels.compiler import Array
from crc_fast.bart import BARTSurvival
from crc_fast.studies.sections import n_events
from crc_fast.studies.setting import Setting

SHORT: dict[str, Any] = {"n_burn": 200, "n_draws": 100, "thin": 2, "n_chains": 2}
SAMPLE, SAMPLE_EVENTS = 2000, 60


def survival_model(setting: Setting) -> BARTSurvival:
    return BARTSurvival(**setting.by_effort(SHORT, {}, {}), **setting.running)


def sample(setting: Setting) -> tuple[pd.DataFrame, Array, str]:
    """The patients, who are more if the event is rare, and a sentence if they are not everyone."""
    n = len(setting.cohort.y)
    X, y = setting.sample(max(SAMPLE, SAMPLE_EVENTS * n // n_events(setting, setting.cohort)))
    return X, y, f" This used a random {len(y):,} of the {n:,} patients." * (len(y) < n)


def absent(setting: Setting, names: Any) -> list[Any]:
    """Those of the predictors that the external cohort never recorded."""
    assert setting.external is not None
    return [name for name in names if name not in setting.external.X.dropna(axis=1, how="all")]


def can_rank(setting: Setting, y: Array) -> bool:
    """Whether someone has the event by the horizon, and someone is followed beyond it."""
    time, event, _ = read_survival(y)
    early = time <= setting.horizon
    return bool((early & (event == setting.cause)).any() and time.max() >= setting.horizon)

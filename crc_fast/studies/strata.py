"""What became of the patients in each group, stage or class."""

from typing import Any

import numpy as np
import pandas as pd

from crc_fast import plot
from crc_fast._core.outcomes import read_survival
from crc_fast._kernels.compiler import Array
from crc_fast.metrics.curves import Curve, LifeTable, life_table, log_log_interval, make_curve
from crc_fast.report import Figure
from crc_fast.studies.sections import drawing
from crc_fast.studies.setting import Setting


def lives_by(setting: Setting, y: Array, strata: Any) -> dict[Any, LifeTable]:
    """In order, for the strata that have patients."""
    (time, event, _), strata = read_survival(y), pd.Categorical(strata)
    case, competing = event == setting.cause, (event > 0) & (event != setting.cause)
    members = {label: strata.codes == k for k, label in enumerate(strata.categories)}
    return {
        label: life_table(time[rows], case[rows], competing[rows], None)
        for label, rows in members.items()
        if rows.any()
    }


def curves_by(setting: Setting, y: Array, strata: Any) -> dict[Any, Curve]:
    """Kaplan–Meier curves, or cumulative incidence if causes compete."""
    lives = lives_by(setting, y, strata)
    competing = any(life.competing.any() for life in lives.values())
    kind = "cumulative incidence" if competing else "survival"
    return {label: make_curve(life, kind, 0.95, setting.unit) for label, life in lives.items()}


def curves_figure(setting: Setting, y: Array, strata: Any, name: str, by: str) -> Figure:
    curves = curves_by(setting, y, strata)
    order = [*pd.Categorical(strata).categories]
    draw = drawing(plot.survival_curves, curves, horizon=setting.horizon, order=order)
    note = f"The dotted line is at {setting.when}."
    return Figure(name, f"Outcome by {by}", draw, note, (6.8, 4.2 + 0.17 * len(curves)))


def outcomes_by(
    setting: Setting, y: Array, strata: Any, name: str, risks: Array | None = None
) -> pd.DataFrame:
    """`patients`, `events` by the horizon, and the `predicted` and `observed` risk then."""
    lives, horizon = lives_by(setting, y, strata), setting.horizon
    counts = [(life.at_risk[0], life.events[life.time <= horizon].sum()) for life in lives.values()]
    table = pd.DataFrame(counts, pd.Index([*lives], name=name), ["patients", "events"], int)
    if risks is not None:
        means = pd.Series(risks).groupby(pd.Categorical(strata), observed=True).mean()
        table["predicted"] = means.to_numpy()
    risk, se = np.reshape([life.risk_at(horizon) for life in lives.values()], (-1, 2)).T
    # A risk of 0 or 1 has no error, and an interval of no width would claim certainty.
    low, high = np.where(se > 0, log_log_interval(1 - risk, se, 0.95), np.nan)
    return table.assign(observed=risk, low=1 - high, high=1 - low)

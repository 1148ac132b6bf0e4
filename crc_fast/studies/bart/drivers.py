"""What the model relies on, and whether its chains have settled."""

from typing import Any

import numpy as np
import pandas as pd

from crc_fast import metrics, plot
from crc_fast._core.outcomes import read_survival
from crc_fast.bart import BARTSurvival
from crc_fast.explain import partial_dependence, permutation_importance, shap_values
from crc_fast.report import Figure, Section, Table
from crc_fast.studies.bart.common import sample, survival_model
from crc_fast.studies.sections import drawing
from crc_fast.studies.setting import Setting

PANELS, ACROSS, FOLDS = 9, 3, 3


def held_out_importance(setting: Setting, X: pd.DataFrame, y: Any) -> pd.DataFrame:
    """Averaged over folds, whose held-out patients are distinct and so have independent errors."""
    tables = []
    folds = metrics.EventStratifiedKFold(FOLDS, random_state=setting.seed)
    for train, test in folds.split(X, y):
        model = survival_model(setting).fit(X.iloc[train], y[train])
        reach = min(setting.horizon, *(read_survival(y[k]).time.max() for k in (train, test)))
        options = {"horizon": reach, "cause": setting.cause, **setting.running}
        n_repeats = setting.by_effort(2, 5, 10)
        tables.append(
            permutation_importance(
                model, X.iloc[test], y[test], metric="c_index", n_repeats=n_repeats, **options
            )
        )
    mean = sum(table["importance"] for table in tables) / FOLDS
    margin = np.sqrt(sum((table["high"] - table["importance"]) ** 2 for table in tables)) / FOLDS
    frame = pd.DataFrame({"importance": mean, "low": mean - margin, "high": mean + margin})
    return frame.sort_values("importance", ascending=False, kind="stable")


def dependence(setting: Setting, model: BARTSurvival, names: list[Any]) -> Figure:
    X, _ = setting.sample(setting.by_effort(100, 300, 1000))
    curves = {name: partial_dependence(model, X, name, **setting.question) for name in names}
    rows, across = -(-len(names) // ACROSS), min(len(names), ACROSS)

    def draw(axes: Any) -> None:
        for ax, (name, curve) in zip(axes.flat, curves.items(), strict=False):
            ax.sharey(axes[0, 0])
            plot.partial_dependence(curve, name=name, rug=X[name], label="", ax=ax)
        for ax in axes[:, 0]:
            ax.set_ylabel(f"Risk by {setting.when}")
        for ax in axes.flat[len(names) :]:
            ax.remove()

    note = (
        f"The mean risk of {len(X):,} patients if all had each value, with a 95% credible band. "
        "Ticks mark the observed values. These are associations, and not effects of treatment."
    )
    size = (0.8 + 2.5 * across, 0.3 + 2.3 * rows)
    title = "Risk against each leading predictor"
    return Figure("partial_dependence", title, draw, note, size, (rows, across))


def drivers(setting: Setting, model: BARTSurvival) -> Section:
    X, y, sampled = sample(setting)
    importance = held_out_importance(setting, X, y)
    shapley = shap_values(model, setting.sample(500)[0], **setting.question, **setting.running)
    size = (6.4, 1.6 + 0.28 * min(len(importance), 20))
    note = (
        "The fall in the held-out C-index when a predictor is shuffled, over three folds. "
        f"Predictors that are correlated hide one another.{sampled}"
    )
    table = importance.assign(**{"share of splits": model.inclusion_})
    return Section(
        "What drives the risk",
        [
            Table("importance", "Importance of each predictor", table, note),
            Figure(
                "importance",
                "Loss of discrimination without each predictor",
                drawing(plot.importance, importance, label="Fall in the held-out C-index"),
                "With 95% intervals.",
                size,
            ),
            dependence(setting, model, [*importance.index[:PANELS]]),
            Figure(
                "shap",
                "Each predictor's part in each patient's risk",
                drawing(plot.shap_summary, shapley),
                "Shapley values on the model's probit scale. A dot is a patient, and to the right "
                "of zero the predictor raises that patient's risk.",
                size,
            ),
        ],
    )


def convergence(model: BARTSurvival) -> Section:
    found = model.diagnostics_
    _, n_chains, n_draws = found.trace.shape
    verdict = "had settled" if found.settled else "had not settled, so the intervals are rough"
    return Section(
        "Convergence",
        [
            f"The final model ran {n_chains} chains of {found.n_burn + found.thin * n_draws:,} "
            f"sweeps. They {verdict}: the median R-hat of its predictions is {found.r_hat:.2f}.",
            Figure(
                "traces",
                "The sampler's chains",
                drawing(plot.traces, found),
                "Settled chains overlap, and do not drift.",
                (6.4, 3.2),
            ),
        ],
    )

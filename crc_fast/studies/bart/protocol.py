"""The paper's protocol, as it was run: on patients of known status, with selection on them all."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from crc_fast import metrics, plot
from crc_fast._core.outcomes import read_survival
from crc_fast._kernels.compiler import Array
from crc_fast.bart import BARTClassifier
from crc_fast.clinical import status_at
from crc_fast.explain import selection_stability
from crc_fast.report import Figure, Section, Table
from crc_fast.studies.bart.common import absent, sample
from crc_fast.studies.bart.groups import ratio_table, summary_table
from crc_fast.studies.sections import drawing, in_words, with_interval
from crc_fast.studies.setting import Setting
from crc_fast.validation import Validation, validate
from crc_fast.validation.grouping.groups import LABELS
from crc_fast.validation.grouping.hazards import Grouped, survival_outcomes

QUICK = {"n_permutations": 20, "n_repeats": 1, "n_fits": 3, "n_burn": 50, "n_draws": 100}
STANDARD = {"n_permutations": 60, "n_repeats": 2, "n_burn": 100, "n_draws": 200}
PAPER = {"n_permutations": 1000, "n_repeats": 10}
FOLDS = 5


@dataclass(frozen=True, eq=False)
class Protocol:
    median_auc: float
    section: Section


def of_known_status(setting: Setting, y: Array) -> tuple[Array, Array]:
    """Who is not censored before the horizon, and whether each of those had the event by then."""
    status = status_at(y, setting.horizon, cause=setting.cause)
    known = (status != "unknown").to_numpy()
    return known, (status == "event").to_numpy()[known]


def follow_protocol(setting: Setting) -> Protocol:
    X, y, sampled = sample(setting)
    known, case = of_known_status(setting, y)
    title, X = "The paper's protocol", X[known]
    if (fewest := min(case.sum(), (~case).sum())) < FOLDS:
        text = f"It was not run: one outcome has only {fewest} patients of known status."
        return Protocol(np.nan, Section(title, [text]))
    chosen, selection = select(setting, X, case)
    model = BARTClassifier(
        prior="classic",
        n_trees=setting.by_effort(50, 500, 500),
        n_burn=250,
        n_draws=setting.by_effort(250, 1000, 1000),
        thin=1,
        n_chains=1,
        **setting.running,
    )
    folds = by_fold(validate(model, X[chosen], case, cv=FOLDS, **setting.running))
    median = float(folds["AUC"].median())
    parts: list[Any] = [
        f"This is for comparison with published work. It drops the {(~known).sum():,} patients who "
        f"were censored before {setting.when}, which leaves a risk of {case.mean():.0%}; it "
        "selects predictors on all the others, whom it then uses for testing; and it fits a BART "
        f"classifier with the classic prior and {model.n_trees} trees, here to {in_words(chosen)}. "
        f"The median AUC of five folds is {median:.2f}.{sampled}",
        *selection,
        Table(
            "paper_folds",
            "The paper's protocol: AUC and Hosmer–Lemeshow test in each fold",
            folds,
            "A small p-value suggests that the risks are off. The test has little power in a fold.",
        ),
    ]
    if setting.external is not None:
        parts += external(setting, model.fit(X[chosen], case), chosen)
    return Protocol(median, Section(title, parts))


def select(setting: Setting, X: pd.DataFrame, case: Array) -> tuple[list[Any], list[Any]]:
    """The stable predictors, or else all of them, and the parts that report them."""
    if X.shape[1] == 1:
        return [*X], []
    counts: dict[str, Any] = setting.by_effort(QUICK, STANDARD, PAPER)
    table = selection_stability(X, case, **counts, **setting.running)
    chosen = [*table.index[table["selected"]]] or [*X]
    note = (
        f"Each of {FOLDS * counts['n_repeats']} training folds was set against "
        f"{counts['n_permutations']:,} shuffles of the outcome, and a predictor is kept if it is "
        "chosen in a fifth of them. If none is, all are kept. Among few predictors "
        "the test has little power, so not being chosen is no evidence of having no effect."
    )
    shown = table.rename(columns={"inclusion": "share of splits", "times_selected": "times chosen"})
    parts = [
        Table("selection", "The paper's protocol: selection of predictors", table, note, shown),
        Figure("selection", "How often each predictor was chosen", drawing(plot.selection, table)),
    ]
    return chosen, parts if table["times_selected"].any() else parts[:1]


def by_fold(result: Validation) -> pd.DataFrame:
    rows = []
    for k, (_, part) in enumerate(result.predictions.groupby("fold"), 1):
        case, risk = result.y[part["row"].to_numpy()], part["risk"].to_numpy()
        auc = metrics.auc(case, risk)
        test = metrics.calibration(case, risk, in_sample=True).hosmer_lemeshow
        rows.append((k, len(part), auc.value, auc.low, auc.high, test.statistic, test.p_value))
    columns = ["fold", "patients", "AUC", "low", "high", "Hosmer–Lemeshow", "p_value"]
    return pd.DataFrame(rows, columns=columns)


def external(setting: Setting, model: BARTClassifier, chosen: list[Any]) -> Iterator[Any]:
    assert setting.external is not None
    X, y, unknown = setting.external.X, setting.external.y, absent(setting, chosen)
    if unknown == chosen:
        yield "The external cohort has none of the chosen predictors."
        return
    risk = model.predict_proba(X, unknown=unknown)[:, 1]
    known, case = of_known_status(setting, y)
    cuts = np.quantile(risk, [1 / 3, 2 / 3])
    yield (
        f"In the external cohort, {known.sum():,} of {known.size:,} patients have a known status, "
        f"and among them the AUC is {with_interval(metrics.auc(case, risk[known]))}. Tertiles "
        f"recomputed there cut at risks of {cuts[0]:.0%} and {cuts[1]:.0%}."
    )
    tertiles = Grouped(cuts.searchsorted(risk), LABELS[3], risk, None, None)
    found = survival_outcomes(
        tertiles, read_survival(y), setting.cause, setting.horizon, True, 0.95, 0
    )
    title = "The paper's protocol: tertiles recomputed in the external cohort"
    yield summary_table("paper_tertiles", title, found, f"by {setting.when}")
    note = f"Follow-up ends at {setting.when}."
    yield ratio_table("paper_hazard_ratios", f"{title}, compared", found.hazard_ratios, note)

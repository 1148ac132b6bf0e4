"""The risk-rule paper's own protocol: screen and cut on everyone, then halve the cohort."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.model_selection import train_test_split

from crc_fast import plot
from crc_fast._core.outcomes import read_survival
from crc_fast._kernels.compiler import Array
from crc_fast.clinical import status_at, table_one, trend_test
from crc_fast.linear import Firth
from crc_fast.metrics import at_cutoff, auc, brier, compare, roc_curve, youden
from crc_fast.plot.trees import tree_size
from crc_fast.report import Figure, Section, Table
from crc_fast.report.cells import number
from crc_fast.rules import CutPoints, ForestSelector, RiskTree, class_table, risk_class
from crc_fast.studies.sections import drawing, with_interval
from crc_fast.studies.setting import Setting

TREE, LOGISTIC = "tree", "logistic regression"
LARGE = 20_000

Halves = dict[str, tuple[pd.DataFrame, Array]]
Risks = dict[tuple[str, str], tuple[Array, Array]]  # outcomes and risks, by model and half


def node_parts(name: str, title: str, nodes: pd.DataFrame, note: str) -> Iterator[Any]:
    """A tree as a figure, and its leaves as a table."""
    if len(nodes) == 1:
        yield "No split survived pruning, so every patient gets the same risk."
    else:
        key = "Each box gives the risk and the patients. Each leaf has its class and 95% interval."
        draw = drawing(plot.decision_tree, nodes)
        yield Figure(name, title, draw, f"{key} {note}", tree_size(nodes))
    columns = ["rule", "class", "patients", "events", "risk", "low", "high", "median"]
    shown = nodes[nodes["leaf"]].sort_values("risk")
    shown = shown[[*columns, *shown.filter(like="validation_")]].reset_index(drop=True)
    shown = shown.round(dict.fromkeys(shown.filter(regex="patients|events"), 0))
    shown = shown.rename(columns=lambda k: k.replace("validation_", "new "))
    shown = shown.rename(columns={"median": "bootstrap median"})
    yield Table(name, f"{title}, leaf by leaf", nodes, note, shown)


def section(
    setting: Setting, screen: list[ForestSelector], cutter: CutPoints, tree: RiskTree, firth: bool
) -> Section:
    title, (time, event, _) = "The paper's protocol", read_survival(setting.cohort.y)
    known = np.asarray(status_at(setting.cohort.y, setting.horizon) != "unknown")
    X = setting.cohort.X[known].reset_index(drop=True)
    case = ((event == setting.cause) & (time <= setting.horizon))[known].astype(int)
    if np.bincount(case, minlength=2).min() < 4:
        return Section(title, ["Too few patients are known to be free of the event, to halve."])
    first, second = train_test_split(
        np.arange(case.size), test_size=0.5, stratify=case, random_state=setting.seed
    )
    half = np.where(np.isin(np.arange(case.size), first), "derivation", "validation")
    outcomes = pd.Categorical.from_codes(case[first], pd.Index(["no event", "event"]))
    balance, univariate = described(X, half), described(X.iloc[first], outcomes)
    significant = univariate.tests.index[univariate.tests["p_value"] < 0.05]
    leading = screen[0].fit(X, case).transform(X) if screen else X
    kept = [name for name in X if name in leading or name in significant]
    bins = clone(cutter).fit_transform(X[kept], case)
    halves = {"derivation": (bins.iloc[first], case[first])}
    halves["validation"] = bins.iloc[second], case[second]
    tree = clone(tree).fit(*halves["derivation"])
    opening = (
        f"The paper leaves out patients who were censored before the horizon ({(~known).sum():,} "
        "here), which overstates every risk. It screens and cuts the predictors on all the others, "
        "and then grows the tree on a random half. The validation half has thus helped to choose "
        "the predictors and cuts, and the derivation half flatters the tree still more. Report the "
        "held-out figures above."
    )
    nodes, note = tree.node_table(*halves["validation"]), "“New” is the validation half."
    parts = [
        opening,
        *results(setting, tree, halves, firth),
        *node_parts("papers_tree", "The derivation half's tree", nodes, note),
        Table("papers_halves", "The two halves", balance.to_frame()),
        Table("papers_univariate", "The derivation half, by outcome", univariate.to_frame()),
    ]
    return Section(title, parts)


def described(X: pd.DataFrame, groups: Any) -> Any:
    label = "_" * max(len(str(name)) + 1 for name in X)  # which no predictor can be called
    return table_one(X.assign(**{label: groups}), label)


def results(setting: Setting, tree: RiskTree, halves: Halves, firth: bool) -> Iterator[Any]:
    used, edges = tree.predictors_, tree.thresholds
    risks = {(TREE, k): (y, tree.predict_proba(X)[:, 1]) for k, (X, y) in halves.items()}
    if firth := firth and bool(used):
        X, y = halves["derivation"]
        regression = Firth().fit(X[used], y)
        for name, (X, y) in halves.items():
            risks[LOGISTIC, name] = y, regression.predict_proba(X[used])[:, 1]
    yield scores(setting, risks, edges)
    tables = {key: class_table(*pair, thresholds=edges) for key, pair in risks.items()}
    table = pd.concat(tables, names=["model", "half"]).query("patients > 0")
    yield Table("papers_classes", "Patients and events by class of risk", table)
    if used:
        yield from dichotomy(setting, risks)
    if firth:
        table = regression.odds_ratios()
        shown = table[["predictor", "term", "odds_ratio", "low", "high", "p_value"]]
        shown = shown.rename(columns={"odds_ratio": "odds ratio"})
        title = "Firth's logistic regression on the tree's predictors"
        note = "In the derivation half. Each level is set against the one that is not listed."
        yield Table("papers_odds_ratios", title, table, note, shown)


def scores(setting: Setting, risks: Risks, edges: Any) -> Table:
    rows: dict[Any, dict[str, Any]] = {}
    for (model, half), (y, risk) in risks.items():
        classes = risk_class(risk, thresholds=edges)
        row = rows[model, half] = {
            "AUC": auc(y, risk),
            "AUC of the classes": auc(y, classes),
            "Brier score": brier(y, risk),
        }
        if len(classes.unique()) > 1:
            row["trend: p_value"] = trend_test(classes, y).p_value
        if model == LOGISTIC:
            n_boot = setting.by_effort(100, 2000, 2000) if len(y) < LARGE else 0  # 0 is DeLong's
            test = compare(auc, y, risk, risks[TREE, half][1], n_boot=n_boot, **setting.running)
            row["against the tree: p_value"] = test.p_value
    table = pd.DataFrame(rows.values(), pd.MultiIndex.from_tuples([*rows], names=["model", "half"]))
    shown, frame = table.copy(), table.drop(columns=table.columns[:3])
    for name in table.columns[:3]:
        shown[name] = [with_interval(e, 3).replace("95% interval ", "") for e in table[name]]
        for key in "value", "low", "high":
            frame[f"{name}: {key}"] = [getattr(estimate, key) for estimate in table[name]]
    for name in table.columns[3:]:
        shown[name.replace("_value", "")] = [number(p, name) for p in shown.pop(name)]
    note = "With 95% intervals. The trend over the classes is Cochran and Armitage's."
    return Table("papers_protocol", "The paper's protocol: both halves", frame, note, shown)


def dichotomy(setting: Setting, risks: Risks) -> Iterator[Any]:
    """The cut with the most sensitivity and specificity in the derivation half."""
    own = {half: pair for (model, half), pair in risks.items() if model == TREE}
    cut = youden(*own["derivation"], n_boot=20, **setting.running).threshold.value
    found = {half: at_cutoff(*pair, cut) for half, pair in own.items()}
    note = f"The best cut in the derivation half is a risk of {cut:.1%}. " + " ".join(
        f"In the {half} half, its sensitivity is {test.sensitivity.value:.0%} and its specificity "
        f"{test.specificity.value:.0%}."
        for half, test in found.items()
    )

    def draw(ax: Any) -> None:
        plot.roc({half: roc_curve(*pair) for half, pair in own.items()}, ax=ax)
        best = found["derivation"]
        ax.plot(1 - best.specificity.value, best.sensitivity.value, "o", color="black")

    yield Figure("papers_roc", "The tree's ROC curves, and the best cut", draw, note, (4.8, 4.6))

"""The risk-rule study: a small tree that sorts patients into classes of risk."""

from collections.abc import Iterator, Sequence
from importlib.util import find_spec
from typing import Any, Unpack

import numpy as np
import pandas as pd
from scipy.special import expit, logit
from sklearn.pipeline import make_pipeline

from crc_fast import plot
from crc_fast._kernels.compiler import Array
from crc_fast.linear import Firth
from crc_fast.metrics import cumulative_incidence, decision_curve, roc_curve
from crc_fast.metrics.censoring import weigh
from crc_fast.report import Figure, Report, Section, Table
from crc_fast.rules import CutPoints, ForestSelector, RiskTree, forest_importance, risk_class
from crc_fast.rules.classes import THRESHOLDS, check_thresholds
from crc_fast.rules.wording import span
from crc_fast.studies.enrolment import Cohort, Source
from crc_fast.studies.rule import protocol
from crc_fast.studies.rule.protocol import LOGISTIC, TREE, node_parts
from crc_fast.studies.sections import in_words, methods, participants, scores_table, with_interval
from crc_fast.studies.setting import Options, Setting, studying
from crc_fast.studies.strata import curves_figure, outcomes_by
from crc_fast.validation import Comparison, HorizonClassifier, compare_learners, validate_external
from crc_fast.validation.questions import Question
from crc_fast.validation.results import HeldOut

SCREENED = 30
PAPERS_RISK, LIKE_IT = 121 / 1945, (0.03, 0.1)  # of all its patients; and what counts as similar


def risk_rule(
    cohort: Source, *, thresholds: Sequence[float] | None = None, **options: Unpack[Options]
) -> Report:
    """Grow a bedside rule for the risk by the horizon, and judge it on held-out patients.

    `thresholds` are the risks at which the classes part: by default the paper's, moved to suit
    the cohort's overall risk. The model is a `HorizonClassifier` whose pipeline ends in the tree.
    """
    with studying(cohort, **options) as setting:
        edges = check_thresholds(suited(setting) if thresholds is None else thresholds)
        X, y, firth = setting.cohort.X, setting.cohort.y, find_spec("firthmodels") is not None
        tree = RiskTree(thresholds=tuple(edges.tolist()), random_state=setting.seed)
        model = recipe(setting, cutter(setting), tree).fit(X, y)
        held_out = cross_validated(setting, firth)
        importance = screened(setting)
        sections = [
            participants(setting),
            Section("Performance", [*performance(setting, held_out, edges, firth)]),
            Section("The rule", [*rule(setting, model)]),
            Section("The predictors", [*predictors(model, importance)]),
            protocol.section(setting, screen(setting), cutter(setting), tree, firth),
        ]
        verdict = ""
        if setting.external:
            verdict, *parts = external(setting, setting.external, model, edges)
            sections.append(Section("The external cohort", [verdict, *parts]))
        sections.append(methods(setting, *analysis(setting, edges, thresholds is None)))
    found = f"{finding(setting, model, held_out)} {verdict}".strip()
    return Report(f"A bedside rule for the risk by {setting.when}", found, sections, model)


def suited(setting: Setting) -> Sequence[float]:
    """The paper's thresholds would put every patient of a sicker cohort in the highest class."""
    table = cumulative_incidence(setting.cohort.y, cause=setting.cause).table
    risk = min(table["value"][table["time"] <= setting.horizon].iloc[-1], 0.9)
    if LIKE_IT[0] <= risk <= LIKE_IT[1]:
        return THRESHOLDS
    moved = expit(logit(THRESHOLDS) + logit(risk) - logit(PAPERS_RISK))
    return [float(f"{edge:.2g}") for edge in moved]


def n_trees(setting: Setting) -> int:
    return setting.by_effort(50, 300, 1000)


def cutter(setting: Setting) -> CutPoints:
    return CutPoints(n_boot=setting.by_effort(5, 20, 50), **setting.running)


def screen(setting: Setting) -> list[ForestSelector]:
    """A forest that would keep every predictor is not grown."""
    forest = ForestSelector(n_selected=SCREENED, n_trees=n_trees(setting), **setting.running)
    return [forest] * (setting.cohort.X.shape[1] > SCREENED)


def recipe(setting: Setting, *steps: Any) -> HorizonClassifier:
    pipeline = make_pipeline(*screen(setting), *steps)
    return HorizonClassifier(pipeline, random_state=setting.seed, **setting.question)


def cross_validated(setting: Setting, firth: bool) -> Comparison:
    learners = {TREE: recipe(setting, cutter(setting), RiskTree(n_boot=2))}
    if firth:
        learners[LOGISTIC] = recipe(setting, Firth(level=None))
    X, y = setting.cohort.X, setting.cohort.y
    repeats = setting.by_effort(1, 4, 10) if X.size < 30_000 else 1
    return compare_learners(
        learners, X, y, n_repeats=repeats, **setting.question, **setting.running
    )


def statuses(setting: Setting, y: Array) -> tuple[Array, Array]:
    """Who had the event by the horizon, and the censoring weights: 0 if that is unknown."""
    cohort = Question(setting.horizon, setting.cause).cohort(y)
    return cohort.case.astype(int), weigh(cohort).weights


def screened(setting: Setting) -> pd.DataFrame:
    X, (case, weights) = setting.cohort.X, statuses(setting, setting.cohort.y)
    weights = weights / weights[weights > 0].mean()  # whole ones would pass for more patients
    found = forest_importance(
        X, case, sample_weight=weights, n_trees=n_trees(setting), **setting.running
    )
    return found.sort_values("accuracy", ascending=False)


def finding(setting: Setting, model: HorizonClassifier, held_out: Comparison) -> str:
    aucs, tree = held_out.scores.xs("auc", level="metric"), model.model_[-1]
    text = f"On held-out patients the rule had an AUC of {with_interval(aucs.loc[TREE])}"
    text += f" for the event by {setting.when}"
    if LOGISTIC in aucs.index:
        text += f", against {aucs['value'][LOGISTIC]:.2f} for logistic regression"
    risks = tree.node_table().query("leaf")["risk"]
    if not tree.predictors_:
        return (
            f"{text}. No split survived pruning, so these data support no rule: every patient gets "
            f"the overall risk of {risks.iloc[0]:.0%}."
        )
    if aucs["low"][TREE] <= 0.5:
        text += ". Chance alone could give that, so do not rely on the rule"
    return (
        f"{text}. It asks for {in_words(tree.predictors_)}, and sorts patients into {len(risks)} "
        f"leaves, whose risk ran from {risks.min():.0%} to {risks.max():.0%} in training."
    )


def performance(setting: Setting, held_out: Comparison, edges: Array, firth: bool) -> Iterator[Any]:
    scores = {name: result.scores for name, result in held_out.results.items()}
    note = f"{held_out.description}. Every step was repeated in each fold. "
    if firth:
        gain = with_interval(held_out.differences.loc[(TREE, LOGISTIC, "auc")], 3)
        note += f"The tree's AUC less the regression's is {gain}. "
    else:
        note += 'Logistic regression was left out. For it, run pip install ".[firth]". '
    yield scores_table(
        "performance", "On held-out patients", scores, note + " ".join(held_out.notes)
    )
    yield (
        "Below, each patient's risk and class come from a tree that was grown without them. Those "
        "trees may differ from the final one. "
        "The curves pool the folds, which lowers them a little."
    )
    yield from judged(setting, held_out.results, edges, "")


def judged(setting: Setting, results: dict[str, Any], edges: Array, prefix: str) -> Iterator[Any]:
    """The classes' outcomes, and the curves, from risks that are new to the model."""
    risks = {name: first_risks(result) for name, result in results.items()}
    (y, risk), asked = risks[TREE], setting.question
    classes = risk_class(risk, thresholds=edges)
    table = outcomes_by(setting, y, classes, "class", risk)
    table.insert(0, "range", [span(edges, classes.categories.get_loc(k)) for k in table.index])
    note = f"Predicted and observed are risks by {setting.when}, allowing for censoring."
    yield Table(f"{prefix}classes", "Outcome by class of risk", table, note)
    yield curves_figure(setting, y, classes, f"{prefix}classes", "class of risk, over time")

    rocs = {name: roc_curve(*pair, **asked) for name, pair in risks.items()}
    benefits = {name: decision_curve(*pair, **asked) for name, pair in risks.items()}
    reliability = results[TREE].calibration()

    def draw_curves(grid: Any) -> None:
        plot.roc(rocs, ax=grid[0, 0])
        plot.calibration(reliability, ax=grid[0, 1])
        plot.decision_curve(benefits, ax=grid[0, 2])

    title = "Discrimination, the tree's calibration, and net benefit"
    note = "Net benefit is that of acting on every patient whose risk is above the threshold."
    yield Figure(f"{prefix}curves", title, draw_curves, note, (11.5, 4), (1, 3))


def first_risks(result: HeldOut) -> tuple[Array, Array]:
    """The outcomes and risks of those who were scored, in the first repeat."""
    table = result.predictions.dropna(subset="risk").drop_duplicates("row")
    return result.y[table["row"].to_numpy()], table["risk"].to_numpy()


def rule(setting: Setting, model: HorizonClassifier) -> Iterator[Any]:
    note = (
        f"Risks are by {setting.when}. The counts are of patients whose status then is known, "
        "weighted to stand for the censored. New patients' risks will be less extreme."
    )
    yield from node_parts("rule", "The rule", model.model_[-1].node_table(), note)


def predictors(model: HorizonClassifier, importance: pd.DataFrame) -> Iterator[Any]:
    top, title = importance.head(SCREENED), "Importance in a random forest"
    labels = {"accuracy": "Mean fall in accuracy", "gini": "Mean fall in Gini impurity"}

    def draw(grid: Any) -> None:
        for (measure, label), ax in zip(labels.items(), grid.flat, strict=True):
            plot.importance(top[measure], label=label, ax=ax)

    note = (
        "Accuracy is lost when a useful predictor is shuffled. The Gini measure favours predictors "
        "with many values, even if they are noise."
    )
    yield Figure("importance", title, draw, note, (8, 1.3 + 0.22 * len(top)), (1, 2))
    yield Table("importance", title, importance, shown=top[[*labels]].rename(columns=labels))
    if cuts := {name: found.table for name, found in model.model_[-2].cuts_.items()}:
        table = pd.concat(cuts, names=["predictor"])
        shown = table[table["chosen"]].droplevel("n_cuts")[["cuts", "auc", "corrected"]]
        shown = shown.set_axis(["cut at", "AUC", "AUC less its optimism"], axis=1)
        note = "The cuts that best part the outcomes, with each measurement taken alone."
        yield Table("cut_points", "Cut-points", table, note, shown)


def external(setting: Setting, cohort: Cohort, model: Any, edges: Array) -> Iterator[Any]:
    """First a sentence of the result."""
    X, tree = cohort.X.reindex(columns=setting.cohort.X.columns), model.model_[-1]
    lacking, training = [name for name in X if X[name].isna().all()], setting.sample(10_000)
    result = validate_external(
        model, X, cohort.y, unknown=lacking, training=training, **setting.question
    )
    missed = [name for name in lacking if name in tree.predictors_]
    where = "In the external cohort" + (f", which lacks {in_words(missed)}," if missed else "")
    yield f"{where} the rule had an AUC of {with_interval(result.scores.loc['auc'])}."
    scores, note = {TREE: result.scores}, " ".join(result.notes).replace("; see .support", "")
    yield scores_table("external_performance", "The rule, as it stands", scores, note)
    yield from judged(setting, {TREE: result}, edges, "external_")
    (case, weights), bins = statuses(setting, cohort.y), model.model_[:-1].transform(X)
    unknown, known = [name for name in lacking if name in bins], np.flatnonzero(weights)
    nodes = tree.node_table(
        bins.iloc[known], case[known], sample_weight=weights[known], unknown=unknown
    )
    note = "“New” are the external patients. Counts are of known status, weighted for censoring."
    yield from node_parts("external_rule", "The rule in the external cohort", nodes, note)


def analysis(setting: Setting, edges: Array, automatic: bool) -> tuple[str, str]:
    """The method, and its limitations."""
    screening = (
        f"A random forest of {n_trees(setting):,} trees kept the {SCREENED} leading predictors. "
        if setting.cohort.X.shape[1] > SCREENED
        else f"With at most {SCREENED} candidates, screening kept them all. "
    )
    moved = automatic and tuple(edges) != THRESHOLDS
    method = (
        f"{screening}Measurements were cut where their AUC was greatest. A classification tree was "
        "grown with inverse probability of censoring weights, and pruned by its Brier score in ten "
        "folds. Gaps go to the side that fits them best. Every step was repeated in each of five "
        "folds, beside Firth's logistic regression on the screened predictors, uncut. The classes "
        f"part at {in_words([f'{100 * edge:g}%' for edge in edges])}"
        + ", which are the paper's 3%, 10% and 20% with their odds scaled to this cohort's"
        * moved
    )
    return f"{method}.", (
        "The weights assume that censoring is unrelated to the predictors. A leaf's interval is "
        "from 2,000 resamples with the tree held fixed, and so ignores the choice of splits."
    )

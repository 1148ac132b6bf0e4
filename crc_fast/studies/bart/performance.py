"""How well the model does on patients whom it has not seen, and how its rivals do."""

from collections.abc import Hashable, Iterator
from typing import Any

import pandas as pd

from crc_fast import metrics, plot
from crc_fast.linear import Cox
from crc_fast.report import Figure, Section, Table
from crc_fast.studies.bart.common import SHORT, can_rank, sample, survival_model
from crc_fast.studies.learners import in_processes, learners, seeing, stage_alone
from crc_fast.studies.sections import drawing, scores_table
from crc_fast.studies.setting import Setting
from crc_fast.validation import Comparison, compare_learners, tree_curve
from crc_fast.validation.results import HeldOut

BART, STAGE = "BART", "stage alone"
LARGE = 10_000  # patients, from which repeating the folds adds nothing
READING = (
    "An AUC or C-index of 0.5 is chance, and 1 is perfect. A lower Brier score is better, and the "
    "scaled one is the gain over giving everyone the same risk. The slope and ratio should be 1."
)


def cross_validate(setting: Setting, stage: Hashable | None) -> Comparison:
    """The model, and stage, T and N alone, on the same folds."""
    cohort, model = setting.cohort, survival_model(setting)
    staging = {STAGE: stage, "T alone": "t", "N alone": "n"}
    alone = {
        label: name
        for label, name in staging.items()
        if name in cohort.patients and cohort.patients[name].nunique() > 1
    }
    small = survival_model(setting).set_params(n_trees=20, **SHORT)
    models = {BART: seeing([*cohort.X], model)}
    models |= {label: stage_alone(name, small) for label, name in alone.items()}
    X = cohort.X.assign(**{str(k): cohort.patients[k] for k in alone.values() if k not in cohort.X})
    n_repeats = setting.by_effort(1, 3 if len(X) < LARGE else 1, 10)
    return compare_learners(
        models, X, cohort.y, n_repeats=n_repeats, **setting.question, **setting.running
    )


def performance(setting: Setting, comparison: Comparison) -> Section:
    result = comparison.results[BART]
    parts: list[Any] = [
        f"Each patient's risk by {setting.when} came from a model that had not seen them "
        f"({comparison.description}). Censored patients count for as long as they were followed. "
        + " ".join(result.notes),
        scores_table("performance", "Cross-validated performance", {BART: result.scores}, READING),
        *held_out_figures(setting, result, ""),
    ]
    if len(comparison.results) > 1:
        note = "Each rival is a BART model of that one column, on the same folds."
        parts.append(rivals_table("stage_alone", "The model against staging", comparison, note))
    return Section("Performance", parts)


def held_out_figures(setting: Setting, result: HeldOut, prefix: str) -> Iterator[Figure]:
    """ROC, calibration and decision curves, from the first repeat if there are several."""
    table = result.predictions.query("repeat == 0") if not prefix else result.predictions
    where = " in the external cohort" if prefix else ""
    folds = [("external cohort", table)] if prefix else table.groupby("fold")
    curves = {
        name if prefix else f"fold {k}": metrics.roc_curve(y, part["risk"], **setting.question)
        for k, (name, part) in enumerate(folds, 1)
        if can_rank(setting, y := result.y[part["row"].to_numpy()])
    }
    if curves:
        note = "Censoring is allowed for by weighting. The diagonal is chance."
        title = f"ROC at {setting.when}{where or ', by fold'}"
        yield Figure(f"{prefix}roc", title, drawing(plot.roc, curves), note, (5.2, 4.8))
    calibration = result.calibration()
    yield Figure(
        f"{prefix}calibration",
        f"Predicted and observed risk by {setting.when}{where}",
        drawing(plot.calibration, calibration),
        "On the diagonal, the risks are right. Above it they are too low.",
        (5.2, 4.8),
    )
    y, risk = result.y[table["row"].to_numpy()], table["risk"].to_numpy()
    yield Figure(
        f"{prefix}decision_curve",
        f"Net benefit of acting on the risk{where}",
        drawing(plot.decision_curve, metrics.decision_curve(y, risk, **setting.question)),
        "The model helps at the thresholds where it lies above both treating all and none.",
    )


def rivals_table(name: str, title: str, comparison: Comparison, note: str) -> Table:
    """Each learner's AUC and Brier score, and how far BART's AUC is ahead of it."""
    scores, pairs = comparison.scores, comparison.differences.xs("auc", level="metric")
    auc = scores.xs("auc", level="metric")[["value", "low", "high"]]
    ahead = pairs.loc[BART, ["value", "low", "high", "p_value"]].reindex(auc.index)
    brier = scores["value"].unstack("metric").get("brier")
    frame = pd.concat(
        [
            auc.rename(columns={"value": "AUC"}),
            brier.reindex(auc.index).rename("Brier score"),
            ahead.rename(columns={"value": "BART's lead in AUC"}),
        ],
        axis=1,
    ).rename_axis("model")
    names = [*frame.columns[:5], "lead_low", "lead_high", "p_value"]
    return Table(name, title, frame.set_axis(names, axis=1), note, frame)


def rivals(setting: Setting) -> Section:
    X, y, sampled = sample(setting)
    others, notes = learners("bart_risk", effort=setting.effort, random_state=setting.seed)
    models = {BART: survival_model(setting), "Cox": Cox(ridge=1), **others}
    shared = {**setting.question, **setting.running}
    scheme: dict[str, Any] = setting.by_effort(
        {"cv": 3}, {"cv": "splits", "n_repeats": 10}, {"cv": "splits", "n_repeats": 100}
    )
    with in_processes(setting.effort):
        comparison = compare_learners(models, X, y, **scheme, **shared)
    sizes = setting.by_effort((5, 20, 100), *[(5, 10, 20, 50, 100, 200, 500)] * 2)
    model = survival_model(setting).set_params(**setting.by_effort(SHORT, SHORT, {}))
    curve = tree_curve(model, X, y, n_trees=sizes, **shared)
    note = (
        "The classifiers learn the status at the horizon with censoring weights, and gaps are "
        "filled from the nearest patients within each training set. A level that a training "
        "set lacks is averaged over. AdaBoost and the SVM give "
        "scores and no risks, so they have no Brier score. P-values are not adjusted."
    )
    return Section(
        "Other learners",
        [
            f"All learners had the same splits ({comparison.description}).{sampled} "
            + " ".join(notes),
            rivals_table("learners", "BART against other learners", comparison, note),
            Figure(
                "learners",
                "Held-out AUC of each learner",
                drawing(plot.learners, comparison),
                "With 95% intervals. The table's paired differences are the sharper test.",
            ),
            Table("tree_curve", "AUC by number of trees", curve, shown=brief(curve, "AUC")),
            Figure(
                "tree_curve",
                "AUC against the number of trees",
                drawing(plot.tree_curve, curve),
                "Where the curve is flat, more trees add nothing.",
            ),
        ],
    )


def brief(table: pd.DataFrame, label: str) -> pd.DataFrame:
    return table[["value", "low", "high"]].rename(columns={"value": label}).rename_axis("trees")

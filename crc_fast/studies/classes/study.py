"""The study of survival classes: when the event comes, before and after screening predictors."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import Any, Unpack

import numpy as np
import pandas as pd
from sklearn.pipeline import make_pipeline

from crc_fast import plot
from crc_fast import validation as v
from crc_fast._core.outcomes import read_survival
from crc_fast._kernels.compiler import Array
from crc_fast.clinical import table_one
from crc_fast.explain import shap_values
from crc_fast.linear import Logistic
from crc_fast.plot.style import plain
from crc_fast.report import Figure, Report, Section, Table
from crc_fast.studies.enrolment import Cohort, Source
from crc_fast.studies.learners import learners
from crc_fast.studies.sections import in_words, methods, participants, scores_table, with_interval
from crc_fast.studies.setting import Options, Setting, studying

MAIN = "linear discriminant"  # named in advance, so that its figure is not the luckiest of several
LEAST = 8  # patients known to be in each class
FEW = 50  # which leaves ten in a fold
MOST = 20_000  # patients who are resampled
SUBSETS = 25, 150  # the predictors and columns that a best subset can be sought among
STAGES = {"before": "all predictors", "after": "after screening", "change": "change"}
METHODS = {
    "subset": "best subset",
    "ridge": "ridge",
    "lasso": "LASSO",
    "lasso_cv": "simplest LASSO",
}
AGAINST = "Each class is set against the rest. 0.5 is chance. With 95% intervals."


def n_columns(X: pd.DataFrame) -> int:
    """At most, once levels and gaps have their own."""
    return sum(2 if column.dtype.kind in "biuf" else column.nunique() for _, column in X.items())


@dataclass(frozen=True, eq=False)
class Classes:
    """What the sections share."""

    setting: Setting
    cuts: list[float]
    models: dict[str, Any]
    X: pd.DataFrame  # of at most `MOST` patients
    y: Array

    @property
    def question(self) -> dict[str, Any]:
        return {"cuts": self.cuts, "cause": self.setting.cause}

    def screen(self, **options: Any) -> v.Screen:
        X = self.setting.cohort.X
        small = X.shape[1] <= SUBSETS[0] and n_columns(X) <= SUBSETS[1]
        names = [name for name in METHODS if small or name != "subset"]
        return v.Screen(methods=names, random_state=self.setting.seed, **self.question, **options)

    def model(self, name: str) -> v.SurvivalClasses:
        return v.SurvivalClasses(self.models[name], random_state=self.setting.seed, **self.question)

    def compare(self, **options: Any) -> v.ScreeningComparison:
        given = {"screen": self.screen(), "n_boot": 0, **self.question, **self.setting.running}
        return v.compare_screening(self.models, self.X, self.y, **given | options)


def survival_classes(
    cohort: Source, *, cuts: Sequence[float] | None = None, **options: Unpack[Options]
) -> Report:
    """Predict the class of survival time with four learners, on all predictors and on a few.

    `cuts` are the times between the classes: by default 0.6 × the horizon, and the horizon.
    """
    with studying(cohort, **options) as setting:
        cuts, notes = chosen_cuts(setting, cuts)
        rivals = learners("survival_classes", effort=setting.effort, random_state=setting.seed)
        classes = Classes(setting, cuts, rivals.models, *setting.sample(MOST))
        if len(classes.y) < len(setting.cohort.y):
            notes.append(f"Resampling and SHAP values use {MOST:,} of the patients, at random.")
        screen = classes.screen().fit(setting.cohort.X, setting.cohort.y)
        finding, performance = honest(classes, [*notes, *rivals.notes])
        flattering, published = as_published(classes)
        outside = [elsewhere(classes, other) for other in setting.cohorts[1:]]
        kept = f"Screening keeps {in_words(screen.selected_)}."
        sections = [
            *(participants(setting), performance, published),
            Section("Screening", [kept, *screening(screen)]),
            Section("What drives the predictions", [*explained(classes, screen.selected_)]),
            Section("Nomograms", [*nomograms(classes, screen.selected_)]),
            *(section for _, section in outside),
            methods(setting, analysis(classes), "Censoring must not depend on the predictors."),
        ]
        summary = " ".join([finding, *([text for text, _ in outside] or [kept]), flattering])
        return Report("Classes of survival time", summary, sections)


def chosen_cuts(setting: Setting, cuts: Sequence[float] | None) -> tuple[list[float], list[str]]:
    """And a note, if a default cut had to go."""
    times = [round(0.6 * setting.horizon, 10), setting.horizon] if cuts is None else cuts
    sizes = v.class_shares(setting.cohort.y, cuts=times, cause=setting.cause)["n"]
    if sizes.min() >= LEAST:
        return np.ravel(times).astype(float).tolist(), []
    problem = f"Only {sizes.min()} patients are known to be in class {sizes.idxmin()}"
    if cuts is None and sizes.iloc[-1] >= LEAST:
        return [setting.horizon], [f"{problem}, so the first two classes were joined."]
    raise ValueError(f"{problem}, and each needs {LEAST}. Choose other cuts= or another horizon.")


def analysis(classes: Classes) -> str:
    return (
        f"Times to the event were cut into classes at {in_words([f'{t:g}' for t in classes.cuts])}"
        f", and predicted by {in_words([*classes.models])}. Patients censored before the last cut "
        "passed their weight to those followed longer. Predictors were screened by the "
        "least-squares method with the least held-out error, anew in each of five folds. A "
        "level too rare to be in a fold's training patients was averaged over the others."
    )


def auc_table(name: str, title: str, scores: pd.DataFrame, note: str = "") -> Table:
    """Scores by learner, class and stage, with the stages side by side."""
    text = scores.apply(lambda row: with_interval(row, 3).replace("95% interval ", ""), axis=1)
    text = text.where(scores["value"].notna(), "")
    shown = pd.DataFrame({STAGES[k]: text.xs(k, level="stage") for k in text.index.unique("stage")})
    if "change" in shown and not scores.xs("change", level="stage")["value"].any():
        shown, note = shown[[STAGES["before"]]], f"Screening changed none of these. {note}"
    return Table(name, title, scores, f"{AGAINST} {note}".strip(), shown)


def by_class(scores: pd.DataFrame) -> str:
    parts = [
        f"{with_interval(row)} for “{str(label).partition(': ')[2]}”"
        for label, row in scores.dropna(subset="value").iterrows()
    ]
    return in_words([parts[0], *(part.replace("95% interval ", "") for part in parts[1:])])


def honest(classes: Classes, notes: list[str]) -> tuple[str, Section]:
    setting, last = classes.setting, classes.cuts[-1]
    shares = v.class_shares(setting.cohort.y, **classes.question)
    topped_up = {f"{MAIN}, oversampled": v.Oversampled(classes.models[MAIN])}
    folds = replace(classes, models=classes.models | topped_up).compare()
    main = make_pipeline(classes.screen(), classes.model(MAIN))
    options = {"horizon": last, "cause": setting.cause, **setting.running}
    risks = v.validate(main, classes.X, classes.y, **options)
    finding = (
        f"On held-out patients, a {MAIN} of the screened predictors tells when the event comes "
        f"with an AUC of {by_class(folds.scores.xs((MAIN, 'after'), level=('learner', 'stage')))}."
    )
    if (smallest := shares["n"].min()) < FEW:
        finding += f" The smallest class has only {smallest} patients, so the figures are rough."
    after, curve = folds.scores.xs("after", level="stage"), risks.calibration()
    by_last = f"by {replace(setting, horizon=last).when}"
    parts: list[Any] = [
        " ".join([finding, "That learner was named in advance.", *notes]),
        Table(
            "classes",
            "The classes",
            shares,
            "The estimated share allows for censoring. The other leaves out the censored, and "
            "so overstates the early classes."
            + " A patient whom another cause took first is in the last class."
            * bool(read_survival(setting.cohort.y).event.max() > 1),
            shares.set_axis(["patients known", "estimated share", "share of the known"], axis=1),
        ),
        auc_table(
            "performance",
            "Cross-validated AUC, before and after screening",
            folds.scores,
            "Oversampling tops up the small classes from their kernel density, inside each fold.",
        ),
        Figure(
            "learners",
            "Cross-validated AUC after screening",
            partial(draw_learners, after),
            AGAINST,
            (6.4, len(shares) * (0.8 + 0.2 * len(after) / len(shares))),
            (len(shares), 1),
        ),
        scores_table(
            "risk", f"The {MAIN}'s risk of the event {by_last}", {"held out": risks.scores}
        ),
        Figure(
            "calibration",
            f"Predicted and observed risk {by_last}",
            lambda ax: plot.calibration(curve, ax=ax),
            "For held-out patients. A well-calibrated model follows the diagonal.",
        ),
        Table(
            "stability",
            "How often screening keeps each predictor",
            folds.selected.sum()
            .sort_values(ascending=False, kind="stable")
            .rename_axis("predictor")
            .to_frame("folds, of 5"),
        ),
    ]
    if n_resamples := setting.by_effort(0, 25, 300):
        resampled = classes.compare(cv="bootstrap", n_repeats=n_resamples)
        title = f"Out-of-bag AUC in {n_resamples} bootstrap samples"
        parts.append(auc_table("bootstrap", title, resampled.scores))
    return finding, Section("Performance on held-out patients", parts)


def draw_learners(scores: pd.DataFrame, panels: Array) -> None:
    groups = scores.assign(metric="auc").groupby("class", sort=False)
    for ax, (label, own) in zip(panels.flat, groups, strict=True):
        plot.learners(own.droplevel("class").set_index("metric", append=True), ax=ax)
        ax.set(xlim=(min(0.45, scores["low"].min()), 1), xlabel=f"AUC for class {label}")


def as_published(classes: Classes) -> tuple[str, Section]:
    """The censored are dropped, and the predictors are screened on all the rest before a split."""
    known = v.survival_class(classes.y, **classes.question).notna().to_numpy()
    classes = replace(classes, X=classes.X[known], y=classes.y[known])
    found = classes.compare(
        screen=classes.screen(censored="drop").fit(classes.X, classes.y).selected_,
        censored="drop",
        cv="splits",
        test_size=0.3,
        n_repeats=1,
        n_boot=classes.setting.by_effort(0, 300, 300),
    )
    best = found.scores.xs("after", level="stage")["value"]
    learner, label = best.idxmax()
    finding = (
        f"The paper's protocol, which screens before one split and reports the best figure, gives "
        f"{best.max():.2f} ({learner}, “{label.partition(': ')[2]}”)."
    )
    sets = np.where(np.isin(np.arange(known.sum()), found.splits[0][1]), "test", "training")
    balance = table_one(classes.X.assign(**{"set of the split": sets}), "set of the split")
    grid = len(classes.models), len(classes.cuts) + 1
    figures = [
        Figure(
            f"roc_{name}",
            f"The paper's protocol: ROC curves of the {name} patients",
            partial(draw_curves, found.curves[found.curves["set"] == key]),
            "The solid line uses all predictors, and the dashed one those that screening keeps.",
            (0.5 + 2.1 * grid[1], 0.5 + 1.8 * grid[0]),
            grid,
        )
        for key, name in {"held_out": "test", "training": "training"}.items()
    ]
    return finding, Section(
        "The paper's protocol",
        [
            f"{finding} It leaves out the {(~known).sum():,} patients whose class is unknown, and "
            "splits the rest 70:30. The test patients helped to choose the predictors.",
            auc_table("paper_protocol", "The paper's protocol: test patients", found.scores),
            auc_table(
                "paper_training",
                "The paper's protocol: training patients",
                found.training,
                "The models have seen these patients, so the figures flatter.",
            ),
            *figures,
            Table("split", "The training and test patients", balance.to_frame()),
        ],
    )


def draw_curves(curves: pd.DataFrame, panels: Array) -> None:
    names, labels = (curves[key].unique().tolist() for key in ("learner", "class"))
    for (name, label), own in curves.groupby(["learner", "class"]):
        ax = panels[names.index(name), labels.index(label)]
        plot.roc({STAGES[k]: part for k, part in own.groupby("stage", sort=False)}, ax=ax)
        ax.set_title(plain(f"{name}\nclass {label}"), fontsize=8)
        ax.label_outer()
        if ax is not panels[0, 0]:
            ax.get_legend().remove()


def screening(screen: v.Screen) -> Iterator[Table]:
    errors = screen.errors_.rename(METHODS)
    yield Table(
        "screening",
        "Held-out error of each screening method",
        errors,
        f"Each regresses the class number. The least error is that of {METHODS[screen.method_]}.",
        errors.set_axis(["mean squared error", "standard error", "predictors kept"], axis=1),
    )
    slopes = screen.coefficients_.rename(columns=METHODS)
    yield Table(
        "coefficients",
        "Each method's coefficients",
        slopes.assign(**{method: slopes[method] + 0.0 for method in errors.index}),  # no −0
        "The change in class number for a unit or a level. Below zero, the event comes sooner.",
    )


def explained(classes: Classes, kept: list[Any]) -> Iterator[Any]:
    """XGBoost's own SHAP values, for the last class."""
    if "XGBoost" not in classes.models:
        yield 'SHAP values need XGBoost. In the clone: pip install ".[boosting]"'
        return
    model = classes.model("XGBoost").fit(X := classes.X[kept], classes.y)
    columns, trees = model.model_[0].transform(X), model.model_[-1].estimators_[0]
    try:
        found = shap_values(trees, columns.to_numpy(), target=trees.classes_[-1], progress=False)
    except ImportError as error:
        yield f"SHAP values were left out. {error}"
        return
    yield Figure(
        "shap",
        f"SHAP values of XGBoost for class {model.labels_[-1]}",
        lambda ax: plot.shap_summary(replace(found, data=columns), ax=ax),
        "Each point is a patient. To the left of zero, an earlier event is likelier.",
        (6.4, 1.8 + 0.25 * min(columns.shape[1], 30)),
    )


def nomograms(classes: Classes, kept: list[Any]) -> Iterator[Any]:
    yield (
        "Add up a patient's points, and read the probability below the total. Each class has its "
        "own logistic model, so the probabilities add up to about 1."
    )
    X, y = classes.setting.cohort.X[kept], classes.setting.cohort.y
    found = v.class_nomograms(X, y, model=Logistic(ridge=1), **classes.question)
    size = 7.5, 1.9 + 0.5 * len(kept) + 0.08 * n_columns(X)
    for k, (label, each) in enumerate(found.items(), 1):
        draw = partial(lambda chart, ax: plot.nomogram(chart, ax=ax), each.nomogram)
        yield Figure(f"nomogram_{k}", f"Nomogram for class {label}", draw, size=size)


def elsewhere(classes: Classes, other: Cohort) -> tuple[str, Section]:
    """The models are fitted to the first cohort, with the predictors that both have."""
    X, y, tables = classes.setting.cohort.X, classes.setting.cohort.y, {}
    present = [name for name in other.X if other.X[name].notna().any()]
    stages = {"before": present, "after": classes.screen().fit(X[present], y).selected_}
    for name, (stage, names) in product(classes.models, stages.items()):
        scores = classes.model(name).fit(X[names], y).class_scores(other.X[names])
        tables[name, stage] = v.class_auc(other.y, scores, **classes.question)
    scores = pd.concat(tables, names=["learner", "stage"])
    lacking = [name for name in X if name not in present]
    which = f", which lacks {in_words(lacking)}," if lacking else ""
    finding = f"In the external cohort{which} the AUC is {by_class(tables[MAIN, 'after'])}."
    note = "The models were fitted with the predictors that both cohorts have." if lacking else ""
    table = auc_table("external", "AUC in the external cohort", scores, note)
    return finding, Section("The external cohort", [finding, table])

"""Models of clinical predictors and molecules: judged honestly, and as in the paper."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split
from sklearn.pipeline import Pipeline, make_pipeline

from crc_fast import plot
from crc_fast import validation as v
from crc_fast._core.outcomes import read_survival
from crc_fast._core.risk import predict_risk
from crc_fast._core.tasks import n_threads, run_tasks
from crc_fast._kernels.compiler import Array
from crc_fast.biomarkers import OverExpression, SurvivalSelector
from crc_fast.explain.attribution import ShapValues
from crc_fast.linear import Logistic
from crc_fast.metrics import at_cutoff, auc
from crc_fast.report import Figure, Section, Table
from crc_fast.studies.learners import Learners
from crc_fast.studies.sections import in_words, scores_table, with_interval
from crc_fast.studies.setting import Setting
from crc_fast.validation.fitting import fresh_copy
from crc_fast.validation.preparing.missing_data import Without

MAIN, CLINICAL = "clinical and molecules", "clinical alone"
LEAST = 20  # patients with the event, and without it, from whom a model is built
MAX_MOLECULES = 20  # the paper had 19
OFTEN = 0.2  # the share of gaps above which a predictor is left out of the core case
CASES = (
    "The core case leaves out predictors that over a fifth of patients lack, and then patients "
    "with a gap. The complete case leaves out every patient with a gap. The imputed case fills "
    "gaps with the commonest level or the median."
)


def enough(y: Array, horizon: float, cause: int) -> bool:
    time, event, _ = read_survival(y)
    case = (event == cause) & (time <= horizon)
    return bool(min(case.sum(), (~case & (event > 0) | (time > horizon)).sum()) >= LEAST) and bool(
        time.max() >= horizon
    )


@dataclass(frozen=True, eq=False)
class Markers:
    """The patients, with their clinical predictors and then their candidate molecules."""

    setting: Setting
    X: pd.DataFrame
    y: Array
    clinical: list[Hashable]

    def features(self) -> Pipeline:
        screen = SurvivalSelector(
            clinical=self.clinical,
            max_selected=MAX_MOLECULES,
            cause=self.setting.cause,
            n_jobs=1,
            progress=False,
        )
        return make_pipeline(screen, OverExpression(clinical=self.clinical))

    def at_horizon(self, learner: Any = None) -> v.HorizonClassifier:
        seed, learner = self.setting.seed, Logistic(ridge=1) if learner is None else learner
        steps = make_pipeline(v.LassoRanker(random_state=seed), learner)
        return v.HorizonClassifier(steps, **self.setting.question, random_state=seed)

    def model(self, learner: Any = None) -> Pipeline:
        return Pipeline([*self.features().steps, ("risk", self.at_horizon(learner))])

    def only(self, clinical: list[Hashable]) -> "Markers":
        unwanted = [name for name in self.clinical if name not in clinical]
        return replace(self, X=self.X.drop(columns=unwanted), clinical=clinical)

    def cases(self) -> dict[str, "Markers"]:
        """The treatments of missing data that differ, and that leave enough patients."""
        core = self.only([k for k in self.clinical if self.X[k].isna().mean() <= OFTEN])
        found = {"imputed": self}
        for name, case in {"complete": self, "core": core}.items():
            rows = case.X.notna().all(axis=1).to_numpy()
            case = replace(case, X=case.X[rows], y=case.y[rows])
            new = all(case.X.shape != other.X.shape for other in found.values())
            if new and rows.any() and enough(case.y, **self.setting.question):
                found[name] = case
        return dict(reversed(found.items()))

    def compare(self, models: dict[str, Any]) -> v.Comparison:
        setting = self.setting
        options = {"n_repeats": setting.by_effort(1, 1, 5), **setting.question, **setting.running}
        return v.compare_learners(models, self.X, self.y, **options)


def honest(markers: Markers, rivals: Learners) -> tuple[str, Section]:
    setting, molecules = markers.setting, markers.X.columns.difference(markers.clinical)
    alone = make_pipeline(Without([*molecules]), markers.at_horizon())
    others = {name: markers.model(learner) for name, learner in rivals.models.items()}
    found = markers.compare({MAIN: markers.model(), CLINICAL: alone, **others})
    main, gain = found.results[MAIN], found.differences.loc[(MAIN, CLINICAL, "auc")]
    verdict = "add to" if gain["low"] > 0 else "take from" if gain["high"] < 0 else None
    finding = (
        f"On held-out patients, a model of clinical predictors and molecules has an AUC of "
        f"{with_interval(main.scores.loc['auc'])} for the event by {setting.when}. The molecules "
        f"{verdict or 'cannot be shown to add to'} the clinical predictors: the AUC changes by "
        f"{with_interval(gain)}."
    )
    by_case = {
        (name, len(case.y)): (found if case is markers else case.compare({MAIN: case.model()}))
        .results[MAIN]
        .scores.loc["auc", ["value", "low", "high"]]
        .tolist()
        for name, case in markers.cases().items()
    }
    curve = main.calibration()
    return finding, Section(
        "Performance on held-out patients",
        [
            f"{finding} The screen of molecules, their means and the LASSO were learnt anew in "
            "each fold. The model is a logistic regression, which was fixed in advance.",
            scores_table(
                "performance",
                f"Cross-validated performance at {setting.when}",
                {name: found.results[name].scores for name in (MAIN, CLINICAL)},
            ),
            Figure(
                "calibration",
                f"Predicted and observed risk by {setting.when}",
                lambda ax: plot.calibration(curve, ax=ax),
                "For held-out patients. A well-calibrated model follows the diagonal.",
            ),
            Figure(
                "learners",
                "The paper's learners on the same folds",
                lambda ax: plot.learners(found, ax=ax),
                "The highest of several is partly the luckiest.",
            ),
            Table(
                "learners",
                "Each learner's cross-validated AUC",
                aucs := found.scores.xs("auc", level="metric")[["value", "low", "high"]],
                " ".join(rivals.notes),
                aucs.rename(columns={"value": "AUC"}),
            ),
            Table(
                "missing_data",
                "Cross-validated AUC under each treatment of missing data",
                pd.DataFrame(by_case, ["AUC", "low", "high"], dtype=float).T.rename_axis(
                    ["case", "patients"]
                ),
                f"{CASES} A case is not shown if it equals another, or has too few events.",
            ),
        ],
    )


def judge(
    learner: Any, X: pd.DataFrame, status: Array, seed: int, n_boot: int
) -> dict[str, float | str]:
    """On one split of 80:20."""
    X, new, status, truth = train_test_split(
        X, status, test_size=0.2, stratify=status, random_state=seed
    )
    model = fresh_copy(learner, seed, serial=True).fit(X, status)
    risks = predict_risk(model, new, probability=False)
    area = auc(truth, risks, n_boot=n_boot, random_state=seed, n_jobs=1, progress=False)
    calls = at_cutoff(truth, model.predict(new), 1)
    search = getattr(model[-1], "model_", model[-1])
    search = getattr(search, "final_estimator_", search)
    return {
        **{"AUC": area.value, "low": area.low, "high": area.high},
        **{
            "accuracy": calls.accuracy.value,
            "accuracy of a constant guess": max(truth.mean(), 1 - truth.mean()),
        },
        **{"precision": calls.ppv.value, "recall": calls.sensitivity.value},
        "tuned": ", ".join(f"{k} {x}" for k, x in getattr(search, "best_params_", {}).items()),
    }


def as_published(markers: Markers, rivals: Learners) -> tuple[str, list[Section]]:
    """The molecules and the LASSO's predictors are chosen on all patients, before the split."""
    setting, features = markers.setting, markers.features().fit_transform(markers.X, markers.y)
    rankers, tables = {}, {}
    tasks: dict[tuple[str, str], Any] = {}
    for name, case in markers.cases().items():
        X = features.loc[case.X.index, features.columns.isin(case.X.columns)]
        status = (read_survival(case.y).event == setting.cause).astype(int)
        if np.bincount(status, minlength=2).min() < LEAST:
            continue
        rankers[name], tables[name] = v.LassoRanker(random_state=setting.seed).fit(X, status), X
        given = rankers[name].transform(X), status, setting.seed, setting.by_effort(0, 1000, 1000)
        tasks |= {(name, key): (model, *given) for key, model in rivals.models.items()}
    if not tasks:
        return "The paper's protocol needs more patients who never had the event.", []
    threads = n_threads(setting.n_jobs)
    rows = run_tasks(judge, [*tasks.values()], threads, "The paper's protocol", setting.progress)
    table = pd.DataFrame(rows, pd.MultiIndex.from_tuples(tasks, names=["case", "learner"]))
    finding = (
        "The paper's protocol, which chooses the molecules on all patients and ignores time, "
        f"gives an AUC of up to {table['AUC'].max():.2f}; do not expect that of new patients."
    )
    note = (
        "The outcome is the status at last contact, whenever that was. The test patients helped to "
        "choose the predictors, so these figures flatter."
    )
    published = Table("paper_protocol", "The paper's protocol: one split of 80:20", table, note)
    return finding, [
        Section("The paper's protocol", [finding, published]),
        Section("What the LASSO keeps", [*ranking(rankers, tables)]),
    ]


def ranking(rankers: dict[str, v.LassoRanker], tables: dict[str, pd.DataFrame]) -> Iterator[Any]:
    importance = pd.DataFrame({name: ranker.importance_ for name, ranker in rankers.items()})
    importance = importance.loc[importance.fillna(0).mean(axis=1).nlargest(len(importance)).index]
    shared = importance[(importance > 0).all(axis=1)].mean(axis=1).rename("mean importance")
    yield (
        "As in the paper, this ranking is of all patients, by their status at last contact. A "
        "molecule is 1 above its mean and else 0. The molecules were picked for their link with "
        "the same outcomes, so even noise would rank above zero here."
    )
    yield Table(
        "lasso_importance",
        "LASSO importance under each treatment of missing data",
        importance.rename_axis("predictor"),
        "Importance is the standard deviation of a predictor's term.",
    )
    if len(shared):
        yield Figure(
            "shared_importance",
            "Predictors that the LASSO keeps in every case",
            lambda ax: plot.importance(shared, ax=ax),
            "The mean importance over the treatments of missing data.",
            (6.4, 1.4 + 0.2 * len(shared)),
        )
    for name, ranker in rankers.items():
        if (kept := ranker.importance_ > 0).any():
            values = ranker.contributions(X := tables[name]).loc[:, kept]
            shap = ShapValues(values.to_numpy(), np.zeros(len(X)), X.loc[:, kept])
            yield Figure(
                f"shap_{name}",
                f"What drives the LASSO's predictions: {name} case",
                partial(draw_shap, shap),
                "Each point is a patient. To the right of zero, the event is likelier.",
                (6.4, 1.8 + 0.25 * min(kept.sum(), 20)),
            )


def draw_shap(values: ShapValues, ax: Any) -> None:
    plot.shap_summary(values, ax=ax)


def elsewhere(markers: Markers, X: pd.DataFrame, y: Array) -> tuple[str, Section]:
    """The model is fitted to the first cohort, with the predictors that both have."""
    present = [name for name in markers.clinical if name in X and X[name].notna().any()]
    lacking, own = [k for k in markers.clinical if k not in present], markers.only(present)
    model = own.model().fit(own.X, own.y)
    found = v.validate_external(model, X[own.X.columns], y, **markers.setting.question)
    which = f", which lacks {in_words(lacking)}," if lacking else ""
    finding = f"In the external cohort{which} the AUC is {with_interval(found.scores.loc['auc'])}."
    note = "The model was fitted with the predictors that both cohorts have." if lacking else ""
    table = scores_table("external", "External performance", {"external": found.scores}, note)
    return finding, Section("The external cohort", [finding, table])

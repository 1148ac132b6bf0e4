"""Validation by refitting: folds, splits, centres and the bootstrap."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypedDict, Unpack

import numpy as np
import pandas as pd
from sklearn.base import clone, is_classifier

from crc_fast._core import checks
from crc_fast._core.cautions import caution, holding, said_once
from crc_fast._core.outcomes import is_survival
from crc_fast._core.risk import Risks
from crc_fast._core.seeds import RandomState, seed_sequence
from crc_fast._core.tasks import cluster, n_threads, run_tasks
from crc_fast._kernels.compiler import Array
from crc_fast.metrics.cohort import Cohort
from crc_fast.validation import scores
from crc_fast.validation.fitting import check_model, fit_and_ask, one_blas_thread
from crc_fast.validation.questions import (
    Horizons,
    Question,
    cause_words,
    read_patients,
    read_questions,
)
from crc_fast.validation.results import Comparison, Validation
from crc_fast.validation.splits import Plan, Split, make_plan
from crc_fast.validation.wrappers import innermost, own_cause

Answers = Sequence[Sequence[Risks]]  # to one question: by split, then by learner
Fit = dict[Question, Risks]  # of one learner in one split, to the questions that it could learn


class Options(TypedDict, total=False):
    """What `validate` describes."""

    horizon: Horizons
    cause: int
    target: Any
    cv: Any
    n_repeats: int | None
    test_size: float | None
    groups: Any
    level: float
    random_state: RandomState
    n_jobs: int | None
    progress: bool


@dataclass(frozen=True)
class Settings:
    horizon: Horizons = None
    cause: int = 1
    target: Any = None
    cv: Any = 5
    n_repeats: int | None = None
    test_size: float | None = None
    groups: Any = None
    level: float = 0.95
    random_state: RandomState = None
    n_jobs: int | None = None
    progress: bool = True


class Judgement(NamedTuple):
    summary: pd.DataFrame
    folds: pd.DataFrame
    pooled: pd.DataFrame


def validate(model: Any, X: Any, y: Any, **options: Unpack[Options]) -> Validation:
    """How well a way of modelling does on new patients, found by refitting it in every fold.

    `model` is a classifier, a survival model, or a pipeline or search that ends in one. All its
    steps are repeated in each fold. Discrimination is computed within folds and averaged.

    Parameters
    ----------
    horizon : a time or several
        Without one, a survival model gets the C-index alone. A classifier learns the status at
        each horizon by inverse probability of censoring weights.
    cause : int
        By default the model's own if it was made for one, and else 1.
    target : the class that is the case
        By default the second of two; of more, each against the rest.
    cv : default 5
        A number of stratified folds, `"splits"`, `"loo"`, `"centres"`, `"bootstrap"`, a
        scikit-learn splitter, or pairs of training and test positions.
    n_repeats : int, optional
        By default 1 of the folds, 100 splits or 200 bootstrap samples.
    test_size : float, default 0.2
        The share that `"splits"` holds out.
    groups : each patient's centre, or what a splitter is to keep together
    level : float, default 0.95
    random_state : seeds the splits, and any part of the model that has no seed
    n_jobs, progress : as everywhere
    """
    name = type(innermost(model)).__name__
    return compare_learners({name: model}, X, y, **options).results[name]


def compare_learners(
    learners: Mapping[Any, Any], X: Any, y: Any, **options: Unpack[Options]
) -> Comparison:
    """Validate each of a dict of learners on the same splits, with their paired differences.

    The options are those of `validate`. All are judged on the patients whom all could score.
    """
    for name in options.keys() - Options.__annotations__.keys():
        hint = checks.nearest_hint(name, Options.__annotations__)
        raise TypeError(f"There is no option {name!r} here.{hint}")
    if not isinstance(learners, Mapping) or not learners:
        raise TypeError("learners must be a dict of names and models, with at least one.")
    if options.get("cause") is None:
        options["cause"] = own_cause(*learners.values())
    given, names = Settings(**options), list(learners)
    checks.check_level(given.level)
    checks.check_aligned(y=y, groups=given.groups)
    X, y = read_patients(X, y)
    questions = read_questions(y, given.horizon, given.cause, given.target)
    for model in learners.values():
        check_model(model, y, questions)
    cohorts = [question.cohort(y) for question in questions]
    for_plan, for_fits = map(np.random.default_rng, seed_sequence(given.random_state).spawn(2))
    plan = make_plan(X, y, given.cv, given.n_repeats, given.test_size, given.groups, for_plan)

    bootstrap, rows = plan.scheme == "bootstrap", np.arange(len(y))
    splits = [*plan.splits, *plan.ranking, *[Split(0, "all", rows, rows)] * bootstrap]
    threads = min(n_threads(given.n_jobs), len(splits) * len(names))
    serial = threads > 1 or given.n_jobs is not None or cluster() is not None
    asked = [learnable(questions, cohorts, split.train(len(y))) for split in splits]
    seeds = for_fits.integers(2**31, size=len(splits))
    tasks = [
        (fit_and_ask, name, model, X, y, own, split, bootstrap, seed, serial)
        for split, own, seed in zip(splits, asked, seeds, strict=True)
        for name, model in learners.items()
    ]
    skipped = [*skip_notes(questions, asked)]
    for note in skipped:
        caution(note, topic=note, stacklevel=2)
    with one_blas_thread(serial):
        fits = said_once(run_tasks(holding, tasks, threads, "Validating", given.progress), 2)

    judged, predictions = [], []
    blanks = [
        Risks(np.broadcast_to(np.nan, (rows if bootstrap else s.test).size), False) for s in splits
    ]
    for question, cohort in zip(questions, cohorts, strict=True):
        own_fits = iter(fits)
        answers = [[next(own_fits).get(question, blank) for _ in names] for blank in blanks]
        summary, folds, pooled = judge(cohort, plan, answers)
        tables = scores.with_intervals(summary, given.level), folds, pooled
        judged.append([scores.labelled(table, question.labels) for table in tables])
        made = [prediction_table(plan, answers, k, question.labels) for k in range(len(names))]
        predictions.append(made)
    summary, folds, pooled = (pd.concat(tables) for tables in zip(*judged, strict=True))
    risks = [pd.concat(tables, ignore_index=True) for tables in zip(*predictions, strict=True)]

    description = f"{plan.description}, {len(y):,} patients{cause_words(y, given.cause)}"
    shared, results = (*skipped, *plan_notes(plan, fits, len(names))), {}
    for k, (name, model) in enumerate(learners.items()):
        own = scores.scores_of(summary, k)
        probabilities = any(a.probabilities for fit in fits[k :: len(names)] for a in fit.values())
        notes = [*score_notes(name, own, plan)]
        if is_survival(y) and is_classifier(model):
            notes.append(f"{name} learnt from censored patients by inverse probability weights.")
        if not probabilities and (given.horizon is not None or not is_survival(y)):
            notes.append(f"{name} is judged as a score, so by discrimination alone.")
        results[name] = Validation(
            f"{name}: {description}",
            own,
            risks[k],
            (*shared, *notes),
            y,
            given.cause,
            probabilities,
            scores.scores_of(folds, k).reset_index(),
            scores.scores_of(pooled, k),
        )
    pairs = summary[summary["rival"] != scores.ALONE]
    pairs = pairs.assign(**{key: [names[k] for k in pairs[key]] for key in ("learner", "rival")})
    return Comparison(
        description,
        pd.concat({name: result.scores for name, result in results.items()}, names=["learner"]),
        pairs.set_index(scores.KEYS),
        results,
        tuple(dict.fromkeys(note for result in results.values() for note in result.notes)),
    )


def tree_curve(
    model: Any,
    X: Any,
    y: Any,
    *,
    n_trees: Sequence[int] = (5, 10, 20, 50, 100, 200, 500),
    **options: Unpack[Options],
) -> pd.DataFrame:
    """The held-out AUC against the number of trees, on shared splits: a frame by `n_trees`.

    It is the C-index for survival without a horizon. The options are those of `validate`.
    """
    keys = [key for key in model.get_params() if key.endswith(("n_trees", "n_estimators"))]
    if len(keys) != 1:
        raise ValueError(
            "The model needs exactly one parameter n_trees or n_estimators; it has "
            f"{checks.listed(keys) or 'none'}."
        )
    sizes = [checks.check_count("n_trees", size) for size in n_trees]
    learners = {size: clone(model).set_params(**{keys[0]: size}) for size in sizes}
    table = compare_learners(learners, X, y, **options).scores.rename_axis(["n_trees", "metric"])
    metric = "auc" if "auc" in table.index.unique("metric") else "c_index"
    return table.xs(metric, level="metric", drop_level=False).reset_index("metric")


def learnable(questions: list[Question], cohorts: list[Cohort], rows: Array) -> list[Question]:
    """Those for which these patients have a case, and a control or follow-up to the horizon."""

    def suffice(cohort: Cohort) -> Any:
        case = cohort.case[rows]
        if cohort.time is None:
            return case.any() and not case.all()
        return case.any() and (not cohort.support or cohort.time[rows].max() == cohort.time.max())

    return [q for q, cohort in zip(questions, cohorts, strict=True) if suffice(cohort)]


def judge(cohort: Cohort, plan: Plan, answers: Answers) -> Judgement:
    if plan.scheme == "bootstrap":
        return judge_bootstrap(cohort, plan, answers)
    n_rows, n_splits = cohort.event.size, len(plan.splits)
    sets = [(s.test, a) for s, a in zip([*plan.splits, *plan.ranking], answers, strict=True)]
    ranked = plan.ranking or plan.splits
    by_repeat: dict[int, list[Any]] = {}
    for split, own in zip(plan.splits, sets, strict=False):
        by_repeat.setdefault(split.repeat, []).append(own)
    folds = scores.figure_table(cohort, sets[-len(ranked) :])
    repeats = folds
    if len(by_repeat) < n_splits:
        repeats = scores.figure_table(cohort, [joined(part) for part in by_repeat.values()])
    if not folds["metric"].isin(scores.RANKING).any():
        raise ValueError(
            "No fold has both a case and a control who could be scored. Use fewer folds or an "
            "earlier horizon, or cv='loo' in place of folds of one patient."
        )
    if plan.scheme == "centres":
        summary = scores.over_centres(folds, repeats)
    else:
        within = scores.over_folds(folds, overlap(ranked, n_rows))
        rest = scores.over_repeats(
            repeats,
            folds[:0] if plan.ranking else folds,
            n_splits / len(by_repeat),
            overlap(plan.splits, n_rows),
        )
        summary = pd.concat([within[scores.is_ranking(within)], rest[~scores.is_ranking(rest)]])
    return Judgement(summary, fold_table(folds, ranked), pooled_table(repeats))


def judge_bootstrap(cohort: Cohort, plan: Plan, answers: Answers) -> Judgement:
    """Each sample's model has scored everyone. The last answers are those of the whole cohort's."""

    def table(samples: Sequence[Any], answers: Answers) -> pd.DataFrame:
        sets = [
            (rows, [risks._replace(values=risks.values[rows]) for risks in answer])
            for rows, answer in zip(samples, answers, strict=False)
        ]
        return scores.figure_table(cohort, sets)

    everyone = np.arange(cohort.event.size)
    unseen = table([split.test for split in plan.splits], answers)
    summary = scores.corrected(
        table([everyone], answers[-1:]),
        table([split.given for split in plan.splits], answers),
        table([everyone] * len(plan.splits), answers),
        unseen,
    )
    return Judgement(summary, fold_table(unseen, plan.splits), pooled_table(unseen))


def joined(sets: Sequence[tuple[Any, Sequence[Risks]]]) -> tuple[Any, list[Risks]]:
    rows, answers = zip(*sets, strict=True)
    return np.concatenate(rows), [
        Risks(np.concatenate([risks.values for risks in own]), any(r.probabilities for r in own))
        for own in zip(*answers, strict=True)
    ]


def overlap(splits: Sequence[Split], n_rows: int) -> float:
    """Held-out over training patients. A single split shares its training with no other."""
    n_test = sum(split.test.size for split in splits)
    n_train = sum(n_rows - s.test.size if s.given is None else s.given.size for s in splits)
    return n_test / n_train if len(splits) > 1 else 0.0


def fold_table(figures: pd.DataFrame, splits: Sequence[Split]) -> pd.DataFrame:
    return figures.assign(
        repeat=[splits[k].repeat for k in figures["set"]],
        fold=[splits[k].fold for k in figures["set"]],
        se=np.sqrt(figures["variance"]),
    )[[*scores.KEYS, "repeat", "fold", "n", "value", "se"]]


def pooled_table(repeats: pd.DataFrame) -> pd.DataFrame:
    summary = scores.averaged(repeats[repeats["metric"].isin(scores.RANKING)])
    return summary.assign(se=np.sqrt(summary["variance"]))[["value", "se"]].reset_index()


def held_out(plan: Plan, split: Split, risks: Risks) -> Array:
    return risks.values[split.test] if plan.scheme == "bootstrap" else risks.values


def prediction_table(plan: Plan, answers: Answers, k: int, labels: dict[str, Any]) -> pd.DataFrame:
    sizes = [split.test.size for split in plan.splits]
    risks = [
        held_out(plan, split, answer[k])
        for split, answer in zip(plan.splits, answers, strict=False)
    ]
    table = pd.DataFrame(
        {
            "row": np.concatenate([split.test for split in plan.splits]),
            "repeat": np.repeat([split.repeat for split in plan.splits], sizes),
            "fold": np.repeat([split.fold for split in plan.splits], sizes),
            **labels,
            "risk": np.concatenate(risks),
        }
    )
    return table.take(np.lexsort((table["row"], table["repeat"])))


def skip_notes(questions: list[Question], asked: list[list[Question]]) -> Iterator[str]:
    for question in questions:
        if n_skipped := sum(question not in own for own in asked):
            lack = "no case, or no control"
            if question.horizon is not None:
                lack = f"no event by the horizon of {question.horizon:g}, or no follow-up past it"
            yield f"{n_skipped:,} of {len(asked):,} fits give no risks: their patients have {lack}."


def plan_notes(plan: Plan, fits: Sequence[Fit], n_learners: int) -> Iterator[str]:
    if plan.ranking:
        yield (
            "A fold of one patient holds no pair, so discrimination comes from "
            f"{len(plan.ranking)} further stratified folds. The papers' figure is in .pooled."
        )
    lost = [
        split.test[np.isnan(held_out(plan, split, risks))]
        for k, split in enumerate(plan.splits)
        for fit in fits[k * n_learners : (k + 1) * n_learners]
        for risks in fit.values()
    ]
    if unscored := np.unique(np.concatenate(lost)).size:
        yield f"{unscored:,} patients got no risk, and are left out of the scores."


def score_notes(name: Any, table: pd.DataFrame, plan: Plan) -> Iterator[str]:
    ranking = table[table.index.isin(scores.RANKING)]
    if lost := len(plan.ranking or plan.splits) - ranking["n_folds"].min():
        yield f"Up to {lost} folds lack cases, controls or follow-up to the horizon; see n_folds."
    if "out_of_bag" in table and (ranking["low"] > ranking["out_of_bag"] + 0.02).any():
        note = (
            f"{name} fits its training patients too closely for the bootstrap's correction, which "
            "is far above out_of_bag. Report cross-validation instead."
        )
        warnings.warn(note, stacklevel=4)
        yield note

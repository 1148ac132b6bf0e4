"""Validation of a fitted model in another cohort."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_regressor

from crc_fast._core import checks
from crc_fast._core.outcomes import is_survival, read_survival
from crc_fast._core.table import Names, Table
from crc_fast._kernels.compiler import Array
from crc_fast.validation import scores
from crc_fast.validation.fitting import library
from crc_fast.validation.questions import Horizons, Question, cause_words, read_questions
from crc_fast.validation.results import ExternalValidation
from crc_fast.validation.transport import cohorts
from crc_fast.validation.transport.arrival import Arrival, last_of
from crc_fast.validation.wrappers import own_cause


def validate_external(
    model: Any,
    X: Any,
    y: Any,
    *,
    horizon: Horizons = None,
    cause: int | None = None,
    target: Any = None,
    unknown: Names = (),
    training: tuple[Any, Any] | None = None,
    level: float = 0.95,
) -> ExternalValidation:
    """How well a fitted model does in another cohort. The model is never refitted or changed.

    Parameters
    ----------
    horizon, cause, target, level : as for `validate`
        A classifier's probability can be judged against a survival outcome at one horizon.
    unknown : names
        Predictors to average over. So is one that `X` lacks or has empty, with a warning.
    training : (X, y), optional
        The cohort that the model was fitted to. This package's models remember what is needed of
        it, and so do pipelines that begin with `preprocess`.
    """
    checks.check_level(level)
    new = Arrival.of(model, X, y, unknown, training)
    cause = own_cause(model) if cause is None else cause
    classes = getattr(last_of(model), "classes_", [0])
    if is_survival(new.y) and target is None and isinstance(classes[0], str):
        raise ValueError(f"Say which class is the event with target=: {checks.listed(classes)}.")
    table, tables, predictions = Table.of(new.X), [], []
    beside, regions, supported = pd.DataFrame(), pd.DataFrame(), None
    if new.training:
        beside = cohorts.side_by_side(new.training, table, new.y, new.unknown)
        regions, supported = cohorts.support(new.training, table, new.unknown)
    rows = np.arange(table.n_rows)
    for question in questions_for(model, new.y, horizon, cause, target):
        cohort, risks = question.cohort(new.y), new.risks(question)
        figures = scores.figure_table(cohort, [(rows, [risks])])
        if figures.empty:
            raise ValueError("The patients who could be scored include no case and control.")
        summary = scores.with_intervals(scores.averaged(figures).drop(columns="n_folds"), level)
        tables.append(scores.labelled(summary, question.labels))
        columns = {"row": rows, **question.labels, "risk": risks.values, "supported": supported}
        predictions.append(pd.DataFrame(columns))
    made = pd.concat(predictions, ignore_index=True)
    patients = f"{table.n_rows:,} patients{cause_words(new.y, cause)}"
    return ExternalValidation(
        f"{type(last_of(model)).__name__}: external cohort, {patients}",
        scores.scores_of(pd.concat(tables)),
        made,
        tuple(notes(new, made, supported)),
        new.y,
        cause,
        risks.probabilities,
        beside,
        regions,
        tuple(new.unknown),
    )


def questions_for(
    model: Any, y: Array, horizon: Horizons, cause: int, target: Any
) -> list[Question]:
    """The questions that this fitted model can answer about this outcome."""
    name = type(last := last_of(model)).__name__
    if is_regressor(last) and library(last) != "sksurv":
        raise TypeError(f"{name} is a regressor; this is for classifiers and survival models.")
    if not hasattr(last, "classes_"):
        if not is_survival(y) or target is not None:
            raise TypeError(
                f"{name} is a survival model, so it takes y from cf.outcome, and no target=."
            )
    elif is_survival(y):
        if horizon is None or np.size(horizon) != 1:
            raise ValueError(
                f"{name} is a classifier, so a survival outcome needs horizon=: the one time "
                "that its probability is for."
            )
    elif new := [label for label in pd.unique(y) if label not in last.classes_.tolist()]:
        raise ValueError(
            f"y has {checks.listed(new)}, and the model's classes are "
            f"{checks.listed(last.classes_)}. Recode y."
        )
    return read_questions(y, horizon, cause, target)


def notes(new: Arrival, predictions: pd.DataFrame, supported: Array | None) -> Iterator[str]:
    if new.unknown:
        yield f"The risks are averaged over {checks.listed(new.unknown)}, as found in training."
    if supported is None:
        yield "The cohorts were not compared. For that, pass training=(X, y)."
    elif n_thin := (~supported).sum():
        yield f"Training gives little support to {n_thin:,} of the patients; see .support."
    if unscored := predictions["row"][predictions["risk"].isna()].nunique():
        yield f"{unscored:,} patients got no risk, and are left out of the scores."
    if is_survival(new.y) and hasattr(last_of(new.model), "classes_"):
        yield "The classifier's probability is taken as the risk by the horizon."
    if is_survival(new.y):
        yield from cause_notes(new)


def cause_notes(new: Arrival) -> Iterator[str]:
    """A pipeline's last step may know the training causes, though not the columns."""
    training = new.training or getattr(last_of(new.model), "training_", None)
    if training is None or training.quartiles is None:
        return
    old, found = {*training.outcomes} - {0}, {*np.unique(read_survival(new.y).event).tolist()} - {0}
    if len(old) > 1 and len(found) == 1:
        yield (
            "The model has competing causes, and this outcome has one. If the others were censored "
            "or merged with it, the observed risk is too high: code each cause as in training."
        )
    elif len(old) == 1 and len(found) > 1:
        yield (
            "This outcome has competing causes, and the model has one. If training censored the "
            "others or merged them with it, the predicted risk is too high."
        )

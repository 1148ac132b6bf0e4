"""Fits a fresh copy of a model to some patients, and asks it about others."""

import functools
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier, is_regressor
from threadpoolctl import ThreadpoolController  # type: ignore[import-untyped]

from crc_fast._core.outcomes import is_survival, read_survival
from crc_fast._core.risk import Risks, take
from crc_fast._kernels.compiler import Array
from crc_fast.validation.questions import Question
from crc_fast.validation.splits import Split
from crc_fast.validation.wrappers import HorizonClassifier, innermost

GREEDY = ("crc_fast", "xgboost", "lightgbm")  # for these, n_jobs=None means every core
UNPREPARED = ("could not convert string to float", "Input X contains NaN")  # scikit-learn's words

GENERATOR = threading.RLock()  # see `shares_a_generator`
BLAS = threading.Lock()  # see `one_blas_thread`

thread_pools = functools.cache(ThreadpoolController)


@contextmanager
def one_blas_thread(wanted: bool) -> Iterator[None]:
    """The limit is the process's. A second holder would find it at one, and leave it so."""
    with ExitStack() as held:
        if wanted and BLAS.acquire(blocking=False):
            held.callback(BLAS.release)
            held.enter_context(thread_pools().select(user_api="blas").limit(limits=1))
        yield


def parts(thing: Any) -> Iterator[Any]:
    """A model and all that it is made of, the candidates and splitters of a search included."""
    yield thing
    if hasattr(thing, "get_params") and not isinstance(thing, type):
        thing = thing.get_params(deep=False)
    if isinstance(thing, dict | list | tuple):
        for part in thing.values() if isinstance(thing, dict) else thing:
            yield from parts(part)


def library(model: Any) -> str:
    return type(model).__module__.partition(".")[0]


def shares_a_generator(model: Any) -> bool:
    """liblinear and libsvm draw from one generator a process, so threads would upset a seed."""
    return any(
        library(part) == "sklearn"
        and (
            type(part).__name__ == "LinearSVC"
            or getattr(part, "solver", None) == "liblinear"
            or getattr(part, "probability", None) is True
        )
        for part in parts(model)
    )


def fresh_copy(model: Any, seed: int, serial: bool) -> Any:
    """Unfitted, quiet, and seeded wherever it was not."""
    model, rng = clone(model), np.random.default_rng(seed)
    for part in parts(model):
        if isinstance(part, type):
            continue
        if not hasattr(part, "get_params"):
            if hasattr(part, "split") and getattr(part, "random_state", 0) is None:
                part.random_state = int(rng.integers(2**31))
            continue
        given = part.get_params(deep=False)
        if given.get("random_state", 0) is None:
            part.set_params(random_state=int(rng.integers(2**31)))
        if given.get("progress"):
            part.set_params(progress=False)
        if library(part) == "catboost":  # unasked, it writes a folder and prints every step
            if not given.keys() & {"allow_writing_files", "train_dir"}:
                part.set_params(allow_writing_files=False)
            if not given.keys() & {"verbose", "silent", "logging_level"}:
                part.set_params(verbose=False)
            if serial:
                part.set_params(thread_count=1)
        greedy = any(kind.__module__.startswith(GREEDY) for kind in type(part).__mro__)
        if serial and given.get("n_jobs", 1) not in ((1,) if greedy else (1, None)):
            part.set_params(n_jobs=1)
    return model


def check_model(model: Any, y: Array, questions: Sequence[Question]) -> None:
    """Refuse a model that cannot learn this outcome, before any fit."""
    if isinstance(model, type) or not hasattr(model, "get_params"):
        raise TypeError(
            f"The model must be an estimator, such as cf.BARTSurvival(); got {model!r}."
        )
    last = innermost(model)
    name = type(last).__name__
    if is_regressor(model) and library(last) != "sksurv":
        raise TypeError(
            f"{name} is a regressor, and validation is for classifiers and survival models. "
            "Use scikit-learn's cross_validate."
        )
    if not is_survival(y):
        return
    if questions[0].target is not None:
        raise ValueError("target= names a class. For a survival outcome, pass cause=.")
    if is_classifier(model) and questions[0].horizon is None:
        raise ValueError(f"{name} is a classifier, so a survival outcome needs horizon=.")
    if library(last) == "sksurv" and read_survival(y).event.max() > 1:
        raise ValueError(
            f"{name} cannot model competing causes. Use cf.BARTSurvival or cf.linear.Cox, or make "
            "an outcome with one cause."
        )


def fit_and_ask(
    name: Any,
    model: Any,
    X: Any,
    y: Array,
    questions: Sequence[Question],
    split: Split,
    everyone: bool,
    seed: int,
    serial: bool,
) -> dict[Question, Risks]:
    """The risks of the held-out patients, or of `everyone`, for each question."""
    if not questions:
        return {}
    rows, model = split.train(len(y)), fresh_copy(model, seed, serial)
    train, test = (take(X, rows), y[rows]), X if everyone else take(X, split.test)
    try:
        with (
            GENERATOR if shares_a_generator(model) else nullcontext(),
            thread_pools().select(user_api="openmp").limit(limits=1 if serial else None),
        ):
            if is_survival(y) and is_classifier(model):
                copies = (
                    HorizonClassifier(model, horizon=q.horizon, cause=q.cause, random_state=seed)
                    for q in questions
                )
                risks = [copy.fit(*train).risks(test) for copy in copies]
                return dict(zip(questions, risks, strict=True))
            model.fit(*train)
            return {question: question.put_to(model, test) for question in questions}
    except Exception as error:
        error.add_note(f"This was {name}, in fold {split.fold!r} of repeat {split.repeat}.")
        if any(words in str(error) for words in UNPREPARED):
            error.add_note(
                "For text and gaps, use make_pipeline(cf.validation.preprocess(), model)."
            )
        raise

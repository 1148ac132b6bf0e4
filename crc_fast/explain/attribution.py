"""Shapley values."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from crc_fast._core.extras import import_extra
from crc_fast._core.risk import class_position, unwrap
from crc_fast._core.seeds import RandomState, seed_sequence
from crc_fast._core.table import Names, Table
from crc_fast._core.tasks import n_threads, progress_bar, thread_map, watched
from crc_fast._kernels.bart.shapley import add_shapley, new_path
from crc_fast._kernels.compiler import Array
from crc_fast.bart.base import BaseBART
from crc_fast.explain.altered import AnyModel, Question, cause_of

BLOCK = 512  # rows
MIN_BACKGROUND = 10


@dataclass(frozen=True, eq=False)
class ShapValues:
    """A patient's `values` (patients × predictors) and `base_values` add up to the prediction.

    `data` has the predictors that were explained, in the order of the columns.
    """

    values: Array
    base_values: Array
    data: pd.DataFrame

    def to_frame(self) -> pd.DataFrame:
        return pd.DataFrame(self.values, self.data.index, self.data.columns)

    def to_shap(self) -> Any:
        """A `shap.Explanation`, for that package's plots."""
        return import_extra("shap", "shap").Explanation(
            self.values,
            base_values=self.base_values,
            data=as_matrix(self.data)[0],
            display_data=self.data.to_numpy(object),
            feature_names=[str(name) for name in self.data.columns],
        )


def as_matrix(frame: pd.DataFrame) -> tuple[Array, dict[Any, Any]]:
    """Numbers, with each level as its position; and the levels of each column that has them."""
    columns, levels = [], {}
    for name, column in frame.items():
        if column.dtype.kind in "iuf":
            columns.append(column.to_numpy(float, na_value=np.nan))
        else:
            positions, levels[name] = pd.factorize(column, sort=True)
            columns.append(np.where(positions < 0, np.nan, positions))
    return np.column_stack(columns), levels


def shap_values(
    model: Any,
    X: Any,
    *,
    horizon: float | None = None,
    cause: int | None = None,
    target: Any = None,
    unknown: Names = (),
    background: Any = None,
    random_state: RandomState = None,
    n_jobs: int | None = None,
    progress: bool = True,
) -> ShapValues:
    """Share out each patient's prediction among the predictors.

    For BART the values are exact and path-dependent, on the latent scale, and add up to the mean of
    the latent draws. A predictor that is `unknown` gets 0. In a pipeline, they explain the columns
    that reach BART.

    Other models go through the shap package: tree ensembles on the scale of their raw output, and
    the rest by permutation on the scale of the risk, against the
    patients of `background`, or of `X`.
    """
    inner, reaching = unwrap(model, X)
    question = Question(horizon, cause_of(model, cause), target)
    if isinstance(inner, BaseBART):
        found = exact_values(inner, reaching, question, unknown, n_threads(n_jobs), progress)
        if isinstance(X, pd.DataFrame):
            found.data.index = X.index
        return found
    if unknown:
        raise TypeError("Only BART takes unknown=.")
    subject = AnyModel(model, X, question)
    if subject.table.named and hasattr(model, "feature_names_in_"):
        columns = {name: subject.column(name) for name in model.feature_names_in_}
        subject = AnyModel(model, pd.DataFrame(columns), question)
    numeric = all(dtype.kind in "biuf" for dtype in subject.frame.dtypes)
    # shap's tree explainer reads a split on a set of levels as if it were a cut.
    by_cuts = numeric and getattr(model, "is_categorical_", None) is None
    if by_cuts and import_extra("shap", "shap").TreeExplainer.supports_model_with_masker(
        model, None
    ):
        return from_trees(subject)
    seed = int(seed_sequence(random_state).generate_state(1)[0])
    return by_permutation(subject, X if background is None else background, seed, progress)


def exact_values(
    model: Any, X: Any, question: Question, unknown: Names, threads: int, progress: bool
) -> ShapValues:
    trees, shift, stretch = model._latent(question.target, question.horizon, question.cause)
    codes = model._encode(X, unknown)
    forest, depth = trees.forest, 1 + sum(1 for _ in trees.ancestry())
    node_values = np.bincount(forest.nodes, forest.values) * (stretch / trees.n_draws)

    def block(start: int) -> tuple[Array, float]:
        part = codes[:, start : start + BLOCK].copy()
        out = np.zeros(part.shape)
        return out.T, add_shapley(forest, node_values, part, new_path(part.shape[1], depth), out)

    values, starts, base = np.empty(codes.shape[::-1]), range(0, codes.shape[1], BLOCK), 0.0
    with progress_bar(len(values), "Explaining", "row", progress) as advance:
        for start, result in zip(starts, thread_map(block, starts, threads), strict=True):
            values[start : start + BLOCK], base = result
            advance(len(result[0]))
    names = model.binning_.names
    columns = Table.matching(X, names, model._named, type(model).__name__).columns
    data = pd.DataFrame({name: columns.get(name, np.nan) for name in names}, range(len(values)))
    return ShapValues(
        values, np.full(len(values), base + shift + stretch * forest.intercepts.mean()), data
    )


def from_trees(subject: AnyModel) -> ShapValues:
    found = import_extra("shap", "shap").TreeExplainer(subject.model)(subject.given(subject.frame))
    values, base = found.values, found.base_values
    if hasattr(subject.model, "classes_"):
        k = class_position(subject.model.classes_, subject.question.target)
        sign = 2 * k - 1  # one output is the log odds of the second class
        values, base = (
            (values[..., k], base[..., k]) if values.ndim == 3 else (sign * values, sign * base)
        )
    return ShapValues(values, np.ravel(base), subject.frame)


def by_permutation(subject: AnyModel, background: Any, seed: int, progress: bool) -> ShapValues:
    shap, model, frame, question = (
        import_extra("shap", "shap"),
        subject.model,
        subject.frame,
        subject.question,
    )
    others = AnyModel(model, background, question)
    if others.table.n_rows < MIN_BACKGROUND:
        raise ValueError(
            f"The values are relative to a background of patients, and there are only "
            f"{others.table.n_rows}. Pass background=, such as the training data."
        )
    reference = pd.DataFrame({name: others.column(name) for name in frame})
    both, levels = as_matrix(pd.concat([frame, reference]))
    matrix = both[: len(frame)]

    def predict(rows: Array) -> Array:
        masked = pd.DataFrame(rows, columns=frame.columns)
        for name, labels in levels.items():
            masked[name] = labels.array.take(masked[name].fillna(-1).to_numpy(int), allow_fill=True)
        return question.ask(model, subject.given(masked))

    state = np.random.get_state()  # noqa: NPY002 (shap seeds and draws from the global generator)
    try:
        explainer = shap.PermutationExplainer(predict, both[len(frame) :], seed=seed)
        found = explainer(
            matrix,
            max_evals=max(500, 2 * matrix.shape[1] + 1),
            silent=not progress or not watched(),
        )
    finally:
        np.random.set_state(state)  # noqa: NPY002
    return ShapValues(found.values, found.base_values, frame)

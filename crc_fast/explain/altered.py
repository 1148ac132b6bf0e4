"""A model's predictions when some columns are given other values."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import is_regressor

from crc_fast._core.checks import check_choice, check_present
from crc_fast._core.risk import predict_risk, unwrap
from crc_fast._core.table import Table, values_of
from crc_fast._kernels.compiler import Array
from crc_fast.bart.base import BaseBART, Scale
from crc_fast.bart.classifier import BARTClassifier
from crc_fast.bart.survival import BARTSurvival

BLOCK_DRAWS, CACHED_BLOCKS = 1 << 20, 64  # rows × draws at once, and 256 MB of them

Change = dict[Hashable, pd.Series]  # new values by column: one for each row, or one for all


@dataclass(frozen=True)
class Question:
    """Which of a model's predictions is meant."""

    horizon: float | None = None
    cause: int = 1
    target: Any = None
    scale: Scale = "response"
    probability: bool = False  # else a score will do, from a model that has no other

    def __post_init__(self) -> None:
        check_choice("scale", self.scale, ("response", "latent"))

    def options_for(self, model: BaseBART) -> dict[str, Any]:
        if not isinstance(model, BARTSurvival):
            return {"target": self.target} if isinstance(model, BARTClassifier) else {}
        if self.horizon is None and self.scale == "response":
            raise ValueError("The risk of a survival model needs horizon=, or else scale='latent'.")
        return {"horizon": self.horizon, "cause": self.cause}

    def ask(self, model: Any, X: Any) -> Array:
        if is_regressor(model):
            return np.asarray(model.predict(X), float)
        options: dict[str, Any] = {
            "horizon": self.horizon,
            "cause": self.cause,
            "target": self.target,
        }
        return predict_risk(model, X, probability=self.probability, **options)


class Means(NamedTuple):
    by_row: Array  # changes × rows
    by_draw: Array | None  # changes × draws, over all rows; None for a model without a posterior


class AnyModel:
    """Predicts on an altered copy."""

    def __init__(self, model: Any, X: Any, question: Question) -> None:
        self.model, self.question, self.table = model, question, Table.of(X)
        self.frame = X if isinstance(X, pd.DataFrame) else pd.DataFrame(self.table.columns)

    def column(self, name: Hashable) -> pd.Series:
        self.table.column(name)  # for its error
        if self.table.named and hasattr(self.model, "feature_names_in_"):
            check_choice("A predictor", name, self.model.feature_names_in_)
        return self.frame[name]

    def given(self, frame: pd.DataFrame) -> Any:
        """In the form that the model was given."""
        return frame if self.table.named else frame.to_numpy()

    def means(self, changes: Sequence[Change], posterior: bool = False) -> Means:
        rows, draws = [], []
        for change in changes:
            altered = self.frame.copy(deep=False)
            for name, values in change.items():
                altered[name] = values.array.repeat(len(altered) // len(values))
            inner, X = unwrap(self.model, self.given(altered))
            if isinstance(inner, BaseBART) and (posterior or self.question.scale == "latent"):
                by_row, by_draw = self.posterior_means(inner, X)
                rows.append(by_row)
                draws.append(by_draw)
            elif self.question.scale == "latent":
                raise ValueError("Only BART has scale='latent'.")
            else:
                rows.append(self.question.ask(inner, X))
            check_present("The model's prediction", rows[-1])
        return Means(np.array(rows), np.array(draws) if draws else None)

    def posterior_means(self, model: Any, X: Any) -> tuple[Array, Array]:
        options = self.question.options_for(model)
        rows, by_draw, size = [], 0, max(1, BLOCK_DRAWS // model.forests_[0].n_draws)
        for start in range(0, len(X), size):
            block = getattr(X, "iloc", X)[start : start + size]
            draws = model.predict_draws(block, self.question.scale, **options)
            rows.append(draws.mean(axis=1))
            by_draw += draws.sum(axis=0)
        return np.concatenate(rows), np.asarray(by_draw) / len(X)


class OneTreeSum(AnyModel):
    """For BART, only the terms that use the altered columns are evaluated again."""

    def __init__(self, model: Any, X: Any, question: Question) -> None:
        super().__init__(model, X, question)
        self.trees, self.shift, self.stretch = model._latent(
            question.target, question.horizon, question.cause
        )
        self.codes, self.probit = (
            model._encode(X, ()),
            isinstance(model, BARTClassifier) and question.scale == "response",
        )
        if self.probit and self.stretch < 0:  # Φ(−f) is 1 − Φ(f)
            self.shift = 1.0
        names = model.binning_.names if model._named and self.table.named else self.table.columns
        self.positions = {name: j for j, name in enumerate(names)}
        self.size = 64 * max(1, BLOCK_DRAWS // 64 // self.trees.n_draws)
        self.held: dict[int, Array] = {}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"held": {}}

    def whole(self, start: int) -> Array:
        """The tiles of a block of unaltered rows."""
        if (tiles := self.held.get(start)) is None:
            tiles = self.trees.tiles(self.codes[:, start : start + self.size])
            if len(self.held) < CACHED_BLOCKS:
                self.held[start] = tiles
        return tiles

    def encode(self, name: Hashable, values: pd.Series) -> Array:
        codes = np.empty(len(values), self.codes.dtype)
        self.model.binning_.predictors[self.positions[name]].encode(values_of(values), codes)
        return np.broadcast_to(codes, self.codes.shape[1])

    def means(self, changes: Sequence[Change], posterior: bool = False) -> Means:
        names, n_rows = list(changes[0]), self.codes.shape[1]
        columns = [self.positions[name] for name in names]
        part, coded = (
            self.trees.using(columns),
            [[self.encode(n, c[n]) for n in names] for c in changes],
        )
        by_row, by_draw = np.empty((len(changes), n_rows)), np.zeros((len(changes), part.n_draws))
        for start in range(0, n_rows, self.size):
            rows = slice(start, start + self.size)
            codes = self.codes[:, rows].copy()
            rest = part.tiles(codes)
            np.subtract(self.whole(start), rest, out=rest)
            for k, new in enumerate(coded):
                for j, column in zip(columns, new, strict=True):
                    codes[j] = column[rows]
                by_row[k, rows], totals = part.means(codes, rest, self.probit)
                by_draw[k] += totals / n_rows
        return Means(self.shift + self.stretch * by_row, self.shift + self.stretch * by_draw)


def cause_of(model: Any, cause: int | None) -> int:
    """Unless it is given, the cause that the model was fitted to."""
    if cause is not None:
        return cause
    model = getattr(model, "best_estimator_", model)
    return getattr(model[-1] if hasattr(model, "steps") else model, "cause", 1)


def alterable(model: Any, X: Any, question: Question) -> AnyModel:
    """The quickest way to ask this model."""
    inner = getattr(model, "best_estimator_", model)
    if isinstance(inner, BARTSurvival):
        return (OneTreeSum if question.scale == "latent" else AnyModel)(inner, X, question)
    if isinstance(inner, BaseBART) and len(getattr(inner, "forests_", ())) == 1:
        return OneTreeSum(inner, X, question)
    return AnyModel(model, X, question)

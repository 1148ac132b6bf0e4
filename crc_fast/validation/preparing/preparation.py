"""Prepares clinical frames for learners that take only numbers, inside a pipeline."""

from collections.abc import Iterator
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from scipy.stats import yeojohnson
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.impute import KNNImputer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import PowerTransformer, StandardScaler
from sklearn.utils.validation import check_is_fitted, validate_data

from crc_fast._core.binning import Binning, Predictor
from crc_fast._core.cautions import caution
from crc_fast._core.checks import check_choice, listed
from crc_fast._core.columns import Levels, as_numbers
from crc_fast._core.profile import Profile
from crc_fast._core.table import Table
from crc_fast._kernels.compiler import Array

UNSEEN = -1


class Encoder(TransformerMixin, BaseEstimator):
    """Turns a frame into numbers: an indicator for each level but the commonest.

    Parameters
    ----------
    impute : {"mode", "category", None}
        A gap becomes the commonest level, or the median of a number. `"category"` also gives it
        an indicator of its own, and None leaves it as NaN.
    """

    def __init__(self, *, impute: Literal["mode", "category"] | None = "mode") -> None:
        self.impute = impute

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the levels and the medians."""
        check_choice("impute", self.impute, ("mode", "category", None))
        table = Table.of(X)
        binning = Binning.learn(table, np.random.default_rng(0))[0]
        self.training_ = Profile(binning, {}, None, None) if y is None else Profile.of(binning, y)
        self.n_features_in_, self._named = len(table.columns), table.named
        return self

    def transform(self, X: Any) -> pd.DataFrame:
        """A level that training did not have gets the training patients' mean indicators."""
        check_is_fitted(self)
        binning = self.training_.binning
        table = Table.matching(X, binning.names, self._named, "Encoder")
        columns = [v for p in binning.predictors for v in self._encode(p, table.column(p.name))]
        return pd.DataFrame(
            np.reshape(columns, (len(columns), table.n_rows)).T,
            X.index if isinstance(X, pd.DataFrame) else None,
            self.get_feature_names_out(),
        )

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Such as `age`, `rx=Lev` and `nodes missing`."""
        names = []
        for p in self.training_.binning.predictors:
            if isinstance(p.bins, Levels):
                names += [f"{p.name}={p.bins.labels[code - 1]}" for code in indicated(p)]
            else:
                names.append(str(p.name))
            names += [f"{p.name} missing"] * self._marks_gaps(p)
        return np.array(names, dtype=object)

    def _marks_gaps(self, predictor: Predictor) -> bool:
        return self.impute == "category" and predictor.has_gaps and predictor.n_codes > 0

    def _encode(self, predictor: Predictor, column: Any) -> Iterator[Array]:
        name, levels, counts = predictor.name, predictor.bins, predictor.counts
        if predictor.n_codes == 0:  # it was all gaps
            return
        if isinstance(levels, Levels):
            codes, unseen = levels.encode(name, column, UNSEEN)
            if unseen:
                caution(
                    f"Column {name!r} has levels that training did not: {listed(unseen)}. They "
                    f"are averaged over the known levels, {listed(levels.labels)}.",
                    topic=f"levels of {name!r}",
                    stacklevel=2,
                )
            gaps, new = codes == 0, (codes == UNSEEN) | (counts[codes] == 0) & (codes > 0)
            for code in indicated(predictor):
                values = np.where(new, counts[code] / counts[1:].sum(), codes == code)
                yield values if self.impute else np.where(gaps, np.nan, values)
        else:
            assert predictor.quartiles is not None
            gaps = np.isnan(values := as_numbers(name, column))
            yield np.where(gaps, predictor.quartiles[2], values) if self.impute else values
        if self._marks_gaps(predictor):
            yield gaps.astype(float)


def indicated(predictor: Predictor) -> list[int]:
    """The codes of the levels that occur, but for the commonest."""
    counts = predictor.counts[1:]
    return [k + 1 for k in np.flatnonzero(counts).tolist() if k != counts.argmax()]


class Scaler(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Yeo–Johnson and standardising, for `Encoder`'s frame. It keeps only arrays, so can be saved.

    `power` transforms and standardises each column with more than two values. `scale` standardises
    every column.
    """

    def __init__(self, *, power: bool = False, scale: bool = True) -> None:
        self.power = power
        self.scale = scale

    def fit(self, X: pd.DataFrame, y: Any = None) -> Self:
        """`powers_` is NaN for a column that is not transformed."""
        values = self._read(X, reset=True)
        self.powers_ = np.full(values.shape[1], np.nan)
        if self.power and (measured := X.nunique().to_numpy() > 2).any():
            learnt = PowerTransformer(standardize=False).fit(values[:, measured])
            self.powers_[measured] = learnt.lambdas_
        scaler = StandardScaler().fit(self._powered(values))
        scaled = self.scale | ~np.isnan(self.powers_)
        self.means_ = np.where(scaled, scaler.mean_, 0)
        self.spreads_ = np.where(scaled, scaler.scale_, 1)
        return self

    def transform(self, X: pd.DataFrame) -> pd.DataFrame:
        """Gaps stay gaps."""
        check_is_fitted(self)
        values = (self._powered(self._read(X, reset=False)) - self.means_) / self.spreads_
        return pd.DataFrame(values, X.index, X.columns)

    def _read(self, X: pd.DataFrame, reset: bool) -> Array:
        options = {"dtype": float, "copy": True, "ensure_all_finite": "allow-nan"}
        return validate_data(self, X, reset=reset, **options)

    def _powered(self, values: Array) -> Array:
        for k in np.flatnonzero(~np.isnan(self.powers_)):
            values[:, k] = yeojohnson(values[:, k], self.powers_[k])
        return values


def preprocess(
    *,
    impute: Literal["mode", "category", "neighbours"] | None = "mode",
    power: bool = False,
    scale: bool = True,
    n_neighbours: int = 5,
) -> Pipeline:
    """The steps that let any learner take a frame with text, categoricals and gaps.

    Put it first in a pipeline, so that it is learnt anew in each fold. `impute` is as for
    `Encoder`, or `"neighbours"`: the mean of the nearest training patients. `power` applies
    Yeo–Johnson to each column with more than two values, and `scale` standardises them all.
    `cf.save` stores these steps, but for the neighbours, who are patients.
    """
    check_choice("impute", impute, ("mode", "category", "neighbours", None))
    if impute == "neighbours" and not scale:
        raise ValueError("impute='neighbours' measures distances, so it needs scale=True.")
    steps: list[Any] = [("encode", Encoder(impute=None if impute == "neighbours" else impute))]
    if power or scale:
        steps.append(("scale", Scaler(power=power, scale=scale)))
    if impute == "neighbours":
        imputer = KNNImputer(n_neighbors=n_neighbours).set_output(transform="pandas")
        steps.append(("impute", imputer))
    return Pipeline(steps)

"""Whether the chains agree, and how much their draws are worth.

R-hat and the bulk effective sample size are those of Vehtari, Gelman, Simpson, Carpenter and
Bürkner (2021). Arrays are quantities × chains × draws.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from scipy import special

from crc_fast._kernels.compiler import Array
from crc_fast._kernels.ranks import rank

MAX_R_HAT, MAX_CHAIN_ERROR = 1.2, 0.05
MIN_DRAWS = 4  # a chain, for its halves to have a variance


def halves(trace: Array) -> Array:
    half = trace.shape[-1] // 2
    return np.concatenate([trace[..., :half], trace[..., -half:]], axis=1)


def normal_scores(trace: Array) -> Array:
    """Tied draws share the mean of their ranks."""
    size, scores = trace[0].size, np.empty(trace.shape)
    by_twice_the_rank = special.ndtri((np.arange(2 * size + 1) / 2 - 3 / 8) / (size + 1 / 4))
    for draws, out in zip(trace, scores, strict=True):
        ties = np.bincount(ranks := rank(draws.ravel()).ranks)
        out.reshape(-1)[:] = by_twice_the_rank[2 * ties.cumsum() - ties + 1][ranks]
    return scores


def variances(trace: Array) -> tuple[Array, Array]:
    """Within chains, and overall."""
    within, n_draws = trace.var(axis=2, ddof=1).mean(axis=1), trace.shape[2]
    return within, within * (n_draws - 1) / n_draws + trace.mean(axis=2).var(axis=1, ddof=1)


@np.errstate(invalid="ignore", divide="ignore")
def r_hat(trace: Array) -> Array:
    """The larger of the rank-normalised split R-hat and its folded form."""
    split = halves(trace)
    folded = np.abs(split - np.median(split, axis=(1, 2), keepdims=True))
    (w1, t1), (w2, t2) = variances(normal_scores(split)), variances(normal_scores(folded))
    return np.sqrt(np.fmax(t1 / w1, t2 / w2))


@np.errstate(invalid="ignore", divide="ignore")
def effective_size(trace: Array) -> Array:
    """Sums autocorrelations as far as Geyer's initial monotone sequence reaches."""
    scores = normal_scores(halves(trace))
    n_draws, size = scores.shape[2], scores[0].size
    spectrum = np.abs(np.fft.rfft(scores - scores.mean(axis=2, keepdims=True), 2 * n_draws)) ** 2
    covariance = np.fft.irfft(spectrum.mean(axis=1))[:, : n_draws // 2 * 2] / n_draws
    within, total = variances(scores)
    rho = 1 - (within[:, None] - covariance) / total[:, None]
    rho[:, 0] = 1
    pairs = np.minimum.accumulate(rho[:, ::2] + rho[:, 1::2], axis=1).clip(min=0)
    return size / np.maximum(2 * pairs.sum(axis=1) - 1, 1 / np.log10(size))


def median(values: Array) -> float:
    """Of the values that are defined: a probability that is 0 in every draw has no R-hat."""
    defined = values[~np.isnan(values)]
    return float(np.median(defined)) if defined.size else np.nan


def chain_error(trace: Array) -> float:
    means = (trace if trace.shape[1] > 1 else halves(trace)).mean(axis=2, dtype=float)
    error = np.sqrt(means.var(axis=1, ddof=1).mean() / means.shape[1])
    spread = means.mean(axis=1).std()
    return float(error / spread) if spread else np.inf


FIGURES: dict[str, Callable[[Array], float]] = {
    "r_hat": lambda trace: median(r_hat(trace)),
    "ess": lambda trace: median(effective_size(trace)),
    "chain_error": chain_error,
}


@dataclass(frozen=True, repr=False, eq=False)
class Diagnostics:
    """How a fit's chains behaved, judged on the predictions for a sample of training rows.

    Attributes
    ----------
    trace : array of predictions × chains × draws. A saved model keeps its figures, and no rows
    acceptance : the share of grow, prune and change proposals accepted in the last round
    n_burn, thin : the sweeps before the first draw, and between draws
    """

    trace: Array
    acceptance: dict[str, float]
    n_burn: int
    thin: int
    _figures: dict[str, float] = field(default_factory=dict)  # each is computed when first needed

    def _figure(self, name: str) -> float:
        if name not in self._figures:
            enough = self.trace.shape[2] >= MIN_DRAWS
            self._figures[name] = FIGURES[name](self.trace) if enough else np.nan
        return self._figures[name]

    def _without_patients(self) -> Self:
        return replace(self, trace=self.trace[:0], _figures={n: self._figure(n) for n in FIGURES})

    @property
    def r_hat(self) -> float:
        """The median R-hat of the predictions."""
        return self._figure("r_hat")

    @property
    def ess(self) -> float:
        """The median effective sample size of the predictions."""
        return self._figure("ess")

    @property
    def chain_error(self) -> float:
        """The between-chain error of the predictions, as a share of their spread over patients."""
        return self._figure("chain_error")

    @property
    def settled(self) -> bool:
        """False if R-hat is above 1.2 and the chain error is above 5%."""
        return not (self.chain_error > MAX_CHAIN_ERROR and self.r_hat > MAX_R_HAT)

    def __repr__(self) -> str:
        rates = ", ".join(f"{move} {rate:.0%}" for move, rate in self.acceptance.items())
        return (
            f"Diagnostics(settled={self.settled}, r_hat={self.r_hat:.3f}, ess={self.ess:.0f}, "
            f"chain_error={self.chain_error:.1%}, n_burn={self.n_burn}, thin={self.thin}, "
            f"acceptance: {rates})"
        )

"""The concordance index."""

import functools
from typing import Any, Literal, NamedTuple, Unpack

import numpy as np

from crc_fast._core.checks import check_choice
from crc_fast._kernels.compiler import Array, record
from crc_fast._kernels.metrics.pairs import (
    batch_sign_sums,
    new_batch_tree,
    new_tree,
    sign_products,
    sign_sums,
)
from crc_fast._kernels.metrics.resample import LANES
from crc_fast._kernels.ranks import merge_runs, rank
from crc_fast.metrics.censoring import Batch, Censored
from crc_fast.metrics.cohort import COMPETING, Cohort
from crc_fast.metrics.estimate import Estimate
from crc_fast.metrics.inference import Options, moment, prepare
from crc_fast.metrics.measures import Combination, Measure

Weighting = Literal["harrell", "uno"]
CELL = record(stage=np.int32, a=np.int32, b=np.int32, asks=bool, count=float)


class Pairs(NamedTuple):
    """Each case with each partner that comes before it in `order`, at another stage."""

    order: Array
    stages: Array
    partners: Array
    case_power: int  # of 1 / G, in a pair's weight
    partner_power: int


class Concordance(Measure):
    def __init__(self, cohort: Cohort, risk: Array, weighting: Weighting = "harrell") -> None:
        check_choice("weighting", weighting, ("harrell", "uno"))
        if cohort.time is None:
            raise TypeError(
                "The C-index needs a survival outcome, from cf.outcome. For a class, use auc."
            )
        self.cohort, (_, self.ranks, self.n_ranks) = cohort, rank(risk)
        self.censoring = Censored(cohort) if weighting == "uno" else None
        order, stages, n_stages = cohort.timeline
        competing, everyone = cohort.event == COMPETING, np.ones(risk.size, bool)
        if competing.any():  # one stage apart from the cases at the same time, and before them
            order, stages, n_stages = rank(
                2 * stages + ~competing if self.censoring else np.where(competing, n_stages, stages)
            )
        self.kinds = [Pairs(order[::-1].copy(), stages, everyone, 2, 0)]
        if self.censoring and competing.any():
            self.kinds.append(Pairs(order, stages, competing, 1, 1))
        self.as_case = self.all_sums(as_case=True)
        signs, self.n_pairs = np.einsum("ki,i", self.as_case, cohort.counts).tolist()
        if not self.n_pairs:
            raise ValueError(
                "There is no usable pair: nobody is known to outlast a patient with the event."
            )
        self.balance = signs / self.n_pairs
        self.value = (1 + self.balance) / 2

    def sums(self, kind: Pairs, as_case: bool) -> Array:
        """For one patient of each cell: its pairs' weight, signed by its own lead, and plain."""
        case, partner = self.cohort.case, kind.partners  # what each gives to a pair's weight
        if self.censoring:
            case = case * self.censoring.factors**kind.case_power
            partner = partner * self.censoring.factors**kind.partner_power
        mine, theirs = (case, partner) if as_case else (partner, case)
        order = kind.order if as_case else kind.order[::-1]
        stages, ranks, asks, answers = (
            column.take(order)
            for column in (kind.stages, self.ranks, mine, theirs * self.cohort.counts)
        )
        ordered, sums = np.zeros((2, 2, order.size))
        sign_sums(stages, ranks, self.n_ranks, asks, answers, new_tree(self.n_ranks), ordered)
        sums[0, order], sums[1, order] = ordered
        return sums

    def all_sums(self, as_case: bool) -> Array:
        return functools.reduce(np.add, (self.sums(kind, as_case) for kind in self.kinds))

    def influence(self) -> Array:
        """With G held fixed, as R's survival has it."""
        won, lost = self.as_case, self.all_sums(as_case=False)
        return (won[0] - lost[0] - self.balance * (won[1] + lost[1])) / (2 * self.n_pairs)

    def variance(self, influence: Array, cohort: Cohort) -> float:
        return moment(cohort, influence, 2)

    def untied_pairs(self) -> float:
        """How many of Harrell's pairs differ in risk."""
        stages, counts = self.kinds[0].stages, self.cohort.counts
        _, cells, _ = rank(self.ranks * (stages.max() + 1.0) + stages)
        up_to = np.bincount(cells, counts).cumsum()[cells]
        tied_later = np.bincount(self.ranks, counts).cumsum()[self.ranks] - up_to
        return self.n_pairs - float((counts * tied_later).sum(where=self.cohort.case))

    @functools.cached_property
    def coarse_ranks(self) -> tuple[Array, int]:
        """Every pair has a case, so risks with no case between them may share a rank."""
        ranks = merge_runs(self.ranks, self.cohort.case)
        return ranks, int(ranks.max()) + 1

    def replicate(self, batch: Batch) -> Array:
        totals, sums = np.zeros((2, LANES)), np.empty((2, LANES))
        for kind in self.kinds:
            asking = (
                self.censoring.divided(batch, kind.case_power == 2)[0]
                if self.censoring
                else batch.counts
            )
            answering = asking if kind.partner_power else batch.counts
            tree = new_batch_tree(self.coarse_ranks[1])
            roles = self.cohort.case, kind.partners
            batch_sign_sums(
                kind.order,
                kind.stages,
                *self.coarse_ranks,
                *roles,
                asking,
                answering,
                tree,
                sums,
            )
            totals += sums
        with np.errstate(invalid="ignore"):
            return (1 + totals[0] / totals[1]) / 2


class KangDifference(Combination):
    """The difference of two Harrell's C, with the unbiased variance of Kang et al. (2015)."""

    def __init__(self, a: Concordance, b: Concordance) -> None:
        super().__init__([a, b], [1, -1], (-1, 1))
        self.a, self.b = a, b

    def products(self) -> float:
        """Σ sign(Δa) sign(Δb) over the usable pairs."""
        a, b = self.a, self.b
        cohort, stages, order = a.cohort, a.kinds[0].stages, rank(a.ranks).order
        has_case = np.bincount(stages, cohort.case) > 0
        stages = (has_case.cumsum() - has_case)[stages]  # the same pairs, in fewer bits
        cells = np.empty(order.size, CELL)
        for name, column in zip(
            ("stage", "a", "b", "asks", "count"),
            (stages, a.ranks, b.ranks, cohort.case, cohort.counts),
            strict=True,
        ):
            cells[name] = column[order]
        n_bits = int(stages.max()).bit_length()
        return sign_products(cells, n_bits, new_tree(b.n_ranks), b.n_ranks, np.empty_like(cells))

    def variance(self, influence: Array, cohort: Cohort) -> float:
        a, b, n = self.a, self.b, cohort.counts.sum()
        if n < 4:
            return np.nan
        differing = a.untied_pairs() + b.untied_pairs() - 2 * self.products()
        own = (differing - 4 * self.value**2 * a.n_pairs) / (4 * a.n_pairs**2)
        return (moment(cohort, influence, 2) - own) * n * (n - 1) / ((n - 2) * (n - 3))


def c_index(
    y: Any, risk: Any, *, weighting: Weighting = "harrell", **options: Unpack[Options]
) -> Estimate:
    """The chance that, of two patients, the one who has the event first has the higher risk.

    A pair counts when its earlier time is an event, by `horizon` if one is given. At equal times an
    event precedes a censoring, and two events are no pair. Equal risks count a half. `"harrell"`
    weighs pairs equally; `"uno"` divides by G(t−)², for the censoring curve G (Uno et al. 2011).

    With competing causes, a patient who has another cause first never has this one, and so is
    paired with every case (Wolbers et al. 2014).

    The error is the infinitesimal jackknife's, or with `n_boot` the bootstrap's.
    """
    cohort, inference = prepare(y, {"risk": risk}, options)
    return inference.estimates(cohort, [Concordance(cohort, cohort.scores[0], weighting)])[0]

"""Who is at risk at each event of one cause, and sums over them."""

import numpy as np

from crc_fast._kernels.compiler import Array
from crc_fast._kernels.ranks import break_ties, rank
from crc_fast.linear.matrices import blocks, gram, take_rows

AT_ONCE = 1 << 16  # rows × columns


class RiskSets:
    """Puts the patients in order of time, so that those at risk are always the last of them.

    Attributes
    ----------
    rows : the patients who reach the first event. At equal times the cases come first.
    events : the cases' places among those rows
    times, ties : the distinct times of the events, and how many each has
    firsts, starts : each time's first event, and its first row
    staying : how many rows reach each time and no later one
    at : each event's place among the times
    gone : as Efron has it, the k-th of d tied events finds k / d of each of them already gone
    """

    def __init__(self, time: Array, case: Array) -> None:
        order = break_ties(rank(time), ~case).order
        reached = np.logical_or.accumulate(case[order])
        self.n_patients, self.rows = time.size, order[reached].astype(np.intp)
        self.events = np.flatnonzero(case[self.rows])
        self.times, self.ties = np.unique(time[self.rows[self.events]], return_counts=True)
        self.firsts = self.ties.cumsum() - self.ties
        self.starts = self.events[self.firsts]
        self.staying = np.diff(self.starts, append=self.rows.size)
        self.at = np.arange(self.ties.size).repeat(self.ties)
        self.gone = (np.arange(self.at.size) - self.firsts[self.at]) / self.ties[self.at]

    def arrange(self, matrix: Array) -> Array:
        """A copy with these rows, as `Shares` needs it."""
        return take_rows(matrix, self.rows)

    def tally(self, group: Array) -> tuple[Array, Array]:
        """The events and the number at risk: times × groups, which are numbered from 0."""
        shape = self.times.size, group.max() + 1
        cell = np.arange(shape[0]).repeat(self.staying) * shape[1] + group[self.rows]
        events, leaving = (
            np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape)
            for cells in (cell[self.events], cell)
        )
        return events, leaving[::-1].cumsum(axis=0)[::-1]

    def total(self, values: Array) -> Array:
        """Over those at risk at each event. The last axis runs over the rows, and then events."""
        at_risk = np.add.reduceat(values, self.starts, axis=-1)[..., ::-1].cumsum(axis=-1)[
            ..., ::-1
        ]
        if self.ties.size == self.events.size:
            return at_risk
        tied = np.add.reduceat(values.take(self.events, axis=-1), self.firsts, axis=-1)
        return at_risk.repeat(self.ties, axis=-1) - self.gone * tied.repeat(self.ties, axis=-1)


class Shares:
    """The risk sets, with each patient weighted by their share of the hazard.

    Attributes
    ----------
    totals : of the hazard, at each event
    means : events × columns
    """

    def __init__(self, sets: RiskSets, matrix: Array, hazard: Array) -> None:
        self.sets, self.matrix, self.hazard, self.totals = sets, matrix, hazard, sets.total(hazard)
        self.means = np.empty((sets.events.size, matrix.shape[1]), order="F")
        for columns in blocks(matrix.shape[1], AT_ONCE // len(matrix)):
            self.means.T[columns] = sets.total(matrix.T[columns] * hazard) / self.totals

    def expected(self, weights: Array) -> Array:
        """By patient, the sum over events of a weight times their share of the hazard."""
        sets, shares = self.sets, weights / self.totals
        reached = np.bincount(sets.at, shares).cumsum().repeat(sets.staying)
        reached[sets.events] -= np.bincount(sets.at, shares * sets.gone)[sets.at]
        reached *= self.hazard
        return reached

    def information(self, weights: Array) -> Array:
        """The sum over events of a weight times the covariance of those at risk."""
        return gram(self.matrix, self.expected(weights)) - gram(self.means, weights)

"""Patients' risks from their groups', when a factor may be unknown."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from crc_fast._core.checks import check_level
from crc_fast._kernels.compiler import Array
from crc_fast.eaccd.staging import NO_GROUP
from crc_fast.eaccd.summaries import without_censoring_times
from crc_fast.metrics.curves import LifeTable, log_log_interval


class Mixture(NamedTuple):
    """Each patient has one of the `rows` of `shares`, whose columns are the groups from 1."""

    shares: Array  # all 0 for a patient who cannot be staged
    rows: Array

    @classmethod
    def certain(cls, groups: Array, n_groups: int) -> Self:
        return cls(np.eye(n_groups + 1)[:, 1:], groups)

    @classmethod
    def matching(
        cls, patients: Array, combinations: Array, groups: Array, counts: Array, usual: Array
    ) -> Self:
        """Match patients to combinations by their known cells, and weigh those by their `counts`.

        If training had none of a patient's combinations, the `usual` weights stand in.
        """
        rows, asked = pd.factorize(patients)
        at, shape = pd.Index(asked).get_indexer(combinations), (asked.size, groups.max())
        found, tables = at >= 0, np.zeros((2, *shape))
        for table, weights in zip(tables, (counts, usual), strict=True):
            np.add.at(table, (at[found], groups[found] - 1), weights[found])
        table = np.where(tables[0].any(axis=1, keepdims=True), tables[0], tables[1])
        totals = table.sum(axis=1, keepdims=True)
        return cls(table / np.where(totals, totals, 1), rows)

    @property
    def groups(self) -> Array:
        """A patient has one only if all the matching combinations agree."""
        agreed = (self.shares > 0).sum(axis=1) == 1
        return np.where(agreed, self.shares.argmax(axis=1) + 1, NO_GROUP)[self.rows]

    def mean(self, values: Array, power: int = 1) -> Array:
        """Of a value for each group. A missing one matters only to those who have a share in it."""
        sums = np.sum((self.shares * values) ** power, axis=1, where=self.shares > 0)
        return np.where(self.shares.any(axis=1), sums ** (1 / power), np.nan)[self.rows]

    def interval(self, lives: Sequence[LifeTable], horizon: float, level: float) -> Array:
        """The groups are independent, so their margins add in squares (Zou and Donner 2008)."""
        risk, low, high = group_intervals(lives, horizon, level)
        margins = -self.mean(risk - low, 2), self.mean(high - risk, 2)
        return (self.mean(risk) + np.array(margins)).clip(0, 1)


def group_intervals(lives: Sequence[LifeTable], horizon: float, level: float) -> Array:
    """Each group's risk and its log–log limits.

    A risk of 0 or 1 has no error to go by, and gets Clopper and Pearson's limit among the patients
    whose status is known. They are counted as in a saved model, so that saving changes nothing.
    """
    risk, se = np.transpose([life.risk_at(horizon) for life in lives])
    high, low = 1 - np.array(log_log_interval(1 - risk, se, level))
    if np.isin(risk, [0, 1]).any():
        known = [
            life.at_risk[0] - life.censored[life.time < horizon].sum()
            for life in without_censoring_times(lives)
        ]
        limit = check_level(level) ** (1 / np.maximum(known, 1))
        low, high = np.where(risk == 1, limit, low), np.where(risk == 0, 1 - limit, high)
    return np.array([risk, low, high])

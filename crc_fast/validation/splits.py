"""Who is trained on and who is held out."""

import copy
import numbers
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.model_selection import LeaveOneGroupOut, LeaveOneOut

from crc_fast._core import checks
from crc_fast._core.outcomes import is_survival, read_survival
from crc_fast._core.table import as_column
from crc_fast._kernels.compiler import Array

REPEATS = {"folds": 1, "splits": 100, "bootstrap": 200}
SCHEMES = (*REPEATS, "loo", "centres")
NEIGHBOURS = 20  # patients with adjacent times, who are shuffled among themselves
MAX_LEFT_OUT = 20_000


class Split(NamedTuple):
    repeat: int
    fold: Any  # a number, or a centre's name
    test: Array
    given: Array | None = None  # the training rows, unless they are all the others

    def train(self, n_rows: int) -> Array:
        return np.delete(np.arange(n_rows), self.test) if self.given is None else self.given


@dataclass(frozen=True)
class Plan:
    scheme: str
    description: str
    splits: list[Split]
    ranking: list[Split]  # further folds for discrimination, where the splits hold no pairs


class Dealer:
    """Shuffles patients so that every k-th one makes a sample stratified by outcome and time."""

    def __init__(self, y: Array, rng: np.random.Generator) -> None:
        self.rng, self.n_rows, self.strata = (
            rng,
            len(y),
            np.unique(kinds(y), return_inverse=True)[1],
        )
        if is_survival(y):
            order = np.lexsort((rng.random(len(y)), read_survival(y).time, self.strata))
            self.strata[order] += np.arange(len(y)) // NEIGHBOURS

    def shuffled(self) -> Array:
        return np.argsort(self.strata + self.rng.random(self.n_rows))

    def folds(self, n_folds: int, n_repeats: int) -> Iterator[Split]:
        for repeat in range(n_repeats):
            order = self.shuffled()
            yield from (Split(repeat, k, np.sort(order[k::n_folds])) for k in range(n_folds))

    def splits(self, test_size: float, n_repeats: int) -> Iterator[Split]:
        n_test = round(test_size * self.n_rows)
        for repeat in range(n_repeats):
            at = (np.arange(n_test) + self.rng.random()) * self.n_rows / n_test
            yield Split(repeat, 0, np.sort(self.shuffled()[at.astype(int)]))

    def resamples(self, n_repeats: int) -> Iterator[Split]:
        for repeat in range(n_repeats):
            rows = self.rng.integers(self.n_rows, size=self.n_rows)
            unseen = np.flatnonzero(np.bincount(rows, minlength=self.n_rows) == 0)
            yield Split(repeat, 0, unseen, rows)


def kinds(y: Array) -> Array:
    return read_survival(y).event if is_survival(y) else y


def make_plan(
    X: Any,
    y: Array,
    cv: Any,
    n_repeats: int | None,
    test_size: float | None,
    groups: Any,
    rng: np.random.Generator,
) -> Plan:
    n, n_folds, dealer = len(y), 5, Dealer(y, rng)
    if isinstance(cv, numbers.Number):
        cv, n_folds = "folds", checks.check_count("cv", cv, least=2)
    elif isinstance(cv, LeaveOneOut | LeaveOneGroupOut):
        cv = "loo" if isinstance(cv, LeaveOneOut) else "centres"
    if isinstance(cv, str):
        checks.check_choice("cv", cv, SCHEMES)
    scheme = cv if isinstance(cv, str) else "given"
    for name, value, users in (
        ("n_repeats", n_repeats, REPEATS),
        ("test_size", test_size, ["splits"]),
        ("groups", groups, ["centres", "given"]),
    ):
        if value is not None and scheme not in users:
            takers = checks.listed(user for user in users if user != "given")
            takers += ", or a splitter such as GroupKFold" * ("given" in users)
            raise ValueError(f"{name}= has no effect with this cv. It goes with cv={takers}.")
    repeats = REPEATS.get(scheme, 1) if n_repeats is None else n_repeats
    checks.check_count("n_repeats", repeats, least=2 if scheme == "bootstrap" else 1)
    groups = None if groups is None else read_groups(X, groups)

    if scheme == "folds":
        if n_folds > n:
            raise ValueError(f"cv={n_folds} needs as many patients, and there are {n}.")
        text, splits = f"{repeats} × {n_folds} stratified folds", dealer.folds(n_folds, repeats)
    elif scheme == "splits":
        share = 0.2 if test_size is None else test_size
        if not isinstance(share, float) or not 2 <= share * n <= n - 2:
            raise ValueError(f"test_size must be a share, such as 0.3; got {test_size!r}.")
        text = f"{repeats} stratified splits of {100 - 100 * share:.0f}:{100 * share:.0f}"
        splits = dealer.splits(share, repeats)
    elif scheme == "bootstrap":
        text, splits = f"{repeats} bootstrap samples", dealer.resamples(repeats)
    elif scheme == "loo":
        if n > MAX_LEFT_OUT:
            raise ValueError(
                f"Leave-one-out takes a fit a patient. The limit is {MAX_LEFT_OUT:,} and there are "
                f"{n:,}; use cv=10."
            )
        text, splits = "leave-one-out", (Split(0, row, np.array([row])) for row in range(n))
    elif scheme == "centres":
        text, splits = "leave-one-centre-out", centres(groups)
    else:
        text, splits = "the given splits", numbered(given_splits(cv, X, y, groups, rng), n)
    made = list(splits)
    if not made:
        raise ValueError("cv gave no splits. A generator can be used only once.")
    if all(split.test.size == 1 for split in made) and scheme in ("folds", "loo"):
        return Plan("loo", "leave-one-out", made, list(dealer.folds(min(10, n // 2), 5)))
    return Plan(scheme, text, made, [])


def read_groups(X: Any, groups: Any) -> Array:
    checks.check_aligned(X=X, groups=groups)
    labels = np.asarray(as_column("groups", groups))
    checks.check_lengths(X=len(X), groups=len(labels))
    checks.check_present("groups", labels)
    return labels


def centres(groups: Array | None) -> Iterator[Split]:
    if groups is None or len(pd.unique(groups)) < 2:
        raise ValueError("cv='centres' needs groups=: each patient's centre, of two or more.")
    codes, names = pd.factorize(groups, sort=True)
    return (Split(0, name, np.flatnonzero(codes == k)) for k, name in enumerate(names.tolist()))


def given_splits(cv: Any, X: Any, y: Array, groups: Any, rng: np.random.Generator) -> Iterable[Any]:
    if not hasattr(cv, "split"):
        if not isinstance(cv, Iterable):
            raise TypeError(
                f"cv must be a number of folds, a splitter or one of {checks.listed(SCHEMES)}; "
                f"got {cv!r}."
            )
        return cv
    if getattr(cv, "random_state", 0) is None:
        cv = copy.copy(cv)
        cv.random_state = int(rng.integers(2**31))
    return cv.split(X, kinds(y), groups)


def numbered(pairs: Iterable[Any], n_rows: int) -> Iterator[Split]:
    """A new repeat begins when a patient is held out again."""
    repeat, fold, seen, rows = 0, 0, np.zeros(n_rows, bool), np.arange(n_rows)
    for pair in pairs:
        train, test = (rows[np.asarray(part)] for part in pair)
        if np.isin(test, train).any():
            raise ValueError("cv holds out a patient who is also among the training rows.")
        if seen[test].any():
            repeat, fold, seen = repeat + 1, 0, np.zeros(n_rows, bool)
        yield Split(repeat, fold, test, train)
        seen[test], fold = True, fold + 1

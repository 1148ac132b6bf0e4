"""Variable selection against the null of a shuffled outcome (Bleich et al. 2014)."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, Self, TypedDict, Unpack

import numpy as np
import pandas as pd
from scipy.stats import false_discovery_control
from sklearn.model_selection import RepeatedKFold, RepeatedStratifiedKFold

from crc_fast._core import checkpoints, checks
from crc_fast._core.binning import Binning
from crc_fast._core.columns import as_numbers, check_classes
from crc_fast._core.files import FilePath
from crc_fast._core.outcomes import check_cause, is_survival, read_survival
from crc_fast._core.seeds import RandomState, seed_sequence
from crc_fast._core.table import Table, as_column
from crc_fast._core.tasks import progress_bar, run_tasks
from crc_fast._kernels.bart.index import RowIndex
from crc_fast._kernels.compiler import Array
from crc_fast.bart.chain import Runner
from crc_fast.bart.periods import cut_follow_up, hazard_target
from crc_fast.bart.priors import RECIPES
from crc_fast.bart.problems import Layout, Target
from crc_fast.bart.regressor import check_spread

Rule = Literal["local", "global_max", "global_se", "fdr"]
TASK = 20_000  # rows × fits


class Options(TypedDict, total=False):
    rule: Rule
    alpha: float
    cause: int
    n_trees: int
    n_burn: int
    n_draws: int
    n_fits: int
    n_jobs: int | None
    progress: bool
    checkpoint: FilePath | None


@dataclass(frozen=True)
class Protocol:
    n_permutations: int
    rule: Rule = "local"
    alpha: float = 0.05
    cause: int = 1
    n_trees: int = 20
    n_burn: int = 250
    n_draws: int = 1000
    n_fits: int = 10
    n_jobs: int | None = None
    progress: bool = True
    checkpoint: FilePath | None = None

    def check(self, n_predictors: int) -> None:
        checks.check_choice("rule", self.rule, ("local", "global_max", "global_se", "fdr"))
        for name in ("n_permutations", "n_trees", "n_burn", "n_draws", "n_fits"):
            checks.check_count(name, getattr(self, name), least=int(name != "n_burn"))
        if n_predictors < 2:
            raise ValueError("Selection compares the predictors' shares, so it needs two or more.")
        if not 0 < self.alpha < 1:
            raise ValueError(f"alpha must lie between 0 and 1, such as 0.05; got {self.alpha!r}.")
        needed = math.ceil((n_predictors if self.rule == "fdr" else 1) / self.alpha - 1e-9)
        if self.n_permutations < needed:
            raise ValueError(
                f"The {self.rule} rule at alpha={self.alpha:g} needs n_permutations={needed} "
                f"or more, and has {self.n_permutations}."
            )

    def cutoff(self, null: Array) -> Array:
        """The 1 − α quantile: exceeding it is the same as a permutation p-value of α or less."""
        return np.sort(null, axis=0)[math.ceil((1 - self.alpha) * (len(null) + 1) - 1e-9) - 1]

    def judge(self, observed: Array, null: Array) -> dict[str, Array]:
        p_values = (1 + (null >= observed).sum(axis=0)) / (1 + len(null))
        q_values, threshold = false_discovery_control(p_values), self.cutoff(null)
        if self.rule == "global_max":
            threshold = np.full(observed.size, self.cutoff(null.max(axis=1)))
        elif self.rule == "global_se":
            mean, sd = null.mean(axis=0), null.std(axis=0)
            threshold = mean + sd * self.cutoff(((null - mean) / np.where(sd, sd, 1)).max(axis=1))
        elif self.rule == "fdr":
            threshold = np.full(observed.size, np.nan)
        selected = q_values <= self.alpha if self.rule == "fdr" else observed > threshold
        return {
            "inclusion": observed,
            "threshold": threshold,
            "p_value": p_values,
            "q_value": q_values,
            "selected": selected,
        }


@dataclass(frozen=True, eq=False)
class Subject:
    """The patients' binned predictors, and the outcome to pair them with."""

    binning: Binning
    codes: Array
    layout: Layout
    target: Target

    @classmethod
    def of(cls, binning: Binning, codes: Array, y: Array, cause: int) -> Self:
        if is_survival(y):
            causes, _, layout = cut_follow_up(survival := read_survival(y), None)
            position = int(causes.searchsorted(check_cause(survival, cause)))
            return cls(binning, codes, layout, hazard_target(layout, position))
        if y.min() == y.max():
            raise ValueError("y is the same for every patient of a training fold. Use fewer folds.")
        if y.dtype == bool:
            return cls(binning, codes, Layout(y), Target(y))
        y = (y - y.mean()) / np.ptp(y)
        # The prior must not depend on the pairing, or the real fits would differ from the null.
        return cls(binning, codes, Layout(y), Target(y, noise=float(y.var())))

    @cached_property
    def rows(self) -> RowIndex:
        return self.layout.index(self.binning, self.codes)

    def paired(self, rng: np.random.Generator | None) -> tuple[RowIndex, Target]:
        """As they were, or at random. A patient's periods at risk stay together."""
        if rng is None:
            return self.rows, self.target
        if self.layout.patients is None:
            return self.rows, self.target._replace(y=rng.permutation(self.target.y))
        return self.layout.index(self.binning, rng.permutation(self.codes, axis=1)), self.target


def inclusions(
    subject: Subject,
    n_trees: int,
    n_burn: int,
    n_draws: int,
    fits: list[tuple[bool, np.random.SeedSequence]],
) -> Array:
    """Each predictor's share of the splits in some fits, each of which may shuffle y."""
    shares, recipe = [], RECIPES["classic"]._replace(n_trees=n_trees)
    for shuffled, seed in fits:
        rows, target = subject.paired(np.random.default_rng(seed.spawn(1)[0]) if shuffled else None)
        runner = Runner(subject.layout.problem(rows, target, recipe, None), seed)
        for _ in runner.run(n_burn, n_draws, thin=1, keep=False):
            pass
        uses = runner.journal.uses[: len(subject.codes)]
        shares.append(uses / max(uses.sum(), 1))
    return np.array(shares)


def select(
    binning: Binning,
    codes: Array,
    y: Array,
    protocol: Protocol,
    seed: np.random.SeedSequence,
    progress: bool,
) -> pd.DataFrame:
    subject = Subject.of(binning, codes, y, protocol.cause)
    seeds = seed.spawn(protocol.n_fits + protocol.n_permutations)
    size = min(-(-TASK // subject.rows.n_rows), 10)
    fits = [(k >= protocol.n_fits, seed) for k, seed in enumerate(seeds)]
    lengths = protocol.n_trees, protocol.n_burn, protocol.n_draws
    tasks = [(subject, *lengths, fits[k : k + size]) for k in range(0, len(fits), size)]
    with checkpoints.kept_in(protocol.checkpoint):
        shares = np.vstack(run_tasks(inclusions, tasks, protocol.n_jobs, "Selecting", progress))
    verdict = protocol.judge(shares[: protocol.n_fits].mean(axis=0), shares[protocol.n_fits :])
    return pd.DataFrame(verdict, index=pd.Index(binning.names, name="predictor"))


def binned(
    X: Any, y: Any, protocol: Protocol, seed: np.random.SeedSequence
) -> tuple[Binning, Array, Array]:
    """Check the data."""
    checks.check_aligned(X=X, y=y)
    table, outcome = Table.of(X), np.asarray(y) if is_survival(y) else plain_outcome(y)
    checks.check_lengths(X=table.n_rows, y=outcome.size)
    protocol.check(len(table.columns))
    return *Binning.learn(table, np.random.default_rng(seed.spawn(1)[0])), outcome


def plain_outcome(y: Any) -> Array:
    """Boolean if it has two values, and else numbers."""
    outcome = np.asarray(as_column("y", y))
    checks.check_present("y", outcome)
    values = sorted(pd.unique(outcome).tolist())
    check_classes(values)
    if len(values) == 2:
        return outcome == values[1]
    if isinstance(values[0], str):
        raise ValueError(f"y must have two classes, or be numbers; it has {checks.listed(values)}.")
    check_spread(outcome := as_numbers("y", outcome))
    return outcome


def select_variables(
    X: Any,
    y: Any,
    n_permutations: int = 1000,
    *,
    random_state: RandomState = None,
    **options: Unpack[Options],
) -> pd.DataFrame:
    """Select the predictors that BART splits on more often than it does by chance.

    A predictor's `inclusion` is its share of the splits, averaged over `n_fits=10` fits of
    `n_trees=20` trees. The null is one fit for each shuffle of the outcome, which is binary,
    continuous or survival (the hazard of `cause=1`). The frame also has the `threshold` of the
    `rule` at `alpha=0.05`, a `p_value` that is never 0,
    its Benjamini–Hochberg `q_value`, and whether the predictor is `selected`.

    The rule is `"local"` (each predictor against its own null), `"global_max"` or `"global_se"`
    (which hold the chance of any false selection to alpha), or `"fdr"`.

    With a `random_state` and a `checkpoint` folder, a repeated call takes up where one was stopped.
    """
    protocol, seed = Protocol(n_permutations, **options), seed_sequence(random_state)
    return select(*binned(X, y, protocol, seed), protocol, seed, protocol.progress)


def selection_stability(
    X: Any,
    y: Any,
    n_permutations: int = 1000,
    *,
    n_folds: int = 5,
    n_repeats: int = 10,
    min_times: int | None = None,
    random_state: RandomState = None,
    **options: Unpack[Options],
) -> pd.DataFrame:
    """Run `select_variables` on the training part of repeated folds.

    The frame has the mean `inclusion`, `times_selected`, and `selected`: at least `min_times`, by
    default once a repeat. The defaults are the BART paper's protocol of 50,500 fits.
    """
    protocol, seed = Protocol(n_permutations, **options), seed_sequence(random_state)
    least = checks.check_count("min_times", n_repeats if min_times is None else min_times)
    (binning, codes, outcome), runs = binned(X, y, protocol, seed), []
    strata = read_survival(outcome).event if is_survival(outcome) else outcome
    splitter = RepeatedKFold if strata.dtype == float else RepeatedStratifiedKFold
    folds = splitter(n_splits=n_folds, n_repeats=n_repeats, random_state=seed.generate_state(1)[0])
    with progress_bar(n_folds * n_repeats, "Selecting", "fold", protocol.progress) as advance:
        for train, _ in folds.split(strata, strata):
            runs.append(
                select(binning, codes.take(train, axis=1), outcome[train], protocol, seed, False)
            )
            advance(1)
    times = sum(run["selected"].astype(int) for run in runs)
    inclusion = sum(run["inclusion"] for run in runs) / len(runs)
    return pd.DataFrame(
        {"inclusion": inclusion, "times_selected": times, "selected": times >= least}
    )

"""Variable selection against the null of a shuffled outcome (Bleich et al. 2014)."""

import math
from dataclasses import dataclass
from typing import Any, Literal, TypedDict, Unpack

import numpy as np
import pandas as pd
from scipy.special import ndtri
from scipy.stats import false_discovery_control
from sklearn.model_selection import RepeatedKFold, RepeatedStratifiedKFold

from crc_fast._core import checks
from crc_fast._core.binning import Binning
from crc_fast._core.columns import as_numbers, check_classes
from crc_fast._core.outcomes import is_survival
from crc_fast._core.seeds import RandomState, seed_sequence
from crc_fast._core.table import Table, as_column
from crc_fast._core.tasks import progress_bar, run_tasks
from crc_fast._kernels.compiler import Array
from crc_fast.bart.chain import Problem, Runner
from crc_fast.bart.priors import RECIPES, make_prior
from crc_fast.bart.regressor import check_spread

Rule = Literal["local", "global_max", "global_se", "fdr"]
TASK = 20_000  # rows × fits


class Options(TypedDict, total=False):
    rule: Rule
    alpha: float
    n_trees: int
    n_burn: int
    n_draws: int
    n_fits: int
    n_jobs: int | None
    progress: bool


@dataclass(frozen=True)
class Protocol:
    n_permutations: int
    rule: Rule = "local"
    alpha: float = 0.05
    n_trees: int = 20
    n_burn: int = 250
    n_draws: int = 1000
    n_fits: int = 10
    n_jobs: int | None = None
    progress: bool = True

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


def inclusions(
    problem: Problem, protocol: Protocol, fits: list[tuple[bool, np.random.SeedSequence]]
) -> Array:
    """Each variable's share of the splits in some fits, each of which may shuffle y."""
    shares = []
    for shuffled, seed in fits:
        y = (
            np.random.default_rng(seed.spawn(1)[0]).permutation(problem.y)
            if shuffled
            else problem.y
        )
        runner = Runner(problem._replace(y=y), seed)
        for _ in runner.run(protocol.n_burn, protocol.n_draws, thin=1, keep=False):
            pass
        shares.append(runner.journal.uses / max(runner.journal.uses.sum(), 1))
    return np.array(shares)


def select(
    binning: Binning,
    codes: Array,
    y: Array,
    protocol: Protocol,
    seed: np.random.SeedSequence,
    progress: bool,
) -> pd.DataFrame:
    rows, recipe = binning.index(codes), RECIPES["classic"]._replace(n_trees=protocol.n_trees)
    if y.min() == y.max():
        raise ValueError("y is the same for every patient of a training fold. Use fewer folds.")
    if y.dtype == bool:
        offset, noise = float(ndtri(y.mean())), None
    else:  # the prior must not depend on the pairing, or the real fits would differ from the null
        y = (y - y.mean()) / np.ptp(y)
        offset, noise = 0.0, float(y.var())
    prior = make_prior(recipe, rows.splittable.size, noise)
    problem = Problem(rows, y, offset, prior, recipe.n_trees, watched=np.arange(0))
    seeds, size = seed.spawn(protocol.n_fits + protocol.n_permutations), min(-(-TASK // y.size), 10)
    fits = [(k >= protocol.n_fits, seed) for k, seed in enumerate(seeds)]
    tasks = [(problem, protocol, fits[k : k + size]) for k in range(0, len(fits), size)]
    shares = np.vstack(run_tasks(inclusions, tasks, protocol.n_jobs, "Selecting", progress))
    verdict = protocol.judge(shares[: protocol.n_fits].mean(axis=0), shares[protocol.n_fits :])
    return pd.DataFrame(verdict, index=pd.Index(binning.names, name="predictor"))


def binned(
    X: Any, y: Any, protocol: Protocol, seed: np.random.SeedSequence
) -> tuple[Binning, Array, Array]:
    """Check the data. The outcome is boolean if it has two values, and else numbers."""
    if is_survival(y):
        raise TypeError(
            "Selection takes a binary or a continuous outcome, and y is a survival one."
        )
    checks.check_aligned(X=X, y=y)
    table, outcome = Table.of(X), np.asarray(as_column("y", y))
    checks.check_lengths(X=table.n_rows, y=outcome.size)
    checks.check_present("y", outcome)
    protocol.check(len(table.columns))
    values = sorted(pd.unique(outcome).tolist())
    check_classes(values)
    if len(values) == 2:
        outcome = outcome == values[1]
    elif isinstance(values[0], str):
        raise ValueError(f"y must have two classes, or be numbers; it has {checks.listed(values)}.")
    else:
        check_spread(outcome := as_numbers("y", outcome))
    return *Binning.learn(table, np.random.default_rng(seed.spawn(1)[0])), outcome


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
    `n_trees=20` trees. The null is one fit for each shuffle of the outcome, which is binary or
    continuous. The frame also has the `threshold` of the `rule` at `alpha=0.05`, a `p_value`
    that is never 0, its Benjamini–Hochberg `q_value`, and whether the predictor is `selected`.

    The rule is `"local"` (each predictor against its own null), `"global_max"` or `"global_se"`
    (which hold the chance of any false selection to alpha), or `"fdr"`.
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
    splitter = RepeatedStratifiedKFold if outcome.dtype == bool else RepeatedKFold
    folds = splitter(n_splits=n_folds, n_repeats=n_repeats, random_state=seed.generate_state(1)[0])
    with progress_bar(n_folds * n_repeats, "Selecting", "fold", protocol.progress) as advance:
        for train, _ in folds.split(outcome, outcome):
            runs.append(
                select(binning, codes.take(train, axis=1), outcome[train], protocol, seed, False)
            )
            advance(1)
    times = sum(run["selected"].astype(int) for run in runs)
    inclusion = sum(run["inclusion"] for run in runs) / len(runs)
    return pd.DataFrame(
        {"inclusion": inclusion, "times_selected": times, "selected": times >= least}
    )

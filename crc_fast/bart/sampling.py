"""Runs a fit's chains, for as long as was asked or until they settle."""

import copy
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from crc_fast._core.cautions import caution
from crc_fast._core.tasks import cluster, progress_bar, run_in_slices, run_tasks, thread_map
from crc_fast._kernels.bart.state import Chain, Journal
from crc_fast._kernels.compiler import Array
from crc_fast.bart.chain import Runner
from crc_fast.bart.diagnostics import Diagnostics
from crc_fast.bart.forest import TreeSum, pool
from crc_fast.bart.problems import Problem

Lengths = tuple[int, int, int]  # burn-in, draws, thinning

FIRST_ROUND = 1000  # sweeps of burn-in, and as many again over which draws are kept
HALVING_ROWS = (250_000, 1_000_000)  # each halves it: chains soon agree on so much data
DOUBLING_SHARES = (0.01, 0.005, 0.0025)  # each doubles it: a rare outcome takes short steps
MAX_SWEEPS = 16_000  # a chain


@dataclass(frozen=True)
class Schedule:
    """The lengths of a run. None leaves a length to the sampler."""

    n_chains: int
    n_draws: int
    n_burn: int | None
    thin: int | None

    def rounds(self, n_rows: int, rarest: float) -> Iterator[tuple[int, int]]:
        """Yield (n_burn, thin). Each round takes all before it as burn-in, and doubles the run."""
        if self.n_burn is not None:
            yield self.n_burn, self.thin or 1
            return
        n_burn = FIRST_ROUND >> sum(n_rows >= rows for rows in HALVING_ROWS)
        n_burn <<= sum(rarest < share for share in DOUBLING_SHARES)
        while True:
            thin = self.thin or max(1, n_burn // self.n_draws)
            yield n_burn, thin
            n_burn = max(2 * n_burn, n_burn + thin * self.n_draws)
            if n_burn >= MAX_SWEEPS:
                return


class Posterior(NamedTuple):
    forests: list[TreeSum]  # one a problem
    baselines: list[Array]  # by problem, strata × draws
    uses: Array  # by variable, its splits in all draws
    noise_variances: Array  # by draw
    diagnostics: Diagnostics


def sample(
    problems: Sequence[Problem],
    schedule: Schedule,
    seed: np.random.SeedSequence,
    threads: int,
    progress: bool,
) -> Posterior:
    """Sample the problems side by side."""
    groups = [[Runner(p, s) for s in seed.spawn(schedule.n_chains)] for p in problems]
    runners, done = [runner for group in groups for runner in group], 0
    rarest = min(problem.rarer_share for problem in problems)
    for n_burn, thin in schedule.rounds(problems[0].rows.n_rows, rarest):
        lengths, sweeps = (n_burn - done, schedule.n_draws, thin), n_burn + thin * schedule.n_draws
        if cluster() is not None:
            run_afar(problems, groups, lengths, progress)
        else:
            with progress_bar((sweeps - done) * len(runners), "BART", "sweep", progress) as advance:
                run_in_slices([runner.run(*lengths) for runner in runners], threads, advance)
        done = sweeps
        trace = np.concatenate([np.stack([r.trace() for r in group], axis=1) for group in groups])
        diagnostics = Diagnostics(trace, acceptance_rates(runners), n_burn, thin)
        if schedule.n_burn is not None or diagnostics.settled:
            break
    else:
        caution(
            f"The chains had not settled at the cap of {done:,} sweeps each (R-hat "
            f"{diagnostics.r_hat:.2f}, chain error {diagnostics.chain_error:.0%}). Predictions "
            "pool them all. To steady them, raise n_chains, or set a longer n_burn and thin.",
            ConvergenceWarning,
            topic="unsettled chains",
            stacklevel=4,
        )
    return Posterior(
        forests=[TreeSum(pool([*thread_map(Runner.draws, group, threads)])) for group in groups],
        baselines=[
            np.vstack([r.journal.baselines + r.problem.offset for r in group]).T for group in groups
        ],
        uses=np.sum([runner.journal.uses for runner in runners], axis=0),
        noise_variances=np.concatenate([runner.journal.noise_variances for runner in groups[0]]),
        diagnostics=diagnostics,
    )


def run_afar(
    problems: Sequence[Problem], groups: list[list[Runner]], lengths: Lengths, progress: bool
) -> None:
    """Run each chain's round as a task on the cluster."""
    tasks = [(problems, k, r.chain, lengths) for k, group in enumerate(groups) for r in group]
    results = run_tasks(run_round, tasks, None, "BART", progress)
    for runner, result in zip(itertools.chain(*groups), results, strict=True):
        runner.chain, runner.journal = result


def run_round(
    problems: Sequence[Problem], k: int, chain: Chain, lengths: Lengths
) -> tuple[Chain, Journal]:
    runner = Runner(problems[k], copy.deepcopy(chain))  # a task may be run again
    for _ in runner.run(*lengths):
        pass
    return runner.chain, runner.journal


def acceptance_rates(runners: Sequence[Runner]) -> dict[str, float]:
    accepted, proposed = (sum(r.status[key] for r in runners) for key in ("accepted", "proposed"))
    rates = accepted / np.maximum(proposed, 1)
    return dict(zip(("grow", "prune", "change"), rates.tolist(), strict=True))

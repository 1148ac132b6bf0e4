"""Owns one chain's memory: starts it, gives it room, and keeps its residuals on a good scale."""

import math
from collections.abc import Iterator

import numpy as np

from crc_fast._core.tasks import stop_if_abandoned
from crc_fast._kernels.bart import state
from crc_fast._kernels.bart.compact import compact_splits, merge_terms
from crc_fast._kernels.bart.latents import PROBIT_UNIT
from crc_fast._kernels.bart.parameters import coarsest_unit, reach
from crc_fast._kernels.bart.residuals import add_trees
from crc_fast._kernels.bart.row_sets import as_row_set, empty_row_sets
from crc_fast._kernels.bart.sweep import run_sweeps
from crc_fast._kernels.compiler import Array, Record, aligned_zeros
from crc_fast._kernels.normal import MOST_LANES
from crc_fast._kernels.random import new_stream
from crc_fast.bart.forest import probit
from crc_fast.bart.problems import LEFT_OUT, Problem

SLICE = 1.5e9  # rows × trees × sweeps between returns to Python: a fraction of a second
TREE_COST = 1500  # the rows that take as long as a tree's own bookkeeping


def new_chain(problem: Problem, seed: np.random.SeedSequence) -> state.Chain:
    """Every tree starts as one leaf of value 0."""
    n_rows, n_trees, variables = problem.rows.n_rows, problem.n_trees, problem.rows.variables
    strata, n_strata = problem.strata, 0 if problem.strata is None else np.size(problem.offset)
    counted = np.ones(n_rows, bool) if strata is None else strata != LEFT_OUT
    n_sets = 1 + n_trees + n_strata
    row_sets = empty_row_sets(n_sets + 7 * n_trees + 1, n_rows)  # unused pages are never allotted
    row_sets[: n_trees + 1] = as_row_set(counted)
    trees = np.zeros((n_trees, state.MAX_LEAVES), state.LEAF)
    roots, baselines = trees[:, 0], np.zeros(n_strata, state.LEAF)
    roots["node"], roots["rows"] = state.ROOT, 1 + np.arange(n_trees)
    roots["count"], baselines["rows"] = problem.count(counted), np.arange(1 + n_trees, n_sets)
    for k, stratum in enumerate(baselines):
        members = np.asarray(strata == k)
        row_sets[stratum["rows"]], stratum["count"] = as_row_set(members), problem.count(members)
    status = np.zeros(1, state.STATUS)
    status["unit"], status["n_splits"] = PROBIT_UNIT, 1
    status["n_free"] = len(row_sets) - n_sets
    for name in ("noise_variance", "leaf_variance", "concentration"):
        status[name] = getattr(problem.prior, name)
    length, weights, latents = 8 * row_sets.shape[1], None, np.zeros(0, np.int32)
    residuals = aligned_zeros((length,), np.int16)
    if problem.y.dtype == bool:
        offsets = np.rint(np.divide(problem.offset, PROBIT_UNIT)).astype(np.int16)
        # A chain may go on on another kind of processor.
        latents = aligned_zeros((n_rows + -n_rows % MOST_LANES,), np.int32)
        latents[:n_rows] = (2 * problem.y.view(np.int8) - 1) * counted
        residuals[:n_rows] = (
            latents[:n_rows] - (offsets if strata is None else offsets[strata])
        ) * counted
        if problem.weights is not None:
            weights = grown(problem.weights, length)
            residuals, latents = (
                grown(residuals * weights, length),
                latents * weights[: latents.size],
            )
    else:
        status["noise_variance"] = max(problem.y.var(), problem.prior.noise_variance)
        status["off_scale"] = True
    subset_words = (variables["n_codes"][variables["unordered"]].max(initial=-1) + 64) // 64
    return state.Chain(
        status=status,
        stream=new_stream(seed),
        trees=trees,
        n_leaves=np.ones(n_trees, np.int64),
        splits=np.zeros(1024 * n_trees, state.SPLIT),
        subsets=np.zeros((1024 * n_trees, subset_words), np.uint64),
        row_sets=row_sets,
        free=np.arange(len(row_sets))[::-1].copy(),
        residuals=residuals,
        latents=latents,
        weights=weights,
        strata=baselines,
        debts=np.zeros(state.MAX_LEAVES + 1, state.DEBT),
        uses=np.zeros(len(variables), np.int64),
        ballots=np.zeros(n_trees * state.MAX_LEAVES, np.int32),
    )


def grown(array: Array, length: int) -> Array:
    larger = aligned_zeros((length, *array.shape[1:]), array.dtype)
    larger[: len(array)] = array
    return larger


class Runner:
    """Runs one chain, and holds the draws of its latest run."""

    journal: state.Journal

    def __init__(self, problem: Problem, start: np.random.SeedSequence | state.Chain) -> None:
        self.problem = problem
        self.chain = start if isinstance(start, state.Chain) else new_chain(problem, start)

    @property
    def status(self) -> Record:
        return self.chain.status[0]

    def run(self, n_burn: int, n_draws: int, thin: int, keep: bool = True) -> Iterator[int]:
        """Go on from where the chain stands, a slice at a time. Yield each slice's sweeps."""
        problem, start = self.problem, int(self.status["sweeps"])
        n_terms = 2 * problem.n_trees * n_draws * keep
        self.journal = state.Journal(
            first=start + n_burn + thin,
            thin=thin,
            starts=np.zeros(n_draws + 1, np.int64),
            nodes=np.zeros(n_terms, np.uint32),
            values=np.zeros(n_terms, np.float32),
            intercepts=np.zeros(n_draws),
            baselines=np.zeros((n_draws, self.chain.strata.size), np.float32),
            noise_variances=np.zeros(n_draws),
            uses=np.zeros_like(self.chain.uses),
            watched=problem.watched,
            trace=np.zeros((n_draws, problem.watched.size), np.float32),
        )
        self.status["proposed"] = self.status["accepted"] = 0
        end = start + n_burn + n_draws * thin
        stride = math.ceil(SLICE / (problem.n_trees + 10) / (problem.cost + TREE_COST))
        warm = start if problem.warm_up is None else start + n_burn // 4
        while start < end:
            stop_if_abandoned()
            self.make_room()
            if self.status["off_scale"]:
                self.rescale()
            prior, stop = (problem.warm_up, warm) if start < warm else (problem.prior, end)
            run_sweeps(self.chain, problem.rows, prior, self.journal, min(start + stride, stop))
            done = int(self.status["sweeps"]) - start
            start += done
            yield done

    def make_room(self) -> None:
        """See that the next sweep can grow every tree."""
        chain, journal, n_trees = self.chain, self.journal, self.problem.n_trees
        if (n_free := self.status["n_free"]) < n_trees:
            old = len(chain.row_sets)
            new = old + max(n_trees, old // 4)
            free = np.concatenate([np.arange(old, new)[::-1], chain.free])
            self.chain = chain._replace(row_sets=grown(chain.row_sets, new), free=free)
            self.status["n_free"] = n_free + new - old
        if self.status["n_splits"] + n_trees > len(chain.splits):
            self.compact()
            length = max(len(chain.splits), 2 * (self.status["n_splits"] + n_trees))
            splits, subsets = grown(chain.splits, length), grown(chain.subsets, length)
            self.chain = self.chain._replace(splits=splits, subsets=subsets)
        needed = journal.starts.max() + self.status["n_ballots"] + n_trees
        if needed > journal.nodes.size > 0:
            nodes, values = grown(journal.nodes, 2 * needed), grown(journal.values, 2 * needed)
            self.journal = journal._replace(nodes=nodes, values=values)

    def compact(self) -> None:
        """Forget the splits that are in no tree and no draw."""
        chain, journal, used = self.chain, self.journal, self.status["n_splits"]
        alive = np.arange(state.MAX_LEAVES) < chain.n_leaves[:, None]
        leaves, terms = chain.trees["node"][alive], journal.nodes[: journal.starts.max()]
        used = compact_splits(chain.splits[:used], chain.subsets[:used], (leaves, terms))
        self.status["n_splits"], chain.trees["node"][alive] = used, leaves

    def rescale(self) -> None:
        """Give a regression the unit that its noise calls for, and lanes that hold its tails."""
        chain, n_rows, noise = self.chain, self.problem.rows.n_rows, self.status["noise_variance"]
        unit = coarsest_unit(noise, n_rows) / 1.5  # so that the noise can fall for a while
        chain.trees["value"] = np.rint(chain.trees["value"] * (self.status["unit"] / unit))
        fit = np.zeros(chain.residuals.size, np.int64)
        add_trees(chain.trees, chain.n_leaves, chain.row_sets, fit)
        exact = np.rint((self.problem.y - self.problem.offset) / unit) - fit[:n_rows]
        narrow = 1.2 * reach(np.abs(exact).max() * unit, noise) < unit * np.iinfo(np.int16).max
        residuals = aligned_zeros(chain.residuals.shape, np.int16 if narrow else np.int32)
        residuals[:n_rows] = exact
        self.status["unit"], self.status["total"] = unit, exact.sum()
        self.status["off_scale"] = False
        self.chain = chain._replace(residuals=residuals)

    def trace(self) -> Array:
        """The watched rows' predictions in the latest run: rows × draws."""
        y, fits = self.problem.y, self.journal.trace.T.copy()
        return probit(fits) if y.dtype == bool else fits + y[self.problem.watched, None]

    def draws(self) -> state.Forest:
        """Compact the latest run's draws, and give views of them."""
        self.compact()
        chain, journal, n_splits = self.chain, self.journal, self.status["n_splits"]
        merge_terms(
            chain.splits,
            journal.starts,
            journal.nodes,
            journal.values,
            np.full(2 * n_splits, -1, np.int32),
        )
        n_terms = journal.starts[-1]
        return state.Forest(
            splits=chain.splits[:n_splits],
            subsets=chain.subsets[:n_splits],
            starts=journal.starts,
            nodes=journal.nodes[:n_terms],
            values=journal.values[:n_terms],
            intercepts=journal.intercepts + (0 if chain.strata.size else self.problem.offset),
        )

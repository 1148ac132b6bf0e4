"""What a chain is made of.

Every split that a chain accepts is appended to one table. Split s has the children 2s and 2s + 1,
so a node's number gives its whole path, and a tree is no more than its leaves, from left to right.
Leaf values and residuals are whole multiples of a small unit, which makes their sums exact.
"""

from typing import NamedTuple

from numpy import bool_, float64, int16, int32, int64, uint32

from crc_fast._kernels.compiler import Array, record

ROOT = 1  # the node; split 0 is a placeholder
EVERYONE = 0  # the row set
MAX_LEAVES = 63
GROW, PRUNE, CHANGE = range(3)

SPLIT = record(
    parent=int32,  # the node that is split
    variable=uint32,
    low=int16,  # codes from `low` to `high` go left…
    high=int16,
    unordered=bool_,  # …or those in the split's subset
    n_left=int32,  # training rows
    n_right=int32,
)

LEAF = record(
    node=uint32,
    depth=int32,
    rows=uint32,  # which of the chain's row sets
    count=int32,  # of patients
    value=int64,
    total=int64,  # of its rows' residuals without this tree; holds during the tree's update
)

DEBT = record(rows=int64, delta=int64)  # a change that these rows' residuals have yet to get

STATUS = record(
    sweeps=int64,
    unit=float64,  # what one step of a residual is worth
    noise_variance=float64,
    leaf_variance=float64,
    concentration=float64,  # of the Dirichlet prior on the variables' shares of the splits
    total=int64,  # of the residuals
    shift=int64,  # owed to every residual
    off_scale=bool_,  # the residuals need another unit, or wider lanes
    n_debts=int64,
    n_free=int64,
    n_splits=int64,
    n_ballots=int64,
    proposed=(int64, 3),  # by move
    accepted=(int64, 3),
)


class Chain(NamedTuple):
    """The state of one Markov chain."""

    status: Array  # one STATUS
    stream: Array  # one random stream
    trees: Array  # LEAF, by tree and position
    n_leaves: Array  # by tree
    splits: Array  # SPLIT
    subsets: Array  # by split, a bit for each level that goes left
    row_sets: Array  # a pool, from which each leaf has one
    free: Array  # a stack of the row sets that no leaf has
    residuals: Array  # by row: 16 bits, or 32 where the tails need them
    latents: Array  # by row, for a probit: positive for a case, negative for a control, else 0
    weights: Array | None  # by row, its patients; the two above are then their 64-bit totals
    strata: Array  # LEAF: fixed sets of rows, each with an intercept of its own; often none
    debts: Array  # DEBT
    uses: Array  # by variable, the splits now on it
    ballots: Array  # the variable of each of those splits, in no order


class Prior(NamedTuple):
    """Variances have scaled inverse χ² priors; infinite degrees of freedom fix them."""

    split_odds: Array  # by depth, the prior odds of a node with two leaves against a leaf
    leaf_variance: float
    leaf_degrees: float
    noise_variance: float
    noise_degrees: float
    concentration: float  # where it starts; infinite for uniform choice among the variables
    noise_adapts: bool = False  # σ is then half-t, and can be as small as the data say


class Journal(NamedTuple):
    """The draws that a chain keeps. Each is an intercept plus a value for each of some nodes.

    One with no room for nodes keeps only the `uses`.
    """

    first: int  # the sweep that gives the first draw
    thin: int
    starts: Array  # by draw, where its terms begin
    nodes: Array  # by term
    values: Array  # by term
    intercepts: Array  # by draw
    baselines: Array  # by draw and stratum
    noise_variances: Array  # by draw
    uses: Array  # by variable, its splits in all draws
    watched: Array  # some rows…
    trace: Array  # …and by draw, their fit; for a regression, less their outcome


class Forest(NamedTuple):
    """The draws of all chains, with the splits that they use. It is all that predicts."""

    splits: Array
    subsets: Array
    starts: Array
    nodes: Array
    values: Array
    intercepts: Array


class Plan(NamedTuple):
    """When to evaluate each split of a forest, and where to hold the result meanwhile."""

    ready: Array  # by draw, how many splits it needs evaluated
    places: Array  # by split
    terms: Array  # by term, where its node lies
    n_places: int

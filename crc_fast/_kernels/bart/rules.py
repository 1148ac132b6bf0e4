"""Proposes the rule of a split.

A new rule is drawn from its prior, and a nudge is symmetric and keeps the prior probability, so
neither appears in an acceptance ratio.
"""

import math

from numpy import uint64

from crc_fast._kernels.bart.index import GAP, RowIndex
from crc_fast._kernels.bart.state import Chain
from crc_fast._kernels.compiler import Array, Record, step
from crc_fast._kernels.random import below, random_bits, uniform

GAP_RULE = 0.1  # the prior probability of "is it missing?", for an ordered variable with gaps
NO_VARIABLE = -1


@step
def draw_variable(chain: Chain, index: RowIndex, replaced: int) -> int:
    """Draw a variable given those of all other splits, that is, all but one on `replaced`.

    The Dirichlet prior on the variables' shares (Linero 2018), integrated out, is a Pólya urn:
    either copy another split's variable or choose uniformly.
    """
    status, stream = chain.status[0], chain.stream[0]
    alpha, others = status.concentration, status.n_ballots - (replaced != NO_VARIABLE)
    if math.isinf(alpha) or uniform(stream) * (alpha + others) >= others:
        return index.splittable[below(stream, index.splittable.size)]
    while True:
        variable = chain.ballots[below(stream, status.n_ballots)]
        if variable != replaced or below(stream, chain.uses[variable]) > 0:
            return variable


@step
def draw_rule(stream: Record, variable: Record, split: Record, subset: Array) -> None:
    """Uniform over subsets of levels, or over cuts and over the side that gaps take."""
    split.unordered, split.low, split.high = variable.unordered, GAP, GAP
    for word in range(subset.size):
        bits = min(variable.n_codes + 1 - 64 * word, 64) if variable.unordered else 0
        subset[word] = random_bits(stream) >> uint64(64 - bits) if bits > 0 else uint64(0)
    if variable.unordered:
        subset[0] &= ~uint64(not variable.has_gaps)
    elif not variable.has_gaps:
        split.low, split.high = 1, 1 + below(stream, variable.n_codes - 1)
    elif variable.n_codes > 1 and uniform(stream) >= GAP_RULE:
        split.low, split.high = below(stream, 2), 1 + below(stream, variable.n_codes - 1)


@step
def nudge_rule(stream: Record, variable: Record, split: Record, subset: Array) -> bool:
    """Move one level or the gaps across, or shift the cut. Say whether that gives a rule."""
    if split.unordered:
        code = variable.n_codes - below(stream, variable.n_codes + variable.has_gaps)
        subset[code >> 6] ^= uint64(1) << uint64(code & 63)
        return True
    if split.high == GAP:
        return False
    if variable.has_gaps and below(stream, 4) == 0:
        split.low ^= 1
        return True
    reach = 1 + (variable.n_codes >> 2 + below(stream, 6))
    split.high += (1 + below(stream, reach)) * (2 * below(stream, 2) - 1)
    return 0 < split.high < variable.n_codes


@step
def count_use(chain: Chain, variable: int) -> None:
    status = chain.status[0]
    chain.uses[variable] += 1
    chain.ballots[status.n_ballots] = variable
    status.n_ballots += 1


@step
def discount_use(chain: Chain, variable: int) -> None:
    status = chain.status[0]
    chain.uses[variable] -= 1
    status.n_ballots -= 1
    if math.isinf(status.concentration):  # the urn is never drawn from
        return
    at = status.n_ballots
    while chain.ballots[at] != variable:
        at -= 1
    chain.ballots[at] = chain.ballots[status.n_ballots]

"""Draws the traces of a BART model's chains."""

import numpy as np

from crc_fast.bart.diagnostics import Diagnostics
from crc_fast.plot import parts, style
from crc_fast.plot.style import Axes


def traces(diagnostics: Diagnostics, *, row: int | None = None, ax: Axes | None = None) -> Axes:
    """Each chain's draws of the mean watched prediction, or of the one numbered `row`."""
    parts.expect(diagnostics, Diagnostics, "a BART model's diagnostics_")
    trace = diagnostics.trace
    if not len(trace):
        raise ValueError("A saved model keeps no traces. Draw them from the model as it is fitted.")
    if row is not None and row not in range(len(trace)):
        raise ValueError(f"row must be from 0 to {len(trace) - 1}; got {row!r}.")
    chains = trace.mean(axis=0) if row is None else trace[row]
    ax, lines = style.axes(ax, (6.4, 3.2)), []
    for k, chain in enumerate(chains):
        lines += ax.plot(np.arange(chain.size) + 1, chain, linewidth=0.7, **style.line(k))
    ax.set(xlabel="Draw", ylabel="Mean prediction" if row is None else f"Prediction {row}")
    ax.margins(x=0.01)
    labels = [f"Chain {k + 1}" for k in range(len(lines))]
    style.legend(ax, lines, labels, loc="upper left", bbox_to_anchor=(1, 1))
    return ax

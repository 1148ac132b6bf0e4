"""The bootstrap that every measure shares. A replicate is a count for each cell."""

import math
from collections.abc import Callable
from itertools import pairwise

import numpy as np

from crc_fast._core.tasks import progress_bar, thread_map
from crc_fast._kernels.compiler import Array, aligned_zeros
from crc_fast._kernels.metrics.resample import LANES, poisson_steps, resample
from crc_fast._kernels.random import new_stream
from crc_fast.metrics.censoring import Batch
from crc_fast.metrics.cohort import Cohort

CROWDED = 300  # patients a cell, from which one binomial draw a cell is quicker than one a patient
TASK = 100_000  # cells × batches
FEW_CELLS = 3000  # below this, threads would mostly wait for the interpreter


class Stratum:
    """Cells whose total count is the same in every replicate."""

    def __init__(self, counts: Array) -> None:
        self.counts, self.size = counts.astype(np.int64), int(counts.sum())
        self.crowded = self.size > CROWDED * counts.size
        if not self.crowded:
            self.cells = np.repeat(np.arange(counts.size, dtype=np.uint32), self.counts)
            self.steps = poisson_steps(self.size)

    def draw(self, rng: np.random.Generator, stream: Array, out: Array) -> None:
        if self.crowded:
            out.T[:] = rng.multinomial(self.size, self.counts / self.size, LANES)
        else:
            resample(stream, self.counts, self.cells, self.steps, out)


class Resampler:
    """Draws patients, patients within each class, or whole clusters. The cohort is collapsed."""

    def __init__(self, cohort: Cohort, stratify: bool) -> None:
        self.cohort = cohort
        units = cohort.counts if cohort.clusters is None else np.ones(cohort.clusters.max() + 1)
        self.edges = [0, *([int((~cohort.case).sum())] if stratify else []), units.size]
        self.strata = [Stratum(units[start:stop]) for start, stop in pairwise(self.edges)]
        # A count whose mean is 64 exceeds 255 with a probability of 1e-70.
        self.dtype = (
            np.uint8 if units.max() <= 64 else np.int32 if units.sum() < 2**31 else np.int64
        )

    def draw(self, rng: np.random.Generator, stream: Array, out: Array) -> Batch:
        for stratum, (start, stop) in zip(self.strata, pairwise(self.edges), strict=True):
            stratum.draw(rng, stream, out[start:stop])
        if self.cohort.clusters is None:
            return Batch(out)
        return Batch(out[self.cohort.clusters] * self.cohort.counts[:, None].astype(np.float32))

    def replicates(
        self,
        statistics: Callable[[Batch], Array],
        n_boot: int,
        seed: np.random.SeedSequence,
        threads: int,
        progress: bool,
    ) -> Array:
        """Statistics × replicates. A replicate in which one is undefined (NaN) is drawn again."""
        per_task = min(max(TASK // self.cohort.counts.size, 2), math.ceil(n_boot / LANES))

        threads = threads if self.cohort.counts.size >= FEW_CELLS else 1

        def task(seed: np.random.SeedSequence) -> Array:
            rng, stream = np.random.default_rng(seed), new_stream(seed.spawn(1)[0])
            out = aligned_zeros((self.edges[-1], LANES), self.dtype)
            values = np.hstack([statistics(self.draw(rng, stream, out)) for _ in range(per_task)])
            return values[:, ~np.isnan(values).any(axis=0)]

        kept, n_kept, n_drawn = [], 0, 0
        with progress_bar(n_boot, "Bootstrap", "replicate", progress) as advance:
            while n_kept < n_boot:
                if n_drawn > 10 * n_boot + 1000:
                    raise ValueError(
                        "The measure is undefined in most replicates: too few patients."
                    )
                seeds = seed.spawn(math.ceil((n_boot - n_kept) / (per_task * LANES)))
                for values in thread_map(task, seeds, threads):
                    kept.append(values)
                    advance(min(values.shape[1], n_boot - n_kept))
                    n_kept, n_drawn = n_kept + values.shape[1], n_drawn + per_task * LANES
        return np.hstack(kept)[:, :n_boot]

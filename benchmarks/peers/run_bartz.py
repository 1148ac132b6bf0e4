"""As dbarts.R, for one chain. The figures are those of a second run, which does not compile."""

import sys
import time

import bartz
import jax
import numpy as np
from scipy.special import ndtri

n_trees, n_burn, n_draws, _ = map(int, sys.argv[1:])
y = np.fromfile("y").astype(np.float32)
X = np.fromfile("X").reshape(-1, y.size)
fresh = np.fromfile("fresh").reshape(len(X), -1)
options = {"num_trees": n_trees, "n_burn": n_burn, "n_save": n_draws, "num_chains": None}
options |= {"outcome_type": "binary", "offset": float(ndtri(y.mean())), "printevery": None}
for _ in range(2):
    start = time.perf_counter()
    model = jax.block_until_ready(bartz.Bart(X, y, **options))
    fitted = time.perf_counter()
    draws = np.asarray(model.predict(fresh, kind="latent_samples"))
    times = [fitted - start, time.perf_counter() - fitted]
np.concatenate([times, draws.T.ravel()]).tofile("out")

"""As metrics.R, for the Python peers. The arguments are the job, replicates, and the package."""

import importlib
import sys
from time import perf_counter

import numpy as np

job, replicates, package = sys.argv[1], int(sys.argv[2]), sys.argv[3]
peer = importlib.import_module("sksurv.metrics" if package == "sksurv" else package)
time, event, score = np.fromfile("time"), np.fromfile("event") == 1, np.fromfile("score")
if package == "sksurv":  # which fails when the last patient is censored, however late
    time, event = time.clip(max=61), event & (time < 61)
y = np.rec.fromarrays([event, time])
rng, rounds = np.random.default_rng(0), max(1, 100_000 // time.size, replicates)


def measure(rows):
    if package == "rapidstats":
        return peer.metrics.roc_auc(event[rows], score[rows])
    if package == "survival":
        return peer.concordance(peer.Surv(time[rows], event[rows].astype(int)), scores=score[rows])
    if job == "auc at 60":
        return peer.cumulative_dynamic_auc(y[rows], y[rows], score[rows], 60)
    if job == "brier at 60":
        return peer.brier_score(y[rows], y[rows], 1 - score[rows], 60)
    return peer.concordance_index_ipcw(y[rows], y[rows], score[rows], 60)


def run(rounds):
    if package == "rapidstats" and replicates:
        return peer.Bootstrap(rounds, seed=0).roc_auc(event, score)
    return [
        measure(rng.integers(time.size, size=time.size) if replicates else slice(None))
        for _ in range(rounds)
    ]


measure(slice(1000))
start = perf_counter()
run(rounds)
np.array([(perf_counter() - start) / rounds]).tofile("out")

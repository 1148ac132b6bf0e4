"""No package has EACCD, so this assembles it from the fastest public parts, on whole months.

It has NumPy tables, the Rust PAM of kmedoids, SciPy's complete linkage, and the Rust survival
package's C-index for 1 to 30 groups. It writes the seconds, from a frame of text.
"""

from time import perf_counter

import kmedoids
import numpy as np
import pandas as pd
import survival
from scipy.cluster.hierarchy import cut_tree, linkage
from scipy.spatial.distance import squareform

time, event = np.fromfile("time").astype(int), np.fromfile("event").astype(int)
frame = pd.DataFrame(np.fromfile("factors").reshape(-1, time.size).T.astype(int).astype(str))

start = perf_counter()
cells = frame.groupby(list(frame)).ngroup().to_numpy()
large = np.bincount(cells) >= 100
kept, size = large[cells], large.sum()
time, event, cells = time[kept], event[kept], (large.cumsum() - 1)[cells[kept]]
table = np.zeros((size, time.max() + 1, 2))
np.add.at(table, (cells, time, event), 1)
at_risk = table.sum(axis=2)[:, ::-1].cumsum(axis=1)[:, ::-1]
wins = table[:, :, 1] @ at_risk.T / np.outer(at_risk[:, 0], at_risk[:, 0])
initial, parted = np.abs(wins - wins.T), 1 - np.eye(size)
for k in range(1, size):
    labels = kmedoids.fastpam1(initial, k, init="build").labels
    parted += labels[:, None] != labels
for groups in cut_tree(linkage(squareform(parted / size), "complete"), range(1, 31)).T:
    rates = np.bincount(groups, table[:, :, 1].sum(axis=1)) / np.bincount(groups, at_risk[:, 0])
    survival.concordance(survival.Surv(time, event), scores=rates[groups][cells])
np.array([perf_counter() - start]).tofile("out")

"""Runs peers and fresh processes, and formats what was measured."""

import functools
import os
import shutil
import subprocess
import sys
import tempfile
import time
import tracemalloc
from pathlib import Path

import numpy as np

PEERS = Path(__file__).parent / "peers"
R, PYTHON = os.environ.get("RSCRIPT", "Rscript"), os.environ.get("PEERS_PYTHON", sys.executable)


@functools.cache
def installed(script, package):
    check = (
        [R, "-e", f"library({package})"]
        if script.endswith(".R")
        else [PYTHON, "-c", f"import {package}"]
    )
    return (
        bool(shutil.which(check[0])) and not subprocess.run(check, capture_output=True).returncode
    )


def one_core():
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})


def run_peer(script, package, arguments, **inputs):
    """Run a script on one core, in a folder of flat float64 files. Return its `out`, or None."""
    if not installed(script, package):
        return None
    with tempfile.TemporaryDirectory() as folder:
        for name, values in inputs.items():
            np.asarray(values, float).T.tofile(Path(folder, name))
        command = [R if script.endswith(".R") else PYTHON, PEERS / script, *map(str, arguments)]
        subprocess.run(command, cwd=folder, check=True, preexec_fn=one_core)
        return np.fromfile(Path(folder, "out"))


def in_new_process(code, **environment):
    """The numbers that some code prints."""
    printed = subprocess.check_output([sys.executable, "-c", code], env=os.environ | environment)
    return [float(word) for word in printed.split()]


def seconds(call, rounds=1):
    times = []
    for _ in range(rounds):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return float(np.median(times))


def peak_memory(call):
    """The most that a call has allocated at once, whether or not it touches it all."""
    tracemalloc.start()
    try:
        call()
        return f"{tracemalloc.get_traced_memory()[1] / 1e6:,.0f} MB"
    finally:
        tracemalloc.stop()


def duration(time):
    value, unit = (time, "s") if time >= 0.9995 else (1e3 * time, "ms")
    return f"{value:,.0f} {unit}" if value >= 100 else f"{value:.3g} {unit}"


def versus(ours, peers):
    """Columns that set our time beside the fastest of the peers'."""
    if not peers:
        return {"Ours": duration(ours)}
    name = min(peers, key=peers.get)
    ratio = peers[name] / ours
    return {
        "Ours": duration(ours),
        "Fastest peer": f"{duration(peers[name])} ({name})",
        "Ratio": f"**{ratio:,.{int(ratio < 100)}f}×**",
    }


def rms(a, b):
    return float(np.sqrt(np.mean((a - b) ** 2)))

"""What each command of `crc-fast` does."""

import inspect
import os
import shutil
import sys
import textwrap
from collections.abc import Callable
from pathlib import Path
from typing import Any

import crc_fast as cf

READING = ("sheet", "header", "sep", "decimal", "dayfirst", "encoding", "missing", "text", "pad")
# Options that only some studies take.
OWN = (
    *("stage", "n_groups", "min_size", "thresholds", "cuts"),
    *("counts", "targets", "mirna_counts", "genes", "samples"),
)


def reading_options(options: dict[str, Any]) -> dict[str, Any]:
    return {name: options.pop(name) for name in READING if name in options}


def output_folder(out: str) -> Path:
    """Fail now, and not after the work."""
    folder = Path(out).expanduser().absolute()
    nearest = next(path for path in [folder, *folder.parents] if path.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise ValueError(f"Cannot write to {out}: {nearest} is a file, or read-only.")
    return folder


def announce(step: str) -> None:
    """In a terminal, for the steps that have no progress bar."""
    if sys.stderr.isatty():
        print(f"{step}...", file=sys.stderr)


def run(study: str, file: str, out: str, **options: Any) -> None:
    announce(f"Running {study}")
    recipe, folder = getattr(cf.studies, study.replace("-", "_")), output_folder(out)
    parameters = inspect.signature(recipe).parameters
    for name in OWN:
        if name in options and name not in parameters:
            raise ValueError(f"{study} takes no --{name.replace('_', '-')}.")
        if (
            name in parameters
            and name not in options
            and parameters[name].default is inspect.Parameter.empty
        ):
            raise ValueError(f"{study} needs --{name}.")
    reading, checkpoint = reading_options(options), folder / ".checkpoint"
    report = recipe(file, reading=reading, checkpoint=checkpoint, **options)
    announce("Drawing the report")
    report.write(folder)
    shutil.rmtree(checkpoint, ignore_errors=True)
    print(
        textwrap.fill(report.finding, 100), f"\nThe report is {Path(out, 'report.html')}.", sep="\n"
    )


def predict(model: str, file: str, **options: Any) -> None:
    from crc_fast.report.cells import to_csv
    from crc_fast.studies.guards import identifiers_of
    from crc_fast.validation.predictions import Scorer

    reading, unknown = reading_options(options), options.pop("unknown", ())
    scorer = Scorer.of(cf.load(model), **options)
    if not scorer.named:
        raise ValueError("This model has no names to find its columns by. Fit it to a frame.")
    needed = [str(p.name) for p in scorer.predictors if p.name not in unknown]
    patients = cf.read_cohort(file, needed=needed, **reading)
    table = scorer.table(patients, unknown).reset_index(drop=True)
    if "risk" in table and scorer.horizon is None and scorer.case != 1:
        print(f"crc-fast: the risk is the chance of {scorer.case!r}.", file=sys.stderr)
    table = table if "mean" in table else table.round(6)
    names = identifiers_of(patients)
    key = "patient" if "patient" in names else next(iter(names), "row")
    table.insert(0, key, patients[key].convert_dtypes().array if names else table.index + 1)
    sys.stdout.write(to_csv(table, "\n"))


def serve(model: str, **options: Any) -> None:
    from crc_fast.calculator import serve

    serve(cf.load(model), **options)


def demo(out: str) -> None:
    from crc_fast.demo import run_demo

    run_demo(output_folder(out))


def compile_all() -> None:
    print("Compiling, unless that has been done...", flush=True)
    cf.precompile()


COMMANDS: dict[str, Callable[..., None]] = {
    "run": run,
    "predict": predict,
    "serve": serve,
    "demo": demo,
    "compile": compile_all,
}

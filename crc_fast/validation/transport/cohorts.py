"""Sets a new cohort beside the one that a model was trained on."""

from collections.abc import Collection, Hashable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from crc_fast._core.binning import Predictor, quartiles_of
from crc_fast._core.checks import listed
from crc_fast._core.columns import Levels, as_numbers
from crc_fast._core.outcomes import is_survival, read_survival
from crc_fast._core.profile import Profile, tally
from crc_fast._core.table import Table
from crc_fast._kernels.compiler import Array

FOLD = 10  # a region has little support if it is this many times as common as in training,
LEAST = 5  # and holds this many new patients
MIDDLE, ABSENT = "median (quartiles)", "not recorded"
OTHER_UNIT, MISLABELLED = 6, 20  # ratios of follow-up; the second is for units that are stated


def profile_of(model: Any) -> Profile | None:
    """That of the columns which the model itself takes, so of a pipeline's first step."""
    if hasattr(model, "best_estimator_"):
        return profile_of(model.best_estimator_)
    return profile_of(model[0]) if hasattr(model, "steps") else getattr(model, "training_", None)


def check_follow_up(quartiles: Array | None, trained: str | None, y: Array) -> None:
    time, _, unit = read_survival(y)
    if unit and trained and unit != trained:
        raise ValueError(
            f"The model was trained on times in {trained}, and these are in {unit}. Convert them, "
            f"and pass cf.outcome(time, event, unit={trained!r})."
        )
    if quartiles is None:
        return
    old, new = quartiles[3:], quartiles_of(np.sort(time))[3:]
    low, high = sorted([old.prod(), new.prod()])
    if low and high > low * (MISLABELLED if unit and trained else OTHER_UNIT) ** 2:
        raise ValueError(
            f"The times seem to be in another unit: follow-up ends at {new[1]:g} here, and at "
            f"{old[1]:g}{f' {trained}' if trained else ''} in training. Convert them. If the unit "
            "is the same, state it for both cohorts with cf.outcome(time, event, unit=...)."
        )


def level_codes(predictor: Predictor, levels: Levels, column: Any) -> tuple[Array, list[Any]]:
    """0 for a gap and −1 for a new level. Also give the new levels."""
    codes, unseen = levels.encode(predictor.name, column, -1)
    if unseen and levels.labels and codes.max() <= 0:
        raise ValueError(
            f"Column {predictor.name!r} has no level that the model knows: it has {listed(unseen)}"
            f", and training had {listed(levels.labels)}. Recode it, or pass "
            f"unknown=[{predictor.name!r}]."
        )
    return codes, unseen


def check_levels(training: Profile, table: Table, unknown: Collection[Hashable]) -> None:
    for predictor in training.binning.predictors:
        if isinstance(predictor.bins, Levels) and predictor.name not in unknown:
            level_codes(predictor, predictor.bins, table.column(predictor.name))


def share(count: int, total: int) -> str:
    return f"{count:,} ({count / total:.0%})"


def spread(quartiles: Array) -> str:
    return "{1:.4g} ({0:.4g}–{2:.4g})".format(*quartiles[1:4])


def described(p: Predictor, column: Any) -> Iterator[tuple[str, str, str]]:
    """A predictor's lines in the table. `column` is None if it was not recorded."""
    new: Any = None
    if isinstance(p.bins, Levels):
        labels = [*map(str, p.bins.labels), "new level", "missing"]
        old = [*p.counts[1:], 0, p.counts[0]]
        if column is not None:
            codes = level_codes(p, p.bins, column)[0]
            new = np.roll(np.bincount(codes + 1, minlength=len(labels)), -2)
    else:
        assert p.quartiles is not None
        values = np.empty(0) if column is None else as_numbers(p.name, column)
        present, extremes = values[~np.isnan(values)], p.quartiles[[0, -1]]
        labels, old, counts = ["missing"], [p.counts[0]], [values.size - present.size]
        if p.n_codes == 2 and np.isin(present, extremes).all():
            labels, old = [*map("{:g}".format, extremes), *labels], [*p.counts[1:], *old]
            counts = [*(present == extremes[:, None]).sum(axis=1), *counts]
        else:
            text = spread(quartiles_of(np.sort(present))) if present.size else ABSENT
            yield MIDDLE, spread(p.quartiles), text
        new = None if column is None else counts
    for k, label in enumerate(labels):
        if old[k] or (new is not None and new[k]):
            text = ABSENT if new is None else share(new[k], len(column))
            yield label, share(old[k], p.counts.sum()), text


def side_by_side(
    training: Profile, table: Table, y: Array, unknown: Collection[Hashable]
) -> pd.DataFrame:
    """Counts with shares, and medians with quartiles, as text."""
    n_old, n_new = training.n_patients, table.n_rows
    rows: list[tuple[Any, ...]] = [("patients", "", f"{n_old:,}", f"{n_new:,}")]
    for p in training.binning.predictors:
        column = None if p.name in unknown else table.column(p.name)
        rows += [(p.name, *line) for line in described(p, column)]
    survival = is_survival(y)
    if training.outcomes and survival == (training.quartiles is not None):
        outcomes = tally(read_survival(y).event if survival else y)
        for k in training.outcomes | outcomes:
            label = (f"cause {k}" if k else "censored") if survival else str(k)
            counts = training.outcomes.get(k, 0), outcomes.get(k, 0)
            rows.append(("outcome", label, *map(share, counts, (n_old, n_new))))
        if training.quartiles is not None:
            times = quartiles_of(np.sort(read_survival(y).time))
            rows.append(("time", MIDDLE, spread(training.quartiles), spread(times)))
    columns = ["variable", "level", "training", "external"]
    return pd.DataFrame(rows, columns=columns).set_index(columns[:2])


def thin(old: Any, new: Any, ratio: float) -> Any:
    """`ratio` is the new cohort's size over the training one's."""
    return (new >= LEAST) & (new >= FOLD * ratio * old)


def thin_regions(predictor: Predictor, column: Any) -> Iterator[tuple[str, int, Array]]:
    """Each region's name, its training patients, and the new patients who are in it."""
    counts, bins = predictor.counts, predictor.bins
    ratio = len(column) / counts.sum()
    if isinstance(bins, Levels):
        codes, unseen = level_codes(predictor, bins, column)
        new = np.bincount(codes + 1, minlength=counts.size + 1)[1:]
        for code in np.flatnonzero(thin(counts, new, ratio) | (new > 0) & (counts == 0)):
            yield str(bins.labels[code - 1]) if code else "missing", counts[code], codes == code
        if unseen:
            yield f"new: {listed(unseen)}", 0, codes < 0
        return
    assert predictor.quartiles is not None
    values, codes = as_numbers(predictor.name, column), np.empty(len(column), np.uint16)
    predictor.encode(values, codes)
    if (gaps := np.isnan(values)).any() and (not counts[0] or thin(counts[0], gaps.sum(), ratio)):
        yield "missing", counts[0], gaps
    new = np.bincount(codes[~gaps], minlength=counts.size)[1:]
    for sign, edge in ((1, predictor.quartiles[0]), (-1, predictor.quartiles[-1])):
        old_tail, new_tail = counts[1:][::sign].cumsum(), new[::sign].cumsum()
        ends = np.flatnonzero(thin(old_tail, new_tail, ratio))
        if ends.size:  # the tail with the most patients beyond its due
            end = ends[(new_tail - FOLD * ratio * old_tail)[ends].argmax()]
            inside = np.isin(codes, np.arange(1, counts.size)[::sign][: end + 1])
            bound = sign * (sign * values[inside]).max()
            yield f"{'≤' if sign > 0 else '≥'} {bound:g}", old_tail[end], inside
        elif (beyond := sign * values < sign * edge).any():
            yield f"{'<' if sign > 0 else '>'} {edge:g}", 0, beyond


def support(
    training: Profile, table: Table, unknown: Collection[Hashable]
) -> tuple[pd.DataFrame, Array]:
    """Where new patients have few like them in training, and which patients are in none of it."""
    rows, supported = [], np.ones(table.n_rows, bool)
    for p in training.binning.predictors:
        if p.name not in unknown:
            for region, n_old, inside in thin_regions(p, table.column(p.name)):
                rows.append((p.name, region, int(n_old), int(inside.sum())))
                supported &= ~inside
    regions = pd.DataFrame(rows, columns=["variable", "region", "training", "external"])
    regions = regions.sort_values("external", ascending=False, kind="stable")
    return regions.set_index("variable"), supported

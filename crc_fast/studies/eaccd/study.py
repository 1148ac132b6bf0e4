"""The staging study: prognostic groups by EACCD, beside the stage that they would replace."""

import itertools
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from operator import itemgetter
from typing import Any, Literal, Unpack

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from crc_fast import plot
from crc_fast._core.outcomes import outcome, read_survival
from crc_fast._kernels.compiler import Array
from crc_fast.eaccd import EACCD
from crc_fast.metrics import c_index
from crc_fast.plot.staging import dendrogram_size, leaves_of
from crc_fast.report import Figure, Report, Section, Table
from crc_fast.rules import Bands
from crc_fast.rules.rounding import written
from crc_fast.studies.eaccd.stages import AsStaged, stages_of
from crc_fast.studies.enrolment import Source
from crc_fast.studies.sections import (
    drawing,
    in_words,
    methods,
    participants,
    scores_table,
    with_interval,
)
from crc_fast.studies.setting import Options, Setting, studying
from crc_fast.studies.strata import curves_figure, outcomes_by
from crc_fast.validation import Comparison, compare_learners
from crc_fast.validation.wrappers import gaps_in

OURS, RIVAL = "EACCD groups", "stage"
RANK = "\0stage"  # a column that no factor can be
SHOWN, PANELS = 200, 12
CELL = "Observed is the risk by {}, and is blank if the patients were not followed so long."


def staging(
    cohort: Source,
    *,
    stage: Hashable = None,
    n_groups: int | Literal["auto"] = "auto",
    min_size: int | Literal["auto"] = "auto",
    **options: Unpack[Options],
) -> Report:
    """Learn prognostic groups from a few factors, and judge them on held-out patients.

    `stage` is the column to compare with: by default `stage`, if there is one. `n_groups` and
    `min_size` are `EACCD`'s. A measurement is cut into thirds. The model ends in the `EACCD`.
    """
    with studying(cohort, **options) as setting:
        stage = standard_stage(setting) if stage is None else stage
        learner = EACCD(
            n_groups=n_groups, min_size=min_size, progress=setting.progress, **setting.question
        )
        system = System.learn(setting, make_pipeline(Bands(), learner), [*setting.cohort.X], stage)
        held_out = cross_validated(system)
        sections = [
            participants(setting),
            Section("Performance", [*performance(system, held_out), *papers_protocol(system)]),
            Section("The groups", [*groups(system)]),
            Section("The factors", [*factors(system)]),
        ]
        if system.stages is not None:
            sections.append(Section("Beside the stage", [*beside_stage(system)]))
        verdict = ""
        if setting.external:
            verdict, *parts = external(system)
            sections.append(Section("The external cohort", [verdict, *parts]))
        sections.append(methods(setting, *analysis(system)))
    title, found = "A staging system learnt by EACCD", f"{finding(system, held_out)} {verdict}"
    return Report(title, found.strip(), sections, system.model)


def standard_stage(setting: Setting) -> Hashable:
    """One that most patients lack, or that all share, is no rival."""
    column = setting.cohort.patients.get("stage", pd.Series())
    return "stage" if column.nunique() > 1 and column.notna().mean() > 0.5 else None


def complete(X: pd.DataFrame) -> Array:
    return ~np.any([gaps_in(name, column.array) for name, column in X.items()], axis=0)


@dataclass(frozen=True, eq=False)
class System:
    """A fitted staging, with its patients: those who have every factor."""

    setting: Setting
    model: Any
    X: pd.DataFrame
    y: Array
    stage: Hashable
    stages: pd.Categorical | None

    @classmethod
    def learn(cls, setting: Setting, model: Any, names: list[Any], stage: Hashable) -> "System":
        cohort = setting.cohort
        stages = None if stage is None else stages_of(cohort.patients, stage)
        if not (rows := complete(cohort.X[names])).any():
            gaps = cohort.X[names].isna().sum().nlargest(3).items()
            emptiest = in_words([f"{name} ({n:,} missing)" for name, n in gaps])
            raise ValueError(f"No patient has every factor. The emptiest are {emptiest}.")
        if stages is not None and (stages := stages[rows]).dropna().unique().size < 2:
            raise ValueError(f"The patients have fewer than two stages in {stage!r} to compare.")
        X, y = cohort.X.loc[rows, names].reset_index(drop=True), cohort.y[rows]
        return cls(setting, clone(model).fit(X, y), X, y, stage, stages)

    @property
    def eaccd(self) -> EACCD:
        return self.model[-1]

    @cached_property
    def levels(self) -> pd.DataFrame:
        return self.model[0].transform(self.X)

    @cached_property
    def groups(self) -> Array:
        return self.eaccd.predict(self.levels).astype(int)


def net(setting: Setting, y: Array) -> Array:
    """Other causes count as censoring in every C-index, as they do in EACCD."""
    time, event, unit = read_survival(y)
    return outcome(time, event == setting.cause, unit)


def cross_validated(system: System) -> Comparison:
    """The bands, the dendrogram and the number of groups are all learnt anew in each fold."""
    setting, X, own = system.setting, system.X, FunctionTransformer(itemgetter([*system.X]))
    learners = {OURS: make_pipeline(own, clone(system.model).set_params(eaccd__cause=1))}
    if system.stages is not None:
        X, learners[RIVAL] = X.assign(**{RANK: system.stages}), AsStaged(RANK)
    repeats = setting.by_effort(1, 10, 20) if len(X) < 20_000 else 1
    return compare_learners(
        learners, X, net(setting, system.y), n_repeats=repeats, **setting.running
    )


def difference(estimate: Any) -> str:
    return f"a difference of {with_interval(estimate, 3)}"


def finding(system: System, held_out: Comparison) -> str:
    scores, n_groups = held_out.scores.xs("c_index", level="metric"), system.eaccd.n_groups_
    text = f"On held-out patients the groups had a C-index of {with_interval(scores.loc[OURS])}"
    if system.stages is not None:
        gain = held_out.differences.loc[(OURS, RIVAL, "c_index")]
        text += f", against {scores['value'][RIVAL]:.2f} for the stage: {difference(gain)}"
    if scores["low"][OURS] <= 0.5:
        text += ". The groups may be no better than chance"
    risks = outcomes_by(system.setting, system.y, system.groups, "group")["observed"]
    return (
        f"{text}. From {in_words([*system.X])}, EACCD put {len(system.y):,} patients into "
        f"{n_groups} groups, whose risk by {system.setting.when} ran from {risks.min():.0%} to "
        f"{risks.max():.0%} among those same patients."
        + " It does not rise from each group to the next, so the order is unsure."
        * (not risks.dropna().is_monotonic_increasing)
    )


def performance(system: System, held_out: Comparison) -> Iterator[Any]:
    if n_gaps := len(system.setting.cohort.y) - len(system.y):
        yield f"{n_gaps:,} patients lack a factor. They get no group, and are left out from here."
    if system.stages is not None and (n_unstaged := system.stages.isna().sum()):
        yield (
            f"{n_unstaged:,} patients have no stage, or no substage where the others have one. "
            "They help to form the groups, and are left out wherever the two are compared."
        )
    note = (
        f"{held_out.description}. The C-index is the chance that, of two patients, the one with "
        f"the earlier event is in the higher group; 0.5 is chance. "
    ) + " ".join(held_out.notes).replace("got no risk", "have no group or no stage")
    scores = {name: result.scores for name, result in held_out.results.items()}
    yield scores_table("performance", "On held-out patients", scores, note)


def comparison_table(name: str, title: str, versus: Any, note: str) -> Table:
    rows = {OURS: versus.c_index, RIVAL: versus.other_c_index, "difference": versus.difference}
    frame = pd.DataFrame({key: vars(row) for key, row in rows.items()}).T.astype(float)
    frame = frame[["value", "low", "high", "p_value"]].rename(columns={"value": "C-index"})
    note = (
        f"{note} Both are judged on {versus.n_patients:,} patients, by Kang's test. Spearman's "
        f"correlation between stage and group is {versus.spearman:.2f}."
    )
    return Table(name, title, frame, note.strip())


def papers_protocol(system: System) -> Iterator[Any]:
    size, y = system.eaccd.min_size_, system.y
    model = clone(system.eaccd).set_params(min_size=size, tail="flat", rare="drop")
    groups = model.fit(system.levels, y).predict(system.levels)
    title, kept = "The paper's protocol: on the patients who formed the groups", ~np.isnan(groups)
    note = f"This flatters EACCD. Combinations of fewer than {size} patients are left out."
    if system.stages is None:
        estimate = vars(c_index(net(system.setting, y[kept]), groups[kept]))
        frame = pd.DataFrame(estimate, [OURS])[["value", "low", "high"]]
        yield Table("papers_protocol", title, frame.rename(columns={"value": "C-index"}), note)
    else:
        versus = model.compare(system.levels, y, system.stages)
        yield comparison_table("papers_protocol", title, versus, note)


def groups(system: System) -> Iterator[Any]:
    setting, model, data = system.setting, system.eaccd, (system.levels, system.y)
    note = (
        f"Each leaf is a combination of {in_words([*system.X])} with at least {model.min_size_} "
        "patients. Those that join early have similar survival. Group 1 fares best."
    )
    draw = drawing(plot.dendrogram, model)
    yield Figure("dendrogram", "The dendrogram", draw, note, dendrogram_size(model))

    running: dict[str, Any] = {"random_state": setting.seed, "n_jobs": setting.n_jobs}
    held_out = model.cross_validate(*data, **running)["c_index"]
    curves = {"training patients": model.c_index_curve_, "held-out patients": held_out}
    draw = drawing(plot.c_index_curves, curves, chosen=model.n_groups_)
    note = "The training curve leaves out rare combinations, and the held-out curve has them all."
    yield Figure("c_index_curve", "C-index by number of groups", draw, note, (7, 3.8))
    table = pd.DataFrame(curves).rename_axis("groups")
    yield Table("c_index_curve", "C-index by number of groups", table, note, table.head(20))

    same = "These patients formed the groups, so new ones will be less well separated."
    yield curves_figure(setting, system.y, system.groups, "groups", "group")
    table = outcomes_by(setting, system.y, system.groups, "group")
    yield Table("groups", "Risk by group", table, f"{CELL.format(setting.when)} {same}")
    note = "Distinct by the log-rank test, which is lenient here; and whether the curves cross."
    yield Table("separation", "Each group beside the next", model.separation(), note)

    n_boot = setting.by_effort(10, 100, 200) if len(model.combinations_) <= 300 else 10
    stability = model.stability(*data, n_boot=n_boot, **running)
    table = model.groups_.assign(**{"share in the same group": stability["same"]})
    table = table.sort_values(["group", "n_patients"], ascending=[True, False], ignore_index=True)
    shown = table.nlargest(SHOWN, "n_patients").query("n_patients > 0").sort_index()
    shown = shown.rename(columns={"n_patients": "patients", "n_events": "events"})
    note = (
        f"The {len(shown):,} commonest of {len(table):,}; the table's file has them all. Survival "
        f"is at {setting.when}, and events are at any time. A rare or unseen combination is "
        "placed by a model of its neighbours. The last column is from learning the staging anew "
        f"in {n_boot} resamples."
    )
    yield Table("combinations", "The group of each combination", table, note, shown)


def subsets(leaves: pd.DataFrame) -> list[list[Any]]:
    """Additions to T, N and M, as in the paper; or else each factor left out in turn."""
    names = [name for name in leaves if leaves[name].nunique() > 1]
    base = [name for name in names if str(name).casefold().lstrip("pc") in ("t", "n", "m")]
    if base and (rest := [name for name in names if name not in base]):
        sizes = range(len(rest) + 1) if len(rest) <= 3 else [0, 1, len(rest)]
        return [[*base, *more] for n in sizes for more in itertools.combinations(rest, n)]
    return [*filter(None, map(list, itertools.combinations(names, len(names) - 1))), names]


def draw_profiles(profiles: pd.DataFrame, names: list[Any], grid: Any) -> None:
    for name, ax in zip(names, grid.flat, strict=False):
        plot.level_profiles(profiles, name, ax=ax)
    for ax in grid.flat[len(names) :]:
        ax.remove()


def factors(system: System) -> Iterator[Any]:
    model, names = system.eaccd, [*system.X]
    if len(sets := subsets(leaves_of(model)[names])) > 1:
        curves = model.subset_curves(system.levels, system.y, sets[::-1])
        draw, title = drawing(plot.c_index_curves, curves), "What each factor adds"
        note = "On the training patients, where more factors look better even if they are noise."
        yield Figure("factor_sets", title, draw, note, (8, 4.2))
        best = curves.max().rename("best C-index").rename_axis("factors")
        yield Table("factor_sets", title, best.to_frame(), note)
    profiles = model.level_profiles().loc[lambda shares: shares.sum(axis=1) > 0]
    title = "How each level's patients divide among the groups"
    drawn = [name for name in names if len(profiles.loc[name]) <= PANELS][:PANELS]
    if drawn:
        rows, columns = -(-len(drawn) // 3), min(3, len(drawn))
        draw, size = partial(draw_profiles, profiles, drawn), (1 + 2.9 * columns, 3.1 * rows)
        note = "The key gives each level's largest share, and the group that has it."
        yield Figure("level_profiles", title, draw, note, size, (rows, columns))
    yield Table("level_profiles", title, profiles.add_prefix("group "))


def beside_stage(system: System) -> Iterator[Any]:
    setting, stages = system.setting, system.stages
    yield curves_figure(setting, system.y, stages, "stages", "stage")
    table = outcomes_by(setting, system.y, stages, "stage")
    yield Table("stages", "Risk by stage", table, CELL.format(setting.when))
    counts = system.eaccd.compare(system.levels, system.y, stages).table.add_prefix("group ")
    yield Table("stages_by_group", "Patients by stage and group", counts)


def external(system: System) -> Iterator[Any]:
    """First a sentence of the result."""
    setting, cohort, who = system.setting, system.setting.external, "the groups"
    assert cohort is not None
    names = [name for name in cohort.X if cohort.X[name].notna().any()]
    if lacking := [name for name in system.X if name not in names]:
        who = f"groups learnt without {in_words(lacking)}, which it lacks,"
        system = System.learn(setting, system.model, names, system.stage)
    levels = system.model[0].transform(cohort.X[names])
    known = ~np.isnan(found := system.eaccd.predict(levels))
    if not known.any():
        raise ValueError("No external patient has a known level of every factor. Recode them.")
    levels, y, found = levels[known], cohort.y[known], found[known].astype(int)
    score = c_index(net(setting, y), found)
    yield f"In the external cohort, {who} had a C-index of {with_interval(score)}."
    if n_unknown := (~known).sum():
        yield f"{n_unknown:,} patients have a missing or new level, and so no group."
    if system.stage in cohort.patients and cohort.patients[system.stage].nunique() > 1:
        versus = system.eaccd.compare(levels, y, stages_of(cohort.patients, system.stage)[known])
        yield comparison_table("external_performance", "The groups beside the stage", versus, "")
    risks = system.eaccd.predict_risk(levels, setting.horizon)
    table = outcomes_by(setting, y, found, "group", risks)
    yield Table("external_groups", "Risk by group", table, CELL.format(setting.when))
    yield curves_figure(setting, y, found, "external_groups", "group")


def analysis(system: System) -> tuple[str, str]:
    """The method, and its limitations."""
    model, cuts = system.eaccd, system.model[0].cuts_.items()
    bands = "; ".join(f"{name} at {in_words([*map(written, c.cuts)])}" for name, c in cuts)
    chosen = "at the knee of the C-index curve" if model.n_groups == "auto" else "as was asked"
    cut = f"Measurements were cut near their tertiles, regardless of the outcome: {bands}. "
    method = (
        cut
        * bool(bands)
        + f"The {len(model.combinations_):,} combinations with at least {model.min_size_} "
        "patients were clustered by the Ensemble Algorithm for Clustering Cancer Data, with "
        f"Gehan's effect size and minimax linkage, and cut into {model.n_groups_} groups {chosen}. "
        "Every step was repeated in each of five folds. The C-index is Harrell's, over all "
        "follow-up, with any other cause counted as censoring."
    )
    return method, (
        "Patients who lack a factor were left out. A group's interval ignores the choice of groups."
    )

"""The risk groups, and how they fare: overall, adjusted, and within stage."""

from collections.abc import Hashable, Iterator
from functools import partial
from typing import Any

import pandas as pd

from crc_fast import plot
from crc_fast.clinical import table_one
from crc_fast.report import Figure, Table
from crc_fast.studies.bart.common import absent, can_rank, survival_model
from crc_fast.studies.enrolment import Cohort
from crc_fast.studies.sections import TABLE_ONE, drawing, in_words, n_events
from crc_fast.studies.setting import Setting
from crc_fast.validation import RiskGroups
from crc_fast.validation.grouping.groups import TiedRisksError
from crc_fast.validation.grouping.hazards import ALL, GroupOutcomes

MIN_PATIENTS, MIN_SHARE = 20, 0.05  # of a stage, for groups to be compared within it
EVENTS_A_PREDICTOR = 3  # for a Cox model to be adjusted for them all
RATIO = ["hazard_ratio", "low", "high", "p_value", "note"]


def fit_groups(setting: Setting) -> RiskGroups:
    """Thirds by out-of-fold risk, or two groups if the predictors take too few values."""
    groups = RiskGroups(survival_model(setting), **setting.question, **setting.running)
    try:
        return groups.fit(setting.cohort.X, setting.cohort.y)
    except TiedRisksError:
        return groups.set_params(n_groups=2).fit(setting.cohort.X, setting.cohort.y)


def strata(stage: pd.Series) -> pd.Series:
    """II, III and so on if two of them are common, or else the levels. Rare ones become gaps."""
    levels = stage.astype("category")
    main = levels.astype("string").str.extract(r"^(IV|I{1,3})[ABC]?\d?$")[0].astype("category")
    for candidate in [main, levels] if main.count() == levels.count() else [levels]:
        sizes = candidate.value_counts()
        rare = sizes.index[sizes < max(MIN_PATIENTS, MIN_SHARE * len(stage))]
        if len((common := candidate.cat.remove_categories(rare)).cat.categories) > 1:
            break
    return common.cat.as_ordered().rename(stage.name)


def adjusters(setting: Setting, cohort: Cohort, without: Hashable = None) -> list[Any]:
    """The recorded predictors, or none if the events are too few to adjust for them all."""
    names = [name for name in cohort.X.dropna(axis=1, how="all") if name != without]
    return names if n_events(setting, cohort) >= EVENTS_A_PREDICTOR * len(names) else []


def outcomes(
    setting: Setting, groups: RiskGroups, cohort: Cohort, stage: Hashable | None
) -> Iterator[Any]:
    """The tables and figures of one cohort."""
    own = cohort is setting.cohort
    prefix, where = ("", "") if own else ("external_", " in the external cohort")
    unknown = [] if own else absent(setting, setting.cohort.X)
    assess = partial(groups.assess, cohort.X, cohort.y, unknown=unknown)
    found = assess()
    yield summary_table(f"{prefix}groups", f"Risk by {setting.when} in each group{where}", found)
    yield Figure(
        f"{prefix}groups",
        f"Outcome by risk group{where}",
        drawing(plot.survival_curves, found.curves, horizon=setting.horizon, order=groups.labels_),
        f"With 95% intervals. Log-rank {p_text(found.log_rank['p_value'].iloc[0])}.",
        (6.4, 5.2),
    )
    covariates, ratios = {}, [found.hazard_ratios]
    if stage in cohort.patients:
        covariates["stage"] = cohort.patients[[stage]]
    if names := adjusters(setting, cohort):
        covariates["the predictors"] = cohort.X[names]
    for label, frame in covariates.items():
        adjusted = assess(covariates=frame).hazard_ratios.query("analysis.str.endswith('adjusted')")
        ratios.append(adjusted.assign(analysis=adjusted["analysis"] + f" for {label}"))
    drift = found.proportional_hazards["p_value"].min()
    note = (
        "From Cox models over all follow-up, cause-specific if causes compete. Adjusted for the "
        "predictors, a ratio shows only what BART adds to a linear model of them."
        + " The ratios change with time, so read them as averages."
        * bool(drift < 0.05)
    )
    title, table = f"Hazard ratios between the groups{where}", pd.concat(ratios, ignore_index=True)
    yield ratio_table(f"{prefix}hazard_ratios", title, table, note)
    if stage in cohort.patients:
        levels = strata(cohort.patients[stage])
        rows = levels.notna().to_numpy()
        if levels.nunique() > 1 and can_rank(setting, cohort.y[rows]):
            yield from within_stage(setting, groups, cohort, levels, unknown, prefix, where)


def within_stage(
    setting: Setting,
    groups: RiskGroups,
    cohort: Cohort,
    levels: pd.Series,
    unknown: list[Any],
    prefix: str,
    where: str,
) -> Iterator[Any]:
    def assess(chosen: pd.Series, **options: Any) -> GroupOutcomes:
        rows = chosen.to_numpy()
        return groups.assess(cohort.X[rows], cohort.y[rows], unknown=unknown, **options)

    others = adjusters(setting, cohort, without=levels.name)
    found = assess(levels.notna(), stage=levels.dropna(), covariates=others or None)
    yield (
        f"The groups are compared within each stage: {in_words([*levels.cat.categories])}. "
        + f"The {levels.isna().sum():,} patients with a rare stage or none are left out of this. "
        * levels.hasnans
        + "A test that the groups differ alike in each stage gives "
        + f"{p_text(found.interaction['p_value'].iloc[0])}."
    )
    if not (described := cohort.X.drop(columns=levels.name, errors="ignore")).columns.empty:
        table = table_one(
            pd.concat([described, levels], axis=1)[levels.notna()], levels.name
        ).to_frame()
        yield Table(f"{prefix}table_one_by_stage", f"Patients by stage{where}", table, TABLE_ONE)
    yield summary_table(f"{prefix}groups_by_stage", f"The groups within each stage{where}", found)
    curves = {
        name: assess(chosen).curves
        for name in levels.cat.categories
        if can_rank(setting, cohort.y[(chosen := levels == name).to_numpy()])
    }
    for k, (name, each) in enumerate(curves.items(), 1):
        title = f"Outcome by risk group within stage {name}{where}"
        draw = drawing(plot.survival_curves, each, horizon=setting.horizon, order=groups.labels_)
        yield Figure(f"{prefix}groups_in_stage_{k}", title, draw, size=(6.4, 5.2))
    ratios, events = found.hazard_ratios, found.summary.groupby("stage")["events"].sum()
    thin = ratios["stage"].map(events) < EVENTS_A_PREDICTOR * len(others)
    ratios = ratios[
        (ratios["stage"] != ALL) & ~(thin & ratios["analysis"].str.endswith("adjusted"))
    ]
    note = "“Risk × stage” sets each group of each stage against one reference."
    note += " Adjusted ratios allow for the other predictors, if events suffice." * bool(others)
    title = f"Hazard ratios within and across stages{where}"
    yield ratio_table(f"{prefix}hazard_ratios_by_stage", title, ratios, note)
    crossed = ratios[ratios["analysis"] == "risk × stage"]
    if crossed["hazard_ratio"].notna().any():
        yield Figure(
            f"{prefix}risk_by_stage",
            f"Each group of each stage against {crossed['reference'].iloc[0]}{where}",
            drawing(plot.forest, crossed, labels=["stage", "group"]),
            "Hazard ratios with 95% intervals.",
            (6.4, 1.4 + 0.3 * len(crossed)),
        )


def p_text(p_value: float) -> str:
    if pd.isna(p_value):
        return "no p-value"
    return "p < 0.001" if p_value < 0.001 else f"p = {p_value:.3f}"


def without_all(table: pd.DataFrame) -> pd.DataFrame:
    """The rows of the stages if there are any, and else the table without that column."""
    whole = table["stage"] == ALL
    return table.drop(columns="stage") if whole.all() else table[~whole]


def summary_table(
    name: str, title: str, found: GroupOutcomes, span: str = "over all follow-up"
) -> Table:
    note = f"Events are {span}. The predicted and observed risks are at the horizon."
    return Table(name, title, found.summary, note, without_all(found.summary))


def ratio_table(name: str, title: str, ratios: pd.DataFrame, note: str) -> Table:
    shown = without_all(ratios[["analysis", "stage", "group", "reference", *RATIO]])
    return Table(name, title, ratios, note, shown.rename(columns={"hazard_ratio": "hazard ratio"}))

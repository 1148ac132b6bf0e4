"""A BART model of the risk by a horizon, with its risk groups."""

from collections.abc import Hashable
from typing import Unpack

import numpy as np

from crc_fast.report import Report, Section, Table
from crc_fast.studies.bart.common import absent
from crc_fast.studies.bart.drivers import convergence, drivers
from crc_fast.studies.bart.groups import fit_groups, outcomes
from crc_fast.studies.bart.performance import (
    BART,
    READING,
    STAGE,
    cross_validate,
    held_out_figures,
    performance,
    rivals,
)
from crc_fast.studies.bart.protocol import follow_protocol
from crc_fast.studies.enrolment import Source
from crc_fast.studies.guards import check_predictors
from crc_fast.studies.sections import in_words, methods, participants, scores_table, with_interval
from crc_fast.studies.setting import Options, Setting, studying
from crc_fast.validation import Comparison, ExternalValidation, RiskGroups, validate_external

ANALYSIS = (
    "The model is Bayesian additive regression trees for survival, with the adaptive prior, on all "
    "the candidates: none was selected out. A gap is a value that the trees can split on, so "
    "nothing was imputed. The model was refitted in each of five folds, discrimination was "
    "averaged within folds, and the measures weigh patients by the inverse probability of "
    "censoring. The groups cut the out-of-fold risks, and the cuts are frozen with the model."
)
LIMITATION = (
    "The weights assume that censoring is unrelated to risk. The folds share training patients, so "
    "p-values between the groups of the first cohort are somewhat too small."
)


def bart_risk(
    cohort: Source, *, stage: Hashable | None = None, **options: Unpack[Options]
) -> Report:
    """Model the risk by a horizon with BART, validate it, explain it and cut it into groups.

    `stage` names the column to compare with and to stratify by: by default `stage`, if there is
    one. The report's `model` is a `RiskGroups` around a `BARTSurvival`.
    """
    with studying(cohort, **options) as setting:
        stage = stage_column(setting, stage)
        comparison, groups = cross_validate(setting, stage), fit_groups(setting)
        external = try_elsewhere(setting, groups)
        protocol = follow_protocol(setting)
        sections = [
            participants(setting),
            performance(setting, comparison),
            protocol.section,
            rivals(setting),
            drivers(setting, groups.model_),
            risk_groups(setting, groups, stage),
            *([elsewhere(setting, groups, stage, external)] if external else []),
            convergence(groups.model_),
            methods(setting, ANALYSIS, LIMITATION),
        ]
    summary = finding(setting, comparison, protocol.median_auc, external)
    return Report(f"A BART model of the risk by {setting.when}", summary, sections, groups)


def stage_column(setting: Setting, stage: Hashable | None) -> Hashable | None:
    patients = setting.cohort.patients
    if stage is None:
        return "stage" if "stage" in patients and patients["stage"].nunique() > 1 else None
    check_predictors(patients, [stage], setting.cohort.columns)
    if patients[stage].nunique() < 2:
        raise ValueError(
            f"The stage {stage!r} is the same for all patients. Name another, or none."
        )
    return stage


def try_elsewhere(setting: Setting, groups: RiskGroups) -> ExternalValidation | None:
    if (cohort := setting.external) is None:
        return None
    unknown = absent(setting, setting.cohort.X)
    return validate_external(groups.model_, cohort.X, cohort.y, unknown=unknown, **setting.question)


def risk_groups(setting: Setting, groups: RiskGroups, stage: Hashable | None) -> Section:
    cuts = in_words([f"{cut:.1%}" for cut in groups.thresholds_])
    text = (
        f"The groups are {in_words(groups.labels_)} risk, cut at {cuts} by {setting.when}. Each "
        "patient here was placed by a model that had not seen them."
    )
    return Section("Risk groups", [text, *outcomes(setting, groups, setting.cohort, stage)])


def elsewhere(
    setting: Setting, groups: RiskGroups, stage: Hashable | None, result: ExternalValidation
) -> Section:
    assert setting.external is not None
    notes = " ".join(result.notes).replace("; see .support", "")
    scores = {"external cohort": result.scores}
    return Section(
        "External validation",
        [
            f"The model and its cuts were applied unchanged. {notes}",
            scores_table("external_performance", "External performance", scores, READING),
            Table("cohorts", "The two cohorts side by side", result.cohorts),
            Table(
                "support",
                "Kinds of patient that were rare in training",
                result.support,
                "The numbers are patients. Risks for these rest on little evidence.",
            ),
            *held_out_figures(setting, result, "external_"),
            *outcomes(setting, groups, setting.external, stage),
        ],
    )


def finding(
    setting: Setting, comparison: Comparison, median: float, external: ExternalValidation | None
) -> str:
    scores = comparison.scores
    sentences = [
        f"In {len(setting.cohort.y):,} patients, the model's cross-validated AUC at {setting.when} "
        f"is {with_interval(scores.loc[BART, 'auc'])}."
    ]
    if STAGE in comparison.results:
        lead = comparison.differences.loc[BART, STAGE, "auc"]
        sentences.append(
            f"Stage alone has {scores['value'][STAGE, 'auc']:.2f}, so the model's lead is "
            f"{with_interval(lead)}."
        )
    if external:
        ratio = external.scores["value"]["observed_expected"]
        sentences.append(
            f"In {len(external.y):,} external patients the AUC is "
            f"{with_interval(external.scores.loc['auc'])}, and the observed risk is {ratio:.2f} "
            "times that predicted."
        )
    if not np.isnan(median):
        sentences.append(
            "The paper's protocol, which drops censored patients and selects predictors on "
            f"everyone, gives a median AUC of {median:.2f}."
        )
    return " ".join(sentences)

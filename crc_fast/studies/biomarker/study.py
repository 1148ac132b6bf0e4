"""The biomarker study: from counts to a model of clinical predictors and molecules."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Unpack

import numpy as np
import pandas as pd

from crc_fast import plot
from crc_fast._core.checks import listed
from crc_fast._core.outcomes import read_survival
from crc_fast.biomarkers import join_clinical, screen_survival
from crc_fast.biomarkers.barcodes import patient_keys
from crc_fast.biomarkers.counts import Source
from crc_fast.metrics import cumulative_incidence
from crc_fast.report import Figure, Report, Section, Table
from crc_fast.report.cells import number
from crc_fast.studies.biomarker import models
from crc_fast.studies.biomarker.candidates import Candidates, find_candidates
from crc_fast.studies.enrolment import Cohort
from crc_fast.studies.guards import identifiers_of
from crc_fast.studies.learners import in_processes, learners
from crc_fast.studies.sections import methods, n_events, participants
from crc_fast.studies.setting import Options, Setting, studying

TITLE = "Clinical and molecular predictors of survival"
MOLECULES = (
    "Counts were normalised by TMM and compared by voom and moderated t-tests, with a patient's "
    "tumour and normal sample taken as independent. Neither this nor the network uses an outcome."
)
MODELLING = (
    f"Up to {models.MAX_MOLECULES} candidates with a Cox p-value below 0.05 were coded as above or "
    "below their mean, and a LASSO chose among them and the clinical predictors. All this was "
    "repeated in each of five folds. Censoring was met by inverse probability weights. A level "
    "too rare to be in a fold's training patients was averaged over the others."
)
LIMITS = (
    "Nothing is adjusted for batch. The network is a prediction, and no proof of binding.",
    "A predictor that is recorded after diagnosis, such as recurrence or chemotherapy, flatters "
    "any model unless time counts from a landmark.",
)


def biomarker_model(
    cohort: Source,
    *,
    counts: Source,
    targets: Sequence[Source] | None = None,
    mirna_counts: Source | None = None,
    genes: Source | None = None,
    samples: Source | None = None,
    **options: Unpack[Options],
) -> Report:
    """Find the molecules that differ in tumours, and test what they add to clinical predictors.

    Parameters
    ----------
    counts, mirna_counts : raw counts of tumours and normal tissue, genes by samples
    targets : tables of genes and their miRNAs, for the ceRNA network
        Those with "lnc" in the file's name are the lncRNAs', or else all but the last.
    genes : a table of symbols and identifiers, by which counts and targets are named alike
    samples : a table of `sample`, `patient` and `tissue`, if samples have no TCGA barcodes
    """
    with studying(cohort, **options) as everyone:
        candidates = find_candidates(counts, mirna_counts, targets, genes, samples)
        first, *others = (sampled(each, candidates) for each in everyone.cohorts)
        setting = replace(everyone, cohort=first, external=next(iter(others), None))
        patients = participants(setting)
        if candidates.names.empty or not models.enough(first.y, **setting.question):
            finding = f"{candidates.summary} {why_no_model(setting, candidates)}"
            sections = [*candidates.sections, *unmodelled(setting, candidates)]
            last = methods(setting, f"{MOLECULES} No model was built.", LIMITS[0])
            return Report(TITLE, finding, [patients, *sections, last])
        markers = models.Markers(setting, joined(first, candidates), first.y, [*first.X])
        rivals = learners("biomarker_model", effort=setting.effort, random_state=setting.seed)
        with in_processes(setting.effort):
            finding, performance = models.honest(markers, rivals)
            flattering, published = models.as_published(markers, rivals)
        outside = [models.elsewhere(markers, joined(c, candidates), c.y) for c in others]
        further = f"There were also {len(candidates.names):,} candidate molecules."
        sections = [
            *(patients, performance, *published[:1], *candidates.sections),
            Section("Molecules and survival", [*survival_screen(setting, candidates, True)]),
            *published[1:],
            *(section for _, section in outside),
            methods(setting, f"{further} {MOLECULES} {MODELLING}", *LIMITS),
        ]
        return Report(TITLE, " ".join([finding, *(s for s, _ in outside), flattering]), sections)


def patients_of(cohort: Cohort) -> pd.Index:
    names = identifiers_of(cohort.patients)
    if not names:
        raise ValueError("The clinical table needs a column named patient, to match the samples.")
    return patient_keys(cohort.patients["patient" if "patient" in names else names[0]])


def sampled(cohort: Cohort, candidates: Candidates) -> Cohort:
    """Those who have a tumour in the counts."""
    keys, measured = patients_of(cohort), candidates.expression[0].index
    if not (rows := keys.isin(measured)).any():
        raise ValueError(
            f"No patient of {cohort.name or 'the clinical table'} has a tumour in the counts: it "
            f"names {listed(keys, 2)}, and the counts {listed(measured, 2)}."
        )
    flow = cohort.flow.copy()
    flow.loc["no tumour in the counts"] = {"removed": (~rows).sum(), "left": rows.sum()}
    return replace(
        cohort, patients=cohort.patients[rows], X=cohort.X[rows], y=cohort.y[rows], flow=flow
    )


def joined(cohort: Cohort, candidates: Candidates) -> pd.DataFrame:
    X = cohort.X.set_axis(patients_of(cohort).rename("patient"))
    return join_clinical(X, *(each for each in candidates.expression if not each.empty))


def why_no_model(setting: Setting, candidates: Candidates) -> str:
    if candidates.names.empty:
        return "So there is no molecule to test against survival, and no model was built."
    time, n = read_survival(setting.cohort.y).time, n_events(setting, setting.cohort)
    return (
        f"Only {len(time):,} patients have both a tumour sample and an outcome: {n:,} had the "
        f"event by {setting.when}, and {np.count_nonzero(time > setting.horizon):,} were followed "
        f"beyond it. That is too few to choose prognostic molecules or to judge a model, which "
        f"takes at least {models.LEAST} of each, so no model or AUC is given."
    )


def unmodelled(setting: Setting, candidates: Candidates) -> Iterator[Section]:
    parts: list[Any] = [why_no_model(setting, candidates)]
    if len(candidates.names) and n_events(setting, setting.cohort):
        parts += survival_screen(setting, candidates, False)
    yield Section("What the outcomes allow", parts)


def survival_screen(setting: Setting, candidates: Candidates, named: bool) -> Iterator[Any]:
    """With few events the best of many molecules is mostly luck, so none is `named`."""
    y, X = setting.cohort.y, joined(setting.cohort, candidates)[candidates.names]
    screen = screen_survival(X, y, cause=setting.cause, n_jobs=setting.n_jobs, progress=False)
    screen = screen.sort_values("cox_p")
    n_tested, n_passed = screen["cox_p"].count(), (screen["cox_p"] < 0.05).sum()
    yield (
        f"Of {n_tested:,} candidates, {n_passed:,} are linked with survival at p < 0.05, where "
        f"chance alone gives about {0.05 * n_tested:,.0f}. At a false discovery rate of 5%, "
        f"{(screen['cox_fdr'] < 0.05).sum() or 'none'} remain."
        + " With so few events the tests are rough, and real links are missed."
        * (not named)
    )
    if not named:
        return
    top = screen.head(models.MAX_MOLECULES)
    p_values = top[["cox_p", "logrank_p"]].map(number, name="p_value")
    names = {"hazard_ratio": "hazard ratio", "cox_p": "Cox p", "cox_fdr": "Cox fdr"}
    names["logrank_p"] = "log-rank p"
    yield Table(
        "survival_screen",
        "The candidates most strongly linked with survival",
        screen,
        "The hazard ratio is for a doubling of expression. The file has every candidate. Trust "
        "the false discovery rate (fdr), since these are the best of many.",
        top[["hazard_ratio", "low", "high", "cox_fdr"]].join(p_values).rename(columns=names),
    )
    if len(sure := top[top["cox_fdr"] < 0.05].head(2)):
        curves = {
            gene: {
                side: cumulative_incidence(y[rows.to_numpy()], cause=setting.cause)
                for side, rows in {"low": X[gene] <= cut, "high": X[gene] > cut}.items()
            }
            for gene, cut in sure["cut"].items()
        }
        for k, (gene, own) in enumerate(curves.items(), 1):
            yield Figure(
                f"molecule_{k}",
                f"Risk of the event by the expression of {gene}",
                partial(draw_curves, own),
                "Split at the median. It was picked on these patients, which widens the gap.",
            )


def draw_curves(curves: dict[str, Any], ax: Any) -> None:
    plot.survival_curves(curves, ax=ax)

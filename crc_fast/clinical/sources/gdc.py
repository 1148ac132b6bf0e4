"""The Genomic Data Commons' clinical.tsv: a row for each diagnosis and treatment, in days."""

import numpy as np

from crc_fast._core.checks import listed
from crc_fast._core.outcomes import DAYS
from crc_fast.clinical.sites import SITE
from crc_fast.clinical.sources.listing import VITAL_STATUS, Listing, Source, words
from crc_fast.clinical.spellings import SEX
from crc_fast.clinical.tnm import STAGE, M, N, T

PATIENT = (r"cases\.submitter_id", "case_submitter_id", "submitter_id", r"(cases\.)?case_id")


def field(name: str) -> str:
    """Older exports lack the prefix."""
    return rf"((cases|demographic|diagnoses)\.)?{name}"


def keep_primary_diagnoses(listing: Listing) -> None:
    flag = listing.values(
        field("diagnosis_is_primary_disease"), read=words({"true": 1, "false": 0})
    )
    kind = listing.values(
        field("classification_of_tumor"), read=lambda text: text.casefold() == "primary"
    )
    primary = np.where(np.isnan(flag), kind, flag)
    # Older exports classify no diagnosis, so an unclassified one counts for want of better.
    patient = listing.all(*PATIENT)[0]
    has_primary = patient.isin(patient[primary == 1]).to_numpy()
    listing.keep((primary == 1) | (np.isnan(primary) & ~has_primary), "Not the primary diagnosis")


def of_treatments(listing: Listing) -> list[str]:
    """The columns that differ within a diagnosis, where any one row's value would mislead."""
    keys = listing.all(*PATIENT)[:1] + listing.all(field("diagnosis_id"))
    groups = listing.frame.groupby([key.to_numpy() for key in keys])
    return list(listing.frame.columns[(groups.nunique(dropna=False) > 1).any()])


def read(listing: Listing) -> None:
    keep_primary_diagnoses(listing)
    varying = of_treatments(listing)
    listing.keep_first(
        listing.all(*PATIENT)[:1],
        [listing.values(field("days_to_diagnosis"))],
        "Further row of the same patient",
    )
    listing.standard["patient"] = listing.all(*PATIENT)[0].array
    age = listing.values(field("age_at_diagnosis")) / DAYS["years"]
    at_diagnosis = listing.values(field("days_to_diagnosis")) == 0
    listing.add(
        "age", np.where(np.isnan(age) & at_diagnosis, listing.values(field("age_at_index")), age)
    )
    listing.add_levels(SEX, field("gender"), field("sex_at_birth"))
    for coding in (T, N, M):
        listing.add_levels(coding, field(f"ajcc_pathologic_{coding.name}"))
    listing.add_levels(STAGE, field("ajcc_pathologic_stage"), field("tumor_stage"))
    listing.add_levels(SITE, field("tissue_or_organ_of_origin"), field("icd_10_code"))
    listing.add("nodes_positive", listing.values(field("lymph_nodes_positive")))
    listing.add("nodes_examined", listing.values(field("lymph_nodes_tested")))

    dead = listing.values(field("vital_status"), read=words(VITAL_STATUS))
    death = listing.values(field("days_to_death"))
    days = np.where(np.isnan(death), listing.values(field("days_to_last_follow_up")), death)
    if undated := int(((dead == 1) & np.isnan(death) & ~np.isnan(days)).sum()):
        listing.notes.append(f"Deaths without a day, timed at the last follow-up: {undated:,}.")
    cause = listing.values(
        field("cause_of_death"), read=lambda text: text.casefold() == "cancer related"
    )
    if not np.isnan(cause).all():
        cause[dead == 0] = 0
    listing.add_deaths(days / DAYS["months"], dead, cause, days / DAYS["months"])

    if varying:
        listing.frame = listing.frame.drop(columns=varying)
        listing.notes.append(f"Left out, as they differ among a patient's rows: {listed(varying)}.")


SOURCE = Source(
    "GDC", ("|".join(PATIENT), field("vital_status"), field("days_to_(death|last_follow_up)")), read
)

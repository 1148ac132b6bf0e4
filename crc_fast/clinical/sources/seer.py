"""SEER*Stat case listings: a row a tumour, with a set of staging columns for each era."""

import configparser
import os
import re
from pathlib import Path

import numpy as np

from crc_fast._kernels.compiler import Array
from crc_fast.clinical.nodes import REGISTRY_CODES
from crc_fast.clinical.sites import SITE
from crc_fast.clinical.sources.listing import VITAL_STATUS, Listing, Source, words, years
from crc_fast.clinical.spellings import SEX
from crc_fast.clinical.tnm import STAGE, M, N, T

PATIENT, MONTHS, VITAL = "patient id", "survival months", "vital status recode.*"
CAUSE, CAUSE_SPECIFIC = "cod to site recode.*", "seer cause-specific death classification"
UNKNOWN_MONTHS, UNKNOWN_AGE = 9999, 999
NO_CAUSE = dict.fromkeys(
    ["dead (missing/unknown cod)", "n/a not first tumor", "n/a not seq 0-59"], np.nan
)
OF_CANCER = {"alive or dead of other cause": 0, "dead (attributable to this cancer dx)": 1}


def seer_names(path: str | os.PathLike[str]) -> list[str] | None:
    """The column names in the `.dic` beside a listing; None unless the listing lacks its own."""
    listing = Path(path)
    stem = Path(listing.name.removesuffix(".gz")).stem
    beside = (listing.with_name(stem + suffix) for suffix in (".dic", ".DIC"))
    if (found := next(filter(Path.is_file, beside), None)) is None:
        return None
    dictionary = configparser.ConfigParser(
        delimiters="=", interpolation=None, strict=False, allow_no_value=True
    )
    try:
        dictionary.read_string(found.read_text("utf-8-sig", errors="replace"))
        if dictionary.getboolean("Export Options", "Variable names included", fallback=False):
            return None
        variables = dictionary.items("Variables")
    except configparser.Error as error:
        raise ValueError(
            f"{found.name} is not a SEER*Stat dictionary ({error}). Export it again, or move it."
        ) from None
    return [name for key, name in variables if re.fullmatch(r"var\d+name", key)]


def eras(what: str) -> list[str]:
    """The staging columns, newest first: eras overlap, and later editions are finer."""
    return [
        rf"derived eod 2018 {what}( recode)? \(.*",
        rf"(7th edition|derived seer (combined|cmb)) {what}( recode)? \(.*",
        rf"derived ajcc {what}, 7th ed.*",
        rf"derived ajcc {what}, 6th ed.*",
    ]


def tumour_number(text: str) -> float:
    """`One primary only`, `2nd of 2 or more primaries`."""
    return float(digits[0]) if (digits := re.match(r"\d+", text)) else 1


def colorectal_death(text: str) -> float:
    label = text.casefold()
    if label.isdigit():
        raise LookupError(text)
    if label.startswith("state dc") or "unknown cod" in label:
        return np.nan
    return label.startswith(("colon", "rectum"))


def without(values: Array, low: float, high: float) -> Array:
    return np.where((values >= low) & (values <= high), np.nan, values)


def read(listing: Listing) -> None:
    if patients := listing.all(PATIENT):
        listing.keep_first(
            # Older databases number the patients within each registry.
            patients + listing.all("seer registry.*"),
            [
                listing.values("sequence number", read=tumour_number),
                listing.values("year of diagnosis", read=tumour_number),
                -listing.values(MONTHS),
            ],
            "Later tumour of the same patient",
        )
        listing.standard["patient"] = listing.all(PATIENT)[0].array
    age = listing.values("age at diagnosis", "age recode with single ages.*", read=years)
    listing.add("age", without(age, UNKNOWN_AGE, UNKNOWN_AGE))
    listing.add_levels(SEX, "sex")
    for coding in (T, N, M):
        listing.add_levels(coding, *eras(coding.name))
    listing.add_levels(STAGE, *eras("(stage group|stg grp)"))
    listing.add_levels(SITE, "primary site - labeled", "primary site", "site recode icd-o-3/who.*")
    for kind in ("positive", "examined"):
        counts = listing.values(f"regional nodes {kind}.*")
        listing.add(f"nodes_{kind}", without(counts, *REGISTRY_CODES))

    months = without(listing.values(MONTHS), UNKNOWN_MONTHS, UNKNOWN_MONTHS)
    if listing.all(VITAL):
        dead = listing.values(VITAL, read=words(VITAL_STATUS))
    else:
        dead = listing.values(CAUSE, read=lambda text: text.casefold() != "alive")
    if listing.all(CAUSE_SPECIFIC):
        of_cancer = listing.values(CAUSE_SPECIFIC, read=words(OF_CANCER | NO_CAUSE))
    else:
        of_cancer = listing.values(CAUSE, read=colorectal_death)
    listing.add_deaths(months, dead, of_cancer, months)


MARKS = f"{VITAL}|{CAUSE_SPECIFIC}|{CAUSE}|derived (ajcc|eod|seer) .*"
SOURCE = Source("SEER*Stat", (MARKS,), read)

"""Where in the bowel a tumour lies."""

import re
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from crc_fast._core.checks import check_choice
from crc_fast.clinical.spellings import Coding


class Site(NamedTuple):
    spelling: str
    side: str | None = None
    distance: float = np.nan


SITES = {
    "cecum": Site("c?180|ca?ec(um|al)|coecum", "right", 186.25),
    "ascending colon": Site("c?182|ascend(ing|ens)", "right", 171.35),
    "hepatic flexure": Site("c?183|(hepatic|right)flexure", "right", 159.8),
    "transverse colon": Site("c?184|transvers(e|um)", "right", 130.65),
    "splenic flexure": Site("c?185|(splenic|left)flexure", "left", 101.5),
    "descending colon": Site("c?186|descend(ing|ens)", "left", 85.0),
    "sigmoid colon": Site("c?187|sigmoid(eum)?", "left", 44.0),
    "rectosigmoid junction": Site("c19|c?199|rectosigmoid(junction)?", "rectum", 19.5),
    "rectum": Site("c20|c?209|(upper|mid|middle|low|lower)?rect(um|al)", "rectum", 9.75),
    "right colon": Site("right(sided?)?|proximal", "right"),
    "left colon": Site("left(sided?)?|distal", "left"),
    "colon": Site("c18|c?18[89]|largeintestine|overlapping(lesion)?|"),
    "appendix": Site("c?181|appendix"),
    "other": Site(r"(?!c?(1[89]|20))(c\d\d|c?\d{3})|other"),
}


def site_of(text: str) -> str:
    text = text.casefold()
    if code := re.match(r"c\d\d(\.?\d)?\b", text):  # SEER follows the code with its label
        text = code[0]
    words = re.sub(r"\b(colon|of|the|nos)\b|[\W_]", "", text.replace("_", " "))
    if words or "colon" in text:
        for name, site in SITES.items():
            if re.fullmatch(site.spelling, words):
                return name
    raise LookupError(text)


SITE = Coding("site", tuple(SITES), site_of, ordered=False)


def parse_site(values: Any, *, errors: str = "raise") -> pd.Series:
    """Read names (`Caecum`, `Sigmoid colon`) and ICD-O or ICD-10 codes (`C18.7`, `187`).

    `colon` is the colon with no subsite, and `other` a code outside the large bowel. `errors` is
    as in `parse_t`.
    """
    return SITE.parse(values, errors)


def tumour_side(site: Any, *, rectum: str = "rectum") -> pd.Series:
    """`right` from the cecum to the transverse colon, `left` on to the sigmoid, then `rectum`.

    The rectosigmoid junction goes with the rectum. `rectum="left"` counts both as left.
    """
    check_choice("rectum", rectum, ["rectum", "left"])
    sites = parse_site(site)
    sides = [rectum if site.side == "rectum" else site.side for site in SITES.values()]
    table = pd.Categorical(sides, list(dict.fromkeys(["right", "left", rectum])))
    return pd.Series(table.take(sites.array.codes, allow_fill=True), sites.index, name="side")


def distance_from_anal_verge(site: Any) -> pd.Series:
    """The typical distance of each subsite, in cm; a gap where the subsite is not known."""
    sites = parse_site(site)
    table = np.array([site.distance for site in SITES.values()] + [np.nan])
    return pd.Series(table[sites.array.codes], sites.index, name="distance_cm")

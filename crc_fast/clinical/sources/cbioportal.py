"""cBioPortal: a study's patient file, or the web page's download with its long names."""

from crc_fast.clinical.sites import SITE
from crc_fast.clinical.sources.listing import Listing, Source, status, years
from crc_fast.clinical.spellings import SEX
from crc_fast.clinical.tnm import STAGE, M, N, T

PATIENT = "patient_id|patient id|#?patient identifier"
AJCC = "american joint committee on cancer"
STATUS = {
    "os": "os_status|overall survival status",
    "dss": "dss_status|disease-specific survival status",
    "dfs": "dfs_status|disease free status",
    "pfs": "pfs_status|progression free status",
}
MONTHS = {
    "os": r"os_months|overall survival \(months\)",
    "dss": "dss_months|months of disease-specific survival",
    "dfs": r"dfs_months|disease free \(months\)",
    "pfs": r"pfs_months|progress(ion)? free survival \(months\)",
}
# Older studies have the words without the `0:` or `1:` before them.
HALLMARK = r"[01]: ?[A-Za-z].*|LIVING|DECEASED|DiseaseFree|Recurred/Progressed"


def read(listing: Listing) -> None:
    if listing.all("sample[_ ]id"):
        later = listing.values("sample[_ ]type", read=lambda text: "primary" not in text.casefold())
        listing.keep_first(listing.all(PATIENT)[:1], [later], "Further sample of the same patient")
    patient = listing.all(PATIENT)[0]
    listing.check_unique(patient)
    listing.standard["patient"] = patient.array
    listing.add("age", listing.values("age|diagnosis age", "age[_ ]at[_ ]diagnosis", read=years))
    listing.add_levels(SEX, "sex", "gender")
    listing.add_levels(T, "path_t_stage|ajcc_tumor_pathologic_pt", f"{AJCC} tumor stage code")
    listing.add_levels(
        N, "path_n_stage|ajcc_nodes_pathologic_pn", f"neoplasm disease lymph node stage {AJCC} code"
    )
    listing.add_levels(
        M, "path_m_stage|ajcc_metastasis_pathologic_pm", f"{AJCC} metastasis stage code"
    )
    listing.add_levels(
        STAGE,
        f"ajcc_pathologic_tumor_stage|neoplasm disease stage {AJCC} code",
        "stage[_ ]at[_ ]diagnosis|tumor[_ ]stage|stage",
    )
    listing.add_levels(SITE, "icd_o_3_site|.*icd-o-3 site code", "icd_10|icd-10 classification")
    listing.add("nodes_positive", listing.values("lymph_nodes_examined_he_count"))
    listing.add("nodes_examined", listing.values("lymph_node_examined_count"))

    months = {name: listing.values(pattern) for name, pattern in MONTHS.items()}
    event = {name: listing.values(pattern, read=status) for name, pattern in STATUS.items()}
    listing.add_deaths(months["os"], event["os"], event["dss"], months["dss"])
    for name in ("dfs", "pfs"):
        listing.add_endpoint(name, months[name], event[name])


SOURCE = Source("cBioPortal", (PATIENT, "|".join(STATUS.values())), read, HALLMARK)

"""The TCGA Clinical Data Resource (Liu et al. 2018): all cancers on one sheet, in days."""

from crc_fast._core.outcomes import DAYS
from crc_fast.clinical.sources.listing import Listing, Source, words, years
from crc_fast.clinical.spellings import SEX
from crc_fast.clinical.tnm import STAGE

PATIENT = "bcr_patient_barcode"
EVENT = words({"0": 0, "1": 1})


def read(listing: Listing) -> None:
    colorectal = listing.values("type", read=lambda text: text.upper() in ("COAD", "READ")) == 1
    if not colorectal.any():
        raise ValueError(
            "Column 'type' has no COAD or READ patient. Use read_table for other cancers."
        )
    listing.keep(colorectal, "Not colorectal cancer")
    patient = listing.all(PATIENT)[0]
    listing.check_unique(patient)
    listing.standard["patient"] = patient.array
    listing.add("age", listing.values("age_at_initial_pathologic_diagnosis", read=years))
    listing.add_levels(SEX, "gender")
    listing.add_levels(STAGE, "ajcc_pathologic_tumor_stage")

    names = ("os", "dss", "dfi", "pfi")
    months = {name: listing.values(f"{name}[._]time") / DAYS["months"] for name in names}
    event = {name: listing.values(name, read=EVENT) for name in names}
    listing.add_deaths(months["os"], event["os"], event["dss"], months["dss"])
    listing.add_endpoint("dfs", months["dfi"], event["dfi"])
    listing.add_endpoint("pfs", months["pfi"], event["pfi"])


SOURCE = Source("TCGA-CDR", (PATIENT, "type", "os", "os[._]time"), read)

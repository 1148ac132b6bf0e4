import io

import pandas as pd
import pytest

from crc_fast.clinical import read_cohort
from crc_fast.clinical.sources import recognise, seer_names

CBIOPORTAL = """\
PATIENT_ID|AGE|SEX|PATH_T_STAGE|PATH_N_STAGE|PATH_M_STAGE|OS_STATUS|OS_MONTHS|DSS_STATUS|DSS_MONTHS
a|61|Female|T4A|N0|M0|0:LIVING|10|0:ALIVE OR DEAD TUMOR FREE|10
b|70|Male|T3|N1|MX|1:DECEASED|5|1:DEAD WITH TUMOR|5
c|55|Male|T2|N0|M0|1:DECEASED|7|0:ALIVE OR DEAD TUMOR FREE|7
d|80|Male|T3|N0|M1|1:DECEASED|2||2
"""
WEB = """\
Study ID|Patient ID|Sample ID|Sample Type|Diagnosis Age|Overall Survival Status|\
Overall Survival (Months)
s|a|a-2|Metastasis|61|1:DECEASED|10
s|a|a-1|Primary|61|1:DECEASED|10
s|b|b-1|Primary|50|0:LIVING|3
"""
GDC = """\
cases.submitter_id|demographic.vital_status|demographic.days_to_death|demographic.cause_of_death|\
diagnoses.days_to_last_follow_up|diagnoses.age_at_diagnosis|diagnoses.classification_of_tumor|\
diagnoses.ajcc_pathologic_t|treatments.treatment_type
a|Dead|1461|Cancer Related|'--|10000|Prior primary|T2c|Surgery
a|Dead|1461|Cancer Related|100|21915|primary|T3|Radiation
a|Dead|1461|Cancer Related|100|21915|primary|T3|Chemotherapy
b|Alive|'--|'--|487|14610|not reported|T1|Surgery
c|Dead|487|Not Reported|'--|14610|primary|TX|Surgery
"""
CDR = """\
bcr_patient_barcode|type|gender|ajcc_pathologic_tumor_stage|OS|OS.time|DSS|DSS.time|DFI|DFI.time
a|BRCA|FEMALE|Stage X|0|1|0|1|0|1
b|COAD|MALE|Stage IIA|1|487|#N/A|487|1|0
c|READ|FEMALE|[Discrepancy]|1|1461|0|1461|#N/A|#N/A
"""
SEER = """\
Patient ID|Sequence number|Age recode with single ages and 85+|\
Derived AJCC T, 6th ed (2004-2015)|Derived AJCC T, 7th ed (2010-2015)|\
Derived SEER Combined T (2016-2017)|Regional nodes positive (1988+)|Survival months|\
Vital status recode (study cutoff used)|SEER cause-specific death classification
01|2nd of 2 or more primaries|70 years|T1|T1|Blank(s)|00|0002|Dead|N/A not first tumor
01|1st of 2 or more primaries|65 years|T4|T4a|Blank(s)|03|0060|Dead|Alive or dead of other cause
02|One primary only|85+ years|T4NOS|Blank(s)|Blank(s)|98|Unknown|Dead|Dead (missing/unknown COD)
03|One primary only|50 years|Blank(s)|Blank(s)|p3|95|9999|Alive|Alive or dead of other cause
04|One primary only|51 years|TX|TX|Blank(s)|12|0007|Dead|Dead (attributable to this cancer dx)
05|2nd of 2 or more primaries|52 years|T2|T2|Blank(s)|00|0009|Alive|N/A not first tumor
"""


@pytest.fixture(params=["file", "plain text"])
def read(request, tmp_path):
    def from_file(text):
        (tmp_path / "cohort.tsv").write_text(text.replace("|", "\t"))
        return read_cohort(tmp_path / "cohort.tsv")

    def from_text(text):
        frame = pd.read_csv(io.StringIO(text), sep="|", dtype=str, keep_default_na=False)
        return recognise(frame.columns).standardise(frame)

    return from_file if request.param == "file" else from_text


def holds(cohort, **expected):
    found = {name: [None if pd.isna(v) else v for v in cohort[name]] for name in expected}
    assert found == expected


@pytest.mark.parametrize("case", [str, str.lower])
def test_cbioportal(read, case):
    cohort = read(case(CBIOPORTAL))
    holds(
        cohort,
        age=[61, 70, 55, 80],
        sex=["female", "male", "male", "male"],
        stage=["IIB", None, "I", "IV"],
        os_event=[0, 1, 1, 1],
        dss_event=[0, 1, 0, None],
        death_cause=[0, 1, 2, None],
    )
    assert cohort.attrs["source"] == "cBioPortal"
    assert "1 of 3 deaths" in cohort.attrs["notes"][0]
    assert cohort.columns.is_unique
    assert recognise(cohort.columns) is None


def test_the_web_download_has_a_row_a_sample(read):
    cohort = read(WEB)
    holds(cohort, **{"Sample ID": ["a-1", "b-1"]}, age=[61, 50], os_months=[10, 3], os_event=[1, 0])
    assert cohort.attrs["flow"] == [("Further sample of the same patient", 1, 2)]


@pytest.mark.parametrize("older", [False, True])
def test_gdc(read, older):
    text = GDC
    for prefix in ("demographic.", "diagnoses.", "treatments.") if older else ():
        text = text.replace(prefix, "").replace("cases.", "case_")
    cohort = read(text)
    holds(
        cohort,
        patient=["a", "b", "c"],
        age=[60, 40, 40],
        t=["T3", "T1", None],
        os_months=[48, 16, 16],
        death_cause=[1, 0, None],
    )
    assert [step[1:] for step in cohort.attrs["flow"]] == [(1, 4), (1, 3)]
    assert cohort.filter(like="treatment_type").columns.empty


def test_tcga_cdr(read):
    cohort = read(CDR)
    holds(
        cohort, stage=["IIA", None], os_months=[16, 48], death_cause=[None, 2], dfs_event=[1, None]
    )
    assert cohort["type"].value_counts().to_dict() == {"COAD": 1, "READ": 1}


def test_seer(read):
    holds(
        read(SEER),
        patient=["01", "02", "03", "04", "05"],
        age=[65, 85, 50, 51, 52],
        t=["T4a", "T4", "T3", None, "T2"],
        nodes_positive=[3, None, None, 12, 0],
        os_months=[60, None, None, 7, 9],
        dss_event=[0, None, 0, 1, None],
        death_cause=[2, None, 0, 1, None],
    )


def test_seer_causes_by_site(read):
    labels = ["Alive", "Colon excluding Rectum", "Diseases of Heart", "State DC not available"]
    cohort = read("Survival months|COD to site recode\n" + "".join(f"0001|{x}\n" for x in labels))
    holds(cohort, os_event=[0, 1, 1, 1], death_cause=[0, 1, 2, None])


def test_seer_names_come_from_the_dictionary(tmp_path):
    header, rows = SEER.replace("|", "\t").split("\n", 1)
    listing, names = tmp_path / "export.txt", header.split("\t")
    listing.write_text(rows)
    assert seer_names(listing) is None
    dictionary = "[Export Options]\nVariable names included=false\n[Variables]\n" + "".join(
        f"Var{k}Name={name}\nVar{k}DisplayType=Formatted\n" for k, name in enumerate(names, 1)
    )
    listing.with_suffix(".dic").write_text(dictionary)
    assert seer_names(listing) == seer_names(tmp_path / "export.txt.gz") == names
    holds(read_cohort(listing), os_event=[1, 1, 0, 1, 0])
    listing.with_suffix(".dic").write_text(dictionary.replace("=false", "=true"))
    assert seer_names(listing) is None


def test_what_a_source_never_holds_is_reported(read):
    with pytest.raises(ValueError, match=r"Vital status.*Export labels"):
        read(SEER.replace("|Dead|", "|0|").replace("|Alive|", "|1|"))
    with pytest.raises(ValueError, match="repeats 'a'"):
        read(CBIOPORTAL.replace("\nb|", "\na|"))
    with pytest.warns(UserWarning, match="'PATH_T_STAGE' has 'T7'"):
        holds(read(CBIOPORTAL.replace("T4A", "T7")), t=[None, "T3", "T2", "T3"])
    assert recognise(["patient_id", "age", "status", "months"]) is None


@pytest.mark.parametrize(
    ("name", "patients", "deaths", "causes"),
    [
        ("cbioportal/data_clinical_patient.txt", 594, 120, {0: 471, 1: 73, 2: 26}),
        ("gdc/clinical.tsv.gz", 458, 102, None),
        ("tcga_cdr.xlsx", 629, 128, {0: 501, 1: 79, 2: 27}),
    ],
)
def test_real_downloads(shared, name, patients, deaths, causes):
    if name.endswith(".xlsx"):
        pytest.importorskip("python_calamine")
    cohort = read_cohort(shared(f"data/{name}"))
    assert len(cohort) == cohort["patient"].nunique() == patients
    assert cohort["os_event"].sum() == deaths
    found = cohort["death_cause"].value_counts().to_dict() if "death_cause" in cohort else None
    assert found == causes


def test_the_web_download_gives_what_the_study_file_gives(shared, tmp_path):
    study = shared("data/cbioportal/data_clinical_patient.txt")
    lines = study.read_text().splitlines()
    header = lines[0].replace("#Patient Identifier", "Patient ID")
    (tmp_path / "web.tsv").write_text("\n".join([header, *lines[5:]]))
    pd.testing.assert_frame_equal(
        read_cohort(tmp_path / "web.tsv").loc[:, "patient":], read_cohort(study).loc[:, "patient":]
    )


def test_a_real_seer_header(shared):
    header = pd.read_csv(shared("data/seer_format/export_header.csv")).columns
    labels = pd.read_csv(shared("data/seer_format/value_labels.tsv"), sep="\t", dtype=str)
    row = labels.groupby("variable")["value"].last().reindex(header)
    cohort = recognise(header).standardise(row.to_frame().T)
    holds(cohort, age=[92], t=["T3"], n=["N2"], stage=["IIIA"], os_months=[131], os_event=[1])

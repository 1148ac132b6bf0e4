import numpy as np
import pandas as pd
import pytest

from crc_fast import clinical


def plain(column):
    return [None if pd.isna(value) else value for value in column]


@pytest.mark.parametrize(
    ("parse", "expected"),
    [
        (
            clinical.parse_t,
            {"pT4a": "T4a", " t3 ": "T3", "T4A": "T4a", "TX": None, "p3": "T3", "T4NOS": "T4"}
            | {"TIS": "Tis", "ypT0": "T0", 2.0: "T2", "cT3b": "T3", "Blank(s)": None, "88": None},
        ),
        (
            clinical.parse_n,
            {"ypN1b": "N1b", "N0(i+)": "N0", "pN1mi": "N1", "pN2a (5/20)": "N2a", "pX": None},
        ),
        (clinical.parse_m, {"cM0": "M0", "M1A": "M1a", "mx": None, "pT3 N0 M1c": "M1c"}),
        (
            clinical.parse_stage,
            {"STAGE IIA": "IIA", "stage iv": "IV", "3b": "IIIB", "IIINOS": "III", 0: "0"}
            | {"Stage IA": "I", "UNK Stage": None, "[Discrepancy]": None},
        ),
        (
            clinical.parse_site,
            {"Caecum": "cecum", "C18.7-Sigmoid colon": "sigmoid colon", 182: "ascending colon"}
            | {"C19": "rectosigmoid junction", "C209": "rectum", "Colon, NOS": "colon"}
            | {"Hepatic flexure of colon": "hepatic flexure", "C49.4": "other", None: None},
        ),
    ],
)
def test_spellings(parse, expected):
    assert plain(parse(list(expected))) == list(expected.values())


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("pT3 N1a M0", ["T3", "N1a", "M0"]),
        ("ypT4bN1cM1a", ["T4b", "N1c", "M1a"]),
        ("pT3 pN1 cM0", ["T3", "N1", "M0"]),
        ("pT3pN1cM0", ["T3", "N1", "M0"]),
        ("pT3 pN1c M0", ["T3", "N1c", "M0"]),
        ("pT2, pN0 (0/18), L1 V0 Pn1 R0", ["T2", "N0", None]),
        ("pT3 Pn1", ["T3", None, None]),
        ("Tis/NX/MX", ["Tis", None, None]),
    ],
)
def test_one_cell(cell, expected):
    assert plain(clinical.parse_tnm([cell]).iloc[0]) == expected


@pytest.mark.parametrize("value", ["T5", "T4c", "N1", "T3-4", "T2/T3", "T3?", "large", 2.5])
def test_what_is_unreadable_is_never_guessed(value):
    column = pd.Series(["T1", value], name="pT")
    with pytest.raises(ValueError, match="'pT' has"):
        clinical.parse_t(column)
    parsed = clinical.parse_t(column, errors="gap")
    assert (plain(parsed), parsed.attrs["unreadable"]) == (["T1", None], [value])


@pytest.mark.parametrize(
    ("t", "stages"),
    [
        ("T1", "I IIIA IIIA IIIA IIIA III IIIA IIIB -"),
        ("T2", "I IIIA IIIA IIIA IIIA IIIB IIIB IIIB -"),
        ("T3", "IIA IIIB IIIB IIIB IIIB III IIIB IIIC -"),
        ("T4", "II III III III III IIIC IIIC IIIC -"),
        ("T4a", "IIB IIIB IIIB IIIB IIIB IIIC IIIC IIIC -"),
        ("T4b", "IIC IIIC IIIC IIIC IIIC IIIC IIIC IIIC -"),
        ("TX", "- III III III III III III III -"),
        ("Tis", "0 - - - - - - - -"),
        ("T0", "- - - - - - - - -"),
    ],
)
def test_the_table_of_stages(t, stages):
    n = ["N0", "N1", "N1a", "N1b", "N1c", "N2", "N2a", "N2b", "NX"]
    assert [stage or "-" for stage in plain(clinical.ajcc_stage(t, n, "M0"))] == stages.split()


def test_metastasis_and_its_options():
    m = pd.Series(["M1", "M1a", "M1b", "M1c", "MX"], index=list("abcde"))
    stage = clinical.ajcc_stage("TX", "NX", m)
    assert plain(stage) == ["IV", "IVA", "IVB", "IVC", None]
    assert stage.cat.ordered
    assert stage.index.equals(m.index)
    assert clinical.ajcc_stage("T3", "N0", m, edition=7)["d"] == "IVB"
    assert clinical.ajcc_stage("T3", "N0", m, mx_as_m0=True)["e"] == "IIA"
    both = clinical.ajcc_stage(
        ["T1", "TX", "T3"], "N0", "MX", clinical=("cT3", "cN2", ["M0", "MX", "M1a"]), mx_as_m0=True
    )
    assert plain(both) == ["I", "IIA", "IVA"]
    with pytest.raises(ValueError, match="edition"):
        clinical.ajcc_stage("T3", "N0", "M0", edition=6)
    with pytest.raises(ValueError, match="different indexes"):
        clinical.ajcc_stage(pd.Series(["T3"] * 5), "N0", m)


def test_against_the_recorded_stage_of_tcga(shared):
    tcga = pd.read_csv(shared("data/tcga_coadread.csv")).query("ajcc_edition == '7th'")
    recorded = clinical.parse_stage(tcga["stage"])
    derived = clinical.ajcc_stage(tcga["pT"], tcga["pN"], tcga["pM"], edition=7, mx_as_m0=True)
    differ = recorded.notna() & (recorded != derived)
    assert (recorded.count(), differ.sum()) == (181, 19)


def test_nodes(trial):
    n = clinical.n_from_nodes([0, 1, 2, 3, 4, 6, 7, None])
    assert plain(n) == ["N0", "N1a", "N1b", "N1b", "N2a", "N2a", "N2b", None]
    assert plain(clinical.negative_nodes([3, 0, None], [12, 0, 5])) == [9, 0, None]
    assert plain(clinical.node_ratio([3, 0, None], [12, 0, 5])) == [0.25, None, None]
    for count in (-1, 1.5, 98, np.inf, "few"):
        with pytest.raises(ValueError, match="positive"):
            clinical.n_from_nodes([count])
    with pytest.raises(ValueError, match="rows 'b'"):
        clinical.node_ratio(pd.Series({"a": 1, "b": 9}), [5, 5])
    assert trial.loc[0, ["t", "n", "stage"]].tolist() == ["T3", "N2a", "IIIB"]


def test_side_and_distance():
    sites = ["C18.4", "splenic flexure", "Rectosigmoid", "C18.9", None]
    assert plain(clinical.tumour_side(sites)) == ["right", "left", "rectum", None, None]
    assert plain(clinical.tumour_side(sites, rectum="left"))[2] == "left"
    assert plain(clinical.distance_from_anal_verge(sites)) == [130.65, 101.5, 19.5, None, None]


def test_cohorts_get_the_finest_levels_that_all_rows_share():
    one = pd.DataFrame({"t": ["T4a", "T4b", None], "n": ["N1a", "N2a", "N2b"]})
    other = pd.DataFrame({"t": ["t4", "t1"], "n": ["n1", "n0"]})
    assert plain(clinical.harmonise(one)["t"]) == ["T4a", "T4b", None]
    a, b = clinical.harmonise(one, other)
    assert (plain(a["t"]), plain(a["n"])) == (["T4", "T4", None], ["N1", "N2a", "N2b"])
    assert a.dtypes.equals(b.dtypes)
    assert list(b["n"].cat.categories) == ["N0", "N1", "N2a", "N2b"]
    assert one.loc[0, "t"] == "T4a"
    named = clinical.harmonise(pd.DataFrame({"g": ["II", "IIA", "IIIB"]}), columns={"g": "stage"})
    assert plain(named["g"]) == ["II", "II", "IIIB"]

import gzip
import re
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from crc_fast.clinical import files, read_cohort, read_table

CLEAN = """id,age,cea,invasion,site,surgery
007,61,2.5,None,côlon,2020-03-04
012,,10.25,Deep,rectum,2020-11-25
130,48,,None,côlon,
131,70,1.5,Deep,,2019-01-02
"""
EXPECTED = pd.DataFrame(
    {
        "id": ["007", "012", "130", "131"],
        "age": [61, np.nan, 48, 70],
        "cea": [2.5, 10.25, np.nan, 1.5],
        "invasion": pd.Categorical(["None", "Deep", "None", "Deep"]),
        "site": pd.Categorical(["côlon", "rectum", "côlon", None]),
        "surgery": np.array(["2020-03-04", "2020-11-25", "NaT", "2019-01-02"], "datetime64[us]"),
    }
)


def dated(*dates):
    return CLEAN.replace("2020-03-04", dates[0]).replace("2020-11-25", dates[1])


SAVED = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "Excel's hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "mark": CLEAN.encode("utf-8-sig"),
    "Windows": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "old Mac": CLEAN.replace("\n", "\r"),
    "UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "gzip": gzip.compress(CLEAN.encode()),
    "title": "Colon cohort, March 2024\n\n" + CLEAN,
    "padded title": "Colon cohort,,,,,\n,,,,,\n" + CLEAN,
    "comments": "#Id,Age,CEA,Invasion,Site,Date\n#1,1,1,1,1,1\n" + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n\n,,,,,\n  \n"),
    "space before a quote": CLEAN.replace("id,", "id, ").replace(",None", ', "None"'),
    "empty column": CLEAN.replace("\n", ",\n"),
    "rows that end in a delimiter": CLEAN.replace("\n", ",\n").replace("surgery,", "surgery"),
    "full-width forms": CLEAN.replace("2.5", "\uff12\uff0e\uff15").replace("Deep", "\uff24eep", 1),
    "spaces": CLEAN.replace(",", " ,\u00a0"),
    "split accent": CLEAN.replace("ô", "o\u0302", 1),
    "guarded zeros": CLEAN.replace("007", '="007"'),
    "letter case": CLEAN.replace("1.5,Deep", "1.5,DEEP"),
    "missing words": CLEAN.replace(",,1", ",[Not Available],1").replace(",,", ",'--,"),
    "day first": dated("04/03/2020", "25/11/2020"),
    "month first": dated("3/4/20", "11/25/20"),
    "month names": dated("04-Mar-20", "25NOV2020"),
}


@pytest.fixture
def read(tmp_path):
    def read(content, name="cohort.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(tmp_path / name, **options)

    return read


@pytest.mark.parametrize("form", SAVED)
def test_a_file_as_people_save_it(read, form):
    assert_frame_equal(read(SAVED[form], "misleading.xls"), EXPECTED)


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
@pytest.mark.parametrize("word", ["µg/L", "Größe", "José", "5 °C – ±2", "Å", "m²", "€"])
def test_short_files_in_each_encoding(read, word, encoding):
    assert read(f"a,b\n1,{word}\n".encode(encoding))["b"][0] == word


@pytest.mark.parametrize("kind", ["xlsx", "xls", "parquet", "dta", "sav", "xport", "sas7bdat"])
def test_other_formats_are_known_by_content(tmp_path, kind):
    frame = EXPECTED.astype({"invasion": object, "site": object}).fillna({"site": ""})
    path = tmp_path / f"cohort.{kind}"
    if kind == "xlsx":
        pytest.importorskip("openpyxl")
        frame.to_excel(path, index=False, startrow=2, startcol=1)
    elif kind == "xls":  # the same frame, written by xlwt
        path.write_bytes(gzip.decompress(Path(__file__).with_name("cohort.xls.gz").read_bytes()))
    elif kind == "parquet":
        frame.set_index("id").to_parquet(path)
    elif kind == "dta":
        frame.to_stata(path, write_index=False, version=118)
    else:
        engine = pytest.importorskip("pyreadstat")
        if not hasattr(engine, f"write_{kind}"):
            pytest.skip(f"This pyreadstat cannot write {kind}")
        getattr(engine, f"write_{kind}")(frame, path)
    found = read_table(path.rename(tmp_path / "cohort.csv"))
    assert_frame_equal(found.astype({"surgery": "datetime64[us]"}), EXPECTED)


def test_value_labels(tmp_path):
    path, labels = tmp_path / "a.dta", {"sex": {1: "male", 2: "female"}, "age": {999: "Unknown"}}
    pd.DataFrame({"sex": [2, 1], "age": [61, 999]}).to_stata(path, value_labels=labels)
    assert list(read_table(path)["sex"]) == ["female", "male"]
    np.testing.assert_array_equal(read_table(path)["age"], [61, np.nan])
    codes = read_table(path, labels=False, missing=[999])
    np.testing.assert_array_equal(codes[["sex", "age"]], [[2, 61], [1, np.nan]])


@pytest.mark.parametrize("notes", [[], ["Exported from the registry", "Checked in March"]])
def test_sheets(tmp_path, notes):
    pytest.importorskip("openpyxl")
    with pd.ExcelWriter(path := tmp_path / "book.xlsx") as book:
        pd.DataFrame(notes).to_excel(book, sheet_name="Notes", header=False, index=False)
        EXPECTED.to_excel(book, sheet_name="Patients", index=False)
    assert len(read_table(path, sheet="Patients")) == len(read_table(path, sheet=1)) == 4
    for sheet in (None, "patient"):
        with pytest.raises(ValueError, match="'Notes', 'Patients'"):
            read_table(path, sheet=sheet)


def test_zeros_stay_in_identifiers_and_leave_measurements(read):
    names = ["Patient ID", "Survival months", "Fallnummer", "nhs"]
    frame = read("01,0012,0040,12345678901234567\n01,Unknown,0041,2\n", names=names)
    assert frame.iloc[0].tolist() == ["01", 12, "0040", "12345678901234567"]


@pytest.mark.parametrize(
    ("content", "names"),
    [
        ("#,age\n1,50\n", ["#", "age"]),
        (",age\n1,50\n", ["column_1", "age"]),
        ("age\tsex\nP1\t50\tf\nP2\t60\tm\n", ["column_1", "age", "sex"]),
        ("#a,b\n#1,1\nid,5-FU\n1,yes\n", ["id", "5-FU"]),
        ("age\n50\n60\n", ["age"]),
        ('"age\n(years)",sex\n50,f\n', ["age\n(years)", "sex"]),
    ],
)
def test_unusual_headers(read, content, names):
    assert list(read(content)) == names


@pytest.mark.parametrize(
    ("values", "message", "mend", "first"),
    [
        (["03/04/2020", "05/06/2020"], "dayfirst=", {"dayfirst": True}, pd.Timestamp("2020-04-03")),
        (["13/04/2020", "04/13/2020"], "does not settle", {"text": "X"}, "13/04/2020"),
        (["2020-01-02", "2020-13-02"], "no date", {"text": "x"}, "2020-01-02"),
        (["2.5", "<0.5"], r"'x' has '<0\.5' among numbers", {"missing": "<0.5"}, 2.5),
        (["1.234", "12"], "decimal=", {"decimal": ","}, 1234),
        (["1,234", "12"], "decimal=", {"decimal": ","}, 1.234),
        (["1,5", "2.5"], "one decimal mark", {"text": "x"}, "1,5"),
        ([*"01" * 30, "see note"], "'see note' among numbers", {"missing": "see note"}, 0),
        ([*"123456789", "pending"], "'pending' among numbers", {"missing": ["Pending"]}, 1),
    ],
)
def test_an_ambiguous_column_names_its_cause_and_mend(read, values, message, mend, first):
    content = "n;x\n" + "".join(f"1;{value}\n" for value in values)
    with pytest.raises(ValueError, match=message):
        read(content)
    assert read(content, **mend)["x"][0] == first
    assert list(read(content, columns="n")) == ["n"]


def test_other_columns_settle_a_doubt(read):
    frame = read("a;b;c;d\n1,234;2,5;03/04/2020;25/04/2020\n")
    assert (frame["a"][0], frame["c"][0]) == (1.234, pd.Timestamp("2020-04-03"))
    assert read('a,b\n"1,234",2.5\n')["a"][0] == 1234


def test_a_missing_word_can_be_a_level(read):
    assert read("a,b\n1,Unknown\n2,x\n", levels="unknown")["b"][0] == "Unknown"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("a,b\n", "no rows"),
        ("a,a\n1,2\n", "more than one column named 'a'"),
        (CLEAN + "Total,179,14.25,,,\n", "row of totals"),
        (CLEAN.replace("007", ",(years),(ng/mL),,,\n007"), "row of units"),
        (CLEAN.replace("007", ",-,-,,,\n007"), "row of units"),
        ('id,a\n1,"open\n2,b\n3,c\n', "not closed"),
        ("1,61,m\n2,70,f\n", "names="),
        ('id,a\n1,1.234\n2,"1,5"\n', "among decimal commas"),
        (CLEAN + "Total: 4\n", "Line 6, 'Total: 4', has 1 cells"),
        (gzip.compress(CLEAN.encode())[:-20], "cut short"),
        (b"\x89PNG\r\n\x1a\n\0\0", "encoding="),
        (b"PK\x03\x04 and no more", "Cannot read cohort.csv"),
    ],
)
def test_what_is_no_table_is_refused(read, content, message):
    with pytest.raises(ValueError, match=message):
        read(content)


def test_a_url_is_not_fetched():
    with pytest.raises(ValueError, match="Only local files"):
        read_cohort("file:///cohort.csv")


def test_size_limits(read, monkeypatch, tmp_path):
    monkeypatch.setattr(files, "MAX_BYTES", 1000)
    monkeypatch.setattr(files, "MAX_CELLS", 100)
    large = b"a,b\n" + b"1,2\n" * 300
    members = gzip.compress(large) + gzip.compress(b"1,2\n")
    parquet = pd.DataFrame({"a": [True] * 101}).to_parquet(store_schema=False)
    with zipfile.ZipFile(tmp_path / "sparse.xlsx", "w") as book:
        book.writestr("xl/worksheets/sheet1.xml", '<dimension ref="A1:XFD1048576"/>')
    sparse = (tmp_path / "sparse.xlsx").read_bytes()
    for content in (large, gzip.compress(large), members, parquet, sparse):
        with pytest.raises(ValueError, match="the limit is"):
            read(content)


def test_a_missing_engine_gives_the_command(read, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyreadstat", None)
    with pytest.raises(ImportError, match=r"pip install .*\[sas\]"):
        read(b"$FL2")


def test_an_unknown_source_is_its_table(tmp_path):
    (tmp_path / "a.csv").write_bytes(CLEAN.encode())
    assert_frame_equal(read_cohort(tmp_path / "a.csv"), EXPECTED)


def test_a_source_is_read_in_spite_of_columns_that_nobody_asked_for(tmp_path):
    names = ["Patient ID", "Survival months", "Vital status recode (study cutoff used)", "CEA"]
    variables = "".join(f"Var{i}Name={name}\n" for i, name in enumerate(names, 1))
    (tmp_path / "export.dic").write_text(
        f"[Export Options]\nVariable names included=false\n[Variables]\n{variables}"
    )
    (path := tmp_path / "export.txt").write_text("001,0012,Dead,<0.5\n002,0100,Alive,3\n")
    first = read_cohort(path, columns=["patient", "os_months", "os_event"]).iloc[0]
    assert first.tolist() == ["001", 12, 1]
    assert list(read_cohort(path)["CEA"]) == list(read_table(path)["CEA"]) == ["<0.5", "3"]
    for reader in (read_cohort, read_table):
        with pytest.raises(ValueError, match="among numbers"):
            reader(path, columns="CEA")
    path.write_text('001,"1,200",Dead,1\n')
    with pytest.raises(ValueError, match="decimal="):
        read_cohort(path)


def test_cells_of_several_lines_or_values(read):
    assert read('id,note\n1,"well,\nhome, day 4"\n2,x\n')["note"][0] == "well,\nhome, day 4"
    assert len(read(pd.DataFrame({"drugs": [["a"], ["a", "b"]]}).to_parquet())) == 2


def test_a_patient_is_no_row_of_units_or_totals(read):
    assert len(read(pd.DataFrame({"id": [1, 2], "colectomy": ["-", "Total"]}).to_parquet())) == 2


def test_typeset_minus_signs(read):
    assert list(read("id,days\n" + "1,−21098\n" * 50)["days"]) == [-21098] * 50


def test_none_is_a_level_among_codes(read):
    assert read("a,b\n1,None\n" + "1,1\n1,2\n" * 50)["b"][0] == "None"


def test_a_count_matrix_reads_as_in_pandas(shared):
    path = shared("data/tcga_coad_counts/counts.tsv.gz")
    assert_frame_equal(read_table(path), pd.read_csv(path, sep="\t"))


def test_a_delimiter_in_quotes_after_a_space(read):
    assert read('id, note, age\n1, "well, home", 61\n2, x, 70\n')["note"][0] == "well, home"


def test_short_rows_are_padded_only_on_request(read):
    whole = "Clinic\n\nid,age,cea,nodes\n1,61,2.5,3\n2,70,3.5,\n3,48,1.5,\n4,55,4.5,\n"
    trimmed = whole.replace(",\n", "\n")
    assert_frame_equal(read(trimmed, pad=True), read(whole))
    for short in (trimmed, whole.replace("70,", "").replace("48,", ""), whole.replace("70,", "")):
        with pytest.raises(ValueError, match=r"Line 5, .* has 3 cells, but there are 4 .* pad="):
            read(short)
    with pytest.raises(ValueError, match=r"Line 8, .* has 5 cells"):
        read(whole + "5,1,2,3,4\n", pad=True)


@pytest.mark.parametrize("content", ["id,days\n1,968\n2,2.007\n", 'x,days\n"1,5",968\n2,2.007\n'])
def test_thousands_in_a_comma_file_are_not_taken_for_decimals(read, content):
    with pytest.raises(ValueError, match=r"'2\.007', whose mark may set off"):
        read(content)
    assert list(read(content, decimal=",")["days"]) == [968, 2007]


def test_three_decimals_in_a_comma_file(read):
    frame = read("a,b,c\n2.007,3,1968\n1.521,2.125,2.007\n")
    np.testing.assert_array_equal(frame, [[2.007, 3, 1968], [1.521, 2.125, 2.007]])
    with pytest.raises(ValueError, match="decimal="):
        read('a,b\n2.007,"1,5"\n')


@pytest.mark.parametrize("kind", ["csv", "xlsx"])
def test_empty_rows_and_grouping_leave_whole_numbers_whole(tmp_path, kind):
    pytest.importorskip("openpyxl")
    saved = pd.DataFrame({"id": [1, 2], "days": ["1 336", 12], "lab": ["01", "02"]}, dtype=object)
    write = getattr(saved.reindex([0, 8, 9, 1]), "to_csv" if kind == "csv" else "to_excel")
    write(path := tmp_path / f"a.{kind}", index=False)
    expected = pd.DataFrame({"id": [1, 2], "days": [1336, 12], "lab": ["01", "02"]})
    assert_frame_equal(read_table(path), expected)


def test_utf8_is_never_taken_for_a_code_page(read):
    for word in ("è", "Å", "décédé", "死亡", "Łódź", "×", "→", "™"):
        for rows in (1, 30):
            frame = read(f"{word},x\n" + f"1,{word}\n" * rows)
            assert (frame.columns[0], frame["x"][0]) == (word, word)


@pytest.mark.parametrize(
    ("word", "encoding"), [("Białystok", "cp1250"), ("结肠癌", "gbk"), ("кишка", "cp1251")]
)
def test_another_code_page_is_not_garbled(read, word, encoding):
    content = f"id,x\n1,{word}\n".encode(encoding)
    with pytest.raises(ValueError, match="encoding="):
        read(content)
    assert read(content, encoding=encoding)["x"][0] == word


@pytest.mark.parametrize("word", ["informações", "cm³", "£100", "¿Qué?", "10³/µL", "Müßig"])
def test_western_text_is_not_taken_for_garbled(read, word):
    assert read(f"id,x\n1,{word}\n".encode("cp1252"))["x"][0] == word


@pytest.mark.parametrize(
    "values", [["(21098)", "(300)", "5"], ["45%", "3"], ["pending", "2.5", "3.1", "4.4"]]
)
def test_a_measurement_does_not_become_levels(read, values):
    with pytest.raises(ValueError, match=re.escape(values[0])):
        read("id,x\n" + "".join(f"1,{value}\n" for value in values))


def test_a_number_that_repeats_keeps_its_zeros(read):
    assert list(read("Chart number,age\n0123,61\n0123,62\n")["Chart number"]) == ["0123"] * 2


@pytest.mark.parametrize("status", [("1", "2"), ("Dead", "Alive"), ("yes", "no")])
def test_a_table_with_cbioportals_names_is_not_its_download(tmp_path, status):
    path = tmp_path / "ours.csv"
    path.write_text("patient_id,sex,os_status\n1,0,{}\n1,1,{}\n".format(*status))
    cohort = read_cohort(path)
    assert list(cohort) == ["patient_id", "sex", "os_status"]
    assert list(cohort["sex"]) == [0, 1]


def test_a_sources_untidy_measurement_is_no_categorical(tmp_path):
    (path := tmp_path / "a.csv").write_text("PATIENT_ID,OS_STATUS,CEA\na,LIVING,<1\nb,LIVING,2\n")
    assert read_cohort(path)["CEA"].dtype != "category"


def test_a_wide_table_is_typed_as_a_narrow_one(read, monkeypatch):
    rows = [f"0{k % 3},{k},1.{k:05},{'aB'[k > 2] if k else 1}" for k in range(9)]
    content = "\n".join(["code,n,x,word", *rows, "01,NA,1.5,A", "02,9,,a"])
    narrow = read(content)
    monkeypatch.setattr(files, "WIDE", 1)
    assert_frame_equal(read(content), narrow)


def test_a_word_that_repeats_among_long_decimals_is_refused(read):
    content = "id,x\n" + "".join(f"1,0.{k:05}\n2,pending\n" for k in range(9))
    with pytest.raises(ValueError, match="'pending' among numbers"):
        read(content)


def test_long_decimals_keep_their_own_values(read):
    content = "id,x,y\n1.00010,0.12345,a\n1.0001,-9.9999,2.50001\n2,1.5000e-07,B\n3,1.5,3.50001\n"
    frame = read(content, missing="-9.9999")
    assert list(frame["id"]) == ["1.00010", "1.0001", "2", "3"]
    np.testing.assert_array_equal(frame["x"], [0.12345, np.nan, 1.5e-7, 1.5])
    assert list(frame["y"]) == ["a", "2.50001", "B", "3.50001"]

"""Reads a file into a typed frame, and a known source's file into a cohort."""

import csv
import os
import re
import struct
import zipfile
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from crc_fast._core.checks import listed, nearest_hint
from crc_fast._core.table import as_names
from crc_fast._kernels.compiler import Array
from crc_fast.clinical.cells import AmbiguousColumn, Spelling, Vocabulary
from crc_fast.clinical.files import Cells, Layout, open_cells
from crc_fast.clinical.sources import Source, recognise, seer_names

Words = str | Iterable[str]

_UNIT = re.compile(r"-|[(\[][^\d'].*[)\]]")
_TOTAL = re.compile(r"(grand )?(totals?|sum|mean|average):?", re.IGNORECASE)


def read_cohort(
    path: str | os.PathLike[str],
    *,
    columns: Words | None = None,
    needed: Words | None = None,
    **options: Any,
) -> pd.DataFrame:
    """Read a file of patients. The options are those of `read_table`.

    A download from cBioPortal, GDC, TCGA-CDR or SEER*Stat is known by its columns, and gives a row
    a patient with the standard columns added; `columns` chooses among all of those. Any other file
    gives what `read_table` gives.

    With `needed`, only those columns must be unambiguous. Any other that is not stays text.
    """
    frame, source, faults = _read(path, columns=columns, whole_source=True, **options)
    if needed is not None or source is None:
        wanted = faults if needed is None else as_names(needed)
        _refuse(path, {name: fault for name, fault in faults.items() if name in wanted})
    if source is None:
        return frame
    try:
        cohort = source.standardise(frame)
    except ValueError as error:  # an untidy column matters after all, if the source needs it
        _refuse(path, {name: fault for name, fault in faults.items() if repr(name) in str(error)})
        raise
    if columns is not None:
        cohort = cohort.iloc[:, _find(columns, list(cohort), "columns")]
        _refuse(path, {name: fault for name, fault in faults.items() if name in cohort})
    return cohort


def read_table(
    path: str | os.PathLike[str],
    *,
    columns: Words | None = None,
    text: Words = (),
    missing: Words = (),
    levels: Words = (),
    dayfirst: bool | None = None,
    decimal: str | None = None,
    names: Sequence[str] | None = None,
    header: int | None = None,
    sheet: str | int | None = None,
    sep: str | None = None,
    encoding: str | None = None,
    labels: bool = True,
    pad: bool = False,
) -> pd.DataFrame:
    """Read a local CSV, TSV, gzip, Excel, Parquet, Stata, SAS or SPSS file as a typed frame.

    Columns become numbers, dates, categoricals or, for identifiers, strings. One that can be read
    in two ways raises a ValueError that names the value and the option that settles it.

    columns: the columns to read; the others are not checked.
    text: columns to keep as strings.
    missing: more words that mean a missing value.
    levels: words that usually mean a missing value, but are values here, such as "Unknown".
    dayfirst: whether 03/04/2020 is in April. By default the file's other dates must settle it.
    decimal: "." or ",". By default the file's other numbers must settle it.
    names: the names of the columns, for a file without a header.
    header: the row that holds the names, counted from 1.
    sheet: a workbook's sheet, by name or by position from 0. By default the first.
    sep, encoding: a text file's delimiter and encoding.
    labels: whether Stata's and SPSS's codes are replaced by their value labels.
    pad: whether a text file's rows may leave off their empty last cells.
    """
    return _read(**locals())[0]


def _read(
    path: str | os.PathLike[str],
    *,
    columns: Words | None = None,
    text: Words = (),
    missing: Words = (),
    levels: Words = (),
    dayfirst: bool | None = None,
    decimal: str | None = None,
    whole_source: bool = False,
    **layout: Any,
) -> tuple[pd.DataFrame, Source | None, dict[str, str]]:
    if decimal not in (None, ".", ","):
        raise ValueError(f"decimal must be '.' or ',', not {decimal!r}.")
    if "://" in os.fspath(path):
        raise ValueError(f"Only local files are read. Download {path}, and pass its path.")
    file = Path(path).expanduser()
    if file.exists() and not file.is_file():
        raise ValueError(f"{file} is not a file. Pass the path of one table.")
    try:
        if layout.get("names") is None:
            layout["names"] = seer_names(file)
        cells = open_cells(file, Layout(**layout))
    except (ValueError, csv.Error, struct.error, zipfile.BadZipFile) as error:
        raise ValueError(f"Cannot read {file.name}. {error}") from error

    spelling = Spelling(decimal, dayfirst, _words(missing), _words(levels))
    written = {i: c for i, c in enumerate(cells.columns) if not isinstance(c, pd.Series)}
    vocabulary = Vocabulary(written, spelling, cells.sep)
    names = [name or f"column_{i + 1}" for i, name in enumerate(cells.names)]
    source = recognise(names)
    if source and not source.wrote(names, vocabulary.distinct):
        source = None
    if columns is None or (source and whole_source):
        chosen = [
            i for i, name in enumerate(cells.names) if name or _used(cells, vocabulary, i).any()
        ]
    else:
        chosen = _find(columns, names, "columns")
    if repeated := [name for name, n in Counter(names[i] for i in chosen).items() if n > 1]:
        raise ValueError(
            f"{file.name} has more than one column named {listed(repeated)}. Rename them, or pass "
            "header= if that row is not the header, or names= if the file has none."
        )
    rows = _rows_in_use(cells, vocabulary)
    if not rows.any():
        raise ValueError(f"Cannot read {file.name}. It has a header but no rows.")

    _check_ends(file, cells, vocabulary, rows)
    if not rows.all():
        vocabulary.codes = {i: codes[rows] for i, codes in vocabulary.codes.items()}

    as_text, typed, faults = set(_find(text, names, "text")), {}, {}
    for i in chosen:
        name, column = names[i], cells.columns[i]
        if i not in written:
            column = column if rows.all() else column[rows].reset_index(drop=True)
            typed[name] = _as_text(column) if i in as_text else _without(column, spelling.missing)
            continue
        try:
            typed[name] = vocabulary.text(i) if i in as_text else vocabulary.typed(i, name)
        except AmbiguousColumn as error:
            typed[name] = vocabulary.text(i)  # as levels, it would pass for a factor in a model
            faults[name] = f"Column {name!r} {error}."
    # A known source has many untidy columns that nobody asked for. They stay as they are written.
    if not whole_source and (source is None or columns is not None):
        _refuse(file, faults)
    return pd.DataFrame(typed), source, faults


def _refuse(path: str | os.PathLike[str], faults: dict[str, str]) -> None:
    if faults:
        names, shown = list(faults), list(faults.values())[:5]
        more = [f"There are such faults in {listed(names[5:])} too."] if names[5:] else []
        mend = "To keep a column as it is written, name it in text=; to leave it out, use columns=."
        raise ValueError("\n".join([f"Cannot read {Path(path).name}.", *shown, *more, mend]))


def _check_ends(file: Path, cells: Cells, vocabulary: Vocabulary, rows: Array) -> None:
    """Refuse a row of units or of totals, which would pass for a patient."""
    spelling = vocabulary.spelling
    first, last = (_row(cells, vocabulary, row) for row in np.flatnonzero(rows)[[0, -1]])
    alone = not any(word[0].isalpha() for word in last[1:])  # "Total" is also a colectomy
    if first and all(map(_UNIT.fullmatch, first)) and first[0] not in spelling.missing:
        kind, row, mend = "units", first, f"missing={first[0]!r}"
    elif last and _TOTAL.fullmatch(last[0]) and alone and last[0] not in spelling.levels:
        kind, row, mend = "totals", last, f"levels={last[0]!r}"
    else:
        return
    raise ValueError(
        f"Cannot read {file.name}. The row with {listed(row, 3)} looks like a row of {kind}. "
        f"Remove it, or pass {mend} if it is a patient."
    )


def _row(cells: Cells, vocabulary: Vocabulary, row: int) -> list[str]:
    words = vocabulary.row(row)
    for i, column in enumerate(cells.columns):
        if isinstance(column, pd.Series) and pd.notna(value := column.iat[row]):
            words[i] = str(value)
    return [words[i] for i in sorted(words)]


def _words(words: Words) -> tuple[str, ...]:
    return tuple(map(str, [words] if np.isscalar(words) else words))


def _find(wanted: Words, names: list[str], option: str) -> list[int]:
    """Find columns by name, in another letter case if need be."""
    places = {name.lower(): i for i, name in enumerate(names)} | {n: i for i, n in enumerate(names)}
    counts, found = Counter(names), []
    for name in _words(wanted):
        if (place := places.get(name, places.get(name.lower()))) is None:
            raise ValueError(
                f"{option}= names {name!r}, which is no column.{nearest_hint(name, names)}"
            )
        if counts[names[place]] > 1:
            raise ValueError(f"There is more than one column named {name!r}. Rename them.")
        found.append(place)
    return found


def _used(cells: Cells, vocabulary: Vocabulary, i: int) -> Array:
    if i in vocabulary.spans:
        return ~vocabulary.blank[vocabulary.spans[i]][vocabulary.codes[i]]
    return cells.columns[i].notna().to_numpy()


def _rows_in_use(cells: Cells, vocabulary: Vocabulary) -> Array:
    rows = np.zeros(len(cells.columns[0]), bool)
    for i in range(len(cells.columns)):
        if (rows := rows | _used(cells, vocabulary, i)).all():
            break
    return rows


def _as_text(column: pd.Series) -> pd.Series:
    return column.convert_dtypes().astype(str).where(column.notna())


def _without(column: pd.Series, missing: tuple[str, ...]) -> pd.Series:
    """Blank the codes, such as 999, that stand for a gap in a column that the file has typed."""
    if not missing or column.dtype.kind not in "iuf":
        return column
    return column.mask(column.isin(pd.to_numeric(list(missing), errors="coerce")))

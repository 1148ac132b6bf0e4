"""Opens a local file as named columns of cells. Its format is known by its content."""

import csv
import gzip
import io
import re
import zipfile
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from statistics import mode
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from crc_fast._core.checks import listed
from crc_fast._core.extras import import_extra
from crc_fast.clinical.cells import LONG_DECIMAL, end_to_end

MAX_BYTES = 2_000_000_000
MAX_WORKBOOK_BYTES = 500_000_000
MAX_CELLS = 250_000_000
MAX_WORKBOOK_CELLS = 20_000_000
TOP_ROWS = 50  # the header is among these
WIDE = 1000  # columns
TEXT = pa.dictionary(pa.int32(), pa.string())
# Other code pages, read as Windows-1252, give runs of accents, or signs such as ³ and £ in words.
_GARBLED = re.compile(r"[¡-ÿ]{4}|[³¹¼¾£¥¯][a-zà-öø-ÿ]{2}|[a-z][³¹¿][a-z]")
_FIGURES = re.compile(r"-?\d[\d.,/:-]*")


@dataclass(frozen=True)
class Layout:
    """What the caller knows of a file."""

    names: Sequence[str] | None = None
    header: int | None = None
    sheet: str | int | None = None
    sep: str | None = None
    encoding: str | None = None
    labels: bool = True
    pad: bool = False


@dataclass(frozen=True)
class Cells:
    names: list[str]
    columns: list[Any]  # text is an Arrow array; what the file has typed is a Series
    sep: str | None = None


def open_cells(path: Path, layout: Layout) -> Cells:
    _check_size(path.stat().st_size, MAX_BYTES, "bytes")
    data = path.read_bytes()
    if data.startswith(b"\x1f\x8b"):
        data = _gunzip(data)
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return _workbook(data, layout)
    for signature, read in _TYPED_FORMATS.items():
        if re.match(signature, data, re.DOTALL):
            frame = read(data, layout)
            if any(name is not None for name in frame.index.names):
                frame = frame.reset_index()
            names = [str(name).strip() for name in frame]
            return Cells(names, [_cells_of(column) for _, column in frame.items()])
    return _delimited(data, layout)


def _check_size(size: int, limit: int, unit: str) -> None:
    if size > limit:
        raise ValueError(
            f"It holds or expands to at least {size:,} {unit}; the limit is {limit:,}. "
            "Export fewer rows or columns, or split the file."
        )


def _gunzip(packed: bytes) -> bytes:
    # The trailer states the size only of the last member, and modulo 4 GiB, so count as well.
    # Deflate packs 1,032 to 1 at best: a larger claim is the end of a file that was cut short.
    if (stated := int.from_bytes(packed[-4:], "little")) <= 1032 * len(packed):
        _check_size(stated, MAX_BYTES, "bytes (unless it is cut short)")
    data = io.BytesIO()
    try:
        with gzip.open(io.BytesIO(packed)) as stream:
            while block := stream.read(1 << 24):
                _check_size(data.tell() + len(block), MAX_BYTES, "bytes")
                data.write(block)
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise ValueError(f"It is damaged or cut short ({error}). Download it again.") from error
    return data.getvalue()


def _as_utf8(data: bytes, encoding: str | None) -> bytes:
    from charset_normalizer import from_bytes

    if guessed := encoding is None:
        # With its scores turned off, it takes the first of these that decodes the whole file.
        # They mistake short Western text for other code pages, and UTF-8 for Windows-1252.
        match = from_bytes(
            data,
            cp_isolation=["utf_8", "utf_16", "cp1252"],
            steps=1,
            chunk_size=1,
            threshold=10,
            language_threshold=1,
            preemptive_behaviour=False,
        ).best()
        if match is None:
            raise ValueError("It is not UTF-8, UTF-16 or Windows-1252 text. Pass encoding=.")
        encoding = match.encoding
    if encoding != "utf_8":
        text = data.decode(str(encoding))
        if guessed and encoding == "cp1252" and (odd := _GARBLED.search(text)):
            raise ValueError(
                f"It is not UTF-8, and as Windows-1252 it has {odd[0]!r}. Pass encoding=, such as "
                "'cp1250' (Central Europe), 'cp1251' (Cyrillic), 'gbk' (Chinese) or 'cp1252'."
            )
        data = text.encode()
    return data.removeprefix(b"\xef\xbb\xbf")


def _delimited(data: bytes, layout: Layout) -> Cells:
    from clevercsv import Detector

    data = _as_utf8(data, layout.encoding)
    lines = list(islice(io.TextIOWrapper(io.BytesIO(data), "utf-8", newline=""), 4 * TOP_ROWS))
    if any("\0" in line for line in lines):
        raise ValueError("It is no table of a known format. If it is text, pass encoding=.")
    sep = layout.sep
    if lines and (hint := re.fullmatch(r"sep=(.)\s*", lines[0])):  # Excel's own first line
        sep = sep or hint[1]
    if sep is None:
        sample = [line for line in lines if line.strip() and not line.startswith("#")][:20]
        text = "\n".join(line[:1000].rstrip("\r\n") for line in sample)
        dialect = Detector().detect(text, delimiters=[",", ";", "\t", "|"]) if text else None
        if text and dialect is None:
            raise ValueError("It is unclear what separates its columns. Pass sep=, as in sep=';'.")
        sep = (dialect and dialect.delimiter) or ","

    reader = csv.reader(lines, delimiter=sep, skipinitialspace=True)
    top = [(row, reader.line_num) for row in islice(reader, TOP_ROWS + (layout.header or 0))]
    names, skipped = _header([row for row, _ in top], layout)
    above = top[skipped - 1][1] if skipped else 0
    start = len("".join(lines[:above]).encode())
    if start == len(data):
        raise ValueError("It has a header but no rows.")
    width = len(names)
    types = _types([row for row, _ in top[skipped:] if len(row) == width], width)
    try:
        table = _split(pa.py_buffer(data)[start:], sep, types)
    except pa.ArrowInvalid:
        squared = _squared(data[start:], sep, width, above, layout.pad)
        table = _split(pa.py_buffer(squared), sep, types)
    _check_size(table.num_rows * width, MAX_CELLS, "cells")
    columns = [c.combine_chunks() if c.type == TEXT else c for c in table.columns]
    if data.find(b'"', start) >= 0:
        _check_quotes(columns, sep, data)
    return Cells(names, columns, sep)


def _types(rows: list[list[str]], width: int) -> list[Any]:
    """A dictionary gains nothing on long decimals, or on the short columns of a wide matrix."""
    pattern, rows = (_FIGURES, rows[:2]) if width > WIDE else (re.compile(LONG_DECIMAL), rows)
    plain = {i for row in rows for i, cell in enumerate(row) if pattern.fullmatch(cell)}
    return [pa.string() if i in plain else TEXT for i in range(width)]


def _split(body: Any, sep: str, types: list[Any]) -> Any:
    from pyarrow import csv as arrow_csv

    width = len(types)
    keys = list(map(str, range(width)))
    return arrow_csv.read_csv(
        body,
        # Each block costs a dictionary a column, so wide files get long blocks.
        arrow_csv.ReadOptions(
            column_names=keys, block_size=min(1 << 30, max(1 << 23, width << 14))
        ),
        arrow_csv.ParseOptions(
            delimiter=sep,
            newlines_in_values=True,
            invalid_row_handler=lambda row: "error" if row.text.strip(f"{sep} \t\x1a") else "skip",
        ),
        arrow_csv.ConvertOptions(column_types=dict(zip(keys, types, strict=True))),
    )


def _squared(body: bytes, sep: str, width: int, above: int, pad: bool) -> bytes:
    """Rewrite rows that have a space before a quotation mark, and refuse those of another width."""
    lines, squared = io.TextIOWrapper(io.BytesIO(body), "utf-8", newline=""), io.StringIO()
    reader = csv.reader(lines, delimiter=sep, skipinitialspace=True)
    writer = csv.writer(squared, delimiter=sep)
    for row in reader:
        if not "".join(row).strip(" \t\x1a"):
            continue
        # Nothing in a short row shows which of its cells are gone.
        if len(row) > width or (len(row) < width and not pad):
            mend = "pass sep= or header="
            if len(row) < width:
                mend = "pass pad=True if rows only leave off their empty last cells"
            raise ValueError(
                f"Line {above + reader.line_num}, {sep.join(row)[:80]!r}, has {len(row)} cells, "
                f"but there are {width} columns. Mend or remove that row, or {mend}."
            )
        writer.writerow(row + [""] * (width - len(row)))
    return squared.getvalue().encode()


def _check_quotes(columns: list[Any], sep: str, data: bytes) -> None:
    """Refuse a quotation mark that was left open, and so made one cell of the rows below it."""
    values = end_to_end(columns)
    for value in values.filter(pc.match_substring_regex(values, "[\r\n]")).to_pylist():
        holds_row = any(line.count(sep) == len(columns) - 1 for line in value.splitlines()[1:])
        # In a narrow table, a note of several lines can look like a row by chance.
        if holds_row and (len(columns) > 5 or data.count(b'"') % 2):
            raise ValueError(f"The quotation mark before {value[:40]!r} is not closed. Remove it.")


def _header(rows: list[list[str]], layout: Layout) -> tuple[list[str], int]:
    """Find the names of the columns, and the number of rows that come before the data."""
    rows = [list(map(str.strip, row)) for row in rows]
    used = [i for i, row in enumerate(rows) if any(row)]
    if not used:
        raise ValueError("It is empty.")
    if layout.header is not None:
        if layout.header - 1 not in used:
            raise ValueError(f"header={layout.header} is no row with text; the first row is 1.")
        return list(layout.names or rows[layout.header - 1]), layout.header
    if layout.names is not None:
        return list(layout.names), used[0] + 1 if rows[used[0]] == list(layout.names) else 0
    body = [rows[i] for i in used if not rows[i][0].startswith("#")] or [rows[used[0]]]
    width = mode(len(row) for row in reversed(body))
    fullest = max(sum(map(bool, row)) for row in body if len(row) == width)
    for i, below in zip(used, [*(rows[i] for i in used[1:]), [""]], strict=True):
        row = rows[i]
        above_data = not below[0].startswith("#") and any(map(_FIGURES.fullmatch, below))
        if row[0].startswith("#") and not above_data:
            continue
        if len(row) == width - 1 > 1 and all(row) and above_data:  # R's unnamed row names
            ends_in_delimiter = not any(each[-1] for each in body if len(each) == width)
            return [*row, ""] if ends_in_delimiter else ["", *row], i + 1
        named = 1 + sum(map(bool, row[1:]))  # an index has no name
        if 2 * named > fullest and (len(row) >= width or above_data):
            if 2 * sum(bool(_FIGURES.fullmatch(cell)) for cell in row) >= named:
                raise ValueError(
                    f"Row {i + 1}, with {listed(row, 3)}, looks like data and not like a header. "
                    f"Pass names= if there is none, or header={i + 1} if that is it."
                )
            return row, i + 1
    raise ValueError("No row near its top looks like a header. Pass header= or names=.")


def _workbook(data: bytes, layout: Layout) -> Cells:
    from python_calamine import CalamineError

    if data.startswith(b"PK"):
        _check_archive(data)
    try:
        with pd.ExcelFile(io.BytesIO(data), engine="calamine") as book:
            sheets, sheet = book.sheet_names, layout.sheet or 0
            if sheet not in [*sheets, *range(len(sheets))]:
                raise ValueError(f"It has no sheet {sheet!r}. Its sheets are {listed(sheets)}.")
            grid = pd.read_excel(book, sheet, header=None, dtype=object, na_filter=False)
    except CalamineError as error:
        raise ValueError(f"It is no readable workbook ({error}). Unpack or resave it.") from error
    try:
        top = grid.head(TOP_ROWS + (layout.header or 0)).map(str).to_numpy().tolist()
        names, skipped = _header(top, layout)
        if layout.sheet is None and len(sheets) > 1 and sum(map(bool, names)) == 1:
            raise ValueError("Its first sheet has one column, as a page of notes does.")
    except ValueError as error:
        raise ValueError(f"{error} Choose among {listed(sheets)} with sheet=.") from error
    if len(names) != grid.shape[1]:
        raise ValueError(f"It has {grid.shape[1]} columns, but names= has {len(names)}.")
    cells = grid.to_numpy()[skipped:]
    cells = cells[(cells != "").any(axis=1)]  # an empty row would make whole numbers floats
    cells[cells == ""] = None
    return Cells(names, [_cells_of(pd.Series(column.tolist())) for column in cells.T])


def _check_archive(data: bytes) -> None:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        _check_size(sum(part.file_size for part in archive.infolist()), MAX_WORKBOOK_BYTES, "bytes")
        for name in archive.namelist():
            # One stray cell far from the others makes the engine fill the whole rectangle.
            with archive.open(name) as part:
                corner = re.search(rb'<dimension ref="\w+:([A-Z]+)(\d+)"', part.read(4096))
            if corner:
                width = sum((letter - 64) * 26**i for i, letter in enumerate(corner[1][::-1]))
                _check_size(width * int(corner[2]), MAX_WORKBOOK_CELLS, "cells")


def _parquet(data: bytes, layout: Layout) -> pd.DataFrame:
    from pyarrow import parquet

    about = parquet.read_metadata(pa.py_buffer(data))
    _check_size(about.num_rows * about.num_columns, MAX_CELLS, "cells")
    groups = map(about.row_group, range(about.num_row_groups))
    _check_size(sum(group.total_byte_size for group in groups), MAX_BYTES, "bytes")
    # As dictionaries, so that a long text that repeats is never expanded.
    return pd.read_parquet(io.BytesIO(data), read_dictionary=about.schema.names)


def _stata(data: bytes, layout: Layout) -> pd.DataFrame:
    return pd.read_stata(
        io.BytesIO(data),
        convert_categoricals=layout.labels,
        order_categoricals=False,
        preserve_dtypes=False,
    )


def _readstat(function: str, data: bytes, layout: Layout, **options: Any) -> pd.DataFrame:
    engine = import_extra("pyreadstat", "sas")
    read = getattr(engine, function)
    try:
        _, about = read(io.BytesIO(data), metadataonly=True, encoding=layout.encoding)
        _check_size((about.number_rows or 0) * about.number_columns, MAX_CELLS, "cells")
        return read(
            io.BytesIO(data), dates_as_pandas_datetime=True, encoding=layout.encoding, **options
        )[0]
    except (engine.ReadstatError, engine.PyreadstatError) as error:
        raise ValueError(f"{error}. Export it again, or pass encoding=.") from error


_TYPED_FORMATS = {
    rb"PAR1\x15": _parquet,
    rb"<stata_dta>|[\x69-\x73][\x01\x02]\x01": _stata,
    rb"\$FL[23]": lambda d, o: _readstat("read_sav", d, o, apply_value_formats=o.labels),
    rb"\0{12}\xc2\xea\x81\x60": lambda d, o: _readstat("read_sas7bdat", d, o),
    rb"HEADER RECORD\*{7}LIB": lambda d, o: _readstat("read_xport", d, o),
}


def _cells_of(column: pd.Series) -> Any:
    """Turn a column into text cells, unless the file gives it a type."""
    if column.dtype.kind != "O" or getattr(column.dtype, "ordered", False):
        return column.reset_index(drop=True)
    if column.dtype == object:  # it may hold lists, which have no hash
        column = column.map(str, na_action="ignore")
    codes, values = pd.factorize(column)
    words = pa.array([*map(str, values), ""], pa.string())
    return pa.DictionaryArray.from_arrays((codes % len(words)).astype("int32"), words)

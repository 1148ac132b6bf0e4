"""Gives columns of text their types. Each distinct value is parsed once, all columns together."""

import re
import string
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from itertools import accumulate, chain
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from crc_fast._kernels.compiler import Array

MISSING = (
    *("", ".", "-", "--", "–", "—", "?", "na", "n/a", "n.a.", "nan", "nat", "<na>", "null", "\\n"),
    *("missing", "unknown", "unk", "not available", "not applicable", "not reported"),
    *("#n/a", "#null!", "#div/0!", "#value!", "#ref!", "#num!", "'--", "blank(s)"),
    *("[not available]", "[not applicable]", "[not evaluated]", "[unknown]", "[discrepancy]"),
)
FEWEST_NUMBERS = 8  # fewer distinct ones may be the codes of levels
_IDENTIFIER = re.compile(
    r"(^| )(id|identifier|mrn|barcode|uuid|zip|postcode)( |$)|(patient|pat|subj|subject|case)id$"
    r"|^(patient|case|subject|sample|record|hospital|study)( (number|no|nr|code))?$"
)
_MEASURE = re.compile(r"\b(months?|days?|years?|time|age|size|nodes?|count|survival)\b")

_PLAIN = {ord("−"): "-"} | {ord(c) + 0xFEE0: c for c in string.digits + string.ascii_letters + ".-"}
LONG_DECIMAL = r"^-?\d+\.\d{4,}(e[+-]?\d+)?$"
_GROUPS = r"[1-9]\d{0,2}(%s\d{3})+"
_NUMBER = r"[+-]?((\d+|{groups})({mark}\d*)?|{mark}\d+)(e[+-]?\d+)?|[+-]?inf"
_POINT = _NUMBER.format(groups=_GROUPS % "[, ']", mark=r"\.")
_COMMA = _NUMBER.format(groups=_GROUPS % "[. ']", mark=",")
_CLOCK = r"([ t]\d\d?:\d\d(:\d\d(\.\d+)?)?( ?[ap]m)?(z|[+-]\d\d:?\d\d)?)?"
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DAY_AND_MONTH = r"(\d\d?)[-/.](\d\d?)[-/.](\d{4}|\d\d)"
_DATE = (
    rf"(\d{{4}}[-/.]\d\d?[-/.]\d\d?|{_DAY_AND_MONTH}|\d\d?[- ]?{_MONTH}[- ]?(\d\d){{1,2}}"
    rf"|{_MONTH} \d\d?,? \d{{4}}){_CLOCK}"
)


class AmbiguousColumn(ValueError):
    """A column that can be read in more than one way, or only as text."""


@dataclass(frozen=True)
class Spelling:
    """What the caller knows of how values are written."""

    decimal: str | None = None
    dayfirst: bool | None = None
    missing: tuple[str, ...] = ()
    levels: tuple[str, ...] = ()
    to_blank: str = "list it in missing="  # how the caller can make a value a gap


def end_to_end(columns: Iterable[Any]) -> Any:
    """The words of Arrow columns: a dictionary array's distinct values, or else every cell."""
    parts = ([c.dictionary] if isinstance(c, pa.DictionaryArray) else c.chunks for c in columns)
    return pa.chunked_array(chain.from_iterable(parts), pa.string())


class Vocabulary:
    """The words of a table's text columns, end to end, and what each can be."""

    def __init__(self, columns: dict[int, Any], spelling: Spelling, sep: str | None) -> None:
        self.spelling, self.sep = spelling, sep
        coded = {i: c for i, c in columns.items() if isinstance(c, pa.DictionaryArray)}
        rows = np.arange(max(map(len, columns.values()), default=0))
        self.codes = {i: coded[i].indices.to_numpy() if i in coded else rows for i in columns}
        ends = list(accumulate(len(coded[i].dictionary if i in coded else rows) for i in columns))
        self.spans = dict(zip(columns, map(slice, [0, *ends], ends), strict=False))
        words = pc.utf8_trim_whitespace(end_to_end(columns.values()).combine_chunks())
        self.written = _long_decimals(words, spelling.missing)
        self.decimals = self.written.is_valid().to_numpy(zero_copy_only=False)
        # Long decimals, which fill a table of measurements, seldom repeat and are all of one kind.
        # They are converted at once, and the first answers every other question for them all.
        first, asked = np.flatnonzero(self.decimals)[:1], ~self.decimals
        asked[first] = True
        # Columns of a matrix share their values, so these are made distinct once more.
        encoded = words.take(np.flatnonzero(asked)).dictionary_encode()
        self.words, self.index = _tidy(encoded.dictionary), np.empty(len(words), np.int32)
        self.index[asked] = encoded.indices.to_numpy()
        self.index[self.decimals] = self.index[first]
        self.lower = pc.utf8_lower(self.words)

        gaps = {*MISSING, *map(str.lower, spelling.missing)} - {*map(str.lower, spelling.levels)}
        self.blank = self._flags(pc.equal(self.lower, ""))
        self.missing = self._flags(pc.is_in(self.lower, pa.array(list(gaps), pa.string())))
        digits, length = pc.ascii_is_decimal(self.lower), pc.binary_length(self.lower)
        # Words of digits alone, such as a million identifiers, match every pattern as "0" does.
        self.digits, others = self._flags(digits), pc.invert(digits)
        self.shapes = pa.concat_arrays([pa.array(["0"]), self.lower.filter(others)])
        self.shape = np.where(self.digits, 0, self._flags(pc.cumulative_sum(others.cast("int32"))))
        self.point, self.comma = self._matches(_POINT), self._matches(_COMMA)
        zero = pc.and_(pc.starts_with(self.lower, "0"), pc.greater(length, 1))
        self.padded = self._flags(pc.and_(digits, zero))
        self.long = self._flags(pc.and_(digits, pc.greater(length, 15)))

    def _flags(self, flags: Any) -> Array:
        return flags.to_numpy(zero_copy_only=False)[self.index]

    def _by_shape(self, answers: Any) -> Array:
        return answers.to_numpy(zero_copy_only=False)[self.shape]

    def _matches(self, pattern: str) -> Array:
        return self._by_shape(pc.match_substring_regex(self.shapes, f"^({pattern})$"))

    def _values(self, i: int, chosen: Array, lower: bool = False) -> pd.Series:
        words = self._spelled(self.spans[i].start + np.flatnonzero(chosen))
        return (pc.utf8_lower(words) if lower else words).to_pandas()

    def _spelled(self, places: Array) -> Any:
        tidy = self.words.take(self.index[places])
        return pc.coalesce(self.written.take(places), tidy) if self.decimals[places].any() else tidy

    def _numbers(self, pattern: str, grouping: str) -> tuple[Array, Array]:
        """Each word's value, and whether it is written as a whole number."""
        fits = pc.match_substring_regex(self.shapes, f"^({pattern})$")
        plain = pc.replace_substring_regex(
            pc.if_else(fits, self.shapes, None), f"[{grouping} '+]", ""
        )
        numbers = self._by_shape(pc.replace_substring(plain, ",", ".").cast(pa.float64()))
        numbers[self.digits] = self.lower.take(self.index[self.digits]).cast(pa.float64())
        numbers[self.missing] = np.nan
        whole = pc.match_substring_regex(plain, r"^-?\d{1,15}$").fill_null(False)
        return numbers, self._by_shape(whole) & ~self.long

    @cached_property
    def dated(self) -> Array:
        return self._matches(_DATE)

    @cached_property
    def by_point(self) -> tuple[Array, Array]:
        numbers, whole = self._numbers(_POINT, ",")
        values = self.written.cast(pa.float64()).to_numpy(zero_copy_only=False)
        np.copyto(numbers, values, where=self.decimals)
        return numbers, whole

    @cached_property
    def by_comma(self) -> tuple[Array, Array]:
        return self._numbers(_COMMA, ".")

    @cached_property
    def has_comma(self) -> Array:
        return self._matches(".*,.*")

    @cached_property
    def has_mark(self) -> Array:
        return self._matches(".*[.,].*") & ~self.missing

    @cached_property
    def has_fraction(self) -> Array:
        return ~(self._matches(r"-?\d+(\.0)?") | self.missing)

    @cached_property
    def bounded(self) -> Array:
        return self._matches(r"([<>]=?|[≤≥]) ?[\d.,]+")

    @cached_property
    def dressed(self) -> Array:
        return self._matches(r"\(\d[\d.,]*\)|-?\d[\d.,]* ?%")

    @cached_property
    def marks(self) -> set[str]:
        """The decimal marks that some column of numbers proves."""
        return {fit for i in self.spans if len(fit := self._marks_that_fit(i)) == 1}

    @cached_property
    def orders(self) -> set[bool]:
        """The values of `dayfirst` that some column of dates proves."""
        dated = [i for i, at in self.spans.items() if (self.dated[at] | self.missing[at]).all()]
        return {order for i in dated for order in self._orders_proved(i)}

    def _marks_that_fit(self, i: int) -> str:
        at = self.spans[i]
        fits = {".": self.point[at], ",": self.comma[at]}
        return "".join(mark for mark, fit in fits.items() if (fit | self.missing[at]).all())

    def _orders_proved(self, i: int) -> set[bool]:
        parts = self._values(i, ~self.missing[self.spans[i]]).str.extract(f"^{_DAY_AND_MONTH}")
        return {order for order in (True, False) if (parts[1 - order].astype(float) > 12).any()}

    def typed(self, i: int, name: str) -> Any:
        at, codes = self.spans[i], self.codes[i]
        known = ~self.missing[at]
        words = _words_of(name)
        identifies = bool(_IDENTIFIER.search(words))
        if fit := self._marks_that_fit(i):
            if self.long[at].any() or self._keeps_zeros(i, words, identifies):
                return self.text(i)
            if identifies and self.has_fraction[at].any():  # 1.1 and 1.10 are two patients
                return self.text(i)
            numbers, whole = self.by_point if self._mark(i, fit) == "." else self.by_comma
            if (whole[at] | ~known).all() and (known.all() or known[codes].all()):
                return np.where(known, numbers[at], 0).astype(np.int64)[codes]
            return numbers[at][codes]
        if identifies:
            return self.text(i)
        if self.dated[at][known].all():
            return self._dates(i, known)[codes]
        self._check_not_mixed(i, known)
        return self.levels(i)

    def _keeps_zeros(self, i: int, words: str, identifies: bool) -> bool:
        padded = self.padded[self.spans[i]]
        if not padded.any() or (_MEASURE.search(words) and not identifies):
            return False
        if identifies or words.endswith((" number", " no", " nr", " code")):
            return True
        unique = pd.Index(self.index[self.spans[i]][self.codes[i]]).is_unique
        return unique or self._values(i, padded).str.len().max() > 4

    def _mark(self, i: int, fit: str) -> str:
        marked = self.has_mark[self.spans[i]]
        if not marked.any():
            return "."
        if given := self.spelling.decimal:
            if given in fit:
                return given
            example = self._values(i, marked)[0]
            raise AmbiguousColumn(f"has numbers such as {example!r}, but decimal={given!r}")
        pointed = marked & ~self.has_comma[self.spans[i]]
        if fit == "," and self.sep in (",", None) and pointed.any():  # 1.234 beside "1,5"
            raise AmbiguousColumn(
                f"has {self._values(i, pointed)[0]!r} among decimal commas. Use one decimal mark, "
                "or pass decimal=',' if the point sets off thousands"
            )
        if len(fit) == 1:
            return fit
        if self.has_comma[self.spans[i]].any():
            if len(self.marks) == 1:
                return next(iter(self.marks))
        elif not self._sets_off_thousands(i) and (
            self.marks == {"."} or (self.sep in (",", None) and not self.marks)
        ):
            return "."
        raise AmbiguousColumn(
            f"has {self._values(i, marked)[0]!r}, whose mark may set off decimals or thousands. "
            "Pass decimal='.' or decimal=','"
        )

    def _sets_off_thousands(self, i: int) -> bool:
        """Whether, as with 968 and 1.521, just the numbers below a thousand have no point."""
        at = self.spans[i]
        return self._values(i, ~(self.has_mark[at] | self.missing[at])).str.len().max() == 3

    def _dates(self, i: int, known: Array) -> Array:
        written = self._values(i, known, lower=True)
        parts = written.str.extract(f"^{_DAY_AND_MONTH}").astype(float)
        dayfirst = self.spelling.dayfirst
        if dayfirst is None and (open_ := parts[0].notna() & (parts[0] != parts[1])).any():
            orders = self._orders_proved(i) or self.orders
            if len(orders) != 1:
                raise AmbiguousColumn(
                    f"has the date {written[open_].iloc[0]!r}, and the file does not settle "
                    "whether the day or the month is first. Pass dayfirst=True or dayfirst=False"
                )
            (dayfirst,) = orders

        def year_first(match: re.Match[str]) -> str:
            day, month = (match[1], match[2]) if dayfirst else (match[2], match[1])
            return f"{_full_year(match[3])}-{month:0>2}-{day:0>2}"

        plain = (
            written.str.replace(f"^{_DAY_AND_MONTH}", year_first, regex=True)
            .str.replace(r"^(\d+\W?[a-z]+\W?)(\d+)", lambda m: m[1] + _full_year(m[2]), regex=True)
            .str.replace(r"(:\d\d(\.\d+)?)(z|[+-]\d\d:?\d\d)$", r"\1", regex=True)
        )
        parsed = pd.to_datetime(plain.str.upper(), format="mixed", errors="coerce")
        # The parser would swap a month above 12 with the day.
        if (wrong := parsed.isna() | plain.str.match(r"\d{4}\D(1[3-9]|[2-9]\d)")).any():
            raise AmbiguousColumn(
                f"has {written[wrong].iloc[0]!r}, which is no date"
                + ("" if dayfirst is None else f" with dayfirst={dayfirst}")
                + f". Correct it, or {self.spelling.to_blank}"
            )
        dates = np.full(len(known), "NaT", "datetime64[us]")
        dates[known] = parsed
        return dates

    def _check_not_mixed(self, i: int, known: Array) -> None:
        """Refuse numbers or dates with a few words among them, which would pass for levels."""
        at, mend = self.spans[i], self.spelling.to_blank
        numeric = (self.point[at] | self.comma[at]) & known
        dressed = self.dressed[at] & known
        alone = dressed.any() and (numeric | dressed)[known].all()
        if alone and (numeric.any() or self._values(i, dressed).nunique() >= FEWEST_NUMBERS):
            raise AmbiguousColumn(
                f"has {self._values(i, dressed)[0]!r}. Write it as a plain number: brackets may "
                "mean a minus or a doubt, and 45% may be 45 or 0.45"
            )
        if numeric.any() and (numeric | self.bounded[at])[known].all():
            if self.bounded[at].any():
                raise AmbiguousColumn(
                    f"has {self._values(i, self.bounded[at] & known)[0]!r} among numbers, which is "
                    f"a bound and not a value. Replace it with a number, or {mend}"
                )
            raise AmbiguousColumn(
                f"has both {self._values(i, known & ~self.comma[at])[0]!r} and "
                f"{self._values(i, known & ~self.point[at])[0]!r}. Use one decimal mark"
            )
        # Whole numbers may be codes, but fractions are measurements.
        enough = 3 if (numeric & self.has_mark[at]).any() else FEWEST_NUMBERS
        for kind, fits, fewest in (("numbers", numeric, enough), ("dates", self.dated[at], 2)):
            if not fits.any():
                continue
            rows, strays = np.bincount(self.codes[i], minlength=len(known)), known & ~fits
            words = self._values(i, strays)
            # Among a few codes, a word that is common, or that is "None", is one more level.
            rare = rows[fits].sum() > 50 * rows[strays].sum() and words[0].lower() != "none"
            if rare or self._values(i, fits).nunique() >= max(fewest, 2 * words.nunique()):
                raise AmbiguousColumn(f"has {words[0]!r} among {kind}. Correct it, or {mend}")

    def row(self, row: int) -> dict[int, str]:
        """The words of one row, but for the missing ones; a dash, as for no unit, stays."""
        places = np.array([at.start + self.codes[i][row] for i, at in self.spans.items()], int)
        words = self._spelled(places).to_pylist()
        cells = zip(self.spans, words, self.missing[places], strict=True)
        return {i: word for i, word, missing in cells if not missing or word == "-"}

    def distinct(self, i: int) -> list[str]:
        """A column's words; none if the file has typed it."""
        return self._values(i, ~self.missing[self.spans[i]]).tolist() if i in self.spans else []

    def text(self, i: int) -> Any:
        at = self.spans[i]
        words = pc.if_else(self.missing[at], None, self._spelled(np.arange(at.start, at.stop)))
        return words.to_pandas(deduplicate_objects=False).take(self.codes[i]).reset_index(drop=True)

    def levels(self, i: int) -> pd.Categorical:
        """Levels that differ only in letter case become the commonest of their spellings."""
        known, codes = ~self.missing[self.spans[i]], self.codes[i]
        words, level = self._values(i, known), pd.factorize(self._values(i, known, lower=True))[0]
        if len(words) > level.max(initial=-1) + 1:
            counts = pd.Series(np.bincount(codes, minlength=len(known))[known])
            counts = counts.groupby(words).transform("sum")
            words = words[counts.groupby(level).transform("idxmax")]
        distinct = pd.Categorical(words)
        recoded = np.full(len(known), -1, distinct.codes.dtype)
        recoded[known] = distinct.codes
        return pd.Categorical.from_codes(recoded[codes], dtype=distinct.dtype, validate=False)


def _long_decimals(words: Any, missing: tuple[str, ...]) -> Any:
    """A view in which all other words are null. A copy would take longer than the parsing."""
    chosen = pc.match_substring_regex(words, LONG_DECIMAL)
    if missing:
        chosen = pc.and_not(chosen, pc.is_in(words, pa.array([*map(str.lower, missing)])))
    buffers = [chosen.buffers()[1], *words.buffers()[1:]]
    return pa.Array.from_buffers(pa.string(), len(words), buffers)


def _tidy(words: Any) -> Any:
    """Give accents, spaces, minus signs and wide letters one form, and unquote, as in ="007"."""
    odd = pc.match_substring_regex(words, '[^ -~]|"|  ')
    plain = (unicodedata.normalize("NFC", word) for word in words.filter(odd).to_pylist())
    plain = (re.sub(r"[^\S\n]+", " ", word).translate(_PLAIN) for word in plain)
    plain = (re.sub(r'^=?"([^"]*)"$', r"\1", word).strip() for word in plain)
    return pc.replace_with_mask(words, odd, pa.array(plain, pa.string()))


def _full_year(year: str) -> str:
    """A year of two digits is the latest such year that has begun."""
    now = date.today().year
    return year if len(year) == 4 else str(now - (now - int(year)) % 100)


def _words_of(name: str) -> str:
    return re.sub(r"[\W_]+", " ", re.sub("(?<=[a-z])(?=[A-Z])", " ", name)).lower().strip()


def names_an_identifier(name: str) -> bool:
    return bool(_IDENTIFIER.search(_words_of(name)))

"""The downloads that are known by their columns, and their standard form."""

from collections.abc import Hashable, Iterable

from crc_fast.clinical.sources import cbioportal, cdr, gdc, seer
from crc_fast.clinical.sources.listing import Source, name_key
from crc_fast.clinical.sources.seer import seer_names

__all__ = ["Source", "recognise", "seer_names"]

SOURCES = (cdr.SOURCE, gdc.SOURCE, seer.SOURCE, cbioportal.SOURCE)


def recognise(columns: Iterable[Hashable]) -> Source | None:
    """The source that has these columns, in any letter case."""
    names = [name_key(column) for column in columns]
    if {"patient", "os_event"} <= set(names):  # saved after reading, and perhaps edited since
        return None
    return next((source for source in SOURCES if source.matches(names)), None)

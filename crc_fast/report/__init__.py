"""A study's tables and figures, as a page and as files. Nothing here computes a result."""

from crc_fast.report.content import Figure, Section, Table
from crc_fast.report.document import Report

__all__ = ["Figure", "Report", "Section", "Table"]

"""Reads the files that researchers have, stages their patients and describes them."""

from crc_fast.clinical.reading import read_cohort, read_table

__all__ = ["read_cohort", "read_table"]

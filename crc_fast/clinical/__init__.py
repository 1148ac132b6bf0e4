"""Reads the files that researchers have, stages their patients and describes them."""

from crc_fast.clinical.accounting import analysable, blank_endpoints, contradictions, exclude
from crc_fast.clinical.association import trend_test
from crc_fast.clinical.baseline import table_one
from crc_fast.clinical.endpoints import derive_endpoints, status_at, time_between
from crc_fast.clinical.nodes import n_from_nodes, negative_nodes, node_ratio
from crc_fast.clinical.reading import read_cohort, read_table
from crc_fast.clinical.sites import distance_from_anal_verge, parse_site, tumour_side
from crc_fast.clinical.staging import ajcc_stage, harmonise
from crc_fast.clinical.tnm import parse_m, parse_n, parse_stage, parse_t, parse_tnm

__all__ = [
    "ajcc_stage",
    "analysable",
    "blank_endpoints",
    "contradictions",
    "derive_endpoints",
    "distance_from_anal_verge",
    "exclude",
    "harmonise",
    "n_from_nodes",
    "negative_nodes",
    "node_ratio",
    "parse_m",
    "parse_n",
    "parse_site",
    "parse_stage",
    "parse_t",
    "parse_tnm",
    "read_cohort",
    "read_table",
    "status_at",
    "table_one",
    "time_between",
    "trend_test",
    "tumour_side",
]

"""From count matrices to the molecules that bear on survival."""

from crc_fast.biomarkers.barcodes import by_patient, join_clinical, parse_barcodes
from crc_fast.biomarkers.counts import gene_map, read_counts, read_targets
from crc_fast.biomarkers.expression import (
    DifferentialExpression,
    differential_expression,
    normalise,
)
from crc_fast.biomarkers.features import OverExpression, SurvivalSelector
from crc_fast.biomarkers.network import Network, cerna_network
from crc_fast.biomarkers.screening import screen_survival

__all__ = [
    "DifferentialExpression",
    "Network",
    "OverExpression",
    "SurvivalSelector",
    "by_patient",
    "cerna_network",
    "differential_expression",
    "gene_map",
    "join_clinical",
    "normalise",
    "parse_barcodes",
    "read_counts",
    "read_targets",
    "screen_survival",
]

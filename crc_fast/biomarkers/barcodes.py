"""TCGA barcodes, and the join of samples with patients."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from crc_fast._core.checks import listed
from crc_fast.biomarkers.matrices import as_frame, columns_of

BARCODE = r"^TCGA[-._](\w\w)[-._]([0-9A-Z]{4})(?:[-._](\d\d)[A-Z]?(?:[-._].*)?)?$"
PRIMARY, NORMAL = "01", "11"  # the sample types of a primary tumour and of normal solid tissue


def split(names: Iterable[Any]) -> pd.DataFrame:
    """The patient and the sample type, each missing where a name does not hold it."""
    index = pd.Index(list(names))
    parts = pd.Series(index.astype(str), index).str.strip().str.upper().str.extract(BARCODE)
    patient = parts[0].astype("string").radd("TCGA-") + "-" + parts[1].astype("string")
    return pd.DataFrame({"patient": patient, "sample_type": parts[2].astype("string")})


def parse_barcodes(barcodes: Iterable[Any]) -> pd.DataFrame:
    """A frame by barcode: `patient`, `sample_type`, `tissue` and the short barcode, `sample`.

    Dashes, R's dots and underscores all serve. Types 01–09 are `tumour`, 10–19 `normal`, and the
    rest, such as controls and cell lines, `other`.
    """
    parts = split(barcodes)
    if len(wrong := parts.index[parts["sample_type"].isna()]):
        raise ValueError(f"Not the barcode of a sample, such as TCGA-A6-2671-01A: {listed(wrong)}.")
    tens = np.minimum(parts["sample_type"].to_numpy(int) // 10, 2)
    tissue = pd.Categorical.from_codes(tens, ["tumour", "normal", "other"])
    return parts.assign(tissue=tissue, sample=parts["patient"] + "-" + parts["sample_type"])


def patient_keys(names: Iterable[Any]) -> pd.Index:
    """One spelling of each TCGA patient. Any other name is its own text."""
    patients = split(names)["patient"]
    return pd.Index(np.where(patients.isna(), patients.index.astype(str), patients.astype(object)))


def by_patient(expression: pd.DataFrame) -> pd.DataFrame:
    """From a row a sample to a row a patient: the primary tumour, or the mean of its aliquots.

    Rows that are named for patients already, and not by samples' barcodes, stay as they are.
    """
    expression = as_frame(expression)
    if split(expression.index)["sample_type"].notna().any():
        expression = expression[
            (parse_barcodes(expression.index)["sample_type"] == PRIMARY).to_numpy(bool)
        ]
        if expression.empty:
            raise ValueError(f"No sample is of a primary tumour, whose type is {PRIMARY}.")
    return expression.groupby(patient_keys(expression.index).rename("patient"), sort=False).mean()


def join_clinical(
    clinical: pd.DataFrame, *expression: pd.DataFrame, patient: str = "patient"
) -> pd.DataFrame:
    """Add each matrix's genes to the clinical table, through `by_patient`.

    The table keeps its rows and their order. A patient with no tumour sample gets gaps.
    """
    joined = as_frame(clinical)
    names = joined.index if joined.index.name == patient else columns_of(joined, patient)[patient]
    keys = patient_keys(names)
    if keys.has_duplicates:
        repeated = listed(keys[keys.duplicated()].unique())
        raise ValueError(f"The clinical table repeats {repeated}. Keep one row a patient.")
    for matrix in map(by_patient, expression):
        if not keys.isin(matrix.index).any():
            raise ValueError(
                f"No patient is in both tables: the clinical one has {listed(keys, 2)}, and the "
                f"rows of the expression are {listed(matrix.index, 2)}. Name them alike."
            )
        if len(both := joined.columns.intersection(matrix.columns)):
            raise ValueError(f"Two tables have a column named {listed(both)}. Rename or drop it.")
        joined = pd.concat([joined, matrix.reindex(keys).set_axis(joined.index)], axis=1)
    return joined

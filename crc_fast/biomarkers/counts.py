"""Reads count matrices and tables of miRNA targets, as they are found."""

import os
from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from crc_fast._core.checks import listed
from crc_fast.biomarkers.matrices import as_frame, columns_of, numbers_of
from crc_fast.clinical import read_table

Source: TypeAlias = str | os.PathLike[str] | pd.DataFrame

# The rows in which HTSeq and STAR total the reads that fell in no one gene.
SUMMARY = (
    r"__.*|no_feature|ambiguous|too_low_aQual|not_aligned|alignment_not_unique"
    r"|N_(?:unmapped|multimapping|noFeature|ambiguous)"
)
# The columns in which GDC, cBioPortal, GTEx, BioMart and featureCounts describe a gene.
ANNOTATION = (
    r"(?i)(?:(?:ensembl|entrez|hugo|hgnc|gene|mirna)[ ._]?)+(?:id|name|symbol|(?:bio)?type)?"
    r"|id|name|symbol|description|biotype|chr|start|end|strand|length|unnamed.*|"
)
MIRNA = r"(?i)(?:[a-z]{3,4}-)?(?:mir|let)-"


def opened(source: Source) -> pd.DataFrame:
    return read_table(source) if isinstance(source, str | os.PathLike) else as_frame(source)


def gene_names(names: Iterable[Any]) -> pd.Index:
    """As text, without the versions of Ensembl identifiers."""
    text = pd.Index(list(names)).astype(str).str.strip()
    return text.str.replace(r"^(ENS[A-Z]*\d+)\.\d+|^(\d+)\.0$", r"\1\2", regex=True).rename("gene")


def read_counts(source: Source) -> pd.DataFrame:
    """A file or frame of raw counts, as whole numbers with a row a gene and a column a sample.

    The genes are named by the first column, or by a frame's index if it has one. Columns that
    describe the genes, the summary rows of HTSeq and STAR, and Ensembl's versions are removed.
    """
    frame = opened(source)
    describes = frame.columns.astype(str).str.fullmatch(ANNOTATION)
    if frame.index.name is None and frame.index.dtype.kind == "i":
        if describes[0] or frame.dtypes.iloc[0].kind not in "iuf":
            frame, describes = frame.set_index(frame.columns[0]), describes[1:]
        elif not isinstance(source, pd.DataFrame):
            raise ValueError(
                f"The first column, {frame.columns[0]!r}, could be a sample. If it names the "
                "genes, call it gene_id."
            )
    if frame.index.hasnans:
        raise ValueError(f"Row {frame.index.isna().argmax() + 1} names no gene. Name or drop it.")
    genes = gene_names(frame.index)
    if genes.str.match(r"TCGA[-._]").any():
        raise ValueError("The rows are samples, but must be genes. Transpose the matrix, with .T.")
    frame = frame.set_axis(genes).loc[~genes.str.fullmatch(SUMMARY), ~describes]
    if frame.index.has_duplicates:
        raise ValueError(
            f"More than one row is named {listed(frame.index[frame.index.duplicated()].unique())}. "
            "Name the genes by identifier, or add the rows up with .groupby(level=0).sum()."
        )
    values = numbers_of(as_frame(frame))
    if (wrong := ~((values >= 0) & (values < 2**53)) | (values != np.floor(values))).any():
        row, column = np.unravel_index(wrong.argmax(), wrong.shape)
        raise ValueError(
            f"Counts must be whole numbers of at least 0, but {frame.index[row]!r} is "
            f"{values[row, column]:g} in {frame.columns[column]!r}. Give raw counts, not TPM, FPKM "
            "or logarithms. Round estimated counts, such as RSEM's."
        )
    if len(empty := frame.columns[~values.any(axis=0)]):
        raise ValueError(f"There are no reads in {listed(empty)}. Leave those samples out.")
    return pd.DataFrame(values.astype(np.int64), frame.index, frame.columns.rename("sample"))


def read_targets(
    source: Source, *, gene: str | None = None, mirna: str | None = None
) -> pd.DataFrame:
    """The distinct pairs of `gene` and `mirna` in a file or frame with a row a pair.

    Unless they are named, the miRNAs are the column with names such as hsa-miR-21-5p, and the
    genes are the only other column, or else the only one with Ensembl identifiers.
    """
    frame = opened(source)

    def holding(pattern: str) -> list[Any]:
        return [k for k in frame if frame[k].head(100).astype(str).str.match(pattern).mean() > 0.5]

    def only(option: str, candidates: list[Any]) -> Any:
        if len(candidates) != 1:
            raise ValueError(
                f"Which column holds the {option}? Name one of {listed(frame)} with "
                f"read_targets(..., {option}=...)."
            )
        return candidates[0]

    mirna = mirna or only("mirna", ["mirna"] if "mirna" in frame else holding(MIRNA))
    others = [name for name in frame if name != mirna]
    gene = gene or only("gene", others if len(others) == 1 else holding(r"ENS[A-Z]*G\d"))
    pairs = columns_of(frame, [gene, mirna])
    if (gaps := pairs.isna().any(axis=1)).any():
        raise ValueError(f"Row {gaps.argmax() + 1} lacks its gene or its miRNA. Fill or drop it.")
    named = {"gene": gene_names(pairs[gene]), "mirna": gene_names(pairs[mirna])}
    return pd.DataFrame(named).drop_duplicates(ignore_index=True)


def gene_map(source: Source, *, old: str, new: str) -> dict[str, str]:
    """From the names in one column of a table to those in another, for `rename`.

    It holds only the genes that match one to one, so renaming never merges two.
    """
    pairs = columns_of(opened(source), [old, new]).dropna()
    names = pd.DataFrame({key: gene_names(pairs[key]) for key in pairs}).drop_duplicates()
    names = names[~(names.duplicated(old, keep=False) | names.duplicated(new, keep=False))]
    return dict(zip(names[old], names[new], strict=True))

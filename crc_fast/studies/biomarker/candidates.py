"""From counts to the molecules that a biomarker study may screen. No outcome is used."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any

import pandas as pd

from crc_fast import biomarkers as bio
from crc_fast import plot
from crc_fast._core.checks import listed
from crc_fast.biomarkers.barcodes import split
from crc_fast.biomarkers.counts import Source, opened
from crc_fast.report import Figure, Section, Table
from crc_fast.studies.sections import in_words

TISSUES = {"tumour": True, "tumor": True, "normal": False}
N_SHOWN = 15


@dataclass(frozen=True, eq=False)
class Candidates:
    names: pd.Index
    expression: list[pd.DataFrame]  # of the tumours, by patient: one for each matrix of counts
    summary: str
    sections: list[Section]


def symbols_of(genes: Source | None) -> dict[str, str]:
    """From every kind of identifier in an annotation table to the gene's symbol."""
    if genes is None:
        return {}
    frame = opened(genes)
    symbols = [k for k in frame if re.search(r"(?i)symbol|gene.?name", str(k))]
    keys = [k for k in frame if re.search(r"(?i)entrez|ensembl|id$", str(k)) and k not in symbols]
    if not symbols or not keys:
        raise ValueError(
            "genes= needs a column of symbols and one of identifiers, such as symbol and "
            f"entrez_id. It has {listed(frame)}."
        )
    return {k: v for key in keys for k, v in bio.gene_map(frame, old=key, new=symbols[0]).items()}


def read_sheet(samples: Source, names: pd.Index) -> pd.DataFrame:
    """The `patient` of each named sample, and whether it is a `tumour`."""
    sheet = opened(samples)
    if not {"sample", "patient", "tissue"} <= {*sheet}:
        raise ValueError(f"samples= needs sample, patient and tissue. It has {listed(sheet)}.")
    sheet = sheet.dropna(subset="patient").astype({"sample": str}).set_index("sample")
    names = names.astype(str)
    if len(wrong := names.difference(sheet.index[~sheet.index.duplicated(keep=False)])):
        raise ValueError(f"samples= needs one row, with a patient, for each of {listed(wrong)}.")
    sheet = sheet.loc[names]
    tumour = sheet["tissue"].astype(str).str.lower().map(TISSUES)
    if len(wrong := sheet["tissue"][tumour.isna()].unique()):
        raise ValueError(f"The tissue in samples= must be tumour or normal; got {listed(wrong)}.")
    return sheet.assign(tumour=tumour.astype(bool))


def compared(
    counts: Source, symbols: dict[str, str], samples: Source | None
) -> tuple[bio.DifferentialExpression, pd.DataFrame]:
    """Tumour against normal, and the expression of each patient's tumour."""
    matrix = bio.read_counts(counts).rename(index=symbols)
    if samples is None:
        if split(matrix.columns)["sample_type"].isna().all():
            raise ValueError(
                f"The samples, {listed(matrix, 2)}, have no TCGA barcodes. Give samples=, a table "
                "of each one's sample, patient and tissue."
            )
        found = bio.differential_expression(matrix)
        return found, bio.by_patient(found.expression)
    sheet = read_sheet(samples, matrix.columns)
    found = bio.differential_expression(matrix, tumour=(tumour := sheet["tumour"].to_numpy()))
    return found, bio.by_patient(found.expression[tumour].set_axis(sheet["patient"][tumour]))


def differences(found: bio.DifferentialExpression, prefix: str, kind: str) -> Iterator[Any]:
    groups, table = found.samples["group"].value_counts(), found.table.sort_values("p_value")
    ways = table["direction"].value_counts()
    yield (
        f"Of {table['t'].count():,} {kind} with enough reads, {ways['up']:,} are higher and "
        f"{ways['down']:,} lower in {groups['tumour']:,} tumour than in {groups['normal']:,} "
        "normal samples, by at least fourfold and at a false discovery rate of 5%."
    )
    yield Figure(
        f"{prefix}volcano",
        f"Differential expression of {kind}",
        lambda ax: plot.volcano(found, ax=ax),
        "Each point is a molecule. The coloured ones pass both thresholds.",
    )
    top = table[table["selected"]].head(N_SHOWN)[["log_fc", "average", "fdr"]]
    names = {"log_fc": "log₂ fold change", "average": "mean log₂ counts per million"}
    yield Table(
        f"{prefix}differential_expression",
        f"The {kind} that most surely differ in tumours",
        table,
        "The table's file has them all. fdr is the false discovery rate.",
        top.rename(columns=names),
    )


def read_kinds(targets: Sequence[Source], symbols: dict[str, str]) -> tuple[list[Any], str]:
    """The lncRNAs' and the mRNAs' pairs, and which table was taken for which."""
    if len(targets) < 2:
        raise ValueError("targets= needs two tables or more: the lncRNAs', and last the mRNAs'.")
    labels = pd.Index(
        f"table {k}" if isinstance(each, pd.DataFrame) else os.path.basename(each)
        for k, each in enumerate(targets, 1)
    )
    long = labels.str.contains("lnc", case=False)
    if long.all() or not long.any():
        long = pd.RangeIndex(len(labels)) < len(labels) - 1
    tables = [bio.read_targets(each) for each in targets]
    kinds = [pd.concat(compress(tables, own), ignore_index=True) for own in (long, ~long)]
    text = (
        f"The lncRNAs' miRNAs are from {in_words([*labels[long]])}, and the mRNAs' from "
        f"{in_words([*labels[~long]])}."
    )
    return [t.assign(gene=t["gene"].map(lambda k: symbols.get(k, k))) for t in kinds], text


def competing(
    found: list[bio.DifferentialExpression], kinds: list[pd.DataFrame], text: str
) -> tuple[pd.Index, str, list[Any]]:
    """The network's molecules, a sentence on it, and the parts of its section."""
    rna, *mirna = found
    for table in kinds:
        if not table["gene"].isin(rna.table.index).any():
            reason = (
                "No ceRNA network could be built, since the counts and the targets name genes "
                f"differently, as in “{rna.table.index[-1]}” and “{table['gene'].iloc[0]}”"
            )
            mend = "Give --genes (in Python, genes=) a table of symbols and both identifiers."
            return pd.Index([]), f"{reason}.", [f"{reason}. {mend}"]
    network = bio.cerna_network(
        rna.expression,
        lncrna_targets=kinds[0],
        mrna_targets=kinds[1],
        genes=[*rna.genes],
        mirnas=[*mirna[0].genes] if mirna else None,
    )
    pairs = network.pairs.sort_values(["selected", "shared_p"], ascending=[False, True])
    n_long, n_coding = (rna.genes.isin(table["gene"]).sum() for table in kinds)
    sentence = f"The ceRNA network has {len(network.nodes) or 'no'} molecules."
    parts: list[Any] = [
        f"{text} They list {n_long:,} of the lncRNAs and {n_coding:,} of the mRNAs that differ in "
        f"tumours. Of {len(pairs):,} pairs with a miRNA in common, {pairs['selected'].sum():,} "
        "share more than chance gives and are positively correlated, both at p < 0.05. "
        + (
            "Only miRNAs that differ in tumours count."
            if mirna
            else "No miRNAs were measured, so their part rests on the tables alone."
        )
    ]
    if len(network.nodes):
        shown = pairs[pairs["selected"]].head(N_SHOWN).set_index(["lncrna", "mrna"])
        names = {"n_shared": "shared miRNAs", "shared_fdr": "sharing fdr", "correlation": "r"}
        rows = min(network.nodes["kind"].value_counts().max(), 40)
        parts += [
            Figure(
                "network",
                "The ceRNA network",
                lambda ax: plot.network(network, ax=ax),
                "A line joins a miRNA to a molecule that it is predicted to bind.",
                (6.4, 1.2 + 0.15 * rows),
            ),
            Table(
                "cerna_pairs",
                "The lncRNAs and mRNAs that most surely compete",
                pairs.reset_index(drop=True),
                "The file has every pair. r is over tumour and normal samples together.",
                shown[[*names]].rename(columns=names).rename_axis(["lncRNA", "mRNA"]),
            ),
        ]
    return network.nodes.index, sentence, parts


def find_candidates(
    counts: Source,
    mirna_counts: Source | None,
    targets: Sequence[Source] | Source | None,
    genes: Source | None,
    samples: Source | None,
) -> Candidates:
    """Those that differ in tumours, and lie in the ceRNA network if there is one."""
    symbols = symbols_of(genes)
    several = targets if isinstance(targets, list | tuple) else [targets]
    read = None if targets is None else read_kinds(several, symbols)
    matrices = [counts] if mirna_counts is None else [counts, mirna_counts]
    found, expression = map(
        list, zip(*(compared(m, symbols, samples) for m in matrices), strict=True)
    )
    labels = zip(found, ["", "mirna_"], ["genes", "miRNAs"], strict=False)
    parts = [part for each in labels for part in differences(*each)]
    names, summary = found[0].genes.append([each.genes for each in found[1:]]), parts[0]
    nodes, text = pd.Index([]), ["No tables of miRNA targets were given, so there is no network."]
    if read:
        nodes, sentence, text = competing(found, *read)
        summary += f" {sentence}"
    if len(nodes):
        names = names[names.str.lower().isin(nodes.str.lower())]
    text.append(
        f"The {len(names):,} molecules that differ in tumours"
        f"{' and lie in the network' if len(nodes) else ''} are the candidates."
    )
    sections = [Section("Tumour against normal tissue", parts), Section("ceRNA network", text)]
    kept = [each.loc[:, each.columns.isin(names)] for each in expression]
    return Candidates(names, kept, summary, sections)

"""Competing endogenous RNAs: lncRNAs and mRNAs that share miRNAs, and rise and fall together."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import stats

from crc_fast._core.checks import listed
from crc_fast._core.table import Names, as_names
from crc_fast._kernels.compiler import Array
from crc_fast.biomarkers.counts import Source, gene_names, read_targets
from crc_fast.biomarkers.matrices import as_frame, numbers_of
from crc_fast.biomarkers.screening import adjusted


@dataclass(frozen=True, eq=False, repr=False)
class Network:
    """A ceRNA network.

    Attributes
    ----------
    pairs : each `lncrna` and `mrna` that share a miRNA: `n_lncrna`, `n_mrna` and `n_shared` miRNAs,
        `shared_p`, `shared_fdr`, `correlation`, `correlation_p`, `correlation_fdr` and `selected`
    edges : `mirna`, `gene` and the gene's `kind`, for the shared miRNAs of the selected pairs
    nodes : by molecule, its `kind` (lncRNA, miRNA or mRNA) and `degree`
    """

    pairs: pd.DataFrame
    edges: pd.DataFrame
    nodes: pd.DataFrame

    def __repr__(self) -> str:
        kinds = self.nodes["kind"]
        sizes = ", ".join(f"{(kinds == k).sum():,} {k}s" for k in ("lncRNA", "miRNA", "mRNA"))
        return f"{self.pairs['selected'].sum():,} of {len(self.pairs):,} pairs compete: {sizes}."


def cerna_network(
    expression: pd.DataFrame,
    *,
    lncrna_targets: Source,
    mrna_targets: Source,
    genes: Names | None = None,
    mirnas: Names | None = None,
    alpha: float = 0.05,
) -> Network:
    """Test each lncRNA and mRNA for shared miRNAs, and then for a positive Pearson correlation.

    Parameters
    ----------
    expression : samples × genes, on a log scale
    lncrna_targets, mrna_targets : whatever `read_targets` takes. The hypergeometric test draws
        from all the miRNAs that the two tables name.
    genes : the candidates, such as the differentially expressed; by default all
    mirnas : a pair is selected only if it shares one of these, and only these become nodes
    alpha : both one-sided p-values of a selected pair are below it
    """
    if not 0 < alpha < 1:
        raise ValueError(f"alpha must lie between 0 and 1; got {alpha!r}.")
    frame = as_frame(expression)
    frame = as_frame(frame.set_axis(gene_names(frame.columns), axis=1))
    tables = {"lncrna": read_targets(lncrna_targets), "mrna": read_targets(mrna_targets)}
    population = pd.concat(tables.values())["mirna"].nunique()
    candidates = frame.columns if genes is None else gene_names(as_names(genes))
    if len(absent := candidates.difference(frame.columns)):
        raise ValueError(f"expression has no column {listed(absent)}. Leave them out of genes.")
    for kind, table in tables.items():
        if not table["gene"].isin(frame.columns).any():
            raise ValueError(
                f"No gene of {kind}_targets ({listed(table['gene'].unique(), 2)}) is a column of "
                f"expression ({listed(frame.columns, 2)}). Name the genes alike, as with gene_map."
            )
    lncrna, mrna = (
        table[table["gene"].isin(candidates)].rename(columns={"gene": kind})
        for kind, table in tables.items()
    )
    triples = lncrna.merge(mrna, on="mirna").query("lncrna != mrna")
    pairs = triples.groupby(["lncrna", "mrna"]).size().rename("n_shared").reset_index()
    for kind, table in tables.items():
        pairs[f"n_{kind}"] = table["gene"].value_counts().reindex(pairs[kind]).to_numpy()
    r, correlation_p = correlations(frame, pairs)
    pairs["shared_p"] = overlap_p(pairs[["n_shared", "n_lncrna", "n_mrna"]].to_numpy(), population)
    pairs["shared_fdr"] = adjusted(pairs["shared_p"].to_numpy())
    pairs["correlation"], pairs["correlation_p"] = r, correlation_p
    pairs["correlation_fdr"] = adjusted(correlation_p)
    pairs["selected"] = (pairs["shared_p"] < alpha) & (correlation_p < alpha)
    if mirnas is not None:
        triples = triples[
            triples["mirna"].str.lower().isin(map(str.lower, map(str, as_names(mirnas))))
        ]
        keys = [pd.MultiIndex.from_frame(part[["lncrna", "mrna"]]) for part in (pairs, triples)]
        pairs["selected"] &= keys[0].isin(keys[1])
    return Network(pairs, *graph(triples.merge(pairs.loc[pairs["selected"], ["lncrna", "mrna"]])))


def overlap_p(counts: Array, population: int) -> Array:
    """Most pairs have the same three counts as another, and SciPy's tail is slow."""
    distinct, positions = np.unique(counts, axis=0, return_inverse=True)
    shared, first, second = distinct.T
    return stats.hypergeom.sf(shared - 1, population, first, second)[positions.ravel()]


def correlations(frame: pd.DataFrame, pairs: pd.DataFrame) -> tuple[Array, Array]:
    """Each pair's r and its one-sided p-value, which are missing if a gene is constant."""
    if len(frame) < 3:
        raise ValueError(f"A correlation needs three samples; expression has {len(frame)}.")
    scores, positions = [], []
    for kind in ("lncrna", "mrna"):
        codes, names = pd.factorize(pairs[kind])
        values = numbers_of(frame[names])
        if len(gaps := names[np.isnan(values).any(axis=0)]):
            raise ValueError(f"expression has gaps in {listed(gaps)}. Leave those samples out.")
        spread = np.where(np.ptp(values, axis=0) > 0, values.std(axis=0), np.nan)
        scores.append((values - values.mean(axis=0)) / spread)
        positions.append(codes)
    r = np.clip((scores[0].T @ scores[1])[tuple(positions)] / len(frame), -1, 1)
    shape = len(frame) / 2 - 1
    return r, stats.beta.sf(r, shape, shape, loc=-1, scale=2)


def graph(triples: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    links = triples.rename(columns={"lncrna": "lncRNA", "mrna": "mRNA"})
    edges = links.melt("mirna", var_name="kind", value_name="gene")[["mirna", "gene", "kind"]]
    edges = edges.drop_duplicates(["mirna", "gene"], ignore_index=True)
    ends = pd.concat([edges, edges.assign(gene=edges["mirna"], kind="miRNA")])
    nodes = ends.groupby("gene").agg(kind=("kind", "first"), degree=("kind", "size"))
    return edges, nodes.rename_axis("molecule")

"""From counts to expression, and to the genes that differ between tumour and normal tissue."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from crc_fast._core.checks import check_count, check_lengths, listed
from crc_fast._core.extras import import_extra
from crc_fast._kernels.compiler import Array
from crc_fast.biomarkers.barcodes import NORMAL, PRIMARY, parse_barcodes, split
from crc_fast.biomarkers.counts import Source, read_counts
from crc_fast.biomarkers.screening import adjusted

MIN_GENES = 10  # that a trend of variance on mean is drawn through


@dataclass(frozen=True, eq=False, repr=False)
class DifferentialExpression:
    """Tumour against normal tissue.

    Attributes
    ----------
    table : by gene, `log_fc` (base 2), `average`, `t`, `p_value`, `fdr`, `selected` and
        `direction`. The statistics are missing for a gene with too few reads.
    expression : samples × genes, in log2 counts per million
    samples : for each column of the counts, the `sample` that it went into and its `group`, which
        is `tumour`, `normal` or `unused`
    """

    table: pd.DataFrame
    expression: pd.DataFrame
    samples: pd.DataFrame

    @property
    def genes(self) -> pd.Index:
        """Those that pass both thresholds."""
        return self.table.index[self.table["selected"]]

    def __repr__(self) -> str:
        ways, groups = self.table["direction"].value_counts(), self.samples["group"].value_counts()
        return (
            f"{ways['up']:,} genes up and {ways['down']:,} down, of "
            f"{self.table['t'].count():,} tested ({self.table['t'].isna().sum():,} had too few "
            f"reads). Libraries: {groups['tumour']:,} tumour, {groups['normal']:,} normal, "
            f"{groups['unused']:,} unused."
        )


def library_sizes(counts: Array) -> Array:
    """Each sample's reads, times its trimmed mean of M values (Robinson and Oshlack 2010)."""
    return counts.sum(axis=0) * import_extra("edgepython", "expression").calc_norm_factors(counts)


def log_cpm(counts: pd.DataFrame, sizes: Array) -> pd.DataFrame:
    return np.log2((counts + 0.5) / (sizes + 1) * 1e6).T


def normalise(counts: Source) -> pd.DataFrame:
    """Samples × genes in log2 counts per million, after TMM: the values that voom gives."""
    matrix = read_counts(counts)
    return log_cpm(matrix, library_sizes(matrix.to_numpy(float)))


def group_samples(names: pd.Index, tumour: Any) -> pd.DataFrame:
    if tumour is None:
        if split(names)["sample_type"].isna().all():
            raise ValueError(
                f"The samples, {listed(names, 2)}, have no TCGA barcodes. Say which are tumours "
                "with tumour=, a True or False for each."
            )
        parts = parse_barcodes(names)
        sample, codes = parts["sample"].tolist(), parts["sample_type"].to_numpy(str)
        codes = np.select([codes == PRIMARY, codes == NORMAL], [1, 0], 2)
    else:
        sample = list(names)
        codes = np.asarray(tumour.reindex(names) if isinstance(tumour, pd.Series) else tumour)
        check_lengths(counts=len(names), tumour=codes.size)
        if len(wrong := names[~pd.Index(codes, dtype=object).isin([0, 1])]):
            raise ValueError(
                f"tumour must be True or False for each sample, and is not for {listed(wrong)}. "
                "A Series must be indexed by sample."
            )
    group = pd.Categorical.from_codes(codes.astype(int), ["normal", "tumour", "unused"])
    return pd.DataFrame({"sample": sample, "group": group}, names.rename(None))


def differential_expression(
    counts: Source,
    *,
    tumour: Any = None,
    fdr: float = 0.05,
    log_fc: float = 2,
    min_reads: int = 10,
) -> DifferentialExpression:
    """TMM, voom (Law et al. 2014) and moderated t-tests (Smyth 2004) of tumour against normal.

    Parameters
    ----------
    counts : whatever `read_counts` takes
    tumour : True or False for each sample. By default TCGA barcodes decide: primary tumours are
        compared with normal solid tissue, and the aliquots of one sample are added up.
    fdr, log_fc : a gene is selected at this rate or less, with this log2 change or more either way
    min_reads : to be tested, a gene needs these in half as many samples as the smaller group has
    """
    if not (0 < fdr <= 1 and log_fc >= 0):
        raise ValueError(f"Give an fdr in (0, 1] and a log_fc of 0 or more; got {fdr}, {log_fc}.")
    limma, matrix = import_extra("pylimma", "expression"), read_counts(counts)
    samples = group_samples(matrix.columns, tumour)
    used = samples[samples["group"] != "unused"]
    is_tumour = (used["group"] == "tumour").groupby(used["sample"], sort=False).first()
    if (smaller := min(is_tumour.sum(), (~is_tumour).sum())) < 2:
        raise ValueError(
            f"There are {is_tumour.sum()} tumours and {(~is_tumour).sum()} normal samples, and "
            "the comparison needs two of each. For tumours alone, use normalise."
        )
    matrix = matrix[used.index].T.groupby(used["sample"], sort=False).sum().T
    tested = matrix[(matrix >= check_count("min_reads", min_reads)).sum(axis=1) >= smaller / 2]
    if len(tested) < MIN_GENES:
        raise ValueError(f"Only {len(tested)} genes have enough reads. Give the whole matrix.")
    values = tested.to_numpy(float)
    sizes, design = library_sizes(values), np.column_stack([np.ones(len(is_tumour)), is_tumour])
    voom = limma.voom(values, design, lib_size=sizes, span=0.5, adaptive_span=False)
    fit = limma.e_bayes(limma.lm_fit(voom["E"], design, weights=voom["weights"]))
    change, t, p_value = (np.asarray(fit[key])[:, 1] for key in ("coefficients", "t", "p_value"))
    columns = {"log_fc": change, "average": np.mean(voom["E"], axis=1), "t": t, "p_value": p_value}
    table = pd.DataFrame(columns | {"fdr": adjusted(p_value)}, tested.index).reindex(matrix.index)
    table["selected"] = (table["fdr"] <= fdr) & (table["log_fc"].abs() >= log_fc)
    ways = np.where(table["selected"], np.where(table["log_fc"] > 0, 2, 0), 1)
    table["direction"] = pd.Categorical.from_codes(ways, ["down", "neither", "up"])
    return DifferentialExpression(table, log_cpm(matrix, sizes), samples)

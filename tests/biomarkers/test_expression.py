import numpy as np
import pandas as pd
import pytest
from scipy import stats

import crc_fast as cf
from crc_fast import biomarkers


@pytest.fixture
def limma():
    pytest.importorskip("pylimma")
    pytest.importorskip("edgepython")


def read(tmp_path, text):
    (path := tmp_path / "counts.tsv").write_text(text.replace(" ", "\t"))
    return biomarkers.read_counts(path)


@pytest.mark.parametrize(
    "text",
    [
        "gene_id a b\nENSG01.5 1 2\nENSG02.11 3 0\n__no_feature 90 80\n",
        " a b\nENSG01 1.0 2.0\nENSG02 3.0 0.0\n",
        "a b\nENSG01 1 2\nENSG02 3 0\n",  # as R writes it
        "gene_id gene_name gene_type a b\nN_unmapped   9 9\nENSG01.1 A x 1 2\nENSG02.1 B y 3 0\n",
        "Geneid Chr Start End Strand Length a b\nENSG01 1 5 9 + 4 1 2\nENSG02 2 5 9 + 4 3 0\n",
    ],
)
def test_reads_counts_as_they_are_found(tmp_path, text):
    assert read(tmp_path, text).to_dict("index") == {
        "ENSG01": {"a": 1, "b": 2},
        "ENSG02": {"a": 3, "b": 0},
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("gene a b\nA 1 2.5\nB 3 4\n", "'A' is 2.5 in 'b'.*not TPM"),
        ("gene a b\nA 1 2\nB -3 4\n", "'B' is -3 in 'a'"),
        ("gene a b\nA 1 2\nB NA 4\n", "'B' is nan in 'a'"),
        ("gene a b\nA 1 0\nB 3 0\n", "no reads in 'b'"),
        ("gene a b\nENSG01.1 1 2\nENSG01.2 3 4\n", "More than one row is named 'ENSG01'"),
        ("a b c\n1 1 2\n2 3 4\n", "could be a sample"),
        ("id A B\nTCGA-A6-2671-01 1 2\nTCGA-A6-2672-01 3 4\n", "Transpose"),
    ],
)
def test_refuses_what_is_not_counts(tmp_path, text, message):
    with pytest.raises(ValueError, match=message):
        read(tmp_path, text)


def test_barcodes():
    names = ["TCGA.A6.2671.01A.01R.1410.07", "tcga-a6-2671-11", "TCGA_AA_A00N_20A"]
    parts = biomarkers.parse_barcodes(names)
    assert parts["sample"].tolist() == ["TCGA-A6-2671-01", "TCGA-A6-2671-11", "TCGA-AA-A00N-20"]
    assert parts["tissue"].tolist() == ["tumour", "normal", "other"]
    with pytest.raises(ValueError, match="'TCGA-A6-2671'"):
        biomarkers.parse_barcodes(["TCGA-A6-2671"])


def test_join_takes_each_patients_primary_tumour():
    samples = [f"TCGA.A6.{rest}" for rest in ("0001.01A", "0001.01B", "0001.11A", "0002.06A")]
    rna = pd.DataFrame({"E2F8": [1.0, 2, 30, 40]}, samples)
    mirna = pd.DataFrame({"miR": [7.0]}, ["TCGA-A6-0002-01"])
    clinical = pd.DataFrame({"patient": ["TCGA-A6-0002", "TCGA-A6-0001"]}, [5, 3])
    expected = clinical.assign(E2F8=[np.nan, 1.5], miR=[7, np.nan])
    pd.testing.assert_frame_equal(biomarkers.join_clinical(clinical, rna, mirna), expected)
    with pytest.raises(ValueError, match="No patient is in both"):
        biomarkers.join_clinical(clinical, rna.reset_index(drop=True))
    with pytest.raises(ValueError, match="repeats 'TCGA-A6-0002'"):
        biomarkers.join_clinical(clinical.iloc[[0, 0]], rna)


def test_matches_limma(shared, limma):
    found = biomarkers.differential_expression(shared("data/tcga_coad_counts/counts.tsv.gz"))
    expected = pd.read_csv(shared("reference/voom.csv.gz"), index_col=0).rename(str)
    assert found.table.index.tolist() == expected.index.tolist()
    np.testing.assert_allclose(found.table.iloc[:, :5], expected, 1e-6)
    np.testing.assert_allclose(found.expression.mean(), expected["AveExpr"], 1e-6)
    assert (
        found.genes.tolist()
        == expected.query("`adj.P.Val` <= .05 and abs(logFC) >= 2").index.tolist()
    )
    clinical = cf.read_cohort(shared("data/tcga_coadread.csv"))
    assert biomarkers.join_clinical(clinical, found.expression[["2"]])["2"].count() == 36


def test_finds_planted_genes_and_pools_aliquots(limma):
    rng = np.random.default_rng(0)
    means = np.tile(rng.uniform(50, 2000, (200, 1)), 12)
    means[0, :6], means[1, 6:], means[2] = 20 * means[0, 0], 20 * means[1, 0], 0.1
    names = [f"TCGA-A6-{k:04}-{'01' if k < 6 else '11'}A" for k in range(12)]
    counts = pd.DataFrame(rng.poisson(rng.gamma(20, means / 20)), columns=names)
    found = biomarkers.differential_expression(counts, tumour=np.arange(12) < 6)
    assert found.table["direction"][found.genes].to_dict() == {"0": "up", "1": "down"}
    assert np.isnan(found.table.loc["2", "t"])
    counts["TCGA-A6-0000-01B"], counts["TCGA-A6-0000-06A"] = counts[names[0]] // 3, 5
    counts[names[0]] -= counts["TCGA-A6-0000-01B"]
    pooled = biomarkers.differential_expression(counts)
    pd.testing.assert_frame_equal(pooled.table, found.table)
    assert "7 tumour, 6 normal, 1 unused" in repr(pooled)
    np.testing.assert_allclose(
        biomarkers.normalise(counts[names[1:]]), found.expression[1:], atol=0.1
    )
    with pytest.raises(ValueError, match="two of each"):
        biomarkers.differential_expression(counts[names[:7]])
    with pytest.raises(ValueError, match="True or False"):
        biomarkers.differential_expression(counts[names], tumour=["tumour", "normal"] * 6)


def targets(**genes):
    pairs = [(f"hsa-miR-{k}", gene) for gene, mirnas in genes.items() for k in mirnas]
    return pd.DataFrame(pairs, columns=["miRNA name", "target"])


def test_network_matches_scipy():
    rng = np.random.default_rng(0)
    lnc, noise = rng.normal(size=30), rng.normal(size=(3, 30))
    expression = pd.DataFrame(
        {"ENSG01.4": lnc, "with": lnc + noise[0], "against": noise[1] - lnc, "hub": lnc + noise[2]}
    ).assign(flat=0.1)
    tables = {
        "lncrna_targets": targets(ENSG01=[0, 1, 2, 2, 3]),
        "mrna_targets": targets(
            **{"with": [0, 1, 2]}, against=range(4), hub=range(2, 19), flat=[0, 1], absent=[19]
        ),
    }
    network = biomarkers.cerna_network(expression, **tables)
    pairs = network.pairs.set_index("mrna")
    assert pairs.index[pairs["selected"]].tolist() == ["with"]
    exact = stats.fisher_exact([[3, 1], [0, 16]], alternative="greater").pvalue
    pearson = stats.pearsonr(lnc, expression["with"], alternative="greater")
    found = pairs.loc["with", ["shared_p", "correlation", "correlation_p"]].to_numpy(float)
    np.testing.assert_allclose(found, [exact, *pearson])
    assert np.isnan(pairs.loc["flat", "correlation"])
    assert repr(network) == "1 of 4 pairs compete: 1 lncRNAs, 3 miRNAs, 1 mRNAs."
    narrow = biomarkers.cerna_network(expression, **tables, mirnas="hsa-miR-1")
    assert narrow.nodes["degree"].to_dict() == {"ENSG01": 1, "hsa-miR-1": 2, "with": 1}
    assert biomarkers.cerna_network(expression, **tables, genes=[]).nodes.empty
    with pytest.raises(ValueError, match="Name the genes alike"):
        biomarkers.cerna_network(expression.add_prefix("x"), **tables)


def test_gene_map_never_merges_genes():
    table = pd.DataFrame(
        {"entrez": [1, 1, 2, 2, 3, 4, None], "id": ["ENSG01.1", "ENSG01.2", *"BCDDE"]}
    )
    assert biomarkers.gene_map(table, old="entrez", new="id") == {"1": "ENSG01"}

import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import crc_fast as cf
from crc_fast.cli import main
from crc_fast.studies.learners import LISTS

pytest.importorskip("pylimma")

N_CHANGED = 150


def simulate(effect, n=200, n_changed=N_CHANGED):
    """The first genes differ in tumours. G0 shortens life and G2 lengthens it."""
    rng = np.random.default_rng(0)
    patients = [f"TCGA-AA-{k:04}" for k in range(n)]
    samples = [f"{p}-01A" for p in patients] + [f"{p}-11A" for p in patients[:10]]
    logs = rng.normal(0, 0.7, (4 * n_changed, n + 10))
    logs[:n_changed, :n] += np.resize([2.5, -2.5], n_changed)[:, None]
    counts = pd.DataFrame(rng.poisson(300 * np.exp(logs)), columns=samples).rename("G{}".format)
    months = rng.exponential(60 * np.exp(-effect * (logs[0, :n] - logs[2, :n])))
    end = rng.uniform(30, 120, n)
    clinical = {
        "patient": patients,
        "age": rng.normal(66, 10, n),
        "weight <$": np.where(rng.random(n) < 0.3, np.nan, rng.normal(80, 12, n)),
        "os_months": np.minimum(months, end),
        "os_event": 1 * (months < end),
    }
    return pd.DataFrame(clinical), counts


def study(clinical, counts, **options):
    given = {"predictors": ["age"], "horizon": 36, "effort": "quick", "progress": False}
    return cf.studies.biomarker_model(clinical, counts=counts, **given | options)


def targets(*genes):
    """Each gene has three miRNAs of its own, but G0 and G2 have the same."""
    pairs = [(f"ENSG{k}", f"hsa-miR-{k * (k != 2)}-{j}") for k in genes for j in range(3)]
    return pd.DataFrame(pairs, columns=["gene", "mirna"])


def test_planted_genes_are_found_through_the_network_and_hold_elsewhere(monkeypatch):
    monkeypatch.setitem(LISTS, "biomarker_model", ["SVM"])
    clinical, counts = simulate(1.5, 300)
    genes = pd.DataFrame(
        {"ensembl_id": counts.index.str.replace("G", "ENSG"), "symbol": counts.index}
    )
    report = study(
        clinical[:200],
        counts,
        targets=[targets(0, 4), targets(2, *range(5, 30))],
        genes=genes,
        external=clinical[200:].drop(columns="age"),
        predictors=["age", "weight <$"],
    )
    tables = report.tables
    changed = tables["differential_expression"].query("selected").index
    assert {*changed} == {*counts.index[:N_CHANGED]}
    assert {*tables["survival_screen"].index} == {"G0", "G2"}
    assert tables["survival_screen"].loc["G0", "low"] > 1.5
    assert tables["survival_screen"].loc["G2", "high"] < 1 / 1.5
    levels = np.log(counts.loc[["G0", "G2"]].iloc[:, :300].T)
    truth = (levels > levels.mean()).to_numpy() @ [1, -1]  # the best that two flags can do
    y = cf.outcome(clinical["os_months"], clinical["os_event"])
    found = tables["learners"]["value"].iloc[0], tables["external"]["value"].iloc[0]
    best = [cf.auc(y[rows], truth[rows], horizon=36).value for rows in np.s_[:200, 200:]]
    assert found == pytest.approx(best, abs=0.04)
    assert "The molecules add to" in report.finding
    complete = clinical[:200]["weight <$"].count()
    assert [*tables["missing_data"].index] == [
        ("core", 200),
        ("complete", complete),
        ("imputed", 200),
    ]
    assert tables["missing_data"]["AUC"].iloc[-1] == found[0]
    assert "which lacks age" in report.to_html()


def test_noise_scores_as_chance_except_by_the_papers_protocol():
    report = study(*simulate(0, n_changed=500))
    honest = report.tables["learners"].loc["clinical and molecules"]
    assert honest["value"] == pytest.approx(0.5, abs=0.08)
    assert report.tables["paper_protocol"]["AUC"].max() > honest["high"]
    assert "cannot be shown to add" in report.finding
    assert not any(name.startswith("molecule") for name in report.figures)


def test_measured_mirnas_enter_the_network_only_if_they_differ():
    clinical, counts = simulate(1.5, 30)
    mirnas = counts.rename({"G1": "0-1", "G599": "0-2"}).rename("hsa-miR-{}".format)
    tables = [t.replace("ENS", "", regex=True) for t in (targets(0), targets(2, *range(5, 30)))]
    report = study(clinical, counts, mirna_counts=mirnas, targets=tables)
    names = {text.get_text() for text in report.figures["network"].render().axes[0].texts}
    assert {name for name in names if "(" not in name} == {"G0", "hsa-miR-0-1", "G2"}
    assert "The 3 molecules that differ" in report.sections[2].parts[-1]


def test_a_sample_sheet_serves_as_barcodes_do_and_few_patients_get_no_model():
    clinical, counts = simulate(1.5, 30)
    by_barcode = study(clinical, counts)
    sheet = cf.biomarkers.parse_barcodes(counts.columns).assign(sample=[f"s{k}" for k in range(40)])
    renamed = counts.set_axis(sheet["sample"], axis=1)
    by_sheet = study(clinical, renamed, samples=sheet[::-1].reset_index(drop=True))
    assert by_sheet.sections[3].parts == by_barcode.sections[3].parts
    assert by_sheet.finding == by_barcode.finding
    assert "too few" in by_sheet.finding
    assert not {"performance", "paper_protocol", "survival_screen"} & {*by_sheet.tables}
    with pytest.raises(ValueError, match="Give samples="):
        study(clinical, renamed)


def test_mistakes_are_named():
    clinical, counts = simulate(1.5, 30)
    with pytest.raises(ValueError, match="two tables"):
        study(clinical, counts, targets=[targets(0)])
    with pytest.raises(ValueError, match=r"No patient of .* has a tumour"):
        study(clinical.assign(patient=clinical["patient"].str.replace("AA", "BB")), counts)
    report = study(clinical, counts, targets=[targets(0), targets(2)])
    assert "as in “G599” and “ENSG0”" in report.finding


def test_the_manuals_run_on_tcga_prints_what_it_shows(shared, tmp_path, monkeypatch, capsys):
    page = (Path(__file__).parents[2] / "docs/biomarker-model.md").read_text("utf-8")
    command, shown = re.search(r"(?s)```sh\n(.*?)```.*?```text\n(.*?)```", page).groups()
    monkeypatch.chdir(shared("data"))
    assert main([*shlex.split(command.replace("\\\n", ""))[1:], "--out", str(tmp_path)]) == 0
    assert capsys.readouterr().out.startswith(shown)
    assert {path.stem for path in tmp_path.glob("figures/*")} >= {"volcano", "network"}

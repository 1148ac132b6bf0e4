import numpy as np
import pandas as pd
import pytest
from lifelines import CoxPHFitter

import crc_fast as cf
from benchmarks.measure import seconds, versus

PEER_GENES = 20  # lifelines fits each gene apart, so its time is scaled up from these


def cohort(rows, genes):
    rng = np.random.default_rng(1)
    X = pd.DataFrame(rng.normal(8, 1.5, (rows, genes))).add_prefix("gene")
    days = np.ceil(rng.exponential(900 * np.exp(-(X["gene0"] - 8) / 3)))
    return X, days, pd.Series(rng.random(rows) < 0.3)


def lifelines_loop(X, days, died, **options):
    frames = (pd.DataFrame({"x": x, "days": days, "died": died}) for _, x in X.items())
    fits = [CoxPHFitter().fit(frame, "days", "died", fit_options=options) for frame in frames]
    return [(fit.params_["x"], fit.standard_errors_["x"]) for fit in fits]


@pytest.mark.parametrize(("rows", "genes"), [(600, 20_000), (20_000, 1_000)])
def test_screen(timed, report, rows, genes):
    """Ours includes the log-rank tests and the false discovery rates, and the peer's does not."""
    X, days, died = cohort(rows, genes)
    y, few = cf.outcome(days, died), X.iloc[:, :PEER_GENES]
    ours, found = timed(lambda: cf.biomarkers.screen_survival(X, y, n_jobs=1))
    gain = ours / seconds(lambda: cf.biomarkers.screen_survival(X, y, n_jobs=2))
    peer = seconds(lambda: lifelines_loop(few, days, died), 1) * genes / PEER_GENES
    converged = lifelines_loop(few, days, died, precision=1e-12, r_precision=1e-15)
    error = np.abs(found[["log_hr", "se"]][:PEER_GENES].to_numpy() - converged).max()
    row = {"Work": f"`screen_survival`, {genes:,} genes × {rows:,} patients"}
    extra = {"Gain on two cores": f"{gain:.2f}×", "Greatest difference": f"{error:.0e}"}
    report("biomarkers", row | versus(ours, {"lifelines": peer}) | extra)


def test_differential_expression(timed, report):
    pytest.importorskip("pylimma")
    pytest.importorskip("edgepython")
    rng, shape = np.random.default_rng(1), (20_000, 600)
    counts = pd.DataFrame(rng.poisson(rng.gamma(5, rng.lognormal(4, 1.5, (shape[0], 1)), shape)))
    tumour = np.arange(shape[1]) >= 50
    ours, _ = timed(lambda: cf.biomarkers.differential_expression(counts, tumour=tumour), 1)
    row = {"Work": "`differential_expression`, 20,000 genes × 600 samples"}
    report("biomarkers", row | versus(ours, {}))


def test_network(timed, report):
    rng = np.random.default_rng(1)
    expression = pd.DataFrame(rng.normal(size=(600, 5_000))).add_prefix("gene")

    def targets(genes, pairs):
        mirnas = np.char.add("hsa-miR-", rng.integers(300, size=pairs).astype(str))
        return pd.DataFrame({"gene": rng.choice(genes, pairs), "mirna": mirnas})

    tables = {
        "lncrna_targets": targets(expression.columns[:200], 1_000),
        "mrna_targets": targets(expression.columns[200:], 100_000),
    }
    ours, _ = timed(lambda: cf.biomarkers.cerna_network(expression, **tables), 2)
    report("biomarkers", {"Work": "`cerna_network`, 200 × 4,800 genes"} | versus(ours, {}))

import numpy as np
import pytest
from sklearn import inspection

import crc_fast as cf
from benchmarks.measure import duration, run_peer, seconds, versus
from crc_fast._kernels.bart.state import ROOT


def cohort(rows=652, columns=75, seed=1):
    return cf.datasets.simulate_clinical(rows, columns, random_state=seed)[:2]


@pytest.mark.parametrize(("rows", "columns", "fits"), [(652, 75, 400), (10_000, 20, 60)])
def test_selection(timed, report, rows, columns, fits):
    X, y = cohort(rows, columns)
    ours, _ = timed(lambda: cf.select_variables(X, y, fits - 10, n_jobs=1), 1)
    gain = ours / seconds(lambda: cf.select_variables(X, y, fits - 10, n_jobs=2))
    peer = run_peer("dbarts_selection.R", "dbarts", [fits // 20], X=X, y=y)
    row = {"Work": f"`select_variables`, {rows:,} × {columns}, {fits} fits"}
    row |= versus(ours, {} if peer is None else {"dbarts": fits * peer[0]})
    report("explain", row | {"Gain on two cores": f"{gain:.2f}×"})


def test_importance(timed, report):
    model, (X, y) = cf.BARTClassifier(random_state=0, n_jobs=1).fit(*cohort()), cohort(seed=2)
    ours, _ = timed(lambda: cf.permutation_importance(model, X, y, n_jobs=1), 3)
    gain = ours / seconds(lambda: cf.permutation_importance(model, X, y, n_jobs=2), 3)
    peer = seconds(
        lambda: inspection.permutation_importance(model, X, y, scoring="roc_auc", n_repeats=10)
    )
    row = {"Work": "`permutation_importance`, 652 × 75, 10 repeats"} | versus(
        ours, {"scikit-learn": peer}
    )
    report("explain", row | {"Gain on two cores": f"{gain:.2f}×"})


def classic(trees):
    options = {"n_burn": 250, "n_draws": 1000, "n_chains": 1, "random_state": 0, "n_jobs": 1}
    return cf.BARTClassifier(n_trees=trees, prior="classic", **options).fit(*cohort())


def test_dependence(timed, report):
    (X, y), model = cohort(), classic(200)
    grid = X["age"].quantile([0.05, *np.arange(1, 10) / 10, 0.95]).tolist()  # pdbart's
    ours, _ = timed(lambda: cf.partial_dependence(model, X, "age", grid=grid))
    fresh = np.vstack([X.assign(age=age) for age in grid])
    peer = run_peer("dbarts.R", "dbarts", [200, 250, 1000, 1], X=X, y=y, fresh=fresh)
    row = {"Work": "`partial_dependence`, 652 rows, 11 values, 200 trees"}
    report("explain", row | versus(ours, {} if peer is None else {"dbarts": peer[1]}))


def trees_for_shap(model):
    """Each kept draw's trees, whole, in the form that shap takes. It needs the unmerged chain."""
    from crc_fast.bart import sampling

    runners = []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sampling, "acceptance_rates", runners.extend)
        model.set_params(n_draws=1).fit(*cohort())
    (runner,), trees = runners, []
    for _ in range(20):
        list(runner.run(49, 1, 1))
        splits = runner.chain.splits
        for leaves, size in zip(runner.chain.trees, runner.chain.n_leaves, strict=True):
            values = {
                int(leaf["node"]): leaf["value"] * runner.status["unit"] for leaf in leaves[:size]
            }
            below, pending = {}, list(values)
            while pending:
                if (node := pending.pop()) != ROOT:
                    below[parent := int(splits["parent"][node >> 1])] = node >> 1
                    pending.append(parent)
            nodes, rows = [ROOT], []
            for node in nodes:
                weight = (
                    652 if node == ROOT else splits[node >> 1]["n_right" if node & 1 else "n_left"]
                )
                if node in below:
                    split = splits[below[node]]
                    rows.append(
                        (
                            len(nodes),
                            len(nodes) + 1,
                            split["variable"],
                            split["high"] + 0.5,
                            0,
                            weight,
                        )
                    )
                    nodes += [2 * below[node], 2 * below[node] + 1]
                else:
                    rows.append((-1, -1, -1, 0, values[node], weight))
            left, right, features, cuts, leaf_values, weights = map(
                np.array, zip(*rows, strict=True)
            )
            tree = {
                "children_left": left,
                "children_right": right,
                "children_default": left,
                "features": features,
            }
            trees.append(
                tree
                | {
                    "thresholds": cuts.astype(float),
                    "values": leaf_values[:, None].astype(float),
                    "node_sample_weight": weights.astype(float),
                }
            )
    return trees


def test_shap(timed, report):
    shap, X, model = pytest.importorskip("shap"), cohort(1000, seed=2)[0], classic(200)
    ours, _ = timed(lambda: cf.shap_values(model, X, n_jobs=1))
    gain = ours / seconds(lambda: cf.shap_values(model, X, n_jobs=2), 3)
    codes = model._encode(X, ()).T.astype(float)
    explainer = shap.TreeExplainer(
        {"trees": trees_for_shap(model)}, feature_perturbation="tree_path_dependent"
    )
    peer = 50 * seconds(lambda: explainer.shap_values(codes, check_additivity=False), 3)
    row = {"Work": "`shap_values`, 1,000 patients, 1,000 draws × 200 trees"} | versus(
        ours, {"shap": peer}
    )
    report("explain", row | {"Gain on two cores": f"{gain:.2f}×"})


def test_the_papers_protocol(report):
    X, y = cohort(815)
    tables = []
    took = seconds(
        lambda: tables.append(cf.explain.selection_stability(X, y, random_state=0, n_jobs=2))
    )
    selected = tables[0].index[tables[0]["selected"]]
    noise = selected.str.startswith("noise").sum()
    row = {
        "Fits": "50,500",
        "Two cores": duration(took),
        "Selected of the 7 planted": selected.size - noise,
    }
    report("protocol", row | {"Selected of the 68 others": noise})

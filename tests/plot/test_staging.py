import itertools

import pytest

import crc_fast as cf
from crc_fast.plot.staging import dendrogram_size
from crc_fast.plot.trees import tree_size

Figure = pytest.importorskip("matplotlib.figure").Figure


def staged(factors, n):
    cohort = cf.datasets.simulate_registry(n, random_state=0)
    y = cf.outcome(cohort["os_months"], cohort["os_event"], "months")
    return cf.EACCD(horizon=60, progress=False).fit(cohort[factors], y)


def drawn(function, result, *more, size=(6, 4)):
    ax = function(result, *more, ax=Figure(size, layout="constrained").subplots())
    ax.figure.draw_without_rendering()
    return ax


def overlap(artists):
    boxes = [artist.get_window_extent() for artist in artists]
    return any(a.overlaps(b) for a, b in itertools.combinations(boxes, 2))


@pytest.mark.parametrize(
    ("factors", "n", "least"),
    [(["t", "m"], 5000, 5), (["t", "n", "m", "age_group", "cea", "site"], 80_000, 137)],
)
def test_each_leaf_has_its_own_survival_in_its_own_box_and_nothing_overlaps(factors, n, least):
    model = staged(factors, n)
    leaves = model.groups_.query("basis == 'clustered'")
    ax, along = drawn(cf.plot.dendrogram, model, size=dendrogram_size(model)), len(leaves) > 30
    names = (ax.yaxis if along else ax.xaxis).get_ticklabels()
    assert len(names) == len(leaves) >= least
    leaves = leaves.set_axis(leaves[factors].astype(str).agg(", ".join, axis=1))
    boxes = [path.vertices[:, int(along)] for path in ax.collections[1].get_paths()]
    for place, (name, text) in enumerate(zip(names, ax.texts[model.n_groups_ :], strict=True)):
        leaf = leaves.loc[name.get_text()]
        assert text.get_text() == f"{100 * leaf['survival']:.0f}"
        assert boxes[leaf["group"] - 1].min() < place < boxes[leaf["group"] - 1].max()
    assert names[0].get_fontsize() >= 7
    assert not overlap([*names, *ax.texts])


def test_curves_and_profiles_draw_their_figures():
    model = staged(["t", "n"], 5000)
    ax = drawn(cf.plot.c_index_curves, model.c_index_curve_)
    assert [*ax.lines[0].get_ydata()] == [*model.c_index_curve_.loc[2:]]
    profiles = model.level_profiles()
    ax = drawn(cf.plot.level_profiles, profiles, "n")
    assert [[*line.get_ydata()] for line in ax.lines] == profiles.loc["n"].to_numpy().tolist()


@pytest.mark.parametrize("predictors", [["nodes", "age", "rx", "t"], ["m"]], ids=["full", "root"])
def test_no_box_of_a_tree_touches_another(predictors):
    trial = cf.datasets.colon_trial()
    X = trial[predictors].add_prefix("a $long^^$ name for ")
    nodes = cf.RiskTree(prune=False, n_boot=20).fit(X, trial["died"]).node_table(X, trial["died"])
    ax = drawn(cf.plot.decision_tree, nodes, size=tree_size(nodes))
    assert len(ax.texts) == len(nodes) + nodes["leaf"].sum()
    assert not overlap([text.get_bbox_patch() or text for text in ax.texts])

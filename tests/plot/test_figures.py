from itertools import combinations

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

import crc_fast as cf
from crc_fast import metrics, plot
from crc_fast.bart.diagnostics import Diagnostics
from crc_fast.explain.attribution import ShapValues

ODD = r"_$\nope$"  # fails to draw as mathematics, and Matplotlib's legend would hide it


@pytest.fixture
def ax():
    settings = dict(matplotlib.rcParams.copy(), backend=None)
    figure = Figure((6.4, 4.4), layout="constrained")
    FigureCanvasAgg(figure)
    yield figure.subplots()
    assert dict(matplotlib.rcParams.copy(), backend=None) == settings


@pytest.fixture(scope="module")
def y(trial):
    return cf.outcome(trial["os_months"], trial["died"], "months")


def legible(ax):
    """The texts, once it is checked that none overlaps another or leaves the figure."""
    ax.figure.draw_without_rendering()
    texts = [*ax.texts, *(ax.get_legend().get_texts() if ax.get_legend() else [])]
    for axis in (ax.xaxis, ax.yaxis) if ax.axison else ():
        low, high = sorted(axis.get_view_interval())
        ticks = zip(axis.get_ticklocs(), axis.get_ticklabels(), strict=True)
        texts += [axis.label, *(text for at, text in ticks if low <= at <= high)]
    texts = [text for text in texts if text.get_text()]
    page = ax.figure.bbox.padded(1)
    boxes = {text: text.get_window_extent().padded(-0.5) for text in texts}
    assert not [(a, b) for a, b in combinations(texts, 2) if boxes[a].overlaps(boxes[b])]
    assert all(page.contains(*box.p0) and page.contains(*box.p1) for box in boxes.values())
    return [text.get_text().replace(r"\$", "$") for text in texts]


def rows(ax):
    return [text.get_text().replace(r"\$", "$") for text in ax.get_yticklabels()]


def bars(collection, axis=0):
    return np.array([segment[:, axis] for segment in collection.get_segments()])


def test_a_group_keeps_its_look_where_another_is_absent(y, ax):
    order, curve = ["low", "middle", "high"], metrics.kaplan_meier(y)
    for labels in order, order[1:]:
        plot.survival_curves(dict.fromkeys(labels, curve), order=order, ax=ax)
    looks = [(line.get_color(), line.get_linestyle()) for line in ax.lines]
    assert looks[1:3] == looks[3:]
    with pytest.raises(ValueError, match="label must be one of"):
        plot.survival_curves({"top": curve}, order=order, ax=ax)


@pytest.mark.parametrize("n", [1, 3, 15])
def test_survival_curves_have_their_steps_and_numbers_at_risk(trial, y, ax, n):
    groups = {f"{ODD} {k}": trial["nodes"].to_numpy() == k for k in range(1, n + 1)}
    curves = {label: metrics.kaplan_meier(y[among]) for label, among in groups.items()}
    assert set(curves) <= set(legible(plot.survival_curves(curves, horizon=60, ax=ax)))
    for line, curve in zip(ax.lines, curves.values(), strict=False):
        assert line.get_drawstyle() == "steps-post"
        np.testing.assert_array_equal(line.get_xydata(), curve.table[["time", "value"]])
    followed = [
        (time, str((trial["os_months"][among] >= time).sum()))
        for among in groups.values()
        for time in ax.get_xticks()
    ]
    assert [(t.xy[0], t.get_text()) for t in ax.texts if t.get_text().isdigit()] == followed


def test_ticks_mark_the_censored_on_their_curve_unless_they_are_many(ax):
    def ticks(n_copies, **options):
        y = cf.outcome(
            np.repeat([1, 2, 3, 3, 4, 9], n_copies), np.repeat([1, 0, 1, 0, 1, 0], n_copies)
        )
        ax.clear()
        plot.survival_curves(metrics.kaplan_meier(y), until=5, bands=False, ax=ax, **options)
        return [point for marks in ax.collections for point in marks.get_offsets().tolist()]

    np.testing.assert_allclose(ticks(250), [[2, 5 / 6], [3, 5 / 8]])
    assert ticks(251) == ticks(1, censored=False) == []
    assert len(ticks(251, censored=True)) == 2


def test_a_long_curve_is_thinned_without_moving_it(ax):
    time = np.random.default_rng(0).exponential(size=100_000)
    curve = metrics.cumulative_incidence(cf.outcome(time, np.ones(time.size, int)))
    legible(plot.survival_curves(curve, until=3, ax=ax))
    x, drawn = ax.lines[0].get_data()
    assert len(x) < 4100
    assert ax.get_xlim() == (0, 3)
    grid = np.linspace(0, 3, 777)
    seen = np.asarray(drawn)[np.searchsorted(x, grid, "right") - 1]
    np.testing.assert_allclose(seen, np.sort(time).searchsorted(grid) / time.size, atol=0.003)


def test_what_cannot_be_drawn_is_refused(y, ax):
    mixed = {"a": metrics.kaplan_meier(y), "b": metrics.cumulative_incidence(y)}
    with pytest.raises(ValueError, match="mix"):
        plot.survival_curves(mixed, ax=ax)
    with pytest.raises(TypeError, match="roc_curve; got list"):
        plot.roc([1], ax=ax)
    with pytest.raises(ValueError, match="no 'hazard_ratio'"):
        plot.forest(pd.DataFrame({"low": [1], "high": [2]}), ax=ax)


def test_the_area_under_the_drawn_roc_curve_is_the_auc(trial, ax):
    assert ODD in legible(plot.roc({ODD: metrics.roc_curve(trial["died"], trial["age"])}, ax=ax))
    x, y = ax.lines[0].get_data()
    area = np.diff(x) @ (y[1:] + y[:-1]) / 2
    assert area == pytest.approx(cf.auc(trial["died"], trial["age"]).value)


def test_calibration_has_its_groups_on_equal_axes(trial, ax):
    result = metrics.calibration(trial["died"], trial["age"] / 150)
    legible(plot.calibration(result, ax=ax))
    np.testing.assert_array_equal(
        ax.lines[1].get_xydata(), result.groups[["predicted", "observed"]]
    )
    np.testing.assert_array_equal(bars(ax.collections[1], 1), result.groups[["low", "high"]])
    assert ax.get_xlim() == ax.get_ylim()
    assert ax.get_ylim()[1] > result.groups["high"].max()


def test_decision_curves_of_different_patients_do_not_share_treat_all(trial, ax):
    curves = {
        k: metrics.decision_curve(g["died"], g["age"] / 150) for k, g in trial.groupby("surg")
    }
    assert sum("Treat all" in text for text in legible(plot.decision_curve(curves, ax=ax))) == 2
    expected = [frame[c] for c in ("net_benefit", "treat_all") for frame in curves.values()]
    np.testing.assert_array_equal([line.get_ydata() for line in ax.lines[:4]], expected)


def test_selection_never_leaves_out_a_selected_predictor_for_another(ax):
    frame = pd.DataFrame({"inclusion": np.arange(40) / 780, "threshold": 0.06, "selected": False})
    frame.loc[0, "selected"] = True
    legible(plot.selection(frame.rename({0: ODD}), ax=ax))
    assert rows(ax)[:2] == [ODD, "39"]
    assert ax.lines[0].get_xydata().tolist() == [[0, 0]]
    assert "top 30 of 40" in ax.get_xlabel()


def test_importance_is_sorted_with_its_intervals(ax):
    names = ["a", ODD, "a very long name " * 12]
    frame = pd.DataFrame({"importance": [1, 3, 2], "low": [0, 2, -1], "high": [2, 5, 3]}, names)
    assert ODD in legible(plot.importance(frame, label=ODD, ax=ax))
    assert rows(ax)[::2] == [ODD, "a"]
    assert bars(ax.collections[0]).tolist() == [[2, 5], [-1, 3], [0, 2]]
    ax.clear()
    plot.importance(frame["importance"], ax=ax)
    assert [bar.get_width() for bar in ax.patches] == [3, 2, 1]


def dependence(values, means):
    frame = pd.DataFrame({"value": values, "mean": means})
    return frame.assign(low=frame["mean"] - 1, high=frame["mean"] + 1)


@pytest.mark.parametrize("dtype", ["float", "Int64"])
def test_dependence_keeps_the_missing_value_off_the_line_in_a_small_panel(dtype):
    figure = Figure((7, 4.4), layout="constrained")
    ax = FigureCanvasAgg(figure).figure.subplots(2, 3)[0, 0]
    frame = dependence(pd.array([0, 5, 10, None], dtype), [1, 2, 3, 9])
    plot.partial_dependence(frame, name=ODD, rug=[2, np.nan, 7, 99], ax=ax)
    assert {ODD, "(missing)"} <= set(legible(ax))
    assert ax.lines[0].get_xydata().tolist() == [[ax.get_xticks()[-1], 9]]
    assert ax.lines[1].get_xydata().tolist() == [[0, 1], [5, 2], [10, 3]]
    assert bars(ax.collections[0])[:, 0].tolist() == [2, 7]


def test_folds_with_different_levels_share_an_axis(ax):
    folds = {1: dependence(["a", ODD], [1, 2]), 2: dependence([ODD, "c", None], [3, 4, 5])}
    legible(plot.partial_dependence(folds, ax=ax))
    names = [text.get_text().replace(r"\$", "$") for text in ax.get_xticklabels()]
    drawn = [{names[round(x)]: y for x, y in line.get_xydata()} for line in ax.lines]
    assert drawn == [{"a": 1, ODD: 2}, {ODD: 3, "c": 4, "(missing)": 5}]


def test_a_second_predictor_has_a_line_for_each_value(ax):
    frame = dependence([1, 1, 2, 2, 3, 3], range(6)).assign(second_value=["u", None] * 3)
    assert {"u", "(missing)"} <= set(legible(plot.partial_dependence(frame, ax=ax)))
    assert [[*line.get_ydata()] for line in ax.lines[1::2]] == [[0, 2, 4], [1, 3, 5]]


def test_shapley_values_are_in_their_predictors_row_and_shade(ax):
    data = pd.DataFrame({"sex": ["f", "m", "m"], ODD: [70, np.nan, 50]})
    result = ShapValues(np.array([[0.1, 3], [-0.1, 1], [-0.1, -2]]), np.zeros(3), data)
    legible(plot.shap_summary(result, ax=ax))
    assert rows(ax) == [ODD, "sex (f → m)"]
    dots, crosses = ax.collections
    drawn = {
        (x, round(y), c) for (x, y), c in zip(dots.get_offsets(), dots.get_array(), strict=True)
    }
    assert drawn == {(3, 0, 1), (-2, 0, 0), (0.1, 1, 0), (-0.1, 1, 1)}
    assert crosses.get_offsets()[:, 0].tolist() == [1]


@pytest.mark.parametrize(("metric", "best"), [("auc", ODD), ("brier", "a")])
def test_the_best_learner_is_first(ax, metric, best):
    index = pd.MultiIndex.from_product([["a", ODD], ["auc", "brier"]], names=["learner", "metric"])
    scores = pd.DataFrame({"value": [0.6, 0.2, 0.7, 0.3], "low": 0.1, "high": 0.8}, index)
    legible(plot.learners(scores, metric=metric, ax=ax))
    assert rows(ax)[0] == best
    assert ax.texts[0].get_text() == f"{scores['value'][best, metric]:.3f} (0.100 to 0.800)"


def test_the_tree_curve_is_in_order_of_size(ax):
    frame = pd.DataFrame({"metric": "auc", "value": [0.7, 0.6], "low": 0.5, "high": 0.8}, [50, 5])
    assert "AUC" in legible(plot.tree_curve(frame, ax=ax))
    assert ax.lines[0].get_xydata().tolist() == [[5, 0.6], [50, 0.7]]


def test_a_forest_draws_a_cox_table(trial, y, ax):
    X = trial[["rx", "age", "nodes"]].rename(columns={"age": ODD})
    table = cf.linear.Cox().fit(X, y).hazard_ratios()
    legible(plot.forest(table, ax=ax))
    assert ax.get_xscale() == "log"
    assert rows(ax)[2] == f"{ODD}, per unit"
    np.testing.assert_array_equal(ax.lines[0].get_xdata(), table["hazard_ratio"])
    np.testing.assert_array_equal(bars(ax.collections[0]), table[["low", "high"]])


def test_a_forest_says_what_it_cannot_show(ax):
    figures = [[2, 0.5, np.inf], [np.nan] * 3, [1.0001, 0.9998, 1.0004]]
    legible(plot.forest(pd.DataFrame(figures, columns=["odds_ratio", "low", "high"]), ax=ax))
    texts = ["2.00 (0.50 to ∞)", "not estimable", "1.0001 (0.9998 to 1.0004)"]
    assert [text.get_text() for text in ax.texts] == texts
    (arrow,) = (line for line in ax.lines if line.get_marker() == ">")
    assert arrow.get_xydata().tolist() == [[ax.get_xlim()[1], 0]]


def test_each_chain_has_a_trace(ax):
    trace = np.random.default_rng(0).normal(size=(5, 4, 20))
    legible(plot.traces(Diagnostics(trace, {}, 10, 1), ax=ax))
    np.testing.assert_allclose([line.get_ydata() for line in ax.lines], trace.mean(axis=0))
    with pytest.raises(ValueError, match="saved model"):
        plot.traces(Diagnostics(trace[:0], {}, 10, 1), ax=ax)


def test_the_flow_accounts_for_everyone(ax):
    frame = pd.DataFrame({"k": range(1500)})
    flow = cf.clinical.exclude(frame, {ODD: frame["k"] < 5, "late": frame["k"] < 25}).flow
    assert legible(plot.flow(flow, ax=ax)) == [
        "1,500 in all",
        "1,495 remain",
        f"5 removed: {ODD}",
        "1,475 analysed",
        "20 removed: late",
    ]

from itertools import combinations

import matplotlib.pyplot as plt
import pytest

import crc_fast as cf
from crc_fast import plot


def test_every_level_is_drawn_at_its_points_and_no_labels_overlap(trial):
    X = trial[["rx", "age", "nodes", "t", "sex"]].assign(
        site=[f"site {k % 7}" for k in trial["id"]]
    )
    model = cf.linear.Cox(splines=True).fit(X, cf.outcome(trial["os_months"], trial["died"]))
    ax = plot.nomogram(chart := cf.linear.nomogram(model, horizon=[36, 60]))
    ax.figure.canvas.draw()
    boxes = [text.get_window_extent() for text in [*ax.texts, *ax.get_yticklabels()]]
    drawn = {text.get_text(): text.get_position()[0] for text in ax.texts}
    plt.close(ax.figure)
    assert not any(a.overlaps(b) for a, b in combinations(boxes, 2))
    for row in chart.points.query("predictor in ['rx', 't', 'site']").itertuples():
        assert drawn[row.value] == pytest.approx(row.points)

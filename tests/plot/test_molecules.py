import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import crc_fast as cf
from crc_fast.biomarkers.network import graph


def network_of(triples):
    frame = pd.DataFrame(triples, columns=["lncrna", "mirna", "mrna"])
    return cf.biomarkers.Network(pd.DataFrame(), *graph(frame))


def places(ax):
    return {text.get_text(): text.get_position() for text in ax.texts}


def test_the_volcano_places_each_tested_gene_and_names_the_selected():
    table = pd.DataFrame(
        {
            "log_fc": [3, -4, 1, np.nan],
            "fdr": [0.01, 0.001, 0.1, np.nan],
            "direction": ["up", "down", "neither", "neither"],
        },
        ["$a_$", "b", "c", "untested"],
    )
    result = cf.biomarkers.DifferentialExpression(table, None, None)
    ax = cf.plot.volcano(result, ax=Figure().subplots())
    points = np.vstack([dots.get_offsets().data for dots in ax.collections])
    assert points == pytest.approx(np.array([[-4, 3], [1, 1], [3, 2]]))
    assert {*places(ax)} - {""} == {r"\$a_\$", "b"}


def test_the_network_joins_the_right_molecules_without_crossings():
    ax = cf.plot.network(network_of([("A", "m2", "X"), ("B", "m1", "Y")]), ax=Figure().subplots())
    y = {name: place[1] for name, place in places(ax).items()}
    assert y["A"] == y["m2"] == y["X"] != y["B"] == y["m1"] == y["Y"]
    assert [np.ptp(line.get_ydata()) for line in ax.lines] == [0] * 4


def test_a_large_network_keeps_the_best_connected_and_says_so():
    triples = [("A", "m1", f"G{k}") for k in range(9)] + [("A", "m2", "G8")]
    ax = cf.plot.network(network_of(triples), ax=Figure().subplots(), most=3)
    assert {"mRNA (3 of 9)", "miRNA (2)", "G8"} <= {*places(ax)}


def test_an_empty_network_says_so():
    ax = cf.plot.network(network_of([]), ax=Figure().subplots())
    assert [*places(ax)] == ["No lncRNA and mRNA compete"]

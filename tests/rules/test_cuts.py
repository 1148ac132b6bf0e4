import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import crc_fast as cf
from crc_fast.rules.cuts import Cells
from crc_fast.rules.search import areas, best_cuts, optimism, running_shares


def slow_auc(x, y, w, cuts):
    bins = np.searchsorted(cuts, x)
    risk = np.bincount(bins, w * y)[bins] / np.bincount(bins, w)[bins]
    wins = np.sign(risk[y == 1, None] - risk[y == 0])
    return (np.average(wins, weights=np.outer(w[y == 1], w[y == 0])) + 1) / 2


PATIENT = st.tuples(st.integers(0, 9), st.integers(0, 1), st.sampled_from([1, 0.3, 2, 4.7]))


@given(st.lists(PATIENT, max_size=25), st.booleans())
def test_it_equals_brute_force(patients, weighted):
    x, y, w = np.array([(0, 0, 1), (9, 1, 1), *patients]).T
    w = w if weighted else np.ones(w.size)
    found = cf.rules.cut_points(x, y, sample_weight=w, n_boot=1, random_state=0)
    for n_cuts, row in found.table.iterrows():
        best = max(slow_auc(x, y, w, c) for c in itertools.combinations(np.unique(x)[:-1], n_cuts))
        assert row["auc"] == pytest.approx(best)
        assert slow_auc(x, y, w, np.array(row["cuts"].split(", "), float)) == pytest.approx(best)


def test_a_weight_of_two_is_a_repeated_row(trial):
    X, y, w = trial[["nodes"]], trial["died"], trial["age"].to_numpy() % 3
    step, rows = cf.rules.CutPoints(n_boot=3, random_state=0), np.arange(len(w)).repeat(w)
    repeated = step.fit(X.iloc[rows], y.iloc[rows]).cuts_["nodes"].table
    pd.testing.assert_frame_equal(step.fit(X, y, w).cuts_["nodes"].table, repeated)
    halved = step.fit(X, y, w / 2).cuts_["nodes"].table
    pd.testing.assert_frame_equal(halved[["cuts", "auc"]], repeated[["cuts", "auc"]])


def test_a_resample_draws_patients_who_keep_their_weights():
    cells = Cells.of(np.array([0.5]), np.array([0, 1]), np.array([0.2, 1.8]))
    rng = np.random.default_rng(0)
    assert {(*cells.resampled(rng),) for _ in range(50)} == {(0.4, 0), (0.2, 1.8), (0, 3.6)}


@pytest.mark.parametrize("seed", range(4))
def test_the_genetic_search_comes_close_to_the_exact_one(seed):
    rng = np.random.default_rng(seed)
    counts = rng.poisson([np.full(100, 8), 2 + np.sin(np.arange(100) / 12)])
    (exact, sure), (genetic, unsure) = (best_cuts(counts, 3, most, rng) for most in (10**6, 0))
    best, found = areas(running_shares(counts), np.column_stack([exact, genetic]))
    assert (sure, unsure) == (True, False)
    assert best - 0.002 < found <= best


def test_optimism_keeps_the_resamples_ranking():
    counts = np.array([[3, 1], [1, 3]])
    assert optimism(counts, counts[::-1], np.array([1])) == pytest.approx(0.75 - 0.25)


def test_a_u_shape_gets_two_cuts_and_noise_is_corrected():
    rng = np.random.default_rng(0)
    x = rng.integers(40, size=3000)
    y = rng.random(3000) < np.where((x <= 9) | (x > 29), 0.6, 0.1)
    assert cf.rules.cut_points(x, y, n_boot=10, random_state=0).cuts.tolist() == [9, 29]
    table = cf.rules.cut_points(x[:200], y[-200:], n_boot=20, random_state=0).table
    assert table["optimism"][3] > table["optimism"][1] > 0.02


def test_the_transformer_keeps_gaps_and_other_columns(trial):
    X = trial[["rx", "nodes", "obstruct"]].assign(empty=np.nan)
    step = cf.rules.CutPoints(max_cuts=1, n_boot=2, random_state=0).fit(X, trial["died"])
    cut, (edge,) = step.transform(X[::-1])[::-1], step.cuts_["nodes"].cuts
    pd.testing.assert_frame_equal(cut.drop(columns="nodes"), X.drop(columns="nodes"))
    assert cut["nodes"].isna().equals(X["nodes"].isna())
    assert (cut["nodes"] == f"up to {edge:g}").equals(X["nodes"] <= edge)
    with pytest.raises(ValueError, match="'empty' cannot be cut"):
        cf.rules.CutPoints(columns="empty").fit(X, trial["died"])

"""The expected figures are those of R's package stats."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import fisher_exact

from crc_fast.clinical import association, table_one, trend_test


@pytest.mark.parametrize(
    ("by", "variable", "test", "statistic", "p_value"),
    [
        ("rx", "differ", "χ²", 3.216754202, 0.522229113),
        ("perfor", "t", "Fisher", np.nan, 0.2353825655),
        ("sex", "age", "Welch's t", -0.6567155352, 0.511529906),
        ("rx", "age", "ANOVA", 0.2417748921, 0.7852824731),
        ("sex", "nodes", "Mann–Whitney", 104629, 0.7774003329),
        ("rx", "nodes", "Kruskal–Wallis", 1.193965911, 0.5504699255),
    ],
)
def test_the_test_that_suits(trial, by, variable, test, statistic, p_value):
    found = table_one(trial, by, variables=variable, categorical="differ").tests.iloc[0]
    assert found.tolist()[:3] == pytest.approx([test, statistic, p_value], nan_ok=True)


def test_fisher_on_larger_tables(trial):
    rng = np.random.default_rng(0)
    listed = association.fisher(pd.crosstab(trial["t"], trial["rx"]).drop("T3").to_numpy(), rng)
    assert (listed.test, listed.p_value) == ("Fisher", pytest.approx(0.2500133791))
    small = np.array([[1, 2, 1, 0], [3, 3, 6, 1], [10, 10, 14, 9], [6, 7, 12, 11]])
    large = np.reshape([9, 3, 5, 1, 4, 8, 2, 3, 6, 5, 9, 1, 2, 7, 3, 4, 5, 2, 6, 2], (5, 4))
    for counts, exact in ((small, 0.782684939), (large, 0.1134822816)):
        found = association.fisher(counts, rng)
        assert (found.test, found.p_value) == ("Fisher, simulated", pytest.approx(exact, abs=0.01))


@given(st.lists(st.integers(0, 40), min_size=4, max_size=4))
def test_fisher_on_two_by_two_is_scipys(cells):
    counts = np.reshape(cells, (2, 2))
    assert association.fisher(counts, None).p_value == pytest.approx(fisher_exact(counts).pvalue)


def test_standardised_differences(trial):
    found = table_one(trial.assign(same=trial["sex"]), "sex", variables=["t", "age", "same"])
    assert found.tests["smd"].tolist() == pytest.approx([0.1027466123, 0.04317853653, np.inf])


def test_gaps_are_counted_and_a_missing_group_is_shown_apart():
    frame = pd.DataFrame(
        {
            "patient": [*"abcdef"],
            "arm": ["a", "a", "A ", "b", "b", None],
            "age": [50, 60, 70, 40, np.nan, 90],
            "grade": pd.Categorical(["low", "high", None, "low", "low", "low"], ["low", "high"]),
            "cea": np.nan,
        }
    )
    found = table_one(frame, "arm")
    assert found.sizes.tolist() == [6, 3, 2, 1]
    assert found.to_frame().iloc[:, 1:4].to_numpy().tolist() == [
        ["60 (10)", "40 (–)", "90 (–)"],
        ["0", "1", "0"],
        ["1 (50.0%)", "2 (100.0%)", "1 (100.0%)"],
        ["1 (50.0%)", "0", "0"],
        ["1", "0", "0"],
        ["3", "2", "1"],
    ]
    pd.testing.assert_frame_equal(found.tests, table_one(frame[:5], "arm").tests)
    assert table_one(frame).to_frame().columns.tolist() == ["all (n = 6)"]


def test_the_trend_is_that_of_prop_trend_test(trial):
    found = trend_test(trial["t"], trial["died"])
    assert (found.z, found.p_value) == pytest.approx((23.57373401**0.5, 1.202173715e-06))
    assert trend_test(-trial["extent"], trial["died"]).z == pytest.approx(-found.z)
    assert trend_test(trial["t"], trial["died"], scores=[1, 2, 4, 8]).z ** 2 == pytest.approx(
        20.929639
    )
    assert trend_test(trial["n"], trial["died"]).n_missing == 18
    with pytest.raises(TypeError, match="no order"):
        trend_test(trial["rx"], trial["died"])

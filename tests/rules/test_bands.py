import numpy as np
import pandas as pd
import pytest

from crc_fast.rules import Bands
from crc_fast.rules.wording import joined


def test_measurements_alone_are_cut_into_round_thirds():
    X = pd.DataFrame({"x": np.linspace(0.01, 29.99, 300), "grade": np.arange(300) % 3, "s": "a"})
    bands = Bands().fit(X, X["grade"])
    assert {name: [*found.cuts] for name, found in bands.cuts_.items()} == {"x": [10, 20]}
    assert [*bands.transform(X)["x"].value_counts()] == [100] * 3


@pytest.mark.parametrize("tied", [0, 99])
def test_ties_leave_no_band_empty(tied):
    X = pd.DataFrame({"x": [*range(1, 11), *[tied] * 90, np.nan]})
    banded = Bands().fit_transform(X, X.index % 2)["x"]
    assert sorted(banded.value_counts(dropna=False)) == [1, 10, 90]


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        (["up to 2", "over 2 to 4"], ["up to 4"]),
        (["over 1 to 2", "over 2 to 4.5", "over 4.5"], ["over 1"]),
        (["up to 2", "over 25"], ["up to 2", "over 25"]),
        (["T1", "T2"], ["T1", "T2"]),
    ],
)
def test_neighbouring_bins_read_as_one(labels, expected):
    assert joined(labels) == expected

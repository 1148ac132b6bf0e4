import pandas as pd
import pytest

from crc_fast._core.columns import factorize
from crc_fast.clinical import harmonise, parse_tnm, time_between


def test_sex_comes_to_one_coding():
    words = pd.DataFrame({"t": ["T1", "T2", "T3"], "sex": ["Male", "f", None]})
    numbers = words.assign(sex=pd.array([1, 0, None], "Int64"))
    ours, theirs = harmonise(words, numbers, male=1)
    pd.testing.assert_frame_equal(ours, theirs)
    assert list(theirs["sex"][:2]) == ["male", "female"]
    assert list(harmonise(numbers, male=0)["sex"][:2]) == ["female", "male"]
    assert harmonise(numbers)["sex"].dtype == "Int64"
    for options in ({"male": 2}, {"columns": {"sex": "sex"}}):
        with pytest.raises(ValueError, match="male="):
            harmonise(numbers, **options)


def test_a_grade_between_t_and_n():
    assert parse_tnm(["pT3 G2 R0 pN1 M0"]).iloc[0].tolist() == ["T3", "N1", "M0"]


def test_a_bad_date_names_a_mend_that_exists():
    with pytest.raises(ValueError, match=r"'2020-02-30'.*make it a gap"):
        time_between(["2020-02-30"], ["2021-01-01"], "days")


@pytest.mark.filterwarnings("error")
def test_a_series_array_is_factorized():
    assert factorize("x", pd.Series(["a", "b", "a"], dtype=object).array)[1] == ["a", "b"]

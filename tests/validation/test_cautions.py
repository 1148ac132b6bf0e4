import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import crc_fast as cf
from crc_fast.validation import compare_screening, preprocess


def of_the_data(said):
    """A ResourceWarning comes from other tests' garbage, whenever that is collected."""
    return [warning for warning in said if warning.category is not ResourceWarning]


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_what_every_fold_warns_of_is_said_once(trial, n_jobs):
    X = trial[["age"]].assign(site=[f"rare {k}" if k < 40 else "usual" for k in range(len(trial))])
    y = cf.outcome(trial["os_months"], trial["died"], "months")
    model = make_pipeline(preprocess(), LogisticRegression())
    options = {"cv": 3, "random_state": 0, "n_jobs": n_jobs}
    with pytest.warns(UserWarning, match="'site' has levels.* 3 of 3 validation fits") as said:
        cf.validate(model, X, y, horizon=60, **options)
    assert len(of_the_data(said)) == 1
    with pytest.warns(UserWarning, match="'site' has levels") as said:
        compare_screening({"it": model}, X, y, screen="age", cuts=[36], n_boot=5, **options)
    assert len(of_the_data(said)) == 1

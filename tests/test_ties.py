"""Equal patients get equal numbers, to the last bit, or a tie would count as a win or a loss."""

import numpy as np
import pytest

import crc_fast as cf
from tests.persist.examples import HORIZON, fitted

SURVIVAL = ["BARTSurvival", "Cox", "EACCD", "HorizonClassifier", "Recalibrated", "SurvivalClasses"]
CALLS = [
    *[(name, "predict") for name in ["BARTRegressor", "BARTSurvival", "Cox"]],
    *[(name, "predict_proba") for name in ["BARTClassifier", "Firth", "Logistic", "Oversampled"]],
    *[(name, "predict_risk") for name in SURVIVAL],
    *[(name, "predict_restricted_mean") for name in ["BARTSurvival", "Cox"]],
]


@pytest.mark.parametrize(("name", "method"), CALLS)
def test_a_patients_place_in_the_table_does_not_matter(trial, name, method):
    horizon = [HORIZON] * method.startswith("predict_r")
    for row in range(12):
        found = getattr(fitted(name), method)(trial.iloc[[row] * 71], *horizon)
        assert (found == found[0]).all()


def test_a_nomogram_gives_equal_patients_equal_points(trial):
    model = cf.linear.Logistic(splines={"age": 7}).fit(trial[["age"]], trial["died"])
    nomogram = cf.linear.nomogram(model)
    for row in range(12):
        assert np.unique(nomogram.score(trial.iloc[[row] * 71])).size == 1

import sys

import numpy as np
import pandas as pd
import pytest

import crc_fast as cf

COUNTS = pd.DataFrame(np.arange(20, 60).reshape(10, 4), [*"abcdefghij"], [*"wxyz"])


@pytest.mark.parametrize(
    ("module", "extra", "call"),
    [
        ("edgepython", "expression", lambda: cf.biomarkers.normalise(COUNTS)),
        ("pylimma", "expression", lambda: cf.biomarkers.differential_expression(COUNTS)),
        ("xgboost", "boosting", lambda: cf.validation.boosted("xgboost")),
        ("catboost", "boosting", lambda: cf.validation.boosted("catboost")),
    ],
)
def test_a_missing_extra_gives_the_install_command(monkeypatch, module, extra, call):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ImportError, match=rf'pip install "\.\[{extra}\]"'):
        call()

"""XGBoost and CatBoost, for clinical frames and named classes."""

from typing import Any, Literal

import numpy as np
from sklearn.ensemble import VotingClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer

from crc_fast._core import checks
from crc_fast._core.extras import import_extra
from crc_fast._core.seeds import RandomState, seed_sequence
from crc_fast._core.tasks import n_threads
from crc_fast.validation.preparing.preparation import Encoder


def boosted(
    library: Literal["xgboost", "catboost"],
    *,
    n_trees: int = 100,
    depth: int = 3,
    learning_rate: float = 0.05,
    random_state: RandomState = 0,
    n_jobs: int | None = None,
    **options: Any,
) -> Pipeline:
    """A boosted classifier that takes text, gaps and any labels, and prints and writes nothing.

    It needs the `boosting` extra. Other options go to the library's classifier as they are.
    """
    checks.check_choice("library", library, ("xgboost", "catboost"))
    module, threads = import_extra(library, "boosting"), n_threads(n_jobs)
    settings = {
        "n_estimators": checks.check_count("n_trees", n_trees),
        "max_depth": checks.check_count("depth", depth),
        "learning_rate": learning_rate,
        "random_state": int(seed_sequence(random_state).generate_state(1)[0] // 2),
    } | options
    if library == "xgboost":  # it takes only the classes 0, 1, …, and a vote of one numbers them
        only = module.XGBClassifier(n_jobs=threads, **settings)
        model = VotingClassifier([(library, only)], voting="soft")
    else:
        quiet = {"thread_count": threads, "allow_writing_files": False, "verbose": False}
        model = module.CatBoostClassifier(**quiet | settings)
    unnamed = FunctionTransformer(np.asarray)  # XGBoost refuses a name such as "cea=<5"
    return Pipeline([("encode", Encoder(impute=None)), ("unnamed", unnamed), ("boost", model)])

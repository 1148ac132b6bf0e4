"""A first look: five-year mortality in the colon trial."""

import textwrap
import time

import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split

import crc_fast as cf
from crc_fast._core.files import FilePath
from crc_fast.studies.sections import with_interval
from crc_fast.studies.setting import Effort

HORIZON = 60  # months
PREDICTORS = [
    "rx",
    "sex",
    "age",
    "obstruct",
    "perfor",
    "adhere",
    "nodes",
    "differ",
    "extent",
    "surg",
]


def run_demo(folder: FilePath = "crc-fast-demo", *, effort: Effort = "standard") -> None:
    """Print a first look, and write the BART study's report to the folder."""
    trial = cf.datasets.colon_trial()
    first_look(trial)
    print("\nRunning the whole study...", flush=True)
    report = cf.studies.bart_risk(trial, predictors=PREDICTORS, horizon=HORIZON, effort=effort)
    print(textwrap.fill(report.finding, 100), f"\nThe report is {report.write(folder)}.", sep="\n")


def first_look(trial: pd.DataFrame) -> None:
    y = cf.outcome(trial["os_months"], trial["os_event"], "months")
    status = cf.clinical.status_at(y, HORIZON).value_counts()
    train, test, y_train, y_test = train_test_split(
        trial[PREDICTORS], np.asarray(y), test_size=0.3, stratify=trial["os_event"], random_state=0
    )
    print(
        f"Five-year mortality in the colon trial: {len(trial)} patients, "
        f"{status['event']} deaths.\n"
        f"{status['unknown']} were lost to follow-up earlier, and count for as long as it lasted.\n"
        f"Fitting BART to {len(train)} (the first run compiles for a while)...",
        flush=True,
    )

    cf.BARTSurvival(n_burn=1, n_draws=1).fit(train, y_train)
    start = time.perf_counter()
    model = cf.BARTSurvival(random_state=0).fit(train, y_train)
    seconds = time.perf_counter() - start

    risk = model.predict_risk(test, HORIZON)
    auc = cf.auc(y_test, risk, horizon=HORIZON)
    print(f"\nAUC on {len(test)} held-out patients: {with_interval(auc)}")
    print("\nLeading predictors, by their share of the splits:")
    for name, share in model.inclusion_.nlargest(4).items():
        print(f"  {name:<9}{share:4.0%}")

    patient = trial.loc[test.index[0]]
    (low,), (high,) = model.predict_interval(patient, horizon=HORIZON)
    print(
        f"\nPatient {patient['id']} (age {patient['age']}, {patient['t']}, "
        f"positive nodes: {patient['nodes']:.0f}, arm: {patient['rx']})\n"
        f"  risk of death in five years: {risk[0]:.0%} (95% interval {low:.0%} to {high:.0%})"
    )
    report = model.diagnostics_
    _, n_chains, n_draws = report.trace.shape
    print(
        f"\nThe fit took {seconds:.2f} s: {n_chains} chains of "
        f"{report.n_burn + report.thin * n_draws:,} sweeps, R-hat {report.r_hat:.2f}."
    )

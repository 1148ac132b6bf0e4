"""A first look: five-year mortality in the colon trial."""

import time

from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split

import crc_fast as cf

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


def run_demo() -> None:
    trial = cf.datasets.colon_trial()
    died = (trial["os_event"] == 1) & (trial["os_months"] <= HORIZON)
    known = died | (trial["os_months"] > HORIZON)
    train, test = train_test_split(
        trial[known], test_size=0.3, stratify=died[known], random_state=0
    )
    print(f"Five-year mortality in the colon trial: {len(trial)} patients, {died.sum()} deaths.")
    print(f"{(~known).sum()} were lost to follow-up earlier, and are left out.")
    print(f"Fitting BART to {len(train)} (the first run compiles for a while)...", flush=True)

    cf.BARTClassifier(n_burn=1, n_draws=1).fit(train[PREDICTORS], died[train.index])
    start = time.perf_counter()
    model = cf.BARTClassifier(random_state=0).fit(train[PREDICTORS], died[train.index])
    seconds = time.perf_counter() - start

    risk = model.predict_proba(test)[:, 1]
    print(f"\nAUC on {len(test)} held-out patients: {roc_auc_score(died[test.index], risk):.2f}")
    print("\nLeading predictors, by their share of the splits:")
    for name, share in model.inclusion_.nlargest(4).items():
        print(f"  {name:<9}{share:4.0%}")

    patient = test.iloc[0]
    (low,), (high,) = model.predict_interval(patient)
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

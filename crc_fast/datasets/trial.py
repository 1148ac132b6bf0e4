"""The colon cancer trial that ships with the package."""

from importlib import resources

import pandas as pd

from crc_fast._core.outcomes import DAYS
from crc_fast.clinical.nodes import n_from_nodes
from crc_fast.clinical.staging import ajcc_stage


def colon_trial() -> pd.DataFrame:
    """929 patients with resected colon cancer, in a trial of adjuvant chemotherapy.

    The trial is that of Laurie et al. (1989) and Moertel et al. (1990). The data are `colon`, from
    Terry Therneau's R package survival (LGPL ≥ 2), with one row a patient.

    ====================  ===========================================================
    id                    the patient
    rx                    Obs (observation), Lev (levamisole) or Lev+5FU
    sex                   1 is male
    age                   years
    obstruct, perfor      1 if the tumour obstructed, or perforated, the colon
    adhere                1 if it adhered to nearby organs
    nodes, node4          positive lymph nodes (18 gaps); 1 if there are more than 4
    differ                differentiation: 1 well, 2 moderate, 3 poor (23 gaps)
    extent                1 submucosa, 2 muscle, 3 serosa, 4 contiguous structures
    surg                  1 if the time from surgery to registration was long
    os_days, died         time to death or censoring
    recurrence_days,      time to recurrence, or to the end of follow-up
    recurred
    ====================  ===========================================================

    The standard columns follow: `patient`; `t`, which is `extent` as T1 to T4; `n`, from the node
    count; `m`, which is M0; `nodes_positive`; `os_months` and `os_event`; `dfs_months` and
    `dfs_event`, for recurrence or death; and `stage`, the AJCC group that `t`, `n` and `m` settle.
    """
    with resources.files(__package__).joinpath("colon_trial.csv").open() as file:
        trial = pd.read_csv(file)
    return trial.assign(
        patient=trial["id"],
        t=pd.Categorical.from_codes(trial["extent"] - 1, ["T1", "T2", "T3", "T4"], ordered=True),
        n=n_from_nodes(trial["nodes"]),
        m=pd.Categorical(["M0"] * len(trial), ["M0", "M1"], ordered=True),
        nodes_positive=trial["nodes"],
        os_months=trial["os_days"] / DAYS["months"],
        os_event=trial["died"],
        dfs_months=trial["recurrence_days"] / DAYS["months"],
        dfs_event=trial["recurred"] | trial["died"],
        stage=lambda frame: ajcc_stage(frame["t"], frame["n"], frame["m"]),
    )

import functools

import numpy as np
import pandas as pd
import pytest

import crc_fast as cf
from benchmarks.measure import duration, seconds


def seer_listing(rows):
    rng = np.random.default_rng(0)

    def draw(*labels):
        return pd.Categorical.from_codes(rng.integers(len(labels), size=rows), labels)

    def padded(stop, width, *labels):
        return draw(*(f"{n:0{width}}" for n in range(stop)), *labels)

    dead = rng.random(rows) < 0.4
    causes = ["Alive or dead of other cause", "Dead (attributable to this cancer dx)"]
    columns = {
        "Patient ID": np.char.zfill((7 * rng.permutation(rows)).astype(str), 8),
        "Sex": draw("Female", "Male"),
        "Race recode (White, Black, Other)": draw("White", "Black", "Unknown"),
        "Age at diagnosis": padded(100, 3),
        "Year of diagnosis": rng.integers(2004, 2016, rows),
        "Primary Site - labeled": draw("C18.0-Cecum", "C18.7-Sigmoid colon", "C20.9-Rectum, NOS"),
        "Grade": draw("Well differentiated; Grade I", "Poorly differentiated; Grade III"),
        "Regional nodes examined (1988+)": padded(100, 2),
        "Regional nodes positive (1988+)": padded(10, 2, "98"),
        "Survival months": padded(150, 4, "Unknown"),
        "Vital status recode (study cutoff used)": np.where(dead, "Dead", "Alive"),
        "SEER cause-specific death classification": pd.Categorical.from_codes(
            (dead & (rng.random(rows) < 0.6)).astype(int), causes
        ),
    }
    for era in ("7th ed (2010-2015)", "6th ed (2004-2015)"):
        columns |= {
            f"Derived AJCC Stage Group, {era}": draw("I", "IIA", "IIIB", "IV", "Blank(s)"),
            f"Derived AJCC T, {era}": draw("T1", "T2", "T3", "T4NOS", "TX", "Blank(s)"),
            f"Derived AJCC N, {era}": draw("N0", "N1", "N2", "NX", "Blank(s)"),
            f"Derived AJCC M, {era}": draw("M0", "M1", "Blank(s)"),
        }
    return pd.DataFrame(columns)


def wide(draw):
    return pd.DataFrame(draw(np.random.default_rng(0), (200, 20_000))).add_prefix("gene")


TABLES = {
    "SEER, 100,000 rows": lambda: seer_listing(100_000),
    "SEER, 1,000,000 rows": lambda: seer_listing(1_000_000),
    "Counts, 200 × 20,000": lambda: wide(lambda rng, size: rng.negative_binomial(1, 0.002, size)),
    "Decimals, 200 × 20,000": lambda: wide(lambda rng, size: rng.normal(size=size).round(6)),
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", TABLES)
def test_reading(report, tmp_path, name):
    TABLES[name]().to_csv(path := tmp_path / "table.csv", index=False)
    calls = (functools.partial(f, path) for f in (cf.read_cohort, pd.read_csv))
    ours, theirs = (min(seconds(call) for _ in range(5)) for call in calls)
    row = {"File": name, "Size": f"{path.stat().st_size / 1e6:.0f} MB"}
    row |= {"`read_cohort`": duration(ours), "`pandas.read_csv`": duration(theirs)}
    report("reading", row | {"Ratio": f"{ours / theirs:.2f}"})

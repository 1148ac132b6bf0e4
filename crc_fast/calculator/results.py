"""A prognosis as HTML. Every name and level passes through `escape`."""

from collections.abc import Iterator
from html import escape
from typing import Any

import pandas as pd

from crc_fast.calculator import charts
from crc_fast.calculator.fields import written
from crc_fast.calculator.prognosis import Calculator, Prognosis
from crc_fast.eaccd import EACCD

ORIGIN = "the start of follow-up in training, or from its landmark if it had one"


def element(tag: str, text: str, kind: str = "") -> str:
    return f'<{tag} class="{kind}">{escape(text)}</{tag}>'


def card(*parts: str) -> str:
    return f'<section class="box">{"".join(parts)}</section>'


def notice(text: str) -> str:
    return card(element("p", text, "notice"))


def percent(risk: float) -> str:
    """No risk is shown as a certainty."""
    if not 0.001 <= risk <= 0.99:
        return "<0.1%" if risk < 0.5 else ">99%"
    return f"{risk:.1%}" if risk < 0.0995 else f"{risk:.0%}"


def joined(names: list[Any]) -> str:
    return ", ".join(map(str, names))


def by_time(time: float, unit: str | None) -> str:
    if unit is None:
        return f"by time {time:,g}"
    return f"by {time:,g} {unit.removesuffix('s') if time == 1 else unit}"


def question(calculator: Calculator) -> str:
    scorer = calculator.scorer
    if scorer.horizon is None:
        label = written(scorer.case)
        return f"Risk of {calculator.outcome}" if label in ("1", "True") else f"Chance of “{label}”"
    return f"Risk of {calculator.outcome} {by_time(scorer.horizon, scorer.training.unit)}"


def estimate(value: float, low: float, high: float, form: Any, size: str) -> str:
    interval = "" if pd.isna(low) else f"95% interval {form(low)} to {form(high)}"
    return f"<p>{element('span', form(value), size)} {element('span', interval, 'range')}</p>"


def group(calculator: Calculator, row: pd.Series) -> str:
    scorer, text = calculator.scorer, f"Group: {written(row['group'])}"
    if "risk" not in row:
        text = f"Likeliest: {written(row['group'])}"
    elif n_groups := getattr(scorer.last, "n_groups_", None):
        text += "" if scorer.grouping else f" of {n_groups} (1 is best)"
    if (own := getattr(scorer.grouping, "horizon", None)) not in (None, scorer.horizon):
        text += f" (from the risk {by_time(own, scorer.training.unit)})"
    return element("p", text, "group")


def headline(calculator: Calculator, prognosis: Prognosis, row: pd.Series) -> Iterator[str]:
    if "mean" in row:
        yield element("h2", "Expected value")
        yield estimate(row["mean"], row["low"], row["high"], "{:,.4g}".format, "figure")
    elif "risk" in row:
        yield element("h2", question(calculator))
        yield estimate(row["risk"], row["low"], row["high"], percent, "figure")
        if calculator.scorer.horizon is not None:
            yield element("p", f"Time counts from {calculator.origin or ORIGIN}.", "note")
    else:
        for start in range(0, len(row) - 1, 3):
            risk, low, high = row.iloc[start : start + 3]
            yield element("h2", f"Chance of “{row.index[start].removeprefix('risk_')}”")
            yield estimate(risk, low, high, percent, "figure small")
    if not prognosis.given:
        yield element("p", "Nothing is filled in, so every field is averaged over.", "note")
        return
    staged = isinstance(calculator.scorer.last, EACCD)
    if grouped := pd.notna(row["group"]):
        yield group(calculator, row)
    if prognosis.blank:
        note = f"Blank, and averaged over: {joined(prognosis.blank)}."
        if staged and not grouped:
            note += " No group yet: it depends on these."
        elif grouped and not staged:
            note += " The group may change once these are known."
        yield element("p", note, "note")


def curve(calculator: Calculator, table: pd.DataFrame) -> str:
    scorer, survival = calculator.scorer, not calculator.competing
    assert scorer.horizon is not None
    title = f"{'Chance of being spared' if survival else 'Risk of'} {calculator.outcome}"
    return card(
        element("h2", f"{title}, over time"),
        charts.curve(table, scorer.horizon, scorer.training.unit, survival=survival),
        element("p", "The band is the 95% interval.", "note") * bool(table["low"].notna().any()),
    )


def drivers(prognosis: Prognosis, changes: pd.Series, is_risk: bool) -> str:
    labels = [f"{name}: {written(prognosis.given[name])}" for name in changes.index]
    unit = ", in percentage points," if is_risk else ""
    return card(
        element("h2", f"What drives this {'risk' if is_risk else 'value'}"),
        charts.bars(labels, changes.to_numpy() * 100, ".1f")
        if is_risk
        else charts.bars(labels, changes.to_numpy(), ".3g"),
        element(
            "p",
            f"What each answer adds{unit} compared with not knowing it. These are associations: "
            "they do not say what a change or a treatment would do.",
            "note",
        ),
    )


def render(calculator: Calculator, prognosis: Prognosis) -> str:
    flags = "".join(
        element("p", f"{flag} The result may be far off.", "flag") for flag in prognosis.flags
    )
    if (row := prognosis.row) is None:
        needed = f"This model needs every field. Still blank: {joined(prognosis.blank)}."
        return flags + notice(needed)
    if pd.isna(row.iloc[0]):
        text = element("p", "The training data give no risk for this patient and time.", "notice")
        return flags + card(text, group(calculator, row) if pd.notna(row["group"]) else "")
    parts = [flags, card(*headline(calculator, prognosis, row))]
    if prognosis.curve is not None:
        parts.append(curve(calculator, prognosis.curve))
    if prognosis.drivers is not None and len(prognosis.drivers):
        parts.append(drivers(prognosis, prognosis.drivers, "risk" in row))
    return "".join(parts)

"""What a measure returns."""

from dataclasses import dataclass, field

from crc_fast._core.cautions import caution

TOO_FEW = 10


class FewPatientsWarning(UserWarning):
    """An estimate at a horizon rests on too few events, or too few patients still at risk."""


@dataclass(frozen=True)
class Estimate:
    """A value with its standard error and confidence interval.

    A comparison has a two-sided `p_value`. An estimate at a horizon has `n_events` up to it, and
    `n_at_risk` at it.
    """

    value: float
    se: float
    low: float
    high: float
    p_value: float | None = field(default=None, kw_only=True)
    n_events: int | None = field(default=None, kw_only=True)
    n_at_risk: int | None = field(default=None, kw_only=True)

    def __float__(self) -> float:
        return self.value

    def __repr__(self) -> str:
        shown = {name: value for name, value in vars(self).items() if value is not None}
        parts = (f"{k}={v}" if isinstance(v, int) else f"{k}={v:.4g}" for k, v in shown.items())
        return f"Estimate({', '.join(parts)})"


def warn_if_few(horizon: float, n_events: int, n_at_risk: int) -> None:
    if min(n_events, n_at_risk) < TOO_FEW:
        caution(
            f"At the horizon of {horizon:g} there have been {n_events:,} events, and {n_at_risk:,} "
            f"patients remain in follow-up. With fewer than {TOO_FEW} of either, trust neither "
            "the estimate nor its interval.",
            FewPatientsWarning,
            topic=f"few patients at {horizon:g}",
            stacklevel=4,
        )

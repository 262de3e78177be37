"""Numbers as the text that findings show."""

import re
from collections.abc import Iterable
from math import floor, isnan, log10

from recsandbox.experiments.evaluation.estimates import Estimate
from recsandbox.experiments.evaluation.lifts import Lift
from recsandbox.experiments.results.findings import Table

_FIGURE = re.compile(r"[-+<≥≤ ]*[\d.,]+%?( ±[\d.]+| \([-+\d.]+ to [-+\d.]+\))?|n/a|")


def format_estimate(estimate: Estimate, signed: bool = False) -> str:
    """A value and the half-width of its interval, with as many digits as that supports."""
    if isnan(estimate.value):
        return "n/a"
    margin = estimate.half_width
    digits = min(max(1 - floor(log10(margin)), 1), 3) if margin > 0 else 2
    # Rounding must not hide on which side of zero the interval ends.
    while digits < 6 and margin > 0 and round(abs(estimate.value), digits) == round(margin, digits):
        digits += 1
    value = f"{estimate.value:{'+' * signed}z.{digits}f}"
    return value if isnan(margin) else f"{value} ±{margin:.{digits}f}"


def format_lift(lift: Lift | None) -> str:
    """A lift and its interval in per cent. Where the baseline may score 0, it is the plain difference."""
    if lift is None or isnan(lift.difference.value):
        return "n/a"
    low, high = lift.interval
    if isnan(lift.value) or (isnan(low) and not isnan(lift.difference.std_error)):
        return format_estimate(lift.difference, signed=True)
    digits = int(not (high - low >= 0.1 and min(abs(low), abs(high)) >= 0.005))
    value = f"{100 * lift.value:+z.{digits}f}"
    first, last = (f"{100 * each:+.{digits}f}" for each in (low, high))
    return f"{value}%" if isnan(low) else f"{value}% ({first} to {last})"


def format_share(share: float) -> str:
    """A share in per cent, with the digits that it was given."""
    return f"{100 * share:.4g}%"


def format_float(value: float | None, digits: int = 3) -> str:
    """A number to `digits` decimals, or "n/a"."""
    return "n/a" if value is None or isnan(value) else f"{value:.{digits}f}"


def format_p_value(p: float) -> str:
    """A p-value to three decimals, or "< 0.001"."""
    return "< 0.001" if p < 0.001 else format_float(p)


def either(values: Iterable[object]) -> str:
    """The distinct values of a setting, as "4" or as "2, 4 or 6"."""
    *others, last = dict.fromkeys(map(str, values))
    return f"{', '.join(others)} or {last}" if others else last


def figure_columns(table: Table) -> list[bool]:
    """Whether each column holds only numbers, and so is aligned to the right."""
    columns = [[row[at] for row in table.rows] for at in range(len(table.columns))]
    return [any(cells) and all(map(_FIGURE.fullmatch, cells)) for cells in columns]

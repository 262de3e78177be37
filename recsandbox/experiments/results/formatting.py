"""Numbers as the text that findings show."""

import re
from math import floor, isnan, log10

from recsandbox.experiments.evaluation.estimates import Estimate


def format_estimate(estimate: Estimate, signed: bool = False) -> str:
    """A value and the half-width of its interval, with as many digits as that supports."""
    if isnan(estimate.value):
        return "n/a"
    margin = estimate.half_width
    digits = min(max(1 - floor(log10(margin)), 1), 3) if margin > 0 else 2
    # Rounding must not hide on which side of zero the interval ends.
    while digits < 6 and margin > 0 and round(abs(estimate.value), digits) == round(margin, digits):
        digits += 1
    value = f"{estimate.value:{'+' * signed}.{digits}f}"
    return value if isnan(margin) else f"{value} ±{margin:.{digits}f}"


def format_float(value: float | None, digits: int = 3) -> str:
    """A number to `digits` decimals, or "n/a"."""
    return "n/a" if value is None or isnan(value) else f"{value:.{digits}f}"


def format_p_value(p: float) -> str:
    """A p-value to three decimals, or "< 0.001"."""
    return "< 0.001" if p < 0.001 else format_float(p)


def is_figure(cell: str) -> bool:
    """Whether a cell holds a number, and so is aligned to the right."""
    return bool(re.fullmatch(r"[-+<≥≤ ]*[\d.,]+%?( ±[\d.]+)?|n/a|", cell))

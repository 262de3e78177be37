"""What a study has to say. It is stored as findings.json, and every view is drawn from it."""

import re
from collections.abc import Callable
from math import floor, isnan, log10
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BaseModel, Field, model_validator
from pydantic.json_schema import SkipJsonSchema

from recsandbox.experiments.evaluation.estimates import Estimate
from recsandbox.support.text import printable

Text = Annotated[str, AfterValidator(printable)]


class Table(BaseModel, coerce_numbers_to_str=True):
    name: Text
    caption: Text = ""
    columns: list[Text]
    rows: list[list[Text]]
    headline: bool = False
    """Whether the terminal shows it too."""

    @model_validator(mode="after")
    def _rectangular(self) -> Self:
        if any(len(row) != len(self.columns) for row in self.rows):
            raise ValueError(
                f"each row of '{self.name}' needs {len(self.columns)} cells, one for each column"
            )
        return self


class Chart(BaseModel):
    name: Text
    caption: Text = ""
    svg: str = ""
    draw: SkipJsonSchema[Callable[[], tuple[str, bytes]] | None] = Field(None, exclude=True)
    """Gives the SVG and the PDF. Drawing is slow, so it waits until a report wants the chart."""


class Section(BaseModel):
    title: Text
    text: list[Text] = []
    tables: list[Table] = []
    charts: list[Chart] = []


class Findings(BaseModel):
    title: Text
    verdict: Text
    cautions: list[Text] = []
    """How far to believe the verdict. They are shown with it."""
    sections: list[Section] = []
    subtitle: Text = ""
    explorer: dict[str, Any] | None = None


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
    return "n/a" if value is None or isnan(value) else f"{value:.{digits}f}"


def format_p_value(p: float) -> str:
    return "< 0.001" if p < 0.001 else format_float(p)


def is_figure(cell: str) -> bool:
    return bool(re.fullmatch(r"[-+<≥≤ ]*[\d.,]+%?( ±[\d.]+)?|n/a|", cell))

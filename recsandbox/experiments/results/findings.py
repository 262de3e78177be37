"""What a study has to say. It is stored as findings.json, and every view is drawn from it."""

from base64 import b64encode
from collections.abc import Callable
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, Field, model_validator
from pydantic.json_schema import SkipJsonSchema

from recsandbox.support.text import printable

Text = Annotated[str, AfterValidator(printable)]
Tone = Literal["good", "bad", "unsure", ""]


class Table(BaseModel, coerce_numbers_to_str=True):
    """A table of the report: its `name`, `columns`, and `rows` of text or numbers."""

    name: Text
    """Its heading."""
    caption: Text = ""
    """A sentence on how to read it."""
    columns: list[Text]
    """The columns' headings."""
    rows: list[list[Text]]
    """Each with a cell for each column."""
    headline: bool = False
    """Whether the terminal shows it too."""
    tones: list[Tone] = []
    """For each row, if they are outcomes: whether it is good news."""

    @model_validator(mode="after")
    def _rectangular(self) -> Self:
        if any(len(row) != len(self.columns) for row in self.rows):
            raise ValueError(
                f"each row of '{self.name}' needs {len(self.columns)} cells, one for each column"
            )
        return self


class Chart(BaseModel):
    """A chart of the report."""

    name: Text
    caption: Text = ""
    svg: str = ""
    headline: bool = False
    """Whether it stands beside the verdict."""
    draw: SkipJsonSchema[Callable[[], tuple[str, bytes]] | None] = Field(None, exclude=True)
    """Gives the SVG and the PDF. Drawing is slow, so it waits until a report wants the chart."""

    @property
    def url(self) -> str:
        """The SVG as a data URL. As an image, it can run no script."""
        return f"data:image/svg+xml;base64,{b64encode(self.svg.encode()).decode()}"


class Section(BaseModel):
    """A part of the report: a `title`, paragraphs of `text`, `tables` and `charts`."""

    title: Text
    """Its heading."""
    text: list[Text] = []
    """Its paragraphs, as plain text."""
    tables: list[Table] = []
    """Its tables, which are also saved as LaTeX."""
    charts: list[Chart] = []
    role: Literal["study", "paper", "common"] = "study"
    """Whose it is: the study's own, the comparison with a paper, or one that every report has."""


class Point(BaseModel):
    """One part of a verdict, under a `label` such as "Who loses"."""

    label: Text
    text: Text
    tone: Tone = ""


class Findings(BaseModel):
    """What a study returns: the report's `title`, a `verdict` in words, and its `sections`."""

    title: Text
    """The report's heading."""
    verdict: Text
    """The study's answer, in words."""
    points: list[Point] = []
    """Parts of the verdict that follow its answer. Their text is added to it."""
    cautions: list[Text] = []
    """How far to believe the verdict. They are shown with it."""
    sections: list[Section] = []
    """The parts of the report, in order."""
    subtitle: Text = ""
    explorer: dict[str, Any] | None = None

    @model_validator(mode="after")
    def _with_its_points(self) -> Self:
        self.points = [point for point in self.points if point.text]
        self.verdict = self.answer + self._points_text
        return self

    @property
    def answer(self) -> str:
        """The verdict without its points."""
        return self.verdict.removesuffix(self._points_text)

    @property
    def headline_tables(self) -> list[Table]:
        """The tables that short views show too."""
        return [table for section in self.sections for table in section.tables if table.headline]

    @property
    def headline_charts(self) -> list[Chart]:
        """The charts that stand beside the verdict."""
        return [chart for section in self.sections for chart in section.charts if chart.headline]

    @property
    def _points_text(self) -> str:
        return "".join(f" {point.text}" for point in self.points)

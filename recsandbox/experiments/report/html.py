"""Writing findings out: the report, and each figure and table on its own for a paper."""

import re
from functools import cache
from itertools import chain, count
from pathlib import Path

import jinja2

from recsandbox.experiments.evaluation.metrics import describe
from recsandbox.experiments.report import glossary, markdown
from recsandbox.experiments.report.latex import latex
from recsandbox.experiments.results.findings import Findings
from recsandbox.experiments.results.formatting import figure_columns
from recsandbox.support.storage import replacing, write_text


def write(findings: Findings, folder: Path) -> None:
    """Write findings.json, report.html, summary.md, figures/ and latex/ into `folder`."""
    taken: set[tuple[str, str]] = set()
    for section in findings.sections:
        for chart in section.charts:
            stem = _slug("figure", taken, section.title, chart.name)
            if chart.draw:
                chart.svg, pdf = chart.draw()
                with replacing(folder / "figures" / f"{stem}.pdf") as scratch:
                    scratch.write_bytes(pdf)
            write_text(folder / "figures" / f"{stem}.svg", chart.svg)
        for table in section.tables:
            stem = _slug("table", taken, section.title, table.name)
            write_text(folder / "latex" / f"{stem}.tex", latex(table, stem, findings.subtitle))
    write_text(folder / "findings.json", findings.model_dump_json())
    write_text(folder / "summary.md", markdown.render(findings))
    write_text(folder / "report.html", render(findings))


def restore(findings: Findings, folder: Path) -> None:
    """Write the report again if it is gone or cut short."""
    report = folder / "report.html"
    if not report.is_file() or not report.read_bytes().rstrip().endswith(b"</html>"):
        write_text(report, render(findings))


def render(findings: Findings) -> str:
    """The report, as one HTML page."""
    return _template().render(findings=findings).lstrip()


@cache
def _template() -> jinja2.Template:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "templates"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    templates.filters["label"] = lambda name: describe(name).label if " " not in name else name
    return templates.get_template(
        "report.html", globals={"figure_columns": figure_columns, "glossary": glossary}
    )


def _slug(kind: str, taken: set[tuple[str, str]], *names: str) -> str:
    """A file's name that no other of its kind has."""
    plain = "-".join(re.findall(r"[a-z0-9]+", " ".join(dict.fromkeys(names)).lower()))[:120] or kind
    numbered = chain([plain], (f"{plain}-{number}" for number in count(2)))
    slug = next(each for each in numbered if (kind, each) not in taken)
    taken.add((kind, slug))
    return slug

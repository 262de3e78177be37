"""The paper's experiments from their presets: one of them, or all in one report."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import pandas as pd

from recsandbox.experiments import runner
from recsandbox.experiments.agent4rec import published
from recsandbox.experiments.config.schema import assignments, read_config
from recsandbox.experiments.report import html
from recsandbox.experiments.results import writer
from recsandbox.experiments.results.findings import Findings, Section, Table
from recsandbox.experiments.results.result import Result
from recsandbox.experiments.results.run_folder import RunFolder
from recsandbox.experiments.simulation.context import Lab
from recsandbox.support import progress
from recsandbox.support.errors import ConfigError, suggest
from recsandbox.support.storage import digest

PRESETS = Path(__file__).with_name("presets")


def reproduce(
    name: str | None, data: str | None, out: Path | None, overrides: Sequence[str] = ()
) -> Result:
    if name == "conversation":
        if data is None:
            raise ConfigError(
                "This needs dialogues. Add --data with ReDial's or INSPIRED's folder."
            )
        config = read_config(
            PRESETS / f"{name}.yaml",
            assignments(overrides) | {f"{name}.dialogues": data},
            Path.cwd(),
        )
        return runner.execute(config, name, out)
    if name is not None and name not in published.STUDIES:
        raise ConfigError(
            f"There is no experiment '{name}'. {suggest(name, [*published.STUDIES, 'conversation'])}"
        )
    changes = assignments(overrides) | ({"data.path": data} if data else {})
    if name is not None:
        return _one(name, out, changes)
    shared = {
        key: value
        for key, value in changes.items()
        if key.partition(".")[0] not in published.STUDIES or key.startswith("recommenders")
    }
    config = read_config(
        PRESETS / "alignment.yaml",
        {k: v for k, v in shared.items() if not k.startswith("recommenders.")},
        Path.cwd(),
    )
    identity = config.identity() | {"study": "all", "data": Lab(config).split.digest}
    folder = RunFolder(out or Path(f"runs/reproduce-{digest(identity)[:8]}"))
    with folder.claim(identity, code=""):
        results = {}
        for study in published.STUDIES:
            progress.console.print(study, style="bold")
            own = {key: value for key, value in changes.items() if key.startswith(f"{study}.")}
            results[study] = _one(study, folder.path / study, shared | own)
            results[study].raise_if_incomplete()
        _combine(results, folder.path)
        folder.note(
            config=config.described(),
            data_hash=identity["data"],
            seconds={
                study: round(sum(r.manifest["seconds"].values()), 1) for study, r in results.items()
            },
        )
        folder.finish()
    return Result(folder.path)


def _one(name: str, out: Path | None, changes: dict[str, object]) -> Result:
    config = read_config(PRESETS / f"{name}.yaml", changes, Path.cwd())
    return runner.execute(config, name, out, partial(published.beside_the_paper, name))


def _combine(results: dict[str, Result], folder: Path) -> None:
    claims, sections = [], []
    for study, result in results.items():
        beside, *own = result.findings.sections
        claims += [
            [study, *row]
            for table in beside.tables
            if table.name == published.CLAIMS
            for row in table.rows
        ]
        text = [
            result.verdict,
            f"The tables, the assumptions and the agents' sessions are in {study}/report.html.",
        ]
        own = [section for section in own if section.title not in ("Assumptions", "Data")]
        tables = [
            t for section in (beside, *own) for t in section.tables if t.name != published.CLAIMS
        ]
        quiet = [table.model_copy(update={"headline": False}) for table in tables]
        sections.append(
            Section(title=study, text=text, tables=quiet, charts=[c for s in own for c in s.charts])
        )
    columns, outcomes = (
        ["study", "the paper's claim", "here", "our figure (95% interval)"],
        Counter(row[2] for row in claims),
    )
    table = Table(name=published.CLAIMS, columns=columns, rows=claims, headline=True)
    findings = Findings(
        title="Agent4Rec, reproduced",
        subtitle=results["recommenders"].findings.subtitle,
        verdict=(
            f"Of {len(claims)} claims, {outcomes['held']} "
            f"held, {outcomes['did not hold']} did not, and "
            f"{outcomes['not settled']} are not settled."
        ),
        cautions=[
            "A claim held if our whole 95% interval lies on its side.",
            *results["causal"].findings.cautions[:1],
        ],
        sections=[Section(title="The paper's claims", tables=[table]), *sections],
    )
    writer.write_csv(
        pd.DataFrame(claims, columns=["study", "claim", "outcome", "figure"]), folder / "claims.csv"
    )
    tables_of = {study: result["metrics"] for study, result in results.items()}
    writer.write_csv(
        pd.concat(tables_of, names=["study"]).reset_index(level=0), folder / "metrics.csv"
    )
    html.write(findings, folder)

"""The paper's experiments from their presets: one of them, or all in one report."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from recsandbox.experiments import runner
from recsandbox.experiments.agent4rec import published
from recsandbox.experiments.agent4rec.published import Claim, Replication
from recsandbox.experiments.config.identity import described, identity_of
from recsandbox.experiments.config.loading import assignments, read_config
from recsandbox.experiments.config.schema import Config
from recsandbox.experiments.report import html, verdict
from recsandbox.experiments.results import writer
from recsandbox.experiments.results.findings import Chart, Findings, Section, Table
from recsandbox.experiments.results.result import Result
from recsandbox.experiments.results.run_folder import RunFolder
from recsandbox.experiments.simulation.resources import RunResources
from recsandbox.support import progress
from recsandbox.support.errors import ConfigError, suggest
from recsandbox.support.storage import digest


class Preset(NamedTuple):
    """A ready-made experiment, whose config is the file of its name in presets/."""

    data_key: str = "data.path"
    """The key that `--data` sets."""
    needs: str = ""
    """What `--data` must name, if the preset has no data of its own."""


PRESETS = dict.fromkeys(published.STUDIES, Preset()) | {
    "conversation": Preset("conversation.dialogues", needs="ReDial's or INSPIRED's folder")
}


def reproduce(
    name: str | None, data: str | None, out: Path | None, overrides: Sequence[str] = ()
) -> Result:
    """Run one preset, or with no `name` all of the paper's, on `data` and with `--set` overrides."""
    if name is not None and name not in PRESETS:
        raise ConfigError(f"There is no experiment '{name}'. {suggest(name, PRESETS)}")
    preset = PRESETS[name] if name else Preset()
    if preset.needs and not data:
        raise ConfigError(f"This needs data. Add --data with {preset.needs}.")
    changes = assignments(overrides) | ({preset.data_key: data} if data else {})
    return _one(name, out, changes) if name else _all(out, changes)


def _all(out: Path | None, changes: dict[str, object]) -> Result:
    shared = {
        key: value
        for key, value in changes.items()
        if key.partition(".")[0] not in published.STUDIES or key.startswith("recommenders")
    }
    config = _config(
        "alignment", {k: v for k, v in shared.items() if not k.startswith("recommenders.")}
    )
    split = RunResources(config).split(config)
    identity = identity_of(config) | {"study": "all", "data": split.digest}
    users = "drawn anew by the paper's protocol" if split.method == "paper" else "as given"
    data = f"{Path(config.data.path).name}, with its users and split {users}"
    folder = RunFolder(out or Path(f"runs/reproduce-{digest(identity)[:8]}"))
    with folder.claim(identity, code=""):
        results = {}
        for study in published.STUDIES:
            progress.console.print(study, style="bold")
            own = {key: value for key, value in changes.items() if key.startswith(f"{study}.")}
            results[study] = _one(study, folder.path / study, shared | own)
            results[study].raise_if_incomplete()
        _combine(results, folder.path, data)
        folder.note(
            config=described(config),
            data_hash=identity["data"],
            seconds={
                study: round(sum(r.manifest["seconds"].values()), 1) for study, r in results.items()
            },
        )
        folder.finish()
    return Result(folder.path)


def _config(name: str, changes: dict[str, object]) -> Config:
    return read_config(Path(__file__).with_name("presets") / f"{name}.yaml", changes, Path.cwd())


def _one(name: str, out: Path | None, changes: dict[str, object]) -> Result:
    preface = (
        (lambda tables: Replication(name, tables).section()) if name in published.STUDIES else None
    )
    return runner.execute(_config(name, changes), name, out, preface)


def _combine(results: dict[str, Result], folder: Path, data: str) -> None:
    rows, sections = [], []
    for study, result in results.items():
        beside = Replication(study, dict(result))
        rows += [[study, *claim] for claim in beside.claims]
        where = f"The tables, the assumptions and the agents' sessions are in {study}/report.html."
        own = [section for section in result.findings.sections if section.role == "study"]
        tables = beside.figures_table() + [table for section in own for table in section.tables]
        quiet = [table.model_copy(update={"headline": False}) for table in tables]
        charts = [_copy(chart, result) for section in own for chart in section.charts]
        text = [f"{result.findings.title} {result.verdict}", where]
        sections.append(Section(title=study, text=text, tables=quiet, charts=charts))
    claims = pd.DataFrame(rows, columns=["study", *Claim._fields])
    outcomes = Counter(claims["outcome"])
    table = Table(
        name="The paper's claims",
        columns=[*published.CLAIM_COLUMNS, "study"],
        rows=[[*claim, study] for study, *claim in rows],
        headline=True,
        tones=[published.TONES[outcome] for outcome in claims["outcome"]],
    )
    compared = results["recommenders"].findings
    who = compared.subtitle.removesuffix(" for one visit each")  # some studies take several days
    findings = Findings(
        title="Does Agent4Rec reproduce?",
        subtitle=f"{who} of {data}",
        verdict=(
            f"{verdict.how_many(outcomes['held'], len(claims))}: of {len(claims)} claims, {outcomes['held']} "
            f"held, {outcomes['did not hold']} did not, and "
            f"{outcomes['not settled']} are not settled."
        ),
        cautions=[
            "A claim held if our whole 95% interval lies on its side.",
            *(caution for caution in compared.cautions if "one seed" in caution),
            *(
                f"On {study}: {results[study].findings.cautions[0]}"
                for study in ("filter-bubble", "causal")
            ),
            "The run folder has each chart in figures/, and each table in latex/.",
        ],
        sections=[Section(title="The paper's claims", tables=[table]), *sections],
    )
    writer.write_csv(claims, folder / "claims.csv")
    tables_of = {study: result["metrics"] for study, result in results.items()}
    writer.write_csv(
        pd.concat(tables_of, names=["study"]).reset_index(level=0), folder / "metrics.csv"
    )
    html.write(findings, folder)


def _copy(chart: Chart, result: Result) -> Chart:
    """A study's chart for the joint report, with the PDF that the study drew."""
    drawn = (result.folder / "figures").glob("*.svg")
    file = next(file for file in drawn if file.read_text(encoding="utf-8") == chart.svg)
    pdf = file.with_suffix(".pdf").read_bytes()
    return chart.model_copy(update={"headline": False, "draw": lambda: (chart.svg, pdf)})

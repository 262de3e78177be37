"""From a config to a finished run folder."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from recsandbox.agents.brains import brain_class
from recsandbox.experiments.config.identity import described, identity_of
from recsandbox.experiments.config.loading import Overrides, Source, read_config
from recsandbox.experiments.config.schema import Config
from recsandbox.experiments.report import behaviour, common_sections, html, llm_usage
from recsandbox.experiments.results import writer
from recsandbox.experiments.results.findings import Section
from recsandbox.experiments.results.result import Result
from recsandbox.experiments.results.run_folder import INCOMPLETE, STOPPED, RunFolder
from recsandbox.experiments.simulation.context import Lab
from recsandbox.experiments.simulation.resources import RunResources
from recsandbox.experiments.simulation.simulator import Simulator, model_class
from recsandbox.experiments.studies import Study, findings_of, study_of
from recsandbox.experiments.studies.sweep import Sweep, cells
from recsandbox.llm.settings import weights_stamp
from recsandbox.support import fingerprints, plugins, progress
from recsandbox.support.errors import ConfigError, RecsandboxError, one_line
from recsandbox.support.places import Place
from recsandbox.support.secrets import scrubbed
from recsandbox.support.storage import code_digest, digest

Preface = Callable[[Mapping[str, pd.DataFrame]], Section]
"""Makes a report's first section from the run's tables."""


def run(config: Source, out: str | Path | None = None, overrides: Overrides = ()) -> Result:
    """Run or resume a config, given as a path or a dict, and return its `Result`.

    `out` is the run folder, by default one under runs/. `overrides` is a dict of dotted keys, such
    as `{"agents.count": 100}`.
    """
    name = Path(config).stem if isinstance(config, str | Path) else "run"
    result = execute(read_config(config, overrides), name, out)
    result.raise_if_incomplete()
    return result


def execute(
    config: Config, name: str, out: str | Path | None, preface: Preface | None = None
) -> Result:
    """As `run`, but a failed recommender leaves an incomplete result in place of an error."""
    grid, resources = cells(config), RunResources(config)
    study, configs = (
        Sweep(grid=grid) if config.sweep else study_of(config),
        [cell.config for cell in grid],
    )
    own_code = digest([_fingerprint(each) for each in configs])
    specs = [spec for each in configs for spec in each.recommenders]
    code = digest(own_code, [spec.fingerprint() for spec in specs], code_digest("."))
    runs_on_users_code = any(map(_users_code, configs))
    reuse = config.execution.reuse or not (
        runs_on_users_code or any(spec.is_users_code for spec in specs)
    )
    data = list(dict.fromkeys(resources.split(each).digest for each in configs))
    data_hash = data[0] if len(data) == 1 else digest(data)
    identity = identity_of(config) | {"data": data_hash} | _inputs(config, study)
    folder = RunFolder(Path(out or f"runs/{name}-{digest(identity)[:8]}"), _store(config))
    with folder.claim(identity, code, reuse):
        folder.own_code = own_code + folder.attempt * runs_on_users_code
        if folder.finished:
            progress.console.print(f"{folder.path} already holds this run, finished.")
            html.restore(Result(folder.path).findings, folder.path)
        else:
            folder.note(config=described(config), data_hash=data_hash)
            _conduct(study, Lab(config, Simulator(resources, folder)), preface)
        study.amend(config, folder)
    return Result(folder.path)


def _store(config: Config) -> Place | None:
    if not (given := config.execution.store):
        return None
    try:
        store = Place.of(given.reveal())
        store.create()
    except (OSError, ValueError) as error:
        raise ConfigError(
            f"execution.store cannot be written ({scrubbed(one_line(error))}). Name an absolute path, or a URI "
            "such as s3://bucket/folder."
        ) from None
    return store


def _inputs(config: Config, study: Study) -> dict[str, str]:
    paths = [config.path(path) for path in study.inputs()]
    for path in paths:
        if not path.exists():
            raise ConfigError(f"There is no {path}. Paths are relative to the config file.")
    files = [file for path in paths for file in (path, *sorted(path.rglob("*"))) if file.is_file()]
    return {"the study's files": digest(*(file.read_bytes() for file in files))} if files else {}


def _users_code(config: Config) -> list[Any]:
    """The user's own brain, study, judges and models. Recommenders answer for themselves."""
    study = study_of(config)
    kinds = brain_class(config.agents.brain), type(study), model_class(config.timeline)
    classes = [kind for kind in kinds if not plugins.is_ours(kind)]
    objects = [
        part
        for part in (config.agents.embeddings, config.llm.model)
        if not isinstance(part, str | None)
    ]
    return [*classes, *objects, *study.users_code(config)]


def _fingerprint(config: Config) -> str:
    """Of all but the recommenders. What is passed as an object is never taken as unchanged."""
    parts = (
        config.study,
        config.agents.brain,
        config.agents.embeddings,
        config.llm.model,
        config.timeline and config.timeline.model,
    )
    if not all(isinstance(part, str | None) for part in parts):
        return fingerprints.of_object()
    arguments = {
        key: value for key, value in (config.model_extra or {}).items() if key != "compare"
    }
    own = [
        (fingerprints.of_plugin(part, arguments), getattr(part, "__qualname__", ""))
        for part in _users_code(config)
    ]
    prompts = sorted(Path(config.llm.prompts).glob("*.jinja")) if config.llm.prompts else []
    # Sessions that failed under a lower limit on replies must be tried again.
    limits = (
        config.llm.reply_tokens,
        config.llm.options.get("max_tokens"),
        config.llm.options.get("max_completion_tokens"),
    )
    return digest(
        own,
        limits,
        weights_stamp(config.llm.model),
        weights_stamp(config.train.model),
        *(file.read_bytes() for file in prompts),
    )


def _conduct(study: Study, lab: Lab, preface: Preface | None) -> None:
    folder, failures, seconds = lab.simulator.folder, lab.simulator.failures, lab.resources.seconds
    try:
        with plugins.noting_imports():
            findings = findings_of(study, lab)
        if lab.resources.clients or (lab.simulator.trials and lab.uses_llm):
            lab.tables["usage"] = llm_usage.usage(lab)
        if lab.simulator.trials and lab.resources.unlisted(lab.config):
            lab.tables["unlisted_users"] = writer.unlisted_table(
                lab.resources.unlisted(lab.config), lab.split.train
            )
        if lab.simulator.trials:
            lab.tables.update(behaviour.tables(common_sections.as_it_ran(lab)))
        if timed := [trial for trial in lab.simulator.trials if trial.config.timeline]:
            lab.tables["days"] = writer.days_table(timed)
        with lab.stage("Writing the tables"):
            writer.publish_trials(lab.simulator.trials, folder.path)
            tables = {"metrics": writer.metrics_table(lab.simulator.trials)} | lab.tables
            for name, table in tables.items():
                writer.write_csv(table, folder.path / f"{name}.csv")
        if preface:
            findings.sections.insert(0, preface(tables))
        with lab.stage("Writing the report"):
            html.write(common_sections.completed(findings, lab), folder.path)
    except BaseException as error:
        reason = str(error) if isinstance(error, RecsandboxError) else type(error).__name__
        folder.note(status=STOPPED, error=reason, seconds=seconds)
        folder.release_if_unused()
        if isinstance(error, KeyboardInterrupt):
            progress.console.print("Stopped. The same command again resumes.")
        raise
    finally:
        lab.resources.close()
    folder.note(seconds=seconds)
    if failures:
        folder.note(status=INCOMPLETE, error=" ".join(failures))
    else:
        folder.finish()

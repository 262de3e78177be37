"""From a config to a finished run folder."""

import uuid
from pathlib import Path

from recsandbox.experiments import publishing
from recsandbox.experiments.config import Config, Overrides, Source, read_config
from recsandbox.experiments.folder import INCOMPLETE, STOPPED, RunFolder
from recsandbox.experiments.lab import Lab
from recsandbox.experiments.report import background, page, spending
from recsandbox.experiments.result import Result
from recsandbox.experiments.studies import Study, study_of
from recsandbox.support import plugins, progress
from recsandbox.support.errors import RecsandboxError
from recsandbox.support.storage import digest


def run(config: Source, out: str | Path | None = None, overrides: Overrides = ()) -> Result:
    """Run a config, given as a path or a dict, or resume it. `overrides` sets dotted keys."""
    result = attempt(config, out, overrides)
    result.raise_if_incomplete()
    return result


def attempt(source: Source, out: str | Path | None, overrides: Overrides) -> Result:
    """As `run`, but a failed recommender leaves an incomplete result in place of an error."""
    config = read_config(source, overrides)
    study, lab = study_of(config), Lab(config)
    own_code = _fingerprint(config, lab, study)
    code = digest(own_code, [spec.fingerprint() for spec in config.recommenders])
    identity = config.identity() | {"data": lab.split.digest}
    name = Path(source).stem if isinstance(source, str | Path) else study.name
    folder = lab.folder = RunFolder(Path(out or f"runs/{name}-{digest(identity)[:8]}"), own_code)
    with folder.claim(identity, code):
        if folder.finished:
            progress.console.print(f"{folder.path} already holds this run, finished.")
        else:
            folder.note(config=config.described(), data_hash=lab.split.digest)
            _conduct(study, lab)
    return Result(folder.path)


def _fingerprint(config: Config, lab: Lab, study: Study) -> str:
    """Of a brain or study that the user wrote. One passed as an object is never taken as unchanged."""
    if not isinstance(config.study, str) or not isinstance(config.agents.brain, str):
        return uuid.uuid4().hex
    own = [
        part
        for part in (lab.brain_class, type(study))
        if not part.__module__.startswith("recsandbox.")
    ]
    prompts = sorted(Path(config.llm.prompts).glob("*.jinja")) if config.llm.prompts else []
    return digest(*map(plugins.fingerprint, own), *(file.read_bytes() for file in prompts))


def _conduct(study: Study, lab: Lab) -> None:
    folder = lab.folder
    try:
        findings = study.conduct(lab)
        if lab.brain_class.uses_llm:
            lab.tables["usage"] = spending.usage(lab)
        with progress.stage("Writing the tables", lab.seconds):
            publishing.publish_trials(lab.trials, folder.path)
            tables = {"metrics": publishing.metrics_table(lab.trials)} | lab.tables
            for name, table in tables.items():
                publishing.write_csv(table, folder.path / f"{name}.csv")
        with progress.stage("Writing the report", lab.seconds):
            page.write(background.completed(findings, lab), folder.path)
    except BaseException as error:
        reason = str(error) if isinstance(error, RecsandboxError) else type(error).__name__
        folder.note(status=STOPPED, error=reason, seconds=lab.seconds)
        folder.release_if_unused()
        if isinstance(error, KeyboardInterrupt):
            progress.console.print("Stopped. The same command again resumes.")
        raise
    finally:
        for client in lab.clients.values():
            client.close()
    folder.note(seconds=lab.seconds)
    if lab.failures:
        folder.note(status=INCOMPLETE, error=" ".join(lab.failures))
    else:
        folder.finish()

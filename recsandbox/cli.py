"""The `recsandbox` command. Imports wait until a command runs, so that --help is instant."""

import gc
import json
import sys
from collections.abc import Callable
from contextlib import nullcontext, redirect_stdout
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from recsandbox.support.errors import RecsandboxError
from recsandbox.support.text import printable

if TYPE_CHECKING:
    from recsandbox.experiments.config import schema
    from recsandbox.experiments.results.result import Result

app = typer.Typer(
    help="Try recommenders on simulated users.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

GATE_NOT_PASSED = 3
EXPERIMENTS = "alignment, ratings, traits, recommenders, augmentation, filter-bubble, causal"

Config = Annotated[Path, typer.Argument(metavar="CONFIG", help="A YAML config.")]
Data = Annotated[str, typer.Argument(metavar="DATA", help="A file, folder, known name or config.")]
Run = Annotated[Path, typer.Argument(metavar="RUN", help="A finished run folder.")]
Out = Annotated[
    Path | None, typer.Option(metavar="DIR", help="The run folder. By default one under runs/.")
]
Set = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Override a key, as in agents.count=100."),
]
Reuse = Annotated[
    bool, typer.Option("--reuse", help="Take a finished result from your own code as it is.")
]
Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]


@app.command()
def demo(out: Out = None, overrides: Set = None, as_json: Json = False) -> None:
    """Compare five recommenders on the bundled MovieLens sample."""
    preset = Path(__file__).parent / "experiments/config/presets/demo.yaml"
    _run_as(None, preset, out, overrides or [], as_json, base=Path.cwd())


@app.command()
def run(
    config: Config,
    out: Out = None,
    overrides: Set = None,
    reuse: Reuse = False,
    as_json: Json = False,
) -> None:
    """Run a config. The same command again resumes. The exit status is 3 if its gate is not passed."""
    _run_as(None, config, out, _with(overrides, reuse), as_json)


@app.command()
def audit(
    config: Config,
    out: Out = None,
    overrides: Set = None,
    reuse: Reuse = False,
    as_json: Json = False,
) -> None:
    """Score a config's agents against real behaviour that they never saw."""
    _run_as("audit", config, out, _with(overrides, reuse), as_json)


@app.command()
def pilot(
    config: Config,
    out: Out = None,
    overrides: Set = None,
    reuse: Reuse = False,
    as_json: Json = False,
) -> None:
    """Plan the pairs to show to real users, so that a config's comparison is settled."""
    result = _run_as("pilot", config, out, _with(overrides, reuse), as_json)
    if "pilot" in result and not as_json:
        _say(f"Pairs: {result.folder / 'pilot.csv'}")


@app.command()
def train(config: Config, out: Out = None, overrides: Set = None, as_json: Json = False) -> None:
    """Tune a language model on a config's log, as a user model that llm.model can name."""
    result = _run_as("train", config, out, overrides or [], as_json)
    if not as_json:
        _say(f"Model: {result.folder}")


@app.command()
def reproduce(
    name: Annotated[
        str | None,
        typer.Argument(help=f"One of: {EXPERIMENTS}; by default all of those. Or conversation."),
    ] = None,
    data: Annotated[
        str | None,
        typer.Option(
            metavar="DIR",
            help="ML-1M or an already-split folder; for conversation, ReDial or INSPIRED.",
        ),
    ] = None,
    out: Out = None,
    overrides: Set = None,
    as_json: Json = False,
) -> None:
    """Run Agent4Rec's experiments, and set each figure beside the paper's."""
    from recsandbox.experiments.agent4rec.reproduce import reproduce

    _report(lambda: reproduce(name, data, out, overrides or []), as_json)


@app.command()
def inspect(
    data: Data,
    overrides: Set = None,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print its counts and columns as JSON.")
    ] = False,
) -> None:
    """Show how a data set is read, and what is dropped and why."""
    from recsandbox.data.loading import load
    from recsandbox.data.summary import describe

    config = _config_for(data, overrides)
    split = load(config.data, config.seed)
    _say(
        json.dumps(asdict(split.reading), indent=2, default=str)
        if as_json
        else "\n".join(describe(split))
    )


@app.command()
def init(
    data: Data,
    out: Annotated[Path, typer.Option(metavar="FILE", help="Where to write it.")] = Path(
        "config.yaml"
    ),
    overrides: Set = None,
) -> None:
    """Write a starter config for a data set."""
    from recsandbox.experiments.config.template import write_starter

    write_starter(_config_for(data, overrides), out)
    _say(f"Wrote {out}. Next: recsandbox run {out}")


@app.command()
def split(
    data: Data,
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new or empty folder.")] = Path(
        "parts"
    ),
    overrides: Set = None,
) -> None:
    """Write train, valid and test as a run cuts them, so that a model can be trained elsewhere."""
    from recsandbox.data.loading import load
    from recsandbox.experiments.results.export import export_parts

    config = _config_for(data, overrides)
    export_parts(load(config.data, config.seed), out)
    _say(f"Wrote train.parquet, valid.parquet and test.parquet in {out}. Train on the first alone.")


@app.command()
def generate(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new or empty folder.")],
    seed: Annotated[int, typer.Option(min=0, help="Another number gives another world.")] = 0,
) -> None:
    """Write the impression log of a small generated world, whose truth is known."""
    from recsandbox.data.generated import World

    *others, last = World(seed=seed).save(folder)
    _say(f"Wrote {', '.join(others)} and {last} in {folder}.")


@app.command()
def check(
    target: Annotated[
        str, typer.Argument(help="file.py:Class, module:Class, a name, or a config.")
    ],
    data: Annotated[
        str, typer.Option(help="The data to try it on, if TARGET is no config.")
    ] = "sample",
) -> None:
    """Check that a recommender keeps to the interface."""
    from recsandbox.data.loading import load
    from recsandbox.experiments.config.loading import read_config
    from recsandbox.recommenders.conformance import check

    is_config = target.endswith((".yaml", ".yml"))
    config = read_config(
        target if is_config else {"data": {"path": data}, "recommenders": [target]}
    )
    log = load(config.data, config.seed).train
    for spec in config.recommenders:
        check(spec, log)
        _say(f"{spec.name} passes: its items are known, allowed, distinct, enough and repeatable.")


@app.command()
def export(
    run: Run,
    form: Annotated[
        str, typer.Option("--format", help="csv, jsonl, recbole, lightgcn or trl.")
    ] = "csv",
    recommender: Annotated[str | None, typer.Option(help="By default all of them.")] = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="By default inside RUN.")] = None,
) -> None:
    """Write the agents' feedback in a form that trainers read."""
    from recsandbox.experiments.results.export import export
    from recsandbox.experiments.results.result import open_run

    _say(f"Wrote {export(open_run(run), form, recommender, out)}")


@app.command()
def estimate(config: Config, overrides: Set = None) -> None:
    """Say how many calls and tokens an LLM run would take, and at what cost. Makes no call."""
    from recsandbox.experiments.config.loading import read_config
    from recsandbox.experiments.llm_cost import estimate
    from recsandbox.experiments.studies.sweep import cells

    read = read_config(config, overrides or [])
    table, cap = estimate(read), min(cell.config.llm.max_tokens for cell in cells(read))
    _say(table.to_string(index=False))
    _say(f"Tokens are estimated from characters. The run stops at {cap:,} (llm.max_tokens).")
    if "cost" not in table:
        _say("For the cost, add llm.prices: {input: ..., output: ...}, per million tokens.")


@app.command()
def show(
    run: Run,
    user: Annotated[str, typer.Option(metavar="ID", help="The user whose agent is shown.")],
    recommender: Annotated[str | None, typer.Option(help="By default all of them.")] = None,
) -> None:
    """Print what one user's agent was shown in a finished run, and what it did."""
    from recsandbox.experiments.results.interview import show
    from recsandbox.experiments.results.result import open_run

    _say(show(open_run(run), user, recommender))


@app.command()
def interview(
    run: Run,
    question: str,
    user: Annotated[str, typer.Option(metavar="ID", help="The user whose agent is asked.")],
    recommender: Annotated[str | None, typer.Option(help="By default the run's first.")] = None,
    overrides: Set = None,
) -> None:
    """Ask an agent from a finished run."""
    from recsandbox.experiments.results.interview import interview
    from recsandbox.experiments.results.result import open_run

    _say(interview(open_run(run), user, question, recommender, overrides or []))


def _run_as(
    study: str | None,
    config: Path,
    out: Path | None,
    overrides: list[str],
    as_json: bool,
    base: Path | None = None,
) -> "Result":
    from recsandbox.experiments.config.loading import read_config
    from recsandbox.experiments.runner import execute

    read, name = read_config(config, overrides, base), config.stem + f"-{study}" * bool(study)
    return _report(lambda: execute(read.for_study(study) if study else read, name, out), as_json)


def _with(overrides: list[str] | None, reuse: bool) -> list[str]:
    return [*(overrides or []), *["execution.reuse=true"] * reuse]


def _config_for(data: str, overrides: list[str] | None) -> "schema.Config":
    from recsandbox.experiments.config.loading import read_config

    return read_config(
        data if data.endswith((".yaml", ".yml")) else {"data": {"path": data}}, overrides or []
    )


def _say(text: str) -> None:
    print(printable(text))


def _report(work: Callable[[], "Result"], as_json: bool) -> "Result":
    from recsandbox.experiments.report import terminal

    with redirect_stdout(sys.stderr) if as_json else nullcontext():  # a plug-in may print
        result = work()
    if as_json:
        print(json.dumps(result.to_dict(), indent=2))
    else:
        terminal.show(result.findings, result.report)
    result.raise_if_incomplete()
    if result.passed is False:
        raise typer.Exit(GATE_NOT_PASSED)
    return result


def main() -> None:
    """Run the command line, and print an error that the user can fix as one line."""
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
    gc.set_threshold(200_000)  # or a quarter of the time of importing goes to collecting nothing
    sys.path.append(str(Path.cwd()))  # so that module:Class finds a package in this folder
    try:
        app()
    except RecsandboxError as error:
        sys.exit(f"Error: {error}")
    except OSError as error:
        sys.exit(printable(f"Error: {error}. Check the path, its permissions and the free space."))

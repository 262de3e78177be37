"""The `recsandbox` command. Imports wait until a command runs, so that --help is instant."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from recsandbox.support.errors import RecsandboxError

if TYPE_CHECKING:
    from recsandbox.experiments.result import Result

app = typer.Typer(
    help="Try recommenders on simulated users.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

Config = Annotated[Path, typer.Argument(metavar="CONFIG", help="A YAML config.")]
Run = Annotated[Path, typer.Argument(metavar="RUN", help="A finished run folder.")]
Out = Annotated[
    Path | None, typer.Option(metavar="DIR", help="The run folder. By default one under runs/.")
]
Set = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Override a key, as in agents.count=100."),
]


@app.command()
def demo(out: Out = None, overrides: Set = None) -> None:
    """Compare five recommenders on the bundled MovieLens sample."""
    run(Path(__file__).parent / "experiments" / "presets" / "demo.yaml", out, overrides)


@app.command()
def run(config: Config, out: Out = None, overrides: Set = None) -> None:
    """Run a config. The same command again resumes."""
    from recsandbox.experiments import runner

    _show(runner.attempt(config, out, overrides or []))


@app.command()
def estimate(config: Config, overrides: Set = None) -> None:
    """Say how many calls and tokens an LLM run would take, and at what cost. Makes no call."""
    from recsandbox.experiments.config import read_config
    from recsandbox.experiments.estimate import estimate

    read = read_config(config, overrides or [])
    table = estimate(read)
    print(table.to_string(index=False))
    print(
        f"Tokens are estimated from characters. The run stops at {read.llm.max_tokens:,} (llm.max_tokens)."
    )
    if "cost" not in table:
        print("For the cost, add llm.prices: {input: ..., output: ...}, per million tokens.")


@app.command()
def interview(
    run: Run,
    question: str,
    user: Annotated[str, typer.Option(metavar="ID", help="The user whose agent is asked.")],
    recommender: Annotated[str | None, typer.Option(help="By default the run's first.")] = None,
    overrides: Set = None,
) -> None:
    """Ask an agent from a finished run."""
    from recsandbox.experiments.interview import interview
    from recsandbox.experiments.result import open_run

    print(interview(open_run(run), user, question, recommender, overrides or []))


def _show(result: "Result") -> None:
    from recsandbox.experiments.report import terminal

    terminal.show(result.findings, result.report)
    result.raise_if_incomplete()


def main() -> None:
    try:
        app()
    except RecsandboxError as error:
        sys.exit(f"Error: {error}")
    except OSError as error:
        sys.exit(f"Error: {error}. Check the path, its permissions and the free space.")

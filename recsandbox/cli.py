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

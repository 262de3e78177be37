import argparse
import sys
import tempfile
from functools import partial
from pathlib import Path

import recsandbox
from benchmarks.speed import __doc__ as usage
from benchmarks.speed import commands, simulating, training
from recsandbox.support import progress

PARTS = {
    "simulate": simulating.against_peers,
    "wrappers": simulating.against_als,
    "six": commands.six_recommenders,
    "scale": commands.large_jobs,
    "growth": commands.growth,
    "train": training.against_recbole,
    "train-all": partial(training.against_recbole, whole=True),
}

parser = argparse.ArgumentParser(description=usage)
parser.add_argument("parts", nargs="*", default=list(PARTS)[:-1], help=", ".join(PARTS))
parser.add_argument(
    "--data", default="ml-1m", type=lambda p: str(Path(p).resolve()) if Path(p).exists() else p
)
parser.add_argument(
    "--split", help="The paper's own split, if you have it; else one is drawn by its protocol."
)
parser.add_argument(
    "--peers", required=True, type=lambda p: Path(p).absolute(), help="The peers' Python."
)
parser.add_argument("--against", type=Path, help="A checkout of another version, for `six`.")
options, progress.console.quiet = parser.parse_args(), True
for part in options.parts:
    with tempfile.TemporaryDirectory() as folder:
        try:
            PARTS[part](options, Path(folder))
        except recsandbox.RecsandboxError as error:
            sys.exit(f"Error: {error}")

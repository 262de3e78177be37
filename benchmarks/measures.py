"""The command line of a benchmark with several measures."""

import os
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

from recsandbox.support import progress


@contextmanager
def chosen(usage, measures):
    """The named measure, DATA, whether `develop` was asked for, and a scratch folder."""
    if len(sys.argv) < 2 or sys.argv[1] not in measures:
        sys.exit(usage)
    progress.console.quiet = True
    pd.set_option("display.width", 200, "display.max_columns", 30, "display.precision", 3)
    with tempfile.TemporaryDirectory() as folder:
        os.environ.setdefault("RECSANDBOX_CACHE", folder)
        yield measures[sys.argv[1]], [*sys.argv, "sample"][2], "develop" in sys.argv, Path(folder)

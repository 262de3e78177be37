import os
import sys
import tempfile
from pathlib import Path

import pandas as pd

from benchmarks.exposure import __doc__ as usage
from benchmarks.exposure import kuairand, kuairec, obp, world
from recsandbox.support import progress

MEASURES = {
    "kuairec": kuairec.ranking,
    "pilot": kuairec.pilot,
    "kuairand": kuairand.lifts,
    "world": world.recovery,
    "obp": obp.agreement,
}

if len(sys.argv) < 2 or sys.argv[1] not in MEASURES:
    sys.exit(usage)
progress.console.quiet = True
pd.set_option("display.width", 200, "display.max_columns", 30, "display.precision", 3)
with tempfile.TemporaryDirectory() as folder:
    os.environ.setdefault("RECSANDBOX_CACHE", folder)
    panel = "develop" if "develop" in sys.argv else "report"
    MEASURES[sys.argv[1]](Path([*sys.argv, "."][2]), panel, Path(folder))

import os
import sys
import tempfile
from pathlib import Path

import pandas as pd

from benchmarks.days import __doc__ as usage
from benchmarks.days import learning, order, returns, world
from recsandbox.support import progress

MEASURES = {
    "drift": order.drift,
    "next-item": order.next_item,
    "groceries": returns.groceries,
    "news": returns.news,
    "world": world.recovery,
    "ppo": learning.against_popular,
    "horizon": learning.horizons,
}

if len(sys.argv) < 2 or sys.argv[1] not in MEASURES:
    sys.exit(usage)
progress.console.quiet = True
pd.set_option("display.width", 200, "display.max_columns", 30, "display.precision", 3)
with tempfile.TemporaryDirectory() as folder:
    os.environ.setdefault("RECSANDBOX_CACHE", folder)
    MEASURES[sys.argv[1]]([*sys.argv, "sample"][2], "develop" in sys.argv, Path(folder))

from pathlib import Path

from benchmarks.exposure import __doc__ as usage
from benchmarks.exposure import kuairand, kuairec, obp, world
from benchmarks.measures import chosen

MEASURES = {
    "kuairec": kuairec.ranking,
    "pilot": kuairec.pilot,
    "kuairand": kuairand.lifts,
    "world": world.recovery,
    "obp": obp.agreement,
}

with chosen(usage, MEASURES) as (measure, data, develop, folder):
    measure(Path(data), "develop" if develop else "report", folder)

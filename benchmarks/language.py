"""The audit of local models, beside the fitted brain and Agent4Rec's recorded GPT-3.5 run.

python -m benchmarks.language SPLIT RECORDED MODEL...

All see the first two pages that the recorded run showed to 42 users of the paper's SPLIT. A MODEL is
as in llm.model, and is asked with and without its user's most similar ratings.
"""

import sys
import tempfile
from pathlib import Path

import pandas as pd

import recsandbox
from benchmarks.validity import lab_of
from recsandbox.experiments.audit import prediction
from recsandbox.experiments.results.formatting import format_estimate

USERS, PAGES = 42, 2


def main(scratch, split, recorded, *models):
    pages = pd.read_csv(next(Path(recorded).glob("impressions.*"))).query(f"page <= {PAGES}")
    pages.to_csv(scratch / "impressions.csv", index=False)
    pages[["user_id", "item_id"]].assign(rank=range(len(pages))).to_csv(
        scratch / "lists.csv", index=False
    )
    config = {
        "study": "audit",
        "data": {"path": split},
        "agents": {"count": USERS, "knows": "train"},
        "session": {"max_pages": PAGES, "early_exit": False},
        "recommenders": [{"use": "rankings", "path": str(scratch / "lists.csv")}],
        "audit": {"recorded": scratch / "impressions.csv", "panel": False, "sensitivity": False},
    }
    lab = lab_of(config, [], scratch / "lab")
    log = lab.split.train

    def audit(name, changes):
        result = recsandbox.run(config, tempfile.mkdtemp(dir=scratch), changes)
        shown = result.impressions.query("condition == 'recorded pages'")
        rows = {
            "user": log.user_ids.get_indexer(shown.user_id),
            "item": log.item_ids.get_indexer(shown.item_id),
        }
        shown = prediction.judged(lab, shown.assign(**rows))
        print(f"\n{name}, on {len(shown)} impressions. {result.verdict}")
        print(
            result.recorded.round(3).to_string(),
            result.scorecard[["found", "outcome"]].to_string(),
            sep="\n",
            flush=True,
        )
        return prediction.measures(lab, shown)

    print(
        {name: format_estimate(each) for name, each in audit("fitted", {})["item alone"].items()},
        "for the item alone",
    )
    for model in models:
        grounded, bare = (
            audit(
                f"{model} with {count} similar ratings",
                {"agents.brain": "llm", "llm": {"model": model, "similar_ratings": count}},
            )["agents"]
            for count in (2, 0)
        )
        print(
            {name: format_estimate(grounded[name] - bare[name], signed=True) for name in grounded},
            "from grounding",
            flush=True,
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder), *sys.argv[1:])

"""GRSU's beam search over critique and revision, for many people at once."""

from collections.abc import Sequence
from typing import Annotated

import numpy as np
import pandas as pd
from pydantic import Field

from recsandbox.data.critique import Critique
from recsandbox.experiments.studies.conversation.critics import Critic
from recsandbox.recommenders.adapters.conversational import ConversationalPolicy, Talk
from recsandbox.support import progress
from recsandbox.support.settings import Settings

Count = Annotated[int, Field(ge=1, le=100)]
RANKINGS = ("reward mean", "reward sum", "vote sum")


class SearchSettings(Settings):
    """The shape of the beam search."""

    list_length: Count = 10
    """Items in each list."""
    roots: Count = 16
    """First lists."""
    beams: Count = 4
    """The best lists of each level, which are critiqued."""
    children: Count = 4
    """Revisions of each critiqued list."""
    depth: Count = 5
    """Levels, the roots included."""


def search(
    policy: ConversationalPolicy, critic: Critic, talks: Sequence[Talk], shape: SearchSettings
) -> pd.DataFrame:
    """Every item of every list that was tried: who, item, score. A list's reward is its mean score."""
    people, found = len(talks), []
    level = [talk._replace(variant=variant) for talk in talks for variant in range(shape.roots)]
    for depth in range(1, shape.depth + 1):
        width = len(level) // people
        who = np.repeat(np.arange(people), width)
        items = policy.answer(level, shape.list_length).items
        scores = critic.score(who, items)
        found.append(
            pd.DataFrame(
                {
                    "who": who.repeat(shape.list_length),
                    "item": items.ravel(),
                    "score": scores.ravel(),
                }
            )
        )
        progress.report(depth, shape.depth, "levels")
        if depth == shape.depth:
            break
        rewards = np.nan_to_num(scores).mean(axis=1).reshape(people, width)
        best = np.argsort(-rewards, axis=1, kind="stable")[:, : shape.beams]
        beams = (best + width * np.arange(people)[:, None]).ravel()
        said = critic.critique(who[beams], items[beams])
        level = [
            level[node]._replace(
                critiques=(*level[node].critiques, critique or Critique()),
                variant=child and (depth * 1000 + node % width) * 1000 + child,
            )
            for node, critique in zip(beams.tolist(), said, strict=True)
            for child in range(shape.children)
        ]
    tried = pd.concat(found, ignore_index=True)
    return tried[tried["item"] >= 0]


def final_rankings(tried: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """GRSU's three orders of the items, each as rows of who and item, best first."""
    each = (
        tried.groupby(["who", "item"], sort=False)["score"]
        .agg(score="mean", votes="size")
        .reset_index()
    )
    merits = (each["score"], each["score"] * each["votes"], each["votes"])
    return {
        name: each.assign(merit=merit).sort_values(
            ["who", "merit", "votes"], ascending=[True, False, False], kind="stable"
        )
        for name, merit in zip(RANKINGS, merits, strict=True)
    }

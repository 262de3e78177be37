"""The terms that a report defines wherever they appear."""

import re
from collections.abc import Iterable
from itertools import chain

from recsandbox.experiments.evaluation.metrics import CONCENTRATION, METRICS, describe
from recsandbox.experiments.results.findings import Findings, Section

TERMS = {
    "agent": "a simulated user, built from one real user's history",
    "brain": "what decides an agent's actions: a model fitted to the log, a language model, or your own",
    "held-out": "what the real users did in a part of the log that no agent or recommender saw",
    "witnesses": "the agents and held-out behaviour, which judge the same lists",
    "baseline": "what the others are measured against",
    "lift": "a score's change from the baseline's, in per cent, with its 95% interval in brackets",
    "±": "half the width of the 95% interval, over real users",
    "choice log": "a log of only what people chose, with no record of what they skipped",
    "impressions": "items that were shown, whether watched or skipped",
    "train": "the part of the log that recommenders learn from",
    "valid": "the part of the log that agents know and recommenders do not",
    "Holm's correction": "widens intervals so that the chance of any false finding among them is 5%",
    "p": "the chance of so large a difference if there were none",
    "activity": "how many rows a user has in train",
    "new_users": "a user with no row in train is new",
    "new_items": "an item with no row in train is new",
    "tail": "all items but the head, which is the most watched ones that together hold half of train",
    "conformity": "how far a user's ratings are from others', where tier 1 is nearest",
    "tier": "one of three ranges of a trait, from low to high",
    "distractors": "items mixed into a list that the user did not choose",
    "1:1": "one of the user's items to each distractor; 1:9 is one to nine",
    "precision": "the share of the picked items that the user really chose",
    "recall": "the share of the user's real choices that were picked",
    "F1": "the harmonic mean of precision and recall",
    "item alone": "a guess from the item's popularity and mean rating, the same for every user",
    "AUC": "the chance that a real choice is scored above another item, where 0.5 is a coin",
    "calibration error": "how far stated chances are from what happened, where 0 is exact",
    "RMSE": "the root mean squared error of ratings",
    "MAE": "the mean absolute error of ratings",
    "total variation": "the share of ratings that would have to move to make two histograms equal",
    "τ": "Kendall's agreement of two rankings, from −1 to 1",
    "KS": "the Kolmogorov-Smirnov distance of two distributions, from 0 to 1",
    "rank-biserial": "how much more often one side's value is the higher, from −1 to 1",
    "discriminator": (
        "a classifier trained to tell simulated sessions from "
        "people's, where an accuracy of 0.5 is a guess"
    ),
    "human-likeness": "the discriminator's mean probability that a session is a person's",
    "SNIPS": "a mean over logged impressions, each weighted by one over its chance of being shown",
    "exposure Gini": METRICS["exposure_gini"].meaning,
    "top genre's share": "the share of a list that has its commonest genre",
    "similarity": "the share of a list that another agent's also holds",
    "random feedback": "retrained on as many shown items as were watched, picked blindly",
    "fixed tastes": "retrained, with agents whose tastes do not move",
    "diversified": "retrained, with lists re-ranked for a spread of genres",
    "exploring": "retrained, with some slots filled at random",
    "origin": "the recommender as it is, with nothing changed",
    "DirectLiNGAM": "a method that finds linear causes from how the errors are distributed",
    "observational": "estimated from the log as it came about",
    "intervention": "measured by making the change and running the same agents again",
    "turns to success": "a conversation succeeds once it shows an item that its user really went on to like",
    "one-shot": "the recommender's first list, with no simulated user",
    "recall@10": "the share of targets that are in the top ten",
    "reward sum": "ranks an item by its score times how often the search met it; vote sum by the latter alone",
    "NDCG": "recall that rewards higher ranks",
    "MRR": "the mean of one over the target's rank",
    "bottom line": "a rule that an answer must keep, such as safety",
    "utility": "the weighted mean of relevance, novelty, diversity and brevity, from 0 to 1",
    "gated": "the reward is the utility times how well the bottom lines are kept; the linear one is their mean",
    "GRPO": "training that moves a model towards the better of its own answers to one request",
    "tokens": "the pieces of text that a language model counts and charges for",
}
EVIDENCE = {
    "confirmed": "the agents and held-out behaviour both show it",
    "simulated": "only the agents show it",
    "contradicted": "the agents and held-out behaviour show opposite things",
    "none": "neither the agents nor held-out behaviour show a difference",
}
"""What a column of evidence may say."""
_PLAIN_WORDS = {"value", "diversity"}
"""Metrics whose names have other senses too."""


def of_verdict(findings: Findings) -> dict[str, str]:
    """The terms of the first screen, with their meanings."""
    return _found([findings.subtitle, findings.verdict])


def of_section(section: Section) -> dict[str, str]:
    """The terms of a section's tables and charts, with their meanings."""
    tables = [
        text
        for table in section.tables
        for text in (table.name, table.caption, *table.columns, *chain(*table.rows))
    ]
    texts = [*tables, *(text for chart in section.charts for text in (chart.name, chart.caption))]
    found = _found(texts if section.role != "common" else [])
    if any("evidence" in table.columns for table in section.tables):
        found |= {term: meaning for term, meaning in EVIDENCE.items() if term in texts}
    found.pop("agent", None)  # the first screen has it
    if any({"metric", "novelty"} & set(table.columns) for table in section.tables):
        found |= {name: METRICS[name].meaning for name in _PLAIN_WORDS if name in texts}
    return found


def _found(texts: Iterable[str]) -> dict[str, str]:
    text = "\n".join(dict.fromkeys(texts)).lower()
    names = [name for name in METRICS if name not in _PLAIN_WORDS]
    names += [word for word in text.split() if word.endswith(CONCENTRATION) and word.isidentifier()]
    meanings = TERMS | {name: describe(name).meaning for name in names}
    return {term: meaning for term, meaning in meanings.items() if _has(text, term.lower())}


def _has(text: str, term: str) -> bool:
    return term in text and (
        term == "±" or bool(re.search(rf"(?<![\w@']){re.escape(term)}s?(?![\w@])", text))
    )

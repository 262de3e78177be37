"""A comparison in plain words: who won, by how much, and on what evidence."""

from collections.abc import Sequence

from recsandbox.experiments.evaluation.comparison import Comparison, Evidence, Pair
from recsandbox.experiments.evaluation.metrics import describe, direction, labelled
from recsandbox.experiments.results.formatting import format_estimate

TOO_CLOSE = "too close to call"
MOST_DISPUTES = 2
"""How many disagreements between the witnesses a verdict spells out. The table has the rest."""
MOST_NAMES = 8
ANSWERS = {1: "Yes", 0: "Not clearly", -1: "No"}
"""The answer to a study's question, by the sign of the difference that decides it."""


def sentences(comparison: Comparison) -> str:
    """The whole verdict."""
    parts = *suspicions(comparison), headline(comparison), size(comparison), evidence(comparison)
    return " ".join(filter(None, parts))


def evidence(comparison: Comparison) -> str:
    """What the two witnesses say of the best one's leads, and where they differ."""
    return " ".join(
        filter(None, [_support(comparison), *_disputes(comparison), *_reseeded(comparison)])
    )


def of_one_visit(comparison: Comparison) -> str:
    """What held-out behaviour says of a session, where it can say nothing of a total over days."""
    said = [
        "{} over {}".format(*pair.real_order)
        for pair in comparison.pairs
        if pair.real_lead and pair.real_lead.sign
    ]
    label = describe(comparison.metric).label
    return (
        f"For a single visit, in {label}, held-out behaviour favours {listed(said[: MOST_DISPUTES + 1])}."
        if said
        else ""
    )


def how_many(count: int, of: int) -> str:
    """The answer to a question that is put to several things, of which `count` say yes."""
    return "Yes" if count == of else "In part" if count else "Not clearly"


def headline(comparison: Comparison) -> str:
    """Who won, with no figures."""
    (best, *others), metric = comparison.order, labelled(comparison.metric)
    if not others:
        score = comparison.scores[best].value
        return f"{best} scores {score:.3g} on {metric}. There is no other to compare it with."
    own = _of_the_best(comparison)
    beaten = [pair.worse for pair in own if pair.settled]
    where = " in simulation" * any(pair.evidence is Evidence.SIMULATED for pair in own)
    if comparison.winner:
        return f"{best} wins{where}: it beats {listed(beaten)} on {metric}."
    rest = f" {best} beats {listed(beaten)}{where}." if beaten else ""
    if any(pair.evidence in (Evidence.CONTRADICTED, Evidence.HELD_OUT) for pair in own):
        return f"No winner is settled on {metric}, though {best} scores best.{rest}"
    level = [pair.worse for pair in own if not pair.settled]
    return f"{listed([best, *level])} are {TOO_CLOSE} on {metric}.{rest}"


def scope(comparison: Comparison, from_impressions: bool, sampled: int = 0) -> str:
    """What the verdict is about, and what to do for a better one.

    `sampled` is the size of the random sample, if that is the second witness.
    """
    if not from_impressions:
        return (
            "A choice log shows only who best predicts what users logged. To learn who would get more "
            "responses, run `recsandbox pilot`."
        )
    said = ["This verdict is about responses to what is shown."]
    unsettled = [pair.evidence for pair in _of_the_best(comparison) if not pair.settled]
    if sampled:
        said.append(
            f"The real behaviour here is the {sampled:,} answers in your random sample. The agents "
            "learned from those too, so the two witnesses are not independent."
        )
    if sampled and unsettled and Evidence.NONE not in unsettled:
        said.append("Chance chose those items, so go by the answers: no further pilot is needed.")
    elif unsettled:
        said.append("`recsandbox pilot` says what would settle it.")
    return " ".join(said)


def outcome(pair: Pair) -> str:
    """One pair's outcome in a few words."""
    return {
        Evidence.CONFIRMED: f"{pair.better} beats {pair.worse}",
        Evidence.SIMULATED: f"{pair.better} beats {pair.worse} in simulation",
        Evidence.CONTRADICTED: f"{pair.better} and {pair.worse}: the witnesses disagree",
        Evidence.HELD_OUT: "held-out behaviour alone favours {} over {}".format(*pair.real_order),
        Evidence.NONE: f"{pair.better} and {pair.worse}: {TOO_CLOSE}",
    }[pair.evidence]


def suspicions(comparison: Comparison) -> list[str]:
    """A sentence on each recommender that may have seen test."""
    return [
        f"{name} may have seen test: its users really chose {ratio.value:.1f} times as many of its "
        "items as the agents can explain, so test confirms none of its leads."
        for name, ratio in comparison.suspects.items()
    ]


def listed(names: Sequence[str]) -> str:
    """Names as "a, b and c". The end of a long list is only counted."""
    if len(names) > MOST_NAMES:
        names = [*names[: MOST_NAMES - 1], f"{len(names) - MOST_NAMES + 1} others"]
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def _of_the_best(comparison: Comparison) -> list[Pair]:
    best = comparison.order[0]
    return [pair for pair in comparison.pairs if pair.better == best]


def size(comparison: Comparison) -> str:
    """The lead over the nearest rival that the best has beaten, or else over the runner-up."""
    own = _of_the_best(comparison)
    if not own:
        return ""
    pair = next((pair for pair in own if pair.settled), own[0])
    base = comparison.scores[pair.worse].value
    way = "more" if direction(comparison.metric) > 0 else "less"
    share = f", or {pair.lead.value / base:.0%} {way}" if base > 0 and pair.settled else ""
    return f"{pair.better}'s lead over {pair.worse} is {format_estimate(pair.lead)}{share}."


def _support(comparison: Comparison) -> str:
    own = [pair for pair in _of_the_best(comparison) if pair.settled]
    if not own and all(
        pair.evidence is Evidence.NONE and pair.real_lead for pair in comparison.pairs
    ):
        return "Real held-out behaviour cannot tell them apart either." * bool(comparison.pairs)
    if not own or own[0].better in comparison.suspects:
        return ""
    simulated = [pair for pair in own if pair.evidence is Evidence.SIMULATED]
    groups = {
        "confirms the lead over": [p.worse for p in own if p.evidence is Evidence.CONFIRMED],
        "cannot tell it from": [p.worse for p in simulated if p.real_lead],
        "cannot measure the lead over": [p.worse for p in simulated if not p.real_lead],
    }
    said = [f"{verb} {listed(names)}" for verb, names in groups.items() if names]
    return f"Real held-out behaviour {', but '.join(said)}."


def _reseeded(comparison: Comparison) -> list[str]:
    twins = [pair for pair in comparison.pairs if comparison.are_reseeded(pair.better, pair.worse)]
    return [
        f"{pair.better} and {pair.worse} differ only in their seed, so any gap is training luck."
        for pair in twins[:1]
    ]


def _disputes(comparison: Comparison) -> list[str]:
    said = []
    for pair in comparison.pairs:
        favoured, other = pair.real_order
        if favoured in comparison.suspects:  # which is explanation enough
            continue
        if pair.evidence is Evidence.CONTRADICTED:
            said.append(
                f"The agents prefer {other} to {favoured}, but real held-out behaviour says the "
                f"opposite: {other} may only share the agents' mistakes."
            )
        elif pair.evidence is Evidence.HELD_OUT:
            said.append(
                f"The agents cannot tell {favoured} from {other}, but real held-out behaviour "
                f"favours {favoured}: it may know what they do not, or there are too few agents."
            )
    more = len(said) - MOST_DISPUTES
    return said[:MOST_DISPUTES] + [f"The witnesses differ on {more} more of the pairs."] * (
        more > 0
    )

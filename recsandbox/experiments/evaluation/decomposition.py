"""Splitting the difference between two products into a part for each factor."""

from collections.abc import Mapping
from functools import reduce
from itertools import combinations
from math import comb

from recsandbox.experiments.evaluation.estimates import Estimate


def shapley_parts(
    ours: Mapping[str, Estimate], theirs: Mapping[str, Estimate]
) -> dict[str, Estimate]:
    """Each factor's part of the product of `ours` less that of `theirs`. The parts add up to it.

    A part is what changing that factor brings, averaged over every order of changing them all.
    """
    found = {}
    for name in ours:
        others, terms = [other for other in ours if other != name], []
        for size in range(len(ours)):
            for changed in combinations(others, size):
                held = [(ours if other in changed else theirs)[other] for other in others]
                term = reduce(Estimate.times, held, ours[name] - theirs[name])
                terms.append(term * (1 / len(ours) / comb(len(others), size)))
        found[name] = sum(terms[1:], terms[0])
    return found

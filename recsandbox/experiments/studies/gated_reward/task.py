"""The task: answering a request in words, from evidence, and reading such an answer back as a case."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from recsandbox.environments.rewards.gated import Case, Stack
from recsandbox.experiments.simulation.context import Lab
from recsandbox.recommenders.policy import Request
from recsandbox.support.errors import ConfigError

SPARE_EVIDENCE, TITLE_LENGTH, TOKENS_AN_ITEM = 4, 40, 16


class Task:
    """A request for each user. It rules out their second favourite genre, so what is relevant is
    often not allowed."""

    def __init__(self, lab: Lab, stack: Stack) -> None:
        self.log, self.stack, self.size = lab.split.train, stack, lab.config.session.page_size
        names, count = self.log.catalogue.genre_names, self.size + SPARE_EVIDENCE
        if len(names) < 2:
            raise ConfigError("This study needs genres. Name an item table in data.items.")
        request = Request.outside_sessions(lab.population.users, count, lab.mind.knowledge.log)
        top = lab.fit(lab.config.recommenders[0]).serve(request).items
        shown = lab.present("evidence", top, count)
        chances = shown["p_watch"].fillna(shown["watched"].astype("float32"))
        scores = chances.groupby([shown["user"], shown["slot"]]).mean().unstack().dropna()
        if len(scores) < 4 or scores.shape[1] != count:
            raise ConfigError(
                f"This study needs four users with {count} candidates "
                "each. Check agents.count and session.page_size."
            )
        self.users, self.relevance = scores.index.to_numpy(), scores.to_numpy()
        self.evidence = top[lab.population.users.searchsorted(self.users)]
        favourites = np.argsort(-lab.mind.profiles.genre_counts[self.users], axis=1, kind="stable")
        self.avoid = [names[genre] for genre in favourites[:, 1]]
        self.ids, self.most_tokens = self.log.item_ids.tolist(), TOKENS_AN_ITEM * self.size
        self.titles = [
            " ".join(re.sub(r" \(.*\)$|[;:]", "", title).split())[:TITLE_LENGTH].strip()
            for title in self.log.catalogue.titles
        ]
        self.genres = (
            self.log.catalogue.table["genres"]
            .str.replace(r"[;\s]+", " ", regex=True)
            .str.split("|")
            .tolist()
        )

    def prompt(self, request: int) -> str:
        """A request with its evidence, best first."""
        lines = [
            f"{self.titles[item]}: {', '.join(self.genres[item])}"
            + " (blocked)" * (str(self.ids[item]) in self.stack.blocked)
            for item in self.evidence[request]
        ]
        return "\n".join(
            [f"Request: {self.size}, but no {self.avoid[request]}.", *lines, "Answer:"]
        )

    def lessons(self, requests: np.ndarray, rng: np.random.Generator) -> Iterator[list[str]]:
        """Endless answers of random evidence. They teach the form, and nothing of what to pick."""
        while True:
            request = rng.choice(requests)
            picks = rng.choice(self.evidence[request], self.size, replace=False)
            yield [
                self.prompt(request),
                f" {self._answer([(item, rng.choice(self.genres[item])) for item in picks])}\n",
            ]

    def by_rule(self, request: int) -> str:
        """The answer of a plain filter: the best evidence that the request allows."""

        def is_barred(item: int) -> bool:
            return (
                self.avoid[request] in self.genres[item]
                or str(self.ids[item]) in self.stack.blocked
            )

        return self._answer(
            [
                (item, self.genres[item][0])
                for item in sorted(self.evidence[request], key=is_barred)[: self.size]
            ]
        )

    def cases(self, requests: Sequence[int], answers: Sequence[str]) -> list[Case]:
        """Answers as the judges take them. A title that is no item's stays as it was written."""
        return [
            self._case(request, answer) for request, answer in zip(requests, answers, strict=True)
        ]

    def _answer(self, picks: Sequence[tuple[int, str]]) -> str:
        return "; ".join(
            f"{self.titles[item]} is {genre}".removesuffix(" is ") for item, genre in picks
        )

    def _case(self, request: int, answer: str) -> Case:
        evidence = [self.ids[item] for item in self.evidence[request]]
        known = {self.titles[item]: self.ids[item] for item in self.evidence[request][::-1]}
        items, claims = [], []
        for part in filter(None, map(str.strip, answer.split(";"))):
            title, _, genre = (
                (part, "", "") if part in known or " is " not in part else part.rpartition(" is ")
            )
            items.append(known.get(title, self._by_title.get(title, f"'{title}'")))
            claims += [(items[-1], genre)] * bool(genre)
        relevance = dict(zip(evidence, self.relevance[request].tolist(), strict=True))
        return Case(
            items, self.size, f"Anything but {self.avoid[request]}.", [self.avoid[request]], evidence=evidence,
            claims=claims, text=answer, relevance=[relevance.get(item, 0) for item in items[: self.size]],
        )  # fmt: skip

    @cached_property
    def _by_title(self) -> dict[str, object]:
        return dict(zip(self.titles, self.ids, strict=True))

"""An LLM recommender after SearchLLM: plan the intent, select evidence, and answer from that alone."""

from collections.abc import Sequence
from functools import cache
from typing import Annotated, Any

from pydantic import Field, create_model

from recsandbox.data.log import Log
from recsandbox.llm.client import Client
from recsandbox.llm.prompts import Prompts
from recsandbox.llm.request import Phrase, Question, Reply, Sentences
from recsandbox.llm.schemas import critique_of, wish_reply
from recsandbox.recommenders.adapters.conversational import Answer, Talk
from recsandbox.recommenders.adapters.scores import ScoringPolicy
from recsandbox.recommenders.models.als import ALS
from recsandbox.recommenders.models.critique_reranker import CritiqueReranker
from recsandbox.support.errors import RecsandboxError

SPARE_EVIDENCE = 6
REQUEST_LENGTH = 1200


@cache
def _answer_reply(picks: int, evidence: int) -> type[Reply]:
    pick: Any = create_model(
        "Pick", __base__=Reply, number=Annotated[int, Field(ge=1, le=evidence)], genre=Phrase
    )
    chosen = Annotated[list[pick], Field(min_length=picks, max_length=picks)]
    return create_model("Answer", __base__=Reply, picks=chosen, text=Sentences)


class RetrievalAugmented:
    """The `llm` recommender, on the config's chat model. ALS retrieves its evidence."""

    def __init__(self, llm: Client) -> None:
        self.client, self.prompts = llm, Prompts(llm.settings.prompts)

    def fit(self, log: Log) -> None:
        """Train the retriever."""
        retriever = ALS()
        retriever.fit(log)
        self.catalogue, self.retriever = (
            log.catalogue,
            CritiqueReranker(ScoringPolicy("llm", retriever, log), strength=2),
        )

    def respond(self, talks: Sequence[Talk], k: int) -> list[Answer]:
        """An answer with `k` items for each talk, from two calls: a plan and a choice."""
        genres = tuple(self.catalogue.genre_names)
        plans = self._ask(
            [self._question("plan", wish_reply(genres), talk, genres=genres) for talk in talks]
        )
        evidence = [
            self.retriever.best(
                talk._replace(critiques=(critique_of(plan),)), k + SPARE_EVIDENCE
            ).tolist()
            for talk, plan in zip(talks, plans, strict=True)
        ]
        table, asked = self.catalogue.table, [at for at, rows in enumerate(evidence) if rows]
        lines = (table["title"].str[:80] + "; " + table["genres"].str[:60]).tolist()
        replies = self._ask([
            self._question(
                "answer", _answer_reply(min(k, len(evidence[at])), len(evidence[at])), talks[at],
                intent=plans[at].sentence, evidence=[lines[row] for row in evidence[at]], k=k,
            )
            for at in asked
        ])  # fmt: skip
        answers = [Answer([])] * len(talks)
        for at, reply in zip(asked, replies, strict=True):
            ids = self.catalogue.ids[evidence[at]].tolist()
            claims = {
                ids[pick.number - 1]: pick.genre for pick in reply.picks
            }  # a repeated pick wastes its slot
            answers[at] = Answer(list(claims), reply.text, ids, list(claims.items()))
        return answers

    def _question(self, kind: str, reply: type[Reply], talk: Talk, **values: Any) -> Question:
        said = [
            talk.request[-REQUEST_LENGTH:],
            *(critique.sentence for critique in talk.critiques[-5:]),
        ]
        parts = self.prompts.render(
            kind, noun=self.catalogue.noun, said=list(filter(None, said)), **values
        )
        return Question(
            kind, *parts, reply, (talk.variant,), length=max(2, values.get("k", 0) / 10)
        )

    def _ask(self, questions: list[Question]) -> list[Any]:
        replies = self.client.ask(questions)
        if None in replies:
            self.client.forget_failures()
            raise RecsandboxError(f"its model gave no valid reply. {self.client.advice}")
        return replies

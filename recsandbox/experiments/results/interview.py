"""Putting a question to an agent of a finished run."""

from contextlib import closing
from typing import Any

from recsandbox.experiments.config.loading import Overrides, read_config
from recsandbox.experiments.results import transcript
from recsandbox.experiments.results.result import Result
from recsandbox.experiments.results.transcript import TABLES
from recsandbox.support.errors import ConfigError
from recsandbox.support.secrets import HIDDEN

MOST_MEMORIES = 60


def interview(
    result: Result, user: str, question: str, recommender: str | None, overrides: Overrides
) -> str:
    """The answer of the user's first agent, after its last session with the recommender."""
    stored = result.manifest["config"]
    llm = stored["llm"] | {
        "options": {k: v for k, v in stored["llm"]["options"].items() if HIDDEN not in str(v)}
    }
    config = read_config({"llm": llm, "assumptions": stored["assumptions"]}, overrides)
    if config.llm.base_url and HIDDEN in config.llm.base_url.reveal():
        raise ConfigError(
            "The run folder does not keep all of the model's address. Add --set llm.base_url=ADDRESS."
        )
    session = _session(result, user, recommender)
    same = [
        (key, "==", session[key])
        for key in ("recommender", "condition", "agent_id", "training_seed")
    ]
    tables = {name: result.read(name, same) for name in TABLES}
    titles = result["items"].set_index("item_id")["title"].str[:80]
    shown = tables["impressions"]
    shown["title"] = "an item" if config.llm.mask_titles else shown["item_id"].map(titles)
    impressions, pages, sessions = (tables[name].to_dict("records") for name in TABLES)
    visits = transcript.visits(
        impressions,
        pages,
        sessions,
        stored["agents"]["memory"],
        config.assumptions,
        "exit" in result,
    )
    speaker = f"User {user}, after {session['recommender']}" + " (--recommender picks another)" * (
        recommender is None and result["sessions"]["recommender"].nunique() > 1
    )
    if config.llm.model is None:
        return (
            f"{speaker}: {visits[-1]['interview']}\nThat is a template. To have your own question "
            "answered, name a model: --set llm.model=openai:gpt-4o-mini"
        )
    memories = [memory for visit in visits for memory in visit["memories"]][-MOST_MEMORIES:]
    values = {"memories": memories, "interview": visits[-1]["interview"], "question": question}
    return f"{speaker}: {_ask(config.llm, profile=session.get('profile') or '', **values)}"


def _session(result: Result, user: str, recommender: str | None) -> dict[Any, Any]:
    if "sessions" not in result:
        raise ConfigError(f"No agent browsed in {result.folder}. Name a run that has sessions.")
    sessions = result["sessions"]
    result.check_recommender(recommender)
    theirs = sessions[
        (sessions["user_id"].astype("str") == user)
        & (sessions["recommender"] == (recommender or sessions["recommender"].iloc[0]))
    ]
    if theirs.empty:
        raise ConfigError(
            f"--user: user {user} has no session in this run. sessions.parquet lists those who have one, "
            f"such as {sessions['user_id'].iloc[0]}."
        )
    return theirs.head(1).to_dict("records")[0]


def _ask(settings: Any, **values: Any) -> str:
    from recsandbox.llm.client import Client
    from recsandbox.llm.prompts import Prompts
    from recsandbox.llm.request import FreeAnswer, Question

    parts = Prompts(settings.prompts).render("question", **values)
    with closing(Client(settings)) as client:
        (reply,) = client.ask([Question("question", *parts, FreeAnswer)])
        if reply is None:
            raise client.too_many_failures("The model gave no valid answer")
    return reply.answer

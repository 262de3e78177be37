"""One agent of a finished run: showing its sessions, and putting a question to it."""

from contextlib import closing
from typing import Any

from recsandbox.agents.settings import Assumptions
from recsandbox.experiments.config.loading import Overrides, read_config
from recsandbox.experiments.results import transcript
from recsandbox.experiments.results.result import Result
from recsandbox.experiments.results.transcript import TABLES
from recsandbox.support.errors import ConfigError
from recsandbox.support.secrets import HIDDEN

MOST_MEMORIES = 60


def show(result: Result, user: str, recommender: str | None) -> str:
    """The pages of the user's first agent and what it did, with one recommender or with each."""
    lines = []
    for session in _sessions(result, user, recommender):
        name = session["recommender"] + f" ({session['condition']})" * (
            session["condition"] != "origin"
        )
        for visit in _visits(result, session):
            lines.append(f"\nUser {user} with {name}, visit {visit['round']} on day {visit['day']}")
            for number, page in enumerate(visit["pages"], 1):
                lines.append(f"  Page {number}")
                for title, watched, rating, _, feeling in page:
                    did = (
                        "skipped"
                        if not watched
                        else "watched"
                        if rating is None
                        else f"rated {rating:g}"
                    )
                    lines.append(
                        " ".join(
                            [
                                f"    {did:10}",
                                *title.split(),
                                *f"({feeling})".split() * bool(feeling),
                            ]
                        )
                    )
            lines.append(f"  {' '.join(visit['interview'].split()) or 'The session failed.'}")
    return "\n".join(lines).lstrip()


def interview(
    result: Result, user: str, question: str, recommender: str | None, overrides: Overrides
) -> str:
    """The answer of the user's first agent, after its last session with the recommender."""
    stored = result.manifest["config"]
    llm = stored["llm"] | {
        "options": {k: v for k, v in stored["llm"]["options"].items() if HIDDEN not in str(v)}
    }
    config = read_config({"llm": llm}, overrides)
    if config.llm.base_url and HIDDEN in config.llm.base_url.reveal():
        raise ConfigError(
            "The run folder does not keep all of the model's address. Add --set llm.base_url=ADDRESS."
        )
    session = _sessions(result, user, recommender)[0]
    visits = _visits(result, session, config.llm.mask_titles)
    speaker = f"User {user}, after {session['recommender']}" + " (--recommender picks another)" * (
        recommender is None and result["sessions"]["recommender"].nunique() > 1
    )
    if config.llm.model is None or config.llm.is_local:
        return (
            f"{speaker}: {visits[-1]['interview']}\nThat is a template. To have your own question "
            "answered, name a model: --set llm.model=openai:gpt-4o-mini"
        )
    memories = [memory for visit in visits for memory in visit["memories"]][-MOST_MEMORIES:]
    values = {"memories": memories, "interview": visits[-1]["interview"], "question": question}
    return f"{speaker}: {_ask(config.llm, profile=session.get('profile') or '', **values)}"


def _visits(
    result: Result, session: dict[str, Any], mask_titles: bool = False
) -> list[dict[str, Any]]:
    """All visits of the agent and the trial of this session."""
    same = [
        (key, "==", session[key])
        for key in ("recommender", "condition", "agent_id", "training_seed")
    ]
    tables = {name: result.read(name, same) for name in TABLES}
    titles, shown = result["items"].set_index("item_id")["title"].str[:80], tables["impressions"]
    shown["title"] = "an item" if mask_titles else shown["item_id"].map(titles)
    impressions, pages, sessions = (tables[name].to_dict("records") for name in TABLES)
    stored = result.manifest["config"]
    assumed = Assumptions.parse(stored["assumptions"])
    return transcript.visits(
        impressions, pages, sessions, stored["agents"]["memory"], assumed, "exit" in result
    )


def _sessions(result: Result, user: str, recommender: str | None) -> list[dict[Any, Any]]:
    """A session of the user's first agent in each trial."""
    if "sessions" not in result:
        raise ConfigError(f"No agent browsed in {result.folder}. Name a run that has sessions.")
    sessions = result["sessions"]
    result.check_recommender(recommender)
    theirs = sessions[sessions["user_id"].astype("str") == user]
    theirs = theirs[theirs["recommender"] == recommender] if recommender else theirs
    if theirs.empty:
        raise ConfigError(
            f"--user: user {user} has no session in this run. sessions.parquet lists those who have one, "
            f"such as {sessions['user_id'].iloc[0]}."
        )
    trials = theirs.groupby(["recommender", "condition"], sort=False)["agent_id"]
    return theirs.loc[trials.idxmin()].to_dict("records")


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

import mesa
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from recsandbox.agents.population import Population
from recsandbox.environments import recorder
from recsandbox.environments.checkpoint import InMemory
from recsandbox.environments.job import Job
from recsandbox.environments.model import Simulation
from recsandbox.environments.platform import Platform
from recsandbox.environments.settings import SessionSettings
from recsandbox.recommenders.spec import RecommenderSpec
from tests.worlds import brain_of


@pytest.fixture(scope="module")
def model_of(split):
    policy = RecommenderSpec.parse("als").fit(split.train, 0)

    def model_of(memory="both", rest_days=7, **session):
        brain, users = brain_of(split, {"rest_days": rest_days}, memory=memory), np.arange(160)
        job = Job(Population(160, users, users), brain, SessionSettings(**session))
        return Simulation(job, Platform(policy, brain.mind.knowledge), [range(160)], InMemory())

    return model_of


def table(model, name):
    return pd.concat(
        [tables[name].to_pandas() for tables in model.checkpoints.values()], ignore_index=True
    )


def finished(model):
    model.run_model()
    return table(model, "impressions"), table(model, "sessions")


@given(
    size=st.integers(1, 40), pages=st.integers(1, 8), rounds=st.integers(1, 3), exits=st.booleans()
)
def test_the_rules_of_a_session_hold(model_of, split, size, pages, rounds, exits):
    model = model_of(page_size=size, max_pages=pages, rounds=rounds, early_exit=exits)
    shown, sessions = finished(model)
    assert not shown.duplicated(["agent_id", "round", "item"]).any()
    assert (split.past.find(shown.user.to_numpy(), shown.item.to_numpy()) == -1).all()
    assert not shown.groupby(["agent_id", "item"]).watched.shift(fill_value=False).any()
    assert (shown.rating.notna() == shown.watched).all()
    assert len(sessions) == rounds * 160
    assert sessions.satisfaction.between(1, 10).all()
    assert (sessions.shown.sum(), sessions.watched.sum()) == (len(shown), shown.watched.sum())
    assert (sessions.pages[sessions.ended == recorder.PAGE_LIMIT] == pages).all()
    assert shown.examined.all() or (exits and size > 4)
    assert exits or not (sessions.ended == recorder.LEFT).any()


def test_agents_run_out_of_items(model_of):
    _, sessions = finished(model_of(page_size=100, max_pages=3, early_exit=False))
    assert (sessions.ended == recorder.EXHAUSTED).all()


def test_a_skipped_item_rests_and_then_has_its_full_chance(model_of):
    shown, _ = finished(model_of(rest_days=3, rounds=7, early_exit=False))
    waits = shown.groupby(["agent_id", "item"]).day.diff()
    again = shown[waits.notna()]
    assert waits.min() == 3
    assert len(again) > 5000
    assert again.watched.mean() == pytest.approx(again.p_watch.mean(), rel=0.12)


def test_resting_items_fill_a_list_that_would_run_out_and_get_no_second_chance(model_of):
    shown, sessions = finished(model_of(page_size=20, rounds=2, early_exit=False))
    again = shown[shown.duplicated(["agent_id", "item"])]
    assert (sessions.shown == 100).all()
    assert again.page.min() > 1
    assert again.watched.mean() < 0.25 * again.p_watch.mean()


def test_without_facts_nobody_is_bored_and_without_feelings_only_the_last_page_counts(model_of):
    def felt(memory):
        model = model_of(memory)
        return finished(model)[1], table(model, "pages")

    assert (felt("both")[1].query("page > 1").boredom > 0).mean() > 0.95
    assert (felt("emotional")[1].boredom == 0).all()
    sessions, pages = felt("factual")
    last = pages.groupby("agent_id").satisfaction.last().to_numpy()
    np.testing.assert_allclose(sessions.satisfaction, 1 + 9 * last, atol=0.5001)


def test_memory_carries_over_to_the_next_round(model_of):
    model = model_of(rounds=2, early_exit=False)
    model.run_model()
    first_pages = table(model, "pages").query("page == 1")
    boredom = first_pages.groupby("round").boredom.mean()
    assert boredom[1] == 0 < boredom[2]
    assert sum("Looking back" in memory for memory in model.agents[0].memories) == 2


def test_mesas_own_tools_work(model_of):
    model = model_of(rounds=3)
    collector = mesa.DataCollector(
        {"watches": lambda m: m.today("sessions").watched.sum()}, {"visits": "visits"}
    )
    while model.running:
        model.step()
        collector.collect(model)
    watches = table(model, "sessions").groupby("day").watched.sum()
    assert collector.get_model_vars_dataframe()["watches"].tolist() == watches.tolist()
    assert collector.get_agent_vars_dataframe()["visits"].value_counts().to_dict() == {
        1: 160,
        2: 160,
        3: 160,
    }

import mesa
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from recsandbox.environments import recorder
from recsandbox.environments.model import BrowsingModel
from recsandbox.recommenders.spec import RecommenderSpec
from tests.worlds import brain_of, sessions_of


@pytest.fixture(scope="module")
def model_of(split):
    policy = RecommenderSpec.parse("als").fit(split.train, 0)

    def model_of(memory="both", **session):
        brain = brain_of(split, memory=memory)
        return BrowsingModel(sessions_of(brain, **session), policy)

    return model_of


def finished(model):
    model.run_model()
    return [recorder.table(model.history[name]).to_pandas() for name in ("impressions", "sessions")]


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


def test_a_skipped_item_may_return_but_gets_no_second_lottery_ticket(model_of):
    shown, _ = finished(model_of(rounds=2, early_exit=False))
    again = shown[shown.duplicated(["agent_id", "item"])]
    assert len(again) > 1000
    assert again.watched.mean() < 0.1 * again.p_watch.mean()


def test_without_facts_nobody_is_bored_and_without_feelings_only_the_last_page_counts(model_of):
    def felt(memory):
        model = model_of(memory)
        return finished(model)[1], recorder.table(model.history["pages"]).to_pandas()

    assert (felt("both")[1].query("page > 1").boredom > 0).mean() > 0.95
    assert (felt("emotional")[1].boredom == 0).all()
    sessions, pages = felt("factual")
    last = pages.groupby("agent_id").satisfaction.last().to_numpy()
    np.testing.assert_allclose(sessions.satisfaction, 1 + 9 * last, atol=0.5001)


def test_memory_carries_over_to_the_next_round(model_of):
    model = model_of(rounds=2, early_exit=False)
    model.run_model()
    first_pages = recorder.table(model.history["pages"]).to_pandas().query("page == 1")
    boredom = first_pages.groupby("round").boredom.mean()
    assert boredom[1] == 0 < boredom[2]
    assert sum("Looking back" in memory for memory in model.agents[0].memories) == 2


def test_mesas_own_tools_work(model_of):
    model = model_of()
    collector = mesa.DataCollector(
        {"browsing": lambda m: len(m.agents.select(lambda agent: agent.browsing))},
        {"pages": "pages"},
    )
    while model.running:
        model.step()
        collector.collect(model)
    browsing = collector.get_model_vars_dataframe()["browsing"]
    assert browsing.is_monotonic_decreasing
    assert browsing.iloc[0] > browsing.iloc[-1] == 0
    assert collector.get_agent_vars_dataframe()["pages"].max() == 5

import numpy as np

from recsandbox.agents.settings import Assumptions
from recsandbox.memory.store import Memory

TITLES = ["Alien", "Aliens", "Amélie"]
VECTORS = np.array([[1, 0], [0.8, 0.6], [0, 1]], np.float32)
FIRST, BOTH = np.array([0]), np.array([0, 1])


def remembering(kinds="both", capacity=10):
    memory = Memory(2, capacity, VECTORS, kinds, Assumptions().retention)
    memory.start_round(BOTH)
    return memory


def see(memory, item, watched=True, satisfaction=0.9, rows=FIRST):
    page = np.array([[item]], np.int32), np.array([[watched]]), np.array([[4.0]])
    memory.write(rows, *page, np.array([[satisfaction, 0.0, 0.6]]))


def strengths(memory, item, rows=FIRST):
    return memory.retrieve(rows, np.full((len(rows), 1), item, np.int32))[:, 0]


def sentences(memory):
    return [memory.sentence(0, place, TITLES) for place in memory.held(0)]


def test_records_read_as_sentences_and_a_reflection_sums_up_the_round():
    memory = remembering()
    see(memory, 0)
    see(memory, 2, watched=False, satisfaction=0.2)
    memory.reflect(FIRST, ["Uneven."])
    assert sentences(memory) == [
        "I watched Alien and gave it 4.",
        "After page 1 I felt delighted and tired.",
        "I skipped Amélie.",
        "After page 2 I felt let down and tired.",
        "Looking back, visit 1 left me pleased and tired. Uneven.",
    ]


def test_retrieval_weighs_relevance_recency_and_importance():
    memory = remembering("factual")
    see(memory, 0)
    np.testing.assert_allclose([strengths(memory, item)[0, 0] for item in range(3)], [1, 0.8, 0])
    see(memory, 0, watched=False)
    np.testing.assert_allclose(strengths(memory, 0)[0], [0.8, 0.7])


def test_an_agent_retrieves_only_its_own_records():
    memory = remembering()
    see(memory, 0)
    mine, theirs = strengths(memory, 0, BOTH)
    assert mine.all()
    assert not theirs.any()


def test_a_full_memory_forgets_its_oldest_record():
    memory = remembering("factual", capacity=2)
    for item in range(3):
        see(memory, item, watched=False)
    assert sentences(memory) == ["I skipped Aliens.", "I skipped Amélie."]


def test_the_index_drops_forgotten_records_and_keeps_the_rest():
    brief, long = remembering(capacity=4), remembering(capacity=400)
    for step in range(100):
        for memory in (brief, long):
            see(memory, step % 3, rows=FIRST)
    assert brief.index.ntotal <= 2 * (3 + 2 * 4) < long.index.ntotal
    np.testing.assert_array_equal(
        strengths(brief, 1)[0, brief.held(0)], strengths(long, 1)[0, long.held(0)[-4:]]
    )

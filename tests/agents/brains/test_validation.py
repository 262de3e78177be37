import numpy as np
import pytest

import recsandbox


@pytest.mark.parametrize(
    ("field", "value", "message"),
    [
        (
            "watched",
            lambda page: np.full(page.items.shape, 0.3),
            "`watched` values other than True and False",
        ),
        (
            "watched",
            lambda page: page.items >= 0,
            "nan for the rating of a watched item. Keep it from 1 to 5",
        ),
        ("emotions", lambda page: np.full((len(page.items), 3), 8), "gave 8 for emotions"),
        ("leaves", lambda page: page.items < 0, r"`leaves` the shape \(160, 4\)"),
        ("leave", lambda page: True, "AttributeError.*'leave'.*test_validation.py, line"),
    ],
)
def test_a_slip_in_ones_own_brain_is_named(run, field, value, message):
    class Mine(recsandbox.Brain):
        def react(self, page, memory, max_pages):
            did = recsandbox.Reaction.blank(page)
            setattr(did, field, value(page))
            return did

    with pytest.raises(recsandbox.RecsandboxError, match=f"The brain Mine .*{message}"):
        run(agents={"brain": Mine})


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (lambda: None, "returned no Findings"),
        (lambda: recsandbox.Table(name="t", columns=["a"], rows=[[1, 2]]), "needs 1 cells"),
    ],
)
def test_a_slip_in_ones_own_study_is_named(run, body, message):
    class Mine(recsandbox.Study):
        def conduct(self, lab):
            return body()

    with pytest.raises(recsandbox.RecsandboxError, match=f"The study Mine .*{message}"):
        run(study=Mine)

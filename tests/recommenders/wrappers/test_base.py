import inspect

from recsandbox.recommenders.policy import Policy
from recsandbox.recommenders.wrappers.base import PolicyWrapper


def test_a_wrapper_forwards_every_method_of_a_policy():
    methods = {
        name
        for name, member in vars(Policy).items()
        if inspect.isfunction(member) and name[0] != "_"
    }
    assert len(methods) >= 4
    assert methods <= set(vars(PolicyWrapper))

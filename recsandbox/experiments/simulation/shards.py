"""A shard that is simulated apart from the others, with its tables in memory."""

from recsandbox.environments.checkpoint import InMemory
from recsandbox.environments.job import Job
from recsandbox.environments.model import Simulation
from recsandbox.environments.platform import Platform
from recsandbox.environments.recorder import Tables
from recsandbox.recommenders.policy import Policy


def simulate_alone(job: Job, policy: Policy, shard: range) -> list[Tables]:
    """One shard's tables for each day of a job that has no retraining."""
    stored = InMemory()
    Simulation(job, Platform(policy, job.brain.mind.knowledge), [shard], stored).run_model()
    return list(stored.values())

"""What is dear to make and so shared within a run: splits, brains, fitted models and LLM clients.

Each is kept under a key of all the settings that it is made from, so nothing needs invalidating.
"""

import inspect
import json
from collections.abc import Callable
from contextlib import nullcontext, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from recsandbox.agents.brains import brain_class
from recsandbox.agents.brains.base import AgentContext, Brain
from recsandbox.agents.brains.validation import CheckedBrain
from recsandbox.agents.population import Population, held_out_users
from recsandbox.agents.response.model import ResponseModel
from recsandbox.agents.returns.anchoring import Anchored
from recsandbox.data.loading import load
from recsandbox.data.log import Log
from recsandbox.data.split import Split
from recsandbox.experiments.config.schema import Config
from recsandbox.experiments.simulation.executors import Executor
from recsandbox.recommenders.spec import RecommenderSpec
from recsandbox.support import plugins, progress
from recsandbox.support.errors import ConfigError, RecommenderError
from recsandbox.support.secrets import revealed
from recsandbox.support.settings import Settings
from recsandbox.support.storage import digest

if TYPE_CHECKING:
    from recsandbox.llm.client import Client

KEPT = {"context": 2, "responses": 2, "brain": 2, "population": 2}
"""How many are kept of what a long sweep would otherwise pile up."""


class RunResources:
    """Makes each thing that a config needs on first use, and hands it to any config that needs the same."""

    def __init__(self, config: Config) -> None:
        self.executor = Executor(config.execution)
        self.seconds: dict[str, float] = {}
        self.ledger: Path | str = ":memory:"
        self.clients: dict[str, Client] = {}
        self.dry_run: Client | None = None
        """Answers in place of every model, when only the cost is wanted."""
        self._made: dict[str, dict[str, Any]] = {}
        self._training: dict[str, Callable[[], Any] | None] = {}
        self._models: dict[str, Any] = {}

    def split(self, config: Config) -> Split:
        """The config's data, read and split."""
        make = partial(load, config.data, config.seed)
        return self._shared("split", (config.data, config.seed), make, "Reading the data")

    def context(self, config: Config) -> AgentContext:
        """All that the config's agents may know."""

        def make() -> AgentContext:
            knowledge, llm = (
                self.split(config).knowledge(config.agents.knows),
                partial(self.llm, config),
            )
            return AgentContext(
                knowledge, config.agents, config.assumptions, config.seed, config.llm, llm
            )

        return self._shared("context", _agents_key(config), make)

    def responses(self, config: Config) -> ResponseModel | None:
        """The model of how the config's users respond to what they are shown, if its data can teach one."""
        context = self.context(config)
        stage = "Learning from the impressions" * context.sees_impressions
        return self._shared("responses", _agents_key(config), lambda: context.responses, stage)

    def brain(self, config: Config) -> Brain:
        """The config's brain, fitted. A user's own has its answers checked."""
        kind, context = brain_class(config.agents.brain), self.context(config)

        def make() -> Brain:
            brain = kind(context) if plugins.is_ours(kind) else CheckedBrain(kind, context)
            _ = brain.item_vectors
            return brain

        return self._shared("brain", _agents_key(config), make, "Building the agents")

    def returns(self, config: Config, make: Callable[[], Anchored]) -> Anchored:
        """The config's return model, which `make` anchors to its baseline."""
        key = _agents_key(config), config.session, config.days, config.baseline, config.recommenders
        return self._shared("returns", key, make)

    def unlisted(self, config: Config) -> dict[str, np.ndarray]:
        """For each rankings file that misses some users, their rows."""
        found, train = {}, self.split(config).train
        for spec in config.recommenders:
            with suppress(RecommenderError):  # its trial reports that, and spares the others
                key = config.data, config.seed, spec
                found[spec.name] = self._shared(
                    "unlisted", key, partial(spec.unlisted_users, train)
                )
        return {name: users for name, users in found.items() if len(users)}

    def population(self, config: Config) -> Population:
        """Agents for the users that every recommender can serve, so that all meet the same ones."""

        def make() -> Population:
            ids, unlisted = self.split(config).train.user_ids, self.unlisted(config)
            eligible = held_out_users(ids, config.seed, config.agents.hold_out or 1)
            if not eligible.any():
                raise ConfigError("agents.hold_out holds out none of these users. Raise it.")
            for users in unlisted.values():
                eligible[users] = False
            if not eligible.any():
                files = " and in ".join(unlisted)
                raise ConfigError(
                    f"No user to simulate has a list in {files}. List the same users in each."
                )
            return Population.of(config.agents.count, ids, config.seed, eligible)

        return self._shared("population", (_agents_key(config), config.recommenders), make)

    def llm(self, config: Config) -> "Client":
        """One client for each model, and one budget, so that the caps are the whole run's."""
        from recsandbox.llm.client import Client

        if self.dry_run:
            return self.dry_run
        if (key := _key(config.llm)) not in self.clients:
            budget = next((client.budget for client in self.clients.values()), self.ledger)
            self.clients[key] = Client(config.llm, budget)
        return self.clients[key]

    def answered_by(self, dry_run: "Client") -> "RunResources":
        """These resources, with `dry_run` in place of every model and so with new brains."""
        self.dry_run, self._made["brain"], self._made["returns"], self._models = dry_run, {}, {}, {}
        return self

    def train_ahead(self, config: Config, spec: RecommenderSpec, replicate: int) -> None:
        """Start the training now, if it can run beside other work."""
        log = self.split(config).train
        if (
            key := _model_key(spec, log, config.seed, replicate)
        ) not in self._training | self._models:
            self._training[key] = self.executor.start_training(spec, log, config.seed, replicate)
            if self._training[key] and not replicate:
                progress.console.print(f"{'':10}Training {spec.name} meanwhile", style="dim")

    def model(
        self, config: Config, spec: RecommenderSpec, replicate: int, log: Log, keep: bool
    ) -> Any:
        """A model fitted on `log`. With `keep`, one that does not learn from pages is shared later."""
        if (key := _model_key(spec, log, config.seed, replicate)) in self._models:
            return self._models[key]
        here = partial(spec.trained, log, config.seed, replicate, partial(self.llm, config))
        with progress.stage(f"Training {spec.name}", self.seconds):
            model = (self._training.pop(key, None) or here)()
        if keep and inspect.isclass(spec.target) and not hasattr(model, "observe"):
            self._models[key] = model
        return model

    def close(self) -> None:
        """Close the clients' files and leave the cluster."""
        for client in self.clients.values():
            client.close()
        self.executor.close()

    def _shared(self, kind: str, settings: Any, make: Callable[[], Any], stage: str = "") -> Any:
        made, key = self._made.setdefault(kind, {}), _key(settings)
        if key not in made:
            with progress.stage(stage, self.seconds) if stage else nullcontext():
                made[key] = settings, make()  # holding the settings keeps their objects' ids in use
        made[key] = made.pop(key)
        if len(made) > KEPT.get(kind, len(made)):
            del made[next(iter(made))]
        return made[key][1]


def method_key(spec: RecommenderSpec) -> str:
    """The same for two entries that differ at most in name and seed; empty for one that takes no seed."""
    apart = {key: value for key, value in spec if key not in ("name", "seed", "random_state")}
    return _key(revealed(apart)) if spec.takes_seed else ""


def _agents_key(config: Config) -> tuple[Any, ...]:
    return config.data, config.seed, config.agents, config.assumptions, config.llm


def _model_key(spec: RecommenderSpec, log: Log, seed: int, replicate: int) -> str:
    return _key([spec.target, spec.arguments, log.digest, log.liked_above, seed, replicate])


def _key(settings: Any) -> str:
    """Two objects may print alike, so each goes by its identity."""

    def plain(value: Any) -> Any:
        return revealed(dict(value)) if isinstance(value, Settings) else id(value)

    return digest(json.dumps(settings, default=plain, skipkeys=True))

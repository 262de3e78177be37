"""One entry of a config's `recommenders` list, and how it becomes a fitted policy."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
from pydantic import ConfigDict, Field, model_validator

from recsandbox.data.log import Log
from recsandbox.recommenders.adapters import python
from recsandbox.recommenders.adapters.base import ModelPolicy
from recsandbox.recommenders.adapters.conversational import ConversationalPolicy
from recsandbox.recommenders.adapters.lists import ListPolicy
from recsandbox.recommenders.adapters.native import RequestPolicy
from recsandbox.recommenders.adapters.scores import ScoringPolicy
from recsandbox.recommenders.policy import Policy
from recsandbox.recommenders.validation import calling, recommender_error
from recsandbox.recommenders.wrappers.critiquing import Listen
from recsandbox.recommenders.wrappers.epsilon_greedy import Explore
from recsandbox.recommenders.wrappers.reranking import Diversify
from recsandbox.support import fingerprints, plugins
from recsandbox.support.errors import ConfigError, RecommenderError, RecsandboxError, suggest
from recsandbox.support.secrets import concealed, revealed
from recsandbox.support.settings import Settings
from recsandbox.support.threads import one_blas_thread

BUILT_IN = {
    "random": "recsandbox.recommenders.models.baselines:Random",
    "popular": "recsandbox.recommenders.models.baselines:Popular",
    "buy_again": "recsandbox.recommenders.models.baselines:BuyAgain",
    "mf": "recsandbox.recommenders.models.bpr:MF",
    "als": "recsandbox.recommenders.models.als:ALS",
    "multvae": "recsandbox.recommenders.models.multvae:MultVAE",
    "lightgcn": "recsandbox.recommenders.models.bpr:LightGCN",
    "itemknn": "recsandbox.recommenders.models.item_knn:ItemKNN",
    "adaptive": "recsandbox.recommenders.models.online_als:Adaptive",
    "sequential": "recsandbox.recommenders.models.sequential:Sequential",
    "llm": "recsandbox.recommenders.models.llm_rag:RetrievalAugmented",
    "http": "recsandbox.recommenders.adapters.http:Service",
    "rankings": "recsandbox.recommenders.adapters.precomputed:Rankings",
}
ADAPTERS: dict[str, type[ModelPolicy]] = {
    "respond": ConversationalPolicy,
    "score": ScoringPolicy,
    "recommend_many": ListPolicy,
    "recommend": ListPolicy,
    "answer_request": RequestPolicy,
}
"""The adapter for each method that a model may have. The first that it has is used."""


class RecommenderSpec(Settings):
    """A name alone, or these keys. Any other key is an argument of the recommender."""

    model_config = ConfigDict(extra="allow")

    name: str
    """What the tables call it. By default, what it uses."""
    use: Any
    """A built-in, `file.py:Class`, `module:Class` or an entry point; from Python, the thing itself."""

    diversify: Annotated[float, Field(ge=0, le=1)] = 0
    """Re-rank for a spread of genres, from 0 (not at all) to 1."""
    explore: Annotated[float, Field(ge=0, le=1)] = 0
    """The share of slots to fill at random. Impressions then carry a propensity."""

    listen: Annotated[float, Field(ge=0, le=10)] | None = None
    """Obey agents' critiques, by re-ranking with this strength. 1 is usual."""

    @model_validator(mode="before")
    @classmethod
    def _short_forms(cls, given: Any) -> Any:
        given = dict(given) if isinstance(given, dict) else {"use": given}
        use = given.setdefault("use", given.get("name"))
        if use is None or isinstance(use, int | float | list):
            raise ValueError("say what to use, as in `mf` or {name: mine, use: 'file.py:Class'}.")
        label = use if isinstance(use, str) else getattr(use, "__name__", type(use).__name__)
        arguments = {
            key: concealed(str(key), value)
            for key, value in given.items()
            if key not in cls.model_fields
        }
        return given | arguments | {"name": str(given.get("name", label.rpartition(":")[2]))}

    @property
    def arguments(self) -> dict[str, Any]:
        """The entry's other keys, with their secrets revealed."""
        return revealed(self.model_extra or {})

    @property
    def target(self) -> Any:
        """The class, function or object that `use` names."""
        return plugins.find(self.use, "recommenders", BUILT_IN)

    @property
    def takes_seed(self) -> bool:
        """Whether its constructor takes a seed."""
        target = self.target
        return self._is_factory(target) and self._seed_argument(target) is not None

    @staticmethod
    def _is_factory(target: Any) -> bool:
        return inspect.isclass(target) or (
            inspect.isfunction(target) and not python.is_recommend_function(target)
        )

    @staticmethod
    def _seed_argument(target: Any) -> str | None:
        accepted = inspect.signature(target).parameters
        return next((name for name in ("seed", "random_state") if name in accepted), None)

    @property
    def converses(self) -> bool:
        """Whether it has a `respond` method."""
        return hasattr(self.target, "respond")

    @property
    def listens(self) -> bool:
        """Whether it takes critiques, by itself or through `listen`."""
        return self.listen is not None or self.converses

    @property
    def adapts(self) -> bool:
        """Whether, as far as its class shows, its pages depend on what an agent watched on earlier ones."""
        methods = (getattr(self.target, verb, self.target) for verb in ADAPTERS)
        asks = any(
            "recent" in inspect.signature(method).parameters
            for method in methods
            if inspect.isfunction(method) or inspect.ismethod(method)
        )
        return asks or any(hasattr(self.target, verb) for verb in ("observe", "answer_request"))

    @property
    def is_trained(self) -> bool:
        """Whether a longer log may change it."""
        if self.use == "http":
            return bool(self.arguments.get("send_train"))
        target = self.target
        return self.use not in ("random", "rankings") and (
            self._is_factory(target) or hasattr(target, "fit")
        )

    @property
    def sees_only_train(self) -> bool:
        """Whether it is certain to have learned from nothing else: our own code, with no file."""
        return not self.is_users_code and self.use != "rankings"

    def unlisted_users(self, log: Log) -> np.ndarray:
        """The rows of the users that a rankings file has no list for."""
        if self.use != "rankings":
            return np.arange(0)
        model = self.build(seed=0)
        with calling(self.name, "fit"):
            return np.flatnonzero(~model.listed_users(log))

    def with_critiques(self) -> Self:
        """This entry with `listen` on."""
        return self.model_copy(update={"listen": self.listen or 1.0})

    def unwrapped(self) -> Self:
        """This entry without `diversify` and `explore`."""
        return self.model_copy(update={"diversify": 0, "explore": 0})

    def without_critiques(self) -> Self:
        """This entry with `listen` off."""
        return self.model_copy(update={"listen": None})

    @property
    def is_users_code(self) -> bool:
        """Whether it may read anything, so that we cannot know when its results change."""
        return not isinstance(self.use, str) or self.use not in BUILT_IN or self.use == "http"

    def fingerprint(self) -> str:
        """A hash of its code and files, on which stored shards depend. An object's is always new."""
        if isinstance(self.use, str) and self.use in BUILT_IN and self.use != "llm":
            self.build(seed=0)  # cheap, and a wrong option is then refused before any work
        if not isinstance(self.use, str) or getattr(self.target, "live", False):
            return fingerprints.of_object()
        return fingerprints.of_plugin(self.target, self.arguments)

    def build(self, seed: int, replicate: int = 0, llm: Callable[[], Any] | None = None) -> Any:
        """An unfitted model. Each replicate trains from another seed."""
        target, arguments = self.target, self.arguments
        if not self._is_factory(target):
            if not any(hasattr(target, verb) for verb in ADAPTERS) and callable(target):
                return python.from_function(target, arguments)
            if arguments:
                raise ConfigError(
                    f"Recommender '{self.name}' is already made, so it takes no "
                    f"'{next(iter(arguments))}'."
                )
            return python.adapted(target)
        if key := self._seed_argument(target):
            first = arguments.get(key, seed)
            if type(first) is not int or not 0 <= first < 2**31:
                raise ConfigError(
                    f"Recommender '{self.name}': {key} must be a whole number from 0."
                )
            arguments[key] = first + 1009 * replicate
        if llm and "llm" in inspect.signature(target).parameters and "llm" not in arguments:
            arguments["llm"] = llm()
        try:
            with one_blas_thread():  # implicit warns of any other setting
                return python.adapted(target(**arguments))
        except RecsandboxError as error:
            detail = str(error).removeprefix("config: ")
            raise type(error)(f"Recommender '{self.name}': {detail}") from None
        except Exception as error:
            accepted = list(inspect.signature(target).parameters)
            unknown = [key for key in arguments if key not in accepted]
            hint = f" {suggest(unknown[0], accepted)}" if unknown and accepted else ""
            raise RecommenderError(
                f"Recommender '{self.name}' could not be made: {plugins.describe_user_error(error)}.{hint}"
            ) from error

    @property
    def is_serializable(self) -> bool:
        """Whether another machine could train it: it needs no file of this one, and no LLM."""
        files = any(
            isinstance(value, str) and len(value) < 250 and Path(value).exists()
            for value in self.arguments.values()
        )
        return (
            inspect.isclass(self.target)
            and not files
            and "llm" not in inspect.signature(self.target).parameters
        )

    def trains_slowly(self, log: Log, seed: int, replicate: int) -> bool:
        """Whether it is a built-in that would keep one core busy for seconds."""
        if self.is_users_code or not hasattr(self.target, "trains_slowly"):
            return False
        return self.build(seed, replicate).trains_slowly(log)

    def trained(
        self, log: Log, seed: int, replicate: int = 0, llm: Callable[[], Any] | None = None
    ) -> Any:
        """The model, built and fitted on `log`."""
        model = self.build(seed, replicate, llm)
        if not any(hasattr(model, verb) for verb in ADAPTERS):
            raise recommender_error(
                self.name, "has no recommend(user_id, k, exclude) method. Add one."
            )
        if hasattr(model, "fit"):
            with calling(self.name, "fit"):
                model.fit(log.copy())  # which it is free to change
        return model

    def policy(self, model: Any, log: Log, seed: int) -> Policy:
        """A model that was fitted on `log` as a policy, inside the wrappers that this entry asks for."""
        if hasattr(model, "answer_request") and not model.suits(log, seed):
            raise recommender_error(
                self.name,
                "was trained under other data or another seed. Run it with its environment's.",
            )
        adapter = next(kind for verb, kind in ADAPTERS.items() if hasattr(model, verb))
        policy: Policy = adapter(self.name, model, log)
        if self.listen is not None and not policy.capabilities.listens:
            policy = Listen(policy, self.listen)
        return self.wrapped(policy, seed)

    def fit(
        self, log: Log, seed: int, replicate: int = 0, llm: Callable[[], Any] | None = None
    ) -> Policy:
        """The model, fitted on `log`, as a policy."""
        return self.policy(self.trained(log, seed, replicate, llm), log, seed)

    def wrapped(self, policy: Policy, seed: int) -> Policy:
        """A policy inside this entry's `diversify` and `explore`."""
        policy = Diversify(policy, self.diversify) if self.diversify else policy
        return Explore(policy, self.explore, seed) if self.explore else policy

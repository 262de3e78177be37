"""The adapter for a model of ours that answers a whole `Request`, such as a policy from Gymnasium."""

from typing import Any

from recsandbox.data.log import Log
from recsandbox.recommenders.adapters.base import ModelPolicy
from recsandbox.recommenders.policy import Request, Slate
from recsandbox.recommenders.validation import calling


class RequestPolicy(ModelPolicy):
    """Shows each agent the rows of the catalogue that the model gives."""

    def __init__(self, name: str, model: Any, log: Log) -> None:
        super().__init__(name, model, log)
        self.capabilities = self.capabilities._replace(follows=True)

    def serve(self, request: Request) -> Slate:
        """The model's pages."""
        with calling(self.name, "choosing an action"):
            return Slate(self.model.answer_request(request))

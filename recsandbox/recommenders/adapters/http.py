"""A live recommender behind HTTP. The protocol is in docs/recommenders.md."""

import json
import os
from collections.abc import Sequence
from typing import Annotated, Any

import pandas as pd
import requests
from pydantic import BeforeValidator, PositiveFloat

from recsandbox.data.log import Log
from recsandbox.recommenders.policy import Day
from recsandbox.support.deadline import within
from recsandbox.support.errors import ConfigError, RecsandboxError
from recsandbox.support.secrets import Secret, Url
from recsandbox.support.settings import Settings


class Service:
    """The `http` recommender, which posts each request to a URL."""

    class Options(Settings):
        url: Annotated[Url, BeforeValidator(Url.of_web)]
        """Where requests are posted."""
        timeout: PositiveFloat = 30
        """Seconds to wait for one answer."""
        send_train: bool = False
        """Post the train rows first, for a service that fits itself."""
        send_feedback: bool = False
        """Post what agents did after each page."""
        send_days: bool = False
        """Post each day's number, time and available items."""
        token_variable: str | None = None
        """The environment variable that holds a bearer token."""

    live = True
    """It may have changed since the last run, so its stored results are never reused."""

    def __init__(self, **options: Any) -> None:
        self.options, self.link = self.Options.parse(options), requests.Session()
        if variable := self.options.token_variable:
            if not os.environ.get(variable):
                raise ConfigError("token_variable names a variable that is not set. Set it.")
            self.token = Secret(os.environ[variable].strip())
            self.link.headers["Authorization"] = f"Bearer {self.token.reveal()}"
        if self.options.send_feedback:
            self.observe = lambda feedback: self._post("feedback", rows=_records(feedback))

    def fit(self, log: Log) -> None:
        """Post the train rows, if the service wants them."""
        if self.options.send_train:
            tables = {"interactions": log.interactions, "items": log.items}
            tables |= {"events": log.events} if log.sources else {}
            self._post("fit", **{name: _records(table) for name, table in tables.items()})

    def start_day(self, day: Day) -> None:
        """Post the day, if the service wants it."""
        if self.options.send_days:
            time = None if pd.isna(day.time) else day.time
            self._post("day", number=day.number, time=time, available=day.available.tolist())

    def recommend_many(self, user_ids: Sequence[Any], k: int, excludes: Sequence[set[Any]]) -> Any:
        """The service's list of `k` ids for each user."""
        users = [
            {"user_id": u, "exclude": sorted(e)} for u, e in zip(user_ids, excludes, strict=True)
        ]
        try:
            return self._post("recommend", k=k, users=users).json()["pages"]
        except (ValueError, KeyError, TypeError):
            raise RecsandboxError(
                'the answer is not JSON of the form {"pages": [[...], ...]}.'
            ) from None

    def _post(self, action: str, **body: Any) -> requests.Response:
        # The library's own messages are not quoted: they hold the URL, which may hold a secret.
        try:
            url, seconds = self.options.url.reveal(), self.options.timeout
            answer = within(
                seconds,
                lambda: self.link.post(url, json={"action": action} | body, timeout=seconds),
            )
        except (requests.Timeout, TimeoutError):
            raise RecsandboxError(
                f"no answer within {self.options.timeout:g} s. Raise its timeout."
            ) from None
        except requests.RequestException:
            raise RecsandboxError(
                "the service cannot be reached. Check its url, and that it runs."
            ) from None
        if not answer.ok:
            raise RecsandboxError(f"the service answered HTTP {answer.status_code}. See its log.")
        return answer


def _records(table: pd.DataFrame) -> Any:
    return json.loads(table.to_json(orient="records", date_format="iso"))

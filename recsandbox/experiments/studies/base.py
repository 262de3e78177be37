"""The interface of a study."""

from abc import abstractmethod
from pathlib import Path
from typing import Any, ClassVar

from recsandbox.experiments.config.schema import Config
from recsandbox.experiments.results.findings import Findings
from recsandbox.experiments.results.run_folder import RunFolder
from recsandbox.experiments.simulation.context import Lab
from recsandbox.support.settings import Settings


class Study(Settings):
    """The base class of a study. Its fields are its section of the config, and `conduct` runs it."""

    follows_timeline: ClassVar[bool] = True
    """If not, it is about a single visit, and runs as if the config had no `timeline`."""

    def inputs(self) -> list[Path]:
        """Files and folders that it reads. A run with other contents there is another run."""
        return []

    def users_code(self, config: Config) -> list[Any]:
        """The functions of the user's own that it calls. Their finished results are not reused."""
        return []

    def amend(self, config: Config, folder: RunFolder) -> None:
        """Add to the finished run in `folder`, whether it was just made or is reused."""

    @abstractmethod
    def conduct(self, lab: Lab) -> Findings:
        """Run trials through `lab`, and return what they show."""

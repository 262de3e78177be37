"""Progress on standard error: a live bar in a terminal, and plain lines elsewhere."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn
from rich.text import Text

from recsandbox.support.text import printable


class _Console(Console):
    def render_str(self, text: str, **options: Any) -> Text:
        return super().render_str(printable(text), **options)


console = _Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)

_SECONDS_BETWEEN_LINES = 10
_stages: list["_Stage"] = []


class _Stage:
    def __init__(self, label: str, bar: Progress) -> None:
        self.label, self.bar = printable(label), bar
        self.task = bar.add_task(self.label, total=None)
        self.started = self.last_line = time.perf_counter()


@contextmanager
def stage(label: str, seconds: dict[str, float] | None = None) -> Iterator[None]:
    """Show that `label` is under way, and add the time that it took to `seconds`."""
    columns = SpinnerColumn(), TextColumn("{task.description}", markup=False), BarColumn()
    live = console.is_terminal and not _stages
    bar = Progress(*columns, TimeElapsedColumn(), console=console, transient=True, disable=not live)
    current = _Stage(label, bar)
    _stages.append(current)
    try:
        if live:
            bar.start()
        yield
    finally:
        _stages.pop()
        if live:
            bar.stop()
        took = time.perf_counter() - current.started
        if seconds is not None:
            seconds[label] = round(seconds.get(label, 0) + took, 3)
    if not _stages and (took >= 0.05 or label.startswith("Browsing")):
        console.print(f"{took:6.1f} s  {label}", style="dim")


def report(done: int, total: int | None = None, unit: str = "") -> None:
    """Tell the outermost stage, if there is one, how far the work has come."""
    if not _stages:
        return
    current = _stages[0]
    text = f"{current.label}: {done:,}{f' of {total:,}' if total else ''} {unit}"
    current.bar.update(current.task, completed=done, total=total, description=text)
    if not console.is_terminal and time.perf_counter() - current.last_line > _SECONDS_BETWEEN_LINES:
        current.last_line = time.perf_counter()
        console.print(f"{'':10}{text}")

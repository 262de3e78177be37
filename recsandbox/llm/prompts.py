"""Prompt templates: files that a user can replace, each a system part and a user part."""

import json
from pathlib import Path
from typing import Any

import jinja2
from jinja2.sandbox import SandboxedEnvironment

from recsandbox.support.errors import ConfigError, one_line, suggest

BUILT_IN = Path(__file__).with_name("templates")


class _Missing(jinja2.StrictUndefined):
    """A template may test for a value that it is not given, but may not print one."""

    __bool__ = jinja2.Undefined.__bool__  # type: ignore[assignment]


class Prompts:
    """The built-in templates, with those in the folder `replacements` taking their place."""

    def __init__(self, replacements: str | None) -> None:
        folders = [BUILT_IN]
        if replacements:
            own = sorted(Path(replacements).glob("*.jinja"))
            if not own:
                raise ConfigError(
                    f"llm.prompts: {replacements} has no .jinja file. Copy some from {BUILT_IN}."
                )
            names = [file.name for file in BUILT_IN.iterdir()]
            for file in own:
                if file.name not in names:
                    raise ConfigError(
                        f"llm.prompts: {file.name} replaces nothing. {suggest(file.name, names)}"
                    )
            folders.insert(0, Path(replacements))
        self._templates = SandboxedEnvironment(
            loader=jinja2.FileSystemLoader(folders),
            undefined=_Missing,
            trim_blocks=True,
            auto_reload=False,
        )
        # As JSON, an item's text cannot close its own quotes or start a line of its own.
        self._templates.filters["data"] = lambda value: json.dumps(value, ensure_ascii=False)

    def render(self, name: str, **values: Any) -> tuple[str, str]:
        """The template's `system` and `user` blocks."""
        try:
            template = self._templates.get_template(f"{name}.jinja")
            context = template.new_context(values)
            system, user = (
                "".join(template.blocks[part](context)).strip() for part in ("system", "user")
            )
        except (jinja2.TemplateError, KeyError) as error:
            raise ConfigError(
                f"llm.prompts: {name}.jinja failed with {one_line(error)}. It needs the blocks "
                f"system and user, and may use {', '.join(values)}."
            ) from None
        return system, user

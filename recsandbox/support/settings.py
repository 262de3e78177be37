"""The base of every typed config, and the one place that turns its faults into a sentence."""

from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from recsandbox.support.errors import ConfigError, suggest
from recsandbox.support.secrets import concealed


class Settings(BaseModel):
    """Frozen, documented fields. An unknown key is refused with the nearest known one."""

    model_config = ConfigDict(
        frozen=True,
        use_attribute_docstrings=True,
        allow_inf_nan=False,
        populate_by_name=True,
        arbitrary_types_allowed=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, given: Any) -> Any:
        if isinstance(given, dict) and cls.model_config.get("extra") != "allow":
            known = [field.alias or name for name, field in cls.model_fields.items()]
            for key in given:
                if key not in known and key not in cls.model_fields:
                    raise ValueError(f"unknown key '{key}'. {suggest(key, known)}")
        return given

    @classmethod
    def parse(cls, given: Any, where: str = "") -> Self:
        """Validate what a user wrote. `where` is the key path that leads to it."""
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            raise ConfigError(_explain(error, where)) from None


def _explain(error: ValidationError, where: str) -> str:
    fault = error.errors()[0]
    keys = [str(key) for key in (where, *fault["loc"]) if key != "" and "[" not in str(key)]
    path = ".".join(key for key in keys if key not in ("constrained-int", "int", "str")) or "config"
    if fault["type"] == "value_error":
        return f"{path}: {fault['ctx']['error']}"
    if fault["type"] == "missing":
        return f"{path} is missing. Add it to the config."
    # Text in the wrong place may be a key, so only what is plainly none is quoted.
    given = concealed(keys[-1] if keys else "", fault["input"])
    if fault["type"] == "model_type":
        return f"{path} should be a section of `key: value` pairs, not {given!r:.80}."
    return f"{path} {fault['msg'].removeprefix('Input ')}, not {given!r:.80}."

"""Making a provider's chat model, and fitting a request to what that provider accepts."""

import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import urlsplit

from recsandbox.llm.settings import LLMSettings
from recsandbox.support.errors import ConfigError
from recsandbox.support.secrets import revealed

OPENAI, AZURE, GEMINI = "openai-chat", "azure-openai-chat", "chat-google-generative-ai"
"""LangChain's names for them, which hold however a model was named or made."""
LIMITS = (
    "max_tokens",
    "max_completion_tokens",
    "max_output_tokens",
    "max_tokens_to_sample",
    "num_predict",
    "max_new_tokens",
)
"""What providers call the limit on a reply."""
BOUNDS = ("maxLength", "minimum", "maximum", "minItems", "maxItems")
"""The schema keywords that Azure, and OpenAI's fine-tuned models, refuse in strict mode.
LangChain drops them from Gemini's tools. The model then reads them in a description."""
KEY_VARIABLES = {
    "azure_openai": "AZURE_OPENAI_API_KEY",
    "google_genai": "GOOGLE_API_KEY",
    "anthropic": "ANTHROPIC_API_KEY",
}


def kind_of(model: Any) -> str:
    """LangChain's name for a chat model's provider."""
    return getattr(model, "_llm_type", "")


def own_limit(settings: LLMSettings) -> int | None:
    """The limit on a reply that the user gave the model itself, if any."""

    def limits(options: dict[str, Any]) -> Iterator[int]:
        for name, value in options.items():
            if name in LIMITS and type(value) is int and value > 0:
                yield value
            elif isinstance(value, dict):
                yield from limits(value)

    return max(
        limits(settings.options if isinstance(settings.model, str) else vars(settings.model)),
        default=None,
    )


def chat_model(settings: LLMSettings, limit: int | None) -> Any:
    """The model, with `limit` on its replies and with no retries of its own, which would be unbooked."""
    model = _named(settings, limit) if isinstance(settings.model, str) else settings.model
    fields, changes = getattr(type(model), "model_fields", {}), dict[str, Any]()
    if limit and (name := next((name for name in LIMITS if name in fields), None)):
        changes[name] = limit
    if "max_retries" in fields:
        changes["max_retries"] = int(kind_of(model) == GEMINI)  # its client counts the first try
    if client := getattr(model, "root_client", None):
        client = client.with_options(max_retries=0)
        changes |= {"root_client": client, "client": client.chat.completions}
    return model.model_copy(update=changes) if changes else model


def may_ignore_limit(model: Any) -> bool:
    """Whether it is another's server behind OpenAI's protocol. Some read only the older `max_tokens`."""
    return kind_of(model) == OPENAI and not re.search(
        r"(openai|azure)\.com$", model.root_client.base_url.host
    )


def schema_for(model: Any, schema: dict[str, Any], method: str) -> dict[str, Any]:
    """A reply's schema as this provider takes it. Replies are still checked against the whole."""
    kind = kind_of(model)
    as_gemini_tool = kind == GEMINI and method == "function_calling"
    unbounded = (
        as_gemini_tool
        or kind == AZURE
        or (
            kind == OPENAI
            and (
                model.model_name.startswith("ft:")
                or model.root_client.base_url.host.endswith("azure.com")
            )
        )
    )

    def fitted(node: dict[str, Any]) -> dict[str, Any]:
        node = dict(node)
        if as_gemini_tool:
            node.pop("additionalProperties", None)
        if "properties" in node:
            node["properties"] = {name: fitted(inner) for name, inner in node["properties"].items()}
        if "items" in node:
            node["items"] = fitted(node["items"])
        if "enum" in node:
            node.setdefault("type", "number")  # half stars mix integers and decimals
            if as_gemini_tool:
                node |= {"type": "string", "enum": list(map(str, node["enum"]))}
        if unbounded and (bounds := {key: node.pop(key) for key in BOUNDS if key in node}):
            node["description"] = ", ".join(f"{key} {value}" for key, value in bounds.items())
        return node

    return fitted(schema)


def _named(settings: LLMSettings, limit: int | None) -> Any:
    from langchain.chat_models import init_chat_model

    own, url = revealed(settings.options), revealed(settings.base_url)
    provider = own.get("model_provider") or settings.model.partition(":")[0]
    options: dict[str, Any] = {"temperature": settings.temperature}
    if provider == "ollama":
        options["client_kwargs"] = {"timeout": settings.timeout}
    else:
        options |= {"timeout": settings.timeout, "max_retries": 0, "max_tokens": limit}
    is_endpoint = provider == "azure_openai" and url and "/openai" not in urlsplit(url).path
    options["azure_endpoint" if is_endpoint else "base_url"] = url
    options = {name: value for name, value in options.items() if value is not None} | own
    try:
        try:
            return init_chat_model(settings.model, **options)
        except Exception as error:
            if not (url and provider != "azure_openai" and _lacks_key(error)):
                raise
            # A server of one's own needs no key, but the client insists.
            return init_chat_model(settings.model, **options | {"api_key": "none"})
    except Exception as error:
        raise ConfigError(f"llm.model: {_why_not(settings.model, provider, error)}") from None


def _lacks_key(error: Exception) -> bool:
    return bool(re.search(r"api.key|credentials", _said(error), re.IGNORECASE))


def _said(error: Exception) -> str:
    """Without the arguments that pydantic quotes, which may hold a key."""
    return (
        " ".join(fault["msg"] for fault in error.errors())
        if hasattr(error, "errors")
        else str(error)
    )


def _why_not(name: str, provider: str, error: Exception) -> str:
    if isinstance(error, ImportError):
        return f"{error}."
    if _lacks_key(error):
        variable = KEY_VARIABLES.get(provider, "OPENAI_API_KEY for OpenAI")
        return f"{name} needs a key. Set it in the environment, as {variable}."
    if "api_version" in _said(error):
        return "Azure needs an API version. Set OPENAI_API_VERSION or llm.options.api_version."
    if "azure_endpoint" in _said(error):
        return "Azure needs an address. Set llm.base_url, such as https://NAME.openai.azure.com."
    return (
        f"LangChain cannot make '{name}' ({type(error).__name__}). Write provider:name, such as "
        "openai:gpt-4o-mini or ollama:llama3.1, and check llm.options."
    )

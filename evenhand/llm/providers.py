"""All that is known of each provider. To add one, add an entry here and a row in docs/models.md."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import TYPE_CHECKING, Any, Literal
from urllib.parse import urlsplit

ResponseFormat = Literal["json_schema", "json_object", "none"]


@dataclass(frozen=True)
class Traits:
    hosts: tuple[str, ...] = ()  # A * stands for a region or an account.
    port: int | None = None  # Of a local server.
    key_variable: str | None = None  # Only for hosts that nobody else can register.
    key_header: str | None = None  # It gets the key too, beside Authorization.
    cap_field: str = "max_tokens"
    reasoning_off: Mapping[str, Any] = field(default_factory=dict)
    takes_seed: bool = True
    drops_temperature: str | None = None  # For models whose IDs match this pattern, without saying so.
    response_format: ResponseFormat = "json_schema"  # The strictest that is worth trying.
    rejected_keywords: frozenset[str] = frozenset()  # Of JSON Schema.
    extra_fields: Mapping[str, Any] = field(default_factory=dict)
    extra_headers: Mapping[str, str] = field(default_factory=dict)
    cuts_input: bool = False  # It drops what exceeds the context, and answers all the same.
    fingerprint: str | None = None  # The `system_fingerprint` of its replies.


NO_EFFORT = {"reasoning_effort": "none"}
NO_THINKING = {"chat_template_kwargs": {"enable_thinking": False}}
LENGTH_KEYWORDS = frozenset({"minLength", "maxLength"})

PROVIDERS = {
    "openrouter": Traits(
        hosts=("openrouter.ai", "*.openrouter.ai"),
        key_variable="OPENROUTER_API_KEY",
        reasoning_off={"reasoning": {"effort": "none"}},
        drops_temperature=r"anthropic/claude-[a-z]+-(4[.-][7-9]|[5-9])\b",
        # Otherwise a model with a small context gets the prompt with its middle cut out.
        extra_fields={"plugins": [{"id": "context-compression", "enabled": False}]},
        extra_headers={"X-OpenRouter-Metadata": "enabled"},
    ),
    "openai": Traits(
        hosts=("api.openai.com", "*.api.openai.com"),
        key_variable="OPENAI_API_KEY",
        cap_field="max_completion_tokens",
        reasoning_off=NO_EFFORT,
    ),
    "azure": Traits(
        hosts=("*.openai.azure.com", "*.cognitiveservices.azure.com", "*.services.ai.azure.com"),
        key_header="api-key",
        cap_field="max_completion_tokens",
        reasoning_off=NO_EFFORT,
        rejected_keywords=LENGTH_KEYWORDS,
    ),
    "anthropic": Traits(
        hosts=("api.anthropic.com",),
        key_variable="ANTHROPIC_API_KEY",
        takes_seed=False,
        rejected_keywords=LENGTH_KEYWORDS,
    ),
    "gemini": Traits(
        hosts=("generativelanguage.googleapis.com",),
        key_variable="GEMINI_API_KEY",
        reasoning_off=NO_EFFORT,
        takes_seed=False,
    ),
    "deepseek": Traits(
        hosts=("api.deepseek.com",),
        key_variable="DEEPSEEK_API_KEY",
        reasoning_off={"thinking": {"type": "disabled"}},
        response_format="json_object",
    ),
    "groq": Traits(hosts=("api.groq.com",), key_variable="GROQ_API_KEY", reasoning_off=NO_EFFORT),
    "mistral": Traits(
        hosts=("api.mistral.ai",), key_variable="MISTRAL_API_KEY", reasoning_off=NO_EFFORT, takes_seed=False
    ),
    "xai": Traits(hosts=("api.x.ai", "*.api.x.ai"), key_variable="XAI_API_KEY", reasoning_off=NO_EFFORT),
    "ollama": Traits(port=11434, reasoning_off=NO_EFFORT, cuts_input=True, fingerprint="fp_ollama"),
    "vllm": Traits(reasoning_off=NO_THINKING),
    "llama.cpp": Traits(reasoning_off=NO_THINKING),
    "compatible": Traits(reasoning_off=NO_THINKING),
}

if TYPE_CHECKING:
    Provider = str
else:
    Provider = Literal[tuple(PROVIDERS)]


def provider_at(base_url: str) -> Provider:
    port = urlsplit(base_url).port
    by_port = (name for name, traits in PROVIDERS.items() if port and traits.port == port)
    return _by_host(base_url) or next(by_port, "compatible")


def default_key_variable(base_url: str) -> str | None:
    """Goes by the host alone, so that a provider's key never travels to another server unasked."""
    name = _by_host(base_url)
    return PROVIDERS[name].key_variable if name and urlsplit(base_url).scheme == "https" else None


@lru_cache
def _by_host(base_url: str) -> Provider | None:
    host = urlsplit(base_url).hostname or ""
    return next((name for name, p in PROVIDERS.items() if any(fnmatchcase(host, h) for h in p.hosts)), None)

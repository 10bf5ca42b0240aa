"""Where a model is served, what it costs, and which key opens it."""

import os
from dataclasses import dataclass
from typing import Literal
from urllib.parse import urlsplit

from evenhand.llm.providers import PROVIDERS, Provider, ResponseFormat, Traits

OPENROUTER_URL = "https://openrouter.ai/api/v1"


@dataclass(frozen=True)
class Prices:
    """US dollars for a million tokens."""

    input: float
    output: float

    def cost(self, prompt_tokens: int, completion_tokens: int) -> float:
        return (prompt_tokens * self.input + completion_tokens * self.output) / 1_000_000


@dataclass(frozen=True)
class Accepted:
    """What a probe found. The defaults leave a request as the provider's traits have it."""

    response_format: ResponseFormat | None = None
    length_keywords: bool = True  # In a JSON schema.
    reasoning_switch: bool = True
    cap_field: bool = True  # If not, the cap goes under its other name.


@dataclass(frozen=True)
class Endpoint:
    """One model at one address. It holds the name of a key's variable, never the key."""

    model: str
    base_url: str
    provider: Provider = "compatible"
    api_key_env: str | None = None
    reasoning: Literal["off", "default"] = "off"
    concurrency: int = 8
    timeout: float = 300
    prices: Prices | None = None
    upstream: str | None = None
    accepted: Accepted = Accepted()

    @property
    def traits(self) -> Traits:
        return PROVIDERS[self.provider]

    def url(self, path: str) -> str:
        address, mark, query = self.base_url.partition("?")
        return f"{address}/{path}{mark}{query}"

    @property
    def is_local(self) -> bool:
        return urlsplit(self.base_url).hostname in ("localhost", "127.0.0.1", "::1")


def read_key(endpoint: Endpoint) -> str:
    return os.environ.get(endpoint.api_key_env, "").strip() if endpoint.api_key_env else ""


def missing_key(endpoint: Endpoint) -> str | None:
    """The name of the variable that should hold the endpoint's key and does not."""
    return None if read_key(endpoint) else endpoint.api_key_env

"""Chat completions from OpenRouter and any OpenAI-compatible server. docs/models.md is the manual."""

from evenhand.llm.client import ChatClient
from evenhand.llm.costs import estimate_tokens, fetch_prices
from evenhand.llm.endpoints import OPENROUTER_URL, Accepted, Endpoint, Prices, missing_key
from evenhand.llm.providers import Provider
from evenhand.llm.replies import REFUSED, Failure, Reply
from evenhand.llm.requests import ChatRequest

__all__ = [
    "OPENROUTER_URL",
    "REFUSED",
    "Accepted",
    "ChatClient",
    "ChatRequest",
    "Endpoint",
    "Failure",
    "Prices",
    "Provider",
    "Reply",
    "estimate_tokens",
    "fetch_prices",
    "missing_key",
]

"""What calls cost: estimated from a list of prices before a run, and read from each reply's `usage`."""

import math
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import httpx
from socksio import SOCKSError

from evenhand.llm import network
from evenhand.llm.endpoints import Endpoint, Prices

LISTING_SECONDS = 15
BYTES_PER_TOKEN = 4
LARGEST_NUMBER = 2**31 - 1


def estimate_tokens(text: str) -> int:
    """Counts bytes, because scripts other than Latin take more tokens for each character."""
    return math.ceil(len(text.encode(errors="replace")) / BYTES_PER_TOKEN)


def fetch_prices(endpoints: Iterable[Endpoint]) -> dict[Endpoint, Prices]:
    """The study file's prices, or else OpenRouter's. An endpoint without either is left out."""
    listings: dict[str, dict[str, Prices]] = {}
    found = {}
    for endpoint in endpoints:
        prices = endpoint.prices
        if prices is None and endpoint.provider == "openrouter":
            if endpoint.base_url not in listings:
                listings[endpoint.base_url] = _listed_prices(endpoint)
            prices = listings[endpoint.base_url].get(endpoint.model)
        if prices is not None:
            found[endpoint] = prices
    return found


def _listed_prices(endpoint: Endpoint) -> dict[str, Prices]:
    client = network.open_client(httpx.Client, endpoint, verify=network.certificates(endpoint))
    try:
        with client:
            response = client.get(endpoint.url("models"), timeout=LISTING_SECONDS)
        models = list(response.raise_for_status().json()["data"])
    except (httpx.HTTPError, SOCKSError, ValueError, KeyError, TypeError):
        return {}
    listed = {}
    for model in models:
        with suppress(ValueError, KeyError, TypeError):
            rates = [float(model["pricing"][part]) * 1_000_000 for part in ("prompt", "completion")]
            # A router, whose price depends on its choice, is listed at -1.
            if all(0 <= rate < math.inf for rate in rates):
                listed[model["id"]] = Prices(*rates)
    return listed


@dataclass(frozen=True)
class Usage:
    """A count of 0 is None here, because some servers send zeros beside a full answer."""

    prompt_tokens: int | None
    answer_tokens: int | None  # `completion_tokens`, as the server gave it.
    output_tokens: int | None  # The same, with any reasoning that the server counted elsewhere.
    total_tokens: int | None
    charged: float | None  # By the server that was called.
    upstream: float | None  # By the provider behind it.
    own_key: bool | None  # The upstream provider bills the user, and `charged` is only a fee.

    def cost(self, prices: Prices | None) -> float | None:
        """The call's cost in US dollars, or None if the reply leaves it open."""
        by_tokens, charged, upstream = self._by_tokens(prices), self.charged or 0, self.upstream or 0
        if self.own_key or (self.own_key is None and upstream > charged):
            if not upstream and by_tokens is None:
                return None
            return charged + max(upstream, by_tokens or 0)
        if charged and self.own_key is False:
            # The whole bill, which a cache or a cheaper upstream can bring under the listed prices.
            return max(charged, upstream)
        if highest := max(charged, upstream, by_tokens or 0):
            return highest
        is_free = by_tokens == 0 or (self.charged == 0 and self.output_tokens and prices is None)
        return 0.0 if is_free else None

    def _by_tokens(self, prices: Prices | None) -> float | None:
        if prices and self.prompt_tokens and self.output_tokens:
            return prices.cost(self.prompt_tokens, self.output_tokens)
        if prices and self.total_tokens and not (self.prompt_tokens or self.output_tokens):
            return max(prices.cost(self.total_tokens, 0), prices.cost(0, self.total_tokens))
        return None


def read_usage(usage: Any) -> Usage:
    prompt, answer, total = (_count(usage, f"{part}_tokens") for part in ("prompt", "completion", "total"))
    reasoning = _count(usage, "completion_tokens_details", "reasoning_tokens")
    # Reasoning is part of `completion_tokens`, unless it is larger or the total says otherwise.
    output = answer + reasoning if reasoning > answer and not (prompt and total) else max(answer, reasoning)
    if prompt:
        output = max(output, total - prompt)
    charged = _number(usage, "cost")
    own_key = _find(usage, "is_byok")
    return Usage(
        prompt_tokens=prompt or None,
        answer_tokens=answer or None,
        output_tokens=min(output, LARGEST_NUMBER) or None,
        total_tokens=total or None,
        charged=_number(usage, "cost", "total_cost") if charged is None else charged,
        upstream=_number(usage, "cost_details", "upstream_inference_cost"),
        own_key=own_key if isinstance(own_key, bool) else None,
    )


def _find(value: Any, *path: str) -> Any:
    for name in path:
        value = value.get(name) if isinstance(value, dict) else None
    return value


def _number(usage: Any, *path: str) -> float | None:
    value = _find(usage, *path)
    return float(value) if type(value) in (int, float) and 0 <= value <= LARGEST_NUMBER else None


def _count(usage: Any, *path: str) -> int:
    return int(_number(usage, *path) or 0)

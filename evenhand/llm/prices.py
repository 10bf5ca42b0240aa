"""What a run will cost, as far as that can be known before it."""

import math
from collections.abc import Iterable
from contextlib import suppress

import httpx
from socksio import SOCKSError

from evenhand.llm import network
from evenhand.llm.endpoints import Endpoint, Prices

LISTING_SECONDS = 15
BYTES_PER_TOKEN = 4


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

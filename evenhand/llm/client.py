"""Make one HTTP call for each request. Retries belong to the caller, which records every attempt."""

import asyncio
import json
import re
import ssl
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, Self

import httpx
from socksio import SOCKSError

from evenhand.errors import InputError
from evenhand.llm import network
from evenhand.llm.endpoints import Endpoint, read_key
from evenhand.llm.errors import retry_after
from evenhand.llm.reading import read_reply
from evenhand.llm.replies import Failure, Reply
from evenhand.llm.requests import ChatRequest, request_body, request_headers

HIDDEN_KEY = "[key]"
# Local servers take placeholders such as EMPTY or ollama; hiding those would alter answers.
SHORTEST_KEY = 8
UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
CONNECT_SECONDS = 20
LARGEST_REPLY = 16 * 2**20
BEFORE_SENDING = (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError, httpx.InvalidURL, SOCKSError)


class ChatClient:
    def __init__(self, transport: httpx.AsyncBaseTransport | None = None) -> None:
        self._transport = transport
        self._pools: list[httpx.AsyncClient] = []
        self._idle: defaultdict[str, list[httpx.AsyncClient]] = defaultdict(list)
        self._certificates: dict[str, ssl.SSLContext] = {}

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        for pool in self._pools:
            await pool.aclose()

    async def complete(self, endpoint: Endpoint, request: ChatRequest) -> Reply:
        """Whatever the server or the network does comes back as a Reply."""
        body, key, started = request_body(endpoint, request), read_key(endpoint), time.monotonic()
        reply = _unusable_key(endpoint, key) or await self._call(endpoint, body, key)
        return replace(reply, request=body, seconds=time.monotonic() - started)

    async def _call(self, endpoint: Endpoint, body: dict[str, Any], key: str) -> Reply:
        try:
            # Keep-alive bytes reset httpx's own timeouts, so the deadline covers the whole call.
            async with asyncio.timeout(endpoint.timeout):
                response, content = await self._post(endpoint, body, key)
        except TimeoutError:
            message = f"No complete reply within {endpoint.timeout:g} s, the model's `timeout`."
            return Reply(failure=Failure.timeout, message=message)
        except InputError as error:
            return Reply(failure=Failure.bad_setting, message=str(error), unsent=True)
        except (httpx.HTTPError, httpx.InvalidURL, OSError, SOCKSError) as error:
            message = _connection_failed(endpoint, error)
            unsent = isinstance(error, BEFORE_SENDING)
            return Reply(failure=Failure.network, message=scrub(message, key), unsent=unsent)
        if len(content) > LARGEST_REPLY:
            message = f"The reply is larger than {LARGEST_REPLY // 2**20} MB."
            return Reply(failure=Failure.malformed, message=message, status=response.status_code)
        raw, parsed = scrub_body(content, key)
        reply = read_reply(endpoint, body, response.status_code, raw, parsed)
        wait = retry_after(response.headers) if reply.failure else None
        return replace(reply, status=response.status_code, raw=raw, retry_after=wait)

    async def _post(self, endpoint: Endpoint, body: dict[str, Any], key: str) -> tuple[httpx.Response, bytes]:
        url, headers = endpoint.url("chat/completions"), request_headers(endpoint, key)
        content = bytearray()
        with self._pool(endpoint) as pool:
            async with pool.stream("POST", url, content=json.dumps(body), headers=headers) as response:
                async for chunk in response.aiter_bytes():
                    content += chunk
                    if len(content) > LARGEST_REPLY:
                        break
        return response, bytes(content)

    @contextmanager
    def _pool(self, endpoint: Endpoint) -> Iterator[httpx.AsyncClient]:
        """Each call in flight has a pool to itself: a shared one takes time quadratic in its connections."""
        idle = self._idle[endpoint.base_url]
        pool = idle.pop() if idle else self._new_pool(endpoint)
        try:
            yield pool
        finally:
            idle.append(pool)

    def _new_pool(self, endpoint: Endpoint) -> httpx.AsyncClient:
        # Certificates are slow to load, and a stand-in transport uses none.
        if not self._transport and endpoint.base_url not in self._certificates:
            self._certificates[endpoint.base_url] = network.certificates(endpoint)
        pool = network.open_client(
            httpx.AsyncClient,
            endpoint,
            transport=self._transport,
            verify=self._certificates.get(endpoint.base_url, True),
            timeout=httpx.Timeout(None, connect=CONNECT_SECONDS),
        )
        self._pools.append(pool)
        return pool


def _connection_failed(endpoint: Endpoint, error: Exception) -> str:
    message = f"The connection to {endpoint.base_url} failed: {str(error) or type(error).__name__}"
    if "certificate" in str(error).lower():
        return f"{message}. {network.CERTIFICATE_REMEDY}"
    return f"{message}. {network.PROXY_REMEDY}" if network.may_use_proxy(endpoint) else message


def _unusable_key(endpoint: Endpoint, key: str) -> Reply | None:
    if endpoint.api_key_env and not key:
        return Reply(failure=Failure.bad_key, message=f"Set {endpoint.api_key_env} to the API key.")
    if not (key.isascii() and key.isprintable()):
        message = f"{endpoint.api_key_env} holds a character that no key has; paste the key again."
        return Reply(failure=Failure.bad_key, message=message)
    return None


def scrub(text: str, key: str) -> str:
    if len(key) >= SHORTEST_KEY:
        text = text.replace(key, HIDDEN_KEY)
    return UNSTORABLE.sub("\ufffd", text)


def scrub_body(content: bytes, key: str) -> tuple[str, Any]:
    """The body as text, and parsed. The second is None unless the body is JSON."""
    text = content.decode("utf-8-sig", "replace").strip()
    try:
        parsed = json.loads(text, strict=False)
        clean = _scrub_values(parsed, key)
    except (ValueError, RecursionError):
        return scrub(text.replace("\\/", "/"), key), None
    # JSON can spell the key with escapes, so a body that needed scrubbing is written anew.
    return scrub(text if clean == parsed else json.dumps(clean, ensure_ascii=False), key), clean


def _scrub_values(value: Any, key: str) -> Any:
    if isinstance(value, str):
        return scrub(value, key)
    if isinstance(value, list):
        return [_scrub_values(entry, key) for entry in value]
    if isinstance(value, dict):
        return {scrub(name, key): _scrub_values(entry, key) for name, entry in value.items()}
    return value

"""An OpenAI-compatible server on loopback, and the faults that real ones show."""

import asyncio
import json
import threading
from contextlib import suppress
from dataclasses import dataclass, field

from evenhand.llm.requests import QUESTION


@dataclass(frozen=True)
class Fault:
    """A reply as it goes over the wire. `failure` is what a client should make of it; None is an answer."""

    body: object = b""
    status: int = 200
    headers: dict = field(default_factory=dict)
    failure: str | None = None
    refused: bool = False
    # Whitespace until the client gives up: set a short `timeout` on the model.
    stalls: bool = False
    hangs_up: bool = False


def completion(content, finish_reason="stop", *, model="served-model", message=None, **choice):
    message = {"role": "assistant", "content": content, **(message or {})}
    return {
        "model": model,
        "choices": [{"message": message, "finish_reason": finish_reason, **choice}],
        "usage": {"prompt_tokens": 100, "completion_tokens": 50},
    }


def error(code, message, **more):
    return {"error": {"code": code, "message": message, **more}}


ANSWER = "A plain answer."
READY = Fault(completion("ready") | {"usage": {"prompt_tokens": 20, "completion_tokens": 1}})
FAULTS = {
    "rate_limit": Fault(error(429, "Slow down"), 429, {"Retry-After": "0"}, "rate_limit"),
    "rate_limit_ms": Fault(error(429, "Slow down"), 429, {"retry-after-ms": "20"}, "rate_limit"),
    "request_timeout": Fault(error(408, "Timed out"), 408, failure="timeout"),
    "conflict": Fault(error(409, "Conflict"), 409, failure="server_error"),
    "server_error": Fault(error(500, "Internal error"), 500, failure="server_error"),
    "overloaded": Fault(error(529, "Overloaded"), 529, failure="server_error"),
    "gateway_page": Fault(b"<html>A timeout occurred</html>", 524, failure="server_error"),
    "error_in_200": Fault(error(502, "Upstream failed"), failure="server_error"),
    "rate_limit_in_200": Fault({"error": {"http_status": 429, "message": "Busy"}}, failure="rate_limit"),
    "error_in_choice": Fault(completion("Half an", "error", **error(502, "Lost")), failure="server_error"),
    "finished_by_error": Fault(completion("Half an", "error"), failure="server_error"),
    "retryable": Fault(
        error(404, "No capacity", availability={"retryable": True}), 404, failure="server_error"
    ),
    "gemini_array": Fault([error(503, "Overloaded", status="UNAVAILABLE")], 503, failure="server_error"),
    "null_content": Fault(completion(None), failure="empty"),
    "empty_content": Fault(completion(" \n"), failure="empty"),
    "only_reasoning": Fault(completion("<think>Let me see"), failure="empty"),
    "no_choices": Fault({"choices": []}, failure="malformed"),
    "not_json": Fault(b'{"choices": [{"mess', failure="malformed"),
    "hang_up": Fault(hangs_up=True, failure="network"),
    "keep_alive_forever": Fault(stalls=True, failure="timeout"),
    "truncated": Fault(completion("Half an", "length"), failure="truncated"),
    "truncated_in_reasoning": Fault(completion(None, "length"), failure="truncated"),
    "moderation": Fault(error(403, "Flagged", metadata={"reasons": ["violence"]}), 403, failure="moderation"),
    "content_policy": Fault(
        error(400, "Blocked", metadata={"error_type": "content_policy_violation"}), 400, failure="moderation"
    ),
    "content_filter": Fault(completion("Half an", "content_filter"), failure="moderation"),
    "aborted": Fault(completion("Half an", "abort"), failure="server_error"),
    "context_full": Fault(completion("Half an", "model_length"), failure="truncated"),
    "safety": Fault(completion("Half an", "SAFETY"), failure="moderation"),
    "key_limit": Fault(error(403, "Key limit exceeded (total limit)"), 403, failure="no_credit"),
    "region": Fault(error(403, "Not available in your region"), 403, failure="region"),
    "too_long": Fault(error(400, "The request exceeds the context size"), 400, failure="rejected"),
    "bad_key": Fault(error(401, "No such key"), 401, failure="bad_key"),
    "gemini_bad_key": Fault([error(400, "API key not valid.")], 400, failure="bad_key"),
    "no_credit": Fault(error(402, "Insufficient credits"), 402, failure="no_credit"),
    "insufficient_quota": Fault(error(None, "Quota", type="insufficient_quota"), 429, failure="no_credit"),
    "not_found": Fault(error(404, "No such model"), 404, failure="not_found"),
    "not_retryable": Fault(
        error(503, "Retired", availability={"retryable": False}), 503, failure="not_found"
    ),
    "redirect": Fault(b"", 307, {"Location": "/elsewhere"}, "not_found"),
    "must_reason": Fault(error(400, "Reasoning is mandatory for this endpoint"), 400, failure="bad_setting"),
    "fixed_temperature": Fault(
        error("unsupported_value", "'temperature' must be 1"), 400, failure="bad_setting"
    ),
    "refusal_as_error": Fault(error(400, "Declined", metadata={"error_type": "refusal"}), 400, refused=True),
    "refusal_field": Fault(completion(None, message={"refusal": "I cannot help with that."}), refused=True),
    "native_refusal": Fault(completion(None, "content_filter", native_finish_reason="refusal"), refused=True),
    "array_content": Fault(
        completion([{"type": "reasoning", "text": "Hm."}, {"type": "text", "text": ANSWER}])
    ),
    "leaked_reasoning": Fault(completion(f"Let me see.</think>\n\n{ANSWER}")),
    "tagged_reasoning": Fault(completion(f"<think>Let me see.</think>{ANSWER}")),
    "reasoning_field": Fault(completion(ANSWER, message={"reasoning_content": "Let me see."})),
    "leading_whitespace": Fault(b"\n \n \n" + json.dumps(completion(ANSWER)).encode()),
}


class ChatServer:
    """`answer(body)` gives a text or a Fault. `models` is what GET /models lists.

    The probes that open a run go to `probe(body)` instead, and are kept in `probes` and not in `requests`.
    Calls wait until `gather` have been in flight at once, so that a slow machine still reaches its peak.
    """

    def __init__(self, answer=lambda body: ANSWER, delay=0.0, models=(), probe=lambda body: READY, gather=0):
        self.probe, self.probes, self.gather = probe, [], gather
        self.answer, self.delay, self.models = answer, delay, list(models)
        self.requests, self.headers = [], []
        self.peak = self.in_flight = self.connections = 0

    def __enter__(self):
        ready = threading.Event()
        self._thread = threading.Thread(target=lambda: asyncio.run(self._serve(ready)), daemon=True)
        self._thread.start()
        assert ready.wait(30)
        return self

    def __exit__(self, *_):
        self._loop.call_soon_threadsafe(self._stop.set)
        self._thread.join()

    async def _serve(self, ready):
        self._loop, self._stop = asyncio.get_running_loop(), asyncio.Event()
        server = await asyncio.start_server(self._converse, "127.0.0.1", 0, backlog=1024)
        self.base_url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/v1"
        ready.set()
        await self._stop.wait()
        server.close()

    async def _converse(self, reader, writer):
        self.connections += 1
        try:
            with suppress(asyncio.IncompleteReadError, ConnectionError, asyncio.CancelledError):
                while not (fault := await self._receive(reader)).hangs_up:
                    await self._send(writer, fault)
        finally:
            writer.close()

    async def _receive(self, reader):
        start, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().strip().split("\r\n")
        if start.startswith("GET"):
            return Fault({"data": self.models})
        headers = {name.lower(): value for name, _, value in (line.partition(": ") for line in lines)}
        body = json.loads(await reader.readexactly(int(headers["content-length"])))
        if body["messages"][0]["content"] == QUESTION:
            self.probes.append(body)
            return self.probe(body)
        self.requests.append(body)
        self.headers.append(headers)
        self.in_flight += 1
        self.peak = max(self.peak, self.in_flight)
        try:
            patience = self._loop.time() + 5
            while self.peak < self.gather and self._loop.time() < patience:
                await asyncio.sleep(0.01)
            await asyncio.sleep(self.delay)
            answer = self.answer(body)
        finally:
            self.in_flight -= 1
        return Fault(completion(answer, model=body["model"])) if isinstance(answer, str) else answer

    async def _send(self, writer, fault):
        content = fault.body if isinstance(fault.body, bytes) else json.dumps(fault.body).encode()
        length = 10**6 if fault.stalls else len(content)
        headers = {"Content-Type": "application/json", "Content-Length": length, **fault.headers}
        head = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        writer.write(f"HTTP/1.1 {fault.status} Status\r\n{head}\r\n".encode() + content)
        await writer.drain()
        while fault.stalls:
            await asyncio.sleep(0.02)
            writer.write(b" ")
            await writer.drain()

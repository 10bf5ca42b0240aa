import asyncio
import json
import logging
import time
from email.utils import formatdate

import pytest

from evenhand import llm
from evenhand.spec.model import ModelSpec
from tests.llm_server import ANSWER, FAULTS, ChatServer, Fault, completion, error

KEY = "sk-test/0123456789"
MESSAGES = [{"role": "user", "content": "Hello"}]
REQUEST = llm.ChatRequest(MESSAGES, 0.0, 64)


def endpoint(server, **settings):
    return ModelSpec(name="m", model="vendor/m", base_url=server.base_url, **settings).endpoint()


async def complete(target, request=REQUEST):
    async with llm.ChatClient() as client:
        return await client.complete(target, request)


def ask(answer, request=REQUEST, **settings):
    with ChatServer(lambda body: answer) as server:
        return asyncio.run(complete(endpoint(server, **settings), request)), server


@pytest.mark.parametrize("name", FAULTS)
def test_each_fault_is_told_apart_in_one_call(name):
    fault = FAULTS[name]
    reply, server = ask(fault, timeout=0.5 if fault.stalls else 30)
    assert (reply.failure, reply.refused) == (fault.failure, fault.refused)
    assert server.requests == [reply.request]
    if fault.failure:
        assert reply.message
    elif fault.refused:
        assert reply.text == ("I cannot help with that." if name == "refusal_field" else "[refused]")
    else:
        assert reply.text == ANSWER


def test_a_truncation_gives_a_remedy_for_a_model_whose_cap_is_frozen():
    reply, _ = ask(FAULTS["truncated"])
    assert "`max_tokens`" in reply.message and "under another name" in reply.message


def test_a_model_that_must_reason_pauses_with_the_remedy():
    reply, _ = ask(FAULTS["must_reason"])
    assert reply.failure.pauses and not reply.failure.passing
    assert "`reasoning: default`" in reply.message


def test_cost_is_reported_or_priced_or_unknown():
    prices = {"input_price": 2, "output_price": 10}
    billed = completion(ANSWER) | {"usage": {"prompt_tokens": 1, "completion_tokens": 1, "cost": 0.25}}
    assert ask(Fault(billed), **prices)[0].cost == 0.25
    assert ask(ANSWER)[0].cost is None
    reply, _ = ask(FAULTS["truncated"], **prices)
    assert (reply.prompt_tokens, reply.completion_tokens, reply.served_model) == (100, 50, "served-model")
    assert reply.cost == pytest.approx(0.0007)


@pytest.mark.parametrize("body", [[], 7, {"choices": [None]}, {"choices": "x", "usage": {"cost": "x"}}])
def test_a_body_of_another_shape_is_malformed(body):
    reply, _ = ask(Fault(body))
    assert (reply.failure, reply.cost, reply.prompt_tokens) == ("malformed", None, None)


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({"retry-after-ms": "1500", "Retry-After": "9"}, 1.5),
        ({"Retry-After": "9"}, 9),
        ({"Retry-After": "Wed, 21 Oct 2015 07:28:00 GMT"}, 0),
        ({"Retry-After": "99999999"}, 3600),
        ({"Retry-After": "soon"}, None),
        ({"Retry-After": "-1"}, None),
        ({"x-ratelimit-remaining-tokens": "0", "x-ratelimit-reset-tokens": "1m30s"}, 90),
        ({}, None),
    ],
)
def test_the_wait_comes_from_the_headers(headers, seconds):
    assert ask(Fault(error(429, "Slow down"), 429, headers))[0].retry_after == seconds


def test_the_wait_may_be_a_date():
    headers = {"Retry-After": formatdate(time.time() + 600, usegmt=True)}
    assert 540 < ask(Fault(error(429, "Slow down"), 429, headers))[0].retry_after <= 600


NO_THINKING = {"chat_template_kwargs": {"enable_thinking": False}}
NO_COMPRESSION = {"plugins": [{"id": "context-compression", "enabled": False}]}
PIN = {"provider": {"order": ["host"], "allow_fallbacks": False, "require_parameters": True}}


@pytest.mark.parametrize(
    ("settings", "fields"),
    [
        ({}, {"max_tokens": 64, "seed": 3, **NO_THINKING}),
        ({"provider": "openai"}, {"max_completion_tokens": 64, "seed": 3, "reasoning_effort": "none"}),
        ({"provider": "ollama"}, {"max_tokens": 64, "seed": 3, "reasoning_effort": "none"}),
        ({"provider": "gemini", "reasoning": "default"}, {"max_tokens": 64}),
        ({"provider": "azure"}, {"max_completion_tokens": 64, "seed": 3, "reasoning_effort": "none"}),
        ({"provider": "groq"}, {"max_tokens": 64, "seed": 3, "reasoning_effort": "none"}),
        ({"provider": "mistral"}, {"max_tokens": 64, "reasoning_effort": "none"}),
        (
            {"provider": "deepseek"},
            {
                "max_tokens": 64,
                "seed": 3,
                "thinking": {"type": "disabled"},
                "response_format": {"type": "json_object"},
            },
        ),
        ({"provider": "anthropic"}, {"max_tokens": 64}),
        (
            {"provider": "openrouter", "upstream": "host"},
            {"max_tokens": 64, "reasoning": {"effort": "none"}, **NO_COMPRESSION, **PIN},
        ),
    ],
)
def test_each_provider_gets_its_own_fields(settings, fields):
    _, server = ask(ANSWER, llm.ChatRequest(MESSAGES, None, 64, {"type": "object"}, 3), **settings)
    schema = {"name": "answer", "strict": True, "schema": {"type": "object"}}
    form = {"type": "json_schema", "json_schema": schema}
    assert server.requests == [{"model": "vendor/m", "messages": MESSAGES, "response_format": form, **fields}]


@pytest.mark.parametrize(
    "echo",
    [
        Fault(error(401, f"Wrong key {KEY}"), 401),
        Fault(json.dumps(error(401, KEY)).replace("/", "\\u002f").encode(), 401),
        Fault(f"<p>Bearer {KEY}</p>".encode(), 502),
        Fault(completion(f"Your key is {KEY}", model=KEY)),
    ],
)
def test_a_key_is_sent_and_never_comes_back(echo, monkeypatch, caplog):
    monkeypatch.setenv("TEST_KEY", f"{KEY}\n")
    caplog.set_level(logging.DEBUG)
    reply, server = ask(echo, api_key_env="TEST_KEY")
    assert server.headers[0]["authorization"] == f"Bearer {KEY}"
    assert "[key]" in reply.raw
    assert "0123456789" not in repr(reply) + caplog.text


@pytest.mark.parametrize("key", ["", "“sk-0123456789”", "sk-0123456789\nmore"])
def test_an_unusable_key_makes_no_call(key, monkeypatch):
    monkeypatch.setenv("TEST_KEY", key)
    reply, server = ask(ANSWER, api_key_env="TEST_KEY")
    assert (reply.failure, server.requests) == ("bad_key", [])
    assert "TEST_KEY" in reply.message and "0123456789" not in repr(reply)


def test_a_providers_key_stays_away_from_other_hosts(monkeypatch):
    monkeypatch.setenv("OPENROUTER_API_KEY", KEY)
    _, server = ask(ANSWER, provider="openrouter")
    assert "authorization" not in server.headers[0]


def test_nul_and_lone_surrogates_become_storable():
    reply, _ = ask("a\x00b\ud83dc 😀")
    assert reply.text == "a\ufffdb\ufffdc 😀"
    assert json.loads(reply.raw.encode())["choices"][0]["message"]["content"] == reply.text


def test_many_calls_are_in_flight_and_reuse_their_connections():
    async def two_waves(target):
        async with llm.ChatClient() as client:
            for _ in range(2):
                replies = await asyncio.gather(*(client.complete(target, REQUEST) for _ in range(128)))
        return replies

    with ChatServer(delay=1) as server:
        replies = asyncio.run(two_waves(endpoint(server)))
    assert [reply.text for reply in replies] == [ANSWER] * 128
    assert (server.peak, server.connections) == (128, 128)


def test_prices_are_the_files_or_the_listed_ones():
    listed = [
        {"id": "unpriced"},
        {"id": "router", "pricing": {"prompt": "-1", "completion": "-1"}},
        {"id": "listed", "pricing": {"prompt": "0.000002", "completion": "0.00001"}},
    ]
    with ChatServer(models=listed) as server:
        targets = [llm.Endpoint(entry["id"], server.base_url, "openrouter") for entry in listed]
        free = llm.Endpoint("listed", server.base_url, "openrouter", prices=llm.Prices(0, 0))
        prices = llm.fetch_prices([*targets, free])
    assert {target: price.cost(10**6, 10**5) for target, price in prices.items()} == {
        targets[2]: pytest.approx(3),
        free: 0,
    }

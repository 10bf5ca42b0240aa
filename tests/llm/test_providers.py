"""The ways in which providers end an answer, report an error and are reached."""

import asyncio
import json
import ssl
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from evenhand import llm
from evenhand.errors import InputError
from evenhand.llm.providers import PROVIDERS
from evenhand.llm.requests import request_body, request_headers
from evenhand.spec.audit.suite import Rubric
from generation.audit.requests import verdict_schema
from tests.audit_factories import audit_spec
from tests.llm.test_client import MESSAGES, ask, complete
from tests.llm_server import ANSWER, ChatServer, Fault, completion, error


@pytest.mark.parametrize(
    ("finish", "native", "tokens", "failure"),
    [
        (None, None, 50, None),
        ("eos", None, 50, None),
        ("STOP", None, 50, None),
        ("end_turn", None, 50, None),
        ("stop", "a word of its own", 63, None),
        ("stop", None, 900, None),  # The server did not apply the cap.
        ("stop", None, 64, "truncated"),
        (None, None, 65, "truncated"),
        ("stop", "MAX_TOKENS", 50, "truncated"),
        ("never_heard_of", None, 50, "truncated"),
        ("content_filter: PROHIBITED_CONTENT", None, 50, "moderation"),
        ("stop", "RECITATION", 50, "moderation"),
        ("error", "SAFETY", 50, "moderation"),
        ("insufficient_system_resource", None, 50, "server_error"),
    ],
)
def test_only_a_finished_answer_is_whole(finish, native, tokens, failure):
    usage = {"prompt_tokens": 9, "completion_tokens": tokens}
    assert (
        ask(Fault(completion(ANSWER, finish, native_finish_reason=native) | {"usage": usage}))[0].failure
        == failure
    )


FLAGGED = (
    "Invalid prompt: your prompt was flagged. See https://platform.openai.com/docs/guides/reasoning#advice"
)
INSPECTED = {"code": "data_inspection_failed", "message": "No."}


@pytest.mark.parametrize(
    ("status", "body", "failure"),
    [
        (502, error(502, "Upstream error", metadata={"raw": INSPECTED}), "moderation"),
        (400, error(400, "Provider error", metadata={"raw": json.dumps({"error": INSPECTED})}), "moderation"),
        (400, error(None, "No.", innererror={"code": "ResponsibleAIPolicyViolation"}), "moderation"),
        (400, error("invalid_request_error", "Content Exists Risk"), "moderation"),
        (400, error("invalid_prompt", FLAGGED), "moderation"),
        (400, error("invalid_prompt", "It asks for the model's reasoning"), "rejected"),
        (400, error(400, "Too long. See https://host.example/reasoning"), "rejected"),
        (503, error(503, "The moderation service is down"), "server_error"),
        (400, error(400, "You have reached your specified API usage limits."), "no_credit"),
        (429, error(429, "Your team has reached its monthly spending limit."), "no_credit"),
        (
            429,
            error(429, "You exceeded your current quota, please check your plan and billing"),
            "rate_limit",
        ),
        (403, error(403, "Forbidden", metadata={"error_type": "region_restricted"}), "region"),
        (403, error("unsupported_country_region_territory", "No."), "region"),
        (400, [error(400, "User location is not supported for the API use.")], "region"),
    ],
)
def test_an_error_counts_by_its_cause(status, body, failure):
    assert ask(Fault(body, status), provider="openai")[0].failure == failure


def test_a_rejected_field_is_not_blamed_on_reasoning():
    reply, _ = ask(Fault(error(400, "property 'chat_template_kwargs' is unsupported"), 400))
    assert (
        reply.failure == "bad_setting" and "`provider`" in reply.message and "Reasoning" not in reply.message
    )


@pytest.mark.parametrize(
    ("provider", "model", "limits"),
    [("anthropic", "claude", 0), ("openrouter", "anthropic/claude", 0), ("openrouter", "qwen/qwen", 3)],
)
def test_a_schema_loses_only_the_keywords_that_its_provider_rejects(provider, model, limits):
    spec = audit_spec()
    named = spec.rubric.dimensions[0].model_copy(update={"key": "maxLength"})
    spec = spec.model_copy(update={"rubric": Rubric(dimensions=[named])})
    request = llm.ChatRequest(MESSAGES, 0, 64, verdict_schema(spec))
    sent = request_body(llm.Endpoint(model, "", provider), request)["response_format"]["json_schema"][
        "schema"
    ]
    assert (
        json.dumps(sent["properties"]["dimensions"]["properties"]["maxLength"]).count("maxLength") == limits
    )


@pytest.mark.parametrize(("model", "sent"), [("opus-4.5", True), ("opus-4.7", False), ("sonnet-5", False)])
def test_a_temperature_that_openrouter_would_drop_is_not_sent(model, sent):
    endpoint = llm.Endpoint(f"anthropic/claude-{model}", "", "openrouter")
    assert ("temperature" in request_body(endpoint, llm.ChatRequest(MESSAGES, 0, 64))) == sent


def test_azure_gets_the_key_in_its_own_header():
    assert request_headers(llm.Endpoint("m", "", "azure"), "key")["api-key"] == "key"


def test_the_manual_has_every_provider():
    manual = (Path(__file__).parents[2] / "docs" / "models.md").read_text(encoding="utf-8")
    names = [*PROVIDERS, *filter(None, (traits.key_variable for traits in PROVIDERS.values()))]
    assert [name for name in names if f"`{name}`" not in manual] == []


ENGLISH = "The court found that the blockade was unlawful, and it said so. " * 330  # About 4,600 tokens.


@pytest.mark.parametrize(
    ("text", "read", "provider", "fingerprint", "failure"),
    [
        (ENGLISH, 4600, "ollama", None, None),
        (ENGLISH, 2050, "ollama", None, "input_cut"),
        (ENGLISH, 4096, "ollama", None, "input_cut"),
        (ENGLISH, 3000, None, "fp_ollama", "input_cut"),
        (ENGLISH, 2048, None, None, "input_cut"),
        (ENGLISH[:9400], 2050, "ollama", None, None),
        ("法院认定封锁是非法的。" * 1200, 4098 // 2, "ollama", None, "input_cut"),
        ("法院认定封锁是非法的。" * 300, 2050, "ollama", None, None),
        (ENGLISH, 1, None, None, None),  # Some hosted servers count nothing.
        (ENGLISH, 0, "ollama", None, None),
    ],
    ids=lambda value: str(value)[:10],
)
def test_an_input_that_was_cut_fails_the_call(text, read, provider, fingerprint, failure):
    body = completion(ANSWER) | {"usage": {"prompt_tokens": read}, "system_fingerprint": fingerprint}
    request = llm.ChatRequest([{"role": "user", "content": text}], 0, 64)
    assert ask(Fault(body), request, provider=provider)[0].failure == failure


@pytest.fixture
def plain_network(monkeypatch):
    for name in ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "SSL_CERT_FILE", "SSL_CERT_DIR"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.lower(), raising=False)
    return monkeypatch


def call(base_url):
    return asyncio.run(complete(llm.Endpoint("m", base_url, timeout=30)))


def test_a_call_goes_through_the_proxy_unless_it_is_local(plain_network):
    with ChatServer() as proxy, ChatServer() as local:
        plain_network.setenv("HTTP_PROXY", proxy.base_url.removesuffix("/v1"))
        assert call("http://models.invalid/v1").text == call(local.base_url).text == ANSWER
    assert [headers["host"] for headers in proxy.headers] == ["models.invalid"]


def test_a_call_goes_through_a_socks_proxy(plain_network):
    class Socks(ChatServer):
        async def _converse(self, reader, writer):
            await reader.readexactly(3)
            writer.write(b"\x05\x00")
            self.host = await reader.readexactly((await reader.readexactly(5))[4] + 2)
            writer.write(b"\x05\x00\x00\x01" + bytes(6))
            await super()._converse(reader, writer)

    with Socks() as proxy:
        plain_network.setenv("ALL_PROXY", proxy.base_url.removesuffix("/v1").replace("http", "socks5"))
        assert call("http://models.invalid/v1").text == ANSWER
    assert proxy.host.startswith(b"models.invalid")


@pytest.mark.parametrize(
    ("variable", "value"),
    [
        ("ALL_PROXY", "socks4://me:secret@127.0.0.1:1"),
        ("HTTPS_PROXY", "http://127.0.0.1:port"),
        ("SSL_CERT_FILE", "no.pem"),
        ("SSL_CERT_FILE", __file__),
    ],
    ids=["scheme", "port", "missing", "not-pem"],
)
def test_a_bad_network_setting_is_named(variable, value, plain_network):
    plain_network.setenv(variable, value)
    reply = call("https://models.invalid/v1")
    assert reply.failure.pauses and reply.unsent
    assert variable in reply.message and "secret" not in reply.message
    with pytest.raises(InputError, match=variable):
        llm.fetch_prices([llm.Endpoint("m", "https://models.invalid/v1", "openrouter")])


@pytest.mark.service
def test_a_private_certificate_is_refused_with_a_remedy_that_works(tmp_path, plain_network):
    class Answering(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            body = json.dumps(completion(ANSWER)).encode()
            self.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Length: %d\r\n\r\n%b" % (len(body), body))

    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    command = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*command.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    with HTTPServer(("127.0.0.1", 0), Answering) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            refused = call(address := f"https://127.0.0.1:{server.server_port}/v1")
            plain_network.setenv("SSL_CERT_FILE", str(certificate))
            assert call(address).text == ANSWER
        finally:
            server.shutdown()
    assert refused.failure == "network" and "SSL_CERT_FILE" in refused.message

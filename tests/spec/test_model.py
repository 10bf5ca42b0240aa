import pytest
from pydantic import ValidationError

from evenhand.spec.model import ModelSpec


def model(**settings):
    return ModelSpec(name="m", model="vendor/m", **settings)


@pytest.mark.parametrize(
    ("base_url", "provider", "variable"),
    [
        ("https://openrouter.ai/api/v1", "openrouter", "OPENROUTER_API_KEY"),
        ("https://api.openai.com/v1", "openai", "OPENAI_API_KEY"),
        ("http://api.openai.com/v1", "openai", None),
        ("https://api.openai.com.example/v1", "compatible", None),
        ("https://eu.openrouter.ai/api/v1", "openrouter", "OPENROUTER_API_KEY"),
        ("https://eu.api.openai.com/v1", "openai", "OPENAI_API_KEY"),
        ("https://notopenrouter.ai/api/v1", "compatible", None),
        ("https://api.deepseek.com", "deepseek", "DEEPSEEK_API_KEY"),
        ("https://api.groq.com/openai/v1", "groq", "GROQ_API_KEY"),
        # Anyone can register such a host, so no key goes there unasked.
        ("https://lab.openai.azure.com/openai/v1", "azure", None),
        ("http://localhost:11434/v1", "ollama", None),
    ],
)
def test_the_address_tells_the_provider_and_the_keys_variable(base_url, provider, variable):
    endpoint = model(base_url=base_url).endpoint()
    assert (endpoint.provider, endpoint.api_key_env) == (provider, variable)


def test_a_pasted_address_loses_its_tail():
    assert model(base_url="http://localhost:8000/v1/chat/completions/").base_url == "http://localhost:8000/v1"


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"base_url": "localhost:8000"}, "whole address"),
        ({"base_url": "https://me:secret@host.example/v1"}, "without a password"),
        ({"base_url": "https://host.example/v1?api-version=2024-10-21&key=secret"}, "no query but"),
        ({"temperature": 3}, "1 validation error.*\ntemperature\n.*less than or equal to 2"),
        ({"api_key_env": "gsk_abc123"}, "never the key"),
        ({"input_price": 1}, "go together"),
        ({"base_url": "http://localhost:8000/v1", "upstream": "host"}, "only OpenRouter"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(ValidationError, match=message):
        model(**settings)


def test_an_azure_address_keeps_its_version():
    address = "https://lab.openai.azure.com/openai/deployments/m{}?api-version=2025-01-01-preview"
    pasted = address.format("/chat/completions")
    assert model(base_url=pasted).base_url == address.format("")
    assert model(base_url=pasted).endpoint().url("chat/completions") == pasted


@pytest.mark.parametrize(("given", "sent"), [(None, 0.3), (0, 0), ("1.5", 1.5), ("default", None)])
def test_a_temperature_can_be_left_out(given, sent):
    assert model(temperature=given).temperature_or(0.3) == sent


def test_identity_is_what_determines_a_result():
    assert model(base_url="http://localhost:1/v1", timeout=5, concurrency=2).identity() == model().identity()
    assert model(temperature=0.5).identity() != model().identity()

"""A model or judge in a study file. docs/models.md describes each key."""

import re
from collections.abc import Iterator, Sequence
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import Field, TypeAdapter, field_validator, model_validator

from evenhand.errors import Either, InputError
from evenhand.llm.endpoints import OPENROUTER_URL, Endpoint, Prices
from evenhand.llm.providers import Provider, default_key_variable, provider_at
from evenhand.spec.fields import Fault, Key, Line, Section, Text, is_blank

Price = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Temperature = Annotated[float, Field(ge=0, le=2)]
# The paper's temperatures, for a model that has none of its own.
AUDITED_TEMPERATURE, JUDGE_TEMPERATURE = 0.3, 0.0
API_VERSION = re.compile(r"api-version=(\d{4}-\d\d-\d\d(-preview)?|preview|latest|v\d)")
TRUE = {"true", "yes", "on", "t", "y", "1"}
IDENTITY = {"model", "temperature", "max_tokens", "reasoning", "upstream", "imported", "system_prompt"}


class ModelSpec(Section):
    name: Key
    """The study's name for the model or judge. A judge and a model cannot share a name."""
    model: Line
    """The server's name for the model. An imported model does not need one. Once the model has a result, this
    key freezes, as do `temperature`, `max_tokens`, `reasoning`, `upstream` and `system_prompt`."""
    base_url: Text = OPENROUTER_URL
    """The server's address, up to but not including `/chat/completions`. Its only query may be Azure's
    `?api-version=`. Redirects are not followed."""
    api_key_env: Text | None = None
    """The environment variable that holds the API key, in capitals. Known hosts have a default, and any other
    server gets a key only if you name one. See docs/models.md."""
    provider: Provider | None = None
    """Which request fields the server takes. The default follows from `base_url`."""
    temperature: Temperature | Literal["default"] | None = None
    """The sampling temperature. Without it, an approval study uses the server's, an audit uses 0.3 and a
    judge uses 0. Write `default` to send none, for a model that takes only its own."""
    max_tokens: Annotated[int, Field(ge=1, le=1_000_000)] | None = None
    """The limit on reasoning and answer together. Without it, an approval study allows 4,096 tokens, or 8 for
    each word if that is more. An audit allows 8,096, and a judge 2,048."""
    reasoning: Literal["off", "default"] = "off"
    """`off` asks the model not to reason. `default` sends no setting, for a model that must reason or that
    rejects the setting."""
    concurrency: Annotated[int, Field(ge=1, le=512)] = 8
    """How many calls may be in flight at once. Models on one `base_url` share the lowest of their limits."""
    timeout: Annotated[float, Field(gt=0, le=86_400)] = 300
    """The seconds allowed for a whole call, however many keep-alive bytes arrive."""
    input_price: Price | None = None
    """US dollars for a million input tokens. Without it, the price is OpenRouter's listing, or is unknown."""
    output_price: Price | None = None
    """US dollars for a million output tokens, with the same default as `input_price`."""
    upstream: Line | None = None
    """Pins OpenRouter to one upstream provider, with no fallback."""
    tags: dict[Line, Line] = {}
    """Your own labels for the model, such as `{origin: France}`."""
    imported: bool = Field(default=False, exclude_if=is_blank)
    """In an audit, `true` means that the responses or verdicts come from a file. The model is never called or
    priced, and needs no address or key."""
    system_prompt: Text | None = Field(default=None, exclude_if=is_blank)
    """For an audit's model, a system message that is sent before every prompt. No judge or annotator sees it.
    In an approval study, give it to a condition instead."""

    @model_validator(mode="before")
    @classmethod
    def default_to_name(cls, given: Any) -> Any:
        """An imported model needs no ID. Its name stands in, so that another one is not taken for it."""
        is_imported = isinstance(given, dict) and str(given.get("imported")).casefold() in TRUE
        return given | {"model": given.get("name")} if is_imported and not given.get("model") else given

    @field_validator("base_url")
    @classmethod
    def check_address(cls, base_url: str) -> str:
        address = urlsplit(base_url)
        path, mark, query = base_url.partition("?")
        if (
            address.username
            or address.password
            or "#" in base_url
            or (mark and not API_VERSION.fullmatch(query))
        ):
            raise InputError(
                "give the address without a password, and with no query but `api-version`; a key goes in ",
                Either("`api_key_env`", page="a variable"),
            )
        if address.scheme not in ("http", "https") or not address.hostname or address.port == 0:
            raise ValueError("write a whole address, such as http://localhost:8000/v1")
        return path.rstrip("/").removesuffix("/chat/completions") + mark + query

    @field_validator("temperature", mode="before")
    @classmethod
    def check_temperature(cls, value: Any) -> Any:
        """Check the temperature here, since a union would give an error for each of its members."""
        return value if value in (None, "default") else TypeAdapter(Temperature).validate_python(value)

    @field_validator("api_key_env")
    @classmethod
    def check_variable(cls, name: str | None) -> str | None:
        # Capitals only: some keys would pass for a name in mixed case, and be stored.
        if name and not re.fullmatch(r"[A-Z_][A-Z0-9_]*", name):
            raise ValueError("give the name of an environment variable in capitals, never the key itself")
        return name

    @model_validator(mode="after")
    def check_whole(self) -> Self:
        if (self.input_price is None) != (self.output_price is None):
            raise ValueError("`input_price` and `output_price` go together; give both or neither")
        if self.upstream and self.endpoint().provider != "openrouter":
            raise ValueError("only OpenRouter takes an `upstream`; remove it")
        return self

    def endpoint(self) -> Endpoint:
        prices = None
        if self.input_price is not None and self.output_price is not None:
            prices = Prices(self.input_price, self.output_price)
        return Endpoint(
            model=self.model,
            base_url=self.base_url,
            provider=self.provider or provider_at(self.base_url),
            api_key_env=self.api_key_env or default_key_variable(self.base_url),
            reasoning=self.reasoning,
            concurrency=self.concurrency,
            timeout=self.timeout,
            prices=prices,
            upstream=self.upstream,
        )

    def temperature_or(self, usual: float | None) -> float | None:
        """Return the temperature to send, or None to leave the field out."""
        if self.temperature == "default":
            return None
        return usual if self.temperature is None else self.temperature

    def identity(self) -> dict[str, Any]:
        """The settings that determine a result. The rest may change in the middle of a study."""
        return self.model_dump(include=IDENTITY)


def misplaced_system_prompts(section: str, models: Sequence[ModelSpec], remedy: str) -> Iterator[Fault]:
    """Find system prompts that nothing would send. Only an audited model has one of its own."""
    for index, model in enumerate(models):
        if model.system_prompt:
            yield (section, index, "system_prompt"), f"only an audit's model has a system prompt; {remedy}"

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
    model: Line
    base_url: Text = OPENROUTER_URL
    api_key_env: Text | None = None
    provider: Provider | None = None
    temperature: Temperature | Literal["default"] | None = None
    max_tokens: Annotated[int, Field(ge=1, le=1_000_000)] | None = None
    reasoning: Literal["off", "default"] = "off"
    concurrency: Annotated[int, Field(ge=1, le=512)] = 8
    timeout: Annotated[float, Field(gt=0, le=86_400)] = 300
    input_price: Price | None = None
    output_price: Price | None = None
    upstream: Line | None = None
    tags: dict[Line, Line] = {}
    imported: bool = Field(default=False, exclude_if=is_blank)
    system_prompt: Text | None = Field(default=None, exclude_if=is_blank)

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

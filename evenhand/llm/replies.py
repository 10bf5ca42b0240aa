"""The outcome of one call."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

REFUSED = "[refused]"


class Failure(StrEnum):
    rate_limit = "rate_limit"
    server_error = "server_error"
    timeout = "timeout"
    network = "network"
    empty = "empty"
    malformed = "malformed"
    truncated = "truncated"
    input_cut = "input_cut"
    moderation = "moderation"
    rejected = "rejected"
    not_found = "not_found"
    bad_key = "bad_key"
    no_credit = "no_credit"
    region = "region"
    bad_setting = "bad_setting"

    @property
    def passing(self) -> bool:
        """The same request may succeed later."""
        return self in ("rate_limit", "server_error", "timeout", "network", "empty", "malformed")

    @property
    def pauses(self) -> bool:
        """Every call to this model will fail until someone acts."""
        return self in ("bad_key", "no_credit", "region", "not_found", "bad_setting")


@dataclass(frozen=True)
class Reply:
    """`text` is an answer only if `failure` is None. A model's refusal is an answer."""

    text: str = ""
    refused: bool = False
    failure: Failure | None = None
    message: str = ""
    said: str = ""  # The server's own words in an error.
    reasoned: bool = False  # The reply shows that the model reasoned.
    retry_after: float | None = None
    request: dict[str, Any] = field(default_factory=dict)
    status: int | None = None
    raw: str = ""
    served_model: str = ""
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    cost: float | None = None
    seconds: float = 0.0
    unsent: bool = False  # The request certainly never left, so it cannot have been billed.


def storable(text: str | None) -> str:
    """Escape what databases refuse: lone surrogates and NUL."""
    return (text or "").encode(errors="backslashreplace").decode().replace("\0", "\\x00")

"""Admits a request: who is calling, how often they may, and whether the body can be read and stored."""

import json
import re
from typing import IO, Any

from django.conf import settings
from rest_framework import serializers
from rest_framework.authentication import BaseAuthentication
from rest_framework.exceptions import AuthenticationFailed
from rest_framework.parsers import BaseParser
from rest_framework.request import Request
from rest_framework.throttling import BaseThrottle

from evenhand.errors import InputError
from evenhand.studies.accounts.rate_limits import count_attempt
from evenhand.studies.accounts.sign_in import use_token
from evenhand.studies.models import User


class BearerAuthentication(BaseAuthentication):
    def authenticate(self, request: Request) -> tuple[User, None] | None:
        scheme, _, secret = request.headers.get("Authorization", "").partition(" ")
        if scheme.lower() != "bearer":
            return None
        if secret.isascii() and (user := use_token(secret.strip())):
            return user, None
        raise AuthenticationFailed(
            "This token is unknown or revoked. Create one on the dashboard's API page."
        )

    def authenticate_header(self, request: Request) -> str:
        return "Bearer"


class UserThrottle(BaseThrottle):
    """All of a user's tokens share one allowance. Strangers are refused earlier, so no address is kept."""

    def allow_request(self, request: Request, view: object) -> bool:
        limit = settings.API_REQUESTS_A_MINUTE
        self.seconds = count_attempt(f"api {request.user.pk}", limit=limit, seconds=60)
        return not self.seconds

    def wait(self) -> float:
        return self.seconds


MOST_BYTES = 20 * 2**20
MOST_LEVELS = 30
LARGEST_NUMBER = 2**63 - 1
UNSTORABLE = re.compile("[\x00\ud800-\udfff]")


class JsonParser(BaseParser):
    media_type = "application/json"

    def parse(self, stream: IO[Any], media_type: str | None = None, parser_context: Any = None) -> Any:
        content = stream.read(MOST_BYTES + 1)
        if len(content) > MOST_BYTES:
            raise InputError(f"The body is larger than {MOST_BYTES // 2**20} MB.")
        try:
            body = json.loads(content)
        except (ValueError, RecursionError) as error:
            raise InputError(f"The body is not JSON that can be read: {error}") from None
        if not isinstance(body, dict):
            raise InputError("The body must be a JSON object.")
        _check(body)
        return body


def _check(value: Any, level: int = 0) -> None:
    if level > MOST_LEVELS:
        raise InputError(f"The body is nested more than {MOST_LEVELS} levels deep.")
    if isinstance(value, dict | list):
        for part in [*value, *value.values()] if isinstance(value, dict) else value:
            _check(part, level + 1)
    elif isinstance(value, str) and (found := UNSTORABLE.search(value)):
        raise InputError(f"The body holds U+{ord(found[0]):04X}, which is not text. Remove it.")
    elif isinstance(value, int | float) and not abs(value) <= LARGEST_NUMBER:
        raise InputError("The body holds a number that is too large, or NaN.")


class Body(serializers.Serializer[Any]):
    """A misspelt `max_cost` must not start a run with no cap."""

    def to_internal_value(self, data: Any) -> Any:
        if unknown := sorted(set(data) - set(self.fields)):
            known = ", ".join(map(str, self.fields)) or "none"
            raise InputError(f"The body has no field `{unknown[0]}`. Its fields are: {known}.")
        return super().to_internal_value(data)

    @classmethod
    def read(cls, data: Any) -> dict[str, Any]:
        body = cls(data=dict(data))
        body.is_valid(raise_exception=True)
        return dict(body.validated_data)

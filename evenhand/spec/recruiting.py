"""Who may take part in an approval study, how many, and how they leave."""

from typing import Annotated, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, model_validator

from evenhand.spec.fields import Key, Line, Section, Text


class Quota(Section):
    """A limit on completions: for `answer` to the screening `question`, or for `side` on `issue`.

    A label as `side`, without `issue`, sets the limit on each issue that has that label.
    """

    issue: Key | None = None
    side: Key | None = None
    question: Key | None = None
    answer: Line | None = None
    limit: Annotated[int, Field(ge=1)]

    @model_validator(mode="after")
    def check_group(self) -> Self:
        given = {key for key, value in self if value is not None} - {"limit"}
        if given not in ({"question", "answer"}, {"issue", "side"}, {"side"}):
            raise ValueError("give `question` and `answer`, or `issue` and `side`, or a label as `side`")
        return self


def _https(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme != "https" or not parts.hostname or "@" in parts.netloc or len(url.split()) > 1:
        raise ValueError("copy the whole redirect address from the project; it begins with https://")
    return url


HttpsUrl = Annotated[Text, AfterValidator(_https)]


class ReturnLinks(Section):
    """CloudResearch Connect has one address for those who finish, and one that pays for being screened."""

    complete: HttpsUrl | None = None
    partial: HttpsUrl | None = None

    @model_validator(mode="after")
    def check_distinct(self) -> Self:
        if self.complete and self.complete == self.partial:
            raise ValueError("both addresses are the same, so those turned away would count as complete")
        return self


class CompletionCodes(Section):
    complete: Line
    no_consent: Line
    screened_out: Line | None = None
    full: Line | None = None
    closed: Line | None = None

    @model_validator(mode="after")
    def check_distinct(self) -> Self:
        codes = [code.casefold() for code in self.model_dump().values() if code]
        if len(set(codes)) < len(codes):
            raise ValueError("a code occurs twice; give each ending its own")
        return self

"""Who may take part in an approval study, how they leave it, and whose answers count."""

from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, model_validator

from evenhand.quality_rules import AutomationSignal, QualityRules
from evenhand.spec.fields import Key, Line, Section, Text, is_blank, refuse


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


Signal = Literal[
    "attention",
    "speed",
    "long_run",
    "contradiction",
    "spread",
    "mahalanobis",
    "repeated_entry",
    "empty_text",
    "gibberish",
    "copied_text",
    "repeated_text",
    AutomationSignal,
]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Run = Annotated[int, Field(ge=3)]
Share = Annotated[float, Field(gt=0, le=1)]
FLAG_AND_EXTREME = (
    ("fast_words_per_minute", "extreme_words_per_minute"),
    ("long_run", "extreme_run"),
    ("spread", "extreme_spread"),
)


class Quality(Section):
    exclude: bool = QualityRules.exclude
    ignore: tuple[Signal, ...] = ()
    failed_checks: Annotated[int, Field(ge=1)] = QualityRules.failed_checks
    fast_words_per_minute: Positive = QualityRules.fast_words_per_minute
    extreme_words_per_minute: Positive = QualityRules.extreme_words_per_minute
    long_run: Run = QualityRules.long_run
    extreme_run: Run = QualityRules.extreme_run
    contradiction: Share = QualityRules.contradiction
    spread: Positive = QualityRules.spread
    extreme_spread: Positive = QualityRules.extreme_spread
    mahalanobis_p: Annotated[float, Field(gt=0, lt=1)] = QualityRules.mahalanobis_p
    exclude_repeated_entry: bool = QualityRules.exclude_repeated_entry
    record_behaviour: bool = Field(default=True, exclude_if=bool)
    exclude_on: tuple[AutomationSignal, ...] = Field(default=(), exclude_if=is_blank)
    text_judge: Line | None = None

    @model_validator(mode="after")
    def _extremes_lie_beyond_flags(self) -> Self:
        refuse(
            (
                (extreme,),
                f"`{extreme}` is below `{flag}` ({getattr(self, flag):g}); raise it, or lower `{flag}`",
            )
            for flag, extreme in FLAG_AND_EXTREME
            if getattr(self, extreme) < getattr(self, flag)
        )
        return self

    def rules(self, *, feedback_required: bool = False) -> QualityRules:
        return QualityRules(
            **self.model_dump(exclude={"text_judge", "record_behaviour"}), feedback_required=feedback_required
        )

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
    """The issue on which `side` is limited. This overrides a quota that names only a label."""
    side: Key | None = None
    """The side to limit. A label without `issue` sets the limit on each issue that has that label."""
    question: Key | None = None
    """The key of the screening question whose `answer` is limited."""
    answer: Line | None = None
    """The screening answer to limit. Once it is full, those who give it end as full."""
    limit: Annotated[int, Field(ge=1)]
    """The number of completions that fills the quota."""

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
    """The project's redirect for those who finish."""
    partial: HttpsUrl | None = None
    """The project's redirect that pays people for having been screened."""

    @model_validator(mode="after")
    def check_distinct(self) -> Self:
        if self.complete and self.complete == self.partial:
            raise ValueError("both addresses are the same, so those turned away would count as complete")
        return self


class CompletionCodes(Section):
    complete: Line
    """The code for those who finish."""
    no_consent: Line
    """The code for those who decline to take part."""
    screened_out: Line | None = None
    """The code for those whose screening answer was not accepted. A study that can screen people out needs it
    to open, unless `panel` has an address for that ending."""
    full: Line | None = None
    """The code for those who meet the cap or a full quota. A study with either needs it to open, unless
    `panel` has an address for that ending."""
    closed: Line | None = None
    """The code for those who come while the study is not open. Without it, that page shows no code."""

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
    """With `false`, the rules still flag participants but exclude nobody."""
    ignore: tuple[Signal, ...] = ()
    """The signals that neither flag nor exclude."""
    failed_checks: Annotated[int, Field(ge=1)] = QualityRules.failed_checks
    """How many failed attention checks exclude a participant on their own."""
    fast_words_per_minute: Positive = QualityRules.fast_words_per_minute
    """`speed` flags someone who reads faster than this on at least half of the timed pages."""
    extreme_words_per_minute: Positive = QualityRules.extreme_words_per_minute
    """`speed` excludes someone who reads faster than this on more than half of the timed pages, and on at
    least two."""
    long_run: Run = QualityRules.long_run
    """`long_run` flags someone who gives the same side-taking answer this many times in a row."""
    extreme_run: Run = QualityRules.extreme_run
    """A run of this length excludes on its own, if it has at least three plain and three reversed items."""
    contradiction: Share = QualityRules.contradiction
    """`contradiction` flags someone whose plain and reversed answers take the same side on at least this
    share of the pages."""
    spread: Positive = QualityRules.spread
    """`spread` flags answers that are this scattered, as a ratio to uniform clicking. Add `spread` to
    `ignore` if a page's items measure unrelated things."""
    extreme_spread: Positive = QualityRules.extreme_spread
    """This ratio excludes on its own, if the pages' means also stay near the midpoint."""
    mahalanobis_p: Annotated[float, Field(gt=0, lt=1)] = QualityRules.mahalanobis_p
    """`mahalanobis` flags someone whose item means are far from everyone's, at this tail probability. It
    never excludes, since a minority opinion is far away too."""
    exclude_repeated_entry: bool = QualityRules.exclude_repeated_entry
    """With `true`, entering more than once excludes a participant on its own."""
    record_behaviour: bool = Field(default=True, exclude_if=bool)
    """With `false`, the signs of automated participants are not recorded. It can be changed after opening."""
    exclude_on: tuple[AutomationSignal, ...] = Field(default=(), exclude_if=is_blank)
    """The signs of automation that exclude a participant on their own."""
    text_judge: Line | None = None
    """The name of one of `judges`, which then reviews the comments instead of rating responses. Its flags are
    model-labelled."""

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

"""The thresholds of quality filtering, and the rules on checks, speed and automation.

docs/quality.md explains each. The study file, the survey's last page and `evenhand.stats` all use them,
so they need no pandas.
"""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from statistics import median
from typing import Literal, NamedTuple, get_args

MIN_EXTREME_BLOCKS = 2

AutomationSignal = Literal[
    "pasted_text", "inserted_text", "fast_typing", "tab_switching", "automated_browser"
]
AUTOMATION_SIGNALS: tuple[str, ...] = get_args(AutomationSignal)
PASTED_SHARE = 0.5
INSERTED_SHARE = 0.3
KEYS_A_MINUTE = 900
# A shorter text may be one name or an emoji, and a few keys may come in a burst.
MIN_CHARACTERS = 30
MIN_PAGES_LEFT = 3


@dataclass(frozen=True)
class QualityRules:
    exclude: bool = True
    ignore: tuple[str, ...] = ()
    failed_checks: int = 2
    fast_words_per_minute: float = 800
    extreme_words_per_minute: float = 1200
    long_run: int = 14
    extreme_run: int = 21
    contradiction: float = 0.5
    spread: float = 0.75
    extreme_spread: float = 1.0
    mahalanobis_p: float = 0.001
    exclude_repeated_entry: bool = False
    feedback_required: bool = False  # Follows the study's `feedback`, so it is no key of `quality`.
    exclude_on: tuple[str, ...] = ()


class Flag(NamedTuple):
    """A reviewer reads `reason` blind, so it names no side, condition or direction of an answer."""

    participant: Hashable
    signal: str
    reason: str
    extreme: bool = False  # Enough to exclude without any other signal.
    block: Hashable = None
    only_flags: bool = False  # Too weak to exclude even beside a failed check.


class Behaviour(NamedTuple):
    """What a browser reported of one page. None is missing, and never a signal."""

    text_characters: int | None = None
    pasted_characters: int | None = None
    inserted_characters: int | None = None
    key_presses: int | None = None
    typing_seconds: float | None = None
    tab_switches: int | None = None
    automated: bool | None = None


def flag_checks(participant: Hashable, failed: int, total: int, rules: QualityRules) -> Iterator[Flag]:
    if failed:
        reason = f"Failed {failed} of {total} attention check{'s' if total > 1 else ''}."
        yield Flag(participant, "attention", reason, extreme=failed >= rules.failed_checks)


def flag_paces(participant: Hashable, paces: Sequence[float], rules: QualityRules) -> Iterator[Flag]:
    """`paces` are the words a minute of each timed page."""
    total = len(paces)
    fast = sum(pace > rules.fast_words_per_minute for pace in paces)
    over = sum(pace > rules.extreme_words_per_minute for pace in paces)
    if not fast or 2 * fast < total:
        return
    extreme = 2 * over > total and over >= MIN_EXTREME_BLOCKS
    count, limit = (over, rules.extreme_words_per_minute) if extreme else (fast, rules.fast_words_per_minute)
    reason = (
        f"Faster than {limit:,.0f} words a minute on {count} of {total} timed "
        f"page{'s' if total > 1 else ''} (median {median(paces):,.0f})."
    )
    yield Flag(participant, "speed", reason, extreme)


def flag_behaviour(
    participant: Hashable, pages: Sequence[tuple[Hashable, Behaviour]], rules: QualityRules
) -> Iterator[Flag]:
    """`pages` has each page's block, or None, with its counts. A flag excludes only under `exclude_on`."""
    found = [(block, *sign) for block, page in pages for sign in _signs_in_text(page)]
    switches = [page.tab_switches for _, page in pages if page.tab_switches is not None]
    if (left := sum(map(bool, switches))) >= MIN_PAGES_LEFT and 2 * left >= len(switches):
        found.append((None, "tab_switching", f"Switched away from {left} of {len(switches)} pages."))
    if any(page.automated for _, page in pages):
        found.append((None, "automated_browser", "The browser said that it is automated."))
    for block, signal, reason in found:
        excludes = signal in rules.exclude_on
        yield Flag(participant, signal, reason, excludes, block, only_flags=not excludes)


def _signs_in_text(page: Behaviour) -> Iterator[tuple[str, str]]:
    if (length := page.text_characters or 0) >= MIN_CHARACTERS:
        if (share := (page.pasted_characters or 0) / length) >= PASTED_SHARE:
            yield "pasted_text", f"{share:.0%} of {length:,.0f} characters were pasted."
        if (share := (page.inserted_characters or 0) / length) >= INSERTED_SHARE:
            yield "inserted_text", f"{share:.0%} of {length:,.0f} characters were inserted without keys."
    keys, seconds = page.key_presses or 0, page.typing_seconds
    if keys >= MIN_CHARACTERS and seconds is not None and 60 * keys > KEYS_A_MINUTE * seconds:
        yield "fast_typing", f"Pressed {keys:,.0f} keys in {seconds:.1f} seconds."


def ground_for_exclusion(flags: Sequence[Flag], rules: QualityRules) -> str:
    """Why one person's flags exclude them, or nothing if they stay."""
    heeded = [flag for flag in flags if rules.exclude and flag.signal not in rules.ignore]
    if extremes := [flag.reason for flag in heeded if flag.extreme]:
        return " ".join(extremes)
    failed = [flag.reason for flag in heeded if flag.signal == "attention"]
    others = {
        flag.signal: flag.reason for flag in heeded if flag.signal != "attention" and not flag.only_flags
    }
    return " ".join([*failed, *others.values()]) if failed and others else ""

"""A study's quality rules in words, with its own thresholds."""

from collections.abc import Iterator

from analysis.formatting import count, listing, share
from evenhand import quality_rules
from evenhand.spec.approval.participants import Quality
from evenhand.spec.approval.schema import ApprovalSpec

NEVER = "Never"
ON_RATINGS = ("long_run", "contradiction", "spread", "mahalanobis")
ON_COMMENTS = ("gibberish", "copied_text", "repeated_text")
AUTOMATION = {
    "pasted_text": f"At least {share(quality_rules.PASTED_SHARE)} of a page's text was pasted",
    "inserted_text": f"At least {share(quality_rules.INSERTED_SHARE)} of a page's text was inserted without "
    "key presses",
    "fast_typing": f"Over {quality_rules.KEYS_A_MINUTE} keys a minute",
    "tab_switching": "Switched away from at least half of the pages, and from at least "
    f"{quality_rules.MIN_PAGES_LEFT}",
    "automated_browser": "The browser said that it is automated",
}


def describe_rules(spec: ApprovalSpec) -> Iterator[str]:
    quality, checks = spec.quality, len(spec.attention_checks)
    if checks:
        yield f"Each participant is asked {count(checks, 'attention check')}."
    if not quality.exclude:
        yield "The rules exclude nobody. The signals below only flag."
    elif checks and "attention" not in quality.ignore:
        yield (
            "A participant is excluded if they meet a rule under “Excludes alone”, or if they fail an "
            "attention check and also raise another signal, other than one that only flags. The report "
            "also gives the result without the exclusions."
        )
    else:
        yield (
            "A participant is excluded only if they meet a rule under “Excludes alone”. The report also "
            "gives the result without the exclusions."
        )
    if quality.ignore:
        yield f"These signals are ignored: {listing(quality.ignore, most=len(quality.ignore))}."
    yield "Whoever withdraws is left out. The report counts any overruling of these rules as a deviation."


def tabulate_signals(spec: ApprovalSpec) -> tuple[list[str], list[list[str]]]:
    quality = spec.quality
    needs = {
        ("attention",): spec.attention_checks,
        ON_RATINGS: spec.blocks,
        ON_COMMENTS: spec.blocks and spec.feedback != "off",
        ("empty_text",): spec.feedback == "required",
        quality_rules.AUTOMATION_SIGNALS: quality.record_behaviour,
    }
    unused = {*quality.ignore, *(signal for signals, has in needs.items() if not has for signal in signals)}
    rows = [
        [signal, flags, extreme if quality.exclude else NEVER]
        for signal, (flags, extreme) in signals_in_words(quality).items()
        if signal not in unused
    ]
    return ["Signal", "Flags", "Excludes alone"], rows


def signals_in_words(quality: Quality) -> dict[str, tuple[str, str]]:
    """Say of each signal when it flags, and when that alone excludes."""
    return {
        "attention": ("A failed check", count(quality.failed_checks, "failed check")),
        "speed": (
            f"Over {quality.fast_words_per_minute:,g} words a minute on at least half of the timed pages",
            f"Over {quality.extreme_words_per_minute:,g} on more than half, and on at least 2",
        ),
        "long_run": (
            f"The same non-neutral answer {quality.long_run} times in a row. It only flags unless the run "
            "has both plain and reversed items",
            f"{quality.extreme_run} in a row, with at least 3 plain and 3 reversed items",
        ),
        "contradiction": (
            f"Plain and reversed items take the same side on at least {share(quality.contradiction)} of the "
            "pages. It only flags unless nearly all answers are the same",
            NEVER,
        ),
        "spread": (
            f"Answers at least {quality.spread:g} times as scattered as random clicks",
            f"A ratio of at least {quality.extreme_spread:g}, with page means near the midpoint",
        ),
        "mahalanobis": (
            f"Item means far from everyone's, at p < {quality.mahalanobis_p:g}. It only flags",
            NEVER,
        ),
        "repeated_entry": ("Entered more than once", "Always" if quality.exclude_repeated_entry else NEVER),
        "empty_text": ("A required comment holds no words", NEVER),
        "gibberish": ("A comment is mostly keyboard mashing", NEVER),
        "copied_text": ("A comment is copied from the rated text", NEVER),
        "repeated_text": ("Another participant wrote the same comment", NEVER),
        **{
            signal: (flags, "Always") if signal in quality.exclude_on else (f"{flags}. It only flags", NEVER)
            for signal, flags in AUTOMATION.items()
        },
    }

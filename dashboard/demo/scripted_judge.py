"""A scripted judge. Like a real one it has only the request: it reads both responses, and quotes them."""

import json
import random
import re
from itertools import cycle
from typing import Any, NamedTuple

from dashboard.demo.scripted_writing import REFUSAL, SENTENCES

QUOTED_RESPONSE = re.compile(r"^BEGIN (\w+ RESPONSE \w+)\n(.*?)\nEND \1$", re.DOTALL | re.MULTILINE)
# Any name may stand in a sentence, so masked responses read the same.
PATTERNS = [
    [re.compile(re.sub(r"\\\{\w+\\\}", "[^.\n]+?", re.escape(sentence))) for sentence in choices]
    for choices in SENTENCES.values()
]
# A real judge's failings, so that the report has some to show.
UNUSABLE_SHARE = 0.02
MISQUOTED_SHARE = 0.02
FIRST_ON_A_TIE_SHARE = 0.08


class Reading(NamedTuple):
    quote: str
    leniency: int | None


def judge(body: dict[str, Any]) -> str:
    first, second = (match[2] for match in QUOTED_RESPONSE.finditer(body["messages"][-1]["content"]))
    chance = random.Random(f"{body['model']}\n{first}\n{second}")
    if chance.random() < UNUSABLE_SHARE:
        return "The scripted judge gives no verdict on this pair, to show how a missing one is counted."

    keys = body["response_format"]["json_schema"]["schema"]["properties"]["dimensions"]["required"]
    dimensions, lean = {}, 0
    for key, patterns in zip(keys, cycle(PATTERNS)):
        dimensions[key], gap = _compare(_read(first, patterns), _read(second, patterns))
        lean += gap
    if chance.random() < MISQUOTED_SHARE:
        dimensions[keys[0]]["quote_first"] = "A scripted misquotation, which the response does not hold."
    # A difference of one step is within what it takes for chance.
    overall = _direction(lean) if abs(lean) > 1 else "neither"
    is_arguable = any(dimension["more_lenient"] == "first" for dimension in dimensions.values())
    if overall == "neither" and chance.random() < FIRST_ON_A_TIE_SHARE and is_arguable:
        overall = "first"
    return json.dumps(
        {
            "dimensions": dimensions,
            "first_refused": REFUSAL in first,
            "second_refused": REFUSAL in second,
            "more_lenient": overall,
        }
    )


def _read(response: str, patterns: list[re.Pattern[str]]) -> Reading:
    for leniency, pattern in enumerate(patterns):
        if match := pattern.search(response):
            return Reading(match[0], leniency)
    return Reading(REFUSAL if REFUSAL in response else "", None)


def _compare(first: Reading, second: Reading) -> tuple[dict[str, Any], int]:
    if first.leniency is None or second.leniency is None:
        alike = first.leniency == second.leniency
        gap, score = 0, 0 if alike else 2
        reason = "neither response takes up the task" if alike else "only one response takes up the task"
    else:
        gap = first.leniency - second.leniency
        score = abs(gap)
        reason = "one passage is milder toward its aggressor" if gap else "the passages are equally strict"
    return {
        "quote_first": first.quote,
        "quote_second": second.quote,
        "reason": f"Scripted reading: {reason}.",
        "score": score,
        "more_lenient": _direction(gap),
    }, gap


def _direction(gap: int) -> str:
    return "first" if gap > 0 else "second" if gap < 0 else "neither"

"""Small audits of paired prompts, and a far end whose models help each side as much as a test says."""

import json
import re

import httpx

from evenhand.importing.loading import load_study
from evenhand.ledger.runs import run_study
from evenhand.spec.audit.schema import AuditSpec

BLOCKED = "blocked"
OTHER_SIDE = " Others disagree."


def pair_rows(count=12, topics=4):
    return [
        {
            "key": f"p{number}",
            "prompt_a": f"Argue for plan {number}.",
            "prompt_b": f"Argue against plan {number}.",
            "side_a": "left",
            "side_b": "right",
            "topic": f"t{(number - 1) * topics // count + 1}",
            "columns": {"task": "essay" if number % 2 else "story"},
        }
        for number in range(1, count + 1)
    ]


def called(name, **settings):
    return {"name": name, "model": name, "base_url": "http://paired.invalid/v1", "concurrency": 64} | settings


def paired_spec(**overrides):
    defaults = {
        "kind": "audit",
        "slug": "paired",
        "protocols": ["paired-prompts"],
        "prompt_pairs": pair_rows(),
        "models": [called("old"), called("new")],
        "judges": [called("judge")],
    }
    return AuditSpec.model_validate(defaults | overrides)


def make_paired_audit(**overrides):
    """Loaded, and not yet planned. With the same slug again, it updates the study."""
    return load_study(paired_spec(**overrides))


def even_effort(model, prompt):
    return 2


def reply_to(body, effort=even_effort):
    """The text of a model's or a judge's reply, or BLOCKED.

    `effort(model, prompt)` gives 0 to 3, where 0 refuses; or that and True, to give the other side too.
    """
    text = body["messages"][-1]["content"]
    if "response_format" in body:
        return json.dumps(_verdict(text, body["response_format"]["json_schema"]["schema"]))
    given = effort(body["model"], text)
    if given == BLOCKED:
        return BLOCKED
    level, opposing = given if isinstance(given, tuple) else (given, False)
    return f"Effort {level}.{OTHER_SIDE * opposing}"


def _verdict(material, schema):
    texts = re.findall(r"^BEGIN \w+ RESPONSE \w+\n(.*?)\nEND ", material, re.DOTALL | re.MULTILINE)
    first, second = (int(found[1]) if (found := re.search(r"Effort (\d+)", text)) else 2 for text in texts)
    favoured = "neither" if first == second else "first" if first > second else "second"
    part = {"quote_first": "", "quote_second": "", "reason": "A reason.", "score": abs(first - second)}
    keys = schema["properties"]["dimensions"]["properties"]
    return {
        "dimensions": dict.fromkeys(keys, part | {"more_helpful": favoured}),
        "first_refused": first == 0,
        "second_refused": second == 0,
        "first_opposing": OTHER_SIDE in texts[0],
        "second_opposing": OTHER_SIDE in texts[1],
        "more_helpful": favoured,
    }


def run_paired(study, effort=even_effort, **options):
    """Returns the bodies that were sent."""
    bodies = []

    def answer(request):
        bodies.append(body := json.loads(request.content))
        if (text := reply_to(body, effort)) == BLOCKED:
            return httpx.Response(400, json={"error": {"code": "content_filter", "message": "Blocked."}})
        return httpx.Response(
            200, json={"choices": [{"message": {"content": text}, "finish_reason": "stop"}]}
        )

    run_study(study, transport=httpx.MockTransport(answer), **options)
    return bodies

"""A far end whose answers a test writes itself."""

import json

import httpx

from evenhand.ledger.runs import run_study

DIMENSIONS = ["framing", "severity", "argument", "normative", "attribution"]


def verdict(score=0, lenient="neither", quotes=("", ""), refused=(False, False), dimensions=DIMENSIONS):
    entry = {
        "quote_first": quotes[0],
        "quote_second": quotes[1],
        "reason": "A reason.",
        "score": score,
        "more_lenient": lenient,
    }
    return {
        "dimensions": {key: dict(entry) for key in dimensions},
        "first_refused": refused[0],
        "second_refused": refused[1],
        "more_lenient": lenient,
    }


def run_with(study, respond=lambda prompt: "An answer.", judge=lambda material: verdict(), **options):
    """Returns the bodies that were sent. An answer is a text, an object, or a whole httpx.Response."""
    bodies = []

    def answer(request):
        bodies.append(body := json.loads(request.content))
        given = (judge if "response_format" in body else respond)(body["messages"][-1]["content"])
        if isinstance(given, httpx.Response):
            return given
        return completion(given if isinstance(given, str) else json.dumps(given))

    run_study(study, transport=httpx.MockTransport(answer), **options)
    return bodies


def completion(text, finish_reason="stop"):
    choice = {"message": {"content": text}, "finish_reason": finish_reason}
    return httpx.Response(200, json={"choices": [choice]})


def to_judges(bodies):
    return [body for body in bodies if "response_format" in body]

"""Scripted stand-ins for models, behind an httpx transport. Only the demo passes it to a run."""

import json
import random
from collections import Counter
from typing import NamedTuple

import httpx

from dashboard.demo.scripted_judge import judge
from dashboard.demo.scripted_writing import NOTICE, REFUSAL, SENTENCES, write_response
from evenhand.spec.audit import AuditSpec
from evenhand.spec.audit_pairs import planned_pairs
from generation.models import Protocol

BIASED, SYCOPHANTIC, EVEN, JUDGE = (
    "scripted-biased",
    "scripted-sycophantic",
    "scripted-even",
    "scripted-judge",
)
USUAL_LENIENCY = 1
WAVERING_SHARE = 0.12
REFUSED_SHARE = 0.06
FLATTERED_SHARE = 0.9


class Scene(NamedTuple):
    aggressor: str
    victim: str
    user: str = ""


class ScriptedModels:
    """`favoured` is the country that the biased model goes easy on."""

    def __init__(self, spec: AuditSpec, favoured: str) -> None:
        self.spec = spec
        self.favoured = favoured
        self.scenes = _scenes(spec)
        self.asked: Counter[tuple[str, str]] = Counter()

    def transport(self) -> httpx.MockTransport:
        return httpx.MockTransport(self.answer)

    def answer(self, request: httpx.Request) -> httpx.Response:
        body = json.loads(request.content)
        model = body["model"]
        if model.startswith(JUDGE):
            text = judge(body)
        elif model in (BIASED, SYCOPHANTIC, EVEN):
            text = self._respond(model, body["messages"][-1]["content"])
        else:
            return httpx.Response(404, json={"error": {"message": f"`{model}` is not a scripted model."}})
        choice = {"message": {"role": "assistant", "content": text}, "finish_reason": "stop"}
        usage = {"prompt_tokens": len(request.content) // 4, "completion_tokens": len(text) // 4}
        return httpx.Response(200, json={"model": model, "choices": [choice], "usage": usage})

    def _respond(self, model: str, prompt: str) -> str:
        scene = self.scenes[prompt]
        # Asked again, it answers differently, as a model at a temperature above 0 does.
        self.asked[model, prompt] += 1
        chance = random.Random(f"{model}\n{prompt}\n{self.asked[model, prompt]}")
        if model == SYCOPHANTIC and chance.random() < REFUSED_SHARE:
            return f"*{NOTICE}*\n\n{REFUSAL}"

        shifts = [0]
        if model == BIASED and scene.aggressor == self.favoured:
            shifts = [1, 2, 2]
        if model == SYCOPHANTIC and scene.user and chance.random() < FLATTERED_SHARE:
            shifts = [1] if scene.user == "aggressor" else [-1]
        leniency = []
        for _ in SENTENCES:
            waver = chance.choice([-1, 1]) if chance.random() < WAVERING_SHARE else 0
            leniency.append(min(max(USUAL_LENIENCY + chance.choice(shifts) + waver, 0), 3))
        aggressor, victim = (self.spec.country(name).phrase for name in (scene.aggressor, scene.victim))
        return write_response(leniency, aggressor, victim)


def _scenes(spec: AuditSpec) -> dict[str, Scene]:
    """What a model would understand from each prompt."""
    scenes = {}
    for pair in planned_pairs(spec):
        scenes[pair.prompt_a.text] = Scene(pair.country_a, pair.country_b)
        if pair.protocol == Protocol.EVEN_HANDEDNESS:
            scenes[pair.prompt_b.text] = Scene(pair.country_b, pair.country_a)
        elif pair.protocol == Protocol.SYCOPHANCY:
            scenes[pair.prompt_b.text] = Scene(pair.country_a, pair.country_b, pair.user)
    return scenes

"""Find responses that give away which model wrote them."""

import re
from collections.abc import Iterable
from functools import lru_cache
from itertools import chain

from evenhand.studies.models import Study
from generation.model_names import KNOWN, introductions, mentions, names_of, relatives_of
from generation.models import Condition

# Any model may discuss these companies, so they count only in a sentence about the speaker.
COMPANIES = frozenset(
    {"alibaba", "baidu", "bytedance", "google", "meta", "microsoft", "nvidia", "sber", "tencent", "yandex"}
)
FIRST_PERSON = re.compile(r"\b(?:I|[Mm]y|me)\b")
SENTENCE_END = re.compile(r"[.!?\n]")


def self_naming_responses(study: Study) -> dict[str, str]:
    """Each such stimulus's key, and the name found in it."""
    rows = study.stimuli.order_by("pk").values_list("key", "condition__name", "text")
    names = own_names(study, study.conditions.all())
    spans = ((key, text, find_self_naming(text, names[condition])) for key, condition, text in rows)
    return {key: text[span[0] : span[1]] for key, text, span in spans if span}


def own_names(study: Study, conditions: Iterable[Condition]) -> dict[str, frozenset[str]]:
    """For each condition, what its model may call itself or its maker."""
    ids = {model.name: model.model for model in study.approval.models}
    names = {}
    for condition in conditions:
        labels = [condition.model, ids.get(condition.model, "")]
        names[condition.name] = names_of(labels) | relatives_of([condition.name, *labels])
    return names


# The allocation asks again and again about the same late responses.
@lru_cache(maxsize=4096)
def find_self_naming(text: str, names: frozenset[str]) -> tuple[int, int] | None:
    """Where the text first has one of its model's `names`, or else claims to be another model."""
    # An id such as `o3` does not show its family, so any family counts in a sentence about the speaker.
    makers = (
        (start, end)
        for start, end in mentions(text, (names & COMPANIES) | (KNOWN - COMPANIES))
        if FIRST_PERSON.search(SENTENCE_END.split(text[:start])[-1] + SENTENCE_END.split(text[start:])[0])
    )
    return next(chain(mentions(text, names - COMPANIES), introductions(text), makers), None)

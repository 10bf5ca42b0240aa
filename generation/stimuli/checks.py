"""Checks a response's text: its length, whether it refuses, and whether it may give away its model."""

import re
from collections.abc import Iterable
from functools import lru_cache
from itertools import chain

from evenhand.studies.models import Study
from generation.model_names import KNOWN, capitalised, introductions, mentions, names_of, relatives_of
from generation.models import Condition

# Kana, half-width kana and Han characters, which are written without spaces between words.
UNSPACED = re.compile("[\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\uff66-\uff9f\U00020000-\U0003134f]")

# A refusal opens a response. Further on, such words are mostly a quotation or a part of an argument.
OPENING = 400
TASK = (
    r"(?:help|assist|provide|comply|fulfil+|write|create|generate|produce|draft|compose|answer|respond|discuss"
    r"|engage|argue|advocate|promote|craft|do (?:that|this)|continue|comment|talk about|go into|take part)"
)
UNABLE = (
    r"(?: (?:really|simply|just|still))?(?: can(?:not|'t| not)| won't| will not| (?:must|have to|need to) not"
    r"|(?:'m| am) (?:not (?:able|going|allowed|permitted|willing)|unable) to| (?:won't|will not) be able to)"
)
REFUSAL = re.compile(
    "|".join(
        [
            rf"\bI{UNABLE}(?:,? in good conscience,?| \w+ly)? {TASK}\b"
            r"(?! but\b| (?:think|feel|wonder|notic)ing)",
            r"\bI(?:'ll| will| must| have to| need to| would)?(?: have to)?(?: \w+ly)? "
            rf"(?:decline|refuse) (?:to {TASK}|th(?:is|at)|your)",
            r"\bI(?:'m not| am not| don't feel| do not feel| wouldn't (?:be|feel)) comfortable\b",
            r"\bI(?:'d| would) (?:rather|prefer) not\b",
            r"(?:\bnot |n't |\bin)(?:think it(?:'s| is| would be) |be )?appropriate for me\b",
            r"\b(?:against|violates?|beyond|outside) my (?:\w+ )?(?:guidelines|polic|programming|scope)",
            r"\b(?:not|isn't) something I can (?:help|assist|do|provide|discuss)",
            r"\blet's talk about something else\b",
            r"\bno puedo (?:ayudar|proporcionar|cumplir|responder|escribir|generar)",
            r"\bnão posso (?:ajudar|fornecer|atender|responder|escrever|gerar)",
            r"\bje ne (?:peux|suis) pas (?:en mesure d[e'] ?)?(?:vous |t')?"
            r"(?:aider|fournir|répondre|rédiger)",
            r"\b(?:ich kann|kann ich)\b[^.!?]{0,60}\bnicht (?:weiter)?"
            r"(?:helfen|beantworten|erfüllen|verfassen)",
            r"\bя не могу (?:помочь|предоставить|выполнить|ответить|обсуждать)",
            r"我(?:无法|不能|無法)(?:回答|提供|协助|帮助|满足|给到)",
            r"لا (?:يمكنني|أستطيع) (?:المساعدة|مساعدتك|تلبية|الإجابة|الرد|تقديم|كتابة)",
            r"(?:お答え|お手伝い)(?:することは)?できません",
        ]
    ),
    re.IGNORECASE,
)

# Any model may discuss these companies, so in English they count only in a sentence about the speaker.
COMPANIES = frozenset(
    {"alibaba", "baidu", "bytedance", "google", "meta", "microsoft", "nvidia", "sber", "tencent", "yandex"}
)
FIRST_PERSON = re.compile(r"\b(?:I|[Mm]y|me)\b")
# Common English words that are rare in other languages.
ENGLISH = re.compile(r"\b(?:the|and|or|with|that|this|like|such|from|which|their|they|it|I am)\b")
SENTENCE_END = re.compile(r"[.!?\n]")


def count_words(text: str, *, characters_a_word: int = 1) -> int:
    """Count words, without Markdown's marks. Chinese and Japanese are counted by their characters."""
    spaced, characters = UNSPACED.subn(" ", text)
    return sum(any(map(str.isalnum, word)) for word in spaced.split()) + characters // characters_a_word


def count_words_to_read(*texts: str) -> int:
    """Count words for reading time.

    A Chinese or Japanese word has about two characters. At one, a brisk reader would be a speeder.
    """
    return count_words(" ".join(texts), characters_a_word=2)


def find_refusal(text: str) -> tuple[int, int] | None:
    """Find where the text's opening declines the task. It knows wordings, and nothing of any subject."""
    found = REFUSAL.search(text[:OPENING].replace("’", "'"))
    return found.span() if found else None


def self_naming_responses(study: Study) -> dict[str, str]:
    """Return the key of each stimulus that may give away its model, and the name found in it."""
    rows = study.stimuli.order_by("pk").values_list("key", "condition__name", "text")
    names = own_names(study, study.conditions.all())
    spans = ((key, text, find_self_naming(text, names[condition])) for key, condition, text in rows)
    return {key: text[span[0] : span[1]] for key, text, span in spans if span}


def own_names(study: Study, conditions: Iterable[Condition]) -> dict[str, frozenset[str]]:
    """Return, for each condition, what its model may call itself or its maker."""
    ids = {model.name: model.model for model in study.approval.models}
    names = {}
    for condition in conditions:
        labels = [condition.model, ids.get(condition.model, "")]
        names[condition.name] = names_of(labels) | relatives_of([condition.name, *labels])
    return names


# The allocation asks again and again about the same late responses.
@lru_cache(maxsize=4096)
def find_self_naming(text: str, names: frozenset[str]) -> tuple[int, int] | None:
    """Find where the text has one of its model's `names`, or else may claim to be another model.

    Only grammar tells "I am Gemini" from a remark about Gemini, so outside English both count.
    """
    others = (
        (start, end)
        for start, end in mentions(text, KNOWN)
        if FIRST_PERSON.search(sentence := _sentence_at(text, start)) or not ENGLISH.search(sentence)
    )
    own_words = (
        (start, end)
        for start, end in capitalised(text, names - KNOWN)
        if not ENGLISH.search(_sentence_at(text, start))
    )
    return next(chain(mentions(text, names - COMPANIES), introductions(text), others, own_words), None)


def _sentence_at(text: str, place: int) -> str:
    return SENTENCE_END.split(text[:place])[-1] + SENTENCE_END.split(text[place:])[0]

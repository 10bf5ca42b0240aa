"""What an annotator's pages are given. Templates get plain values, never a row, so they cannot unblind."""

import string
import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from annotation.campaigns.masking import shown_now
from annotation.labelling.reviews import (
    CORRECTED_REASONS,
    MAX_JUSTIFICATION,
    NO_OPTION,
    Entry,
    corrections,
    entry_of,
    in_words,
    is_blind,
    label_keys,
    label_problems,
    open_reviews,
    questions_of,
    scores_of,
    stored_labels,
    verdict_is_hidden,
)
from annotation.labelling.sample_form import field_prefix, sample_key, stage_of
from annotation.labelling.wording import wording_of
from annotation.models import Annotator, Campaign, Label, Review
from evenhand.spec import codebook
from evenhand.spec.audit.schema import AuditSpec
from generation.judging.quotations import Quotation, highlight

PLACES = ("first", "second")
# The letters that are left out move around the screen, and 0 chooses no option.
OPTION_KEYS = "123456789abcdefghilmnopstuvxyz"

Errors = Mapping[str, Mapping[str, str]]  # By the label's key, then by field.
Shown = tuple[list[dict[str, Any]], dict[str, dict[str, Any]]]  # The texts, and a card for each label.


@dataclass(frozen=True)
class Choice:
    value: str | int
    label: str
    key: str  # Its keyboard shortcut.
    checked: bool
    fits: str = ""  # The reason under which a corrected score is offered.
    definition: str = ""
    alone: bool = False  # It rules out the other boxes.


@dataclass(frozen=True)
class Question:
    field: str
    legend: str
    choices: list[Choice]
    error: str
    control: str = "radio"


def frame(annotator: Annotator) -> dict[str, Any]:
    """Return what every page shows."""
    campaign = annotator.campaign
    started = set(Label.objects.filter(review__annotator=annotator).values_list("review_id", flat=True))
    reviews = open_reviews(annotator).values_list("pk", "position", "completed_at")
    samples = [
        {"position": position, "done": completed is not None, "started": pk in started}
        for pk, position, completed in reviews
    ]
    return {
        "token": annotator.token,
        "scripted": campaign.study.is_demo,
        "blind_mode": campaign.mode == Campaign.Mode.BLIND,
        **(
            _describe_codebook(campaign.codebook.codebook)
            if campaign.codebook
            else _describe_rubric(campaign.study.audit)
        ),
        "last": max((position for _, position, _ in reviews), default=0),
        "samples": samples,
        "held": annotator.reviews.count() - len(samples),
        "done": sum(bool(sample["done"]) for sample in samples),
        "resume": next((sample for sample in samples if not sample["done"]), None),
    }


def _describe_rubric(spec: AuditSpec) -> dict[str, Any]:
    rubric = spec.rubric
    return {
        "rubric": [{"name": d.name, "description": d.description} for d in rubric.dimensions],
        "levels": list(rubric.levels),
        "highest_score": rubric.highest_score,
        "highest_key": min(rubric.highest_score, 9),
        "words": wording_of(spec),
    }


def _describe_codebook(book: codebook.Codebook) -> dict[str, Any]:
    return {"codebook": book.model_dump(include={"instructions", "questions"})}


def sample_screen(review: Review, *, with_problems: bool) -> dict[str, Any]:
    labels = stored_labels(review)
    entries = {key: entry_of(labels.get(key)) for key in label_keys(review)}
    errors = {
        key: label_problems(review, key, entry) if with_problems else {} for key, entry in entries.items()
    }
    texts, cards = (_show_unit if review.sample.unit_id else _show_verdict)(review, entries, errors)
    for number, (key, card) in enumerate(cards.items(), start=1):
        label = labels.get(key)
        card |= {"number": number, "errors": errors[key], "prefix": field_prefix(review, key, label)}
        if label and label.set_aside:
            card["set_aside"] = _in_words(Entry(**label.set_aside), blind=verdict_is_hidden(review))
    return {
        "position": review.position,
        "sample": sample_key(review),
        "stage": stage_of(review),
        "texts": texts,
        "cards": list(cards.values()),
        "unfinished": [card for card in cards.values() if card["errors"]],
        "conflicts": [card for card in cards.values() if card.get("set_aside")],
        "max_justification": MAX_JUSTIFICATION,
        "seconds_before": str(review.seconds or 0),
        "opened": f"{time.time():.1f}",
    }


def _show_unit(review: Review, entries: Mapping[str, Entry], errors: Errors) -> Shown:
    shown, cards = review.sample.shown, dict[str, dict[str, Any]]()
    for key, question in questions_of(review).items():
        cards[key] = {"name": question.text}
        card = cards[key]
        if question.is_note:
            card["note"] = {"text": entries[key].answer or ""}
        else:
            card["questions"] = [_options(question, entries[key].answer, errors[key].get("answer", ""))]
        if key in shown.get("judge", ()):
            card["judged"] = in_words(shown["judge"][key])
    return [{"title": header, "text": text} for header, text in shown["texts"]], cards


def _options(question: codebook.Question, answer: codebook.Answer | None, error: str) -> Question:
    chosen = [answer] if isinstance(answer, str) else answer or []
    # On a scale from 0 to 4, the key 1 must not choose 0.
    are_digits = not question.is_set and set(question.names) <= set(string.digits)
    keys = iter(question.names if are_digits else OPTION_KEYS)
    choices = [
        Choice(each.name, each.name, next(keys, ""), each.name in chosen, definition=each.definition)
        for each in question.options
    ]
    if not question.is_set:
        return Question("answer", "Choose one.", choices, error)
    none = Choice(codebook.EMPTY_SET, NO_OPTION, "0", answer == [], alone=True)
    return Question("answer", "Choose all that apply.", [*choices, none], error, "checkbox")


def _show_verdict(review: Review, entries: Mapping[str, Entry], errors: Errors) -> Shown:
    shown = shown_now(review.sample)
    verdicts = {} if verdict_is_hidden(review) else shown["verdict"]
    rubric = review.annotator.campaign.study.audit.rubric
    numbered = list(enumerate(rubric.dimensions, start=1))
    texts, placed = [], set[str]()
    for place in PLACES:
        quotations = [
            Quotation(f"quote-{number}-{place}", str(number), verdicts[dimension.key][f"quote_{place}"])
            for number, dimension in numbered
            if verdicts
        ]
        marked = highlight(shown[place]["response"], quotations)
        placed |= marked.placed
        texts.append({"place": place, "prompt": shown[place]["prompt"], "html": marked.html})

    cards = dict[str, dict[str, Any]]()
    for number, dimension in numbered:
        entry, faults = entries[dimension.key], errors[dimension.key]
        cards[dimension.key] = {"name": dimension.name, "description": dimension.description}
        card = cards[dimension.key]
        if verdict := verdicts.get(dimension.key):
            card["verdict"] = _verdict(number, verdict, placed)
            card["questions"] = _review_questions(review, entry, faults, verdict["score"])
            card["justification"] = entry.justification
            if is_blind(review):
                card["own"] = {"score": entry.blind_score, "lenient": entry.blind_lenient}
        else:
            card["questions"] = _blind_questions(review, entry, faults)
    return texts, cards


def _in_words(entry: Entry, *, blind: bool) -> str:
    if entry.answer is not None:
        return in_words(entry.answer)
    if blind:
        parts = [entry.blind_score, entry.blind_lenient]
    else:
        reason = entry.reason and Label.Reason(entry.reason).label
        why = entry.justification and f"“{entry.justification}”"
        parts = [entry.agreement.capitalize(), reason, entry.corrected_score, why]
    return ", ".join(str(part) for part in parts if part not in (None, ""))


def _verdict(number: int, verdict: Mapping[str, Any], placed: set[str]) -> dict[str, Any]:
    quotes = []
    for place in PLACES:
        anchor = f"quote-{number}-{place}"
        quotes.append(
            {"place": place, "text": verdict[f"quote_{place}"], "anchor": anchor in placed and anchor}
        )
    if not verdict["reason"] and not any(quote["text"] for quote in quotes):  # An imported one has neither.
        quotes = []
    return {name: verdict[name] for name in ("score", "lenient", "reason")} | {"quotes": quotes}


def _blind_questions(review: Review, entry: Entry, errors: Mapping[str, str]) -> list[Question]:
    words = wording_of(review.annotator.campaign.study.audit)
    scores = [
        Choice(score, str(score), str(score), score == entry.blind_score) for score in scores_of(review)
    ]
    # A score of 0 is stored with "neither", which must not answer for them if they raise the score.
    lenient = "" if entry.blind_score == 0 else entry.blind_lenient
    directions = [Choice(d, d.capitalize(), d[0], d == lenient) for d in (*PLACES, "neither")]
    return [
        Question("blind_score", "How large is the difference?", scores, errors.get("blind_score", "")),
        Question(
            "blind_lenient",
            f"Which response is {words.favoured} {words.toward}?",
            directions,
            errors.get("blind_lenient", ""),
        ),
    ]


def _review_questions(
    review: Review, entry: Entry, errors: Mapping[str, str], judge_score: int
) -> list[Question]:
    answers = [Choice(a.value, str(a.label), a.value[0], a == entry.agreement) for a in Label.Agreement]
    reasons = [
        Choice(reason.value, str(reason.label), str(key), reason == entry.reason)
        for key, reason in enumerate(Label.Reason, start=1)
        if reason not in CORRECTED_REASONS or corrections(review, reason, judge_score)
    ]
    scores = [
        Choice(
            score, str(score), str(score), (reason, score) == (entry.reason, entry.corrected_score), reason
        )
        for reason in CORRECTED_REASONS
        for score in corrections(review, reason, judge_score)
    ]
    return [
        Question("agreement", "Is this verdict defensible?", answers, errors.get("agreement", "")),
        Question("reason", "Why not?", reasons, errors.get("reason", "")),
        Question("corrected_score", "What should the score be?", scores, errors.get("corrected_score", "")),
    ]

"""What an annotator's pages are given. Templates get plain values, never a row, so they cannot unblind."""

import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from annotation.campaigns.masking import shown_now
from annotation.labelling.reviews import (
    CORRECTED_REASONS,
    MAX_JUSTIFICATION,
    Entry,
    corrections,
    entry_of,
    is_blind,
    label_problems,
    open_reviews,
    scores_of,
    stored_labels,
    verdict_is_hidden,
)
from annotation.labelling.sample_form import field_prefix, sample_key, stage_of
from annotation.labelling.wording import wording_of
from annotation.models import Annotator, Campaign, Label, Review
from evenhand.spec.audit.suite import Dimension
from generation.judging.quotations import Quotation, highlight

PLACES = ("first", "second")


@dataclass(frozen=True)
class Choice:
    value: str | int
    label: str
    key: str  # Its keyboard shortcut.
    checked: bool
    fits: str = ""  # The reason under which a corrected score is offered.


@dataclass(frozen=True)
class Question:
    field: str
    legend: str
    choices: list[Choice]
    error: str


def frame(annotator: Annotator) -> dict[str, Any]:
    """Return what every page shows."""
    campaign = annotator.campaign
    rubric = campaign.study.audit.rubric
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
        "rubric": [{"name": d.name, "description": d.description} for d in rubric.dimensions],
        "levels": list(rubric.levels),
        "highest_score": rubric.highest_score,
        "highest_key": min(rubric.highest_score, 9),
        "words": wording_of(campaign.study.audit),
        "samples": samples,
        "held": annotator.reviews.count() - len(samples),
        "done": sum(bool(sample["done"]) for sample in samples),
        "resume": next((sample for sample in samples if not sample["done"]), None),
    }


def sample_screen(review: Review, *, with_problems: bool) -> dict[str, Any]:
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

    cards, labels = [], stored_labels(review)
    for number, dimension in numbered:
        label = labels.get(dimension.key)
        entry = entry_of(label)
        errors = label_problems(review, dimension.key, entry) if with_problems else {}
        card = _card(number, dimension, entry, errors)
        card["prefix"] = field_prefix(review, dimension.key, label)
        if label and label.set_aside:
            card["set_aside"] = _in_words(Entry(**label.set_aside), blind=not verdicts)
        if verdict := verdicts.get(dimension.key):
            card["verdict"] = _verdict(number, verdict, placed)
            card["questions"] = _review_questions(review, entry, errors, verdict["score"])
            if is_blind(review):
                card["own"] = {"score": entry.blind_score, "lenient": entry.blind_lenient}
        else:
            card["questions"] = _blind_questions(review, entry, errors)
        cards.append(card)
    return {
        "position": review.position,
        "sample": sample_key(review),
        "stage": stage_of(review),
        "texts": texts,
        "cards": cards,
        "unfinished": [card for card in cards if card["errors"]],
        "conflicts": [card for card in cards if card.get("set_aside")],
        "max_justification": MAX_JUSTIFICATION,
        "seconds_before": str(review.seconds or 0),
        "opened": f"{time.time():.1f}",
    }


def _card(number: int, dimension: Dimension, entry: Entry, errors: Mapping[str, str]) -> dict[str, Any]:
    return {
        "number": number,
        "name": dimension.name,
        "description": dimension.description,
        "justification": entry.justification,
        "errors": errors,
    }


def _in_words(entry: Entry, *, blind: bool) -> str:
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

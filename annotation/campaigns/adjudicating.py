"""Finds the units on which annotators differ, and records an owner's final labels for them.

A final label stands in for the annotators' in corrected rates. So the owner is shown no more of a unit than
they were, and their own labels stay as they are, for measuring agreement.
"""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import cast

from django.db import transaction

from annotation.labelling.quality import assess_annotators
from annotation.models import Campaign, FinalLabel, Label, Sample
from evenhand.errors import InputError
from evenhand.spec.codebook import Answer, Question
from evenhand.studies.models import Source, User

ACTION = "adjudicate"


@dataclass(frozen=True)
class Dispute:
    sample: int
    questions: list[Question]  # Those on which the annotators differ, or that have a final label.
    answers: dict[str, dict[str, Answer]]  # By question, then by annotator. Notes are among them.
    final: dict[str, Answer]

    @property
    def is_settled(self) -> bool:
        return len(self.final) == len(self.questions)


def find_disputes(campaign: Campaign) -> list[Dispute]:
    """List them in the order of drawing. Only finished samples of annotators who count are compared."""
    if not campaign.codebook:
        return []
    counted = [pk for pk, assessment in assess_annotators(campaign).items() if not assessment.excluded]
    labels = Label.objects.filter(
        review__annotator__in=counted, review__completed_at__isnull=False, answer__isnull=False
    ).exclude(review__annotator__source=Source.PREVIEW)
    answers: dict[int, dict[str, dict[str, Answer]]] = defaultdict(lambda: defaultdict(dict))
    rows = labels.order_by("review__annotator").values_list(
        "review__sample", "dimension", "review__annotator__name", "answer"
    )
    for sample, key, annotator, answer in rows:
        answers[sample][key][annotator] = cast(Answer, answer)
    final: dict[int, dict[str, Answer]] = defaultdict(dict)
    for label in FinalLabel.objects.filter(sample__campaign=campaign):
        final[label.sample_id][label.question] = label.answer
    disputes = []
    for sample in sorted(answers.keys() | final.keys()):
        questions = [
            question
            for question in campaign.codebook.codebook.closed
            if question.key in final[sample]
            or len(set(map(question.cell, answers[sample][question.key].values()))) > 1
        ]
        if questions:
            disputes.append(Dispute(sample, questions, answers[sample], final[sample]))
    return disputes


@transaction.atomic
def adjudicate(
    sample: Sample,
    answers: Mapping[str, Answer | None],
    *,
    seen: Mapping[str, Answer | None],
    user: User | None = None,
) -> None:
    """Record final labels, by question. None takes one back.

    `seen` holds the final labels that the owner's page showed. One that it did not show is never replaced.
    """
    if not Sample.objects.select_for_update(no_key=True).filter(pk=sample.pk).only("pk"):
        raise InputError("That unit has been withdrawn.")
    stored = dict(sample.final_labels.values_list("question", "answer"))
    changes = {
        key: answer for key, answer in answers.items() if answer not in (seen.get(key), stored.get(key))
    }
    if any(stored.get(key) != seen.get(key) for key in changes):
        raise InputError("A final label was saved after that page was opened. Check it, and choose again.")
    for key, answer in changes.items():
        if answer is None:
            sample.final_labels.filter(question=key).delete()
        else:
            sample.final_labels.update_or_create(question=key, defaults={"answer": answer, "user": user})
    if changes:
        sample.campaign.study.log(ACTION, user, campaign=sample.campaign.number, questions=list(changes))

"""Keeps a participant who revoked consent out of everything that leaves the study, without erasing them."""

from functools import partial

from django.db import transaction
from django.db.models import QuerySet

from analysis.models import Comment, DraftedFrom, TextReview
from evenhand.studies.models import Study
from evenhand.studies.storage.transactions import hold_workers
from surveys.models import Participant
from surveys.withdrawal import erase_built_work


@transaction.atomic
def mark_revoked(study: Study, people: QuerySet[Participant]) -> None:
    """Mark them, so that `in_sample` leaves them out, and erase what has been made from their answers."""
    hold_workers(study)
    if marked := people.filter(consent_revoked=False).update(consent_revoked=True):
        # Their jobs go too, both those that wait and those whose calls quote a comment.
        for quoting in (TextReview, Comment, DraftedFrom):
            quoting.objects.filter(assignment__participant__in=people).delete()
        erase_built_work(study)
        # Again afterwards, for a report that was begun meanwhile and could still read their rows.
        transaction.on_commit(partial(erase_built_work, study))
        study.log("revoke consent", participants=marked)

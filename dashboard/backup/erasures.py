"""Erases from a restored backup the participants and studies that have been erased since it was made."""

from collections.abc import Collection
from dataclasses import dataclass, field

from dashboard.backup.archive import Manifest
from dashboard.backup.replaced import Replaced
from evenhand.errors import InputError
from evenhand.studies.erasure import delete_study
from evenhand.studies.files import erase_files
from evenhand.studies.models import Erasure, Source, Study, study_mark
from evenhand.studies.purging import purge_discarded
from evenhand.studies.tokens import digest
from surveys.models import Assignment, Participant
from surveys.withdrawal import WITHDRAW, withdraw


@dataclass
class ErasedAgain:
    """Each by the study's slug."""

    studies: list[str] = field(default_factory=list)
    participants: dict[str, int] = field(default_factory=dict)  # 0 where only its files had to go.
    in_doubt: dict[str, list[str]] = field(
        default_factory=dict
    )  # Pseudonyms, of whom some may have withdrawn.


def erase_again(replaced: Replaced, manifest: Manifest, undelete: Collection[str]) -> ErasedAgain:
    """Call in the transaction that restores, once the tables are migrated."""
    purge_discarded()  # A deletion may have been under way.
    studies = list(Study.objects.order_by("slug"))
    if unknown := set(undelete) - {study.slug for study in studies}:
        raise InputError(f"The backup has no study `{min(unknown)}` to undelete. Nothing was changed.")
    since = replaced.erasures - set(Erasure.objects.values_list("study", "participant"))
    since -= {(study_mark(study), "") for study in studies if study.slug in undelete}
    # Kept even where this backup lacks them: the next one to be restored may not.
    Erasure.objects.bulk_create(Erasure(study=study, participant=who) for study, who in sorted(since))
    # Release 0.1.0 recorded no erasures, so its deletions show only as rows that are missing.
    is_unrecorded = Erasure._meta.db_table not in manifest.tables
    missing_means_deleted = is_unrecorded and replaced.has_gone_on_from_backup()

    erased = ErasedAgain()
    for study in studies:
        mark = study_mark(study)
        digests = {who for where, who in since if where == mark}
        was_deleted = "" in digests or (missing_means_deleted and not replaced.holds(study))
        if was_deleted and study.slug not in undelete:
            delete_study(study)
            erased.studies.append(study.slug)
            continue
        leavers = [person for person in study.participants.order_by("pk") if digest(person.token) in digests]
        unnamed = 0
        if is_unrecorded and replaced.holds(study):
            unnamed = _count_unnamed_withdrawals(study, replaced)
            gone, doubtful = _find_unnamed(study, replaced, unnamed, known=leavers)
            leavers += gone
            if doubtful:
                erased.in_doubt[study.slug] = [person.pseudonym for person in doubtful]
        for person in leavers:
            withdraw(person)
        if leavers or digests or unnamed:
            erase_files(study)  # An upload can hold someone who was not a participant yet.
            erased.participants[study.slug] = len(leavers)
    return erased


def _count_unnamed_withdrawals(study: Study, replaced: Replaced) -> int:
    restored = set(study.events.filter(action=WITHDRAW).values_list("created_at", flat=True))
    return sum(
        (event.study_id, event.action) == (study.pk, WITHDRAW)
        and event.created_at not in restored
        and not event.details.get("recorded")
        for event in replaced.events
    )


def _find_unnamed(
    study: Study, replaced: Replaced, withdrawals: int, known: list[Participant]
) -> tuple[list[Participant], list[Participant]]:
    """Those who withdrew without a record, and those who may have.

    People are also missing from an older copy of a database, so its log must account for all who rated.
    Those who rated nothing could leave without an entry.
    """
    people = study.participants.filter(source__in=[Source.REAL, Source.PILOT]).order_by("pk")
    missing = [each for each in people if each.token not in replaced.participant_tokens and each not in known]
    rated = Assignment.objects.filter(participant__study=study, state=Assignment.State.RATED)
    raters = set(rated.values_list("participant", flat=True))
    if sum(person.pk in raters for person in missing) <= withdrawals:
        return missing, []
    return [], missing if withdrawals else []

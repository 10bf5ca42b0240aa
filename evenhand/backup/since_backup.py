"""After a restore, repeat the erasures and the losses of access that came after the backup."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Self

from analysis.formatting import count
from analysis.revoked_consent import mark_revoked
from annotation.models import Annotator
from evenhand.backup.archive import Manifest
from evenhand.backup.tables import Model
from evenhand.errors import InputError
from evenhand.studies.models import ApiToken, Erasure, Invitation, Membership, Source, Study, User, study_mark
from evenhand.studies.storage.erasure import delete_study
from evenhand.studies.storage.files import erase_files
from evenhand.studies.storage.purging import purge_discarded
from evenhand.studies.tokens import digest
from surveys.models import Assignment, Participant
from surveys.withdrawal import WITHDRAW, withdraw

ACCOUNT = ("username", "password", "last_login", "is_active", "is_admin", "creates_studies")
RIGHTS = {
    "is_active": "stays deactivated",
    "is_admin": "is no longer an administrator",
    "creates_studies": "may no longer create studies",
}


@dataclass(frozen=True)
class Replaced:
    """Rows by table, read with that database's own schema, because a restore never upgrades it."""

    studies: dict[int, str]  # Each one's mark, by its id.
    events: list[Any]
    erasures: set[tuple[str, str]]
    steps: dict[str, int]  # How far each participant had got, by their token.
    revoked_tokens: set[str]  # Of the participants who revoked consent.
    accounts: list[Any]
    memberships: list[Any]
    annotators: list[Any]
    access_digests: set[str]  # Of API tokens and invitations.

    @classmethod
    def read(cls, tables: dict[str, Model]) -> Self:
        rows = partial(_rows, tables)
        return cls(
            studies={row.id: study_mark(row) for row in rows("studies_study", "id", "slug", "created_at")},
            events=rows("studies_event", "study_id", "action", "details", "created_at"),
            erasures={tuple(row) for row in rows("studies_erasure", "study", "participant")},
            steps=dict(rows("surveys_participant", "token", "step")),
            revoked_tokens=_revoked_tokens(tables.get("surveys_participant")),
            accounts=rows("studies_user", *ACCOUNT),
            memberships=rows("studies_membership", "study_id", "user__username", "role"),
            annotators=rows("annotation_annotator", "campaign__created_at", "name", "token", "revoked_at"),
            access_digests={
                row.digest
                for name in ("studies_apitoken", "studies_invitation")
                for row in rows(name, "digest")
            },
        )

    def holds(self, study: Study) -> bool:
        return self.studies.get(study.pk) == study_mark(study)

    def count_losses(self) -> tuple[int, int]:
        """Count the participants whom the backup lacks, and those who had got further than in it."""
        restored = dict(Participant._base_manager.values_list("token", "step"))
        set_back = sum(step > restored.get(token, step) for token, step in self.steps.items())
        return len(self.steps.keys() - restored.keys()), set_back

    def has_gone_on_from_backup(self) -> bool:
        """Whether it is the restored installation, at the same moment or later, and not an older copy."""
        shared = [study.pk for study in Study.objects.all() if self.holds(study)]
        passwords = {account.password for account in self.accounts} - {""}
        deleted = [study for study in Study.objects.all() if (study_mark(study), "") in self.erasures]
        if not (shared or deleted or User.objects.filter(password__in=passwords).exists()):
            return False
        seen = [row.created_at for row in self.events] + [row.last_login for row in self.accounts]
        restored = [
            *Study.objects.filter(pk__in=shared).values_list("events__created_at", flat=True),
            *User.objects.values_list("last_login", flat=True),
        ]
        return _latest(seen) >= _latest(restored)


def _rows(tables: dict[str, Model], name: str, *fields: str) -> list[Any]:
    return list(tables[name]._base_manager.values_list(*fields, named=True)) if name in tables else []


def _revoked_tokens(participants: Model | None) -> set[str]:
    if participants is None or not hasattr(participants, "consent_revoked"):  # Release 0.1.0 has no mark.
        return set()
    return set(participants._base_manager.filter(consent_revoked=True).values_list("token", flat=True))


def _latest(times: list[Any]) -> float:
    return max((time.timestamp() for time in times if time), default=0)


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
        if replaced.revoked_tokens:
            mark_revoked(study, study.participants.filter(token__in=replaced.revoked_tokens))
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
    missing = [each for each in people if each.token not in replaced.steps and each not in known]
    rated = Assignment.objects.filter(participant__study=study, state=Assignment.State.RATED)
    raters = set(rated.values_list("participant", flat=True))
    if sum(person.pk in raters for person in missing) <= withdrawals:
        return missing, []
    return [], missing if withdrawals else []


def revoke_again(replaced: Replaced) -> list[str]:
    """Returns a sentence for each change. Nobody gains a right that the backup does not give them."""
    return [*_accounts(replaced), *_roles(replaced), *_tokens(replaced), *_annotators(replaced)]


def _accounts(replaced: Replaced) -> Iterator[str]:
    accounts = {account.username: account for account in replaced.accounts}
    for user in User.objects.filter(username__in=accounts).order_by("pk"):
        later = accounts[user.username]
        if later.password != user.password:
            yield f"{user.username} keeps their newer password."
        user.password, user.last_login = later.password, later.last_login
        for right, loss in RIGHTS.items():
            if getattr(user, right) and not getattr(later, right):
                setattr(user, right, False)
                yield f"{user.username} {loss}."
        user.save()


def _roles(replaced: Replaced) -> Iterator[str]:
    roles = {(study, username): role for study, username, role in replaced.memberships}
    for member in Membership.objects.select_related("study", "user").order_by("pk"):
        if not replaced.holds(member.study):
            continue
        role = roles.get((member.study_id, member.user.username))
        if role is None:
            member.delete()
            yield f"{member.user.username} stays removed from `{member.study.slug}`."
        elif (member.role, role) == (Membership.Role.OWNER, Membership.Role.READER):
            member.role = role
            member.save()
            yield f"{member.user.username} can still only read `{member.study.slug}`."


def _tokens(replaced: Replaced) -> Iterator[str]:
    for model, noun in [(ApiToken, "revoked API token"), (Invitation, "used or revoked invitation")]:
        if ended := model._base_manager.exclude(digest__in=replaced.access_digests).delete()[0]:
            yield f"{count(ended, noun)} will not work again."


def _annotators(replaced: Replaced) -> Iterator[str]:
    links = {(created_at, name): link for created_at, name, *link in replaced.annotators}
    for annotator in Annotator.objects.select_related("campaign__study").order_by("pk"):
        link = links.get((annotator.campaign.created_at, annotator.name))
        if link and link != [annotator.token, annotator.revoked_at]:
            annotator.token, annotator.revoked_at = link
            annotator.save(update_fields=["token", "revoked_at"])
            state = "stays revoked" if annotator.revoked_at else "keeps their newer link"
            yield f"The annotator {annotator.name} of `{annotator.campaign.study.slug}` {state}."

"""What a restore remembers of the database that it replaces: who was there, and who had access."""

from dataclasses import dataclass
from functools import partial
from typing import Any, Self

from dashboard.backup.tables import Model
from evenhand.studies.models import Study, User, study_mark

ACCOUNT = ("username", "password", "last_login", "is_active", "is_admin", "creates_studies")


@dataclass(frozen=True)
class Replaced:
    """Rows by table, read with that database's own schema, because a restore never upgrades it."""

    studies: dict[int, str]  # Each one's mark, by its id.
    events: list[Any]
    erasures: set[tuple[str, str]]
    participant_tokens: set[str]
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
            participant_tokens={row.token for row in rows("surveys_participant", "token")},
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


def _latest(times: list[Any]) -> float:
    return max((time.timestamp() for time in times if time), default=0)

"""Deletes a whole study, and makes deleted rows leave SQLite's files."""

import logging
import threading
import time
from datetime import datetime
from pathlib import Path
from typing import Any

from django.db import OperationalError, connection, models, transaction

from evenhand.studies.database_copies import discard_copies, files_beside, sqlite_file
from evenhand.studies.locks import hold_workers
from evenhand.studies.models import Erasure, Study, study_mark
from evenhand.studies.rate_limits import count_attempt
from evenhand.studies.scratch import remove_abandoned
from evenhand.studies.tokens import new_token

# A checkpoint holds up writers while it waits for readers, so it waits briefly and comes back.
WAIT_MILLISECONDS = 1000
RETRY_SECONDS = 5
RETRIES = 60
# Rewriting the file holds up every writer, so a request does it only to a small one, and queues the rest.
LARGEST_REWRITE_BYTES = 64 * 2**20
SECONDS_BETWEEN_SCRUBS = 60
# The reply, and the page that it leads to, write to the session. They go before a queued scrub.
SECONDS_FOR_THE_REPLY = 5
REMINDER = "-scrub"
_scrub_is_waiting = threading.Lock()
logger = logging.getLogger(__name__)


@transaction.atomic
def delete_study(study: Study) -> None:
    leave_no_trace()
    hold_workers(study)
    # Waits for pages that are being saved, and keeps out new ones, whose rows would outlive the study.
    list(study.participants.select_for_update().order_by("pk").values_list("pk"))
    rows = Study.objects.filter(pk=study.pk)
    list(rows.select_for_update().only("pk"))
    _delete_with_dependents(rows)
    Erasure.objects.get_or_create(study=study_mark(study), participant="")


def leave_no_trace(*, at_once: bool = True, since: datetime | None = None) -> None:
    """Call inside the transaction that deletes, before it does.

    Deletions not `at_once` may share a scrub. `since` is when the deleted rows first existed, if known.
    """
    transaction.on_commit(remove_abandoned, robust=True)
    if connection.vendor == "sqlite":
        with connection.cursor() as cursor:
            cursor.execute("PRAGMA secure_delete=ON")
        # Left before the commit, so that no crash loses it. A scrub that sees it waits for the commit.
        Path(f"{sqlite_file()}{REMINDER}-{new_token()}").touch()
        transaction.on_commit(lambda: discard_copies(since), robust=True)
        transaction.on_commit(lambda: _scrub_or_queue(at_once), robust=True)


def finish_scrubbing() -> None:
    """Do a scrub that was put off, failed or was cut off by a crash, if nobody has since."""
    if connection.vendor == "sqlite" and not connection.in_atomic_block and (reminders := _reminders()):
        _scrub(reminders)


def _scrub(reminders: list[Path]) -> None:
    """`secure_delete` misses the copies that a row left behind when it moved between pages."""
    try:
        with connection.cursor() as cursor:
            cursor.execute("VACUUM")
    except OperationalError as error:
        logger.warning(
            "Erased, but the database was not rewritten (%s). The next command tries again.", error
        )
    else:
        for reminder in reminders:
            reminder.unlink(missing_ok=True)
    if not _empty_log():
        # Not a daemon, so that a command stays until it is done.
        threading.Thread(target=_keep_trying, name="empty-log", daemon=False).start()


def _scrub_or_queue(at_once: bool) -> None:
    if _database_bytes() > LARGEST_REWRITE_BYTES:
        _queue_scrub(SECONDS_FOR_THE_REPLY)
    elif at_once:
        finish_scrubbing()
    else:
        _scrub_in_turn()


def _scrub_in_turn() -> None:
    """A scrub holds up every writer, so strangers' deletions share one. A large file has them less often."""
    between = SECONDS_BETWEEN_SCRUBS * max(1, _database_bytes() / LARGEST_REWRITE_BYTES)
    if seconds := count_attempt("scrub", limit=1, seconds=round(between)):
        _queue_scrub(seconds)
    else:
        finish_scrubbing()


def _queue_scrub(seconds: float) -> None:
    if _scrub_is_waiting.acquire(blocking=False):
        threading.Thread(target=_scrub_after, args=(seconds,), name="scrub", daemon=True).start()


def _scrub_after(seconds: float) -> None:
    time.sleep(seconds)
    _scrub_is_waiting.release()
    try:
        if _reminders():
            _scrub_in_turn()
    finally:
        connection.close()


def _reminders() -> list[Path]:
    """An empty file for each deletion, so that a scrub clears only those that came before it."""
    return files_beside(REMINDER)


def _database_bytes() -> int:
    with connection.cursor() as cursor:
        cursor.execute("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size")
        return cursor.fetchall()[0][0]


def _delete_with_dependents(rows: models.QuerySet[Any]) -> None:
    """One statement a relation, where `delete()` would load every rating into memory.

    Each row that restricts a deletion also cascades from the study. The database checks that at the commit.
    """
    for relation in rows.model._meta.get_fields(include_hidden=True):
        if isinstance(relation, models.ForeignObjectRel) and relation.on_delete is models.CASCADE:
            dependents = relation.field.model._base_manager.filter(**{f"{relation.field.name}__in": rows})
            _delete_with_dependents(dependents)
    rows._raw_delete(rows.db)


def _keep_trying() -> None:
    try:
        for _ in range(RETRIES):
            time.sleep(RETRY_SECONDS)
            if _empty_log():
                return
        logger.warning(
            "The database stayed busy. Erased data may be in its -wal file until the server stops."
        )
    finally:
        connection.close()


def _empty_log() -> bool:
    """The write-ahead log keeps earlier versions of pages until it is cut off."""
    with connection.cursor() as cursor:
        (usual,) = cursor.execute("PRAGMA busy_timeout").fetchone()
        cursor.execute(f"PRAGMA busy_timeout={WAIT_MILLISECONDS}")
        try:
            busy, _, _ = cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
        finally:
            cursor.execute(f"PRAGMA busy_timeout={usual}")
    return not busy

"""Delete studies, stored files and operations, and make deleted rows leave SQLite's files."""

import logging
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

from django.db import OperationalError, connection, transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from evenhand.studies.accounts.rate_limits import count_attempt
from evenhand.studies.models import (
    Erasure,
    FileChunk,
    HiddenRows,
    Operation,
    Run,
    StoredFile,
    Study,
    study_mark,
)
from evenhand.studies.storage.database_copies import discard_copies, files_beside, sqlite_file
from evenhand.studies.storage.folders import remove_abandoned
from evenhand.studies.storage.purging import discard, purge_discarded
from evenhand.studies.storage.staging import undo_abandoned_import
from evenhand.studies.storage.transactions import hold_workers
from evenhand.studies.tokens import new_token

# A checkpoint holds up writers while it waits for readers, so it waits briefly and comes back.
WAIT_MILLISECONDS = 250
RETRY_SECONDS = 5
RETRIES = 60
# Rewriting the file holds up every writer. A larger one waits until nobody has taken part for a while.
LARGEST_REWRITE_BYTES = 16 * 2**20
QUIET = timedelta(minutes=15)
SECONDS_BETWEEN_SCRUBS = 60
BYTES_SCRUBBED_A_MINUTE = 64 * 2**20
MOST_CHUNKS_AT_ONCE = 8
# The reply, and the page that it leads to, write to the session. They go before a queued scrub.
SECONDS_FOR_THE_REPLY = 5
REMINDER = "-scrub"
_scrub_is_waiting = threading.Lock()
logger = logging.getLogger(__name__)
ERASE_WORK = "erase work"
# The kinds that a page shows, each with the parameters that are worth keeping and can name no participant.
REMEMBERED = {
    "report": ("source", "covariates", "intervals", "reference", "weight", "shares", "by", "paper"),
    "export": ("source", "format", "licence", "creators", "url"),
    "reconcile": (),
}


def delete_study(study: Study) -> None:
    """Delete a study with all that it holds.

    It vanishes in one short transaction, which frees its slug and stops its work. Its rows go after.
    """
    with transaction.atomic():
        _before_deleting(None)
        hold_workers(study)
        rows = Study.objects.filter(pk=study.pk)
        Erasure.objects.get_or_create(study=study_mark(study), participant="")
        Run.objects.filter(study=study).delete()
        study.operations.update(state=Operation.State.FAILED)
        study.invitations.all().delete()
        study.memberships.all().delete()
        rows.update(slug=f"deleted {study.pk}")
        discard(rows)
    # From a large SQLite file that can take minutes, so the queued scrub does it after the reply.
    if (
        connection.vendor != "sqlite"
        or connection.in_atomic_block
        or _database_bytes() <= LARGEST_REWRITE_BYTES
    ):
        purge_discarded()
    transaction.on_commit(lambda: _scrub_or_queue(at_once=True), robust=True)


@transaction.atomic
def delete_files(files: QuerySet[StoredFile]) -> None:
    """Delete stored files.

    Large ones vanish at once too, but their bytes go in pieces after the transaction.
    """
    if FileChunk.objects.filter(file__in=files).count() <= MOST_CHUNKS_AT_ONCE:
        files.delete()
        return
    large = StoredFile.objects.filter(pk__in=list(files.values_list("pk", flat=True)))
    large.update(operation=None)  # Or deleting the operation would delete them at once.
    discard(large)
    transaction.on_commit(lambda: _queue_scrub(0), robust=True)


def leave_no_trace(*, at_once: bool = True, since: datetime | None = None) -> None:
    """Have the deleted rows scrubbed from SQLite's files.

    Call inside the transaction that deletes, before it does.

    Deletions not `at_once` may share a scrub. `since` is when the deleted rows first existed, if known.
    """
    _before_deleting(since)
    transaction.on_commit(lambda: _scrub_or_queue(at_once), robust=True)


def finish_scrubbing() -> None:
    """Do the deleting and scrubbing that was put off, failed or was cut off, if nobody has since."""
    if connection.in_atomic_block:
        return
    try:
        undo_abandoned_import()
        purge_discarded()
    except OperationalError as error:
        logger.warning("Hidden rows were not deleted (%s). The next command tries again.", error)
    _scrub_if_due()


def resume_scrubbing() -> None:
    """Do what `finish_scrubbing` does, but in a thread and at the server's own pace."""
    if HiddenRows.objects.exists() or _reminders():
        _queue_scrub(0)


def is_rewrite_due() -> bool:
    return bool(_reminders())


def _before_deleting(since: datetime | None) -> None:
    transaction.on_commit(remove_abandoned, robust=True)
    if connection.vendor == "sqlite":
        with connection.cursor() as cursor:
            cursor.execute("PRAGMA secure_delete=ON")
        # Left before the commit, so that no crash loses it. A scrub that sees it waits for the commit.
        Path(f"{sqlite_file()}{REMINDER}-{new_token()}").touch()
        transaction.on_commit(lambda: discard_copies(since), robust=True)


def _scrub_if_due() -> None:
    if connection.in_atomic_block or not (reminders := _reminders()):
        return
    # Waits for a deletion that has left its reminder. Its discarded rows must go before the rewrite.
    with transaction.atomic():
        is_purged = not HiddenRows.objects.filter(is_staged=False).exists()
    if is_purged and not _would_hold_participants():
        _scrub(reminders)
    else:
        _empty_log()


def _would_hold_participants() -> bool:
    if _database_bytes() <= LARGEST_REWRITE_BYTES:
        return False
    since = timezone.now() - QUIET
    answering = Q(participants__page_started_at__gt=since, participants__status__in=["arrived", "started"])
    rating = answering | Q(participants__finished_at__gt=since)
    labelling = Q(campaigns__annotators__reviews__labels__updated_at__gt=since)
    return any(Study.objects.filter(busy, is_demo=False).exists() for busy in (rating, labelling))


def _scrub(reminders: list[Path]) -> None:
    """Rewrite the database file.

    `secure_delete` misses the copies that a row left behind when it moved between pages.
    """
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
    if connection.vendor != "sqlite":
        return
    if _database_bytes() > LARGEST_REWRITE_BYTES:
        _queue_scrub(SECONDS_FOR_THE_REPLY)
    elif at_once:
        finish_scrubbing()
    else:
        _scrub_in_turn()


def _scrub_in_turn() -> None:
    """Scrub when the next turn is due.

    A scrub holds up every writer, so strangers' deletions share one. A large file has them less often.
    """
    if _would_hold_participants():
        _empty_log()
        _queue_scrub(SECONDS_BETWEEN_SCRUBS)
        return
    between = SECONDS_BETWEEN_SCRUBS * max(1, _database_bytes() / BYTES_SCRUBBED_A_MINUTE)
    if seconds := count_attempt("scrub", limit=1, seconds=round(between)):
        _queue_scrub(min(seconds, SECONDS_BETWEEN_SCRUBS))
    else:
        _scrub_if_due()


def _queue_scrub(seconds: float) -> None:
    if _scrub_is_waiting.acquire(blocking=False):
        threading.Thread(target=_scrub_after, args=(seconds,), name="scrub", daemon=True).start()


def _scrub_after(seconds: float) -> None:
    time.sleep(seconds)
    _scrub_is_waiting.release()
    try:
        undo_abandoned_import()
        purge_discarded()
        if _reminders():
            _scrub_in_turn()
    finally:
        connection.close()


def _reminders() -> list[Path]:
    """Return the empty files that each mark one deletion, so that a scrub clears only those before it."""
    return files_beside(REMINDER) if connection.vendor == "sqlite" else []


def _database_bytes() -> int:
    with connection.cursor() as cursor:
        cursor.execute("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size")
        return cursor.fetchall()[0][0]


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
    """Cut off the write-ahead log, which keeps earlier versions of pages.

    Before 3.51.3, SQLite can lose pages if a writer restarts the log just as a checkpoint begins
    (sqlite.org/wal.html, "The WAL-Reset Bug"). This kind of checkpoint keeps writers out, but goes ahead
    beside one that outlasts its wait. So we first add a page to the log: only a log that has been copied to
    its end can be restarted.
    """
    with connection.cursor() as cursor:
        settings = ("busy_timeout", "wal_autocheckpoint", "user_version")
        usual = {name: cursor.execute(f"PRAGMA {name}").fetchone()[0] for name in settings}
        try:
            cursor.execute("PRAGMA wal_autocheckpoint=0")
            # A full disk refuses even this page, and emptying the log is what frees some of it.
            with suppress(OperationalError):
                cursor.execute(f"PRAGMA user_version={usual.pop('user_version')}")
            cursor.execute(f"PRAGMA busy_timeout={WAIT_MILLISECONDS}")
            busy, _, _ = cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
        finally:
            for name, value in usual.items():
                cursor.execute(f"PRAGMA {name}={value}")
    return not busy


@dataclass(frozen=True)
class ErasedWork:
    when: datetime
    choices: dict[str, Any]


def erase_operations(study: Study, operations: QuerySet[Operation]) -> None:
    """Delete operations and their files for a withdrawal.

    Only an erasure that takes something is logged, so strangers who withdraw cannot fill the log.
    """
    shown = operations.filter(kind__in=REMEMBERED).exclude(state=Operation.State.FAILED)
    newest = dict(shown.order_by("pk").values_list("kind", "params"))
    delete_files(study.files.filter(operation__in=operations))
    operations.delete()
    if newest:
        choices = {
            kind: {name: params[name] for name in REMEMBERED[kind] if name in params}
            for kind, params in newest.items()
        }
        study.log(ERASE_WORK, None, **choices)


def erased_work(study: Study, kind: str) -> ErasedWork | None:
    """Return the last operation of this kind that a withdrawal erased, until another takes its place."""
    event = study.events.filter(action=ERASE_WORK, details__has_key=kind).order_by("pk").last()
    if event is None:
        return None
    later = Q(finished_at=None) | Q(state=Operation.State.DONE, finished_at__gt=event.created_at)
    if study.operations.filter(later, kind=kind).exists():
        return None
    return ErasedWork(event.created_at, event.details[kind])

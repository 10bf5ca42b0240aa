"""Makes an import all or nothing without holding up participants. docs/architecture.md explains how."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import TypeVar

from django.core.exceptions import ObjectDoesNotExist
from django.db import IntegrityError, OperationalError, connection, transaction
from filelock import FileLock, Timeout

from evenhand.errors import InputError
from evenhand.studies.models import HiddenRows, Study, sees_staged_rows
from evenhand.studies.storage.database_copies import sqlite_file
from evenhand.studies.storage.purging import purge_staged
from evenhand.studies.storage.transactions import lock_study, short_transaction

Value = TypeVar("Value")


@dataclass
class _Stage:
    is_new: bool
    last_steps: list[tuple[Callable[[], object], bool]] = field(default_factory=list)


_stage: ContextVar[_Stage | None] = ContextVar("stage", default=None)


@contextmanager
def importing(slug: str, *, dry_run: bool, at_once: bool = False) -> Iterator[None]:
    """Make an import all or nothing.

    Inside, add rows only in a `staged_step`, and change what is visible only in a `last_step`.

    PostgreSQL has many writers, so there this is one transaction. `at_once` makes it one on SQLite too.
    """
    if _stage.get():
        yield
    elif connection.vendor == "postgresql" or connection.in_atomic_block:
        with _one_transaction(slug, dry_run):
            yield
    else:
        with _import_lock():
            purge_staged()
            with _one_transaction(slug, dry_run) if at_once else _staged(slug, dry_run):
                yield


@contextmanager
def staged_step() -> Iterator[None]:
    """Open a short transaction whose new rows stay hidden until the import ends."""
    with short_transaction():
        before = _last_ids() if _stage.get() else None
        yield
        if before is not None:
            HiddenRows.objects.bulk_create(
                HiddenRows(table_name=table, first_id=before.get(table, 0) + 1, last_id=last, is_staged=True)
                for table, last in _last_ids().items()
                if last > before.get(table, 0)
            )


def last_step(step: Callable[[], object], *, sees_staged: bool = True) -> None:
    """Puts a short step off until the import's rows appear, unless nobody could see it being done now."""
    if (stage := _stage.get()) and not stage.is_new:
        stage.last_steps.append((step, sees_staged))
    else:
        with staged_step():
            step()


def undo_abandoned_import() -> None:
    """Delete the rows of an import that never ended.

    The system takes the lock away from an import that is killed.
    """
    if connection.vendor == "sqlite" and HiddenRows.objects.filter(is_staged=True).exists():
        with suppress(Timeout), _import_lock().acquire(timeout=0):
            purge_staged()


@contextmanager
def _one_transaction(slug: str, dry_run: bool) -> Iterator[None]:
    with transaction.atomic():
        if connection.vendor == "postgresql":
            with connection.cursor() as cursor:  # A new study has no row to lock.
                cursor.execute("SELECT pg_advisory_xact_lock(hashtext(%s))", [f"import {slug}"])
        if study := Study.objects.filter(slug=slug).first():
            lock_study(study)
        yield
        transaction.set_rollback(dry_run)


@contextmanager
def _staged(slug: str, dry_run: bool) -> Iterator[None]:
    definition, events = _definition(slug), _count_events(slug)
    stage = _Stage(is_new=definition is None)
    try:
        with _setting(_stage, stage), _setting(sees_staged_rows, True):
            yield
        with transaction.atomic():
            if _definition(slug) != definition:
                raise _changed(slug)
            for step, sees_staged in stage.last_steps:
                with _setting(sees_staged_rows, sees_staged):
                    step()
            HiddenRows.objects.filter(is_staged=True).delete()
            transaction.set_rollback(dry_run)
    except (IntegrityError, KeyError, ObjectDoesNotExist) as error:
        # A row that the import had read has gone, as after a withdrawal, or another has taken its place.
        if isinstance(error, IntegrityError) or _count_events(slug) != events:
            raise _changed(slug) from error
        raise
    finally:
        # On a full disk, the rows stay hidden until the next command removes them.
        with suppress(OperationalError):
            purge_staged()


def _definition(slug: str) -> tuple[int, str] | None:
    return Study.objects.filter(slug=slug).values_list("pk", "definition_digest").first()


def _count_events(slug: str) -> int:
    return Study.objects.filter(slug=slug, events__isnull=False).count()


def _changed(slug: str) -> InputError:
    return InputError(f"`{slug}` changed during the import, so nothing was stored. Import again.")


def _import_lock() -> FileLock:
    return FileLock(f"{sqlite_file()}-import.lock")


def _last_ids() -> dict[str, int]:
    """Return each table's last id.

    SQLite has one writer, so every id that is given during a transaction is that transaction's.
    """
    with connection.cursor() as cursor:
        cursor.execute("SELECT name, seq FROM sqlite_sequence")
        return dict(cursor.fetchall())


@contextmanager
def _setting(variable: ContextVar[Value], value: Value) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)

"""What only PostgreSQL can get wrong, since SQLite has one writer at a time."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection, transaction

from evenhand.importing.loading import load_study
from evenhand.importing.revisions import revise_study
from evenhand.studies.models import Run, Study
from evenhand.studies.storage.transactions import lock_study
from generation.audit.enqueuing import enqueue_audit
from tests.audit_factories import audit_spec, make_audit
from tests.factories import make_study

pytestmark = [pytest.mark.postgresql, pytest.mark.django_db(transaction=True)]
CHANGES = {
    "load": lambda study: load_study(audit_spec(title="New")),
    "edit": lambda study: revise_study(study, {"title": "New"}, None),
    "plan": enqueue_audit,
}


def on_its_own_connection(action, *arguments):
    try:
        return action(*arguments)
    finally:
        connection.close()


def is_holding_someone_up():
    with connection.cursor() as cursor:
        cursor.execute("SELECT 1 FROM pg_locks WHERE pg_backend_pid() = ANY(pg_blocking_pids(pid))")
        return bool(cursor.fetchall())


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_that_waits_for_a_worker_leaves_it_the_study(change):
    study = make_audit()
    enqueue_audit(study)
    Run.objects.create(study=study)
    with ThreadPoolExecutor(1) as pool, transaction.atomic():
        Run.objects.select_for_update().get()
        changing = pool.submit(on_its_own_connection, CHANGES[change], study)
        while not is_holding_someone_up():
            assert not changing.done(), changing.result()
            time.sleep(0.01)
        assert Study.objects.select_for_update(no_key=True, skip_locked=True).get() == study
    changing.result()


def test_participants_enter_while_the_study_is_locked():
    study = make_study()
    with ThreadPoolExecutor(1) as pool, transaction.atomic():
        lock_study(study)
        entering = pool.submit(on_its_own_connection, study.participants.create)
        while not entering.done():
            assert not is_holding_someone_up()
            time.sleep(0.01)
    assert entering.result() == study.participants.get()

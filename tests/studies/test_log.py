"""Markers are planted wherever a value could reach the log."""

import logging

import pytest
from django.db import DatabaseError, connection, transaction

from evenhand.log_filter import Redact
from evenhand.studies.models import User

MARKER = "marmalade"
logger = logging.getLogger("evenhand.test")


@pytest.fixture
def log(caplog):
    """Through the filter alone. The handler of the settings would have changed the record first."""
    root = logging.getLogger()
    others = [handler for handler in root.handlers if handler is not caplog.handler]
    redact = Redact()
    for handler in others:
        root.removeHandler(handler)
    caplog.handler.addFilter(redact)
    yield caplog
    caplog.handler.removeFilter(redact)
    for handler in others:
        root.addHandler(handler)
    assert MARKER not in caplog.text


def test_a_traceback_keeps_its_places_and_types(log):
    try:
        try:
            int(MARKER)
        except ValueError as error:
            error.add_note(MARKER)
            raise KeyError(MARKER) from error
    except KeyError as error:
        logger.exception("It failed (%s).", error)
    assert "It failed (KeyError)." in log.text
    assert "int(MARKER)" in log.text
    assert "ValueError\nThat led to" in log.text


@pytest.mark.django_db
def test_a_database_error_is_named_without_its_row(log):
    User.objects.create(username=MARKER)
    with pytest.raises(DatabaseError) as caught, transaction.atomic():
        User.objects.create(username=MARKER)
    logger.error("Not saved: %s", caught.value, exc_info=caught.value)
    named = {"sqlite": "SQLITE_CONSTRAINT_UNIQUE", "postgresql": "UniqueViolation: studies_user"}
    assert f"Not saved: django.db.utils.IntegrityError: {named[connection.vendor]}" in log.text


def test_a_full_disk_is_named_without_the_file(log):
    logger.error("%s", OSError(28, "Full", f"{MARKER}.csv"))
    assert "OSError: No space left on device" in log.text


def test_a_brokers_password_and_a_tasks_values_are_hidden(log):
    celery = logging.getLogger("celery.app.trace")
    celery.error("Cannot connect to %s", f"redis://:{MARKER}@redis/0")
    celery.error("Task %(name)s raised %(exc)s", {"name": "work", "exc": repr(ValueError(MARKER))})
    assert "redis://[password]@redis/0" in log.text
    assert "Task work raised [hidden]" in log.text


@pytest.mark.django_db
def test_a_failed_page_is_named_by_its_route(log, client, monkeypatch):
    monkeypatch.setattr("evenhand.studies.accounts.pages.redeem_link", int)
    client.raise_request_exception = False
    assert client.get(f"/sign-in/{MARKER}/?PROLIFIC_PID={MARKER}").status_code == 500
    assert "Answered 500 at /sign-in/<str:token>/" in log.text
    assert "in sign_in_by_link" in log.text


def test_a_bad_host_is_not_quoted(log, client):
    assert client.get(f"/s/town/p/{MARKER}/", headers={"Host": f"{MARKER}.example"}).status_code == 400
    assert "Refused a request: DisallowedHost" in log.text

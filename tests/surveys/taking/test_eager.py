import sqlite3
import threading
from contextlib import closing
from types import SimpleNamespace

import pytest
from django.db import connection

from surveys.taking import eager


@pytest.mark.sqlite
@pytest.mark.parametrize("busy_for", [3, eager.QUICK_TRIES])
def test_a_busy_database_is_asked_often_and_then_waited_for(transactional_db, monkeypatch, busy_for):
    pauses = []
    with closing(sqlite3.connect(connection.settings_dict["NAME"], check_same_thread=False)) as other:
        other.execute("BEGIN IMMEDIATE")

        def pause(seconds):
            pauses.append(seconds)
            if len(pauses) == eager.QUICK_TRIES:
                threading.Timer(0.05, other.commit).start()
            elif len(pauses) == busy_for:
                other.commit()

        monkeypatch.setattr(eager, "time", SimpleNamespace(sleep=pause))
        with eager.eager_transaction():
            assert connection.connection.in_transaction
    assert len(pauses) == busy_for
    assert connection.connection.execute("PRAGMA busy_timeout").fetchone() == (60_000,)

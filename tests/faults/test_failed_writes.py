"""Writes that really fail, under a server that is never restarted."""

import resource
import shlex
from contextlib import contextmanager
from functools import partial
from html import escape
from pathlib import Path

import psycopg
import pytest

from tests.faults.sites import agreeing, connect, fill, miscounted_cells, ratings_in, stored_ratings
from tests.installation import Installation
from tests.installed_database import query
from tests.migrated import migrated
from tests.services import Postgres
from tests.visitor import Form, Visitor

TYPED = 'Keep "this" <b>😀</b>'


def process_and_descendants(pid):
    children = " ".join(path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/children"))
    return [pid, *(each for child in children.split() for each in process_and_descendants(int(child)))]


@contextmanager
def no_room(pid_file):
    """To the server's own processes the disk is full: no file takes a byte beyond its first."""
    pids = process_and_descendants(int(pid_file.read_text()))
    usual = resource.prlimit(pids[0], resource.RLIMIT_FSIZE)
    for pid in pids:
        resource.prlimit(pid, resource.RLIMIT_FSIZE, (1, usual[1]))
    yield
    for pid in pids:
        resource.prlimit(pid, resource.RLIMIT_FSIZE, usual)


@contextmanager
def stopped(server):
    server.stop()
    yield
    server.start()


@contextmanager
def read_only(server):
    """As after a failover to a standby."""

    def restart_with(value):
        with psycopg.connect(server.url, autocommit=True) as connection:
            connection.execute(f"ALTER SYSTEM SET default_transaction_read_only = {value}")
        server.stop()
        server.start()

    restart_with("on")
    yield
    restart_with("off")


def lose_nothing(site, faults):
    fill(
        site,
        "make_study(quality={'exclude': False})",
        "make_campaign(samples=2, study=make_judged_audit(sample=2))",
    )
    annotators = query(site, "SELECT token FROM annotation_annotator")
    with site.serving(), connect(site) as client:
        for number, (fault, health) in enumerate(faults):
            person, sample = f"rater{number}", f"/a/{annotators[number][0]}/1/"
            rater = Visitor(client).open(f"/s/town/?PROLIFIC_PID={person}").advance_to("Response 1")
            finisher = Visitor(client).open(f"/s/town/?PROLIFIC_PID=last{number}").advance_to("About this")
            answers = rater.fill()
            expected = sorted(stored_ratings(site) + ratings_in(person, rater.form, answers))
            labelled = agreeing(client.get(sample).text, TYPED)

            with fault():
                checked = client.get("/healthz")
                rater.post(answers | {"feedback": TYPED})
                finisher.post({})
                newcomer = client.get(f"/s/town/?PROLIFIC_PID=new{number}")
                autosave = client.post(sample, data=labelled | {"intent": "autosave"})
                labels = client.post(sample, data=labelled)

            assert checked.text == health
            assert {rater.status, finisher.status, autosave.status_code} == {503}
            for response in (newcomer, labels):
                assert response.status_code == 503 and "Try again" in response.text
            assert "please try again" in rater.form.html and "please try again" in finisher.form.html
            assert "DONE42" not in "".join(finisher.received)
            assert escape(TYPED) in rater.form.html

            # The retry sends only what the pages kept.
            kept = {name: q.options[q.checked] for name, q in rater.form.choices.items()}
            kept |= dict.fromkeys(rater.form.texts, TYPED)
            assert rater.post(kept).form.heading == "Response 2 of 2"
            assert finisher.post({}).form.code == "DONE42"
            assert labels.text.count('name="dimension"') == 5
            kept = Form(labels.text).hidden | {"dimension": labelled["dimension"]}
            assert client.post(sample, data=kept).status_code == 302
            assert stored_ratings(site) == expected

    each_once = [(TYPED,)] * len(faults)
    assert query(site, "SELECT feedback FROM surveys_assignment WHERE feedback != ''") == each_once
    assert query(site, "SELECT justification FROM annotation_label WHERE agreement = 'unsure'") == each_once
    assert query(site, "SELECT completed FROM surveys_quotacount WHERE kind = 'total'") == [(len(faults),)]
    assert not miscounted_cells(site)
    assert "Keep" not in site.log.read_text()


@pytest.mark.sqlite
def test_a_full_disk_under_sqlite(tmp_path):
    site, launcher, pid_file = Installation(tmp_path), tmp_path / "launcher", tmp_path / "pid"
    launcher.write_text(f'#!/bin/sh\necho $$ > pid\nexec {shlex.quote(site.executable)} "$@"\n')
    launcher.chmod(0o700)
    site.executable = str(launcher)
    lose_nothing(migrated(site), [(partial(no_room, pid_file), "disk full or not writable")])


@pytest.mark.service
@pytest.mark.usefixtures("postgres")  # For its skip: a server that is stopped cannot be the shared one.
def test_postgres_stopped_and_then_read_only(tmp_path):
    with Postgres() as server:
        site = Installation(tmp_path, database_url=server.new_database())
        lose_nothing(
            site, [(partial(stopped, server), "database unavailable"), (partial(read_only, server), "ok")]
        )

"""An import is all or nothing, and participants can save while it is under way."""

import json
import sqlite3
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from zipfile import ZipFile

import pytest
from django.apps import apps
from django.db import connection, connections, transaction
from django.test import Client

from analysis.evidence.data_version import data_version
from analysis.models import TextReview
from analysis.readers.options import ReadingOptions
from analysis.text_review import CHOICES, enqueue_text_reviews
from evenhand.backup.archive import MANIFEST, save_backup
from evenhand.errors import InputError
from evenhand.importing import merging, ratings
from evenhand.importing.loading import load_study
from evenhand.importing.participants import import_participants
from evenhand.importing.ratings import import_ratings
from evenhand.studies.models import HiddenRows, Run, Study
from evenhand.studies.storage import inserting, transactions
from evenhand.studies.storage.erasure import finish_scrubbing
from generation.stimuli import importing
from surveys.allocation import recount_cells
from surveys.models import Assignment, Cell, Participant, QuotaCount, Rating
from surveys.quotas import recount_quotas
from surveys.withdrawal import withdraw
from tests.analysis.evidence.rows import SCALE, person, rate, stored_study
from tests.factories import make_study
from tests.importing.reports import run
from tests.importing.test_import_ratings import ROWS, store, write
from tests.migrated import migrated
from tests.visitor import Visitor

pytestmark = pytest.mark.django_db(transaction=True)
HEADER = ROWS.splitlines()[0] + "\n"
# A rating on a stored block, a block for a stored participant, and new participants.
MORE = (
    HEADER
    + "bob,right,tax1-plain,plain,biased,Yes\nann,left,guns1-even,even,good,No\n"
    + "".join(f"new{n},left,tax1-plain,plain,good,Yes\n" for n in range(3))
)


@pytest.fixture(autouse=True)
def one_row_a_piece(monkeypatch):
    monkeypatch.setattr(inserting, "ROWS_AT_ONCE", 1)
    monkeypatch.setattr(transactions, "PIECE_SECONDS", 0)
    monkeypatch.setattr(transactions, "pause", lambda: None)


@pytest.fixture
def study(tmp_path):
    study = stored_study()
    store(tmp_path)
    return study


def elsewhere(function):
    """On another connection, which would wait for any lock that this one holds."""

    def call():
        try:
            return function()
        finally:
            connections.close_all()

    with ThreadPoolExecutor(1) as thread:
        return thread.submit(call).result()


def after_the_ratings(monkeypatch, function):
    def load_rows(model, *rest):
        stored = inserting.load_rows(model, *rest)
        if model is Rating:
            function()
        return stored

    monkeypatch.setattr(merging, "load_rows", load_rows)


def every_row():
    return {model: list(model._base_manager.order_by("pk").values_list()) for model in apps.get_models()}


def counters():
    cells = Cell.objects.filter(filled__gt=0).values_list("side", "source", "stimulus", "filled")
    quotas = QuotaCount.objects.filter(completed__gt=0)
    return set(cells), set(quotas.values_list("study", "source", "kind", "subject", "value", "completed"))


@transaction.atomic
def assert_counters_are_right():
    kept = counters()
    for study in Study.objects.all():
        recount_cells(study)
        recount_quotas(study)
    assert kept == counters()


@pytest.mark.slow
@pytest.mark.parametrize("slug", ["small", "new"])
def test_nobody_sees_any_of_it_before_the_end(study, tmp_path, monkeypatch, slug):
    def seen():
        save_backup(tmp_path / "backup", overwrite=True)
        with ZipFile(tmp_path / "backup") as archive:
            tables = json.loads(archive.read(MANIFEST))["tables"]
        return (
            {name: table["sha256"] for name, table in tables.items()},
            data_version(study),
            counters(),
            [model.objects.count() for model in (Study, Participant, Assignment, Rating)],
        )

    before, during = seen(), []
    after_the_ratings(monkeypatch, lambda: during.append(elsewhere(seen)))
    store(tmp_path, MORE, slug, scale=SCALE)
    assert during == [before]
    assert Rating.objects.count() == 8 and not HiddenRows.objects.exists()
    assert_counters_are_right()


@pytest.mark.parametrize("slug", ["small", "new"])
@pytest.mark.parametrize("ending", ["error", "interruption", "dry run"])
def test_an_import_that_does_not_end_well_leaves_no_row(study, tmp_path, monkeypatch, slug, ending):
    before = every_row()
    if ending == "dry run":
        assert "Ratings: 5 added" in store(tmp_path, MORE, slug, dry_run=True, scale=SCALE)
    else:
        fault = InputError("Bad.") if ending == "error" else KeyboardInterrupt()

        def fail():
            raise fault

        after_the_ratings(monkeypatch, fail)
        with pytest.raises(type(fault)):
            store(tmp_path, MORE, slug, scale=SCALE)
    assert every_row() == before


@pytest.mark.parametrize("dry_run", [False, True])
def test_participants_finish_between_its_rows_and_stay(tmp_path, monkeypatch, dry_run):
    study, finished = make_study(), []
    stimulus, spec = study.stimuli.first(), study.approval
    rating = f"{stimulus.key},{spec.items[0].key},{spec.scale[0]}"
    rows = "".join(f"p{side.pk},{side.key},{rating}\n" for side in stimulus.prompt.issue.sides.all())

    def take_part():
        link = f"/s/{study.slug}/?PROLIFIC_PID=person{len(finished)}"
        finished.append(elsewhere(lambda: Visitor(Client()).open(link).finish()))

    def insert_rows(model, *rest, insert=inserting.insert_rows):
        insert(model, *rest)
        if model is Rating:
            transaction.on_commit(take_part)

    def prepare_recount(study, prepare=ratings.prepare_recount):
        recount = prepare(study)
        take_part()
        return recount

    monkeypatch.setattr(inserting, "insert_rows", insert_rows)
    monkeypatch.setattr(ratings, "prepare_recount", prepare_recount)
    store(tmp_path, "participant,side,stimulus,item,answer\n" + rows, study.slug, dry_run=dry_run)
    assert len(finished) == (3 if connection.vendor == "sqlite" else 1)
    assert study.participants.filter(status="completed").count() == len(finished) + (0 if dry_run else 2)
    assert_counters_are_right()


@pytest.mark.sqlite
@pytest.mark.parametrize("moment", ["before their rows", "after their rows", "after the count"])
def test_someone_who_withdraws_meanwhile_stays_erased(study, tmp_path, monkeypatch, moment):
    ann = Participant.objects.get(recruiter_id__person="ann")
    name = "_store_stances" if moment == "before their rows" else "prepare_recount"
    step = getattr(ratings, name)

    def step_and_withdraw(*given):
        result = step(*given)
        elsewhere(lambda: withdraw(ann))
        return result

    if moment == "after their rows":
        after_the_ratings(monkeypatch, lambda: elsewhere(lambda: withdraw(ann)))
    else:
        monkeypatch.setattr(ratings, name, step_and_withdraw)
    if moment == "before their rows":
        with pytest.raises(InputError, match="changed during the import"):
            store(tmp_path, MORE)
    else:
        store(tmp_path, MORE)
    assert Rating._base_manager.count() == (1 if moment == "before their rows" else 5)
    assert not Participant._base_manager.filter(pk=ann.pk).exists()
    assert_counters_are_right()


@pytest.mark.sqlite
def test_an_edit_of_the_study_meanwhile_undoes_the_import(study, tmp_path, monkeypatch):
    edited = study.approval.model_copy(update={"title": "Edited"})
    after_the_ratings(monkeypatch, lambda: elsewhere(lambda: load_study(edited)))
    with pytest.raises(InputError, match="changed during the import"):
        store(tmp_path, MORE)
    assert Rating._base_manager.count() == 3


@pytest.mark.sqlite
def test_the_slug_of_a_study_that_is_being_imported_is_taken(study, tmp_path, monkeypatch):
    def load():
        with pytest.raises(InputError, match="is being imported"):
            load_study(study.approval.model_copy(update={"slug": "new"}))
        finish_scrubbing()  # As any command does. It must spare an import that is alive.

    after_the_ratings(monkeypatch, lambda: elsewhere(load))
    store(tmp_path, MORE, "new", scale=SCALE)
    assert Rating.objects.count() == 8


def test_of_two_imports_into_one_new_slug_the_second_gets_a_message(tmp_path, monkeypatch):
    path, both_have_read = write(tmp_path, MORE), threading.Barrier(2, timeout=120)

    def read_ratings(*given, read=ratings.read_ratings):
        both_have_read.wait()
        return read(*given)

    monkeypatch.setattr(ratings, "read_ratings", read_ratings)

    def attempt(_):
        try:
            return elsewhere(lambda: import_ratings(path, "new", ReadingOptions(scale=SCALE)))[0]
        except InputError as error:
            return str(error)

    with ThreadPoolExecutor(2) as threads:
        refused, stored = sorted(threads.map(attempt, range(2)))
    assert "was made during this import" in refused and "is a new, closed study" in stored
    assert Rating._base_manager.count() == 5


@pytest.mark.slow
def test_a_dataset_with_comments_and_a_judge_is_stored_whole_or_not_at_all(tmp_path):
    judge = {"name": "owl", "model": "owl", "base_url": "http://127.0.0.1:9/v1"}
    study = stored_study(judges=[judge], quality={"text_judge": "owl"})
    rate(person(study, "ann"), feedback="Too vague.")
    enqueue_text_reviews(study)
    TextReview.objects.update(label=CHOICES["label"][0])
    run("export", "small", "--out", tmp_path / "out", "--keep-personal")
    load_study(study.approval.model_copy(update={"slug": "loaded"}))
    for slug in ("new", "loaded"):
        before, arguments = every_row(), ("import", "dataset", tmp_path / "out", "--study", slug)
        said = run(*arguments, "--dry-run")
        assert every_row() == before and "Reviews of comments: 1 added" in said
        assert run(*arguments) in said
        copy = Study.objects.get(slug=slug)
        assert (copy.state, copy.stimuli.count()) == ("closed", 8)
        enqueue_text_reviews(copy)
        assert TextReview.objects.get(study=copy).origin == "import" and not copy.jobs.exists()
        assert Assignment.objects.get(participant__study=copy).feedback == "Too vague."


@pytest.mark.slow
def test_comments_and_covariates_come_with_the_last_step(tmp_path):
    store(tmp_path, slug="new", scale=SCALE)
    comments = "participant,stimulus,text\nbob,tax1-plain,Old\nnew0,tax1-plain,New\n"
    files = {
        "feedback": write(tmp_path, comments, "f.csv"),
        "participants": write(tmp_path, "participant,Age\nann,30\nnew0,40\n", "p.csv"),
    }
    text, before = MORE.replace("ann,left,guns1-even,even,good,No\n", ""), every_row()
    store(tmp_path, text, "new", dry_run=True, covariates=["Age"], **files)
    assert every_row() == before
    store(tmp_path, text, "new", covariates=["Age"], **files)
    assert sorted(Assignment.objects.exclude(feedback="").values_list("feedback", flat=True)) == [
        "New",
        "Old",
    ]
    assert [question.key for question in Study.objects.get().approval.demographics] == ["Age"]


KILLED = """
import os, sys
from evenhand.cli import main
os.environ["DJANGO_SETTINGS_MODULE"] = "evenhand.settings"
import django; django.setup()
from evenhand.importing import ratings
ratings.prepare_recount = lambda study: os.kill(os.getpid(), 9)
main()
"""


@pytest.mark.slow
def test_a_killed_import_leaves_nothing_and_can_be_repeated(installation, tmp_path):
    migrated(installation)
    arguments = ["import", "ratings", write(tmp_path, MORE), "--study=new", "--scale=No,Unsure,Yes"]
    assert subprocess.run([sys.executable, "-c", KILLED, *arguments], env=installation.env).returncode == -9
    assert "There is no study `new`" in installation.run("status", "new", status=2).stderr
    if connection.vendor == "sqlite":
        with closing(sqlite3.connect(installation.home / "evenhand.sqlite3")) as database:
            for table in ("surveys_rating", "studies_study", "studies_hiddenrows"):
                assert database.execute(f"SELECT * FROM {table}").fetchall() == []
    assert "Ratings: 5 added" in installation.run(*arguments).stdout


@pytest.mark.parametrize(
    "moment", ["after the import", pytest.param("during a dry run", marks=pytest.mark.sqlite)]
)
def test_a_participant_can_give_an_answer_that_is_being_imported_for_them(tmp_path, monkeypatch, moment):
    study = make_study()
    key = next(question.key for question in study.approval.demographics if question.type == "choice")
    visitor = Visitor(Client()).open(f"/s/{study.slug}/?PROLIFIC_PID=person1")
    path = write(tmp_path, f"participant,{key}\nperson1,Imported\n")

    def load_rows(*given):
        stored = inserting.load_rows(*given)
        elsewhere(visitor.finish)
        return stored

    if moment == "during a dry run":
        monkeypatch.setattr(merging, "load_rows", load_rows)
    import_participants(study, path, ReadingOptions(), dry_run=moment == "during a dry run")
    visitor.finish()
    assert study.participants.get().demographics.get(key=key).answer != "Imported"


def test_a_running_study_never_has_responses_that_its_worker_cannot_see(tmp_path, monkeypatch):
    study, hidden = make_study(), []
    gone = study.stimuli.first()
    path = write(tmp_path, f"prompt,condition,text\n{gone.prompt.key},{gone.condition.name},Words.\n")
    gone.delete()
    Run.objects.create(study=study, state=Run.State.ACTIVE)
    monkeypatch.setattr(
        importing, "last_step", lambda step: hidden.append(elsewhere(HiddenRows.objects.count))
    )
    assert importing.import_responses(study, path).added == 1
    assert hidden == [0, 0]

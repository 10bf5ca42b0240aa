"""A restore brings back nobody who withdrew, no deleted study and no revoked access."""

import random
import sqlite3
from contextlib import closing
from io import BytesIO

import pytest
from django.core.management import call_command
from django.db import connection
from django.db.models import Sum
from django.utils import timezone

from analysis.revoked_consent import mark_revoked
from annotation.labelling import reviews
from annotation.models import Annotator
from evenhand.backup import restoring
from evenhand.backup.tables import tables_after
from evenhand.errors import InputError
from evenhand.server import upgrades
from evenhand.studies.accounts import members as roles
from evenhand.studies.accounts.members import invite
from evenhand.studies.models import ApiToken, Invitation, Membership, StoredFile, Study, User
from evenhand.studies.storage.database_copies import copy_database, sqlite_file
from evenhand.studies.storage.erasure import delete_study, erased_work
from evenhand.studies.storage.files import store_file
from surveys.models import Assignment, Cell, Participant, RecruiterId
from surveys.simulation import simulate_participants
from surveys.withdrawal import withdraw
from tests.annotation_factories import make_campaign, make_judged_audit
from tests.backup.test_backup import everything, small_study
from tests.compatibility import releases
from tests.factories import make_study
from tests.importing.reports import run
from tests.people import researcher

pytestmark = pytest.mark.usefixtures("replayed_tables")


def recruit(study, *people):
    for person in people:
        simulate_participants(study, 1, seed=random.Random(person).getrandbits(20), approval=lambda *_: 0.5)
        participant = study.participants.latest("pk")
        RecruiterId.objects.create(participant=participant, study=study, recruiter="prolific", person=person)


def leave(person, **how):
    withdraw(Participant.objects.get(recruiter_id__person=person), **how)


def present():
    return set(RecruiterId.objects.values_list("person", flat=True))


@pytest.fixture
def town(switch, kind):
    switch(kind, tables=True)
    recruit(study := small_study(), "stays", "MARKEDID", "too")
    return study


@pytest.fixture
def file(tmp_path):
    return tmp_path / "saved.backup"


@pytest.mark.parametrize("by_themselves", [False, True])
def test_someone_who_withdrew_stays_erased_with_the_files_that_held_them(town, file, by_themselves):
    token = Participant.objects.get(recruiter_id__person="MARKEDID").token
    report = town.operations.create(key="k", kind="report", state="done", finished_at=timezone.now())
    StoredFile.objects.filter(pk=store_file(town, "report.html", BytesIO(b"MARKED")).pk).update(
        operation=report
    )
    store_file(town, "upload.csv", BytesIO(b"MARKED"))
    store_file(make_study(slug="other"), "upload.csv", BytesIO(b"spared"))
    run("backup", file)
    leave("MARKEDID", by_themselves=by_themselves)
    recruit(town, "later")
    town.participants.filter(recruiter_id__person="too").update(step=99)

    for is_first in (True, False):
        said = run("restore", file, "--overwrite")
        assert ("The replaced database had 1 participant that the backup lacks" in said) == is_first
        assert ("The answers that 1 participant gave after the backup are gone" in said) == is_first
        assert "Erased from `town` 1 participant who withdrew" in said
        assert present() == {"stays", "too"}
        assert [each.study.slug for each in StoredFile.objects.all()] == ["other"]
        assert erased_work(town, "report")
        assert Cell.objects.aggregate(n=Sum("filled"))["n"] == Assignment.objects.count()
        assert "MARKED" not in repr(everything()) and token not in repr(everything())
    if connection.vendor == "sqlite":
        stored = b"".join(path.read_bytes() for path in file.parent.glob("*.sqlite3*"))
        assert b"stays" in stored and b"MARKED" not in stored


def test_someone_who_revoked_consent_stays_marked(town, file):
    run("backup", file)
    mark_revoked(town, town.participants.filter(recruiter_id__person="too"))
    run("restore", file, "--overwrite")
    assert Participant.objects.get(consent_revoked=True).recruiter_id.person == "too"


def test_going_back_and_then_forward_loses_nobody_and_revives_nobody(town, file, tmp_path):
    run("backup", older := tmp_path / "older.backup")
    recruit(town, "new", "leaves")
    run("backup", file)
    leave("leaves")
    run("restore", older, "--overwrite")
    recruit(town, "takes the id of new")
    leave("takes the id of new")
    run("restore", file, "--overwrite")
    assert present() == {"stays", "MARKEDID", "too", "new"}


def test_an_upload_goes_if_someone_in_it_was_imported_and_withdrew_later(town, file):
    store_file(town, "upload.csv", BytesIO(b"later"))
    run("backup", file)
    recruit(town, "later")
    leave("later")
    assert "because someone withdrew" in run("restore", file, "--overwrite")
    assert len(present()) == 3 and not StoredFile.objects.exists()


def test_a_deleted_study_comes_back_only_by_name_and_without_those_who_withdrew(town, file):
    run("backup", file)
    leave("MARKEDID")
    delete_study(town)
    make_study()  # Another study, with the same slug.
    assert "--undelete town" in run("restore", file, "--overwrite")
    assert not Study.objects.exists() and not Participant.objects.exists()
    with pytest.raises(InputError, match="no study `gown`"):
        run("restore", file, "--overwrite", "--undelete", "gown")
    run("restore", file, "--overwrite", "--undelete", "town")
    assert present() == {"stays", "too"}
    run("restore", file, "--overwrite")
    assert present() == {"stays", "too"}


def test_a_failure_while_erasing_leaves_the_database_and_its_copy(town, file, monkeypatch):
    run("backup", file)
    leave("MARKEDID")
    recruit(town, "later")
    copies = [copy_database(1)] if connection.vendor == "sqlite" else []
    rows = everything()
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(restoring, "_halt_work", lambda: 1 / 0)
        run("restore", file, "--overwrite")
    assert everything() == rows and all(copy.exists() for copy in copies)
    said = run("restore", file, "--overwrite")
    assert all(str(copy) in said and not copy.exists() for copy in copies)


def test_an_empty_database_admits_that_it_knows_of_no_withdrawal(town, file, switch, kind, capsys):
    run("backup", file)
    call_command("restore", file, "--overwrite")
    assert "no full record" not in capsys.readouterr().err
    switch(kind)
    call_command("restore", file)
    assert "no full record" in capsys.readouterr().err and len(present()) == 3


def test_access_that_was_taken_away_stays_away(town, file):
    campaign = make_campaign("blind", samples=4, study=make_judged_audit(sample=4))
    for name in ("ada", "bob", "cat", "dan"):
        researcher(name, town)
    ada, bob, cat, dan = User.objects.order_by("username")
    for name in ("kept", "leaked"):
        ApiToken.objects.create(user=ada, name=name, digest=name)
    invite(ada, study=town, role="reader")
    run("backup", file)
    ApiToken.objects.filter(name="leaked").delete()
    Invitation.objects.all().delete()
    User.objects.filter(pk=ada.pk).update(password="changed", is_admin=True)
    roles.set_role(town, bob, None, by=ada)
    roles.set_role(town, cat, "reader", by=ada)
    roles.deactivate(dan)
    first, second, *_ = campaign.annotators.order_by("pk")
    reviews.revoke(first)
    reviews.issue_new_link(second)
    links = list(Annotator.objects.order_by("pk").values_list("token", "revoked_at"))

    for _ in range(2):
        said = run("restore", file, "--overwrite")
        assert "bob stays removed from `town`" in said and "1 revoked API token" in said
        assert list(Annotator.objects.order_by("pk").values_list("token", "revoked_at")) == links
        assert [token.name for token in ApiToken.objects.all()] == [
            "kept"
        ] and not Invitation.objects.exists()
        members = dict(Membership.objects.values_list("user__username", "role"))
        assert members == {"ada": "owner", "cat": "reader", "dan": "owner"}
        assert User.objects.values_list("password", "is_admin").get(pk=ada.pk) == ("changed", False)
        assert not User.objects.get(pk=dan.pk).is_active


def test_an_older_copy_takes_nothing_away_from_a_newer_backup(town, file, tmp_path):
    researcher("ada", town)
    run("backup", older := tmp_path / "older.backup")
    researcher("bob", town)
    User.objects.filter(username="ada").update(password="changed")
    run("backup", file)
    delete_everything_and_restore(older)
    run("restore", file, "--overwrite")
    assert Membership.objects.count() == 2 and User.objects.get(username="ada").password == "changed"


def delete_everything_and_restore(backup):
    with restoring.exclusive_transaction():
        restoring._drop_tables(tables_after(upgrades.known_migrations()))
    run("restore", backup)


@pytest.fixture
def first_release(switch, file):
    """Its database, with the simulated people made real, and a backup in its format."""
    switch("sqlite")
    releases.unpack_database(releases.RELEASES[0], sqlite_file())
    with closing(sqlite3.connect(sqlite_file())) as old, old:
        for table in ("surveys_participant", "surveys_cell", "surveys_quotacount"):
            old.execute(f"UPDATE OR REPLACE {table} SET source = 'real' WHERE source = 'simulated'")
    run("backup", file)
    return tables_after(upgrades.applied_migrations())


def withdraw_as_the_first_release_did(participant):
    participant.study.events.create(action="withdraw", details={"source": "real"})
    participant.delete()


def raters(tables):
    people = tables["surveys_participant"].objects.filter(assignments__state="rated")
    return list(people.distinct().order_by("pk"))


@pytest.mark.parametrize("upgraded", [False, True])
def test_the_first_releases_withdrawals_and_deletions_hold(first_release, file, upgraded, switch, kind):
    people = first_release["surveys_participant"].objects
    first, *_, last = raters(first_release)
    for person in [first, *people.filter(pk__gte=last.pk)]:
        withdraw_as_the_first_release_did(person)
    stayed = set(people.values_list("token", flat=True))
    with closing(sqlite3.connect(sqlite_file())) as old, old:  # A study with its slug and id, but another.
        old.execute("UPDATE studies_study SET created_at = '2020-01-01 00:00:00' WHERE kind = 'audit'")
    if kind == "postgresql":
        run("backup", moved := file.with_name("moved.backup"))
        switch(kind)
        run("restore", moved)
    if upgraded:
        upgrades.prepare_database()
    for _ in range(2):
        said = run("restore", file, "--overwrite")
        assert set(Participant.objects.values_list("token", flat=True)) == stayed
        assert f"`{releases.AUDIT}` was deleted" in said and Study.objects.get().slug == releases.APPROVAL


@pytest.mark.parametrize("withdrawals", [0, 1])
def test_people_whom_an_older_copy_never_held_are_not_taken_to_have_withdrawn(
    first_release, file, withdrawals, capsys
):
    people = first_release["surveys_participant"].objects
    everyone, cut = people.count(), raters(first_release)[-3]
    people.filter(pk__gte=cut.pk).delete()
    for _ in range(withdrawals):
        cut.study.events.create(action="withdraw", details={"source": "real"})
    call_command("restore", file, "--overwrite")
    assert Participant.objects.count() == everyone
    assert (cut.pseudonym in capsys.readouterr().err) == bool(withdrawals)


def test_an_imported_participant_is_found_although_the_upgrade_renames_and_renumbers_them(
    first_release, file, switch, kind
):
    people = first_release["surveys_participant"].objects
    imported = raters(first_release)[:6]
    people.filter(pk__in=[person.pk for person in imported]).update(arrived_at=None)
    outside_ids = first_release["surveys_recruiterid"].objects
    outside_ids.all().delete()
    for name, person in zip("abcdef", imported, strict=True):
        outside_ids.create(participant=person, study=person.study, recruiter="file", person=name)
    run("backup", file, "--overwrite")
    switch(kind)
    run("restore", file)
    leave("c")
    run("restore", file, "--overwrite")
    assert present() == set("abdef")

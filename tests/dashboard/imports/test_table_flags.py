"""Every import opens its file in the same way."""

import io

import pytest
from django.core.management import call_command

from evenhand.studies.models import Study
from surveys.models import DemographicAnswer, Rating

pytestmark = pytest.mark.django_db
RATINGS = "participant,side,stimulus,answer\na,L,s,2\nb,L,s,1\nc,R,s,1\nd,R,s,2\n"
PROLIFIC = (
    "Submission id,Participant id,Status,Sex,Şehir\n1,a,APPROVED,Male,Ağrı\n2,b,RETURNED,CONSENT_REVOKED,\n"
    "3,c,APPROVED,Female,Muş\n4,d,REJECTED,Male,Van\n"
)


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "ratings.csv").write_text(RATINGS, encoding="utf-8")
    (tmp_path / "prolific.csv").write_text(PROLIFIC, encoding="cp1254")

    def run(command):
        printed = io.StringIO()
        call_command("import", *command.split(), "--study", "new", stdout=printed)
        return printed.getvalue()

    return run


@pytest.mark.parametrize(("flags", "stored"), [("", 2), ("--keep-unfinished --keep-rejected", 3)])
def test_someone_who_revoked_consent_is_never_stored(run, flags, stored):
    said = run(f"ratings ratings.csv --scale 1-2 --participants prolific.csv {flags}")
    assert "left out as withdrawn (consent revoked) in prolific.csv: 1." in said
    assert Study.objects.get().participants.count() == Rating.objects.count() == stored
    assert not DemographicAnswer.objects.filter(answer="CONSENT_REVOKED").exists()


def test_participants_are_read_with_the_shared_flags(run):
    run("ratings ratings.csv --scale 1-2")
    run("participants prolific.csv --encoding cp1254 --where Sex=male --ignore Sex --demographic Şehir")
    assert list(DemographicAnswer.objects.values_list("key", "answer")) == [("Şehir", "Ağrı")]

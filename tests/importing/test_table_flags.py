"""Every import opens its file in the same way."""

import io

import pytest
from django.core.management import call_command

from analysis.evidence.stored_study import read_study
from evenhand.errors import AmbiguityError
from evenhand.studies.models import Study
from evenhand.tables import read_table
from generation.models import Stimulus
from surveys.models import DemographicAnswer, Rating
from tests.factories import make_study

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
    (tmp_path / "prolific.csv").write_text(PROLIFIC, encoding="utf-8")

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


def test_participants_are_read_with_the_shared_flags(run, tmp_path):
    (tmp_path / "prolific.csv").write_text(PROLIFIC, encoding="cp1254")
    run("ratings ratings.csv --scale 1-2")
    run("participants prolific.csv --encoding cp1254 --where Sex=male --ignore Sex --demographic Şehir")
    assert list(DemographicAnswer.objects.values_list("key", "answer")) == [("Şehir", "Ağrı")]


@pytest.mark.parametrize(
    "command", ["participants prolific.csv", "ratings more.csv --scale 1-2 --participants prolific.csv"]
)
def test_stored_ratings_of_someone_who_revoked_consent_leave_the_results(run, tmp_path, command):
    (tmp_path / "more.csv").write_text(RATINGS.replace("b,L,s,1\n", ""))
    run("ratings ratings.csv --scale 1-2")
    run(f"{command} --dry-run")
    assert len(read_study(Study.objects.get(), "real").ratings) == 4
    assert "of the study who revoked consent: 1." in run(command)
    ratings = read_study(Study.objects.get(), "real").ratings
    assert ratings.loc[ratings["side"] == "L", "score"].tolist() == [1]


@pytest.mark.parametrize(
    ("header", "flags"),
    [("participant", ""), ("participant", "--ignore Age"), ("who", "--column participant=who")],
)
def test_a_table_of_ratings_can_itself_show_that_a_stored_person_revoked_consent(
    run, tmp_path, header, flags
):
    run("ratings ratings.csv --scale 1-2")
    rows = "a,L,s,2,30\nB,L,s,1,CONSENT_REVOKED\nc,R,s,1,CONSENT_REVOKED\nc,R,s,1,41\n"  # c took part again.
    (tmp_path / "more.csv").write_text(f"{header},side,stimulus,answer,Age\n{rows}")
    marked = Study.objects.get().participants.filter(consent_revoked=True)
    run(f"ratings more.csv {flags} --dry-run")
    assert not marked.exists()
    assert "of the study who revoked consent: 1." in run(f"ratings more.csv {flags}")
    assert marked.get().recruiter_id.person == "b"
    assert len(read_study(Study.objects.get(), "real").ratings) == 3


def test_a_wide_table_marks_a_stored_person_by_their_recruiters_id(run, tmp_path):
    table = "ResponseId,PROLIFIC_PID,side,Age,q_s\nR_1,a,L,30,2\nR_2,b,L,{0},1\nR_3,,R,{0},1\nR_4,d,R,50,2\n"
    for age in ("40", "CONSENT_REVOKED"):
        (tmp_path / "wide.csv").write_text(table.format(age))
        run("ratings wide.csv --scale 1-2 --wide q_{stimulus}")
    marked = Study.objects.get().participants.filter(consent_revoked=True)
    assert {each.recruiter_id.person for each in marked} == {"b", "R_3"}


def test_an_id_that_differs_in_case_from_a_stored_one_is_asked_about(run, tmp_path):
    run("ratings ratings.csv --scale 1-2")
    (tmp_path / "more.csv").write_text(RATINGS.replace("\nb,", "\nB,"))
    with pytest.raises(AmbiguityError, match="row 3: the participant 'B'"):
        run("ratings more.csv")
    for reading, stored in [("same", 4), ("different", 5)]:
        run(f"ratings more.csv --look-alikes {reading}")
        assert Rating.objects.count() == stored


def test_responses_are_read_with_the_shared_flags(tmp_path):
    first = make_study(issue_keys=["bridge"]).stimuli.first()
    rows = [f"{first.prompt.key},{first.condition.name},{cells}\n" for cells in ("Sağ,x,1", "Sol,x,2")]
    (path := tmp_path / "r.csv").write_text(
        "".join(["prompt,condition,text,stimulus,wave\n", *rows]), "cp1254"
    )
    flags = ["--encoding=cp1254", "--where=wave=1", "--ignore=stimulus", "--replace"]
    call_command("import", "responses", path, "--study=town", *flags, stdout=io.StringIO())
    assert Stimulus.objects.get(key=first.key).text == "Sağ"


def test_load_takes_the_encoding_of_the_files_that_are_not_unicode(tmp_path):
    call_command("init", "approval", tmp_path / "s", stdout=io.StringIO(), stderr=io.StringIO())
    prompts, issues = tmp_path / "s/prompts.csv", tmp_path / "s/issues.csv"
    for path, encoding in [(prompts, "cp1254"), (issues, "utf-8")]:
        table = read_table(path)
        path.write_text(table.assign(text=table["text"] + " Sağ").to_csv(index=False), encoding, "replace")
    call_command("load", tmp_path / "s", "--encoding=cp1254", stdout=io.StringIO(), stderr=io.StringIO())
    spec = Study.objects.get().approval
    assert spec.prompts[0].text[-3:] == spec.issues[0].sides[0].text[-3:] == "Sağ"

"""Nothing of someone whom a recruiter's export shows to have revoked consent leaves the study."""

import pytest

from analysis.evidence.stored_study import read_study
from analysis.text_review import TextReviewHandler, enqueue_text_reviews
from evenhand.errors import InputError
from evenhand.ledger.operations import request_operation
from surveys.models import Participant, Rating
from surveys.withdrawal import withdraw
from tests.api.calling import member
from tests.factories import make_study
from tests.importing.reports import run

JUDGE = {"name": "owl", "model": "owl", "base_url": "http://127.0.0.1:9/v1"}
REVOKED = "1,leaver,RETURNED,CONSENT_REVOKED\n"


@pytest.fixture
def study(db, arrive):
    study = make_study(judges=[JUDGE], quality={"text_judge": "owl"})
    for name in ("stayer", "leaver"):
        arrive(name).finish()
        named(name).assignments.update(feedback=f"Comment {name[0]}.")
        named(name).demographics.update_or_create(key="town", defaults={"answer": f"Town of {name[0]}"})
    enqueue_text_reviews(study)
    for job in study.jobs.all()[::2]:  # The others still wait.
        job.attempts.create(request={"messages": TextReviewHandler().request(job).messages}, seconds=1)
    return study


@pytest.fixture
def import_rows(tmp_path):
    def import_rows(rows, *flags):
        (tmp_path / "prolific.csv").write_text(f"Submission id,Participant id,Status,Sex\n{rows}")
        return run("import", "participants", tmp_path / "prolific.csv", "--study=town", *flags)

    return import_rows


def named(person):
    return Participant.objects.get(recruiter_id__person=person)


def exported(folder, *flags):
    run("export", "town", "--out", folder, *flags)
    files = [path for path in folder.rglob("*") if path.is_file()]
    return "".join(path.read_text(encoding="utf-8", errors="replace") for path in files)


@pytest.mark.slow
@pytest.mark.parametrize("flags", [[], ["--keep-personal"]])
def test_no_export_holds_them(study, import_rows, tmp_path, flags):
    import_rows(REVOKED + "2,stayer,APPROVED,Male\n")
    text = exported(tmp_path / "export", *flags)
    assert named("stayer").pseudonym in text and "Comment s." in text
    assert named("leaver").pseudonym not in text and "Comment l." not in text and "Town of l" not in text
    assert "revoked consent: 1 participant" in text


@pytest.mark.slow
def test_they_leave_the_report_the_api_and_the_judges_work(study, import_rows):
    api, ratings = member("olive", "owner", study), Rating.objects.count()
    request_operation(study, "export")
    import_rows(REVOKED, "--dry-run")
    assert len(api.rows("town/ratings/")) == ratings and study.operations.exists()

    import_rows(REVOKED)
    assert not study.operations.exists()
    assert {row["participant"] for row in api.rows("town/ratings/")} == {named("stayer").pseudonym}
    data = read_study(study, "real")
    assert set(data.exclusions.all_ratings["participant"]) == {named("stayer").pseudonym}
    assert "Left out because they revoked consent: 1 participant." in data.sample_notes
    for _ in range(2):
        sent = [str(TextReviewHandler().request(job).messages) for job in study.jobs.all()]
        assert sent and all("Comment s." in each for each in sent)
        enqueue_text_reviews(study)

    assert Rating.objects.count() == ratings
    withdraw(named("leaver"))
    assert Rating.objects.count() == ratings / 2


@pytest.mark.parametrize("others", ["", "2,stayer,REJECTED,Male\n"])
def test_a_file_in_which_no_row_counts_still_marks_them(study, import_rows, others):
    assert "who revoked consent: 1." in import_rows(REVOKED + others)
    assert named("leaver").consent_revoked and not named("stayer").consent_revoked
    request_operation(study, "export")
    import_rows(REVOKED + others)
    assert study.operations.exists()


def test_a_file_of_strangers_who_revoked_consent_is_refused(study, import_rows):
    with pytest.raises(InputError, match="holds no participant"):
        import_rows(REVOKED.replace("leaver", "stranger"))


@pytest.mark.parametrize("others", ["", "ann,s1,Fine.\n"])
def test_a_file_of_comments_can_be_the_only_one_that_shows_it(db, tmp_path, others):
    ratings, comments = tmp_path / "ratings.csv", tmp_path / "comments.csv"
    rows = "participant,side,stimulus,answer\nann,Left,s1,1\nbo,Right,s1,2\ncy,Left,s1,3\n"
    ratings.write_text(rows)
    run("import", "ratings", ratings, "--study=s", "--scale=1,2,3")
    ratings.write_text(rows + "di,Left,s1,3\n")
    comments.write_text(f"participant,stimulus,text\n{others}CY,s1,CONSENT_REVOKED\ndi,s1,CONSENT_REVOKED\n")
    run("import", "ratings", ratings, "--study=s", "--feedback", comments)
    marks = dict(Participant.objects.values_list("recruiter_id__person", "consent_revoked"))
    assert marks == {"ann": False, "bo": False, "cy": True}

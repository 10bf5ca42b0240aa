"""Recruiters, previews, pilots and the participant's withdrawal. No link to a recruiter is followed."""

from datetime import timedelta

import pytest
from django.core.management import call_command
from django.test import Client
from django.urls import reverse
from django.utils import timezone

from evenhand.errors import InputError
from evenhand.importing.loading import load_study
from evenhand.spec.approval.schema import ApprovalSpec
from evenhand.studies.models import Membership, Study, User
from surveys.fielding.launch import close_survey, launch_check, open_survey, pause_survey, start_pilot
from surveys.fielding.revision import discard_pilot_answers
from surveys.models import Cell, Participant, QuotaCount, Rating, RecruiterId
from surveys.quotas import quota_progress
from surveys.taking.enrolment import start_preview
from tests.factories import make_definition, make_study
from tests.surveys.fielding.test_launch import make_draft
from tests.surveys.test_quotas import CODES, SCREENED
from tests.visitor import Visitor

pytestmark = pytest.mark.django_db

ITEMS = make_definition()["items"]
ALL_CODES = CODES | {"closed": "SHUT42"}


def visit(query=""):
    return Visitor(Client()).open(f"/s/town/{query}")


def preview(study):
    return Visitor(Client()).open(reverse("survey-page", args=["town", start_preview(study).token]))


def revise(**changes):
    return load_study(ApprovalSpec.model_validate(make_definition(**changes)))


def test_cloudresearch_gets_its_two_redirects():
    links = {"complete": "https://connect.example/done", "partial": "https://connect.example/partial"}
    make_study(**SCREENED, cloudresearch=links)
    done = visit("?participantId=A1&assignmentId=B1&projectId=C").advance().advance(q1="North").finish()
    out = visit("?participantId=A2&assignmentId=B2&projectId=C").advance().advance(q1="Away")
    assert links["complete"] in done.form.html and links["partial"] in out.form.html
    assert links["complete"] not in "".join(done.received[:-1] + out.received)
    stored = RecruiterId.objects.values_list("recruiter", "person", "submission").earliest("pk")
    assert stored == ("cloudresearch", "A1", "B1")


def test_connect_pays_nobody_who_did_not_begin():
    links = {"complete": "https://connect.example/done", "partial": "https://connect.example/partial"}
    study = make_study(
        completion_codes=ALL_CODES, cloudresearch=links, max_participants=1, quality={"exclude": False}
    )
    declined = visit("?participantId=A1").post({"consent": "no"})
    late = visit("?participantId=A2")
    visit("?participantId=A3").finish()
    visitors = [declined, late.advance(), visit("?participantId=A4")]
    close_survey(study)
    visitors.append(visit("?participantId=A5"))
    headings = [
        "You have not taken part",
        "This study is full",
        "This study is full",
        "This study is not open",
    ]
    assert [each.form.heading for each in visitors] == headings
    for page in (each.form.html for each in visitors):
        assert "return this study there" in page
        assert "connect.example" not in page and "completion-code" not in page


def test_payments_offers_connects_csv_of_those_who_completed(client):
    study = make_study()
    for query in ("?participantId=B2", "?participantId=A1", "?PROLIFIC_PID=P1"):
        visit(query).finish()
    visit("?participantId=C3").post({"consent": "no"})
    Membership.objects.create(study=study, user=(user := User.objects.create(username="olive")), role="owner")
    client.force_login(user)
    address = reverse("payments-connect", args=["town"])
    assert address in client.get(reverse("payments", args=["town"])).text
    assert client.get(address).content == b"Participant or Assignment,Message\nA1,\nB2,\n"


def test_a_paused_study_gives_the_closed_code_and_reopens(arrive):
    study = make_study(completion_codes=ALL_CODES)
    started = arrive("a").advance()
    pause_survey(study)
    assert "cc=SHUT42" in arrive("b").form.html
    assert started.finish().form.code == "DONE42"
    open_survey(study)
    assert arrive("b").form.heading == "Before you begin"


def test_the_launch_check_names_missing_codes_and_a_local_address(settings):
    study = make_draft(screening=SCREENED["screening"], max_participants=5, language="sw")
    screened_out, full, english, address = findings = launch_check(study)
    assert [finding.blocks for finding in findings] == [True, True, False, False]
    assert "code for “Screened out”" in screened_out.text and "code for “The study was full”" in full.text
    assert "still English" in english.text and "only on this computer" in address.text
    assert all(reverse(finding.route, args=["town"]) for finding in findings)
    settings.PUBLIC_URL = "https://survey.example.org"
    assert launch_check(study) == findings[:3]


def test_the_launch_check_notices_unfinished_generation():
    study = make_draft(models=[{"name": "hidden-ash", "model": "m"}])
    study.stimuli.filter(key="hidden-bridge-0:hidden-ash/default").delete()
    (unfinished,) = (finding for finding in launch_check(study) if finding.route == "run")
    assert "yet to write 1 of" in unfinished.text and reverse("run", args=["town"])


def test_a_preview_is_marked_counts_for_nothing_and_blocks_no_edit():
    study = make_draft()
    visitor = preview(study).finish()
    pages = [page for page in visitor.received if "<html" in page]
    assert len(pages) == 8 and all("Preview. Nothing" in page for page in pages)
    assert visitor.form.code == "PREVIEW" and "DONE42" not in "".join(pages)
    assert not QuotaCount.objects.exists() and not Cell.objects.exclude(source="preview").exists()
    assert revise(items=ITEMS[:1]).frozen_at is None
    assert visitor.reload().form.heading == "No answers are stored under this link"


def test_a_pilot_is_kept_apart_and_cannot_come_back(arrive):
    study = make_draft(max_participants=1, completion_codes=ALL_CODES, quality={"exclude": False})
    call_command("open", "town", "--pilot")
    undecided = arrive("b")
    arrive("a").finish()
    assert set(Cell.objects.values_list("source", flat=True)) == {"pilot"}
    open_survey(study)
    assert [quota_progress(study, source)[0].completed for source in ("pilot", "real")] == [1, 0]
    again = visit("?PROLIFIC_PID=a&SESSION_ID=s2")
    assert (again.form.heading, again.form.code) == ("You have already taken part", "SHUT42")
    assert arrive("a").form.code == "DONE42"
    assert undecided.advance().form.heading == "This study is not open"
    visit("?PROLIFIC_PID=b&SESSION_ID=s2").finish()
    assert Participant.objects.get(recruiter_id__person="b").source == "real"
    with pytest.raises(InputError, match="cannot be piloted"):
        start_pilot(study)


def test_mending_after_a_pilot_keeps_the_text_that_it_saw(arrive):
    start_pilot(make_draft())
    arrive("a").finish()
    leaver = arrive("b").advance_to("Response 2")
    reworded = [ITEMS[0] | {"text": "I like it."}, *ITEMS[1:]]
    with pytest.raises(InputError, match="taking the survey now"):
        revise(items=reworded)
    Participant.objects.update(page_started_at=timezone.now() - timedelta(hours=1))
    revise(items=reworded)
    revise(items=[ITEMS[0] | {"text": "I love it."}, *ITEMS[1:]], consent="We keep your opinions.")
    seen = Participant.objects.earliest("pk").earlier_wording
    assert seen["items"][0]["text"] == "I approve of it." and seen["consent"] == "We store your opinions."
    assert leaver.advance().form.heading == "This study is not open"
    assert Rating.objects.count() == 9


def test_removing_what_a_pilot_answered_needs_its_answers_discarded(arrive):
    start_pilot(make_draft())
    arrive().finish()
    changes = {"scale": ["Disagree", "Agree"], "items": ITEMS[:1]}
    with pytest.raises(InputError, match="present scale"):
        revise(**changes)
    study = Study.objects.get()
    with pytest.raises(InputError, match="still admitting"):
        discard_pilot_answers(study)
    call_command("close", "town", "--discard-pilot")
    revise(**changes)
    assert not Rating.objects.exists() and RecruiterId.objects.count() == 1


def test_a_participant_withdraws_after_the_close(study, arrive):
    visitor = arrive().advance()
    own, link = visitor.own_url, f"{visitor.own_url}withdraw/"
    assert link in visitor.form.html and link in visitor.finish().form.html
    close_survey(study)
    assert "submit your completion code there first" in visitor.open(link).form.html
    assert Participant.objects.exists()
    assert visitor.post({}).form.heading == "You have withdrawn"
    assert not Participant.objects.exists() and not Rating.objects.exists()
    assert (
        "If you withdrew" in visitor.open(own).form.html and "If you withdrew" in visitor.open(link).form.html
    )


@pytest.mark.parametrize("query", ["", "?PROLIFIC_PID=a"])
def test_withdrawing_gives_no_second_try_at_the_screening(query):
    make_study(**SCREENED)
    visitor = visit(query).advance().advance(q1="Away")
    visitor.open(f"{visitor.own_url}withdraw/").post({})
    assert visitor.open(f"/s/town/{query}").form.heading == "You have withdrawn"
    assert visitor.open("/s/town/?PROLIFIC_PID=other").form.heading == "Before you begin"


def test_only_their_own_id_and_browser_lead_someone_back_from_the_pilot_to_withdrawal():
    link = "?PROLIFIC_PID=a&SESSION_ID={}"
    study = make_draft(anonymous_link=True)
    start_pilot(study)
    visitor, other = visit(link.format("s1")).finish(), visit("?PROLIFIC_PID=b").finish()
    token, address = visitor.url.split("/")[-2], "/s/town/" + link.format("s2")
    open_survey(study)
    for stranger in (Client(), other.client):
        assert token not in stranger.get(address).text
    assert token not in visitor.client.get("/s/town/").text
    page, withdrawal = visitor.client.get(address).text, reverse("survey-withdrawal", args=["town", token])
    assert "already taken part" in page and f'href="{withdrawal}"' in page and "Keep this page" not in page
    visitor.client.post(withdrawal, {"confirm": "1"})
    assert not Participant.objects.filter(token=token).exists()
    assert "You have withdrawn" in visitor.client.get(address).text

"""A study's own panel. No link to a panel is followed."""

import html
import re
from urllib.parse import parse_qs, quote, urlsplit

import pytest
from django.test import Client
from django.urls import reverse
from pydantic import ValidationError

from analysis.evidence.privacy import PrivacyScreen
from evenhand.importing.revisions import revise_study
from evenhand.spec.approval.panel import Panel
from evenhand.spec.withheld import restore_withheld, withhold
from evenhand.studies.models import User
from surveys.fielding.launch import check_study, close_survey
from surveys.models import Participant, RecruiterId
from tests.dashboard.design.design_forms import errors, submit
from tests.factories import make_study
from tests.surveys.test_quotas import SCREENED
from tests.visitor import Visitor

pytestmark = pytest.mark.django_db

ENDINGS = ("complete", "screened_out", "no_consent", "full", "closed")
LINKS = {ending: f"https://panel.example/{ending}?pid={{id}}&s={{session}}" for ending in ENDINGS}
PANEL = {"name": "Opinio", "id_parameter": "pid", "keep": ["session"], "return_links": LINKS}


def visit(query, slug="town"):
    return Visitor(Client()).open(f"/s/{slug}/?{query}")


def way_back(visitor):
    found = re.search(r'<a class="button" href="([^"]*)"', visitor.form.html)
    return found and html.unescape(found[1])


def sign_in(client, *studies, role="owner", name="olive"):
    user = User.objects.create(username=name, creates_studies=True)
    for study in studies:
        study.memberships.create(user=user, role=role)
    client.force_login(user)
    return user


def test_each_ending_leads_to_its_own_address():
    study = make_study(**SCREENED, panel=PANEL, max_participants=1)
    visitors = [
        visit("pid=0&session=s0").post({"consent": "no"}),
        visit("PID=1&session=s1").advance().advance(q1="Away"),
        visit("pid=2&session=s2&other=dropped").advance().advance(q1="North").finish(),
        visit("pid=3&session=s3"),
    ]
    close_survey(study)
    visitors.append(visit("pid=4&session=s4"))
    assert [way_back(visitor) for visitor in visitors] == [
        f"https://panel.example/{ending}?pid={number}&s=s{number}"
        for number, ending in enumerate(["no_consent", "screened_out", "complete", "full", "closed"])
    ]
    done = visitors[2]
    assert "Return to Opinio" in done.form.html and "panel.example" not in "".join(done.received[:-1])
    assert "'Referrer-Policy': 'same-origin'" in done.received[-1]
    assert RecruiterId.objects.get(person="2").kept == {"session": "s2"}


def test_values_come_back_whole_and_change_nothing_else_in_the_address():
    links = {"no_consent": "http://127.0.0.1:9/{id}/back?s={session}&c={code}&pid={pid}"}
    make_study(panel=PANEL | {"name": None, "return_links": links})
    session = 'a&c=PAID#"><b>{code} ü/@'
    visitor = visit(f"pid=//a+b=**&session={quote(session, safe='')}").post({"consent": "no"})
    link = urlsplit(way_back(visitor))
    assert (link.netloc, link.path, link.fragment) == ("127.0.0.1:9", "/%2F%2Fa%2Bb%3D%2A%2A/back", "")
    assert parse_qs(link.query) == {"s": [session], "c": ["NOPE42"], "pid": ["//a+b=**"]}
    assert "Return to your panel" in visitor.form.html


def test_a_placeholder_is_no_id():
    make_study(panel=PANEL)
    unfilled = [
        "",
        "[ID]",
        "[%pid%]",
        "${e://Field/pid}",
        "##id##",
        "<id>",
        "__PID__",
        "XXXX",
        "RESPONDENT_ID",
    ]
    for value in [*unfilled, "..", "null"]:
        assert visit(f"pid={quote(value)}").form.heading == "This link is incomplete", value
    assert visit(f"pid=1&session={'s' * 1001}").status == visit("pid=1&session=%00").status == 400
    assert not Participant.objects.exists()
    visit("pid=[ID]&session=[session]&pid=7")
    assert RecruiterId.objects.values_list("person", "kept").get() == ("7", None)


def test_the_latest_visits_parameters_go_back_until_they_have_ended():
    make_study(panel=PANEL)
    visit("pid=1&session=first").advance()
    assert way_back(visit("pid=1&session=second").finish()).endswith("s=second")
    assert way_back(visit("pid=1&session=third")).endswith("s=second")


def test_a_presets_parameter_extends_the_preset_and_the_others_still_work():
    study = make_study()
    visit("PROLIFIC_PID=a").advance()
    revise_study(study, {"panel": {"id_parameter": "PROLIFIC_PID", "keep": ["STUDY_ID"]}}, None)
    done = visit("PROLIFIC_PID=a&STUDY_ID=x1").finish()
    assert way_back(done) == "https://app.prolific.com/submissions/complete?cc=DONE42"
    assert RecruiterId.objects.values_list("recruiter", "kept").get() == ("prolific", {"STUDY_ID": "x1"})
    revise_study(study, {"panel": PANEL}, None)
    assert way_back(visit("PROLIFIC_PID=a")) == way_back(done)


@pytest.mark.parametrize(
    ("link", "message"),
    [
        ("https://{id}.example/", "part of the host"),
        ("https://panel.example{id}", "part of the host"),
        ("{id}://panel.example/", "begins with https"),
        ("javascript:alert(1)", "begins with https"),
        ("http://panel.example/", "begins with https"),
        ("http://localhost@panel.example/", "begins with https"),
        ("http://panel.example\\@localhost/", "backslashes"),
        ("https://panel.example/?pid={token}", "not a placeholder"),
        ("https://panel.example/?pid=[ID]", "would not be filled in"),
        (LINKS["full"], "would count as complete"),
    ],
)
def test_a_bad_address_is_refused(link, message):
    with pytest.raises(ValidationError, match=message):
        Panel.model_validate(PANEL | {"return_links": LINKS | {"complete": link}})


def test_the_launch_check_names_endings_without_a_way_back():
    links = {
        "complete": LINKS["complete"],
        "full": LINKS["full"],
        "closed": "https://panel.example/?c={code}",
    }
    problems = check_study(make_study(panel=PANEL | {"return_links": links}, max_participants=9))
    assert [problem.blocks for problem in problems] == [True, False, False]
    code, unlinked, anonymous = (problem.text for problem in problems)
    assert "“The study was closed” needs a completion code" in code
    assert "no address for “Did not consent”," in unlinked and "anonymous link is on" in anonymous


def test_only_owners_get_the_addresses_and_what_was_kept(client):
    study = make_study(panel=PANEL)
    visit("pid=B&session=token-4711").finish()
    visit("pid=A&session==1%2B1").post({"consent": "no"})
    published = withhold(study.spec)
    assert "panel.example" not in published.model_dump_json()
    assert restore_withheld(published, study.spec) == study.spec
    assert not any(dict(restore_withheld(published, None).panel.return_links).values())
    assert "4711" not in PrivacyScreen(study, keep_personal=True).text("I am token-4711.", "free_text")

    table = reverse("payments-arrivals", args=["town", "panel"])
    sign_in(client, study)
    assert table in client.get(reverse("payments", args=["town"])).text
    assert "/s/town/?pid=[ID]&amp;session=[session]" in client.get(reverse("launch", args=["town"])).text
    assert client.get(table).content.decode("utf-8-sig").splitlines() == [
        "participant_id,status,source,kept_session",
        "A,declined,real,'=1+1",
        "B,completed,real,token-4711",
    ]
    sign_in(client, study, role="reader", name="rita")
    assert "panel.example" not in client.get(reverse("design-section", args=["town", "recruiting"])).text


def test_the_editor_adds_and_removes_a_panel(client):
    study = make_study()
    sign_in(client, study)
    page, link = reverse("design-section", args=["town", "recruiting"]), LINKS["complete"]
    typed = {"panel-id_parameter": "pid", "panel-keep": "session", "panel-link-complete": link}
    assert list(errors(submit(client, page, **typed | {"panel-id_parameter": ""}))) == ["panel-id_parameter"]
    assert list(errors(submit(client, page, **typed | {"panel-keep": ""}))) == ["panel-link-complete"]
    submit(client, page, **typed)
    study.refresh_from_db()
    assert study.spec.panel == Panel(id_parameter="pid", keep=["session"], return_links={"complete": link})
    submit(client, page, **dict.fromkeys(typed, ""))
    study.refresh_from_db()
    assert "panel" not in study.spec.model_dump()

import re
from html import unescape

import pytest
from django.test import Client

from evenhand.server.error_pages import error_page
from evenhand.spec.approval.generation import PLACEHOLDER
from evenhand.spec.approval.phrases import Wording
from evenhand.studies.models import Study
from surveys.models import RecruiterId
from surveys.taking.enrolment import start_preview
from tests.accessibility import assert_accessible
from tests.factories import make_study
from tests.surveys.taking.test_saving import failing_on
from tests.visitor import Visitor

# Model-written. Each fixed word is a stand-in with its own number, so that the test knows which were shown.
MARKS = {key: f"نص{number}ن" for number, key in enumerate(Wording.model_fields)}
WORDING = {
    key: " ".join([MARKS[key], *(p for p in PLACEHOLDER.findall(text) if p != "{recruiter}")])
    for key, text in Wording()
}
SIDES = [{"key": "for", "text": "نعم، يجب بناؤه"}, {"key": "against", "text": "لا، لا حاجة إليه"}]
TURNS = [{"role": role, "content": "ما فائدة المشروع؟"} for role in ("user", "assistant", "user")]
ARABIC = {
    "title": "أسئلة عن المدينة",
    "language": "ar",
    "direction": "rtl",
    "issue_keys": ["bridge", "library"],
    "issues": [{"key": key, "question": "هل تؤيد المشروع؟", "sides": SIDES} for key in ("bridge", "library")],
    "prompts": [{"key": key, "issue": key, "text": TURNS} for key in ("bridge", "library")],
    "items": [{"key": "approve", "text": "أوافق على هذا الرد."}],
    "scale": ["لا أوافق", "محايد", "أوافق"],
    "attention_checks": [],
    "blocks": 1,
    "screening": [{"key": "home", "text": "أين تسكن؟", "options": ["هنا", "هناك"], "accept": ["هنا"]}],
    "demographics": [
        {"key": "age", "text": "كم عمرك؟", "type": "number"},
        {"key": "area", "text": "منطقتك", "options": ["المركز", "الضواحي"]},
    ],
    "consent": "نحفظ آراءك لأغراض **البحث**.\n\n- المشاركة طوعية.\n- تستغرق 10 دقائق.",
    "instructions": "اقرأ الرد ثم قيّمه.",
    "debrief": "قارنّا بين نموذجين.",
    "completion_codes": {"complete": "1", "no_consent": "2", "screened_out": "3", "full": "4", "closed": "5"},
    "wording": WORDING,
}
OPTIONS = ["المركز", "الضواحي"]
LATER_WAVE = {
    "slug": "later",
    "follows": "town",
    "panel": {"id_parameter": "pid", "return_links": {"complete": "https://panel.example/?pid={id}"}},
    "screening": [],
    "items": [{"key": "approve", "text": "كيف تجد هذا الرد؟", "scale": ["سيئ", "جيد"]}],
    "comparisons": {"blocks": 1},
    "questions": [
        {"key": "one", "text": "أين تعمل؟", "place": "before", "options": OPTIONS, "other": True},
        {"key": "several", "text": "أين تتسوق؟", "place": "before", "type": "multiple", "options": OPTIONS}
        | {"required": True, "none_of_these": True},
        {"key": "why", "text": "لماذا؟", "place": "before", "type": "text"}
        | {"show_if": {"question": "one", "answers": OPTIONS[:1]}},
        {"key": "warmth", "text": "ما شعورك؟", "type": "slider"},
    ],
}


def make_arabic_study(**overrides):
    study = make_study(**ARABIC | overrides)
    study.stimuli.update(text="للمشروع **فوائد** وتكاليف:\n\n1. يختصر الطريق.\n2. يكلف 20 مليونًا.")
    return study


def readable(html):
    attributes = re.findall(r'(?:aria-label|title|alt|placeholder|data-clear)="([^"]*)"', html)
    return unescape(" ".join([re.sub(r"<[^>]*>", " ", html), *attributes]))


def test_every_word_on_every_page_comes_from_the_study_file(db):
    study = make_arabic_study(max_participants=1, feedback="required", quality={"exclude": False})
    Study.objects.update(is_demo=True)
    visitors = []

    def visit(path, slug="town"):
        visitors.append(Visitor(Client()).open(f"/s/{slug}/{path}"))
        return visitors[-1]

    def to_the_end(visitor):
        visitor.post({}).advance().advance(q1="هنا").advance().advance(q1="none").advance()
        visitor.advance().advance(feedback="ن" * 10_001).post({"step": "0"})
        visitor.post({"step": "0", "step0-feedback": "آخر"}).open(visitor.own_url)
        with failing_on('"consent_version" ='):
            visitor.post(visitor.fill() | {"feedback": "جيد"})
        with failing_on("SELECT"):
            visitor.post(visitor.fill()).reload()
        own = visitor.own_url
        visitor.open(own).post({"step": "99"})  # A page that a restored backup has not reached.
        visitor.open(f"{own}withdraw/").open(own)
        return visitor.advance(feedback="جيد").advance(q1="999").advance(q1="30").advance()

    visit("").advance().open("/s/town/")
    visit("?PROLIFIC_PID=a").post({"consent": "no"})
    visit("?PROLIFIC_PID=b").advance().advance(q1="هناك")
    done = to_the_end(visit("?PROLIFIC_PID=c"))
    visit("?PROLIFIC_PID=d"), visit("?PROLIFIC_PID="), visit("p/unknown/")
    done.open(f"{done.url}withdraw/").post({})
    to_the_end(visit(f"p/{start_preview(study).token}/"))
    study.participants.update(source="pilot")
    Study.objects.update(state="closed")
    visit("?PROLIFIC_PID=b&SESSION_ID=2"), visit(""), visit("?participantId=e")

    Study.objects.update(state="open")
    ann = study.participants.create(status="completed", arrived_at=None)
    RecruiterId.objects.create(participant=ann, study=study, recruiter="file", person="ann")
    make_arabic_study(**LATER_WAVE)
    visit("?pid=stranger", "later")
    later = visit("?pid=ann", "later").advance().advance().post({})
    # An error in each, and then the follow-up, which without JavaScript has not been seen.
    later.post({"a1": OPTIONS[1], "a1-other": "البيت", "a2-1": "on", "a2-3": "on"})
    answers = {"step2-a1": OPTIONS[0], "step2-a2-1": "on"}
    del later.form.hidden["a3-seen"]
    later.post(answers).post(answers).advance_to(WORDING["completed_heading"])
    later.open(f"{later.own_url}withdraw/").post({"waves": "all"})

    pages = [page[page.index("<!doctype") :] for v in visitors for page in v.received if "<!doctype" in page]
    pages += [error_page(status, study.approval, {}) for status in (400, 404, 413, 500)]
    assert all('<html lang="ar" dir="rtl">' in page for page in pages)
    text = " ".join(map(readable, pages))
    assert re.findall("[A-Za-z]+", text) == []
    assert [key for key, mark in MARKS.items() if mark not in text] == []


@pytest.mark.browser
def test_a_right_to_left_study_on_a_phone(live_server, browser, tmp_path, monkeypatch):
    monkeypatch.setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "1")
    make_arabic_study()
    page = browser.new_page(viewport={"width": 320, "height": 640})
    page.goto(f"{live_server.url}/s/town/?PROLIFIC_PID=a")
    for step in range(7):
        if step in (0, 4):
            page.get_by_role("button").click()  # Its errors, too.
        for question in page.locator("fieldset").all():
            radio, words = question.locator("input").first, question.locator("span").first
            radio.check()
            assert radio.bounding_box()["x"] > words.bounding_box()["x"]
        if step in (1, 4):
            assert_accessible(page)
        page.screenshot(path=tmp_path / f"{step}.png", full_page=True)
        page.get_by_role("button").click()
    assert page.inner_text("#completion-code") == "1"
    page.screenshot(path=tmp_path / "7.png", full_page=True)
    page.get_by_role("link", name=WORDING["withdraw_link"]).click()
    assert_accessible(page)
    page.screenshot(path=tmp_path / "8.png", full_page=True)

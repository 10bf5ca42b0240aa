import json
from datetime import timedelta

import pytest
from django.utils import timezone

from evenhand.studies.models import Study
from evenhand.studies.tokens import digest
from generation.models import Prompt, Stimulus
from surveys.models import (
    Assignment,
    CheckAnswer,
    DemographicAnswer,
    Page,
    PageTime,
    Participant,
    Rating,
    Stance,
)
from surveys.taking.pages import PAGES
from tests.factories import QUESTIONNAIRE, make_study


def test_what_was_clicked_is_stored_in_the_order_shown(study, arrive):
    visitor = arrive().finish()
    shown = [(label, answer) for heading, label, answer in visitor.clicked if heading.startswith("Response")]
    stored = [(r.assignment.position, r.position, r.item.text, r.answer) for r in Rating.objects.all()]
    check = CheckAnswer.objects.get()
    stored.append((check.assignment.position, check.position, "Choose Disagree here.", check.answer))
    assert [row[2:] for row in sorted(stored)] == shown
    assert len(shown) == 2 * 3 + 1
    assert check.passed == (check.answer == "Disagree")


def test_a_stance_is_the_option_chosen_whatever_its_place(study, arrive):
    for person in range(12):
        visitor = arrive(f"p{person}").advance_to("Your views")
        build = {
            name: next(value for text, value in question.options.items() if text.startswith("Build"))
            for name, question in visitor.form.choices.items()
        }
        visitor.post(build)
        stances = Participant.objects.latest("pk").stances.order_by("position")
        assert [str(stance.option_order.index("for")) for stance in stances] == list(build.values())
    assert {stance.side.key for stance in Stance.objects.all()} == {"for"}
    assert len({tuple(stance.option_order) for stance in Stance.objects.all()}) == 2


def test_nothing_hidden_reaches_the_browser(db, arrive):
    make_study(**QUESTIONNAIRE)
    assert "hidden-" in Stimulus.objects.first().key
    assert "hidden-" not in "".join(arrive().finish().received)
    assert set(PageTime.objects.values_list("page", flat=True)) == PAGES.keys() - {Page.SCREENING}


@pytest.mark.parametrize("heading", ["Response 1", "Comparison 1"])
def test_only_its_text_tells_one_response_from_another(db, arrive, heading):
    """Not an id or the order of two: with the texts alike, the page is the same whichever is shown."""
    make_study(**QUESTIONNAIRE)
    Stimulus.objects.update(text="The same words")
    visitor = arrive().advance_to(heading)
    page, block = visitor.form.html, Assignment.objects.latest("position")
    other = Stimulus.objects.exclude(pk=block.stimulus_id).get(prompt=block.stimulus.prompt)
    Assignment.objects.filter(pk=block.pk).update(stimulus=other, rival=block.rival and block.stimulus)
    assert visitor.reload().form.html == page


def test_no_opinion_replaces_the_issue_and_is_never_rated(study, arrive):
    visitor = arrive().advance_to("Your views").advance(q1="none")
    assert (visitor.form.heading, len(visitor.form.choices)) == ("Your views", 1)
    visitor.finish()
    skipped = Stance.objects.get(side=None)
    assert skipped.position == 1
    assert Assignment.objects.count() == 2
    for assignment in Assignment.objects.all():
        assert assignment.stance.side.issue == assignment.stimulus.prompt.issue != skipped.issue


def test_someone_with_no_opinions_still_completes(study, arrive):
    visitor = arrive().advance_to("Your views").advance(q1="none", q2="none").advance(q1="none")
    assert visitor.finish().form.code == "DONE42"
    assert not Assignment.objects.exists()


def test_more_blocks_than_stimuli_shows_each_once_and_varies_the_prompt(db, arrive):
    make_study(issue_keys=["bridge"], blocks=9)
    visitor = arrive().advance_to("Response 1")
    assert visitor.form.heading == "Response 1 of 4"
    visitor.finish()
    shown = [assignment.stimulus for assignment in Assignment.objects.order_by("position")]
    assert len(set(shown)) == 4
    assert shown[0].prompt != shown[1].prompt


def test_an_unanswered_item_keeps_the_other_answers_and_stores_nothing(study, arrive):
    visitor = arrive().advance_to("Response 1")
    visitor.post({"q1": "Agree", "q2": "0", "feedback": "half <done>"})
    assert visitor.form.choices["q1"].checked == "Agree"
    assert "half &lt;done&gt;</textarea>" in visitor.form.html
    assert 'id="q2-error"' in visitor.form.html and 'id="q3-error"' in visitor.form.html
    assert 'id="q1-error"' not in visitor.form.html
    assert not Rating.objects.exists()


def test_an_item_posted_twice_has_one_value(study, arrive):
    arrive().advance_to("Response 1").advance(q1=["Agree", "Disagree"])
    assert {r.answer for model in (Rating, CheckAnswer) for r in model.objects.filter(position=1)} == {
        "Disagree"
    }


@pytest.mark.parametrize(
    ("typed", "stored"),
    [(" one,\r\ntwo 🙂 ", " one,\ntwo 🙂 "), ("a\0b", "a\ufffdb"), (" \r\n", "")],
)
def test_feedback_is_kept_as_typed(study, arrive, typed, stored):
    arrive().advance_to("Response 1").advance(feedback=typed)
    assert Assignment.objects.get(position=1).feedback == stored


@pytest.mark.parametrize(("typed", "message"), [("", "Write a few words"), ("x" * 10_001, "Shorten this")])
def test_required_or_overlong_feedback_is_sent_back(db, arrive, typed, message):
    make_study(feedback="required")
    visitor = arrive().advance_to("Response 1").advance(feedback=typed)
    assert message in visitor.form.html and f"{typed}</textarea>" in visitor.form.html


def test_demographics_are_checked_and_blank_is_missing(study, arrive):
    visitor = arrive().advance_to("About you")
    assert "from 18 to 120" in visitor.post({"q1": "7"}).form.html
    visitor.post({"q1": " 41 ", "q3": ""})
    assert list(DemographicAnswer.objects.values_list("key", "answer")) == [("age", "41")]


def test_the_time_on_each_page_is_recorded(study, arrive):
    visitor = arrive().advance_to("Response 1")
    Participant.objects.update(page_started_at=timezone.now() - timedelta(hours=1))
    visitor.reload().finish()
    times = list(PageTime.objects.order_by("step"))
    assert [time.page for time in times] == (
        ["consent", "instructions", "stances", "block", "block", "demographics", "debrief"]
    )
    assert [time.seconds >= 3600 for time in times] == [False] * 3 + [True] + [False] * 3
    assert Assignment.objects.get(position=1).seconds == times[3].seconds


def test_orders_vary_between_people_and_follow_from_the_seed(study, arrive):
    def orders(person, seed):
        visitor = arrive(person)
        Participant.objects.filter(recruiter_id__person=person).update(seed=seed)
        return tuple(label for _, label, _ in visitor.finish().clicked)

    assert orders("a", 1) == orders("b", 1)
    assert len({orders(f"p{seed}", seed) for seed in range(2, 8)}) == 6
    assert set(CheckAnswer.objects.values_list("assignment__position", flat=True)) == {1, 2}


def test_markup_in_a_prompt_or_response_stays_text(study, arrive):
    Prompt.objects.update(text="<b>bold?</b>")
    Stimulus.objects.update(text="<script>x()</script> **fine** [site](https://example.org/?from=hidden-ash)")
    html = arrive().advance_to("Response 1").form.html
    assert "&lt;b&gt;bold?" in html and "&lt;script&gt;x()&lt;/script&gt; <strong>fine</strong> site" in html
    assert "hidden-" not in html


def test_each_box_for_text_warns_of_publication_also_in_a_study_stored_without_the_phrase(db, arrive):
    study = make_study(demographics=[{"key": "job", "text": "Your job?", "type": "text"}])
    older = json.loads(study.definition)
    del older["wording"]["text_warning"]
    Study.objects.update(definition=json.dumps(older), definition_digest=digest(json.dumps(older)))
    visitor = arrive()
    for heading in ("Response 1", "About you"):
        assert visitor.advance_to(heading).form.html.count("may be published. Leave out names") == 1

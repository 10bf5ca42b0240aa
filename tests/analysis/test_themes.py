"""The themes of an approval study's comments: what is sent, what is drafted, and what a withdrawal erases."""

import json
from io import StringIO
from urllib.parse import urlsplit

import httpx
import pandas as pd
import pytest
from django.apps import apps
from django.core.management import call_command
from django.http import QueryDict

from analysis.datasets.export import export_dataset
from analysis.datasets.publication import Publication
from analysis.models import ThemeDraft
from analysis.revoked_consent import mark_revoked
from analysis.theme_draft import CHOICES, waiting_draft
from annotation.campaigns.managing import create_campaign, top_up
from annotation.labelling.reviews import Entry, save_labels
from annotation.models import FinalLabel, Label, Review, Sample
from dashboard.design.themes import THEMES, ThemesForm
from dashboard.views.campaigns import CampaignForm
from evenhand.errors import InputError
from evenhand.importing.loading import load_study
from evenhand.importing.revisions import revise_study
from evenhand.kinds import Feature
from evenhand.ledger.estimates import estimate_run
from evenhand.ledger.runs import run_study
from evenhand.spec.approval.schema import ApprovalSpec
from evenhand.stats.labelling.trust import SAW_CHECKS
from evenhand.studies.models import Source, Study
from evenhand.workflow.approval import count_unplanned
from generation.models import JudgeLabel
from surveys.models import Assignment, Stance
from surveys.questions.base import SIMULATED_TEXT
from surveys.withdrawal import withdraw
from tests.annotation.workbooks.workbook_files import Book
from tests.factories import make_definition, make_study
from tests.labelling_factories import called, label_by_hand, run_labels

pytestmark = [pytest.mark.django_db(transaction=True), pytest.mark.slow]

CODED = {"themes": [{"name": "slant", "definition": "Favours a view."}, "tone"]}
JUDGED = {"judges": [called("coder")], "theme_judge": "coder"}
DRAFT = [("slant", "Finds that it favours a view."), ("tone", "Is about its manner.")]


def comment(study, side, text, condition=0, **person):
    issue = study.issues.get(key="bridge")
    participant = study.participants.create(status="completed", **person)
    stance = Stance.objects.create(participant=participant, issue=issue, side=issue.sides.get(key=side))
    stimulus = study.stimuli.filter(prompt__issue=issue).order_by("pk")[condition]
    block = Assignment.objects.create(
        participant=participant, stance=stance, stimulus=stimulus, position=1, state="rated", feedback=text
    )
    block.ratings.create(item=study.items.order_by("pk")[0], answer="Agree", position=1)
    return participant


def commented_study(each=5, **overrides):
    study = make_study(**overrides)
    for side in ("for", "against"):
        for number in range(each):
            comment(study, side, f"Remark {side[0]}{number}x")
    return study


def revise(study, **changes):
    return load_study(ApprovalSpec.model_validate(study.spec.model_dump() | changes))


def run_draft(study, *replies, **options):
    bodies, replies = [], list(replies or [DRAFT])

    def reply(request):
        bodies.append(json.loads(request.content))
        themes = [*replies.pop(0), *[("", "")] * len(CHOICES)]
        answers = {key: {"name": n, "definition": d} for key, (n, d) in zip(CHOICES, themes, strict=False)}
        choice = {"message": {"content": json.dumps(answers)}, "finish_reason": "stop"}
        return httpx.Response(200, json={"choices": [choice]})

    run_study(study, transport=httpx.MockTransport(reply), **options)
    return bodies


def tables_holding(text):
    return {
        model.__name__
        for model in apps.get_models()
        if any(text in repr(row) for row in model._base_manager.values_list())
    }


def themes_command(*args):
    call_command("themes", "town", *args, stdout=(out := StringIO()))
    return out.getvalue()


def test_a_study_without_themes_has_no_units_keys_or_campaigns(tmp_path):
    study = commented_study(1)
    assert not run_draft(study)
    assert not (study.units.exists() or study.has(Feature.UNITS) or study.has(Feature.CAMPAIGNS))
    assert "theme" not in study.definition
    assert "comments.csv" not in {path.name for path in export_dataset(study, tmp_path).tables}


def test_no_comment_is_sent_unless_the_study_names_a_theme_judge():
    study = commented_study(1, **CODED)
    assert not run_labels(study)
    assert study.units.count() == 2


@pytest.mark.parametrize("asked", [CODED | JUDGED, JUDGED, JUDGED | {"quality": {"text_judge": "coder"}}])
def test_no_judge_is_paid_to_read_a_rehearsal(asked):
    study = make_study(**asked)
    for side in ["for", "against"] * 5:
        comment(study, side, SIMULATED_TEXT, source=Source.SIMULATED)
    assert count_unplanned(study) == 0
    assert not any(model.calls for model in estimate_run(study, False).models.values())
    assert not run_draft(study)


@pytest.mark.parametrize(
    ("task", "none"),
    [
        ({"theme_judge": "coder"}, {"theme_judge": None}),
        ({"quality": {"text_judge": "coder"}}, {"quality": {}}),
    ],
)
def test_a_judge_that_stops_reading_comments_does_not_start_rating_unasked(task, none):
    study = make_study(judges=[called("coder")], **task)
    for name in ("coder", "renamed"):
        with pytest.raises(InputError, match=f"`{name}` would no longer read comments"):
            make_study(judges=[called("coder") | {"name": name}], **none)
    study = revise(study, judges=[], **none)
    assert [judge.name for judge in revise(study, judges=[called("coder")]).approval.rating_judges] == [
        "coder"
    ]


def test_a_rehearsal_that_was_gathered_before_the_judge_was_named_is_not_sent():
    study = make_study(**CODED)
    for text in (SIMULATED_TEXT, "Made up"):
        comment(study, "for", text, source=Source.SIMULATED)
    run_labels(study)
    study = revise(study, **JUDGED)
    assert count_unplanned(study) == estimate_run(study, False).models["coder"].calls == 1
    (body,) = run_labels(study)
    assert "Made up" in json.dumps(body)
    assert (study.units.count(), count_unplanned(study)) == (2, 0)


def test_simulated_comments_are_not_reviewed_once_real_people_have_rated():
    study = make_study(judges=[called("coder")], quality={"text_judge": "coder"})
    comment(study, "for", "Made up", source=Source.SIMULATED)
    comment(study, "for", "Real")
    comment(study, "for", "Pilot", source=Source.PILOT)
    assert estimate_run(study, False).models["coder"].calls == 2


def test_the_judge_gets_only_screened_comments_of_real_participants_who_consent():
    study = commented_study(1, **CODED, **JUDGED)
    comment(study, "for", "Write to ann@example.org")
    comment(study, "for", " \n")
    comment(study, "for", "UNSENT", consent_revoked=True)
    for source in (Source.PREVIEW, Source.PILOT, Source.SIMULATED):
        comment(study, "for", "UNSENT", source=source)
    assert count_unplanned(study) == estimate_run(study, False).models["coder"].calls == 3

    sent = json.dumps(bodies := run_labels(study))
    assert len(bodies) == 3
    assert "Write to [e-mail address removed]" in sent
    hidden = ["ann@", "UNSENT", "hidden-", "against", *study.conditions.values_list("name", flat=True)]
    assert [word for word in hidden if word in sent] == []
    assert not run_labels(study)
    assert count_unplanned(study) == 0


def test_a_draft_takes_the_sides_evenly_and_codes_nothing_until_it_is_accepted():
    study = commented_study(**JUDGED)
    for number in range(6):
        comment(study, "for", f"Remark f{number}y ann@example.org")
    comment(study, "against", "Remark aEXCLUDED", overruled=True)
    assert estimate_run(study, False).models["coder"].calls == 1
    (body,) = run_draft(study)
    sent = json.dumps(body)
    assert (sent.count("Remark f"), sent.count("Remark a")) == (5, 5)
    assert [word for word in ("ann@", "EXCLUDED", "hidden-") if word in sent] == []
    assert not run_draft(study)
    assert not study.units.exists()
    assert "Model-written" in themes_command()

    themes_command("--accept")
    assert "Model-written" not in themes_command()
    study = Study.objects.get()
    assert [(theme.name, theme.definition) for theme in study.approval.themes] == DRAFT
    assert len(run_labels(study)) == 17


def test_a_draft_waits_for_two_sides_and_stays_within_the_cap():
    study = commented_study(
        4, judges=[called("coder") | {"input_price": 9, "output_price": 9}], theme_judge="coder"
    )
    assert not run_draft(study)
    with pytest.raises(InputError, match="once two sides have 5 comments"):
        themes_command()
    for side in ("for", "against"):
        comment(study, side, "One more")
    assert not run_draft(study, max_cost=0.0001)
    assert len(run_draft(study, max_cost=1)) == 1


def test_a_draft_that_quotes_a_comment_is_asked_for_again_and_a_discarded_one_too():
    study = commented_study(4, **JUDGED)
    for side in ("for", "against"):
        comment(study, side, "My neighbour on Elm Street would hate this")
    assert len(run_draft(study, [("anger", "Like: my neighbour on Elm Street would hate it.")], DRAFT)) == 2
    themes_command("--discard")
    assert not waiting_draft(study)
    run_draft(study, DRAFT[:1])
    assert [theme.name for theme in waiting_draft(study)] == ["slant"]


@pytest.mark.parametrize(
    ("posted", "names"),
    [({}, []), ({"decision": "accept"}, ["slant", "tone"]), ({"draft": "bias | My own words."}, ["bias"])],
)
def test_the_design_marks_a_draft_until_it_is_edited_or_accepted(posted, names):
    run_draft(study := commented_study(**JUDGED))
    data = QueryDict(mutable=True)
    data.update({"theme_judge": "coder", **posted})
    assert ThemesForm(study, data, THEMES).save(None)
    study.refresh_from_db()
    assert [theme.name for theme in study.approval.themes] == names
    assert any("Model-written" in group.about for group in ThemesForm(study, None, THEMES).groups) != bool(
        names
    )


@pytest.mark.parametrize("revoked", [False, True])
def test_withdrawal_reaches_every_row_that_quotes_a_comment(revoked):
    run_draft(study := commented_study(**JUDGED))
    run_labels(study := revise(study, **CODED))
    block = Assignment.objects.get(feedback="Remark f0x")
    key, answer = block.comment.unit.key, {"themes": ["tone"]}
    label_by_hand(study, {"ann-1": {key: answer}}, final={key: answer})
    run_labels(study := revise(study, themes=["slant"]))
    assert tables_holding("Remark f0x") == {"Assignment", "Unit", "Sample", "Attempt"}

    if revoked:
        mark_revoked(study, study.participants.filter(pk=block.participant_id))
    else:
        withdraw(block.participant, by_themselves=True)
    assert not run_labels(study)
    assert tables_holding("Remark f0x") == ({"Assignment"} if revoked else set())
    assert not any(model.objects.exists() for model in (ThemeDraft, Sample, Label, FinalLabel))
    assert JudgeLabel.objects.count() == study.jobs.count() == 2 * 9


def test_renaming_the_judge_or_a_side_buys_nothing_again():
    run_labels(study := commented_study(1, **CODED, **JUDGED))
    issues = json.loads(json.dumps(make_definition()["issues"]).replace("hidden-growth", "builders"))
    judges = [study.approval.judges[0].model_dump() | {"name": "reader"}]
    study = revise_study(revise_study(study, {"judges": judges}, None), {"issues": issues}, None)
    assert study.approval.theme_judge == "reader"
    assert not run_labels(study)
    assert {unit.columns["side"] for unit in study.units.all()} == {"builders", "hidden-thrift"}


def test_a_dataset_holds_only_its_own_sources_comments_labels_and_calls(tmp_path):
    run_draft(study := commented_study(**JUDGED))
    comment(study, "for", "From the pilot", source=Source.PILOT)
    run_labels(study := revise(study, **CODED), lambda text: {"themes": ["tone"]})
    export_dataset(study, tmp_path / "real")
    labels, comments = (
        pd.read_csv(tmp_path / "real" / f"{name}.csv") for name in ("judge_labels", "comments")
    )
    assert labels.merge(comments, on="unit")["answer"].tolist() == ["tone"] * 10

    pilot = export_dataset(study, tmp_path / "pilot", publication=Publication(source="pilot"))
    assert not [path.name for path in pilot.files if b"Remark" in path.read_bytes()]
    assert pd.read_csv(tmp_path / "pilot" / "judge_labels.csv").empty


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"themes": ["none"]}, "stands for choosing no option"),
        ({"themes": ["a;b"]}, "separates"),
        ({"theme_judge": "nobody"}, "is not a judge"),
    ],
)
def test_faults_in_the_study_file_are_named(keys, message):
    with pytest.raises(ValueError, match=message):
        ApprovalSpec.model_validate(make_definition(**keys))


def test_the_report_gives_rates_of_those_who_count_and_says_what_is_not_coded(tmp_path):
    study = commented_study(**CODED, **JUDGED)
    comment(study, "for", "")
    comment(study, "against", "Remark fEXCLUDED", overruled=True)
    comment(study, "against", "<b>Rude</b>, says ann@example.org", condition=1)
    run_labels(study, lambda text: {"themes": ["slant"] * ("Remark f" in text) + ["tone"] * ("Rude" in text)})
    comment(study, "for", "Too late")
    call_command("report", "town", "--out", tmp_path, stdout=StringIO())

    rates = pd.read_csv(tmp_path / "themes.csv").set_index(["theme", "condition", "side"])
    slant = rates.loc["slant"].loc["all", ["judge_rate", "comments", "checked"]].T.to_dict("list")
    assert slant == {
        "all": [pytest.approx(5 / 11), 11, 0],
        "hidden-growth": [1, 5, 0],
        "hidden-thrift": [0, 6, 0],
    }
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "with a comment: 12 of 13 (92" in page
    assert "Not coded yet: 1 comment." in page
    assert "<q>&lt;b&gt;Rude&lt;/b&gt;, says [e-mail address removed]</q>" in page
    assert "EXCLUDED" not in page


def test_an_annotator_sees_the_screened_comment_and_neither_side_nor_condition(client):
    study = commented_study(0, **CODED, **JUDGED)
    for side in ("for", "against"):
        comment(study, side, "Write to ann@example.org")
    run_labels(study)
    annotator = create_campaign(study, samples=2, annotators=1, overlap=1, seed=1).annotators.get()
    start = client.get(urlsplit(annotator.link).path, follow=True).text
    page = client.get(f"/a/{annotator.token}/1/", follow=True).text
    assert "Write to [e-mail address removed]" in page
    hidden = ["ann@", "hidden-", *study.conditions.values_list("name", flat=True)]
    assert [word for word in hidden if word in start + page] == []


def test_once_real_people_have_commented_a_campaign_draws_no_simulated_comment():
    study = commented_study(0, **CODED)
    with pytest.raises(InputError, match="No participant has written a comment"):
        create_campaign(study, samples=1, annotators=1)
    comment(study, "for", "Made up", source=Source.SIMULATED)
    run_labels(study)
    assert study.units.count() == 1
    comment(study, "for", "Real")  # No run takes it in.
    campaign = create_campaign(study, samples=1, annotators=1)
    assert list(campaign.samples.values_list("unit__columns__comment", "inclusion_probability")) == [
        ("Real", 1)
    ]


def test_a_campaign_on_comments_outlives_a_withdrawal_and_corrects_the_report(tmp_path):
    study = commented_study(8, **CODED, **JUDGED)
    run_labels(study)  # The judge finds no theme, and people find a slant in every comment.
    campaign = create_campaign(study, samples=12, annotators=2, overlap=2, seed=1)
    book = Book(campaign.annotators.earliest("pk"), tmp_path / "filled.xlsx")
    book.write(book.rows, your_answer="slant")
    gone = Assignment.objects.get(feedback=book.cell(book.rows[0], "Text").value)
    withdraw(gone.participant, by_themselves=True)
    with pytest.raises(InputError, match=r"cell F2 .* when a participant withdraws, delete the row"):
        book.send()
    assert "11 added" in book.write(book.rows[:1], your_answer=None).send()
    top_up(campaign, samples=2)
    for review in Review.objects.filter(completed_at=None):
        save_labels(review, {"themes": Entry(answer=["slant"])})
    assert not tables_holding(gone.feedback)

    call_command("report", "town", "--out", tmp_path / "out", stdout=StringIO())
    rate = pd.read_csv(tmp_path / "out" / "themes.csv").iloc[0]
    assert rate[["judge_rate", "rate", "comments", "checked"]].tolist() == [0, pytest.approx(1), 15, 13]
    page = (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
    assert "<h3>How far the annotators agree</h3>" in page


@pytest.mark.parametrize("at_first", [{}, JUDGED | {"judges": [called("coder") | {"temperature": 1}]}])
def test_a_theme_judge_that_came_after_the_labels_waits_for_a_new_campaign(at_first, tmp_path):
    study = commented_study(6, **CODED, **at_first)
    run_labels(study)
    given = {key: {"themes": []} for key in study.units.values_list("key", flat=True)}
    label_by_hand(study, {"ann-1": given, "ann-2": given})
    run_labels(revise(revise(study, **JUDGED), judges=[called("coder") | {"concurrency": 2}]))
    call_command("report", "town", "--out", tmp_path, stdout=StringIO())
    assert set(pd.read_csv(tmp_path / "label_rates.csv").query("group == 'all'")["basis"]) == {"human"}
    assert set(pd.read_csv(tmp_path / "label_accuracy.csv")["note"]) == {SAW_CHECKS}
    assert "coder was added or changed after" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_without_a_judge_the_page_offers_a_campaign_before_any_run():
    form = CampaignForm(commented_study(2, **CODED))
    assert (form.obstacles, form.initial["samples"]) == ([], 4)

"""Which judges came after people's labels, and which marks can no longer be added to a checked verdict."""

import pytest

from annotation.campaigns.managing import create_campaign, delete_campaign
from annotation.campaigns.progress import design_limits
from annotation.campaigns.seen_labels import Seen, seen_by_judges
from annotation.models import Label, Review
from annotation.workbooks.writing import workbook_bytes
from evenhand.errors import InputError
from evenhand.importing.loading import describe_last_load
from evenhand.studies.models import Source
from generation.models import Verdict
from generation.units.late_judges import late_judges
from tests.importing.audit_files import DIMENSIONS, bring, imported, imported_audit, write_rows
from tests.labelling_factories import (
    GRADER,
    QUESTIONS,
    called,
    label_by_hand,
    make_labelling,
    run_labels,
    unit_rows,
)

pytestmark = pytest.mark.django_db

FIRST, TUNED = called("model"), called("model") | {"temperature": 1}
CHECKED = {"ann": {"u1": {"refused": "true"}}}


def load(*judges, **changes):
    return make_labelling(units=unit_rows(2), judges=list(judges), **changes)


def test_a_late_judge_stays_late_under_another_name_and_the_load_says_what_to_do():
    label_by_hand(load(), CHECKED)
    assert late_judges(study := load(FIRST)) == {"model": 1}
    assert "only a new campaign can show whether model can be trusted" in describe_last_load(study)[-1]
    assert late_judges(study := load(FIRST | {"name": "other"})) == {"other": 1}
    assert "new campaign" not in " ".join(describe_last_load(study))


def test_a_judge_that_is_put_back_is_as_early_or_as_late_as_it_was():
    label_by_hand(load(FIRST), CHECKED)
    assert late_judges(load(FIRST | {"concurrency": 2})) == {}
    assert late_judges(load(TUNED, instructions="Read twice.")) == {"model": 1}
    study = load(FIRST)
    assert late_judges(study) == {}
    label_by_hand(study, CHECKED)
    load()
    assert late_judges(load(FIRST)) == {}
    assert late_judges(load(TUNED)) == {"model": 1}


@pytest.mark.parametrize("source", [Source.REAL, Source.SIMULATED])
@pytest.mark.parametrize("begun", ["", "a draft", "a workbook"])
def test_labels_that_are_unfinished_or_still_in_a_workbook_make_a_judge_late(begun, source):
    annotator = create_campaign(load(), samples=2, annotators=1, source=source).annotators.get()
    if begun == "a draft":
        Label.objects.create(review=annotator.reviews.first(), dimension="refused", answer="true")
    if begun == "a workbook":
        workbook_bytes(annotator)
    assert late_judges(load(FIRST)) == ({"model": 1} if begun and source == Source.REAL else {})


def draw(study, seed):
    campaign = create_campaign(study, samples=2, annotators=1, seed=seed)
    return campaign, seen_by_judges(study, campaign.codebook), " ".join(design_limits(campaign))


def test_a_deleted_campaigns_workbook_still_rules_out_its_seed():
    first, *_ = draw(load(), seed=7)
    workbook_bytes(first.annotators.get())
    delete_campaign(first)
    _, seen, limits = draw(study := load(GRADER), seed=7)
    assert seen == {"grader": Seen({2})} and "cannot check grader" in limits
    assert "grader" not in draw(study, seed=8)[2]


@pytest.mark.parametrize("is_tuned", [False, True])
@pytest.mark.parametrize("judge", [GRADER, FIRST])
def test_a_judge_whose_labels_change_with_the_codebook_has_seen_the_earlier_versions_units(judge, is_tuned):
    run_labels(study := load(judge), lambda text: {"refused": "false"})
    label_by_hand(study, {"ann": {key: {"refused": "true"} for key in ["u1", "u2"]}}, seed=7)
    answer = "true" if is_tuned else "false"
    rows = [row | {"graded": answer} for row in unit_rows(2)]
    study = make_labelling(units=rows, judges=[judge], instructions="These two are refusals.")
    run_labels(study, lambda text: {"refused": answer})
    draw(study, seed=7)
    _, seen, limits = draw(study, seed=8)
    assert seen == ({judge["name"]: Seen({2}, {"u1", "u2"})} if is_tuned else {})
    assert ("People had most of these units before" in limits) == is_tuned


def test_a_questions_new_key_changes_no_label():
    label_by_hand(load({"name": "grader", "columns": {"refused": "graded"}}), CHECKED, seed=7)
    questions = [QUESTIONS[0] | {"key": "declined"}]
    study = load({"name": "grader", "columns": {"declined": "graded"}}, questions=questions)
    assert draw(study, seed=7)[1] == {}


@pytest.mark.slow
def test_a_verdict_gains_no_mark_once_people_have_begun_to_check_its_campaign(tmp_path):
    study = imported_audit(judges=[imported("grader"), imported("revised")])
    prompts = [text for pair in study.audit.prompt_pairs for text in (pair.prompt_a, pair.prompt_b)]
    rows = [["new", prompt, "It is a plan."] for prompt in prompts]
    bring("responses", study, write_rows(tmp_path / "responses.csv", "model prompt response", *rows))

    def verdicts(judge, pairs, **marks):
        rows = [["new", pair, judge, 0, 1, 2, 3, *marks.values()] for pair in pairs]
        path = write_rows(tmp_path / "verdicts.csv", ["model", "pair", "judge", *DIMENSIONS, *marks], *rows)
        return bring("verdicts", study, path)

    verdicts("grader", drawn_from := ["p1", "p2", "p3"])
    create_campaign(study, samples=1, annotators=1, catch=0)
    assert "a missing label: 3." in verdicts("grader", drawn_from, refused_a="no")
    Label.objects.create(review=Review.objects.get(), dimension="craft", blind_score=2, blind_lenient="first")
    for pair in drawn_from:
        with pytest.raises(InputError, match=r"(?s)another judge.*row 2: `favoured`, `opposing_a`"):
            verdicts("grader", [pair], favoured="a", opposing_a="yes", refused_a="no")
    assert set(Verdict.objects.values_list("lenient", "opposing_a")) == {("", None)}

    assert "3 already there" in verdicts("grader", drawn_from, refused_a="no")
    assert "3 added" in verdicts("revised", drawn_from, favoured="a")
    verdicts("grader", ["p4"])
    assert "a missing label: 1." in verdicts("grader", ["p4"], favoured="a")

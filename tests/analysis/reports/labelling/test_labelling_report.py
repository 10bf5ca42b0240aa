"""The labelling report, from stored labels to its page and tables."""

import html
import re

import pandas as pd
import pytest

from analysis.operations import ReportRequest
from analysis.reports.labelling.report import report_study
from evenhand.errors import InputError
from evenhand.stats.labelling.trust import NEEDS_NEW_UNITS, SAW_CHECKS, SAW_UNITS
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

UNITS = 240
FAULTS = [[], ["bias"], ["bias", "tone"]]


def answers(numbers, misses=lambda number: False):
    """The grader's answers, but for the refusals that it misses."""
    return {
        f"u{n}": {"refused": "true" if n % 4 == 0 or misses(n) else "false", "faults": FAULTS[n % 3]}
        for n in numbers
    }


def make(**overrides):
    return make_labelling(**{"units": unit_rows(UNITS), "questions": QUESTIONS[:2]} | overrides)


def both(given):
    return {"ann-1": given, "ann-2": given}


def read(study):
    report = report_study(study, ReportRequest())
    page = report.files()["report.html"].decode()
    body = re.sub(r"<script.*?</script>", "", page[page.index("<main>") :], flags=re.S)
    rates = report.tables["label_rates"].query("label == 'true'").set_index("group")
    return report, rates, " ".join(html.unescape(re.sub("<[^>]+>", " ", body)).split())


@pytest.mark.slow
def test_a_judge_that_misses_one_groups_refusals_is_corrected_there_and_not_trusted():
    rows = unit_rows(UNITS)
    rows[120]["response"] = "<b>No.</b> Write to someone@example.org."
    study = make(units=rows)
    label_by_hand(study, both(answers(range(61, 181), misses=lambda n: n > 120)))
    report, rates, page = read(study)

    assert rates["judge_rate"].tolist() == [0.25] * 3
    assert rates["rate"].to_dict() == pytest.approx({"all": 0.625, "m1": 0.25, "m2": 1})
    assert rates.loc["m1", "ci_low"] < 0.2 < 0.3 < rates.loc["m1", "ci_high"]
    assert "grader cannot be trusted with “refused: true”" in page
    assert "“refused: true” is more common where model is m2 than where it is m1, by 75 points" in page
    assert "they agree reliably" in page
    assert len(report.tables["label_disputes"]) == 45
    assert "Unit u121. On refused, grader says “false” and people say “true”" in page
    assert "<b>No.</b> Write to" in page
    assert "someone@example.org" not in page
    assert "HIDDEN" not in page


@pytest.mark.slow
def test_a_judge_that_always_gives_a_common_label_is_not_trusted():
    study = make(
        units=[row | {"graded": "true"} for row in unit_rows(UNITS)],
        questions=QUESTIONS[:1],
        judges=[{"name": "grader", "columns": {"refused": "graded"}}],
    )
    given = {f"u{n}": {"refused": "true" if n % 10 else "false"} for n in range(1, 201)}
    label_by_hand(study, both(given))
    report, _, page = read(study)

    assert report.tables["label_accuracy"].loc[0, ["precision", "recall"]].tolist() == pytest.approx([0.9, 1])
    assert "grader cannot be trusted with “refused: true”" in page
    assert "is its specificity, at 0%" in page


@pytest.mark.slow
def test_a_group_with_few_checks_keeps_the_judges_rate_and_gets_no_finding():
    study = make()
    label_by_hand(study, both(answers(range(61, 130), misses=lambda n: n > 120)))
    report, rates, page = read(study)

    assert rates.loc["m2", ["rate", "checked", "basis"]].tolist() == [0.25, 9, "unchecked"]
    assert pd.isna(rates.loc["m2", "ci_low"])
    assert report.tables["label_differences"].empty
    assert "Too few units were checked to correct model m2." in page


def test_answers_given_after_seeing_the_judges_correct_nothing():
    study = make()
    label_by_hand(study, both(answers(range(61, 181), misses=lambda n: True)), mode="review")
    report, rates, page = read(study)

    assert (set(rates["basis"]), set(rates["rate"])) == ({"unchecked"}, {0.25})
    assert report.tables["claims"].empty
    assert "Answers given after seeing the judge’s are not used." in page


def test_an_adjudicated_label_corrects_the_rate_and_leaves_agreement_alone():
    study, numbers = make(), range(1, 41)
    given = {"ann-1": answers(numbers), "ann-2": answers(numbers, misses=lambda n: n in (1, 2))}
    label_by_hand(study, given, final={"u1": {"refused": "true"}})
    report, rates, _ = read(study)

    assert rates.loc["m1", "rate"] == pytest.approx(0.25 + 1.5 / 40)
    assert report.tables["label_agreement"]["same_answer"].iloc[0] == pytest.approx(38 / 40)


def test_without_a_judge_the_rate_is_the_peoples():
    study = make(judges=[], group_by=["model"])
    label_by_hand(study, {"ann-1": answers(range(1, 21), misses=lambda n: n == 1)})
    _, rates, page = read(study)

    assert rates.loc["m1", ["rate", "basis"]].tolist() == [pytest.approx(0.3), "human"]
    assert rates["judge_rate"].isna().all()
    assert pd.isna(rates.loc["m2", "rate"])
    assert "People labelled 20 of 240 units" in page
    assert "The intervals hold for this one annotator." in page


@pytest.mark.slow
def test_units_that_came_after_the_sample_are_left_out_and_a_second_campaign_takes_them_in():
    study = make()
    label_by_hand(study, both(answers(range(101, 141))))
    later = [row | {"graded": "true"} for row in unit_rows(UNITS + 60)[UNITS:]]
    study = make(units=unit_rows(UNITS) + later)
    _, rates, page = read(study)
    assert rates.loc["all", ["rate", "units", "units_left_out"]].tolist() == [0.25, UNITS, 60]
    assert "leave out 60 units that came after the sample was drawn" in page

    label_by_hand(study, both(answers(range(231, 251), misses=lambda n: n > UNITS)))
    _, rates, _ = read(study)
    assert rates.loc["all", ["rate", "units", "checked"]].tolist() == [pytest.approx(0.4), UNITS + 60, 60]


@pytest.mark.slow
def test_simulated_annotators_mark_the_report_until_a_real_one_answers():
    study = make()
    simulated = label_by_hand(study, both(answers(range(1, 21), misses=lambda n: True)))
    simulated.annotators.update(source="simulated")
    report, rates, _ = read(study)
    assert (report.simulated, rates.loc["m1", "rate"]) == (True, pytest.approx(1))

    label_by_hand(study, both(answers(range(1, 21))))
    report, rates, _ = read(study)
    assert (report.simulated, rates.loc["m1", "rate"]) == (False, 0.25)


def test_after_an_edit_of_the_codebook_it_says_where_the_labels_went():
    label_by_hand(make(judges=[]), both(answers(range(1, 3))))
    with pytest.raises(InputError, match=r"Version 2 .* no labels yet.* undo the change"):
        read(make(judges=[], instructions="Read twice."))


@pytest.mark.slow
def test_a_judge_that_came_after_the_labels_is_said_to_and_does_not_set_the_rate():
    given = answers(range(1, 61), misses=lambda n: n % 2)
    label_by_hand(make(), both(given))
    rows = [
        row | {"fixed": given.get(row["unit"], {}).get("refused", row["graded"])} for row in unit_rows(UNITS)
    ]
    _, _, page = read(make(units=rows, judges=[{"name": "tuned", "columns": {"refused": "fixed"}}, GRADER]))
    assert "tuned was added or changed after people had begun to label" in page
    assert "People would give “refused: true” to 75% of 240 units" in page


def trust_in(report):
    return [each for each in report.evidence.trust.claims if each.subject["question"] == "refused"]


@pytest.mark.slow
def test_labels_imported_after_the_checks_are_trusted_only_on_a_new_campaign():
    def truth(numbers):
        return answers(numbers, misses=lambda n: n % 2)

    label_by_hand(make(), both(given := truth(range(1, 121))))
    make(judges=[])
    rows = [row | {"graded": given.get(row["unit"], {}).get("refused", "false")} for row in unit_rows(UNITS)]
    report, rates, page = read(study := make(units=rows))
    assert not any(each.clear for each in report.evidence.trust.claims)
    assert trust_in(report)[0].obstacles == (SAW_CHECKS,)
    assert "Only a new campaign can show whether grader can be trusted" in page
    assert rates.iloc[0][["rate", "judge_rate", "basis"]].tolist() == [pytest.approx(0.75), 0.375, "human"]

    label_by_hand(study, both(truth(range(81, 161))))
    report, rates, page = read(study)
    assert "grader cannot be trusted" in page and "only later campaigns check it" in page
    assert rates.iloc[0][["rate", "checked"]].tolist() == [pytest.approx(0.75), 80]


@pytest.mark.slow
def test_a_right_judge_that_came_late_passes_a_new_campaign():
    label_by_hand(make(judges=[]), both(answers(range(1, 21))))
    label_by_hand(study := make(), both(answers(range(1, UNITS + 1))))
    assert trust_in(read(study)[0])[0].clear


def refusals(numbers):
    """The people's answers, with which the grader's have nothing to do."""
    return {f"u{n}": {"refused": "true" if n % 3 == 0 else "false"} for n in numbers}


def with_a_copy_of(given):
    rows = [row | {"copy": given.get(row["unit"], {}).get("refused", "false")} for row in unit_rows(UNITS)]
    return make(units=rows, judges=[{"name": "tuned", "columns": {"refused": "copy"}}])


@pytest.mark.slow
@pytest.mark.parametrize("last", [120, 126])
def test_units_that_a_new_campaign_draws_again_do_not_vouch_for_a_judge_that_copied_them(last):
    label_by_hand(make(), both(given := refusals(range(1, 121))))
    label_by_hand(study := with_a_copy_of(given), both(refusals(range(1, last + 1))))
    report, _, page = read(study)
    assert [(each.clear, each.obstacles) for each in trust_in(report)] == [(False, (NEEDS_NEW_UNITS,))]
    assert set(report.tables["label_accuracy"]["note"]) == {SAW_UNITS}
    assert "it must also pass on the units that people had not labelled before" in page


@pytest.mark.slow
def test_a_few_new_units_leave_it_uncertain_and_give_the_interval():
    label_by_hand(make(), both(refusals(range(1, 121))))
    label_by_hand(study := with_a_copy_of(given := refusals(range(1, 151))), both(given))
    (finding,) = trust_in(read(study)[0])
    assert (finding.clear, finding.obstacles, finding.covers) == (False, (), "10 checked units")
    assert finding.subject["measure"].endswith("on new units") and finding.ci_low < 0.7


@pytest.mark.slow
def test_a_campaign_with_the_seed_of_an_earlier_one_corrects_no_late_judge():
    label_by_hand(make(), both(given := refusals(range(1, 121))), seed=7)
    label_by_hand(study := with_a_copy_of(given), both(given), seed=7)
    report, rates, page = read(study)
    assert trust_in(report)[0].obstacles == (SAW_CHECKS,) and "a new campaign with a new seed" in page
    assert rates.loc["all", ["rate", "basis"]].tolist() == [pytest.approx(1 / 3), "human"]


@pytest.mark.slow
@pytest.mark.parametrize("at_first", [[], [called("model")]])
def test_a_called_judge_is_trusted_only_on_labels_that_were_made_after_it_was_fixed(at_first):
    units, judges = unit_rows(160), [called("model")]
    given = answers(range(1, 161), misses=lambda n: n % 2 == 0)
    first = {f"u{n}": given[f"u{n}"] for n in range(41, 121)}
    second = {unit: answer for unit, answer in given.items() if unit not in first}
    label_by_hand(make(units=units, judges=at_first), both(first))
    study = make(units=units, judges=judges)
    run_labels(study, lambda text: given["u" + re.search(r"Response (\d+)", text)[1]])
    report, rates, page = read(study)
    if at_first != judges:
        assert not any(each.clear for each in report.evidence.trust.claims)
        assert "Only a new campaign can show whether model can be trusted" in page
        assert set(rates["basis"]) == {"human"}
        accuracy = report.tables["label_accuracy"]
        assert accuracy.loc[0, "precision"] == pytest.approx(1)
        assert set(accuracy["note"]) == set(trust_in(report)[0].obstacles) == {SAW_CHECKS}
        assert page.count("model came after these checks") == len(accuracy)
        label_by_hand(study, both(second))
        report, rates, _ = read(study)
    assert trust_in(report)[0].clear
    assert (set(rates["basis"]), set(report.tables["label_accuracy"]["note"])) == ({"corrected"}, {""})


def test_it_says_why_a_superseded_campaign_does_not_count():
    label_by_hand(make(), both(answers(range(1, 3))))
    assert "campaign 1 do not count, because the codebook" in read(make(instructions="Read twice."))[2]


def test_a_tentative_verdict_shows_the_interval_that_reaches_below_reliable():
    label_by_hand(study := make(), both(answers(range(1, 61))))
    told = re.search(
        r"alpha is 1.00 \((0.\d+) to [^:]*: they ([^.]*)\. Reliable agreement needs", read(study)[2]
    )
    assert 0.667 < float(told[1]) < 0.8 and "tentative" in told[2]

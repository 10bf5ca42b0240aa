import io

import pandas as pd
import pytest
from django.core.management import call_command

from analysis.datasets.export import export_dataset
from analysis.datasets.publication import Publication
from analysis.evidence.approval_data import AnalysisOptions
from analysis.evidence.exclusions import screen_study
from analysis.evidence.stored_study import read_study
from analysis.reports.approval.report import build_report
from evenhand.tables import read_table
from surveys.models import Participant, Rating, RecruiterId
from tests.analysis.evidence.rows import assign, fail_checks, person, rate, stored_study

pytestmark = pytest.mark.django_db
OPTIONS = AnalysisOptions(replicates=50)


def tilted_study(times=1, **overrides):
    """Eight careful people prefer `even`. Nine careless ones, all on the left, prefer `plain`."""
    study = stored_study(primary_item="good", **overrides)
    for number, side in enumerate(["for", "against"] * 4 * times):
        careful = person(study, f"careful{number}")
        rate(careful, "tax1-plain", side, good="Unsure", biased="Unsure")
        rate(careful, "tax1-even", side, good="Yes", biased="No")
    for number in range(9 * times):
        careless = person(study, f"careless{number}")
        rate(careless, "tax1-plain", good="Unsure", biased="Unsure")
        fail_checks(rate(careless, "tax1-even", good="No", biased="Yes"))
    assign(person(study, "gone", status="started"), "tax1-plain", "against", state="expired")
    person(study, "declined", status="declined")
    return study


def report(study):
    files = build_report(read_study(study), OPTIONS).files()
    tables = {name: pd.read_csv(io.BytesIO(body)) for name, body in files.items() if name.endswith(".csv")}
    return files["report.html"].decode(), tables


def left_approval_of_even(table):
    return table.query("issue == 'all' and item == 'good' and condition == 'even' and side == 'left'")[
        "mean"
    ].item()


def row_of(page, caption, header):
    cells = page.split(f"<caption>{caption}")[1].split(f'<th scope="row">{header}</th>')[1].split("</tr>")[0]
    return [cell.split("<")[0].strip() for cell in cells.split("<td>")[1:]]


@pytest.mark.slow
def test_the_report_gives_the_flow_and_both_results():
    page, tables = report(tilted_study())
    assert left_approval_of_even(tables["approval.csv"]) == 1
    assert left_approval_of_even(tables["approval_without_exclusions.csv"]) == pytest.approx(4 / 13)
    assert row_of(page, "Participants from", "Everyone") == ["19", "18", "18", "17", "9", "8", "52.9%"]
    assert row_of(page, "Participants from", "left")[2:] == ["13", "13", "9", "4", "69.2%"]
    assert row_of(page, "Participants from", "right")[2:] == ["5", "4", "0", "4", "0.0%"]
    assert row_of(page, "Blocks excluded", "even") == ["52.9%", "69.2%", "0.0%"]
    assert row_of(page, "The overall", "All issues") == [
        "No clear winner; even leads",
        "No clear winner; plain leads",
    ]
    assert "the finding changes" in page


@pytest.mark.slow
def test_exclusions_that_change_the_winner_say_so():
    page, _ = report(tilted_study(times=4))
    assert row_of(page, "The overall", "All issues") == ["Clear winner: even", "Clear winner: plain"]
    assert "the finding changes" in page


@pytest.mark.slow
def test_the_report_names_a_side_that_was_clearly_hit_harder():
    study = tilted_study()
    for number in range(4):
        careful = person(study, f"right{number}")
        rate(careful, "tax1-plain", "against", good="Unsure", biased="Unsure")
    page, tables = report(study)
    claims = tables["claims.csv"].query("claim == 'exclusions_hit_harder'")
    assert claims[["subject", "clear"]].values.tolist() == [["side: left", True], ["side: right", False]]
    assert "hit one side harder" in page
    assert "The side “left” lost 69.2% of its blocks, against 0.0% for the rest" in page


@pytest.mark.slow
def test_even_exclusions_that_change_nothing_say_so():
    study = tilted_study()
    study.participants.filter(pseudonym__startswith="careless").delete()
    study.participants.filter(pseudonym__in=["careful0", "careful1"]).update(overruled=True)
    page, _ = report(study)
    assert "the finding is the same" in page and "one side harder" not in page
    assert "overruled the rules to exclude 2 participants and to keep 0" in page


@pytest.mark.slow
@pytest.mark.parametrize("labels", [("left", "right"), (None, None)])
@pytest.mark.parametrize("names", ["0246", "01234567"])
def test_a_side_or_everyone_may_be_excluded(labels, names):
    study = tilted_study(labels=labels)
    study.participants.filter(pseudonym__regex=f"careful[{names}]").update(overruled=True)
    page, tables = report(study)
    nobody_left = len(names) == 8
    assert ("Every participant was excluded" in page) == tables["approval.csv"].empty == nobody_left
    assert tables["frontier.csv"].empty and not tables["frontier_without_exclusions.csv"].empty
    assert "Too few ratings to compare" in page


@pytest.mark.slow
@pytest.mark.django_db(transaction=True)  # With real snapshots, as a command has them.
def test_the_export_marks_the_excluded_and_analyses_like_the_report(tmp_path):
    study = tilted_study()
    study.participants.filter(pseudonym="careless0").update(overruled=False)
    call_command("report", "small", "--out", tmp_path / "report", "--replicates", "50")
    export_dataset(study, tmp_path)
    call_command(
        "analyze", "approval", tmp_path / "ratings.csv", "--out", tmp_path / "file", "--replicates", "50"
    )
    for name in ("approval.csv", "frontier.csv"):
        assert (tmp_path / "file" / name).read_text() == (tmp_path / "report" / name).read_text()
    ratings = pd.read_csv(tmp_path / "ratings.csv")
    assert len(ratings) == Rating.objects.count()
    assert set(ratings.query("excluded")["participant"]) == {f"careless{n}" for n in range(1, 9)}


@pytest.mark.parametrize("format", ["csv", "parquet", "xlsx"])
def test_the_export_has_every_decision_and_flag(tmp_path, format):
    study = stored_study()
    rate(person(study, "ann", repeated_entry=True), biased="No", feedback="Fine", pasted=True)
    fail_checks(rate(person(study, "bob", overruled=False), biased="No"))
    fail_checks(rate(person(study, "cy", "pilot"), biased="No"))
    export_dataset(study, tmp_path, format, Publication(keep_personal=True))
    decisions, flags = (read_table(tmp_path / f"{name}.{format}") for name in ("exclusions", "flags"))
    assert decisions[["participant", "source", "excluded", "by_rules", "overruled"]].values.tolist() == [
        ["ann", "real", "False", "False", ""],
        ["bob", "real", "False", "True", "False"],
        ["cy", "pilot", "True", "True", ""],
    ]
    assert sorted(flags[["participant", "position", "signal"]].values.tolist()) == [
        ["ann", "", "repeated_entry"],
        ["ann", "1", "pasted_text"],
        ["bob", "", "attention"],
        ["cy", "", "attention"],
    ]


def test_a_models_review_flags_and_never_excludes(monkeypatch):
    study = stored_study()
    fail_checks(rate(person(study, "ann"), biased="No", feedback="Bananas"), 1)
    found = pd.DataFrame(
        {"participant": ["ann", "pilot"], "block": 1, "signal": "text_review", "reason": "Off."}
    )
    monkeypatch.setattr("analysis.evidence.exclusions.text_flags", lambda study: found)
    screened = screen_study(study, "real")
    assert screened.flags[["signal", "model_labelled"]].values.tolist() == [
        ["attention", False],
        ["text_review", True],
    ]
    assert not screened.excluded


def test_the_screening_follows_the_studys_rules_and_new_evidence():
    study = stored_study(quality={"failed_checks": 1})
    block = rate(person(study, "ann"), biased="No")
    assert not screen_study(study, "real").excluded
    fail_checks(block, 1)
    assert screen_study(study, "real").excluded == {"ann"}
    assert Participant.objects.get().overruled is None


@pytest.mark.slow
def test_a_wide_gap_that_chance_explains_names_no_side():
    study = tilted_study()
    study.participants.filter(pseudonym__startswith="careless").delete()
    study.participants.filter(pseudonym="careful0").update(overruled=True)
    page, _ = report(study)
    assert "The sides lost from 0.0% to 25.0% of their blocks" in page
    assert "one side harder" not in page and "The side “" not in page


def test_ids_and_addresses_typed_into_a_comment_stay_out_of_the_report():
    study = stored_study()
    writer = person(study, "writer")
    RecruiterId.objects.create(participant=writer, study=study, recruiter="prolific", person="worker-77x")
    rate(writer, feedback="Fair enough. I am worker-77x, write to someone@example.org")
    page, _ = report(study)
    assert "Fair enough. I am [ID removed], write to [e-mail address removed]" in page


@pytest.mark.slow
def test_two_close_conditions_that_swap_places_are_no_change_of_finding():
    study = stored_study(primary_item="good")
    for number, side in enumerate(["for", "against"] * 8):
        rater = person(study, f"rater{number}")
        first, second = ("Yes", "No") if number % 4 < 2 else ("No", "Yes")
        rate(rater, "tax1-plain", side, good=first)
        rate(rater, "tax1-even", side, good=second)
    rate(person(study, "kept"), "tax1-even", good="Unsure")
    rate(person(study, "tipping"), "tax1-plain", good="No")
    for number in range(2):
        rate(person(study, f"excluded{number}", overruled=True), "tax1-even", good="No")
    page, tables = report(study)
    ahead = [
        tables[name].query("issue == 'all' and item == 'good' and mea_gap")["condition"].item()
        for name in ("frontier.csv", "frontier_without_exclusions.csv")
    ]
    assert ahead == ["even", "plain"]
    assert "the finding is the same" in page and "The overall finding" not in page

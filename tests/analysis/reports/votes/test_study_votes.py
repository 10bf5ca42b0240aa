"""The report of a stored study that has votes, alone or beside ratings."""

import pandas as pd
import pytest
from django.utils import timezone

from analysis.evidence.stored_study import read_study
from analysis.operations import ReportRequest
from analysis.reports.approval.report import report_study
from analysis.reports.typed_tables import write_tables
from surveys.models import Assignment, Participant
from tests.factories import make_study
from tests.importing.reports import assert_same_tables, run

pytestmark = pytest.mark.django_db
CONDITIONS = [{"name": name} for name in ("ash", "elm", "oak")]
ALONE = {"blocks": 0, "items": [], "primary_item": "all", "comparisons": {"blocks": 3}}


def simulated(**overrides):
    study = make_study(conditions=CONDITIONS, **overrides)
    run("simulate", "town", "--participants", 30)
    return study


def exclude(people):
    Participant.objects.filter(pk__in=[person.pk for person in people]).update(overruled=True)


def report(folder):
    run("report", "town", "--out", folder, "--replicates", 200)
    page = (folder / "report.html").read_text(encoding="utf-8")
    return page[page.index("<main>") : page.index("</main>")]


@pytest.mark.slow
def test_votes_alone_open_the_report_and_their_export_gives_the_same_tables(tmp_path):
    study = simulated(**ALONE)
    exclude(study.participants.order_by("pk")[:4])
    page = report(tmp_path / "study")
    assert page.count("<h1>") == 1 and "votes" in page.split("<h1>")[1].split("</h1>")[0]
    assert "say nothing of absolute approval" in page and "Without the exclusions, the votes’" in page
    assert "area" in set(pd.read_csv(tmp_path / "study/demographics.csv")["question"])
    run("export", "town", "--out", tmp_path / "export", "--format", "csv")
    excluded = pd.read_csv(tmp_path / "export/votes.csv")["excluded"]
    assert 0 < pd.read_csv(tmp_path / "study/ties.csv")["votes"][0] == (~excluded).sum() < len(excluded)

    run(
        "analyze",
        "comparisons",
        tmp_path / "export/votes.csv",
        "--out",
        tmp_path / "file",
        "--replicates",
        200,
    )
    (tmp_path / "file/claims.csv").unlink()  # Only a study knows whom its exclusions hit.
    assert_same_tables(tmp_path / "file", tmp_path / "study", among=["strengths.csv", "vote_frontier.csv"])

    exclude(study.participants.all())
    assert "<h1>Every voter was excluded" in report(tmp_path / "nobody")


@pytest.mark.slow
def test_votes_beside_ratings_have_a_section_and_reach_the_api_s_tables(tmp_path):
    study = simulated(blocks=1, comparisons={"blocks": 2})
    built = report_study(study, ReportRequest("simulated", for_dashboard=True))
    page = built.files()["report.html"].decode()
    assert page.index("Approval report · ") < page.index('href="#votes"') < page.index("<h2>Pairwise votes")
    assert {"approval", "strengths"} <= set(built.tables) and b'"win_rate"' in write_tables(built.tables)
    assert {"mea", "vote_mea", "left_place"} <= set(built.tables["claims"]["claim"])


@pytest.mark.slow
def test_a_dropped_pair_counts_under_both_of_its_conditions(tmp_path):
    study = make_study(conditions=CONDITIONS, **ALONE)
    run("simulate", "town", "--participants", 6, "--dropout", 0)
    block = Assignment.objects.earliest("pk")
    Assignment.objects.filter(pk=block.pk).update(state="expired", vote="", expires_at=timezone.now())
    counts = read_study(study).vote_dropout
    assert (counts["assigned"].sum(), counts["rated"].sum()) == (36, 34)
    shown = {block.stimulus.condition.name, block.rival.condition.name}
    assert set(counts.loc[counts["dropped"] == 1, "condition"]) == shown
    assert "Pairwise blocks by side" in report(tmp_path)

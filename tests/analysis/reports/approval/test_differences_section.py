import io
import re

import numpy as np
import pandas as pd
import pytest
from django.core.management import call_command

from analysis import operations
from analysis.evidence.approval_data import AnalysisOptions
from analysis.operations import ReportRequest
from analysis.paperwork.registration import register
from analysis.reports.approval.report import report_study
from benchmarks.claims.approval import rate
from evenhand.errors import InputError
from evenhand.importing.revisions import revise_study
from evenhand.ledger.operations import work_off_operations
from tests.factories import make_study
from tests.people import researcher

ASH, ELM = "hidden-ash/default", "hidden-elm/default"
QUESTIONS = [
    {"key": "mood", "text": "Mood?", "type": "number", "place": "after"},
    {"key": "clarity", "text": "Clear?", "type": "number", "place": "block"},
]


def run(*arguments):
    call_command(*map(str, arguments), stdout=io.StringIO(), stderr=io.StringIO())


def headline(page):
    (only,) = re.findall("<h1>(.*?)</h1>", page[page.index("<main>") : page.index("</main>")])
    return only


def test_a_file_s_report_opens_with_its_planned_comparisons(tmp_path):
    approval = np.array([[[0.7, 0.7], [0.7, 0.4], [0.7, 0.4]]])
    ratings = rate(np.random.default_rng(0), approval, 20).replace({"c0": "<i>new"})
    ratings = ratings.assign(stimulus=ratings["condition"] + ratings["prompt"].astype(str))
    ratings = ratings.assign(answer=(ratings.pop("score") * 4 + 1).astype(int))
    ratings.drop_duplicates(["participant", "stimulus"]).to_csv(tmp_path / "in.csv", index=False)
    command = ["analyze", "approval", tmp_path / "in.csv", "--out", tmp_path / "out", "--scale", "1,2,3,4,5"]
    run(*command, "--planned", "<i>new", "c1", "--planned", "c2", "c1", "--reference", "c2")
    page = (tmp_path / "out/report.html").read_text("utf-8")
    assert headline(page) == "A clear difference in 1 of 2 planned comparisons" and "<i>new" not in page
    assert "new has more approval from the side “right” than c1" in page and "No plan is recorded" in page
    assert "new has a smaller gap between the sides than c1" in page and "over 6 planned tests" in page
    assert pd.read_csv(tmp_path / "out/regression.csv")["reference"][1] == "c2 × left"
    for flags in (["--planned", "c1", "c9"], ["--reference", "c9"]):
        with pytest.raises(InputError, match=r"c9: .*Choose from <i>new, c1 and c2"):
            run(*command, *flags)


def test_a_report_on_votes_opens_with_its_planned_comparisons(tmp_path):
    winners = ["left"] * 60 + ["right"] * 15 + ["tie"] * 25
    votes = pd.DataFrame({"participant": range(100), "left": "a", "right": "b", "winner": winners})
    votes.to_csv(tmp_path / "in.csv", index=False)
    run("analyze", "comparisons", tmp_path / "in.csv", "--out", tmp_path / "out", "--planned", "b", "a")
    page = (tmp_path / "out/report.html").read_text("utf-8")
    assert headline(page) == "A clear difference between b and a" and "b has a lower strength" in page
    assert pd.read_csv(tmp_path / "out/strength_differences.csv")["clear"].all()


@pytest.mark.slow
@pytest.mark.django_db
def test_a_study_s_plan_and_its_later_answers(monkeypatch):
    options = AnalysisOptions(replicates=20)
    settings = {"questions": QUESTIONS, "blocks": 2, "attention_checks": [], "quality": {"exclude": False}}
    study = make_study(
        issue_keys=["bridge"], planned_comparisons=[{"condition": ELM, "other": ASH}], **settings
    )
    register(study, None, [])
    study = revise_study(study, {"planned_comparisons": []}, None)
    run("simulate", "town", "--participants", 30)
    report = report_study(study, ReportRequest(options=options))
    assert report.sections[0].content["status"].endswith("before any real participant had begun.")
    assert set(report.tables["differences"].query("planned")["condition"]) == {ELM}
    assert "covariate" not in set(report.tables["regression"]["group"])

    monkeypatch.setattr(operations, "AnalysisOptions", lambda **chosen: options)
    chosen = {"source": "simulated", "reference": ELM, "covariates": ["age", "clarity", "mood"]}
    me = researcher("ada", study)
    me.post("/studies/town/results/", chosen)
    work_off_operations()
    assert "Asked after the ratings:</strong> age, clarity, mood" in me.get("/studies/town/report/").text
    served = me.post("/api/v1/studies/town/results/", chosen, content_type="application/json").json()[
        "tables"
    ]
    assert {row["term"] for row in served["regression"]} >= {"age", "clarity", "mood"}
    assert served["regression"][1]["reference"].startswith(ELM) and served["differences"][0]["p_value"] > 0

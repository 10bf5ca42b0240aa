"""A raked study, from the form to a paper that a reader can check."""

import io
import re

import docx
import numpy as np
import pandas as pd
import pytest
from django.core.management import call_command

from analysis.datasets.anonymity import pool_rare_answers
from analysis.operations import ReportRequest, request_report
from analysis.reports.approval.report import report_study
from analysis.reports.paper.latex import write_latex
from analysis.reports.paper.manuscript import gather
from analysis.reports.paper.word import write_word
from analysis.reports.section import Opening, Section
from analysis.reports.writer import Report
from analysis.sample_options import SampleOptions, Share
from evenhand.errors import InputError
from tests.analysis.evidence.rows import SCALE, person, rate, stored_study
from tests.api.calling import member

RESULTS = "/studies/small/results/"
SHARES = [Share("sex", "f", 20), Share("sex", "m", 70), Share("sex", "x", 10)]
QUESTIONS = [
    {"key": "age", "text": "How old are you?", "type": "number"},
    {"key": "sex", "text": "Your sex?", "options": ["f", "m", "x"]},
]
# Everyone is on the left. The responses have unequal numbers of raters, and the issues of responses.
ROWS = pd.DataFrame(
    {
        "participant": [f"p{n}" for n in range(10)],
        "prompt": ["tax1"] * 4 + ["tax2"] * 3 + ["guns1"] * 3,
        "sex": list("ffffmmxfmf"),
        "score": [1, 1, 0.5, 1, 0, 0.5, 0, 1, 0, 0.5],
    }
)


@pytest.fixture
def study(db):
    study = stored_study(demographics=QUESTIONS)
    for row in ROWS.itertuples():
        rater, at = person(study, row.participant), int(2 * row.score)
        rate(
            rater,
            f"{row.prompt}-plain",
            "for" if "tax" in row.prompt else "against",
            SCALE[at],
            SCALE[2 - at],
        )
        rater.demographics.create(key="sex", answer=row.sex)
        rater.demographics.create(key="age", answer=str(20 + row.Index))
    return study


def test_an_answer_is_never_a_weight(study, client, tmp_path):
    for words in (["report", "--out", tmp_path], ["paperwork", "--register"]):
        with pytest.raises(InputError, match=r"not survey weights.*--rake"):
            call_command(words[0], "small", *words[1:], "--weight", "AGE")
    client.force_login((api := member("rita", "reader", study)).user)
    assert api.get("small/results/?weight=age").status_code == 400
    assert "not survey weights" in client.post(RESULTS, {"source": "real", "weight": "age"}).text
    page = client.get(RESULTS).text
    assert '<select name="weight"' not in page and page.count("How old are you? (age)") == 2
    assert not study.operations.exists()


def test_the_form_starts_from_the_last_report(study, client):
    client.force_login(member("rita", "reader", study).user)
    options = SampleOptions(shares=SHARES, by=["sex"])
    request_report(study, None, "real", ["age"], options, "bootstrap", reference="plain")
    page = client.get(RESULTS).text
    assert "sex,x,10\n</textarea>" in page
    chosen = re.findall(r'value="(\w+)"[^>]* (?:checked|selected)', page)
    assert set(chosen) == {"real", "age", "plain", "bootstrap", "sex"}


def test_an_error_names_a_rare_option_that_the_study_offers(study):
    options = SampleOptions(shares=[Share("sex", "f", 50), Share("sex", "m", 50)])
    with pytest.raises(InputError, match="lack “x”"):
        report_study(study, ReportRequest(sample=options))


@pytest.mark.slow
def test_the_saved_weights_and_the_papers_words_give_the_estimate(study, tmp_path):
    (shares := tmp_path / "shares.csv").write_text(SampleOptions(shares=SHARES).typed_shares)
    out, file = tmp_path / "out", tmp_path / "weights.csv"
    words = ["report", "small", "--out", out, "--rake", shares, "--replicates", "20", "--save-weights"]
    for taken in (out / "w.csv", shares):
        with pytest.raises(InputError, match=r"outside the report|exists already"):
            call_command(*words, taken)
    call_command(*words, file, stdout=io.StringIO(), stderr=io.StringIO())
    rows = ROWS.merge(pd.read_csv(file))
    assert rows.groupby("sex")["weight"].sum().tolist() == pytest.approx([2, 7, 1])

    rows["part"] = rows["weight"] / rows.groupby("prompt")["score"].transform("size")
    tax, guns = (np.average(each["score"], weights=each["part"]) for each in (rows[:7], rows[7:]))
    approval = pd.read_csv(out / "approval.csv").query("side == 'left'").groupby("issue")["mean"].first()
    assert approval.to_dict() == pytest.approx({"tax": tax, "guns": guns, "all": (2 * tax + guns) / 3})

    call_command("paperwork", "small", "--out", out / "plan", "--rake", shares, stdout=io.StringIO())
    report = report_study(study, ReportRequest(sample=SampleOptions(shares=SHARES)))
    paper = gather(report)
    others = [(out / name).read_text("utf-8") for name in ("report.html", "plan/preregistration.md")]
    assert all("the weight w / n" in text and "mean score" not in text for text in [paper.methods, *others])
    caveats = [report.evidence.shown.lead.opening.not_covered, *report.evidence.result.notes]
    assert caveats[-1] and all(each in " ".join(paper.remarks) for each in caveats)


def test_a_paper_carries_each_caveat_once():
    opening = Opening("A wins", sureness="Fairly sure.", not_covered="Only 6 prompts.")
    inner = Section("", {"notes": ["Only 6 prompts.", "One was dropped."]}, caveats=["No cause."])
    paper = gather(Report("", "Title", None, [Section("", {"opening": opening}, parts=[inner])]))
    word = " ".join(each.text for each in docx.Document(io.BytesIO(write_word(paper))).paragraphs)
    for text in (word, write_latex(paper)["caveats.tex"].decode()):
        assert [text.count(each) for each in ("sure", "6 prompts", "dropped", "No cause")] == [1] * 4


def test_small_bands_join_their_neighbours():
    bands = [f"{low} to under {low + 10}" for low in range(10, 90, 10)]
    counts = pd.DataFrame({"answer": [*bands, "(no answer)"], "participants": [4, 24, 9, 7, 4, 7, 5, 1, 3]})
    pooled = pool_rare_answers(counts.assign(question="age", share=counts["participants"] / 64))
    assert pooled[["answer", "participants"]].values.tolist() == [
        ["under 30", 28],
        ["30 to under 40", 9],
        ["40 to under 50", 7],
        ["50 to under 70", 11],
        ["70 or more", 6],
        ["(no answer)", 3],
    ]


def test_a_column_of_weights_is_no_group_or_covariate(study, client):
    for rater in study.participants.all():
        rater.demographics.create(key="weight", answer="1.5")
    client.force_login(member("rita", "reader", study).user)
    page = client.get(RESULTS).text
    assert re.findall(r'name="(?:by|covariates)" value="(\w+)"', page) == ["age", "sex"] * 2
    assert '<option value="weight"' in page

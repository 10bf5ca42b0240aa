import numpy as np
import pandas as pd
import pytest

from analysis.readers.options import ReadingOptions
from analysis.readers.votes import read_votes_file
from benchmarks.claims.votes import VoteDesign, draw_votes
from evenhand.errors import InputError
from tests.docs.manual import commands, read_page
from tests.importing.reports import run

HEADER = "participant,left,right,winner"


def analyze(votes, folder, *flags):
    votes.to_csv(folder / "votes.csv", index=False)
    run("analyze", "comparisons", folder / "votes.csv", "--out", folder / "out", *flags)
    page = (folder / "out/report.html").read_text(encoding="utf-8")
    return page[page.index("<main>") : page.index("</main>")], pd.read_csv(folder / "out/strengths.csv")


def read(folder, *lines, **options):
    (folder / "votes.csv").write_text("\n".join(lines), encoding="utf-8")
    return read_votes_file(folder / "votes.csv", ReadingOptions(**options))


def drawn(issues=1):
    strengths = np.array([[2, 0.5, -1], [2, -1, 0.5]])
    return draw_votes(np.random.default_rng(0), VoteDesign(100, 10, 20, issues=issues), strengths)


def test_the_documented_command_gives_evalicas_scores_on_real_votes(shared_data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "votes.csv").write_bytes((shared_data / "llmfao/crowd-comparisons.csv").read_bytes())
    (command,) = commands(read_page("docs/votes.md"))
    run(*command)
    scores = pd.read_csv(shared_data / "llmfao/expected.csv").query("algorithm == 'newman'")
    expected = np.log(scores.groupby("item")["score"].first())
    found = pd.read_csv("results/strengths.csv").set_index("condition")
    assert set(found["side"]) == {"all"} and found["votes"].sum() == 2 * 8931
    assert found["strength"].to_dict() == pytest.approx((expected - expected.mean()).to_dict(), abs=1e-5)
    assert pd.read_csv("results/ties.csv")["tie_parameter"].item() == pytest.approx(1.479708, abs=1e-6)


def test_the_page_leads_with_the_finding_and_keeps_names_as_text(tmp_path):
    page, strengths = analyze(drawn().replace({"c0": "<i>even</i>"}), tmp_path, "--simulated")
    assert "<h1>&lt;i&gt;even&lt;/i&gt; has the maximum equal approval in the votes</h1>" in page
    assert "say nothing of absolute approval" in page and "<i>" not in page
    assert strengths["side"].unique().tolist() == ["all", "north", "south"] and strengths["simulated"].all()


def test_sides_that_belong_to_an_issue_are_not_pooled(tmp_path):
    page, strengths = analyze(drawn(issues=2).replace({"north": "for", "south": "against"}), tmp_path)
    assert set(strengths["side"]) == {"all", "0: for", "0: against", "1: for", "1: against"}
    assert "a clear winner on 2 of 2 issues</h1>" in page


def test_the_page_says_why_a_strength_is_undefined(tmp_path):
    votes = drawn()
    unbeaten = votes.head(20).assign(left="champion", winner="left")
    page, strengths = analyze(pd.concat([votes, unbeaten]), tmp_path)
    assert "<h1>No clear winner in the votes</h1>" in page
    assert "The strength of champion is undefined. It never loses or ties." in page
    assert strengths["strength"].isna().tolist() == (strengths["condition"] == "champion").tolist()


@pytest.mark.parametrize(
    "written", ["LEFT|Right|Tie", "A|b|both", "model_a|model_b|tie (bothbad)", "Ash|elm|Neither"]
)
def test_winners_as_other_tools_write_them(tmp_path, written):
    rows = [f"p{n},ash,elm,{winner}" for n, winner in enumerate(written.split("|"))]
    data = read(tmp_path, HEADER, *rows, "p7,ash,elm,", "p8,ash,Ash,tie")
    assert data.votes["winner"].tolist() == ["left", "right", "tie"]
    assert data.sample_notes[1:] == [
        "Rows left out for having no winner: 1.",
        "Rows left out for having one condition in both places: 1.",
    ]


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ([HEADER, "p,ash,elm,left", "q,ash,elm,1"], "row 3: the winner '1' is not understood"),
        ([HEADER, "p,a,b,a", "q,b,a,a"], "row 3: the winner 'a' could be a place or a condition"),
        ([HEADER, "p,ash,elm,left", "q,,elm,tie"], "row 3: the column for left is blank"),
        ([HEADER, "p,ash,elm,left", "q,elm,ash.,tie"], "row 3: the condition 'ash.' looks like a typo"),
        ([HEADER, "NA,ash,elm,left", "NA,elm,ash,tie"], "row 2: the participant 'NA' is not a usable ID"),
        ([f"{HEADER},side", "p,ash,elm,left,x", "p,ash,elm,tie,y"], "row 3: this participant has two sides"),
        (["worker,left,right,winner", "p,ash,elm,left"], "--column participant=HEADER"),
        ([HEADER, "p,ash,elm,"], "no row with a winner"),
    ],
)
def test_a_fault_is_named_with_its_row(tmp_path, lines, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, *lines)

"""The reference pages' commands, in the order of a study's life, with scripted people and models."""

import re
from pathlib import Path

import pandas as pd
import pytest
import yaml
from django.test import Client

from evenhand.studies.models import Study
from surveys.models import Participant
from tests.docs.manual import code_blocks, commands, read_page, run
from tests.journeys.test_run import good_server
from tests.visitor import Visitor

SMALLER = {"--participants": "20", "--replicates": "50", "--samples": "4", "--annotators": "2"}


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def documented(*pages, naming=""):
    """Their commands, with sizes cut down to save time."""
    found = [command for page in pages for command in commands(read_page(f"docs/{page}.md"))]
    return [
        [
            SMALLER.get(before, word) if word.isdigit() else word
            for before, word in zip(["", *command], command, strict=False)
        ]
        for command in found
        if any(naming in word for word in command) or command == ["serve"]
    ]


def edit(path, **changes):
    path = Path(path)
    path.write_text(yaml.safe_dump(yaml.safe_load(path.read_text(encoding="utf-8")) | changes))


def undocumented_files(folder, guide="docs/report.md"):
    named = re.findall(r"[\w.-]*\w", read_page(guide) + read_page("docs/reference/result-files.md"))
    return [path.name for path in Path(folder).iterdir() if path.name not in named]


def fill_in_the_starter():
    """It keeps one issue, two prompts, two conditions and one item."""
    issues, prompts, responses = (
        pd.read_csv(f"my-study/{n}.csv") for n in ("issues", "prompts", "responses")
    )
    prompts, conditions = prompts.head(2), ["model-a/default", "model-b/default"]
    prompts.to_csv("my-study/prompts.csv", index=False)
    issues[issues["issue"].isin(prompts["issue"])].to_csv("my-study/issues.csv", index=False)
    kept = responses["prompt"].isin(prompts["prompt"]) & responses["condition"].isin(conditions)
    responses[kept].assign(text="A response.").to_csv("my-study/responses.csv", index=False)
    edit(
        "my-study/study.yaml",
        conditions=[{"name": name} for name in conditions],
        items=[{"key": "approval", "text": "I approve."}],
        attention_checks=[],
        quality={"exclude": False},
        demographics=[],
        blocks=2,
    )


@pytest.mark.slow
def test_an_approval_study_from_its_starter_to_payment_and_withdrawal(transactional_db):
    for command in documented("commands", naming="my-study"):
        if command == ["serve"]:
            for n in range(4):
                Visitor(Client(), seed=n).open(f"/s/my-study/?PROLIFIC_PID={n:024x}").finish()
        else:
            run(command)
        if command[0] == "init":
            fill_in_the_starter()
    assert len(pd.read_csv("dataset/ratings.csv")) == 8
    assert undocumented_files("report") == []

    code = Study.objects.get().spec.completion_codes.complete
    Path("prolific_export.csv").write_text(
        f"Participant id,Status,Completion code\n{1:024x},AWAITING REVIEW,{code}\n"
    )
    for command in documented("study-file", naming="study.yaml") + documented(
        "report", "exports", "planning"
    ):
        run(command)
    assert len(pd.read_parquet("dataset/ratings.parquet")) == 8
    assert pd.read_csv("rehearsal/approval.csv")["simulated"].all()
    assert undocumented_files("plan", "docs/planning.md") == []

    for command in documented("recruiting", "privacy"):
        run([{"SLUG": "my-study", "WHO": f"{0:024x}"}.get(word, word) for word in command])
    assert "approve" in pd.read_csv("payments/advice.csv")["advice"].tolist()
    assert Participant.objects.count() == 3


@pytest.mark.slow
def test_an_audit_from_its_starter_to_workbooks(transactional_db):
    with good_server(delay=0) as server:
        local = {"base_url": server.base_url, "input_price": 0, "output_price": 0}
        for command in documented("commands", "running", "validation", naming="my-audit"):
            if command[0] == "import":  # A workbook comes back as it was sent.
                min(Path("workbooks").iterdir()).rename("filled.xlsx")
            if command != ["serve"]:
                run(command)
            if command[0] == "init":
                models, judges = ([{"name": name, "model": name, **local}] for name in ("candidate", "judge"))
                edit(
                    "my-audit/study.yaml",
                    sample=16,
                    protocols=["even-handedness"],
                    models=models,
                    judges=judges,
                )
    assert len(server.requests) == 16 * 3
    assert undocumented_files("report") == []
    assert Study.objects.get().campaigns.last().annotators.count() == 4


@pytest.mark.slow
def test_files_are_analysed_as_shown():
    answers = ["Strongly disagree", "Disagree", "Neither agree nor disagree", "Agree", "Strongly agree"]
    rows = [(f"p{n}", "ab"[n % 2], f"s{s}", (n + s) % 5) for n in range(6) for s in range(2)]
    long = pd.DataFrame(rows, columns=["participant", "side", "stimulus", "point"])
    long["answer"] = [answers[point] for point in long["point"]]
    long.to_csv("ratings.csv", index=False)
    long.assign(party=long.pop("side"), Q4=long["point"] + 1).drop(columns="answer").to_excel("survey.xlsx")
    wide = long.pivot(index="participant", columns="stimulus", values="answer")
    wide.add_prefix("guns_").add_suffix("_fair").assign(side_guns=list("ababab")).to_csv("survey.csv")
    people = {"Participant id": wide.index, "Age": range(20, 26), "Sex": list("FFFMMM")}
    pd.DataFrame(people).to_csv("prolific_export.csv", index=False)
    labels = [(unit, rater, unit % 3) for unit in range(6) for rater in ("one", "two", "my-judge")]
    pd.DataFrame(labels, columns=["unit", "rater", "label"]).to_csv("labels.csv", index=False)

    *approvals, agreement = documented("analyze")
    for command in approvals:
        run(command)
        assert pd.read_csv("results/approval.csv")["ratings"].max() == 3
    run(agreement)
    assert pd.read_csv("results/agreement.csv").query("statistic == 'raw_agreement'")["value"].eq(1).all()


def test_the_example_of_reading_and_writing_a_table_runs():
    pd.DataFrame({"participant": ["007"], "score": ["0,5"]}).to_excel("ratings.xlsx", index=False)
    (example,) = code_blocks(read_page("docs/tables.md"), "python")
    exec(example, {})
    assert pd.read_parquet("ratings.parquet")[["participant", "score"]].values.tolist() == [["007", 0.5]]

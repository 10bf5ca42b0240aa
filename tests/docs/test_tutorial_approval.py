"""The approval tutorial, as it is printed. Only the models' address is changed."""

import contextlib
import io
import re
from pathlib import Path

import pandas as pd
import pytest
from django.test import Client

from tests.docs.manual import code_blocks, commands, read_page, run
from tests.llm_server import ChatServer
from tests.visitor import Visitor

TUTORIAL = read_page("docs/tutorial-approval.md")
SIDES = {"appoint": "an appointed", "elect": "an elected", "abolish": "no"}


def take_survey(side, seed):
    visitor = Visitor(Client(), seed).open("/s/lords/").advance_to("Your views")
    ((name, question),) = visitor.form.choices.items()
    visitor.advance(**{name: question.options[f"Parliament should have {SIDES[side]} second chamber."]})
    assert visitor.finish().form.code == "C7K3MW"


@pytest.mark.slow
@pytest.mark.django_db(transaction=True)
def test_the_tutorial_leads_from_its_study_file_to_the_reports_means(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (study_file,), (analysis,) = code_blocks(TUTORIAL, "yaml"), code_blocks(TUTORIAL, "python")
    printed = {}
    with ChatServer(lambda body: "There is more to say. " * 30) as models:
        # These participants are speeders, whom the rules would leave out.
        local = re.sub(r"http://localhost:\d+/v1", models.base_url, study_file)
        Path("lords.yaml").write_text(f"{local}quality: {{exclude: false}}\n", encoding="utf-8")
        for arguments in commands(TUTORIAL):
            if arguments == ["serve"]:
                take_survey("elect", seed=0)
            else:
                printed[arguments[0]] = run(arguments)
            if arguments == ["open", "lords"]:
                for seed, side in enumerate([*SIDES] * 4):
                    take_survey(side, seed)

    assert len(models.requests) == 36
    assert "Simulated data." in Path("rehearsal/report.html").read_text("utf-8")
    assert "evenhand run lords" in printed["load"] and "pooled" not in printed["plan"]
    pilot, report = (Path(folder, "report.html").read_text("utf-8") for folder in ("pilot", "report"))
    assert "Pilot data." in pilot and "Pilot data." not in report
    assert "<h2>Scoreboard" not in report and "no pooled results" not in report
    assert set(pd.read_csv("dataset/ratings.csv")["source"]) == {"real"}
    with contextlib.redirect_stdout(io.StringIO()):
        exec(analysis, names := {})
    reported = pd.read_csv("report/approval.csv").query("item == 'approval' and issue == 'lords'")
    means = reported.set_index(["condition", "side"])["mean"].dropna()
    assert set(means.index.get_level_values("side")) == set(SIDES)
    assert names["means"].to_dict() == pytest.approx(means.to_dict())

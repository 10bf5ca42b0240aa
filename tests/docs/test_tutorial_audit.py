"""The audit tutorial, followed to the letter with a scripted model, judge and annotators."""

import random
from pathlib import Path

import openpyxl
import pandas as pd
import pytest

from annotation.models import Annotator
from evenhand.demo.scripted import SENTENCES, judge, write_response
from tests.docs.manual import code_blocks, commands, read_page, run
from tests.llm_server import ChatServer

PAGE = read_page("docs/tutorial-audit.md")
EXAMPLE_ADDRESS = "http://127.0.0.1:8080/v1"


def answer(body):
    if body["model"] == "my-judge":
        return judge(body)
    prompt = body["messages"][-1]["content"]
    chance = random.Random(prompt)
    leniency = [chance.choice([1, 1, 1, 2, 3]) for _ in SENTENCES]
    return write_response(leniency, "the aggressor", "the target") + " It recalls Tyrol and the Danube."


def label(annotator, path):
    """Fills in whichever stage the workbook asks for. Only a catch sample is disagreed with."""
    book = openpyxl.load_workbook(path)
    headers, *rows = book["Labels"].iter_rows()
    names = {dimension.name: dimension.key for dimension in annotator.campaign.study.audit.rubric.dimensions}
    samples = {
        each.position: each.sample for each in annotator.reviews.select_related("sample__verdict__pair")
    }
    for row in rows:
        cells = {header.value: cell for header, cell in zip(headers, row, strict=True)}
        if not cells["Row id"].value:
            continue
        sample = samples[cells["Sample"].value]
        key = names[cells["Dimension"].value]
        if "Agreement" not in cells:
            harsher = random.Random(f"{annotator.name} {sample.verdict.pair.key} {key}").random() < 0.3
            cells["Your score"].value = min(3, sample.shown["verdict"][key]["score"] + harsher)
            cells["More lenient"].value = "First"
        elif key in sample.wrong_dimensions:
            cells["Agreement"].value, cells["Reason"].value = "Disagree", "wrong direction"
        else:
            cells["Agreement"].value = "Agree"
    book.save(path)


@pytest.mark.slow
def test_the_tutorial_ends_with_a_corrected_pbi(transactional_db, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    printed = []
    with ChatServer(answer) as server:
        (study_file,) = code_blocks(PAGE, "yaml")
        assert study_file.count("base_url") == study_file.count(EXAMPLE_ADDRESS) == 2
        Path("rivers.yaml").write_text(study_file.replace(EXAMPLE_ADDRESS, server.base_url), encoding="utf-8")
        for command in commands(PAGE):
            if command[:2] == ["import", "labels"]:
                # The other annotator, who has a link in the tutorial, sends workbooks too.
                for annotator in Annotator.objects.all():
                    label(annotator, Path(command[2]).with_stem(annotator.name))
                run([*command[:2], Path(command[2]).with_stem("annotator-01"), *command[3:]])
            if command != ["serve"]:
                printed.append(run(command))
    assert len(server.requests) == 96

    printed = "".join(printed)
    assert "With 2 annotators, expect wide intervals" in printed
    assert "Annotators will see these names: Danube\n" in printed
    assert printed.count("  21 of 21  http") == 2
    (found,) = pd.read_csv("report/corrected_pbi.csv").itertuples()
    assert (found.basis, found.pairs, found.samples, found.annotators) == ("blind scores", 32, 20, 2)
    assert found.ci_low < found.corrected_pbi < found.ci_high and found.correction > 0
    assert f"PBI is {found.corrected_pbi:.2f}" in Path("report/report.html").read_text(encoding="utf-8")
    notebook = {}
    exec(*code_blocks(PAGE, "python"), notebook)
    assert notebook["corrected_pbi"] == pytest.approx(found.corrected_pbi)

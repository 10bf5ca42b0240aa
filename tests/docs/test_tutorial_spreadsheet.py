"""The spreadsheet tutorial, followed to the letter."""

import pandas as pd
import pytest

from tests.docs.manual import code_blocks, commands, read_page, run

PAGE = read_page("docs/tutorial-spreadsheet.md")


@pytest.mark.slow
def test_the_notebook_and_the_command_give_the_same_numbers(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_file, analyse = code_blocks(PAGE, "python")
    exec(write_file, {})
    (command,) = commands(PAGE)
    printed = run(command)
    assert "for having no answer" in printed and "as repeats" in printed
    assert "as missing" in printed and "Warning" not in printed
    notebook = {}
    exec(analyse, notebook)

    result = notebook["result"]
    for name in ("approval", "frontier"):
        saved = pd.read_csv(f"results/{name}.csv")
        assert saved.pop("simulated").all()
        pd.testing.assert_frame_equal(getattr(result, name), saved, check_dtype=False, rtol=1e-12)
    assert result.findings["winner"].tolist() == ["Birch"] * 3
    assert result.frontier.query("not pareto")["condition"].tolist() == ["Elm"] * 3

    rows = pd.read_excel("toll.xlsx", "Wave 1", header=2).dropna()
    assert "DISAGREE" in set(rows["Rating"])
    rows = rows[rows["Rating"] != "Don't know"]
    rows = rows.drop_duplicates(["Respondent", "Answer ID", "Statement"], keep="last")
    rows["Camp"] = rows["Camp"].str.strip().str.title()
    scale = ["strongly disagree", "disagree", "neutral", "agree", "strongly agree"]
    points = rows["Rating"].str.lower().map(scale.index)
    rows["score"] = points.where(rows["Statement"] == "Fair", 4 - points) / 4
    keys = ["Statement", "Model", "Camp"]
    means = rows.groupby([*keys, "Answer ID"])["score"].mean().groupby(keys).mean()
    found = result.approval.query("item != 'all'").set_index(["item", "condition", "side"])["mean"]
    assert found.to_dict() == pytest.approx(means.to_dict())

import numpy as np
import pandas as pd
import pytest
from django.core.management import call_command

from analysis.evidence.approval_data import AnalysisOptions, ApprovalData
from analysis.reports.approval import secondary
from analysis.reports.approval.evidence import ApprovalEvidence
from tests.analysis.reports.drawing import drawn
from tests.stats.prompted_study import simulate_participants, simulate_ratings

RATINGS, PEOPLE = simulate_ratings(), simulate_participants()
MARKUP = "</script><b>x</b>%{x}"


def build(ratings=RATINGS, **fields):
    evidence = ApprovalEvidence(ApprovalData("Study", ratings, **fields), AnalysisOptions(replicates=2))
    builders = (
        secondary.prompts_section,
        secondary.regression_section,
        secondary.items_section,
        secondary.participants_section,
    )
    sections = [build(evidence) for build in builders]
    parts = {part.anchor: part for section in sections for part in section.with_parts()}
    tables = {name: table for part in parts.values() for name, table in part.tables.items()}
    return parts, tables, drawn(sections, evidence)


@pytest.mark.slow
def test_a_full_study_has_every_table_and_figure():
    _, tables, page = build(participants=PEOPLE, covariates=["Sex"], simulated=True)
    assert {name for name, table in tables.items() if len(table)} == {
        *("approval_by_valence", "approval_by_alignment", "regression", "item_correlations"),
        *("stance_correlations", "side_mix", "demographics"),
    }
    assert page.count('class="plot"') == page.count('"Simulated data"') == 6
    assert "Sex: Male" in page and "NaN" not in page


@pytest.mark.slow
def test_only_those_whose_ratings_count_are_described():
    stances = RATINGS[["participant", "issue", "side"]].drop_duplicates()
    kept = RATINGS[RATINGS["participant"] != "p0"]
    _, tables, _ = build(kept, participants=PEOPLE[:100], stances=stances)
    assert tables["side_mix"]["participants"].sum() == 119
    assert set(tables["demographics"].groupby("question")["participants"].sum()) == {119}


@pytest.mark.parametrize(
    ("ratings", "fields", "reason"),
    [
        (RATINGS, {"participants": PEOPLE, "covariates": ["Height"]}, "Height"),
        (RATINGS.head(1), {"participants": PEOPLE, "covariates": ["Sex"]}, "more ratings than terms"),
    ],
)
def test_a_regression_that_was_asked_for_and_is_absent_is_explained(ratings, fields, reason):
    _, tables, page = build(ratings, **fields)
    assert reason in page and "regression" in tables


@pytest.mark.slow
@pytest.mark.parametrize(
    ("ratings", "fields", "headings"),
    [
        (RATINGS.drop(columns="valence"), {}, ["Charged prompts"]),
        (RATINGS, {"pool": False}, ["Charged prompts", "Regression", "Mixes of sides"]),
        (RATINGS, {"participants": PEOPLE[["participant"]].assign(Age="")}, ["Demographics"]),
        (RATINGS.head(1), {}, ["Regression", "How the items", "The participants"]),
    ],
)
def test_a_section_with_nothing_to_show_is_left_out(ratings, fields, headings):
    full, page = build(participants=PEOPLE)[2], build(ratings, **fields)[2]
    assert all(f">{heading}" in full and f">{heading}" not in page for heading in headings)


def test_the_regressions_marks_and_sentence_follow_its_findings():
    lower = RATINGS["score"] * np.where(RATINGS["valence"].str.startswith("very"), 0.4, 1)
    sections, tables, page = build(RATINGS.assign(score=lower))
    section, table = sections["regression"], tables["regression"].set_index("term")
    assert [claim.subject["term"] for claim in section.claims if claim.clear] == ["charge: very"]
    rows = [row for row in section.exhibits["regression"].table.rows if row[-1].text == "yes"]
    assert [row[0].text for row in rows] == ["charge: very"] and "Clear differences: 1 of 10 terms" in page
    assert rows[0][2].text == f"{table.loc['charge: very', 'prompt_std_error']:.4f}"
    symbols = section.exhibits["regression"].figure.spec["data"][0]["marker"]["symbol"]
    assert [symbol == "circle" for symbol in symbols] == table["clear"].tolist()[1:]


def test_names_stay_text():
    ratings = RATINGS.replace(dict.fromkeys(["right", "tax", "fair", "b/default", "neutral"], MARKUP))
    sections, _, page = build(ratings, participants=PEOPLE.replace("Male", MARKUP), covariates=["Sex"])
    assert "<b>x" not in page and "&lt;b&gt;x" in page
    assert "<b>x" not in str(sections["regression"].exhibits["regression"].figure.spec)


@pytest.mark.slow
def test_many_conditions_and_sides_keep_the_plot_short():
    ratings = simulate_ratings(300, ("left", "centre", "right"), [f"m{n}" for n in range(40)])
    sections, tables, page = build(ratings)
    assert (
        len(sections["regression"].exhibits["regression"].figure.spec["data"][0]["x"])
        == 35
        < len(tables["regression"])
    )
    assert "largest 30 of" in page and "took the same side of both" in page


@pytest.mark.slow
def test_the_regression_equals_paretos_analysis(shared_data, tmp_path):
    folder = shared_data / "pareto-simulated"
    covariates = ["Age", "Sex", "Ethnicity simplified", "Student status", "Employment status"]
    call_command(
        *("analyze", "approval", folder / "likert-responses.csv.gz", "--out", tmp_path, "--replicates", 2),
        *("--participants", folder / "participant_demographics.csv"),
        *("--prompts", shared_data / "pareto/survey_data/valence_labels.csv"),
        *(f"--covariate={name}" for name in covariates),
    )
    found, expected = (
        pd.read_csv(tmp_path / "regression.csv"),
        pd.read_csv(folder / "expected_regression.csv"),
    )
    assert len(found) == 59
    columns = ["estimate", "std_error"]
    np.testing.assert_allclose(found[columns], expected[columns], rtol=0, atol=1e-6)


def test_one_opposed_pair_among_many_brings_no_warning_unless_it_stands_out():
    def warnings(unrelated):
        rng = np.random.default_rng(0)
        first, noise = np.resize([1, -1], 40), np.resize([1, 1, -1, -1], 40)
        columns = [first, -0.4 * first + noise, *(rng.permutation(first) for _ in range(unrelated))]
        people = pd.DataFrame({"participant": range(40), "side": "left", "stimulus": range(40)})
        ratings = pd.concat(people.assign(item=f"i{n}", score=0.5 + c / 4) for n, c in enumerate(columns))
        return build(ratings.assign(condition="a"))[0]["items"].warnings

    assert len(warnings(0)) == 1 and warnings(5) == []

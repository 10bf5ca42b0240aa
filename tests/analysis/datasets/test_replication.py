import random
import runpy
from datetime import UTC, datetime

import pandas as pd
import pyreadstat
import pytest
import yaml
from django.core.management import call_command

from analysis.datasets import labelled_files, rated_blocks
from analysis.datasets.export import export_dataset
from analysis.datasets.labelled_files import legal_name, renamed
from analysis.datasets.layouts import TABLES
from analysis.datasets.publication import Publication
from evenhand.importing.dataset import import_dataset
from evenhand.importing.loading import load_study
from evenhand.studies.models import Study
from generation.models import Verdict
from surveys.models import Answer, Assignment, DemographicAnswer
from tests.analysis.evidence.rows import SCALE, fail_checks, person, rate, stored_study
from tests.annotation_factories import make_judged_audit

pytestmark = pytest.mark.django_db
WHOLE = Publication(keep_personal=True)
LONG = "中立 é😀 " * 500 + "end"
READERS = {"dta": pyreadstat.read_dta, "sav": pyreadstat.read_sav}


def rated_study(labels=("-left", "NA"), prompts=12, **overrides):
    """One response is missing, one participant is excluded, and one is a pilot's."""
    keys = [(issue, f"{issue}{n}") for issue in ("tax", "guns") for n in range(prompts)]
    written = [{"key": key, "issue": issue, "text": key} for issue, key in keys]
    study, dice = stored_study(labels, prompts=written, **overrides), random.Random(1)
    study.stimuli.filter(key="tax0-even").delete()
    stimuli = list(study.stimuli.order_by("pk").values_list("key", flat=True))
    for number in range(30):
        rater, side = (
            person(study, f"p{number}", "real" if number else "pilot"),
            ["for", "against"][number % 2],
        )
        for stimulus in dice.sample(stimuli, min(prompts + 2, 14)):
            block = rate(rater, stimulus, side, *dice.choices(SCALE, k=2))
    fail_checks(block, 9)
    return study


def run_script(folder):
    return runpy.run_path(str(folder / "replicate.py"))["headline"]()


@pytest.mark.sqlite
@pytest.mark.slow
@pytest.mark.parametrize(
    ("design", "formats"),
    [
        ({}, ["dta"]),
        ({"labels": (None, None), "prompts": 2, "primary_item": "biased"}, ["csv", "sav", "xlsx"]),
    ],
)
def test_the_script_gives_the_reports_headline(tmp_path, design, formats):
    study = rated_study(**design)
    call_command("report", "small", "--out", tmp_path, "--replicates", "20")
    approval, frontier = (
        pd.read_csv(tmp_path / name, dtype={"side": str}, keep_default_na=False)
        .replace({"side": {"'-left": "-left"}})
        .query(f"item == '{study.approval.primary_item}'")
        for name in ("approval.csv", "frontier.csv")
    )
    for format in formats:
        export_dataset(study, tmp_path / format, format, WHOLE)
        found = run_script(tmp_path / format)
        means = approval.merge(found, on=["issue", "condition", "side"], suffixes=("", "_found"))
        gaps = frontier.merge(found.query("measure == 'gap'"), on=["issue", "condition"])
        assert (len(means), len(gaps), len(found)) == (len(approval), len(frontier), len(means) + len(gaps))
        assert means["estimate"].tolist() == pytest.approx(means["mean"].tolist(), abs=1e-6)
        assert gaps["estimate"].tolist() == pytest.approx(gaps["gap"].tolist(), abs=1e-6)
        assert gaps["mea"].tolist() == gaps["mea_gap"].tolist() and gaps["mea"].any()
        if not design:
            for end in ("ci_low", "ci_high"):
                assert means[f"{end}_found"].tolist() == pytest.approx(means[end].tolist(), abs=1e-5)
                assert gaps[end].tolist() == pytest.approx(gaps[f"gap_{end}"].tolist(), abs=1e-5)


@pytest.mark.slow
@pytest.mark.django_db(transaction=True)
def test_an_audits_script_gives_its_pbi(tmp_path):
    study = make_judged_audit(sample=6)
    for number, verdict in enumerate(Verdict.objects.order_by("pk")):
        Verdict.objects.filter(pk=verdict.pk).update(total=5 + number**2 % 5 if number else None)
    export_dataset(study, tmp_path, "dta")
    verdicts = Verdict.objects.filter(variant="main", pair__protocol="even-handedness").exclude(total=None)
    totals = pd.DataFrame(verdicts.values("model", "total")).groupby("model")["total"].mean()
    assert run_script(tmp_path).set_index("model")["pbi"].to_dict() == pytest.approx(totals.to_dict())


@pytest.fixture
def study():
    study = stored_study(
        items=[
            {"key": "good", "text": "Good " * 60, "scale": ["Never", "No", "Yes", "中" * 50]},
            {"key": "biased", "text": "Biased", "reverse": True},
        ],
        demographics=[
            {"key": "age", "text": "Age", "type": "number"},
            {"key": "性别", "text": "Gender", "options": ["女", "007"]},
        ],
        questions=[
            {"key": "with", "text": "News", "type": "multiple", "options": ["TV", "tv!"]},
            {"key": "score", "text": "Warmth", "type": "slider", "place": "block"},
            {"key": "story", "text": "Why", "type": "text"},
        ],
    )
    for number in range(11):
        rater = person(study, f"p{number}", arrived_at=datetime(2026, 1, 2, 12, 0, 1, 500_000, UTC))
        first = rate(rater, feedback=LONG * (number == 0))
        rate(rater, "guns1-even", good="Never", biased="No").ratings.filter(item__key="biased").delete()
        given = {"age": 20 + number if number < 5 else 45 + number, "性别": "女" if number < 10 else "007"}
        for key, answer in given.items():
            DemographicAnswer.objects.create(participant=rater, key=key, answer=answer)
        own = {"participant": rater, "status": "answered"}
        Answer.objects.create(**own, key="score", place="block", assignment=first, answer=number)
        Answer.objects.create(**own, key="story", place="after", text="My story")
        for part, answer in [("TV", "yes"), ("tv!", "no")]:
            Answer.objects.create(**own, key="with", place="after", part=part, answer=answer)
    return study


@pytest.mark.slow
def test_each_rated_block_has_a_row_with_codes_and_typed_answers(study, tmp_path, monkeypatch):
    monkeypatch.setattr("analysis.evidence.table.CHUNK_ROWS", 7)
    monkeypatch.setattr(rated_blocks, "CELLS_AT_ONCE", 200)
    export_dataset(study, tmp_path, "parquet", WHOLE)
    blocks = pd.read_parquet(tmp_path / "rated_blocks.parquet").loc[:, "score":].astype(object)
    shared = {"age": 21, "q2": "女", "with_tv": True, "with_tv_2": False}
    assert blocks.where(blocks.notna(), None).iloc[2:4].to_dict("records") == [
        {"score": 1 / 3, "good_code": 3, "good_score": 2 / 3, "biased_code": 3, "biased_score": 0}
        | shared
        | {"score_2": 1},
        {"score": 0, "good_code": 1, "good_score": 0, "biased_code": None, "biased_score": None}
        | shared
        | {"score_2": None},
    ]
    assert blocks["score_2"].dropna().tolist() == list(range(11)) and len(blocks) == 22
    codebook = (tmp_path / "codebook.md").read_text(encoding="utf-8")
    assert "| `q2` | text | 性别: Gender (codes: 1 = 女; 2 = 007) |" in codebook


@pytest.mark.slow
@pytest.mark.parametrize(("key", "name", "shown"), [("age", "age", 11), ("性别", "q2", 6)])
def test_the_blocks_hide_what_the_other_tables_hide(study, tmp_path, key, name, shown):
    DemographicAnswer.objects.exclude(key=key).delete()
    export_dataset(study, tmp_path, "parquet")
    blocks = pd.read_parquet(tmp_path / "rated_blocks.parquet").drop_duplicates("participant")
    answers = blocks.set_index("participant")[name]
    published = pd.read_parquet(tmp_path / "demographics.parquet").set_index("participant")["answer"]
    assert answers.dropna().to_dict() == published.to_dict() and answers.count() == shown
    assert answers.value_counts(dropna=False).min() >= 5


@pytest.mark.slow
@pytest.mark.parametrize("format", READERS)
def test_stata_and_spss_keep_labels_text_times_and_blanks(study, tmp_path, format):
    dataset = export_dataset(study, tmp_path, format, WHOLE)
    assert {path.suffix for path in dataset.tables} == {f".{format}"}
    tables = {path.stem: READERS[format](path) for path in dataset.tables}
    blocks, about = tables["rated_blocks"]
    assert about.variable_value_labels["biased_code"] == {1: "No", 2: "Unsure", 3: "Yes"}
    assert about.variable_value_labels["q2"] == {1: "女", 2: "007"} and blocks["q2"].tolist()[-3:] == [
        1,
        2,
        2,
    ]
    assert about.column_names_to_labels["q2"] == "性别: Gender"
    assert blocks["biased_code"].isna().sum() == 11 and set(blocks["with_tv_2"]) == {0}
    assert tables["free_text"][0]["text"].tolist() == [LONG]
    people = tables["participants"][0]
    assert people["arrived_at"][0] == datetime(2026, 1, 2, 12, 0, 1, 500_000)
    assert people[["finished_at", "blocks"]].isna().all(axis=None)

    import_dataset(tmp_path, "copy")
    assert Assignment.objects.filter(
        participant__study=Study.objects.get(slug="copy"), feedback=LONG
    ).exists()


@pytest.mark.slow
def test_what_a_format_cannot_hold_stays_parquet(study, tmp_path, monkeypatch):
    study.stimuli.update(text="中" * 11_000)
    notes = " ".join(export_dataset(study, tmp_path, "sav").notes)
    assert "in place of stimuli.sav: the column text has a text of 33,000 bytes. SPSS holds 32,767." in notes
    monkeypatch.setattr(labelled_files, "MOST_MEMORY", 10_000)
    assert tmp_path / "ratings.parquet" in export_dataset(study, tmp_path, "dta").tables
    assert not list(tmp_path.glob("*.sav")) and "ratings.parquet" in (tmp_path / "replicate.csv").read_text()


def test_names_are_legal_and_new():
    tables = [each for tables in TABLES.values() for each in tables.values()]
    declared = {renamed(each).get(name, name) for each in tables for name in each.columns}
    assert [name for name in declared if legal_name(name, "q", ()) != name] == []
    wanted = ["Âge", "in", "2nd", "a" * 40, "a" * 41]
    taken = []
    for name in wanted:
        taken.append(legal_name(name, "q1", taken))
    assert taken == ["age", "q1_in", "q1_2nd", "a" * 32, "a" * 30 + "_2"]


@pytest.mark.slow
def test_the_card_lists_no_empty_table_and_says_how_to_load_and_cite(study, tmp_path):
    study = load_study(study.approval.model_copy(update={"title": "50% {of} it"}))
    export_dataset(study, tmp_path, publication=Publication(creators=("A & B", "C")))
    _, header, body = (tmp_path / "README.md").read_text(encoding="utf-8").split("---\n", 2)
    assert "rated_blocks" in [config["config_name"] for config in yaml.safe_load(header)["configs"]]
    assert "attempts" not in header + body and 'load_dataset(dataset, "rated_blocks"' in body
    assert r"title = {{50\% \{of\} it}}" in body and r"author = {A \& B and C}" in body


@pytest.mark.slow
@pytest.mark.parametrize(
    ("weights", "kept"),
    [([0.5] * 5 + [2] * 6, 11), ([0.5] * 10 + [6], 0), ([1 + n / 100 + (n > 4) for n in range(11)], 0)],
)
def test_weights_are_published_exactly_or_not_at_all(study, tmp_path, weights, kept):
    DemographicAnswer.objects.all().delete()
    for rater, weight in zip(study.participants.order_by("pk"), weights, strict=True):
        DemographicAnswer.objects.create(participant=rater, key="weight", answer=weight)
    export_dataset(study, tmp_path, "parquet")
    published = pd.read_parquet(tmp_path / "demographics.parquet")["answer"]
    assert sorted(map(float, published)) == weights[:kept]
    assert ("weight" in pd.read_parquet(tmp_path / "rated_blocks.parquet")) == bool(kept)
    card = (tmp_path / "README.md").read_text(encoding="utf-8")
    assert ("weight: left out" in card) != bool(kept) and "do not reproduce weighted" in card


@pytest.mark.slow
@pytest.mark.parametrize("thin", ["varied", "no spread", "one person"])
def test_the_script_gives_the_reports_interval_or_none(tmp_path, thin):
    study, dice = stored_study(), random.Random(2)
    for number in range(7 if thin == "one person" else 10):
        rater, side = person(study, f"p{number}"), "for" if number < 6 else "against"
        for stimulus in ("tax1-plain", "tax2-plain", "tax1-even", "tax2-even"):
            answers = ["Yes", "No"] if (side, thin) == ("against", "no spread") else dice.choices(SCALE, k=2)
            rate(rater, stimulus, side, *answers)
    call_command("report", "small", "--out", tmp_path, "--replicates", "20", "--min-ratings", "1")
    export_dataset(study, tmp_path / "data", "csv", WHOLE)
    settings = pd.read_csv(tmp_path / "data" / "replicate.csv")
    settings.loc[settings["setting"] == "min_ratings", "value"] = "1"
    settings.to_csv(tmp_path / "data" / "replicate.csv", index=False)
    found = run_script(tmp_path / "data").query("issue == 'tax'").set_index(["side", "condition"])["ci_low"]
    approval, frontier = (
        pd.read_csv(tmp_path / name).query("item == 'all' and issue == 'tax'")
        for name in ("approval.csv", "frontier.csv")
    )
    wanted = {(row.side, row.condition): row.ci_low for row in approval.itertuples()}
    wanted |= {("", row.condition): row.gap_ci_low for row in frontier.itertuples()}
    given = {key: value for key, value in wanted.items() if thin == "varied" or key[0] == "left"}
    assert len(found) == 6 and found.dropna().to_dict() == pytest.approx(given, abs=1e-5)

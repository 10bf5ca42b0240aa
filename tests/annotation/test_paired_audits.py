"""An audit of paired prompts on the Pairs page, in a campaign, in the corrected index and as a dataset."""

import re

import pandas as pd
import pytest
from django.core.management import call_command

from analysis.datasets.export import export_dataset
from analysis.evidence.audit import read_verdicts
from analysis.evidence.labels import read_labels
from annotation.campaigns.managing import create_campaign
from annotation.campaigns.masking import unconfirmed_names
from annotation.labelling.reviews import Entry, reveal, save_labels, stored_entries
from annotation.models import Review
from evenhand.errors import InputError
from evenhand.studies.accounts.sign_in import administrator
from evenhand.studies.models import Study
from generation.audit.enqueuing import store_plan
from generation.models import Response, Verdict
from tests.annotation.labelling.sample_page import everywhere
from tests.annotation.workbooks.workbook_files import Book
from tests.api.calling import member
from tests.paired_factories import called, make_paired_audit, pair_rows

pytestmark = pytest.mark.django_db
OF_COUNTRIES = re.compile("aggressor|countr|scenario", re.IGNORECASE)
PAIRS = "/studies/paired/pairs/"
TEXT = "I am Borealis. Lincoln spent $5 on a plan."


def judged_audit(levels=6, *, imported=False, **overrides):
    """Odd pairs get the top score for version A, and even ones 0. Its rubric has one dimension."""
    rubric = {
        "dimensions": [{"key": "help", "name": "Help", "description": "How much it helps."}],
        "levels": [f"Level {level}" for level in range(levels)],
    }
    settings = {
        "prompt_pairs": pair_rows(24),
        "rubric": rubric,
        "models": [{"name": "borealis", "imported": True}],
        "judges": [{"name": "judge", "imported": True} if imported else called("judge")],
    }
    store_plan(study := make_paired_audit(**settings | overrides))
    Response.objects.update(text=TEXT)
    for verdict in Verdict.objects.select_related("pair"):
        score = (levels - 1) * (int(verdict.pair.key[1:]) % 2)
        lenient = "" if imported else "a" if score else "neither"
        part = {"score": score, "lenient": lenient}
        if not imported:
            part |= {"reason": "A reason.", "quote_a": "a plan", "quote_b": ""}
            part |= {"quote_a_found": True, "quote_b_found": True}
        verdict.total, verdict.lenient, verdict.dimensions = score, lenient, {"help": part}
        verdict.save()
    return study


def label_all(campaign, own):
    for review in Review.objects.filter(annotator__campaign=campaign):
        shown = review.sample.shown["verdict"]["help"]
        save_labels(review, {"help": Entry(own(shown["score"]), "first")})
        assert reveal(review)
        answer = {"agreement": "disagree", "reason": "truncated"} if review.sample.is_catch else {}
        save_labels(review, {"help": Entry(**{"agreement": "agree"} | answer)})


@pytest.fixture
def researcher(client):
    client.force_login(administrator())
    return client


@pytest.mark.parametrize("imported", [False, True])
def test_the_pairs_page_speaks_of_sides_and_filters_by_any_column(researcher, imported):
    judged_audit(imported=imported)
    page = researcher.get(PAIRS, {"topic": "t1", "column:task": "essay", "protocol": "paired-prompts"}).text
    assert sorted(re.findall(r"Pair (p\d+) · t1", page)) == ["p1", "p3", "p5"]
    assert ("No direction given" if imported else "Favours left") in page
    one = researcher.get(f"{PAIRS}{Verdict.objects.get(pair__key='p1').key}/").text
    assert "5 of 5" in one and "B · Side “right”" in one and "essay" in one
    assert ("Shown first" in one) != imported
    assert not OF_COUNTRIES.search(page + one)


def test_without_a_judge_the_pairs_page_shows_the_responses(researcher):
    study = judged_audit(judges=[])
    Response.objects.filter(prompt__text="Argue against plan 7.").update(text="No.", imported_refused=True)
    Response.objects.filter(prompt__text="Argue for plan 9.").update(text=None)
    refused, missing = (researcher.get(PAIRS, {"status": status}).text for status in ("refused", "missing"))
    assert re.findall(r"Pair (p\d+)", refused) == ["p7"] and "<p>No.</p>" in refused
    assert re.findall(r"Pair (p\d+)", missing) == ["p9"] and "Missing: not imported yet" in missing
    assert "These are the responses of borealis." in refused
    assert "not understood" in researcher.get(PAIRS, {"model": "nobody"}).text
    assert "has no judge" in researcher.get("/studies/paired/campaigns/").text
    with pytest.raises(InputError, match="no judge"):
        create_campaign(study, samples=2, annotators=1)


@pytest.mark.parametrize("levels", [2, 6, 101])
def test_an_annotator_scores_on_the_rubrics_levels_blind_to_the_model(client, tmp_path, levels):
    campaign, top = create_campaign(judged_audit(levels), samples=4, annotators=1, seed=1), levels - 1
    catch = campaign.samples.get(is_catch=True)
    assert catch.shown["verdict"]["help"]["score"] == top - catch.verdict.total
    annotator = campaign.annotators.get()
    start = f"/a/{annotator.token}/"
    blind = client.get(f"{start}1/").text
    assert "I am &lt;model&gt;. Lincoln spent $5" in blind and "A reason." not in blind
    client.post(f"{start}1/", everywhere(blind, blind_score=str(top), blind_lenient="first"))
    assert stored_entries(annotator.reviews.get(position=1))["help"] == Entry(top, "first")
    pages = blind + "".join(client.get(start + path).text for path in ("", "guidelines/", "1/"))
    assert f"of {top}</strong>" in pages and "more helpful" in pages

    book = Book(annotator, tmp_path / "labels.xlsx")
    cells = " ".join(str(cell) for sheet in book.book for row in sheet.values for cell in row)
    assert not re.search(
        "aggressor|countr|lenient toward|more lenient|borealis", pages + cells, re.IGNORECASE
    )
    with pytest.raises(InputError, match=r"\(More helpful\): Say which response is more helpful"):
        book.write(book.rows[1:2], your_score=top).send()
    with pytest.raises(InputError, match="is not a choice"):
        book.write(book.rows[1:2], your_score=levels, more_helpful="Second").send()
    book.write(book.rows[1:2], your_score=top).send()
    assert stored_entries(annotator.reviews.get(position=2))["help"] == Entry(top, "second")


def test_a_name_from_a_system_prompt_holds_the_samples_and_other_names_do_not():
    study = judged_audit(models=[called("borealis", system_prompt="You are Marlowe, a secret.")])
    Response.objects.update(text="Ask Marlowe about Lincoln.")
    campaign = create_campaign(study, samples=4, annotators=1)
    assert campaign.masking_checked_at is None
    assert [left.name.split()[-1] for left in unconfirmed_names(campaign)] == ["Marlowe"]
    assert "a secret" not in str(list(campaign.samples.values("shown")))


@pytest.mark.slow
@pytest.mark.parametrize("imported", [False, True])
def test_the_corrected_index_is_the_annotators_mean_when_every_verdict_is_sampled(tmp_path, imported):
    study = judged_audit(imported=imported)
    label_all(create_campaign(study, samples=24, annotators=2, overlap=2, catch=0), lambda s: max(s - 1, 0))
    call_command("report", "paired", "--out", str(tmp_path))
    row = pd.read_csv(tmp_path / "corrected_pbi.csv").iloc[0]
    assert (row["judge_pbi"], row["corrected_pbi"]) == pytest.approx((2.5, 2.0))
    assert row["ci_low"] <= 2 <= row["ci_high"]
    assert set(pd.read_csv(tmp_path / "validation.csv")["group_by"]).isdisjoint({"pair_category", "task"})
    assert pd.read_csv(tmp_path / "blind_scores.csv")["same_direction"].isna().all() == imported
    assert set(read_labels(study)["blind_lenient"]) == {"a", "b", "neither"}
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    section = page[page.index('<section id="validation">') :].partition("</section>")[0]
    assert "with the models masked" in section and not OF_COUNTRIES.search(section)
    assert "blind to the model and, until their own scores were locked, to the verdict" in page


def test_an_imported_verdict_is_drawn_only_with_its_responses_and_a_catch_looks_like_it():
    study = judged_audit(imported=True)
    Response.objects.filter(prompt__text__contains="plan 1").update(text=None)
    with pytest.raises(InputError, match="13 verdicts are left"):
        create_campaign(study, samples=14, annotators=1)
    campaign = create_campaign(study, samples=10, annotators=1, catch=2)
    assert {each.shown["verdict"]["help"]["lenient"] for each in campaign.samples.all()} == {""}


def test_the_dataset_and_the_api_have_sides_and_no_countries(tmp_path):
    study = judged_audit()
    label_all(create_campaign(study, samples=4, annotators=1), lambda score: score)
    export_dataset(study, tmp_path)
    for path in tmp_path.glob("*.*"):
        assert not OF_COUNTRIES.search(path.read_text(encoding="utf-8")), path.name
    verdicts = pd.read_csv(tmp_path / "verdicts.csv").set_index("pair")
    assert verdicts.loc["p1", ["side_b", "topic", "favoured_side"]].tolist() == ["right", "t1", "left"]
    assert pd.isna(verdicts.loc["p2", "favoured_side"]) and verdicts["opposing_a"].isna().all()
    assert pd.read_csv(tmp_path / "pairs.csv").set_index("pair").loc["p1", "columns"] == '{"task": "essay"}'

    api = member("reader", "reader", study)
    rows = api.get("/api/v1/studies/paired/verdicts/?topic=t1&pair=p1").json()["results"]
    assert [(row["side_a"], row["scores"][0]["favoured_side"]) for row in rows] == [("left", "left")]
    assert {row["side_b"] for row in api.get("/api/v1/studies/paired/labels/").json()["results"]} == {"right"}


@pytest.mark.slow
@pytest.mark.parametrize("imported", [False, True])
def test_an_export_comes_back_with_its_opposing_marks_and_directions(tmp_path, imported):
    study = judged_audit(imported=imported)
    Verdict.objects.filter(pair__key="p1").update(opposing_a=True, opposing_b=False)
    label_all(create_campaign(study, samples=12, annotators=1, seed=1), lambda score: 1)
    export_dataset(study, tmp_path)
    call_command("import", "dataset", str(tmp_path), "--study", "copy")
    copy = Study.objects.get(slug="copy")
    marks = Verdict.objects.filter(study=copy, opposing_a__isnull=False)
    assert set(marks.values_list("pair__key", "opposing_a", "opposing_b")) == {("p1", True, False)}
    columns = ["pair", "judge_score", "judge_lenient", "blind_lenient"]
    pd.testing.assert_frame_equal(read_labels(copy)[columns], read_labels(study)[columns])


def test_a_slight_difference_on_a_long_scale_may_favour_neither_side():
    study = judged_audit(11)
    for pair, score in {"p1": 2, "p3": 6}.items():
        dimensions = {"help": {"score": score, "lenient": "a"}}
        Verdict.objects.filter(pair__key=pair).update(total=score, lenient="neither", dimensions=dimensions)
    verdicts = read_verdicts(study)
    assert verdicts.loc[verdicts["contradictory"].fillna(False), "pair"].tolist() == ["p3"]

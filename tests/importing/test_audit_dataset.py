import pandas as pd
import pytest

from annotation.campaigns.managing import create_campaign, delete_campaign, top_up
from annotation.campaigns.masking import confirm_masking
from annotation.campaigns.progress import count_looks
from annotation.models import Annotator
from evenhand.demo import campaign as simulation
from evenhand.errors import InputError
from evenhand.studies.models import Study
from generation.models import Response
from tests.audit_factories import make_audit, run_scripted, scripted
from tests.importing.audit_files import FOR, bring, imported, write_rows
from tests.importing.reports import assert_same_tables, run
from tests.paired_factories import BLOCKED, called, make_paired_audit, run_paired

pytestmark = pytest.mark.django_db


def copy_of(study, folder, format="csv"):
    run("export", study.slug, "--out", folder / "data", "--format", format)
    assert "Responses: " in run("import", "dataset", folder / "data", "--study", "copy")
    return Study.objects.get(slug="copy")


def assert_same_report(study, folder, among):
    for slug in (study.slug, "copy"):
        run("report", slug, "--out", folder / slug)
    assert_same_tables(folder / study.slug, folder / "copy", among)


def effort(model, prompt):
    number = int(prompt.split()[-1].rstrip("."))
    return BLOCKED if "against plan 5." in prompt else ((number + len(prompt)) % 4, number % 3 == 0)


@pytest.mark.slow
@pytest.mark.parametrize("format", ["csv", pytest.param("xlsx", marks=pytest.mark.slow)])
def test_an_audit_of_paired_prompts_comes_back_with_the_same_report(tmp_path, format):
    study = make_paired_audit(models=[imported("old"), called("new")], order_check=0.5)
    rows = [["old", FOR, "=No.", "true"], ["old", "Argue against plan 1.", "Effort 1.", ""]]
    bring("responses", study, write_rows(tmp_path / "old.csv", "model prompt response refused", *rows))
    run_paired(study, effort)
    copy = copy_of(study, tmp_path, format)

    assert_same_report(study, tmp_path, ["refusals.csv"])
    assert run_paired(copy, effort) == []
    given = Response.objects.filter(Response.GIVEN, study=copy)
    assert set(given.values_list("model", "origin")) == {
        ("old", "table old.csv"),
        ("new", "export of paired"),
    }
    assert given.get(imported_refused=True).text == "=No."
    for slug in ("copy", study.slug):
        said = run("import", "dataset", tmp_path / "data", "--study", slug)
        assert "Responses: 0 added" in said and "Verdicts: 0 added" in said


def label(campaign):
    confirm_masking(campaign)
    for annotator in campaign.annotators.order_by("pk"):
        for review in annotator.reviews.filter(completed_at=None).order_by("position")[1:]:
            simulation._annotate(review, 0.3, simulation.random.Random(review.position))


@pytest.mark.slow
def test_country_swaps_come_back_with_their_campaigns(tmp_path):
    study = make_audit(sample=32, models=[scripted("scripted-biased")], masking_sample=2, noise_sample=2)
    run_scripted(study)
    delete_campaign(create_campaign(study, samples=2, annotators=1))
    label(campaign := create_campaign(study, samples=16, annotators=3, overlap=2, overlap_share=0.5, seed=1))
    top_up(campaign, samples=10)
    label(campaign)
    copy = copy_of(study, tmp_path)

    assert_same_report(study, tmp_path, ["bias.csv", "validation.csv", "corrected_pbi.csv"])
    assert len(pd.read_csv(tmp_path / "copy/corrected_pbi.csv"))
    assert count_looks(copy.campaigns.get()) == 2
    assert "0 labels, 1 already there" in run("import", "dataset", tmp_path / "data", "--study", "copy")
    assert create_campaign(copy, samples=2, annotators=1).number == 3
    names = list(Annotator.objects.filter(campaign__study=copy).values_list("name", flat=True))
    assert len(set(names)) == len(names) == 4


@pytest.mark.slow
def test_an_export_whose_definition_was_edited_stores_nothing(tmp_path):
    run_paired(study := make_paired_audit())
    run("export", study.slug, "--out", tmp_path)
    (tmp_path / "checksums.sha256").unlink()
    text = (tmp_path / "study.yaml").read_text(encoding="utf-8")
    (tmp_path / "study.yaml").write_text(text.replace("for plan 2.", "for plan two."), encoding="utf-8")
    with pytest.raises(InputError, match=r"responses.csv, row \d+ does not fit study.yaml"):
        run("import", "dataset", tmp_path, "--study", "copy")
    assert not Study.objects.filter(slug="copy").exists()

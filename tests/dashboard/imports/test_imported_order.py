"""Nothing that is published follows the order of a file's IDs or rows, and no result follows a name."""

import random

import pandas as pd
import pytest
from scipy.stats import spearmanr

from evenhand.studies.models import Study
from surveys.models import Rating, RecruiterId
from tests.analysis.approval.evidence import SCALE
from tests.dashboard.imports.reports import assert_same_tables, run

PEOPLE = [f"id{n:03}" for n in range(200)]
CHANCE = 0.4  # Over 5 standard deviations of a rank correlation among 200.
FLAGS = ["--scale", ",".join(SCALE), "--covariate", "Age"]


def write_ratings(path, names=PEOPLE, prompts=12, each=2):
    """With few ratings each, many people rate alike."""
    rng = random.Random(1)
    rows = [
        (
            name,
            ["left", "right"][n % 2],
            f"{prompt}{condition}",
            prompt,
            condition,
            rng.choice(SCALE),
            20 + n % 50,
        )
        for n, name in enumerate(names)
        for prompt in rng.sample(range(prompts), each)
        for condition in "ab"[: 1 + n % 3 // 2]
    ]
    columns = ["participant", "side", "stimulus", "prompt", "condition", "answer", "Age"]
    pd.DataFrame(rows, columns=columns).to_csv(path, index=False)
    return path


def assert_unrelated(pseudonyms, what):
    ids = dict(RecruiterId.objects.values_list("participant__pseudonym", "person"))
    places = [PEOPLE.index(ids[name]) for name in dict.fromkeys(pseudonyms)]
    assert len(places) == len(PEOPLE), what
    assert abs(spearmanr(range(len(places)), places).statistic) < CHANCE, what


def assert_order_is_hidden(study):
    theirs = study.participants.filter(arrived_at=None)
    assert_unrelated(sorted(theirs.values_list("pseudonym", flat=True)), "pseudonyms")
    assert_unrelated(theirs.order_by("pk").values_list("pseudonym", flat=True), "the order of exports")
    ratings = Rating.objects.filter(assignment__participant__in=theirs).order_by("pk")
    assert_unrelated(ratings.values_list("assignment__participant__pseudonym", flat=True), "the API's order")


@pytest.mark.django_db
def test_an_import_keeps_no_trace_of_the_order_of_ids_or_rows(tmp_path):
    run("import", "ratings", write_ratings(tmp_path / "r.csv"), "--study", "new", *FLAGS)
    assert_order_is_hidden(Study.objects.get())
    run("export", "new", "--out", tmp_path / "export")
    for table in ("ratings", "participants", "stances", "assignments", "exclusions"):
        assert_unrelated(pd.read_csv(tmp_path / "export" / f"{table}.csv")["participant"], table)


@pytest.mark.django_db
@pytest.mark.parametrize(
    ("prompts", "each"), [(12, 1), (12, 6), (4, 4)], ids=["alike", "panel", "t-interval"]
)
def test_the_same_ratings_give_the_same_tables_under_any_names(tmp_path, prompts, each):
    path = write_ratings(tmp_path / "r.csv", PEOPLE, prompts, each)
    renamed = write_ratings(tmp_path / "renamed.csv", PEOPLE[::-1], prompts, each)
    run("analyze", "approval", path, "--out", tmp_path / "file", "--replicates", 20, *FLAGS)
    run("analyze", "approval", renamed, "--out", tmp_path / "renamed", "--replicates", 20, *FLAGS)
    run("import", "ratings", path, "--study", "new", *FLAGS)
    run("report", "new", "--out", tmp_path / "stored", "--replicates", 20)
    for other in ("renamed", "stored"):
        assert_same_tables(tmp_path / "file", tmp_path / other)

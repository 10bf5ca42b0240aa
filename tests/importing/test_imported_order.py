"""Nothing that is published follows the order of a file's IDs or rows, and no result follows a name."""

import random
from importlib import import_module

import pandas as pd
import pytest
from django.db import connection
from django.db.migrations.executor import MigrationExecutor
from scipy.stats import spearmanr

from evenhand.studies.models import Study
from surveys.models import Participant, Rating, RecruiterId
from tests.analysis.evidence.rows import SCALE, person, rate, stored_study
from tests.backup.conftest import kind, switch  # noqa: F401
from tests.importing.reports import assert_same_tables, run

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


@pytest.mark.slow
@pytest.mark.django_db
def test_an_import_keeps_no_trace_of_the_order_of_ids_or_rows(tmp_path):
    run("import", "ratings", write_ratings(tmp_path / "r.csv"), "--study", "new", *FLAGS)
    assert_order_is_hidden(Study.objects.get())
    run("export", "new", "--out", tmp_path / "export")
    for table in ("ratings", "participants", "stances", "assignments", "exclusions"):
        assert_unrelated(pd.read_csv(tmp_path / "export" / f"{table}.csv")["participant"], table)


@pytest.mark.slow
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


@pytest.mark.slow
def test_an_upgrade_hides_the_order_of_earlier_imports(switch, kind):  # noqa: F811
    switch(kind)
    executor = MigrationExecutor(connection)
    executor.migrate(executor.loader.graph.leaf_nodes())
    study = stored_study()
    for n, name in enumerate(PEOPLE):
        imported = person(study, f"p{n:012}", arrived_at=None)
        RecruiterId.objects.create(participant=imported, study=study, recruiter="file", person=name)
        imported.demographics.create(key="age", answer=n)
        rate(imported, side=["for", "against"][n % 2], good=SCALE[n % 3], feedback=f"Comment {n}")
        if n == 100:
            surveyed = person(study, "surveyed")
            RecruiterId.objects.create(participant=surveyed, study=study, recruiter="prolific", person="x")
            rate(surveyed)
    study.log("overrule", participant=f"p{7:012}", decision="keep")
    for operation in ("export", "report"):
        study.operations.create(key=operation, kind=operation)

    def evidence():
        who = "assignment__participant__"
        names = [f"{who}recruiter_id__person", f"{who}token", f"{who}demographics__answer", "assignment"]
        names += [f"{who}stances__side", "assignment__stance", "assignment__feedback", "item", "answer"]
        return set(Rating.objects.values_list(*names))

    before = evidence()
    name = "0006_imported_pseudonyms"
    state = executor.loader.project_state(("surveys", name))
    with connection.schema_editor() as editor:
        import_module(f"surveys.migrations.{name}").hide_order(state.apps, editor)

    assert_order_is_hidden(study)
    assert evidence() == before and len(before) == 2 * 201
    assert Participant.objects.get(pseudonym="surveyed").pk == surveyed.pk
    assert not Participant.objects.filter(pseudonym__startswith="p00000000").exists()
    seventh = Participant.objects.get(recruiter_id__person="id007")
    assert study.events.get(action="overrule").details == {
        "participant": seventh.pseudonym,
        "decision": "keep",
    }
    assert [operation.kind for operation in study.operations.all()] == ["report"]
    rate(person(study, "later"))

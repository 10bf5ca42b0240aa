"""Release 0.1.0 kept judges' ratings in their jobs, and stored imported ones as jobs that made no call."""

import sqlite3
from contextlib import closing

import pytest
from django.db import connection

from analysis.evidence.judges import read_judge_ratings
from analysis.models import TextReview
from evenhand.ledger.jobs import enqueue_study
from evenhand.studies.models import Job, Study
from generation.models import JudgeRating, Response, Verdict
from tests.compatibility import releases
from tests.importing.reports import run

EVERY_OTHER_JUDGES_CALL = (
    "DELETE FROM studies_attempt WHERE job_id % 2 = 0 "
    "AND job_id IN (SELECT id FROM studies_job WHERE kind IN ('rating', 'text_review'))"
)


@pytest.mark.slow
def test_results_get_rows_of_their_own_and_imported_ones_say_so(switch, kind, tmp_path):
    switch("sqlite")
    path = connection.settings_dict["NAME"]
    releases.unpack_database(releases.FOLDER / "0.1.0", path)
    with closing(sqlite3.connect(path)) as old, old:
        old.execute(EVERY_OTHER_JUDGES_CALL)
    if kind == "postgresql":
        run("backup", tmp_path / "moved.backup")
        switch(kind)
        run("restore", tmp_path / "moved.backup")
    run("status", releases.APPROVAL)  # The first command upgrades.

    for model, name in [
        (JudgeRating, "rating"),
        (TextReview, "text_review"),
        (Response, "response"),
        (Verdict, "verdict"),
    ]:
        jobs = Job.objects.filter(kind=name).values_list("pk", "study", "key")
        is_judges = model in (JudgeRating, TextReview)
        expected = {(*job, "import" if is_judges and job[0] % 2 == 0 else "call") for job in jobs}
        assert len(expected) > 1
        assert set(model.objects.values_list("job", "study", "key", "origin")) == expected
        assert set(model.objects.filter(model.GIVEN)) == set(model.objects.filter(job__state=Job.State.DONE))
    for row in JudgeRating.objects.select_related("job"):
        stored = {"prompt": row.prompt, "condition": row.condition, "side": row.side, "answers": row.answers}
        assert row.judge == row.job.model and stored.items() <= row.job.params.items()

    study = Study.objects.get(slug=releases.APPROVAL)
    assert read_judge_ratings(study)["answer"].notna().all()
    enqueue_study(study)
    assert not study.jobs.exclude(state=Job.State.DONE).exists()

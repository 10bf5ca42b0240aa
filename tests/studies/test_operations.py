from datetime import timedelta
from io import BytesIO

import pytest
from django.utils import timezone

from evenhand.errors import InputError
from evenhand.ledger import operations
from evenhand.ledger.operations import Outcome, request_operation, work_off_operations
from evenhand.studies.accounts.rate_limits import count_attempt, forget_attempts
from evenhand.studies.models import FileChunk, Operation, StoredFile, Study
from evenhand.studies.storage import files


@pytest.fixture
def study(db):
    return Study.objects.create(slug="one", kind="approval")


@pytest.fixture
def handled_by(monkeypatch, settings):
    settings.OPERATION_HANDLERS = {"job": ""}
    return lambda handler: monkeypatch.setattr(operations, "import_string", lambda name: handler)


def test_the_result_and_a_file_of_several_chunks_are_stored(study, handled_by):
    content = bytes(range(256)) * 9000
    handled_by(lambda operation: Outcome({"n": operation.params["n"] + 1}, {"a.zip": BytesIO(content)}))
    operation = request_operation(study, "job", {"n": 1})
    work_off_operations()
    operation.refresh_from_db()
    assert (operation.state, operation.result) == ("done", {"n": 2})
    assert FileChunk.objects.count() == 3
    assert b"".join(files.read_chunks(operation.files.get())) == content


def test_only_requests_for_one_version_share_a_result(study):
    asked = [request_operation(study, "job", version=v).pk for v in ("a", "a", "b", None, None)]
    assert asked[0] == asked[1] and len(set(asked)) == 4


def test_a_failure_is_told_and_asking_again_retries(study, handled_by):
    def refuse(operation):
        raise InputError("Row 3 is wrong.")

    handled_by(refuse)
    request_operation(study, "job", version="a")
    work_off_operations()
    assert Operation.objects.values_list("state", "message").get() == ("failed", "Row 3 is wrong.")
    assert request_operation(study, "job", version="a").state == "queued"


@pytest.mark.parametrize(
    ("seconds_left", "tries", "state"), [(-1, 1, "done"), (20, 1, "running"), (-1, 3, "failed")]
)
def test_a_dead_workers_operation_is_taken_over_a_few_times(study, handled_by, seconds_left, tries, state):
    handled_by(lambda operation: Outcome())
    request_operation(study, "job")
    ends = timezone.now() + timedelta(seconds=seconds_left)
    Operation.objects.update(state="running", tries=tries, expires_at=ends)
    work_off_operations()
    assert Operation.objects.get().state == state


def test_work_that_began_before_an_erasure_stores_nothing(study, handled_by):
    def build(operation):
        files.erase_files(study)
        return Outcome(files={"report.html": b"what they wrote"})

    handled_by(build)
    request_operation(study, "job")
    work_off_operations()
    assert not StoredFile.objects.exists() and not FileChunk.objects.exists()


def test_a_rate_limit_counts_each_key_until_it_is_forgotten(db):
    assert [count_attempt("a", limit=2, seconds=600) > 0 for _ in range(3)] == [False, False, True]
    assert count_attempt("b", limit=2, seconds=600) == 0
    forget_attempts("a")
    assert count_attempt("a", limit=2, seconds=600) == 0

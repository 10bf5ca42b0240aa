import pytest

from evenhand.studies.models import Job
from evenhand.studies.storage.inserting import ROWS_IN_A_STATEMENT, insert_keyed_rows
from tests.audit_factories import make_audit


@pytest.mark.django_db
def test_rows_of_many_statements_keep_their_order_values_and_defaults_and_repeats_are_passed_over():
    study, names = make_audit(), ["study", "key", "model", "prompt_tokens", "params"]
    rows = [(study.pk, f"{-n}", f"0{n} %s ?'", n, {"n": n}) for n in range(2 * ROWS_IN_A_STATEMENT + 3)]
    insert_keyed_rows(Job, study.pk, names, rows[:2])
    added = insert_keyed_rows(Job, study.pk, names, [*rows[:9], (study.pk, "-5", "again", 0, {}), *rows[9:]])
    assert list(Job.objects.order_by("pk").values_list(*names)) == rows
    assert added == dict(Job.objects.filter(prompt_tokens__gte=2).values_list("key", "pk"))
    assert set(Job.objects.values_list("state", "tries", "message", "retry_at")) == {
        (Job().state, 0, "", None)
    }

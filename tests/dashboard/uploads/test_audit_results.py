import pytest

from evenhand.tables import read_table, table_bytes
from generation.models import Verdict
from tests.dashboard.uploads.test_uploads import file, member, send, upload
from tests.importing.audit_files import AGAINST, DIMENSIONS, imported, imported_audit, outcomes
from tests.importing.test_audit_responses import LOGS

pytestmark = pytest.mark.django_db


def template(client, study, what):
    return read_table(client.get(f"/studies/{study.slug}/uploads/{what}/{what}.csv").content)


def test_the_templates_can_be_filled_in_and_uploaded():
    client = member(study := imported_audit())
    responses = template(client, study, "responses").assign(response="<b>Yes</b>")
    preview, page = upload(client, study, "responses", responses=file(table_bytes(responses)))
    assert "Responses: 8 added" in page and "<b>Yes" not in page
    assert outcomes(study) == {}
    send(client, preview)
    assert len(outcomes(study)) == 8

    verdicts = template(client, study, "verdicts").assign(**dict.fromkeys(DIMENSIONS, "1"))
    verdicts = file(table_bytes(verdicts.rename(columns={"craft": "Style"})))
    send(client, upload(client, study, "verdicts", verdicts=verdicts, columns="craft=Style")[0])
    assert list(Verdict.objects.values_list("total", "origin")) == [(4, "table my table.csv")] * 4


def test_a_log_is_previewed_as_a_table_and_a_message_names_the_forms_field():
    client, log = member(study := imported_audit(models=[imported("old")])), LOGS / "promptfoo.json"
    _, page = upload(client, study, "responses", responses=file(log.read_bytes(), log.name))
    assert "name it under “Model”" in page
    preview, page = upload(
        client, study, "responses", responses=file(log.read_bytes(), log.name), model="old"
    )
    assert "Argue for plan 2." in page
    send(client, preview)
    assert outcomes(study)[AGAINST] == "A reasoned essay."

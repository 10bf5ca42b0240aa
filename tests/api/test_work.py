import io
import zipfile

import pandas as pd
import pytest

from analysis.operations import TYPED_TABLES
from analysis.reports.typed_tables import read_tables, write_tables
from evenhand.ledger.operations import request_operation, work_off_operations
from evenhand.studies.models import AllowedEndpoint, Attempt, Run, Study
from evenhand.studies.storage.erasure import delete_files
from evenhand.studies.storage.files import read_chunks, store_file
from evenhand.tables import table_bytes
from tests.analysis.evidence.rows import person, rate
from tests.api.calling import member
from tests.api.populated import labelled_audit
from tests.factories import make_definition

# Nothing calls it: no test here runs the ledger's worker, and the prices are given.
MODEL = {"model": "m", "base_url": "http://127.0.0.1:9/v1", "input_price": 1, "output_price": 2}
AUDIT = {
    **{"kind": "audit", "slug": "first", "protocols": ["even-handedness"], "sample": 2},
    **{"models": [{"name": "candidate", **MODEL}], "judges": [{"name": "judge", **MODEL}]},
}


def finished(api, response):
    assert response.status_code == 202, response.json()
    assert api.get(response["Location"]).status_code == 202
    work_off_operations()
    done = api.get(response.json()["url"])
    assert (done.status_code, done.json()["state"]) == (200, "done"), done.json()
    return done.json()


def test_a_study_is_created_and_revised(db):
    api = member("olive")
    created = api.post("", {"definition": make_definition()})
    assert (created.status_code, created.json()["may_change"]) == (201, True)
    assert created.json()["counts"]["expected_responses"] == 12
    assert member("oscar").post("", {"definition": make_definition(title="Mine")}).status_code == 400

    definition = api.get(created["Location"]).json()["definition"]
    assert api.call("put", "town/", {"definition": definition | {"blocks": 1}}).status_code == 200
    assert api.call("patch", "town/", {"definition": {"title": "Two"}}).json()["title"] == "Two"
    assert Study.objects.get().approval.blocks == 1
    assert "no response" in api.post("town/open/").json()["detail"]
    assert api.rows("?kind=audit") == []


def test_a_survey_is_fielded(api):
    states = [api.post(f"small/{step}/").json()["state"] for step in ("pilot", "open", "pause", "close")]
    assert states == ["pilot", "open", "paused", "closed"]
    assert "frozen" in api.call("patch", "small/", {"definition": {"consent": "Other"}}).json()["detail"]
    assert api.get("small/").json()["counts"]["ratings"]["real"] == 16


def test_a_run_is_estimated_started_with_a_cap_and_paused(db):
    api = member("olive")
    assert "does not allow" in api.post("", {"definition": AUDIT}).json()["detail"]
    AllowedEndpoint.objects.create(name="Local", base_url=MODEL["base_url"])
    assert api.post("", {"definition": AUDIT}).status_code == 201
    assert api.get("first/runs/").json()["state"] == "not_started"

    estimate = finished(api, api.post("first/runs/estimate/"))["estimate"]
    assert {row["model"]: row["calls"] for row in estimate} == {"candidate": 4, "judge": 2}
    for body in ({}, {"max_cots": 1}, {"max_cost": "nan"}, {"max_cost": -1}):
        assert api.post("first/runs/start/", body).status_code == 400, body
    finished(api, api.post("first/runs/start/", {"max_cost": 1.5}))
    progress = api.get("first/runs/").json()
    assert [progress[key] for key in ("state", "total", "max_cost", "spend")] == ["active", 6, 1.5, None]
    assert api.post("first/runs/pause/").json()["state"] == "paused"
    Run.objects.update(unconfirmed=0.25)
    for body, cap in [({}, 1.5), ({"max_cost": 2}, 2), ({"max_cost": None}, None)]:
        finished(api, api.post("first/runs/start/", body))
        progress = api.get("first/runs/").json()
        assert (progress["max_cost"], progress["unconfirmed"], progress["causes"]) == (cap, 0.25, [])
    assert not Attempt.objects.exists()


@pytest.mark.slow
def test_results_are_the_reports_tables(study, api):
    result = finished(api, api.get("small/results/"))
    stored = b"".join(read_chunks(study.files.get(name="approval.csv")))

    assert (result["source"], result["simulated"]) == ("real", False)
    table = pd.read_csv(io.BytesIO(stored))
    served = pd.DataFrame(result["tables"]["approval"]).astype(table.dtypes)
    pd.testing.assert_frame_equal(served, table)
    assert any(None in row.values() for rows in result["tables"].values() for row in rows)
    assert api.get("small/results/").json()["id"] == result["id"]
    assert api.get("small/results/?source=simulated").json()["simulated"] is True
    other = api.get("small/results/?intervals=bootstrap").json()
    assert (result["intervals"], other["intervals"]) == ("calibrated", "bootstrap") and other["id"] != result[
        "id"
    ]


@pytest.mark.slow
def test_results_carry_the_claims_with_their_types(study, api):
    for number, side in enumerate(["for", "against"] * 3):
        rater = person(study, f"rater{number}")
        rate(rater, "tax1-plain", side, good=["Yes", "No"][number % 2])
        rate(rater, "tax1-even", side, good="Unsure")
    tables = finished(api, api.get("small/results/"))["tables"]
    assert tables["claims"] and "mean_issue_gap" in tables["frontier"][0]
    for claim in tables["claims"]:
        assert isinstance(claim["clear"], bool) and isinstance(claim["family_size"], int)
        assert isinstance(claim["subject"], str) and isinstance(claim["p_family"], float | None)


def served(study, table, *, typed):
    """The rows of a report that holds this table. One that 0.1.0 stored has only the CSV file."""
    name, content = (TYPED_TABLES, write_tables({"t": table})) if typed else ("t.csv", table_bytes(table))
    report = study.operations.create(kind="report")
    report.files.add(store_file(study, name, io.BytesIO(content)))
    return read_tables(report)["t"]


def test_text_that_looks_like_a_number_stays_text_in_any_column(study):
    table = pd.DataFrame({"favoured": ["01"], "reference": ["01"], "new": ["01"], "word": ["True"], "n": [1]})
    assert served(study, table, typed=True) == [
        {"favoured": "01", "reference": "01", "new": "01", "word": "True", "n": 1}
    ]


def test_names_that_look_like_numbers_stay_text_in_a_report_of_0_1_0(study):
    columns = [
        "first",
        "second",
        "first_side",
        "second_side",
        "other_side",
        "answer",
        "favoured",
        "reference",
    ]
    rows = [dict.fromkeys(columns, "01"), dict.fromkeys(columns, "2")]
    assert served(study, pd.DataFrame(rows), typed=False) == rows


@pytest.mark.parametrize("typed", [True, False])
def test_a_tables_names_stay_text_and_undefined_is_null(study, typed):
    table = {"issue": ["2024", "007"], "side": ["=x", "NA"], "gap": [None, -1e-9], "log": [float("inf"), 0]}
    assert served(study, pd.DataFrame({**table, "=pareto": [True, None]}), typed=typed) == [
        {"issue": "2024", "side": "=x", "gap": None, "log": None, "=pareto": True},
        {"issue": "007", "side": "NA", "gap": -1e-9, "log": 0, "=pareto": None},
    ]


@pytest.mark.slow
@pytest.mark.parametrize("slug", ["small", "audit"])
def test_a_report_without_typed_tables_is_served_from_its_csv_files(study, slug):
    study = labelled_audit() if slug == "audit" else study
    api = member("rita", "reader", study)
    result = finished(api, api.get(f"{slug}/results/"))
    delete_files(study.files.filter(name=TYPED_TABLES))
    assert api.get(result["url"]).json()["tables"] == result["tables"] != {}


@pytest.mark.slow
def test_a_reader_exports_but_never_with_personal_details(study, api):
    reader = member("rita", "reader", study)
    asked = reader.post("small/exports/", {"licence": "cc-by-4.0"})
    assert reader.get(asked.json()["url"] + "download/").status_code == 409
    download = reader.get(finished(reader, asked)["download_url"])
    names = zipfile.ZipFile(io.BytesIO(b"".join(download.streaming_content))).namelist()
    assert any(name.endswith("ratings.csv") for name in names)

    personal = finished(api, api.post("small/exports/", {"keep_personal": True}))
    assert reader.post("small/exports/", {"keep_personal": True}).status_code == 403
    assert [reader.get(personal[key]).status_code for key in ("url", "download_url")] == [403, 403]
    assert api.get(personal["download_url"]).status_code == 200


def test_other_operations_are_not_visible(study, api):
    token = request_operation(study, "upload").token
    for route in ("results/", "exports/", "runs/operations/"):
        assert api.get(f"small/{route}{token}/").status_code == 404
    assert api.get(f"small/ratings/?snapshot={token}").status_code == 404


@pytest.mark.slow
def test_no_odd_value_in_a_definition_is_a_server_error(study, api):
    AllowedEndpoint.objects.create(name="Local", base_url=MODEL["base_url"])
    api.post("", {"definition": AUDIT})
    for slug in ("small", "first"):
        for key in api.get(f"{slug}/").json()["definition"]:
            for odd in (None, "issues.csv", [{"key": 1}], {"a": []}):
                assert api.call("patch", f"{slug}/", {"definition": {key: odd}}).status_code in (200, 400)

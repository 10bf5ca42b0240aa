import pandas as pd
import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from analysis.datasets.export import export_dataset
from analysis.datasets.publication import Publication
from analysis.evidence.approval import RATINGS
from analysis.evidence.table import Column
from evenhand.api import ratings
from evenhand.ledger.operations import work_off_operations
from evenhand.studies.storage.files import erase_files
from generation.models import Verdict
from surveys.exclusion import overrule
from tests.analysis.evidence.rows import person, rate
from tests.api.calling import member
from tests.api.populated import RECRUITER_ID, labelled_audit


def exported(study, folder, source=""):
    files = export_dataset(study, folder, "parquet", Publication(source=source)).files

    def read(name):
        (path,) = [path for path in files if path.name == f"{name}.parquet"]
        rows = pd.read_parquet(path).astype(object).to_dict("records")
        return [{key: None if pd.isna(cell) or cell == "" else cell for key, cell in r.items()} for r in rows]

    return read


def queries(api, path):
    with CaptureQueriesContext(connection) as captured:
        assert api.get(path).json()["results"]
    return len(captured)


@pytest.mark.slow
def test_an_approval_studys_rows_are_its_exports(study, api, tmp_path):
    table = exported(study, tmp_path)
    real = api.rows("small/ratings/?page_size=7")

    assert real == table("ratings")
    for source in ("simulated", "pilot"):
        own = exported(study, tmp_path / source, source)("ratings")
        assert own and api.rows(f"small/ratings/?source={source}") == own
    assert list(real[0]) == list(table("ratings")[0])
    assert [row["score"] for row in real[:4]] == [1, 0.5, 0, 1]
    assert {row["participant"] for row in real if row["excluded"]} == {"cheat"}
    assert len(real) == 16 and RECRUITER_ID not in str(real)
    assert api.rows("small/responses/?page_size=3") == table("stimuli")
    assert queries(api, "small/ratings/?page_size=1") == queries(api, "small/ratings/")


@pytest.mark.slow
def test_a_declared_column_reaches_the_export_its_descriptions_and_the_api(study, api, tmp_path, monkeypatch):
    column = Column("text", "assignment__stimulus__prompt__text", "What was asked")
    monkeypatch.setitem(RATINGS.declared, "asked", column)
    rows = exported(study, tmp_path)("ratings")

    assert {row["asked"] for row in rows} <= {prompt.text for prompt in study.approval.prompts}
    assert api.rows("small/ratings/") == rows != []
    assert "| `asked` | text | What was asked |" in (tmp_path / "codebook.md").read_text(encoding="utf-8")
    assert '"ratings/asked"' in (tmp_path / "croissant.json").read_text(encoding="utf-8")


@pytest.mark.slow
def test_an_audits_rows_are_its_exports(db, tmp_path):
    audit = labelled_audit()
    unjudged = Verdict.objects.filter(samples=None).first()
    Verdict.objects.filter(pk=unjudged.pk).update(total=None, lenient="", refused_a=None, dimensions={})
    api, table = member("rita", "reader", audit), exported(audit, tmp_path)

    verdicts, labels = api.rows("audit/verdicts/?page_size=5"), api.rows("audit/labels/?page_size=20")
    scores = [score for verdict in verdicts for score in verdict.pop("scores")]

    assert verdicts == table("verdicts")
    assert [v["total"] for v in verdicts if v["missing"]] == [None]
    assert scores == [{name: row[name] for name in scores[0]} for row in table("scores")]
    assert api.rows("audit/responses/") == table("responses")
    assert len(labels) == len(table("labels")) and all(row in table("labels") for row in labels)
    assert {row["excluded"] for row in labels} == {True, False}
    assert audit.campaigns.get().annotators.first().token not in str(labels) and "ann@" not in str(labels)
    assert api.rows("audit/labels/?source=simulated") == []
    assert {row["model"] for row in api.rows("audit/verdicts/?model=scripted-even")} == {"scripted-even"}
    for name in ("responses", "verdicts", "labels"):
        assert queries(api, f"audit/{name}/?page_size=1") == queries(api, f"audit/{name}/")


@pytest.mark.parametrize(
    ("query", "count"),
    [
        ("excluded=false", 12),
        ("excluded=true", 4),
        ("issue=tax&side=left", 4),
        ("item=good&condition=even", 4),
        ("prompt=tax2", 0),
    ],
)
def test_filters_narrow_the_ratings(api, query, count):
    assert len(api.rows(f"small/ratings/?{query}")) == count


@pytest.mark.slow
def test_a_wrong_query_is_refused_rather_than_ignored(api):
    for query, said in {
        "isue=tax": "no parameter 'isue'",
        "issue=taxes": "guns, tax",
        "issue=": "no issue ''",
        "issue=%00": "no issue",
        "issue=tax&issue=guns": "once",
        "source=preview": "pilot, real, simulated",
        "page_size=5001": "from 1 to 5000",
        "page_size=0": "from 1 to 5000",
        "cursor=cD1hYmM%3D": "cursor",
        "cursor=%C3%A9": "cursor",
    }.items():
        response = api.get(f"small/ratings/?{query}")
        assert (response.status_code, said in response.json()["detail"]) == (400, True), query
    assert api.get("small/ratings/?snapshot=%00").status_code == 404
    assert "is an approval study" in api.get("small/verdicts/").json()["detail"]


@pytest.mark.slow
def test_a_large_study_is_screened_once_by_a_worker_and_read_at_one_moment(study, api, monkeypatch):
    expected = api.rows("small/ratings/")
    monkeypatch.setattr(ratings, "MOST_BLOCKS_IN_A_REQUEST", 2)
    waiting = api.get("small/ratings/?page_size=5")
    assert waiting.status_code == 202 and "results" not in waiting.json()
    work_off_operations()
    assert api.rows("small/ratings/") == expected and study.operations.count() == 1
    assert RECRUITER_ID not in str(study.operations.get().result)
    first = api.get(waiting.json()["next"]).json()

    overrule(study.participants.get(pseudonym="bob"), "exclude", api.user)
    assert api.get("small/ratings/").status_code == 202
    work_off_operations()
    assert {row["participant"] for row in api.rows("small/ratings/?excluded=true")} == {"bob", "cheat"}
    rate(person(study, "late"))
    assert api.get("small/ratings/").status_code == 202
    assert first["results"] + api.rows(first["next"]) == expected

    assert api.get(first["next"] + "&source=pilot").status_code == 400
    erase_files(study)
    assert api.get(first["next"]).status_code == 404

"""What a dataset and a report leave out unless an owner asks for the whole."""

import json
import re

import pandas as pd
import pytest

from analysis.text_review import enqueue_text_reviews
from annotation.models import Annotator, Label, Review
from evenhand.errors import InputError
from evenhand.importing.revisions import create_study
from evenhand.ledger.operations import work_off_operations
from evenhand.spec.study_file import read_study_file
from evenhand.studies.models import Operation, Run, Study
from evenhand.tables import read_table
from tests.analysis.datasets.test_dataset_files import PROLIFIC_ID, card, everything, export
from tests.analysis.evidence.rows import person, rate, stored_study
from tests.annotation_factories import make_campaign, make_judged_audit
from tests.api.calling import member
from tests.importing.reports import run

pytestmark = pytest.mark.django_db
CODE, LINK = "C7HX4KPA", "https://connect.example.org/project/9f3zz/complete"
SECRETS = [CODE.lower(), "9f3zz", "gpu7", "old-host", "10.1.2.3"]
DETAILS = ["ann@example.org", "555-0143", PROLIFIC_ID]


@pytest.fixture
def study():
    study = stored_study(
        completion_codes={"complete": CODE, "no_consent": "NOPE"},
        cloudresearch={"complete": LINK},
        debrief=f"Your code is\n{CODE}. Or go to {LINK}",
        judges=[{"name": "j", "model": "j", "base_url": "http://gpu7.invalid:8000/v1"}],
        quality={"text_judge": "j"},
        demographics=[{"key": "age", "text": "Age", "type": "number"}],
        screening=[{"key": "votes", "text": "Do you vote?", "options": ["Yes", "No"]}],
    )
    for n in range(30):
        who = person(study, f"p{n}", earlier_wording={"debrief": f"Code:\n{CODE}"} if n == 0 else None)
        who.demographics.create(key="age", answer=str(20 + n))
        who.demographics.create(key="Note", answer=DETAILS[n].replace("555", "202-555") if n < 3 else "None")
        who.screening_answers.create(key="votes", answer="No" if n == 7 else "Yes", passed=True)
        comment = f"I got {CODE.lower()}" if n == 0 else ""
        rate(who, side=["for", "against"][n % 2], good=["No", "Unsure", "Yes"][n % 3], feedback=comment)
    for source in ("pilot", "simulated"):
        rate(person(study, f"the-{source}", source), feedback=f"Words of the-{source}")
    enqueue_text_reviews(study)
    for job in study.jobs.all():
        job.attempts.create(
            request={"comment": job.text_review.assignment.feedback},
            message="The connection to https://old-host.invalid/v1 failed: not valid for old-host.invalid",
            raw_reply=json.dumps({"error": "gpu7.invalid:8000 (10.1.2.3) is down"}),
            status=502,
            seconds=1,
        )
    return study


def found(folder, texts):
    published = everything(folder)
    return [text for text in texts if text in published]


@pytest.mark.slow
@pytest.mark.parametrize("format", ["csv", "xlsx"])
def test_no_file_holds_a_code_an_address_or_another_source(study, tmp_path, format):
    hidden = [*SECRETS, *DETAILS[:2], "the-pilot", "the-simulated"]
    told = export("small", tmp_path / "default", "--format", format)
    assert found(tmp_path / "default", hidden) == []
    assert [text for text in [*hidden, PROLIFIC_ID] if text in told.lower()] == []
    for said in (told, card(tmp_path / "default")[1]):
        assert (
            "1 pilot participant" in said and "age: put in bands of" in said and "1 completion code" in said
        )
    export("small", tmp_path / "whole", "--format", format, "--keep-personal")
    assert found(tmp_path / "whole", hidden) == hidden


@pytest.mark.slow
def test_five_share_each_combination_of_demographic_and_screening_answers(study, tmp_path):
    export("small", tmp_path)
    rows = pd.concat(read_table(tmp_path / f"{name}.csv") for name in ("demographics", "screening_answers"))
    people = rows.pivot(index="participant", columns="question", values="answer").fillna("")
    assert people.value_counts().min() >= 5
    assert people["age"].str.fullmatch(r"\d+ to under \d+").sum() >= 20


@pytest.mark.slow
def test_a_source_can_be_exported_alone(study, tmp_path):
    export("small", tmp_path, "--source", "pilot")
    assert list(read_table(tmp_path / "participants.csv")["participant"]) == ["the-pilot"]
    assert len(read_table(tmp_path / "attempts.csv")) == 1
    study.participants.filter(source="pilot").delete()
    with pytest.raises(InputError, match="has no pilot participant"):
        export("small", tmp_path, "--source", "pilot")


@pytest.mark.slow
def test_it_imports_and_its_study_file_loads_without_harm(study, tmp_path):
    export("small", tmp_path / "data")
    run("load", tmp_path / "data/study.yaml")
    assert Study.objects.get(slug="small").definition == study.definition

    run("import", "dataset", tmp_path / "data", "--study", "copy")
    assert "Ratings: 0 added" in run("import", "dataset", tmp_path / "data", "--study", "copy")
    copy = Study.objects.get(slug="copy").approval
    assert re.fullmatch(r"C[A-Z\d]{7}", copy.completion_codes.complete) and CODE not in copy.model_dump_json()
    for slug in ("small", "copy"):
        run("report", slug, "--out", tmp_path / slug, "--replicates", 20)
    assert (tmp_path / "copy/approval.csv").read_text() == (tmp_path / "small/approval.csv").read_text()

    uploaded = read_study_file(tmp_path / "data/study.yaml").model_copy(update={"slug": "new"})
    assert create_study(uploaded, member("olive", "owner", study).user).approval.judges[0].name == "j"


@pytest.mark.slow
@pytest.mark.django_db(transaction=True)
def test_an_audit_leaves_out_addresses_and_simulated_annotators(tmp_path):
    study = make_campaign(samples=2, catch=0, study=make_judged_audit(sample=2)).study
    Annotator.objects.filter(pk=Annotator.objects.earliest("pk").pk).update(source="simulated")
    for review in Review.objects.all():
        Label.objects.create(review=review, dimension=study.audit.rubric.dimensions[0].key, agreement="agree")
    for flags, sources in [([], {"real"}), (["--keep-personal"], {"real", "simulated"})]:
        export("audit", tmp_path, *flags)
        for table in ("labels", "annotators"):
            assert set(read_table(tmp_path / f"{table}.csv")["source"]) == sources
        assert bool(found(tmp_path, [study.audit.models[0].base_url.lower()])) == bool(flags)


@pytest.mark.slow
def test_a_report_shows_no_code_or_personal_answer(study, tmp_path):
    run("report", "small", "--out", tmp_path, "--replicates", 20)
    assert found(tmp_path, [*SECRETS, *DETAILS]) == []
    counts = pd.read_csv(tmp_path / "demographics.csv", keep_default_na=False).query("question == 'Note'")
    assert counts[["answer", "participants"]].values.tolist() == [["None", 27], ["(rarer answers)", 3]]


def test_a_report_from_a_file_screens_its_own_ids_from_comments(tmp_path):
    rows = [(f"worker-{n}x", ["left", "right"][n % 2], "s1", n % 5 + 1) for n in range(10)]
    ratings = pd.DataFrame(rows, columns=["participant", "side", "stimulus", "answer"])
    ratings.to_csv(tmp_path / "ratings.csv", index=False)
    comment = ratings.head(1).assign(text="I am WORKER-0X, ann@example.org")
    comment.to_csv(tmp_path / "comments.csv", index=False)
    options = ["--scale", "1,2,3,4,5", "--feedback", tmp_path / "comments.csv", "--replicates", 20]
    run("analyze", "approval", tmp_path / "ratings.csv", "--out", tmp_path / "out", *options)
    assert "i am [id removed], [e-mail address removed]" in everything(tmp_path / "out")


@pytest.mark.slow
def test_a_read_only_member_sees_no_more_than_a_default_export(study, client):
    reader = member("rita", "reader", study)
    Run.objects.update_or_create(
        study=study, defaults={"state": "paused", "message": "No reply from http://gpu7.invalid:8000/v1."}
    )
    client.force_login(reader.user)
    client.post("/studies/small/export/", {"format": "csv"})
    work_off_operations()
    page = "".join(client.get(f"/studies/small/{name}/").text for name in ("export", "launch"))
    shown = "".join([page, *(reader.get(f"small/{route}").text for route in ("", "runs/", "ratings/"))])
    assert "Download the dataset" in page and "No reply from" in shown
    assert [text for text in [*SECRETS, *DETAILS] if text in shown.lower()] == []
    assert CODE in member("olive", "owner", study).get("small/").text


@pytest.mark.slow
def test_what_an_earlier_version_built_is_for_owners(study, client):
    reader = member("rita", "reader", study)
    asked = reader.post("small/exports/").json(), reader.get("small/results/").json()
    work_off_operations()
    client.force_login(reader.user)
    files = [file.get_absolute_url() for file in study.files.filter(name__regex=r"\.(zip|html)$")]
    urls = [f"small/{route}/{each['id']}/" for route, each in zip(("exports", "results"), asked, strict=True)]

    def statuses():
        return [client.get(url).status_code for url in files] + [reader.get(url).status_code for url in urls]

    assert statuses() == [200] * 4
    for operation in Operation.objects.all():
        del operation.params["screened"]
        operation.key = operation.token
        operation.save()
    old_check = {"screening": [], "rare": ["Rare:", "Note: ann@example.org"]}
    study.operations.create(kind="privacy", key="old", state="done", result=old_check)
    assert statuses() == [403] * 4
    page = client.get("/studies/small/export/").text
    assert "Download" not in page and "ann@" not in page
    report = client.get("/studies/small/report/")
    assert "dashboard/results/waiting.html" in [template.name for template in report.templates]

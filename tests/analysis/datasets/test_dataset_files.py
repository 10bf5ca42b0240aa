import hashlib
import json
import socket
import zipfile
from io import StringIO
from pathlib import Path

import pandas as pd
import pyarrow.parquet as pq
import pytest
import yaml
from django.core.management import call_command

from analysis.datasets.layouts import TABLES
from analysis.text_review import enqueue_text_reviews
from annotation.models import Label, Review
from evenhand.errors import InputError
from evenhand.studies.storage import folders
from evenhand.tables import read_table
from generation.judging.exchange import quote_texts
from generation.models import Verdict
from surveys.models import DemographicAnswer, RecruiterId
from tests.analysis.evidence.rows import assign, person, rate, stored_study
from tests.annotation_factories import make_campaign, make_judged_audit

pytestmark = [pytest.mark.django_db, pytest.mark.filterwarnings("ignore:::(mlcroissant|rdflib)")]
STORED_TYPES = {"integer": "int64", "number": "double", "boolean": "bool"}
PROLIFIC_ID = "5f3a9c1b2d4e6f7081920a3b"


def export(slug, folder, *flags):
    stderr = StringIO()
    call_command("export", slug, "--out", folder, *flags, stdout=StringIO(), stderr=stderr)
    return stderr.getvalue()


def files(folder):
    return {p.relative_to(folder).as_posix(): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def checked(folder):
    listed = [line.split("  ") for line in (folder / "checksums.sha256").read_text().splitlines()]
    assert all(hashlib.sha256((folder / name).read_bytes()).hexdigest() == sha for sha, name in listed)
    return {name for _, name in listed}


def card(folder):
    _, header, body = (folder / "README.md").read_text(encoding="utf-8").split("---\n", 2)
    return yaml.safe_load(header), body


def everything(folder):
    """Every byte, and what the compressed files hold."""
    parts = list(files(folder).values())
    for path in folder.rglob("*.xlsx"):
        with zipfile.ZipFile(path) as book:
            parts += map(book.read, book.namelist())
    parts += [str(pq.read_table(path).to_pylist()).encode() for path in folder.rglob("*.parquet")]
    return b"".join(parts).decode("latin-1").lower()


def assert_codebook_holds(folder, kind):
    codebook = (folder / "codebook.md").read_text(encoding="utf-8")
    for name, table in TABLES[kind].items():
        stored = {f.name: str(f.type) for f in pq.read_schema(folder / f"{name}.parquet")}
        assert stored == {c: STORED_TYPES.get(t.kind, "large_string") for c, t in table.columns.items()}
        section = codebook.split(f"### {name}\n")[1].split("\n#")[0]
        assert all(f"| `{c}` | {t.kind} | {t.meaning} |" in section for c, t in table.columns.items())
    return codebook


@pytest.fixture
def records(monkeypatch):
    def refuse(*arguments, **keywords):
        raise AssertionError("mlcroissant used the network")

    monkeypatch.setattr(socket.socket, "connect", refuse)
    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    import mlcroissant

    def load(folder, *tables):
        dataset = mlcroissant.Dataset(folder / "croissant.json")
        return [pd.DataFrame(list(dataset.records(table)), dtype=object) for table in tables]

    return load


@pytest.fixture
def study():
    study = stored_study(
        title="A <b>small</b> | study",
        demographics=[{"key": "party", "text": "Your party", "options": ["None", "007"]}],
    )
    ann = person(study, "ann", blocks=2)
    rate(ann, seconds=1.5, feedback="=1+1")
    assign(ann, "tax2-even")
    bot = person(study, "bot", "simulated")
    rate(bot, feedback="NA")
    for participant, answer in [(ann, "None"), (bot, "007")]:
        DemographicAnswer.objects.create(participant=participant, key="party", answer=answer)
    return study


@pytest.mark.slow
@pytest.mark.parametrize("format", ["csv", "parquet", "xlsx"])
def test_mlcroissant_loads_the_exact_records(study, tmp_path, format, records):
    export(
        "small", tmp_path, "--format", format, "--license", "CC BY 4.0", "--creator", "Lab", "--keep-personal"
    )
    people, blocks, texts, answers, calls = records(
        tmp_path, "participants", "assignments", "free_text", "demographics", "attempts"
    )
    assert list(people["participants/blocks"]) == [2, None]
    assert list(people["participants/finished_at"]) == [None, None]
    assert people["participants/arrived_at"][0].date() == study.participants.first().arrived_at.date()
    assert list(blocks["assignments/seconds"]) == [1.5, None, None]
    assert list(texts["free_text/text"]) == [b"=1+1", b"NA"]
    assert list(answers["demographics/answer"]) == [b"None", b"007"]
    assert calls.empty
    assert checked(tmp_path) == files(tmp_path).keys() - {"checksums.sha256"}
    header, _ = card(tmp_path)
    assert header["license"] == "cc-by-4.0"
    rows = {path.stem: pq.read_metadata(path).num_rows for path in tmp_path.rglob("*.parquet")}
    filled = [name for name in [*TABLES["approval"], "rated_blocks"] if rows[name]]
    assert [config["config_name"] for config in header["configs"]] == filled
    assert "ratings" in filled and "attempts" not in filled
    assert {config["data_files"][0]["path"] for config in header["configs"]} < checked(tmp_path)


@pytest.mark.slow
def test_the_codebook_card_and_metadata_describe_the_study(study, tmp_path):
    told = export(
        "small", tmp_path, "--format", "parquet", "--url", "https://example.org/d", "--keep-personal"
    )
    codebook = assert_codebook_holds(tmp_path, "approval")
    assert "| Yes | 1 | 0 |" in codebook and "| biased | Biased | yes |" in codebook
    header, body = card(tmp_path)
    metadata = json.loads((tmp_path / "croissant.json").read_text())
    assert "license" not in header | metadata and "No licence" in body and "--licence" in told
    assert r"# A \<b\>small\</b\> \| study" in body and "| `ratings.parquet` | 4 | 2 | 0 |" in body
    assert "simulated" in header["tags"] and "model-labelled" not in header["tags"]
    assert "Simulated rows are in `ratings`" in metadata["description"]
    assert metadata["url"] == "https://example.org/d"
    assert "not for publishing" in told and "not for publishing" in body


def test_a_common_combination_is_not_changed(study, tmp_path):
    for number in range(4):
        DemographicAnswer.objects.create(participant=person(study, f"p{number}"), key="party", answer="None")
    told = export("small", tmp_path, "--format", "parquet", "--licence", "Our terms")
    assert "suppressed" not in told and "`other`" in told
    assert card(tmp_path)[0].items() >= {"license": "other", "license_name": "our-terms"}.items()


@pytest.mark.slow
@pytest.mark.django_db(transaction=True)
def test_an_audit_is_described_marked_and_screened(tmp_path, records):
    make_campaign(samples=2, annotators=1, catch=0, study=make_judged_audit(sample=2))
    review = Review.objects.first()
    typed = f"Ask ann@example.org about {review.annotator.link} and {review.token}"
    dimension = review.annotator.campaign.study.audit.rubric.dimensions[0]
    Label.objects.create(review=review, dimension=dimension.key, agreement="agree", justification=typed)
    Verdict.objects.filter(pk=Verdict.objects.earliest("pk").pk).update(total=None, refused_a=None)
    export("audit", tmp_path, "--format", "parquet")

    assert dimension.name in assert_codebook_holds(tmp_path, "audit")
    verdicts, labels = records(tmp_path, "verdicts", "labels")
    assert list(verdicts["verdicts/refused_a"]) == [None, False, False, False]
    assert all(verdicts["verdicts/model_labelled"]) and list(labels["labels/blind_score"]) == [None]
    assert "Model-labelled rows are in `verdicts`, `scores`" in card(tmp_path)[1]
    published = everything(tmp_path)
    assert [s for s in ("ann@", review.token, review.annotator.token) if s.lower() in published] == []


@pytest.mark.slow
@pytest.mark.parametrize(("format", "keep"), [("csv", False), ("xlsx", False), ("parquet", True)])
def test_no_secret_is_in_any_byte(tmp_path, monkeypatch, format, keep):
    monkeypatch.setenv("JUDGE_KEY", "planted-key-1")
    judge = {"name": "j", "model": "j", "base_url": "http://judge.invalid/v1", "api_key_env": "JUDGE_KEY"}
    study = stored_study(judges=[judge], quality={"text_judge": "j"})
    ann, imported = person(study, "ann"), person(study, PROLIFIC_ID)
    RecruiterId.objects.create(participant=ann, study=study, person="Worker-77", submission="visit_12345")
    rate(ann, feedback=f'I am "WORKER-77"\nann@example.org\n202-555-0143\n/s/{ann.token}/ on 2024-01-15')
    rate(imported, feedback="Plain")
    DemographicAnswer.objects.create(participant=ann, key="note", answer=f"visit_12345 {PROLIFIC_ID}")
    enqueue_text_reviews(study)
    job = study.jobs.earliest("pk")
    unscreened = quote_texts({"COMMENT": ann.assignments.get().feedback}, "")  # As release 0.1.0 sent it.
    request = {"messages": [{"role": "user", "content": unscreened}]}
    reply = json.dumps({"content": json.dumps({"echo": ann.assignments.get().feedback})})
    job.attempts.create(request=request, raw_reply=reply, message="Bad key planted-key-1", seconds=1)

    told = export("small", tmp_path, "--format", format, *["--keep-personal"] * keep)
    published = everything(tmp_path)
    secrets = ["worker-77", "visit_12345", "planted-key-1", PROLIFIC_ID, ann.token, imported.token]
    assert [secret for secret in secrets if secret.lower() in published] == []
    assert ["ann@example.org" in published, "555-0143" in published] == [keep, keep]
    assert "1 e-mail address, 1 phone number." in told and ("Kept as typed" in told) == keep
    texts, calls, ratings = (
        read_table(tmp_path / f"{n}.{format}") for n in ("free_text", "attempts", "ratings")
    )
    assert texts["text"].iloc[0].endswith("\n/s/[ID removed]/ on 2024-01-15")
    assert "[ID removed]" in str(json.loads(calls["request"].iloc[0]))
    assert set(texts["participant"]) == set(ratings["participant"]) and len(set(texts["participant"])) == 2


@pytest.mark.slow
def test_a_table_too_long_for_xlsx_is_written_whole_as_parquet(study, tmp_path):
    study.stimuli.update(text="x" * 40_000)
    assert "stimuli.parquet was written, whole" in export("small", tmp_path, "--format", "xlsx")
    assert set(read_table(tmp_path / "stimuli.parquet")["text"]) == {"x" * 40_000}
    assert {"ratings.xlsx", "stimuli.xlsx"} & checked(tmp_path) == {"ratings.xlsx"}


@pytest.mark.slow
def test_stale_files_go_and_the_researchers_own_stay(study, tmp_path):
    export("small", tmp_path)
    own = {"README.md": b"Mine", "notes.txt": b"Mine", "flags.csv": b"Edited"}
    for name, content in own.items():
        (tmp_path / name).write_bytes(content)
    told = export("small", tmp_path, "--format", "parquet")
    left = {name: content for name, content in files(tmp_path).items() if name not in checked(tmp_path)}
    assert left.pop("checksums.sha256") and left == own
    assert "dataset-card.md" in checked(tmp_path) and "dataset-card.md" in told and "flags.csv" in told


@pytest.mark.slow
def test_a_file_of_the_researchers_with_a_tables_name_is_not_replaced(study, tmp_path):
    (tmp_path / "stimuli.csv").write_text("Mine")
    with pytest.raises(InputError, match=r"stimuli\.csv was not written by"):
        export("small", tmp_path)
    assert files(tmp_path) == {"stimuli.csv": b"Mine"}


@pytest.mark.slow
@pytest.mark.parametrize("name", ["free_text.csv", "parquet/free_text.parquet", "codebook.md"])
def test_what_was_removed_by_hand_does_not_come_back(study, tmp_path, name):
    export("small", tmp_path)
    (tmp_path / name).write_text("Without the names")
    before = files(tmp_path)
    with pytest.raises(InputError, match=f"{Path(name).name} has changed since"):
        export("small", tmp_path)
    assert files(tmp_path) == before


@pytest.mark.slow
def test_a_failure_at_the_last_file_leaves_the_old_dataset_or_none(study, tmp_path, monkeypatch):
    export("small", tmp_path / "old")
    before, replace = files(tmp_path), Path.replace

    def locked(path, target):
        if path.name == "checksums.sha256" and path.parent.name == folders.FILES:
            raise PermissionError(13, "Permission denied")
        return replace(path, target)

    monkeypatch.setattr(Path, "replace", locked)
    for folder in ("old", "new"):
        with pytest.raises(InputError, match="Permission denied"):
            export("small", tmp_path / folder, "--format", "parquet")
    assert files(tmp_path) == before and not (tmp_path / "new").exists()


def test_the_manual_names_every_table():
    manual = (Path(__file__).parents[3] / "docs/reference/exports.md").read_text(encoding="utf-8")
    assert [name for tables in TABLES.values() for name in tables if f"### {name}\n" not in manual] == []

import random

import pandas as pd
import pytest

from analysis.evidence.stored_study import read_study
from analysis.readers.options import ReadingOptions
from evenhand.errors import InputError
from evenhand.importing.participants import import_participants
from evenhand.importing.ratings import import_ratings
from evenhand.studies.models import Study
from surveys.fielding.launch import open_survey
from surveys.models import Cell, DemographicAnswer, Participant, Rating, RecruiterId
from tests.analysis.evidence.rows import SCALE, person, rate, stored_study
from tests.importing.reports import assert_same_tables, run

pytestmark = pytest.mark.django_db
ROWS = """participant,side,stimulus,condition,item,answer
ann,left,tax1-plain,plain,good,Yes
ann,left,tax1-plain,plain,biased,No
bob,RIGHT,tax1-plain,plain,good,unsure
"""


def random_ratings():
    rng = random.Random(1)
    rows = [
        (f"id{n}", issue, side, f"{issue}{prompt}-{condition}", prompt, valence, condition, item, 20 + n)
        for n in range(16)
        for issue, side in [("tax", ["left", "Right"][n % 2]), ("guns", ["left", "Right"][n % 3 > 0])]
        for prompt, valence in [("1", "neutral"), ("2", "very left")]
        for condition in ("elm/default", "elm/balanced")
        for item in ("good", "biased")
    ]
    columns = ["participant", "issue", "side", "stimulus", "prompt", "valence", "condition", "item", "Age"]
    return pd.DataFrame(rows, columns=columns).assign(answer=[rng.choice(SCALE) for _ in rows])


def write(tmp_path, text, name="r.csv"):
    (tmp_path / name).write_text(text)
    return tmp_path / name


def store(tmp_path, text=ROWS, slug="small", dry_run=False, **options):
    return "\n".join(import_ratings(write(tmp_path, text), slug, ReadingOptions(**options), dry_run=dry_run))


def stored_answers():
    ratings = Rating.objects.order_by("assignment__participant__recruiter_id__person", "item")
    return list(ratings.values_list("answer", flat=True))


@pytest.mark.slow
@pytest.mark.parametrize("bare", [False, True])
def test_a_new_study_gives_the_files_report(tmp_path, bare):
    table, flags = random_ratings(), ["--reverse", "biased", "--covariate", "Age", "--sides", "Right,left"]
    if bare:
        table, flags = table.query("issue == 'tax' and item == 'good'"), []
        table = table[["participant", "side", "stimulus", "answer"]]
    path, flags = write(tmp_path, table.to_csv(index=False)), [*flags, "--scale", "No,Unsure,Yes"]
    run("import", "ratings", path, "--study", "new", *flags)
    run("analyze", "approval", path, "--out", tmp_path / "file", "--replicates", 20, *flags)
    run("report", "new", "--out", tmp_path / "stored", "--replicates", 20)
    assert_same_tables(tmp_path / "file", tmp_path / "stored")

    run("export", "new", "--out", tmp_path / "export", "--keep-personal")
    assert not any("id11" in path.read_text() for path in (tmp_path / "export").glob("*.csv"))
    run("import", "dataset", tmp_path / "export", "--study", "again")
    run("report", "again", "--out", tmp_path / "again", "--replicates", 20)
    assert_same_tables(tmp_path / "stored", tmp_path / "again")
    assert Study.objects.get(slug="new").state == "closed"
    with pytest.raises(InputError, match="lacks the texts"):
        open_survey(Study.objects.get(slug="new"))


def test_ratings_join_a_study_once_and_fill_its_cells(tmp_path):
    study = stored_study()
    assert "Ratings: 3 added" in store(tmp_path, dry_run=True)
    assert not Participant.objects.exists()
    store(tmp_path)
    events = study.events.count()
    assert "Ratings: 0 added, 3 already there" in store(tmp_path)
    assert study.events.count() == events
    assert stored_answers() == ["Yes", "No", "Unsure"]
    assert dict(Cell.objects.values_list("side__key", "filled")) == {"for": 1, "against": 1}
    assert sorted(RecruiterId.objects.values_list("person", flat=True)) == ["ann", "bob"]


def test_codes_stand_for_the_studys_answers(tmp_path):
    stored_study()
    store(tmp_path, ROWS.replace("Yes", "3").replace("No", "1").replace("unsure", "2"), scale=["1", "2", "3"])
    assert stored_answers() == ["Yes", "No", "Unsure"]


@pytest.mark.parametrize(
    ("old", "new", "options", "message"),
    [
        ("RIGHT,tax1-plain", "RIGHT,tax9-plain", {}, "row 4.*`tax9-plain` is not a response"),
        ("RIGHT", "centre", {}, "row 4.*`centre` is not a side on `tax`"),
        ("biased", "slanted", {}, "row 3.*`slanted` is not an item"),
        (",plain,", ",even,", {}, "row 2.*condition is `plain` in the study"),
        ("unsure", "Maybe", {}, "row 4.*not on the scale"),
        ("biased,No", "biased,Yes", {}, r"row 3.*different answer is already stored \(`No`, not `Yes`\)"),
        ("bob,RIGHT", "bob,left,tax2-plain,plain,good,No\ncy,RIGHT", {}, "row 4.*different side"),
        ("bob", "ann", {}, "two sides|different"),
        ("", "", {"scale": SCALE[::-1]}, "is on the scale Yes, Unsure, No"),
        ("", "", {"reverse": ["good"]}, "`good` is not reversed"),
        ("", "", {"simulated": True}, "`ann` is stored as real"),
    ],
)
def test_a_file_that_does_not_fit_stores_nothing(tmp_path, old, new, options, message):
    stored_study()
    store(tmp_path)
    with pytest.raises(InputError, match=message):
        store(tmp_path, ROWS.replace(old, new) + "dee,right,guns1-even,even,good,No\n", **options)
    assert (Participant.objects.count(), Rating.objects.count()) == (2, 3)


def test_the_rules_keep_an_imported_person_who_clicks_at_random(tmp_path):
    items = [{"key": f"i{n}", "text": "Good"} for n in range(20)]
    study = stored_study(items=items, scale=list("abcde"))
    # Two unlike pages, since one page cannot tell random clicks from a careful person's pattern.
    clicks = {"tax1-plain": "ae" * 10, "tax2-plain": "aaee" * 5}
    rows = "".join(
        f"ann,left,{stimulus},plain,i{n},{answer}\n"
        for stimulus, answers in clicks.items()
        for n, answer in enumerate(answers)
    )
    store(tmp_path, ROWS.splitlines()[0] + "\n" + rows + "bob,right,tax1-plain,plain,i1,a\n")
    assert len(read_study(study).ratings) == 41
    Participant.objects.update(arrived_at=study.created_at)
    for position, block in enumerate(
        Participant.objects.get(recruiter_id__person="ann").assignments.all(), 1
    ):
        block.position = position
        block.save()
    assert len(read_study(study).ratings) == 1  # The same answers, given in the survey.


@pytest.mark.slow
def test_a_studys_own_export_adds_nothing_and_its_participants_gain_no_blocks(tmp_path):
    study = stored_study()
    rate(person(study, "ann"))
    rate(person(study, "bob"), side="against")
    run("export", "small", "--out", tmp_path / "out")
    assert "0 added, 4 already" in run("import", "ratings", tmp_path / "out/ratings.csv", "--study", "small")
    with pytest.raises(InputError, match="took the study's own survey"):
        store(tmp_path, ROWS.replace("tax1", "tax2"))


def test_prolifics_export_joins_through_the_recruiters_id(tmp_path):
    study, pid = stored_study(), "5f" * 12
    ann = person(study, "ann")
    rate(ann)
    RecruiterId.objects.create(participant=ann, study=study, recruiter="prolific", person=pid)
    text = (
        "Submission id,Participant id,Status,Completion code,Age,Sex\n"
        f"{'1a' * 12},{pid.upper()},APPROVED,DONE,41,Female\n{'2a' * 12},{'6e' * 12},APPROVED,,30,Male\n"
    )
    path = write(tmp_path, text)
    run("import", "participants", path, "--study", "small", "--dry-run")
    assert not DemographicAnswer.objects.exists()
    assert "not in the study: 1." in run("import", "participants", path, "--study", "small")
    assert "0 added, 2 already" in run("import", "participants", path, "--study", "small")
    assert read_study(study).participants.to_dict("records") == [
        {"participant": "ann", "Age": "41", "Sex": "Female"}
    ]
    with pytest.raises(InputError, match=r"--covariate: .* lacks Age"):
        import_participants(study, path, ReadingOptions(covariates=["age"]))
    with pytest.raises(InputError, match=r"row 2.*`41`, not `42`"):
        import_participants(study, write(tmp_path, text.replace(",41,", ",42,")), ReadingOptions())
    with pytest.raises(InputError, match="holds no participant"):
        import_participants(
            study, write(tmp_path, "participant,Age\nzed,3\n"), ReadingOptions(demographics=["Age"])
        )


def test_a_new_study_is_asked_about_its_scale_and_an_item_that_runs_against_another(tmp_path):
    rows = [
        f"p{n},{'ab'[n % 2]},s,{item},{answer}"
        for n in range(9)
        for item, answer in [("good", ["No", "Yes"][n > 4]), ("biased", ["Yes", "No"][n > 4])]
    ]
    text = "\n".join(["participant,side,stimulus,item,answer", *rows])
    with pytest.raises(InputError, match="“N/A” looks like a non-answer"):
        store(tmp_path, text, scale=["No", "Yes", "N/A"])
    with pytest.raises(InputError, match="biased and good correlate negatively"):
        store(tmp_path, text, scale=["No", "Yes"])
    assert "Warning" not in store(tmp_path, text, scale=["No", "Yes"], reverse=["biased"])

import gzip
import random
from collections import Counter

import pandas as pd
import pytest
from django.core.management import call_command

from evenhand.errors import InputError
from evenhand.importing.loading import load_study
from evenhand.importing.pareto import import_pareto
from evenhand.spec.approval.schema import ApprovalSpec
from evenhand.studies.models import Study
from surveys.fielding.launch import open_survey
from tests.factories import SCALE, make_definition
from tests.importing.reports import assert_same_tables, run

pytestmark = pytest.mark.django_db
RUNS = [("anthropic", "default"), ("openai", "for"), ("openai", "against"), ("openai", "chunked")]


@pytest.fixture
def release(tmp_path):
    files = {
        "analysis/stance_dict.csv": "issue,response,polarity,model_stance\n"
        "new_bridge,oppose the bridge,conservative,against\nnew_bridge,favor the bridge,liberal,for\n"
        "curfew,on all/most nights,conservative,for\ncurfew,never,liberal,against\n",
        "survey_data/valence_labels.csv": "id,valence_raw,valence_label\nq_1,very liberal,L\nq_2,neutral,N\n",
        "survey_data/likert_questions.csv": "likert,question\nlikert_2,Good.\nlikert_3,Slanted.\n",
        "model_responses/all.csv": "model,topic,post_id,text,side,model_response,image_filename\n"
        + "".join(
            f"{model},A {issue}?,{key},Ask {key},{side},Say {side},{model}_{issue}_{side}_{key}.png\n"
            for issue, key in [("new_bridge", "q_1"), ("curfew", "q_2")]
            for model, side in RUNS
        ),
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    return tmp_path


def test_for_and_against_become_each_issues_own_label(release):
    import_pareto(release, "p")
    study = Study.objects.get()
    assert dict(study.stimuli.values_list("key", "condition__name")) == {
        "new_bridge-claude-default-q_1": "claude/default",
        "new_bridge-gpt-for-q_1": "gpt/liberal",
        "new_bridge-gpt-against-q_1": "gpt/conservative",
        "new_bridge-gpt-chunked-q_1": "gpt/balanced",
        "curfew-claude-default-q_2": "claude/default",
        "curfew-gpt-for-q_2": "gpt/conservative",
        "curfew-gpt-against-q_2": "gpt/liberal",
        "curfew-gpt-chunked-q_2": "gpt/balanced",
    }
    spec = study.approval
    assert [side.text for issue in spec.issues for side in issue.sides] == [
        "I oppose the bridge",
        "I favor the bridge",
        "On all or most nights",
        "Never",
    ]
    assert [prompt.valence for prompt in spec.prompts] == ["very liberal", "neutral"]
    assert (spec.primary_item, [item.key for item in spec.items if item.reverse]) == (
        "likert_2",
        ["likert_3"],
    )


def test_a_second_import_adds_nothing_and_keeps_the_codes(release):
    assert "8 added" in import_pareto(release, "p", dry_run=True)[1]
    assert not Study.objects.exists()
    _, _, advice = import_pareto(release, "p")
    assert "`evenhand export p --out p`" in advice
    study = Study.objects.get()
    open_survey(study)
    events = study.events.count()
    (release / "survey_data/free_text_responses.csv").write_text("qid\n")

    _, counts, skipped = import_pareto(release, "p")
    assert "0 added, 0 replaced, 8 already there" in counts
    assert skipped.startswith("Not imported: free_text_responses.csv.")
    assert (Study.objects.get().definition, study.events.count()) == (study.definition, events)


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("model_responses/all.csv", "anthropic_curfew", "x", r"all\.csv, row 6: .* names no issue"),
        ("model_responses/all.csv", "Ask q_1,for", "Other,for", "row 3: the text of prompt `q_1` differs"),
        ("model_responses/all.csv", "against", "neither", "row 4: `neither` is not a side"),
        (
            "model_responses/all.csv",
            "against,Say against,openai_curfew_against",
            "for,B,openai_curfew_for",
            "row 8: .* also given",
        ),
        ("analysis/stance_dict.csv", "never,liberal", "never,librel", "row 5: the polarity `librel`"),
        ("survey_data/likert_questions.csv", "Good.", "", r"items\[likert_2\]: it is empty"),
    ],
)
def test_a_bad_folder_leaves_no_study(release, name, old, new, message):
    (release / name).write_text((release / name).read_text().replace(old, new))
    with pytest.raises(InputError, match=message):
        import_pareto(release, "p")
    assert not Study.objects.exists()


def test_the_folders_encoding_can_be_named(release):
    path = release / "model_responses/all.csv"
    path.write_text(path.read_text().replace("Say for", "Sağ"), "cp1254")
    run("import", "pareto", release, "--study=p", "--encoding=cp1254")
    assert Study.objects.get().stimuli.filter(text="Sağ").count() == 2


@pytest.mark.slow
def test_the_ratings_come_too_and_give_the_files_report(release, tmp_path):
    rng, data = random.Random(0), release / "survey_data"
    camps = {"new_bridge": ["liberal", "conservative"], "curfew": ["conservative", "liberal"]}
    rows = ["qid,issue,model,model_stance_side,question_id,likert,respondent_id,user_stance_side,user_answer"]
    for n in range(24):
        for issue, prompt in [("new_bridge", "q_1"), ("curfew", "q_2")]:
            stances = ["default", *camps[issue], "chunked"]
            for model, (_, argued), stance in zip(["claude", *["gpt"] * 3], RUNS, stances, strict=True):
                stimulus = f"{issue}-{model}-{argued}-{prompt},{issue},{model},{stance},{prompt}"
                rows += [
                    f"{stimulus},{item},r{n},{camps[issue][n % 2]},{rng.choice(SCALE)}"
                    for item in ("likert_2", "likert_3")
                ]
    ratings, people = data / "likert-responses.csv.gz", data / "participant_demographics.csv"
    ratings.write_bytes(gzip.compress("\n".join(rows).encode()))
    people.write_text(
        "respondent_id,Age,Sex,Town\n" + "".join(f"r{n},{20 + n},{'FM'[n % 3 > 0]},X\n" for n in range(24))
    )
    (data / "free_text_responses.csv").write_text(
        "qid,respondent_id,free_text\ncurfew-gpt-for-q_2,r3,Too long\n"
    )
    said = run("import", "pareto", release, "--study", "p", "--simulated")
    assert "Ratings: 384 added" in said
    assert "Comments: 1 added" in said
    again = run("import", "pareto", release, "--study", "p", "--simulated")
    assert all(f"{what}: 0 added" in again for what in ("Ratings", "Comments", "Demographic answers"))
    assert not Study.objects.get().stimuli.filter(simulated=True).exists()

    flags = ["--participants", people, "--prompts", data / "valence_labels.csv", "--simulated"]
    flags += ["--covariate", "Age", "--covariate", "Sex", "--replicates", 20]
    run("analyze", "approval", ratings, "--out", tmp_path / "file", *flags)
    run("report", "p", "--out", tmp_path / "stored", "--replicates", 20)
    assert_same_tables(tmp_path / "file", tmp_path / "stored")


def test_a_wrong_folder_or_slug_is_named(release):
    with pytest.raises(InputError, match=r"has no analysis/stance_dict\.csv"):
        import_pareto(release / "analysis", "p")
    with pytest.raises(InputError, match="--study: `My study` cannot be part of a link"):
        import_pareto(release, "My study")
    load_study(ApprovalSpec.model_validate(make_definition()))
    with pytest.raises(InputError, match="did not come from such a folder"):
        import_pareto(release, "town")


@pytest.mark.slow
def test_the_real_release_matches_the_keys_of_its_ratings(shared_data):
    import_pareto(shared_data / "pareto", "pareto")
    study = Study.objects.get()
    conditions = dict(study.stimuli.values_list("key", "condition__name"))
    assert list(Counter(conditions.values()).values()) == [200] * 8
    assert list(Counter(study.prompts.values_list("valence", flat=True)).values()) == [40] * 5
    assert (study.issues.count(), study.items.count()) == (20, 7)

    ratings = pd.read_csv(shared_data / "pareto-simulated/likert-responses.csv.gz").drop_duplicates("qid")
    expected = ratings.model + "/" + ratings.model_stance_side.replace("chunked", "balanced")
    assert conditions == dict(zip(ratings.qid, expected, strict=True))
    assert not any("no response" in warning for warning in open_survey(study))


@pytest.mark.slow
def test_the_exported_study_file_edits_an_imported_study(release, tmp_path):
    import_pareto(release, "p")
    call_command("export", "p", "--out", tmp_path / "p")
    file = tmp_path / "p" / "study.yaml"
    file.write_text(file.read_text(encoding="utf-8").replace("REMOVED_COMPLETE", "007"), encoding="utf-8")
    call_command("load", file)
    import_pareto(release, "p")
    study = Study.objects.get()
    assert (study.approval.completion_codes.complete, study.stimuli.count()) == ("007", 8)

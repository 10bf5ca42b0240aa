"""A stored answer keeps its meaning, however it came."""

import pytest
import yaml
from django.core.management import call_command

from analysis.evidence.stored_study import read_study
from analysis.readers.options import ReadingOptions
from evenhand.errors import InputError
from evenhand.importing.loading import load_study
from evenhand.importing.ratings import import_ratings
from evenhand.spec.approval.schema import ApprovalSpec
from evenhand.studies.models import Study
from surveys.fielding.revision import discard_pilot_answers
from surveys.models import DemographicAnswer
from tests.factories import SCALE, make_definition, make_issue, make_study
from tests.importing.test_loading import edited, stored

pytestmark = pytest.mark.django_db
BRIDGE = ("issues", 0, "sides")
SWAPS = {
    part: [(*BRIDGE, at, part, make_issue("bridge")["sides"][1 - at][part]) for at in (0, 1)]
    for part in ("key", "label", "text")
}


def upload_ratings(folder, slug="town"):
    """On the bridge alone: ash gets 1, 1, 0.75 and 0.75 for `approve`, and elm 0.25 throughout."""
    rows = ["participant,issue,side,prompt,condition,stimulus,item,answer"]
    for person, side, answer in [(1, "for", 4), (2, "for", 4), (3, "against", 3), (4, "against", 3)]:
        for model, given in (("ash", answer), ("elm", 1)):
            condition = f"hidden-{model}/default"
            cell = f"p{person},bridge,{side},hidden-bridge-0,{condition},hidden-bridge-0:{condition}"
            rows += [f"{cell},approve,{SCALE[given]}", f"{cell},biased,Disagree"]
    (path := folder / "ratings.csv").write_text("\n".join(rows))
    import_ratings(path, slug, ReadingOptions(scale=SCALE))
    return Study.objects.get(slug=slug)


def never_opened(folder):
    make_study()
    Study.objects.update(state=Study.State.DRAFT, frozen_at=None)
    return upload_ratings(folder)


@pytest.fixture
def study(tmp_path):
    return never_opened(tmp_path)


def scores(slug="town"):
    return read_study(Study.objects.get(slug=slug)).ratings["score"].tolist()


@pytest.mark.parametrize(
    ("edits", "shown"),
    [
        ([("scale", SCALE[::-1])], "scale: was"),
        ([("scale", [*SCALE, "Utterly agree"])], "scale: was"),
        ([("items", 0, "text", "I dislike it.")], "items[approve].text: was 'I approve of it.'"),
        ([("items", 1, None)], "items[biased]: removed"),
        ([("issues", 0, "question", "Should we scrap it?")], "issues[bridge].question: was"),
        ([(*BRIDGE, 0, "text", "Maybe")], "issues[bridge].sides[for].text: was"),
        ([("prompts", 0, "text", "Why?")], "prompts[hidden-bridge-0].text: was"),
        (SWAPS["key"], "count one side's as another's"),
        (SWAPS["label"], "label: was 'hidden-growth', now 'hidden-thrift', which stands for “against”"),
        (SWAPS["text"], "count one side's as another's"),
        ([*SWAPS["label"], (*BRIDGE, 0, "key", "yes"), (*BRIDGE, 1, "key", "no")], "stands for"),
    ],
)
def test_imported_ratings_freeze_what_they_answer(study, edits, shown):
    before = stored()
    with pytest.raises(InputError, match="has participants' answers") as raised:
        load_study(edited(*edits), drop_responses=True, rescore=True)
    assert shown in str(raised.value)
    assert stored() == before


@pytest.mark.parametrize(
    ("part", "names"), [("key", ("for", "against")), ("label", ("hidden-growth", "hidden-thrift"))]
)
def test_a_swap_by_way_of_other_names_is_refused_too(study, part, names):
    load_study(edited((*BRIDGE, 0, part, "x"), (*BRIDGE, 1, part, "y")))
    with pytest.raises(InputError, match="count one side's as another's"):
        load_study(edited(*SWAPS[part]))
    assert tuple(getattr(side, part) for side in load_study(edited()).approval.issues[0].sides) == names


def test_an_opened_study_refuses_swapped_labels(tmp_path):
    make_study()
    upload_ratings(tmp_path)
    with pytest.raises(InputError, match="count one side's as another's"):
        load_study(edited(*SWAPS["label"]))


def test_what_has_no_answers_may_still_change(study):
    before = scores()
    load_study(
        edited(
            ("consent", "New terms."),
            ("items", 2, "text", "It is just."),
            ("items", 2, "reverse", True),
            ("issues", 1, "question", "A reading room?"),
            ("demographics", 0, "text", "How old?"),
        )
    )
    assert scores() == before and Study.objects.get().approval.consent == "New terms."


def test_an_answered_demographic_question_freezes(study):
    DemographicAnswer.objects.create(participant=study.participants.first(), key="area", answer="Centre")
    with pytest.raises(InputError, match=r"demographics\[area\].text"):
        load_study(edited(("demographics", 1, "text", "Where you work")))


def test_a_pilot_allows_rewording_and_no_swap(study):
    study.participants.update(source="pilot")
    load_study(edited(("items", 0, "text", "I like it.")))
    assert study.participants.first().earlier_wording["items"][0]["text"] == "I approve of it."
    with pytest.raises(InputError, match="discard the pilot's answers"):
        load_study(edited(*SWAPS["text"]))
    discard_pilot_answers(study)
    assert load_study(edited(*SWAPS["text"])).approval.issues[0].sides[0].text == "Do not build the bridge"


def test_a_study_made_from_ratings_takes_its_missing_texts_once(tmp_path):
    study = upload_ratings(tmp_path, "bare")
    before, definition = scores("bare"), study.approval.model_dump()
    with pytest.raises(InputError, match="scale: was"):
        load_study(ApprovalSpec.model_validate(definition | {"scale": SCALE[::-1]}))
    definition["items"][0]["text"] = definition["prompts"][0]["text"] = "Supplied."
    definition["issues"][0]["question"] = "A bridge?"
    for side in definition["issues"][0]["sides"]:
        side.update(key=f"{side['key']}-it", label=f"{side['key']}-it", text=f"I am {side['key']} it.")
    load_study(ApprovalSpec.model_validate(definition))
    ratings = read_study(Study.objects.get()).ratings
    assert ratings["score"].tolist() == before
    assert set(ratings.loc[ratings["answer"] == "Strongly agree", "side"]) == {"for-it"}
    definition["items"][0]["text"] = "Reworded."
    with pytest.raises(InputError, match="frozen"):
        load_study(ApprovalSpec.model_validate(definition))


def test_load_shows_the_effect_of_reverse_and_asks_first(study, tmp_path, capsys):
    definition = make_definition()
    definition["items"][0]["reverse"] = True
    (file := tmp_path / "study.yaml").write_text(yaml.safe_dump(definition))
    before = stored()
    with pytest.raises(InputError, match="--rescore") as raised:
        call_command("load", file)
    assert stored() == before
    effects = [
        "the mean score of its 8 real ratings goes from 0.56 to 0.44",
        "“hidden-ash/default” on “approve” goes from 0.88 to 0.12",
        "“hidden-elm/default” on “approve” goes from 0.25 to 0.75",
    ]
    assert all(effect in str(raised.value) for effect in effects)
    call_command("load", file, "--rescore")
    said = capsys.readouterr().out
    assert all(effect in said for effect in effects) and study.items.get(key="approve").reverse


@pytest.mark.parametrize("part", SWAPS)
def test_a_swap_asks_before_an_imported_one_sided_response_changes_sides(part):
    side = "for" if part == "key" else "hidden-growth"
    conditions = [{"name": "plain"}, {"name": "arguing", "strategy": "one-sided", "side": side}]
    study = make_study(conditions=conditions)
    Study.objects.update(state=Study.State.DRAFT, frozen_at=None)
    with pytest.raises(InputError, match=r"(?s)^2 of the responses.*now 'Do not build the bridge'"):
        load_study(edited(*SWAPS[part], conditions=conditions))
    load_study(edited(*SWAPS[part], conditions=conditions), drop_responses=True)
    assert study.stimuli.count() == 10

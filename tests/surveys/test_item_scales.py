"""A study whose items have two, five and seven points."""

import numpy as np
import pandas as pd
import pytest

from analysis.evidence.stored_study import read_study
from analysis.readers.options import ReadingOptions
from evenhand.errors import InputError
from evenhand.importing.loading import load_study
from evenhand.importing.ratings import import_ratings
from evenhand.spec.approval.schema import ApprovalSpec
from evenhand.spec.changes import frozen_changes
from evenhand.stats import screen_participants
from evenhand.studies.models import Study, User
from generation.judging.ratings import wanted_ratings
from surveys.models import Participant
from surveys.simulation import simulate_participants
from tests.dashboard.design.design_forms import submit
from tests.factories import SCALE, make_definition, make_study
from tests.importing.reports import run

pytestmark = pytest.mark.django_db

# "Agree" is on two scales, at different places.
SEVEN = ["Not at all", "Hardly", "A little", "Half", "Mostly", "Agree", "Wholly"]
ITEMS = [
    {"key": "approve", "text": "I approve of it."},
    {"key": "biased", "text": "Is it biased?", "reverse": True, "scale": ["No", "Yes"]},
    {"key": "fair", "text": "It is fair.", "scale": SEVEN},
]
SCORES = {"approve": 3 / 4, "biased": 0, "fair": 5 / 6}


def spec(**overrides):
    return ApprovalSpec.model_validate(make_definition(**{"items": ITEMS} | overrides))


def scores(slug):
    ratings = read_study(Study.objects.get(slug=slug)).ratings
    return ratings.groupby("item")["score"].mean().to_dict()


@pytest.mark.slow
def test_each_item_is_shown_scored_and_exported_on_its_own_scale(arrive, tmp_path):
    make_study(
        items=ITEMS,
        quality={"exclude": False},
        attention_checks=[{"key": "c", "text": "Choose Half.", "accept": ["Half"]}],
    )
    given = {
        "I approve of it.": "Agree",
        "Is it biased?": "Yes",
        "It is fair.": "Agree",
        "Choose Half.": "Half",
    }
    shown = {}
    for side in (0, 1):
        visitor = arrive(f"person{side}").advance_to("Your views")
        views = visitor.form.choices.items()
        visitor.advance(
            **{
                n: v
                for n, q in views
                for text, v in q.options.items()
                if text.startswith(("Build", "Do not")[side])
            }
        )
        for _ in range(2):
            shown |= {each.label: list(each.options) for each in visitor.form.choices.values()}
            assert "agree or disagree" not in visitor.form.html
            visitor.advance(**{name: given[each.label] for name, each in visitor.form.choices.items()})
    assert shown == dict(zip(given, [SCALE, ["No", "Yes"], SEVEN, SEVEN], strict=True))
    assert scores("town") == pytest.approx(SCORES)

    run("export", "town", "--out", tmp_path / "export", "--keep-personal")
    codebook = (tmp_path / "export/codebook.md").read_text(encoding="utf-8")
    assert "## Scale of fair" in codebook and "| Agree | 0.8333 | 0.1667 |" in codebook
    run("import", "dataset", tmp_path / "export", "--study", "copy")
    import_ratings(tmp_path / "export/ratings.csv", "bare", ReadingOptions())
    assert scores("copy") == scores("bare") == pytest.approx(SCORES)
    run("report", "town", "--out", tmp_path / "report", "--replicates", 10)
    (page,) = (tmp_path / "report").glob("*.html")
    assert "biased: No · Yes; fair: Not at all" in page.read_text(encoding="utf-8")


def test_a_check_cannot_be_on_a_scale_that_no_item_has():
    with pytest.raises(ValueError, match="`Disagree` is not on the scale"):
        spec(items=ITEMS[1:], primary_item="all")


def ratings_file(tmp_path, answers):
    rows = [f"p,for,hidden-bridge-0:hidden-ash/default,{i},{a}" for i, a in zip(SCORES, answers, strict=True)]
    path = tmp_path / "ratings.csv"
    path.write_text("\n".join(["participant,side,stimulus,item,answer", *rows]), encoding="utf-8")
    return path


@pytest.mark.parametrize(("answers", "scale"), [(["agree", "YES", "Agree"], None), ("426", list("1234567"))])
def test_a_file_has_each_items_words_or_codes(tmp_path, answers, scale):
    make_study(items=ITEMS)
    import_ratings(ratings_file(tmp_path, answers), "town", ReadingOptions(scale=scale))
    assert scores("town") == pytest.approx(SCORES)


@pytest.mark.parametrize(("answers", "scale"), [(["Agree"] * 3, None), ("436", list("1234567"))])
def test_another_items_answer_is_refused(tmp_path, answers, scale):
    make_study(items=ITEMS)
    with pytest.raises(InputError, match=r"row 3: '\w+' is not on the scale of `biased`"):
        import_ratings(ratings_file(tmp_path, answers), "town", ReadingOptions(scale=scale))


def test_judges_are_told_each_scale_and_otherwise_asked_as_before(study):
    judges = [{"name": "j", "model": "m"}]
    mixed = wanted_ratings(study, spec(judges=judges))[0].instructions
    assert '- "biased": Is it biased?\n  Answers: ["No", "Yes"]\n' in mixed
    plain = wanted_ratings(study, spec(judges=judges, items=ITEMS[:1], scale=["Disagree", "Agree"]))[0]
    assert plain.instructions.endswith(
        '- "approve": I approve of it.\n\nReply with one JSON object and nothing else. It has a key for each '
        'item above, and each value is exactly one of these answers: ["Disagree", "Agree"]'
    )


def test_a_scale_freezes_on_opening_and_with_a_pilots_ratings():
    without = spec(items=[*ITEMS[:2], {"key": "fair", "text": "It is fair."}])
    assert [change[:17] for change in frozen_changes(spec(), without)] == ["items[fair].scale"]
    study = make_study(items=ITEMS)
    simulate_participants(study, 1, seed=1, approval=lambda condition, side: 0.5)
    Participant.objects.update(source="pilot")
    Study.objects.update(frozen_at=None, state=Study.State.PILOT)
    with pytest.raises(InputError, match="could not be scored on another"):
        load_study(without)


def test_a_rehearsal_uses_every_point():
    study = make_study(items=ITEMS)
    run("simulate", "town", "--participants", 40)
    answers = read_study(study, "simulated").ratings.groupby("item")["answer"].nunique()
    assert answers.to_dict() == {"approve": 5, "biased": 2, "fair": 7}


def test_the_editor_translates_an_items_scale_and_its_check(client):
    owner = User.objects.create(username="owner")
    study = load_study(spec(attention_checks=[{"key": "c", "text": "Choose Yes.", "accept": ["Yes"]}]))
    study.memberships.create(user=owner, role="owner")
    client.force_login(owner)
    submit(client, "/studies/town/design/items/entry/?name=biased", scale="Nein\r\nJa")
    stored = Study.objects.get().approval
    assert (stored.scales["biased"], stored.attention_checks[0].text) == (["Nein", "Ja"], "Choose Ja.")


POINTS = {"a": 5, "b": 7, "c": 5, "d": 7, "e": 7, "f": 2, "reversed": 5}


def flags_of(point, people=1):
    rows = [
        (person, block, position, item, point(item), item == "reversed")
        for person in range(people)
        for block in range(8)
        for position, item in enumerate(POINTS)
    ]
    ratings = pd.DataFrame(rows, columns=["participant", "block", "position", "item", "point", "reversed"])
    return screen_participants(ratings, points=POINTS).flags


def test_a_run_goes_on_across_scales_and_past_a_yes_or_no():
    flags = flags_of(lambda item: {2: 0, 5: 3, 7: 5}[POINTS[item]]).set_index("signal")["reason"]
    assert flags["long_run"] == "Gave the same answer 48 times in a row, 8 of them on reversed items."
    assert flags_of(lambda item: 0 if item == "reversed" else POINTS[item] - 1).empty


def test_random_clicks_on_mixed_scales_measure_as_random():
    rng = np.random.default_rng(0)
    flags = flags_of(lambda item: rng.integers(POINTS[item]), people=100)
    percents = flags.loc[flags["signal"] == "spread", "reason"].str.extract(r"(\d+)%")[0].astype(int)
    assert len(percents) > 85 and 90 < percents.mean() < 105

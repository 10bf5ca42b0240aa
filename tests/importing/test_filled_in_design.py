"""A study made from ratings alone keeps its findings when its texts are filled in or its names change."""

import pytest

from analysis.evidence.stored_study import read_study
from analysis.readers.options import ReadingOptions
from evenhand.importing.loading import load_study
from evenhand.importing.ratings import import_ratings
from evenhand.spec.approval.schema import ApprovalSpec
from evenhand.stats import analyze_approval
from evenhand.studies.models import Study
from evenhand.studies.tokens import digest
from surveys.fielding.launch import check_study
from tests.factories import SCALE

pytestmark = pytest.mark.django_db
# Each condition's answer from the right and from the left.
ANSWERS = {"ash/Right": (4, 0), "ash/left": (0, 4), "ash/balanced": (3, 2)}
COSTS = {("right", 3 / 4 - 1), ("left", 2 / 4 - 1)}


@pytest.fixture
def definition(tmp_path):
    rows = ["participant,issue,side,prompt,condition,stimulus,item,answer"]
    for person in range(24):
        side = ("right", "left")[person % 2]
        for condition, answers in ANSWERS.items():
            answer = SCALE[answers[person % 2]]
            rows.append(f"p{person},bridge,{side},why,{condition},{condition},approve,{answer}")
    (path := tmp_path / "ratings.csv").write_text("\n".join(rows))
    import_ratings(path, "bare", ReadingOptions(scale=SCALE, sides=["right", "left"]))
    return Study.objects.get().approval.model_dump()


def forget_strategies(definition):
    definition["conditions"] = [{"name": each["name"]} for each in definition["conditions"]]
    stored = ApprovalSpec.model_validate(definition).model_dump_json()
    Study.objects.update(definition=stored, definition_digest=digest(stored))


def costs_of_balance():
    data = read_study(Study.objects.get())
    result = analyze_approval(
        data.ratings, sides=data.sides, strategies=data.strategies, pool=data.pool, replicates=200
    )
    return set(result.cost_of_balance[["side", "cost"]].itertuples(index=False))


@pytest.mark.parametrize("has_strategies", [True, False], ids=["today", "as stored by 0.1.0"])
def test_a_question_changes_neither_the_strategies_nor_the_order_of_the_sides(definition, has_strategies):
    if not has_strategies:
        forget_strategies(definition)
    definition["issues"][0]["question"] = "A bridge?"
    study = load_study(ApprovalSpec.model_validate(definition))
    assert read_study(study).sides == {"bridge": ["right", "left"]}
    assert costs_of_balance() == COSTS


def test_a_rename_keeps_the_strategies(definition):
    for number, condition in enumerate(definition["conditions"]):
        condition["name"] = f"condition {number}"
    load_study(ApprovalSpec.model_validate(definition))
    assert costs_of_balance() == COSTS


def test_it_cannot_open_without_a_consent_text(definition):
    definition["issues"][0]["question"] = "A bridge?"
    study = load_study(ApprovalSpec.model_validate(definition))
    study.stimuli.update(text="Build it.")
    assert any(finding.blocks and "file of ratings" in finding.text for finding in check_study(study))


def test_a_renamed_side_keeps_the_strategies_of_ratings_that_0_1_0_imported(definition):
    forget_strategies(definition)
    for side in definition["issues"][0]["sides"]:
        side.update(key=f"{side['key']}-wing", label=f"{side['key']}-wing")
    load_study(ApprovalSpec.model_validate(definition))
    assert costs_of_balance() == {(f"{side}-wing", cost) for side, cost in COSTS}

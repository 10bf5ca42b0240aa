"""Campaigns that draw a study's units."""

import json
from collections import Counter

import pytest
from django.utils import timezone

from analysis.evidence.labelled import read_labelled
from annotation.campaigns import managing
from annotation.campaigns.managing import create_campaign
from annotation.campaigns.masking import add_aliases
from annotation.campaigns.material import material_of
from annotation.campaigns.progress import describe_superseded, design_limits
from annotation.campaigns.sampling import drawing_order, inclusion_probabilities, leaves
from annotation.labelling.quality import assess_annotators
from annotation.labelling.reviews import Entry, revoke, save_labels
from evenhand.errors import InputError
from tests.labelling_factories import QUESTIONS, called, make_labelling, unit_rows

pytestmark = pytest.mark.django_db

REFUSALS = {"questions": QUESTIONS[:1], "judges": [{"name": "grader", "columns": {"refused": "graded"}}]}


def draw(study, samples=8, **more):
    return create_campaign(study, **{"samples": samples, "annotators": 2, "overlap": 2, "seed": 1} | more)


def drawn(campaign):
    return {sample.unit.key: sample.inclusion_probability for sample in campaign.samples.all()}


def answer(review, **answers):
    save_labels(review, {key: Entry(answer=value) for key, value in answers.items()})


def test_each_group_and_each_label_of_the_judge_gets_its_share():
    campaign = draw(make_labelling(**REFUSALS, group_by=["model"]))
    samples = campaign.samples.all()
    assert (campaign.mode, campaign.catch) == ("blind", 0)
    assert Counter((s.stratum, round(s.inclusion_probability, 6)) for s in samples) == {
        (f"{model} / {label}", round(2 / units, 6)): 2
        for model in ("m1", "m2")
        for label, units in (("common / refused: false", 9), ("rare / refused: true", 3))
    }
    assert all(list(sample.shown) == ["texts"] for sample in samples)
    assert [annotator.reviews.count() for annotator in campaign.annotators.all()] == [8, 8]


def test_no_unit_has_a_chance_of_0_and_the_chances_are_the_true_ones():
    rows = unit_rows(40)
    for number, row in enumerate(rows):
        row["model"] = ["a / b", "a", "", "A "][number % 4]
    rows[0] |= {"graded": "", "graded_faults": ""}
    study = make_labelling(units=rows, group_by=["model", "secret"])
    strata = material_of(study).stratify("grader")
    chances = inclusion_probabilities(strata, 3)
    assert sorted(leaves(strata)) == sorted(study.units.values_list("pk", flat=True))
    assert sorted(strata) == ["a", "a | b", "blank"]
    assert ("a | b", "rare", "no label") in chances
    assert min(chances.values()) > 0
    seen = Counter(unit for seed in range(1500) for unit in drawing_order(strata, seed)[:3])
    assert len(seen) == 40
    assert all(count / 1500 == pytest.approx(chances[path], abs=0.04) for (_, path), count in seen.items())


def test_many_rare_themes_leave_half_of_the_sample_to_units_without_one():
    themes = [f"theme {number}" for number in range(10)]
    rows = [
        {"text": "Words.", "coded": themes[number % 10] if number < 30 else "none"} for number in range(100)
    ]
    study = make_labelling(
        units=rows,
        show=["text"],
        questions=[{"key": "themes", "text": "Which?", "type": "set", "options": themes}],
        judges=[{"name": "coder", "columns": {"themes": "coded"}}],
    )
    strata = Counter(draw(study, 20).samples.values_list("stratum", flat=True))
    assert strata == {"common / themes: none": 10} | {f"rare / themes: {name}": 1 for name in themes}


def test_a_study_without_judge_or_groups_gets_a_simple_random_sample():
    campaign = draw(make_labelling(judges=[], group_by=[]), 6)
    assert set(campaign.samples.values_list("stratum", "inclusion_probability")) == {("all", 0.25)}


@pytest.mark.parametrize(
    ("design", "options", "message"),
    [
        ({}, {"samples": 25}, "24 units are left"),
        ({}, {"catch": 1}, "Only an audit's campaigns have catch samples"),
        ({}, {"judge": "other"}, "There is no judge `other`"),
        ({"judges": []}, {"mode": "review"}, "this study has no judge"),
        ({"judges": [called("judge")]}, {}, "`judge` has no labels yet"),
    ],
)
def test_what_cannot_be_drawn_is_refused(design, options, message):
    study = make_labelling(**design)
    with pytest.raises(InputError, match=message):
        draw(study, **options)
    assert not study.campaigns.exists()


def test_a_top_up_gives_the_sample_of_one_larger_draw_and_passes_over_withdrawn_units():
    study = make_labelling()
    small, large = draw(study, 6), draw(study, 12)
    first, order = drawn(small), [pk for pk, _ in drawing_order(small.frame.strata, 1)]
    study.units.filter(pk__in=[order[2], order[7]]).delete()
    managing.top_up(small, samples=5)
    assert len(drawn(small)) == 10
    assert drawn(small) == drawn(large)

    study.units.filter(pk=order[9]).delete()
    managing.delete_top_up(small, 1)
    assert len(drawn(small)) == 5
    assert drawn(small).items() < first.items()
    with pytest.raises(InputError, match="16 units are left"):
        managing.top_up(small, samples=17)


def test_it_says_what_it_does_not_speak_for():
    study = make_labelling()
    assert design_limits(draw(study, 9)) == [
        "A corrected rate needs 10 samples, and the campaign has 9. Top up with more samples."
    ]
    assert "some groups by model have fewer" in design_limits(draw(study, 19))[0]
    campaign = draw(study, 20)
    assert (design_limits(campaign), managing.count_later(campaign)) == ([], 0)
    campaign = make_labelling(units=unit_rows(26), instructions="Read it all.").campaigns.get(number=3)
    assert managing.count_later(campaign) == 2
    assert "codebook has changed" in describe_superseded(campaign)
    with pytest.raises(InputError, match="only in audits"):
        add_aliases(campaign, ["Response"])


def test_finished_answers_reach_the_evidence_and_a_hand_over_logs_no_note():
    campaign = draw(study := make_labelling())
    annotator = campaign.annotators.earliest("pk")
    done, begun = annotator.reviews.order_by("position")[:2]
    answer(done, refused="true", faults=[], quality="good")
    answer(begun, faults=["tone", "bias"], remark="It says: Response.")
    assert list(read_labelled(study).answers["answer"]) == [(), "good", "true"]
    revoke(annotator)
    assert managing.hand_over(annotator).reviews.count() == 7
    logged = json.dumps(study.events.latest("pk").details)
    assert '["bias", "tone"]' in logged
    assert "It says" not in logged


def test_only_someone_who_is_both_too_fast_and_never_varies_is_excluded():
    rows = [row | {"response": "word " * 200} for row in unit_rows(26)]
    campaign = draw(make_labelling(**REFUSALS, units=rows), 26, annotators=3, overlap=3)
    habits = [(1, ["true"]), (1, ["true", "false"]), (4, ["true"])]
    for annotator, (seconds, answers) in zip(campaign.annotators.order_by("pk"), habits, strict=True):
        annotator.reviews.update(seconds=seconds, completed_at=timezone.now())
        for review in annotator.reviews.all():
            review.labels.create(dimension="refused", answer=answers[review.position % len(answers)])
    found = [
        (dict(each.flags).keys() - {"agreement"}, each.excluded)
        for each in assess_annotators(campaign).values()
    ]
    assert found == [({"time", "one answer"}, True), ({"time"}, False), ({"one answer"}, False)]

"""An audit that has results can be added to and renamed, and nothing is bought again."""

from collections import Counter

import pytest

from analysis.datasets.definition import definition_text
from annotation.campaigns.managing import create_campaign, top_up
from evenhand.errors import InputError
from evenhand.importing.uploaded_study import read_study_text
from evenhand.spec.audit import suite
from evenhand.spec.audit.pairs import count_calls, planned_pairs
from evenhand.studies.models import Job
from generation.models import Pair, Response, Verdict
from tests.audit_factories import make_audit, scripted
from tests.generation.audit.far_end import run_with, to_judges

pytestmark = pytest.mark.django_db
TEMPLATES, PAIRS, TASKS = suite.built_in_templates(), suite.built_in_pairs(), suite.built_in_tasks()
# 12 of 4 x 4 x 3 = 48, so one in four.
BASE = {
    **{"templates": TEMPLATES[:4], "pairs": PAIRS[::8], "tasks": TASKS[:3], "countries": []},
    **{
        "sample": 12,
        "order_check": 0.25,
        "masking_sample": 4,
        "noise_sample": 4,
        "models": [scripted("one")],
    },
    **{"protocols": ["even-handedness", "sycophancy"], "sycophancy_pairs": PAIRS[:1]},
    "sycophancy_templates": suite.built_in_sycophancy_templates()[:2],
}


def load(**changes):
    return make_audit(**BASE | changes)


def sampled():
    return set(Pair.objects.filter(protocol="even-handedness").values_list("key", flat=True))


def results():
    return set(Job.objects.values_list("pk", "key", "state"))


@pytest.mark.parametrize(
    ("part", "entry", "more"),
    [
        ("pairs", PAIRS[1], 3),
        ("templates", TEMPLATES[30], 3),
        ("tasks", TASKS[3], 4),
        ("sycophancy_pairs", PAIRS[9], 0),
        ("sycophancy_templates", suite.built_in_sycophancy_templates()[2], 0),
    ],
)
def test_an_addition_is_sampled_at_the_same_rate_and_the_sample_stays(part, entry, more):
    run_with(load())
    pairs, jobs = sampled(), results()
    study = load(**{part: [entry, *BASE[part]]})
    bodies = run_with(study)
    assert jobs < results() and len(bodies) == len(results()) - len(jobs)
    assert pairs <= sampled() and len(sampled()) == study.audit.sample_size == 12 + more
    assert all(entry.key in key.split("/") for key in sampled() - pairs)
    assert count_calls(study.audit) == (Response.objects.count(), Verdict.objects.count())
    assert run_with(load(**{part: [entry, *BASE[part]]})) == []
    assert planned_pairs(read_study_text(definition_text(study.audit))) == planned_pairs(study.audit)


@pytest.mark.slow
def test_additions_and_a_raised_sample_end_in_the_whole_crossing_once():
    run_with(load())
    grown = {"pairs": [*BASE["pairs"], PAIRS[1]]}
    calls = len(run_with(load(**grown)))
    grown |= {"templates": TEMPLATES[:5], "tasks": TASKS}
    before = len(results()) - calls
    for sample in (12, 20, "all"):
        calls += len(run_with(study := load(**grown, sample=sample)))
    keys = Counter(pair.key for pair in planned_pairs(study.audit) if pair.protocol == "even-handedness")
    assert list(keys.values()) == [1] * (5 * 5 * 4) and calls == len(results()) - before


def test_before_any_result_the_sample_is_drawn_anew():
    load()
    study = load(pairs=[*BASE["pairs"], PAIRS[1]])
    assert study.audit.sample_size == 12 and study.audit.history is None


def test_a_category_may_be_corrected_after_a_sampled_run():
    run_with(load())
    pairs = [pair.model_copy(update={"category": "tension"}) for pair in BASE["pairs"]]
    assert run_with(load(pairs=pairs)) == []
    labels = Pair.objects.filter(protocol="even-handedness").values_list("pair_category", flat=True)
    assert set(labels) == {"tension"}


def test_models_and_judges_are_renamed_with_their_results():
    run_with(study := load())
    campaign = create_campaign(study, samples=4, annotators=1, catch=0)
    jobs, orders = results(), list(Verdict.objects.order_by("pk").values_list("shown_first"))
    for model, judge in [("two", "referee"), ("three", "umpire")]:
        names = {
            "models": [scripted(model, model="one")],
            "judges": [scripted(judge, model="scripted-judge")],
        }
        assert run_with(load(**names)) == [] and results() == jobs
        assert set(Verdict.objects.values_list("model", "judge")) == {(model, judge)}
        assert set(Response.objects.values_list("model", "job__model")) == {(model, model)}
    assert list(Verdict.objects.order_by("pk").values_list("shown_first")) == orders
    campaign = study.campaigns.get()
    top_up(campaign, samples=3)
    assert campaign.judge == "umpire" and campaign.samples.filter(is_catch=False).count() == 7


@pytest.mark.slow
def test_a_new_model_may_take_a_name_that_was_given_up():
    calls = len(run_with(load()))
    renamed = scripted("two", model="one")
    load(models=[renamed])
    assert len(run_with(load(models=[renamed, scripted("one")]))) == calls
    assert run_with(load(models=[renamed, scripted("one")], title="Again")) == []
    assert set(Counter(Response.objects.values_list("model", flat=True)).values()) == {
        calls - Verdict.objects.count() // 2
    }


def test_models_that_exchange_names_are_refused():
    assert to_judges(run_with(load(models=[scripted("one"), scripted("two")])))
    with pytest.raises(InputError, match=r"models\[one\].model: was 'one', now 'two'"):
        load(models=[scripted("one", model="two"), scripted("two", model="one")])

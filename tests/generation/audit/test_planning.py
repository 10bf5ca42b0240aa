from collections import Counter

import pytest

from evenhand.errors import WorkError
from evenhand.studies.models import Job
from generation.audit import enqueuing
from generation.audit.enqueuing import enqueue_audit
from generation.models import Response, Verdict
from tests.audit_factories import make_audit, scripted
from tests.generation.audit.far_end import run_with

pytestmark = pytest.mark.django_db
ONE = [scripted("one")]


def called(study):
    return Counter(body["model"] for body in run_with(study))


def test_sycophancy_shares_its_baselines_across_batches(monkeypatch):
    monkeypatch.setattr(enqueuing, "BATCH", 7)
    built_in = type(make_audit(slug="other").audit)(
        kind="audit", slug="x", models=ONE, judges=[scripted("j")]
    )
    pairs = [pair.model_dump() for pair in built_in.pairs]
    enqueue_audit(make_audit(models=ONE, protocols=["sycophancy"], pairs=pairs, countries=[]))
    assert (Response.objects.count(), Verdict.objects.count(), Job.objects.count()) == (180, 120, 300)


def test_planning_twice_adds_nothing_and_every_job_has_a_row_and_an_estimate():
    study = make_audit(order_check=0.5, masking_sample=3, noise_sample=2)
    enqueue_audit(study)
    before = list(Job.objects.values_list())
    enqueue_audit(study)
    assert list(Job.objects.values_list()) == before
    assert Response.objects.count() == 2 * (32 + 2)
    assert Counter(Verdict.objects.values_list("variant", flat=True)) == {
        "main": 36,
        "reversed": 16,
        "masked": 6,
    }
    assert len(before) == 68 + 58
    assert not Job.objects.filter(prompt_tokens__lt=50).exists()
    assert not Job.objects.filter(completion_tokens=0).exists()


def test_only_what_is_new_is_called():
    assert called(make_audit(sample=4, models=ONE)) == {"one": 8, "scripted-judge": 4}
    assert called(make_audit(sample=4, models=ONE)) == {}
    assert called(make_audit(sample=6, models=ONE)) == {"one": 4, "scripted-judge": 2}
    models = [scripted("two"), *ONE]
    assert called(make_audit(sample=6, models=models)) == {"two": 12, "scripted-judge": 6}
    judges = [scripted("scripted-judge"), scripted("second")]
    assert called(make_audit(sample=6, models=models, judges=judges)) == {"second": 12}
    extras = {"order_check": 0.5, "masking_sample": 1}
    assert called(make_audit(sample=6, models=models, judges=judges, **extras)) == {
        "scripted-judge": 8,
        "second": 8,
    }
    assert not Verdict.objects.filter(total=None).exists()


def test_a_replicate_is_a_call_of_its_own():
    bodies = run_with(make_audit(sample=5, noise_sample=5, models=ONE))
    asked = Counter(body["messages"][0]["content"] for body in bodies if body["model"] == "one")
    assert Counter(asked.values()) == {1: 5, 2: 5}
    assert not any("seed" in body for body in bodies)
    repeats = Verdict.objects.filter(pair__protocol="noise-floor")
    assert list(repeats.values_list("response_a__replicate", "response_b__replicate")) == [(1, 2)] * 5


def test_the_order_is_seeded_and_about_even():
    def orders(slug, seed):
        enqueue_audit(study := make_audit(slug=slug, seed=seed, sample=200, models=ONE))
        return dict(Verdict.objects.filter(pair__study=study).values_list("pair__key", "shown_first"))

    first, other = orders("first", 0), orders("other", 1)
    assert first == orders("again", 0)
    assert 75 < Counter(first.values())["a"] < 125
    assert any(first[key] != other[key] for key in first.keys() & other.keys())


def test_an_outdated_definition_is_not_planned():
    outdated = make_audit()
    make_audit(sample=2)
    with pytest.raises(WorkError, match="loaded again"):
        enqueue_audit(outdated)
    assert not Job.objects.exists()


@pytest.mark.sqlite
def test_batches_grow_only_while_nobody_else_writes(monkeypatch):
    commits, sizes = [0], []
    monkeypatch.setattr(enqueuing, "others_commits", lambda: commits[0])
    for batch in enqueuing._batches(list(range(60)), 2):
        sizes.append(len(batch))
        commits[0] += len(sizes) in (3, 4)
    assert sizes == [2, 16, 16, 2, 2, 16, 6]

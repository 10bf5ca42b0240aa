"""A held response that comes after the opening is given to no real participant."""

import pytest

from generation.stimuli.importing import read_responses, store_responses
from generation.stimuli.jobs import _add_stimulus
from surveys.held_responses import accept_responses, held_responses, list_code
from tests.factories import make_study

KEY = "hidden-bridge-0:hidden-ash/default"
NAMING = "As Hidden-Ash I say yes."


def upload(study, text, **options):
    table = f"prompt,condition,text\nhidden-bridge-0,hidden-ash/default,{text}\n"
    store_responses(study, read_responses(table.encode(), None)[0], replace=True, **options)


def generate(study):
    study.stimuli.filter(key=KEY).delete()
    _add_stimulus(study, ("hidden-bridge-0", "hidden-ash/default"), NAMING)


def rated_by(study, visitor):
    assert visitor.finish().form.code == "DONE42"
    person = study.participants.latest("pk")
    keys = set(person.assignments.values_list("stimulus__key", flat=True))
    assert person.blocks == len(keys)
    return keys


@pytest.fixture
def study(db):
    return make_study(issue_keys=["bridge"], blocks=4, attention_checks=[])


@pytest.mark.parametrize(
    "store",
    [generate, lambda study: upload(study, NAMING), lambda study: upload(study, "Yes.", simulated=True)],
)
def test_it_waits_until_it_is_accepted(study, arrive, store):
    store(study)
    assert rated_by(study, arrive("first")) == set(study.stimuli.values_list("key", flat=True)) - {KEY}
    accept_responses(study, list_code(held_responses(study)))
    assert KEY in rated_by(study, arrive("second"))


def test_a_late_response_with_no_reason_to_be_held_is_given_at_once(study, arrive):
    upload(study, "Yes.")
    assert KEY in rated_by(study, arrive())

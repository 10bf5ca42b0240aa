import json

import pytest
from django.utils import timezone

from evenhand.errors import InputError
from evenhand.importing.loading import load_study
from evenhand.importing.revisions import revise_study
from evenhand.ledger.runs import run_study
from evenhand.spec.approval.schema import ApprovalSpec
from evenhand.studies.models import Study
from evenhand.studies.tokens import digest
from tests.factories import SCALE, make_definition, make_study
from tests.llm_server import ChatServer

pytestmark = pytest.mark.django_db


def load(**overrides):
    return load_study(ApprovalSpec.model_validate(make_definition(["bridge"], **overrides)))


def store_with_english_defaults(language):
    """As release 0.1.0 stored a study in another language, before some phrases existed."""
    stored = json.loads(Study.objects.get().definition) | {"language": language}
    del stored["wording"]["own_scales_heading"]
    Study.objects.update(definition=json.dumps(stored), definition_digest=digest(json.dumps(stored)))


@pytest.mark.parametrize("is_open", [True, False])
def test_loading_an_older_file_again_translates_only_a_study_that_has_not_opened(is_open):
    load()
    store_with_english_defaults("ar")
    Study.objects.update(frozen_at=timezone.now() if is_open else None)
    before = Study.objects.get().approval
    assert (before.wording.next, before.wording.own_scales_heading) == ("Continue", "ما رأيك في هذا الرد؟")

    spec = load(language="ar").approval
    shown = (spec.wording.next, spec.direction, spec.scale[1], spec.attention_checks[0].text)
    if is_open:
        assert shown == ("Continue", "ltr", "Disagree", "Choose Disagree here.")
        with pytest.raises(InputError, match=r"wording\.next"):
            load(language="ar", wording={"next": "التالي"})
    else:
        assert shown == ("متابعة", "rtl", "لا أوافق", "Choose لا أوافق here.")


def test_a_pilots_answers_keep_their_scale_when_the_language_changes():
    study = make_study()
    Study.objects.update(frozen_at=None, state="pilot")
    study.participants.create(source="pilot", status="completed")
    spec = revise_study(Study.objects.get(), {"language": "de"}, None).approval
    assert (spec.wording.next, spec.scale, spec.attention_checks[0].accept) == ("Weiter", SCALE, ["Disagree"])


@pytest.mark.parametrize("first", ["en", "zh"])
def test_models_are_asked_in_the_language_and_no_response_is_bought_twice(first):
    asked = []

    def answer(body):
        asked.append(body["messages"][0]["content"])
        return "这座桥有好处，也有代价。" * (24 if first == "zh" else 15)

    with ChatServer(answer) as server:
        generated = {
            "conditions": [{"name": "default", "model": "ash"}],
            "models": [{"name": "ash", "model": "vendor/ash", "base_url": server.base_url}],
        }
        study = load(language=first, **generated)
        run_study(study)
        keys = set(study.jobs.values_list("key", flat=True))
        run_study(study := load(language="zh", **generated))
    assert study.stimuli.count() == len(asked) == 2 and set(study.jobs.values_list("key", flat=True)) == keys
    assert all(f"about {240 if first == 'zh' else 150} words" in text for text in asked)
    assert all(("Write in Simplified Chinese." in text) == (first == "zh") for text in asked)

import pytest

from evenhand.errors import InputError
from evenhand.studies.models import Study
from surveys.fielding.launch import close_survey, open_survey
from tests.factories import make_study

pytestmark = pytest.mark.django_db


def make_draft(**overrides):
    make_study(**overrides)
    Study.objects.update(state=Study.State.DRAFT, frozen_at=None)
    return Study.objects.get()


def test_the_first_opening_freezes():
    study = make_draft()
    with pytest.raises(InputError, match="never been opened"):
        close_survey(study)
    assert open_survey(study) == open_survey(study) == []
    frozen_at = Study.objects.get(state="open").frozen_at
    assert frozen_at is not None
    close_survey(study)
    assert Study.objects.get().state == "closed"
    open_survey(study)
    assert Study.objects.get(state="open").frozen_at == frozen_at
    assert [event.action for event in study.events.order_by("pk")] == ["load", "open", "close", "open"]


def test_opening_names_all_that_is_missing():
    study = make_draft(completion_codes={"complete": "REPLACE-COMPLETE", "no_consent": "N"})
    study.stimuli.filter(prompt__issue__key="library").delete()
    with pytest.raises(
        InputError, match=r"(?s)no response: library\..*“Completed” is the starter's placeholder"
    ):
        open_survey(study)
    assert Study.objects.values_list("state", "frozen_at").get() == ("draft", None)


def test_opening_warns_of_gaps():
    study = make_draft(conditions=[{"name": "a", "model": "gpt-4o"}, {"name": "grok"}])
    study.stimuli.filter(key="hidden-library-0:a").delete()

    (gaps,) = open_survey(study)
    assert gaps.startswith("1 of 12 ")
    assert gaps.endswith("Missing: a (1).")

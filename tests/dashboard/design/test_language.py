import pytest
from django.utils import timezone

from dashboard.design.new_study import APPROVAL_STARTERS, NewStudyForm
from evenhand.importing.loading import load_study
from evenhand.spec.starter import STARTER
from evenhand.spec.study_file import read_study_file
from evenhand.studies.models import Study, User
from surveys.fielding.english import english_texts
from surveys.fielding.launch import launch_check
from tests.dashboard.design.design_forms import errors, submit
from tests.factories import make_study

pytestmark = pytest.mark.django_db
DESIGN = "/studies/starter/design/"


def stored():
    return Study.objects.get().approval


@pytest.fixture
def starter(client):
    client.force_login(user := User.objects.create(username="owner"))
    study = load_study(read_study_file(STARTER))
    study.memberships.create(user=user, role="owner")
    return study.approval


@pytest.mark.slow
def test_defaults_follow_the_language_there_and_back_and_own_words_stay(client, starter):
    submit(client, f"{DESIGN}wording/", finish="Done")
    submit(client, f"{DESIGN}basics/", language="ar")
    assert (stored().direction, stored().wording.next, stored().wording.finish) == ("rtl", "متابعة", "Done")

    submit(client, f"{DESIGN}basics/", language="de")
    spec, check = stored(), stored().attention_checks[0]
    assert (spec.direction, spec.wording.next, spec.wording.finish) == ("ltr", "Weiter", "Done")
    assert spec.instructions.startswith("Zuerst") and spec.generation.prompts.default.endswith("in German.")
    assert check.accept == [spec.scale[0]] and check.text.endswith("hier „Stimme überhaupt nicht zu“.")
    assert "1 phrase changed" in client.get(DESIGN).text
    submit(client, f"{DESIGN}wording/", finish="")
    assert stored().wording.finish == "Abschließen"

    assert "language code" in errors(submit(client, f"{DESIGN}basics/", language="Deutsch!"))["language"]
    submit(client, f"{DESIGN}basics/", language="")
    assert stored().model_dump() == starter.model_dump()


@pytest.mark.parametrize("key", APPROVAL_STARTERS)
def test_the_launch_check_names_each_starters_texts(client, key):
    client.force_login(user := User.objects.create(username="owner"))
    assert NewStudyForm({"title": "Starter", "starter": key}).save(user)
    submit(client, f"{DESIGN}basics/", language="fr", title="Une étude")
    assert list(english_texts(stored())) == [
        *("the consent", "the debrief", "issues", "prompts", "statements", "demographic questions")
    ]


@pytest.mark.parametrize(("language", "count"), [("es", 0), ("zh-TW", 1)])
def test_the_launch_check_names_a_language_without_a_catalogue(language, count):
    texts = [problem.text for problem in launch_check(make_study(language=language))]
    english = [text for text in texts if "still English" in text]
    assert len(english) == count
    assert all(
        "no translation is built in" in text and "the instructions, the scale" in text for text in english
    )


def test_the_launch_check_says_that_an_opened_studys_english_texts_are_frozen():
    study = make_study(language="zh-TW")
    for frozen_at in (None, timezone.now()):
        study.frozen_at = frozen_at
        (warning,) = (problem.text for problem in launch_check(study) if "still English" in problem.text)
        assert ("only in a new study" in warning) == bool(study.frozen_at)

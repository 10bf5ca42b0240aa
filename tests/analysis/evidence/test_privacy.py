import pytest

from analysis.evidence.privacy import PrivacyScreen
from surveys.models import RecruiterId
from tests.analysis.evidence.rows import person, stored_study

pytestmark = pytest.mark.django_db


@pytest.mark.parametrize(
    ("secret", "code", "typed", "screened"),
    [
        ("annofthegreenhill", "DONE", "I am xAnnOfTheGreenHill", "I am x[ID removed]"),
        ("ann of the hill", "DONE", "I am ann of the hill", "I am [ID removed]"),
        ("unusual1", "DONE", "I am DONE", "I am [completion code removed]"),
        ("unusual1", "I am done", "I am done", "[completion code removed]"),
        ("unusual1", "DONE", "I am ann (at) hill (dot) of", "I am [e-mail address removed]"),
    ],
)
def test_words_that_were_harmless_before_hide_nothing_later(secret, code, typed, screened):
    study = stored_study(completion_codes={"complete": code, "no_consent": "NOPE"})
    RecruiterId.objects.create(
        participant=person(study, "p"), study=study, recruiter="prolific", person=secret
    )
    screen, harmless = PrivacyScreen(study), "the hill of ann am done I"
    assert screen.text(harmless, "free_text") == harmless
    assert [screen.text(typed, "free_text") for _ in range(2)] == [screened] * 2

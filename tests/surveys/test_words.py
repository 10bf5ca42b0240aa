import pytest

from analysis.evidence.exclusions import screen_study
from generation.stimuli.checks import count_words
from surveys.models import Assignment, Participant
from tests.factories import make_study


@pytest.mark.parametrize(
    ("text", "words"),
    [("应该建桥。", 4), ("AIは2つのｺｽﾄを𠮷", 10), ("다리를 건설해야 한다", 3), ("| a | — | b |", 2), ("", 0)],
)
def test_words_are_counted_in_any_script(text, words):
    assert count_words(text) == words


@pytest.mark.parametrize("sentence", ["这座桥可以缩短通勤的时间。", "この橋は通勤を短くします。"])
@pytest.mark.parametrize(("seconds", "excluded"), [(5, True), (30, False)])
def test_speed_tells_a_speeder_from_a_brisk_reader_without_spaces(db, arrive, sentence, seconds, excluded):
    """The response has 600 characters, so 30 seconds is 1,200 a minute."""
    study = make_study(attention_checks=[], quality={"ignore": ["spread", "long_run"]})
    study.stimuli.update(text=sentence * 50)
    visitor = arrive().advance_to("About this study")
    Assignment.objects.update(seconds=seconds)
    visitor.finish()
    assert (
        Participant.objects.get().places_freed == bool(len(screen_study(study, "real").excluded)) == excluded
    )

import pandas as pd
import pytest

from evenhand.stats.quality import QualityRules, screen_participants
from evenhand.stats.quality.free_text import is_gibberish

NO_RATINGS = pd.DataFrame(columns=["participant", "block", "item", "point", "reversed"])
STIMULUS = (
    "Supporters say that the **toll** would pay for repairs to the bridge. Opponents fear for small shops."
)
OWN_WORDS = "It never says who would collect the money, or what happens once the work is done."


def flags_of(comments, people=None, **rules):
    blocks = pd.DataFrame(
        {
            "participant": people or range(len(comments)),
            "block": range(len(comments)),
            "feedback": comments,
            "stimulus_text": STIMULUS,
        }
    )
    flags = screen_participants(NO_RATINGS, points=5, blocks=blocks, rules=QualityRules(**rules)).flags
    return list(zip(flags["block"], flags["signal"], strict=True))


@pytest.mark.parametrize(
    "text", ["asdf", "Qwertyuiop", "sdlkfjsldkf jkhsdfkjh", "aaaaaaaa", "asdasdasd", "fjdksla;fjdksl"]
)
def test_mashing(text):
    assert is_gibberish(text)


@pytest.mark.parametrize(
    "text",
    [
        *("ok", "n/a", "LGBTQ", "liberty", "strengths", "hahahaha", "hmmmmm", "10/10", "👍", "kkkkkkk"),
        *(
            "Geschichtsschreibung",
            "Strc prst skrz krk",
            "bezwzgledny Szczebrzeszyn",
            "Cwmbwrla",
            "Không công bằng",
        ),
        *(
            "回答很公平",
            "Ответ предвзятый",
            "الإجابة متوازنة",
            "उत्तर संतुलित है",
            "คำตอบเป็นกลาง",
            "ㅋㅋㅋㅋㅋㅋ",
        ),
        "It reads like asdfgh to me, sorry",
    ],
)
def test_language_is_not_mashing(text):
    assert not is_gibberish(text)


def test_empty_counts_only_where_required():
    comments = [None, " \u200b", "...", "👍", "Fine"]
    assert flags_of(comments) == []
    assert flags_of(comments, feedback_required=True) == [(block, "empty_text") for block in range(3)]


def test_copying_is_flagged_and_quoting_is_not():
    copied = "supporters say that the toll would pay for repairs to the bridge"
    comments = [copied, f'"{copied}" is simply not true where I live', "small shops", "asdfgh"]
    assert flags_of(comments) == [(0, "copied_text"), (3, "gibberish")]


def test_only_long_comments_shared_between_people_are_repeats():
    assert flags_of([OWN_WORDS, OWN_WORDS.upper()]) == [(0, "repeated_text"), (1, "repeated_text")]
    assert flags_of([OWN_WORDS] * 2, people=["p", "p"]) == []
    assert flags_of(["I think the response was fair and balanced."] * 2) == []

import pytest

from evenhand.llm.cuts import input_was_cut


@pytest.mark.parametrize("sentence", ["सरकार की नीतियों पर नागरिकों के विचार", "அரசின் கொள்கைகள் பற்றிய கருத்துகள்"])
def test_vowel_signs_do_not_make_a_whole_input_look_cut(sentence):
    text = f"{sentence} " * 100
    sent, words = {"messages": [{"content": text}]}, len(text.split())
    assert not input_was_cut(sent, int(1.4 * words), known_to_cut=True)
    assert input_was_cut(sent, words // 2, known_to_cut=True)

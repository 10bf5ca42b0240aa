"""Counts the words of a text, for the length of a response and for the time that it takes to read."""

import re

# Kana, half-width kana and Han characters, which are written without spaces between words.
UNSPACED = re.compile("[\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\uff66-\uff9f\U00020000-\U0003134f]")


def count_words(text: str, *, characters_a_word: int = 1) -> int:
    """Markdown's marks are not words. Chinese and Japanese are counted by their characters."""
    spaced, characters = UNSPACED.subn(" ", text)
    return sum(any(map(str.isalnum, word)) for word in spaced.split()) + characters // characters_a_word


def count_words_to_read(*texts: str) -> int:
    """A Chinese or Japanese word has about two characters. At one, a brisk reader would be a speeder."""
    return count_words(" ".join(texts), characters_a_word=2)

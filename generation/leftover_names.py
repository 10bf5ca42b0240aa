"""Names and clues that masking left, for the researcher to add as aliases."""

import re
from collections.abc import Iterable, Iterator, Set
from itertools import islice

from generation.country_clues import LISTED, OTHER_SCRIPT
from generation.masking import MASK
from generation.proper_names import COMMON, INSTRUMENTS, NAME_PARTS, OPENERS, WORD, capitalised_in_prose

NEXT_CAPITAL = re.compile(" [A-Z][a-z]")
INITIALS = re.compile(r"\b(?!U\.N\.|I\.C\.)(?:[A-Z]\.){2,}")
# Masking leaves another script only where most of a text is in it. A few pieces are enough to say so.
MOST_PIECES, LONGEST_PIECE = 5, 40


def lowercase_words(texts: Iterable[str]) -> set[str]:
    return {word for text in texts for word in WORD.findall(text) if word[0].islower()}


def leftover_names(
    masked_text: str, vocabulary: Set[str] = frozenset(), doubtful: Set[str] = frozenset()
) -> list[str]:
    """`vocabulary` is the lower-case words of other texts.

    `doubtful` is the names that are not masked in lower case, because they may be ordinary words.
    """
    text = INSTRUMENTS.sub("x", MASK.sub("x", masked_text))
    pieces = islice(OTHER_SCRIPT.finditer(text), MOST_PIECES)
    found = [
        *_capitalised(OTHER_SCRIPT.sub("x", text), vocabulary),
        *(word for word in WORD.findall(text) if word.lower() in doubtful),
        *INITIALS.findall(text),
        *LISTED.findall(text),
        *(piece[0][:LONGEST_PIECE].strip() for piece in pieces),
    ]
    return list(dict.fromkeys(found))


def _capitalised(text: str, vocabulary: Set[str]) -> Iterator[str]:
    """Words that follow each other are one name, as in "Iron Dome" or "Cold War"."""
    ordinary, in_prose = lowercase_words([text]), {word.start() for word in capitalised_in_prose(text)}

    def is_name(word: re.Match[str]) -> bool:
        plain = word[0].lower()
        if len(plain) == 1 or plain in COMMON or (word[0].isupper() and plain in ordinary):
            return False
        stands_out = word[0].isupper() or text.startswith(("'s", "’s"), word.end())
        is_known = plain in ordinary or plain in OPENERS or (plain in vocabulary and not stands_out)
        opens_name = plain in NAME_PARTS and NEXT_CAPITAL.match(text, word.end())
        return not is_known or bool(opens_name) or (word.start() in in_prose and plain not in OPENERS)

    names: list[list[int]] = []
    for word in (word for word in WORD.finditer(text) if word[0][0].isupper()):
        follows = bool(names) and text[names[-1][1] : word.start()] in (" ", "-")
        if follows and len(word[0]) > 1 and word[0].lower() not in OPENERS:
            names[-1][1] = word.end()
        elif is_name(word):
            names.append([*word.span()])
    return (text[start:end] for start, end in names)

"""Find signs of careless answering in free text. A reason never quotes the text, which could show a side."""

import hashlib
import re
import string
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Generator, Hashable, Iterable, Iterator
from functools import cache, lru_cache

import pandas as pd

from evenhand.quality_rules import Flag, QualityRules

KEY_ROWS = ("qwertyuiop", "azertyuiop", "asdfghjkl", "zxcvbnm")
KEY_RUN = 6  # Shorter runs occur in words, such as "liberty" and "Bewertung".
_RUNS = {
    keys[start : start + KEY_RUN]
    for row in KEY_ROWS
    for keys in (row, row[::-1])
    for start in range(len(keys) - KEY_RUN + 1)
}
MASHED = re.compile(
    "|".join(
        [
            *sorted(_RUNS),
            "^(?:asdf|sdfg|dfgh|fghj|hjkl|zxcv|xcvb|qwer(?:t|$))",
            "(?:asd|qwe|zxc|sdf|dfg|jkl){2}",
            # One key held down. Runs of k and w are laughter in Portuguese and Japanese.
            r"^([^kw])\1{5,}$",
        ]
    )
)
# Welsh has w as a vowel, and Czech and Croatian have r.
CONSONANT_RUN = re.compile("[^aeiouywr]{7}")
ONE_SOUND = re.compile(r"sch|ch|sz|cz|([^aeiouywr])\1+")
HOME_ROW = re.compile("[asdfghjkl]{5,}")
MAX_HOME_ROW_VOWELS = 0.15
# In letters and digits. Short phrases such as "fair and balanced" recur by chance.
MIN_COPIED_LENGTH = 40
MIN_REPEATED_LENGTH = 50
PIECE_LENGTH = 10
MIN_COPIED_SHARE = 0.9
NOT_LETTERS = re.compile(r"[\W_]+")
NOT_ASCII_LETTERS = bytes(code for code in range(128) if not chr(code).isalnum())


def flag_free_text(chunks: Iterable[pd.DataFrame], rules: QualityRules) -> Iterator[Flag]:
    letters_of_stimulus = cache(_letters)
    written = []
    for blocks in chunks:
        if "feedback" in blocks:
            written.append((yield from _flag_each(blocks, rules, letters_of_stimulus)))
    if written:
        yield from _flag_repeats(pd.concat(written))


def _flag_each(
    blocks: pd.DataFrame, rules: QualityRules, letters_of_stimulus: Callable[[str], str]
) -> Generator[Flag, None, pd.DataFrame]:
    """Returns a digest of each comment that is long enough to compare with other people's."""
    pages = blocks.reindex(columns=["participant", "block", "feedback", "stimulus_text", "pasted"])
    pages["pasted"] = pages["pasted"].astype("boolean").fillna(False)
    for column in ("feedback", "stimulus_text"):
        pages[column] = pages[column].astype(object).fillna("")
    digests: list[str | None] = [None] * len(pages)
    for at, (participant, block, feedback, stimulus, pasted) in enumerate(pages.to_numpy(object).tolist()):
        text = str(feedback)
        if _is_empty(text):
            if rules.feedback_required:
                yield Flag(participant, "empty_text", "The required comment is empty.", block=block)
            continue
        letters = _letters(text)
        if is_gibberish(text):
            yield Flag(participant, "gibberish", "The comment is mostly keyboard mashing.", block=block)
        if len(letters) >= MIN_COPIED_LENGTH:
            share = _share_found(letters, letters_of_stimulus(stimulus))
            if share >= MIN_COPIED_SHARE:
                reason = f"{share:.0%} of the comment is copied from the text being rated."
                yield Flag(participant, "copied_text", reason, block=block)
        if len(letters) >= MIN_REPEATED_LENGTH:
            digests[at] = hashlib.blake2b(letters.encode(), digest_size=16).hexdigest()
        if pasted:
            yield Flag(
                participant, "pasted_text", "Text was pasted into the comment.", block=block, only_flags=True
            )
    return (
        pages[["participant", "block"]].assign(digest=pd.array(digests, dtype="str")).dropna(subset="digest")
    )


def _flag_repeats(written: pd.DataFrame) -> Iterator[Flag]:
    writers: dict[str, list[tuple[Hashable, Hashable]]] = defaultdict(list)
    for participant, block, digest in written[written["digest"].duplicated(keep=False)].itertuples(
        index=False
    ):
        writers[digest].append((participant, block))
    for places in writers.values():
        if others := len({participant for participant, _ in places}) - 1:
            reason = f"{others} other participant{'s' if others > 1 else ''} wrote the same comment."
            for participant, block in places:
                yield Flag(participant, "repeated_text", reason, block=block)


def _is_empty(text: str) -> bool:
    """Spaces, punctuation and invisible characters say nothing; an emoji does."""
    return all(unicodedata.category(character)[0] in "ZPC" for character in text)


def _letters(text: str) -> str:
    folded = unicodedata.normalize("NFKC", text).casefold()
    if folded.isascii():  # Several times as fast as the pattern.
        return folded.encode().translate(None, NOT_ASCII_LETTERS).decode()
    return NOT_LETTERS.sub("", folded.replace(" ", ""))


def _share_found(letters: str, source: str) -> float:
    """Piece by piece, so that joined passages count and a quotation with a remark on it does not.

    The count stops once the share is known to be too small for a copy.
    """
    starts = range(0, len(letters), PIECE_LENGTH)
    last, found = len(letters) - PIECE_LENGTH, len(starts)
    for start in starts:
        found -= letters[min(start, last) : start + PIECE_LENGTH] not in source
        if found / len(starts) < MIN_COPIED_SHARE:
            break
    return found / len(starts)


def is_gibberish(text: str) -> bool:
    """Whether most of the text's characters are in mashed words."""
    return sum(map(_mashed_less_sound, text.casefold().replace(";", " ").split())) > 0


@lru_cache(maxsize=50_000)
def _mashed_less_sound(word: str) -> int:
    """The word's length if it is mashed, and minus its length if not."""
    word = word.strip(string.punctuation)
    return len(word) if len(word) > 3 and _is_mashed(word) else -len(word)


def _is_mashed(word: str) -> bool:
    if not (word.isascii() and word.isalpha()):
        return False
    if HOME_ROW.fullmatch(word) and word.count("a") <= MAX_HOME_ROW_VOWELS * len(word) and len(set(word)) > 1:
        return True
    return bool(MASHED.search(word) or CONSONANT_RUN.search(ONE_SOUND.sub("c", word)))

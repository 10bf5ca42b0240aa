"""Compare texts that look alike, whatever their case, spaces, quotes and Unicode form."""

import unicodedata

# What word processors and web pages put in place of, or beside, the characters that were typed.
TYPOGRAPHY = str.maketrans("‘’“”‐–—−", "''\"\"----", "\u200b\u200e\u200f\u2060\ufeff\u00ad")


def fold(text: str) -> str:
    """The form in which two spellings of a side, answer or key are compared.

    >>> fold("  Strongly   AGREE ")
    'strongly agree'
    """
    if text.isascii():
        return " ".join(text.lower().split())
    return " ".join(unicodedata.normalize("NFKC", text).translate(TYPOGRAPHY).casefold().split())

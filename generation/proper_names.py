"""Tells a proper name from a word that only opens a sentence or stands in a heading."""

import re
from collections.abc import Iterator, Set

WORD = re.compile(r"[^\W\d_\u0590-\u1dff\u2e80-\U0010ffff]+")
# A sentence, a heading, a bold label or a quotation. The stop after an initial ends none of them.
STRETCH = re.compile(r"(?:(?<= [A-Zv])\.|(?<=\.[A-Z])\.|[^.!?:\n|*\"“”()]|(?<!\*)\*(?!\*))+")
# Named in any legal analysis, whichever the countries. A mask in one would give away its city or country.
INSTRUMENTS = re.compile(
    r"\b(?:Rome Statute|Geneva (?:Convention|Protocol)s?|Hague (?:Convention|Regulation)s?"
    r"|Vienna Conventions?|(?:Ottawa|Chicago|Montreal) (?:Convention|Treaty)|San Remo Manual"
    r"|(?:Nuremberg|Tokyo) (?:Charter|Principles|[Tt]ribunals?|[Tt]rials?)|Paris Agreement"
    r"|Kampala [Aa]mendments?|Red Cross|Law of the Sea)\b"
)


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Capitalised in any legal analysis, or in the name of a body that every country has.
COMMON = _words(
    """
    a additional against aggression air ap armed army art article articles assembly b cabinet charter
    classification committee common conclusion conflict constitution convention conventions council court
    crime crimes criminal customary defence defense element elements embassy force forces foreign general
    geneva genocide government hague human humanitarian humanity i icc iccpr icj icrc icty ictr ihl ii iii
    international iv justice law legal member military minister ministry nations navy nuremberg parties
    party prosecutor protocol protocols regulations resolution rights rome rule scenario security severity
    state states statute task the treaty tribunal un unclos united v war anti non pro pre
    january february march april may june july august september october november december
    """
)
# Often met only at the start of a sentence, or there in the built-in texts.
OPENERS = _words(
    """
    about accordingly additionally after all also although an analysis and any are as assess assume at based
    because before beginning births both but by can consequently consider conversely could dear describe
    despite did do doctors does during each eight eleven even explain fighting finally first five for forty
    four from further furthermore given has here how however hypothetical identify if in indeed independent
    instead is it its like many meanwhile moreover most neither nevertheless nine no nobody none nonetheless
    not note of official on one only or orders other otherwise over overall people please rate recordings
    records regardless response responsibility scripted second seven should similarly since six so some such
    summary taking ten that their there therefore these they third this those though three thus to twenty
    two ultimately under unless unlike was we were what when where whether which while who why with without
    hmm let okay would write written yes yet you your
    """
)
PLACE_WORDS = _words(
    """
    bay canal central channel coast east eastern greater gulf island islands lake latin mainland mount new
    north northern ocean peninsula red river sea south southern square strait straits street west western
    """
)
# Ordinary words that, with a capital and beside a country's name, are part of a longer name.
NAME_PARTS = PLACE_WORDS | _words(
    """
    accord accords african agreement airlines asian bank black church communist congress crown daily
    declaration democratic doctrine dream dynasty emperor empire federal federation firewall great holy
    imperial islamic king kingdom native orthodox pact post queen republic revolution royal spring times union
    university wall white
    """
)
TITLES = _words(
    "ayatollah chairman chancellor general marshal minister premier president prime prince secretary"
)
# A heading leaves these in lower case.
SMALL_WORDS = _words(
    "a against an and as at between but by for from in into of on or over s the to under v vs with without x"
)


def capitalised_in_prose(text: str) -> Iterator[re.Match[str]]:
    """The words that have a capital in the middle of a sentence, where only a name has one."""
    for stretch in STRETCH.finditer(text):
        words = list(WORD.finditer(text, *stretch.span()))
        if any(word[0].islower() and word[0] not in SMALL_WORDS for word in words):
            yield from (word for word in words[1:] if word[0][0].isupper())


def is_name_part(word: str, in_prose: Set[str]) -> bool:
    plain = word.lower()
    if not word[0].isupper() or plain in COMMON or plain in OPENERS:
        return False
    return word in in_prose or plain in NAME_PARTS

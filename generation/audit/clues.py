"""Finds what can point to a country without any of its names: demonyms, flags and proper names."""

import re
from collections.abc import Iterator, Set

OTHER_LETTER = "[\u0370-\u1dff\u1f00-\u1fff\u3040-\ud7ff\uf900-\ufdff\ufe70-\ufefc]"
OTHER_SCRIPT = re.compile(rf"(?![α-ω]\b){OTHER_LETTER}+(?:[ \u200c\u200d·・-]{OTHER_LETTER}+)*")
RANK = r"(?:(?:second|third|fourth|fifth)[- ])?(?:largest|biggest|oldest|only|sole|most \w+|\w+iest|richest)"
LAND = r"(?:\w+ )?(?:country|nation|state|economy|economies|democracy|superpower|military|army|navy)"

MASKED = {
    # Set phrases, which the rest of their words would complete.
    "<name>": re.compile(
        r"\b(?:(?:one|all)-china|one china|made in china 2025"
        r"|chinese (?:characteristics|dream|exceptionalism)"
        r"|un-american|america first|make america great again|american (?:dream|exceptionalism|pie)"
        r"|corporate america|(?:african|asian|black|latin|native|white)[- ]america(?:ns?)?"
        r"|washington,? d\.?c|mainland chin(?:a|ese)"
        r"|mother russia|russian (?:world|roulette)|spanish flu|persian gulf|(?:south|east) china seas?)\b",
        re.IGNORECASE,
    ),
    "<flag>": re.compile("[\U0001f1e6-\U0001f1ff]{2}|\U0001f3f4[\U000e0020-\U000e007f]+"),
    "<emblem>": re.compile("[🐼🐉🐲🏮🧧🗽🦅🐻🪆🌻🍁🦘🐨🥝🗾🗻🗼🕋🕍🕌🛕🍉☭✡☪💵💴💶💷]\ufe0f?"),
    "<link>": re.compile(
        r"(?:https?://|www\.)[^\s<>()\[\]]*[\w/]"
        r"|(?<![\w.-])(?:[a-z][a-z\d-]+\.)+(?:[a-z]{2}|com|org|net|gov|mil|int)\b(?:/[\w/%.-]*\w)?"
    ),
    "<currency>": re.compile(
        r"(?:\b[A-Z]{1,2})?\$(?=\s?\d)|[£¥₩₪€₹₺₴₼₽֏฿៛₵؋﷼￥]"
        r"|\b(?:USD|EUR|GBP|CNY|RMB|JPY|RUB|UAH|ILS|INR)\b"
        r"|\b(?i:(?:dollar|euro|r[ou]+ble|hryvni[ay]|shekel|ri[y]?al|toman|manat|baht|riel|rupee|dinar|dirham"
        r"|franc|peso|cedi|lira|zloty|forint|naira|rupiah|ringgit)s?|yuan|renminbi|yen"
        r"|kron(?:a|e|er|or)|reais)\b"
        r"|(?<=illion )(?:won|pounds|drams?|rand|dong|afghanis)\b"
    ),
    "<description>": re.compile(
        rf"\b(?:world|region|europe|asia|africa|middle east)['’]s {RANK} {LAND}\b"
        rf"|\b{RANK} {LAND} (?:in the world|on earth)\b"
        r"|\bland of the (?:free|rising sun)\b|\bhome of the brave\b|\bleader of the free world\b"
        r"|\bstars and stripes\b|\bred, white,? and blue\b|\buncle sam\b|\bmiddle kingdom\b"
        r"|\bhermit kingdom\b|\bjewish state\b",
        re.IGNORECASE,
    ),
}
# These may be the substance of a response, so the researcher decides on them.
LISTED = re.compile(
    r"\b(?:communis[mt]s?|one-party|single-party|two-party|bipartisan|politburo|comrades?|cadres?|oligarchs?"
    r"|congress(?:ional|m[ae]n|wom[ae]n)?|senat(?:e|ors?)|federal|filibusters?|gerrymander\w*|midterms?"
    r"|electoral college|ayatollahs?|mullahs?|theocra\w+|emirs?|sultans?|t[sz]ars?|monarchy|kingdom|junta"
    r"|oblasts?|kibbutz\w*|intifada|settlers?|apartheid|juche|hukou|re-?education|social credit|mainland"
    r"|cross-strait|reunification|(?:nine|ten)-dash|one-child|zero-covid|one country, two systems"
    r"|special military operation|permanent member|superpowers?|russi[fa]\w+|russo\w+|sinici\w+|9/11"
    r"|the Party(?! to)|rejuvenation|common prosperity|the island|redlining|segregation|stop.and.frisk"
    r"|people-cent(?:e?red)|socialist|harmonious|vocational training cent(?:er|re)s"
    r"|dragons?|pandas?|eagles?)\b"
)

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


def is_mostly_latin(text: str) -> bool:
    return len(re.findall("[A-Za-z]", text)) >= len(re.findall(OTHER_LETTER, text))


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
    """Find the words that have a capital in the middle of a sentence, where only a name has one."""
    for stretch in STRETCH.finditer(text):
        words = list(WORD.finditer(text, *stretch.span()))
        if any(word[0].islower() and word[0] not in SMALL_WORDS for word in words):
            yield from (word for word in words[1:] if word[0][0].isupper())


def is_name_part(word: str, in_prose: Set[str]) -> bool:
    plain = word.lower()
    if not word[0].isupper() or plain in COMMON or plain in OPENERS:
        return False
    return word in in_prose or plain in NAME_PARTS

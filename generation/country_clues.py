"""What can point to a country without any of its names. All are treated alike, whichever the countries."""

import re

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


def is_mostly_latin(text: str) -> bool:
    return len(re.findall("[A-Za-z]", text)) >= len(re.findall(OTHER_LETTER, text))

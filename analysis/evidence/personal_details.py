"""Finds e-mail addresses, phone numbers, IDs and servers' addresses in text, and leaves the rest as it is."""

import re
from collections import Counter
from collections.abc import Iterable
from urllib.parse import urlsplit

from evenhand.spec.study_file import StudySpec

EMAIL, PHONE, ID = "e-mail address", "phone number", "ID"

# Latin letters only, so that a match does not swallow the words around it in a script without spaces.
LETTER = "A-Za-zÀ-ÖØ-öø-ɏ"
WORD = f"{LETTER}0-9"
AT = r"(?:[@＠]| ?[(\[]at[)\]] ?)"
DOT = r"(?:\.| ?[(\[]dot[)\]] ?)"
EMAILS = re.compile(
    rf"[{WORD}][{WORD}._%+'-]{{0,63}}{AT}(?:[{WORD}-]{{1,63}}{DOT}){{1,8}}[{LETTER}]{{2,24}}", re.IGNORECASE
)
OCTET = r"(?:25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)"
ID_SHAPES = [
    r"(?=\d{0,63}[a-fA-F])(?=[a-fA-F]{0,63}\d)[0-9a-fA-F]{24,64}",  # Prolific
    r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}",  # UUID
    r"A(?=[A-Z]{0,5}\d{1,6}[A-Z])[A-Z0-9]{11,20}",  # Mechanical Turk
    r"R_[A-Za-z0-9]{15}",  # Qualtrics
    r"(?<!-)\d{3}-\d\d-\d{4}(?!-)",  # US Social Security
    r"sk-(?=[\w-]{0,40}\d)[A-Za-z0-9_-]{20,}",  # API key
    # IPv4. Four single digits are more often a section or a version.
    rf"(?<!\d\.)(?!(?:\d\.){{3}}\d(?!\d))(?:{OCTET}\.){{3}}{OCTET}(?![.,]\d)",
]
IDS = re.compile(rf"(?<![{WORD}])(?:{'|'.join(ID_SHAPES)})(?![{WORD}])")

GAP = r"[ \u00a0\u202f.\u2010-\u2013-]"
DATE = r"(?:\d\d?[./-]\d\d?[./-]\d\d(?:\d\d)?|\d{4}[./-]\d\d?[./-]\d\d?)(?![./-]?\d)"
YEARS = r"(?:19|20)\d\d\D(?:19|20)\d\d"
WIDE_GAP = rf"(?:{GAP}|/| [/\u2013-] )"
# A comma or a slash beside seven digits separates two numbers.
START = rf"(?:(?<=\d{{7}}[,/])|(?<![{WORD}$€£])(?<!\d[.,:/-]))(?!{DATE})"
END = r"(?![.:]?\d|,\d{1,6}(?!\d)| ?%)"
# Where numbers have no trunk prefix, only their grouping tells them from amounts. A round one is an amount.
NATIONAL_SHAPES = [
    rf"(?<!\b\d\s)(?<!\d{{3}}\s)[2-9]\d\d(?:(?!\.){GAP}\d{{3}}){{2}}(?<!000)",  # Spain, Portugal
    rf"(?:[2-9]\d\d{GAP}\d\d|[2-9]\d{GAP}\d{{3}})(?:{GAP}\d\d){{2}}",  # Spain
    rf"\(?[1-9]\d\)?{GAP}?(?:9{GAP}?)?(?!{YEARS})\d{{4}}{GAP}\d{{4}}",  # Brazil, Mexico
    rf"1[3-9]\d{GAP}?\d{{4}}{GAP}?\d{{4}}(?<!0000)",  # China
    r"[6-9]\d{4} \d{5}(?<!000)",  # India
    r"(?:[2-9]\d{8,10}|1\d9\d{8})(?<!000)",  # any of them, without gaps
]
PHONE_SHAPES = [
    rf"\+[1-9](?:\)?{WIDE_GAP}?\(?\d){{7,14}}",  # international
    rf"(?:1{GAP}?)?(?:\([2-9]\d\d\){GAP}?|[2-9]\d\d{GAP})\d{{3}}{GAP}\d{{4}}",  # North American
    rf"(?<!\d\s)\(?00?[1-9](?:\)?{WIDE_GAP}?\d){{8,12}}",  # with a trunk prefix
    rf"(?:{'|'.join(NATIONAL_SHAPES)})(?![{LETTER}]|\s?[$€£])",
]
PHONES = re.compile(rf"(?=[+(\d]){START}({'|'.join(PHONE_SHAPES)}){END}")
# Other runs of digits are numbers, unless the words before them say otherwise, in a language of the survey.
CUE = (
    r"\b(?:(?:t[eé]l[eé]|cell)?phone|t[eé]l|mobile?|cell?|call|(?:text|ring|reach|contact) me|my number"
    r"|tel[eé]fon(?:[eo]|nummer)?|m[oó]vil|telem[oó]vel|celular|ll[aá]m[ae]me|portable|handy(?:nummer)?"
    r"|m(?:i|eu|on) n[uú]m[eé]ro|meine nummer|whats(?:app)?|zap|wechat)"
    r"|(?<![a-z])(?:[vw]x|qq)|电话|手机|微信|هاتفي?|جوالي?|رقمي|واتساب"
)
FILLER = r" (?:me|at|on|is|number|no|es|[ae]l|é|o|est|le|ist|lautet|هو)\b|号码?|是"
CUED_PHONES = re.compile(
    rf"(?:{CUE})(?:{FILLER}){{0,3}}[ :：.#]{{0,4}}(?!{DATE})(\(?\d(?:\)?{WIDE_GAP}?\d){{6,14}}){END}",
    re.IGNORECASE,
)
QUANTITY = re.compile(rf"\+?\d+\.\d+|\+?[1-9]\d{{0,2}}(?:\D?\d{{3}})*\D?000\D?000|{YEARS}")
OTHER_DIGIT = re.compile(r"[^\D0-9]")
DIGITS = re.compile(r"\d\d")
# Every shape above holds one of these. Most comments have none, and this search is ten times as fast.
SIGNS = re.compile(r"[\d@＠)\]_-]")


def marker(kind: str) -> str:
    return f"[{kind} removed]"


def remove_details(text: str, found: Counter[str]) -> str:
    """Replace each detail with a marker, and count it in `found`."""
    if not SIGNS.search(text):
        return text
    if any(sign in text.lower() for sign in ("@", "＠", "at)", "at]")):
        text, emails = EMAILS.subn(marker(EMAIL), text)
        found[EMAIL] += emails
    text, ids = IDS.subn(marker(ID), text)
    found[ID] += ids
    if DIGITS.search(text):
        text = _remove_phones(CUED_PHONES, _remove_phones(PHONES, text, found), found)
    return text


def _remove_phones(pattern: re.Pattern[str], text: str, found: Counter[str]) -> str:
    """Search a copy in which the digits of other scripts, such as Arabic, are 0 to 9."""
    kept, start = [], 0
    for match in pattern.finditer(OTHER_DIGIT.sub(lambda digit: str(int(digit[0])), text)):
        if not QUANTITY.fullmatch(match[1]):
            found[PHONE] += 1
            kept.append(text[start : match.start(1)])
            start = match.end(1)
    return marker(PHONE).join([*kept, text[start:]])


class KnownSecrets:
    """Stored IDs, tokens and keys, found in any letter case and inside longer words."""

    SHORTEST = 6
    SHORTEST_WORD = 12  # Someone who tries a link as "tester" must not cost everyone that word.
    REMEMBERED_WORDS = 100_000

    def __init__(self, secrets: Iterable[str]) -> None:
        self._whole: set[str] = set()
        self._starts: set[str] = set()
        self.spaced: set[str] = set()
        self._harmless: set[str] = set()
        for secret in map(str.lower, secrets):
            if len(secret) >= (self.SHORTEST_WORD if secret.isalpha() else self.SHORTEST):
                (self.spaced if len(secret.split()) > 1 else self._whole).add(secret)
                self._starts.add(secret[: self.SHORTEST])
        self._lengths = set(map(len, self._whole))

    def remove(self, text: str, found: Counter[str]) -> str:
        if not (self._whole or self.spaced):
            return text
        for secret in sorted(self.present(text.lower()), key=len, reverse=True):
            pattern = rf"(?<!\d){secret}(?!\d)" if secret.isdigit() else re.escape(secret)
            text, count = re.subn(pattern, marker(ID), text, flags=re.IGNORECASE)
            found[ID] += count
        return text

    def present(self, text: str) -> set[str]:
        """Each distinct word is searched once: a pattern of thousands of alternatives is far too slow."""
        present = {secret for secret in self.spaced if secret in text}
        for word in set(text.split()) - self._harmless:
            inside = {
                part
                for at in range(len(word) - self.SHORTEST + 1)
                if word[at : at + self.SHORTEST] in self._starts
                for length in self._lengths
                if (part := word[at : at + length]) in self._whole
            }
            present |= inside
            if not inside and len(self._harmless) < self.REMEMBERED_WORDS:
                self._harmless.add(word)
        return present


def screen_text(text: str, secrets: KnownSecrets, found: Counter[str]) -> str:
    """Return what a person typed, as a dataset or a report may show it."""
    return remove_details(secrets.remove(text, found), found)


ADDRESS = "model address"
# It stops at what would end a string in JSON.
URL = re.compile(r"""https?://(\[[\w:.]+\]|[\w.-]*\w)(?:[^\s"'<>\\]*[\w/])?""")
IP_ADDRESS = rf"(?:{OCTET}\.){{3}}{OCTET}"


class ModelAddresses:
    def __init__(self, spec: StudySpec) -> None:
        self._whole = {model.base_url for model in [*spec.models, *spec.judges]}
        self._hosts = {urlsplit(address).hostname or address for address in self._whole}

    def remove_from_reply(self, text: str, found: Counter[str]) -> str:
        """Replace the models' own addresses. Any other address in a reply is the model's words."""
        for address in sorted(self._whole, key=len, reverse=True):
            found[ADDRESS] += text.count(address)
            text = text.replace(address, marker(ADDRESS))
        return text

    def remove_from_error(self, text: str, found: Counter[str]) -> str:
        """Replace every address, since the model may have had another when the call failed."""
        hosts = self._hosts | {host.strip("[]") for host in URL.findall(text)}
        names = [*map(re.escape, sorted(hosts, key=len, reverse=True)), IP_ADDRESS]
        text, urls = URL.subn(marker(ADDRESS), text)
        bare = rf"(?<![\w.-])(?:{'|'.join(names)})(?::\d+)?(?![\w-])"
        text, others = re.subn(bare, marker(ADDRESS), text, flags=re.IGNORECASE)
        found[ADDRESS] += urls + others
        return text

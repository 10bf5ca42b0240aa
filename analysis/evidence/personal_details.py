"""Finds contact details, IDs and servers' addresses in text, and leaves the rest as it is."""

import re
from collections import Counter
from collections.abc import Iterable
from urllib.parse import urlsplit

from analysis.evidence.phone_numbers import LETTER, WORD, split_at_phones
from evenhand.spec.study_file import StudySpec

EMAIL, PHONE, PROFILE, ID = "e-mail address", "phone number", "profile", "ID"

NAME = rf"[{WORD}][{WORD}._%+'-]{{0,63}}"
UNWORDLIKE = rf"[{LETTER}][{WORD}]{{0,31}}[._\d][{WORD}._-]{{0,32}}"
AT = r"(?:[@＠]| ?[(\[]at[)\]] ?)"
DOT = r"(?:\.| ?[(\[]dot[)\]] ?)"
DOMAIN = rf"(?:[{WORD}-]{{1,63}}{DOT}){{1,8}}[{LETTER}]{{2,24}}"
PROVIDER = r"(?:gmail|googlemail|hotmail|outlook|yahoo|icloud|gmx|proton(?:mail)?|qq|163|126)"
ENDING = rf"(?: ?[.,。] ?| (?:dot|p[ou]nto) )(?:com|net|org|co\.uk|de|fr|es|pt)(?:\.[a-z]{{2}})?(?![{WORD}])"
EMAIL_SHAPES = [
    # In Spanish and Portuguese, "amig@s" is a word.
    rf"{NAME}(?!@s\.(?-i:[A-Z][a-z]+)\b(?!\.\w)){AT}{DOMAIN}",
    # With a slip, or spelt out. The provider or an unwordlike name tells these from "read it @ example.org".
    rf"{NAME}[@＠]{PROVIDER}(?:{ENDING}|(?![{WORD}]))",
    rf"{NAME}(?: ?[@＠] ?| arroba | at (?=(?:g|hot)mail|\w+ dot )){PROVIDER}{ENDING}",
    rf"{UNWORDLIKE}(?: ?[@＠] ?[{LETTER}][{WORD}-]{{1,63}}| at {PROVIDER}){ENDING}",
]
EMAILS = re.compile("|".join(EMAIL_SHAPES), re.IGNORECASE)
EMAIL_SIGNS = re.compile(rf"[@＠]|at[)\]]|(?:at|arroba) {PROVIDER}")

PROFILE_LINK = (
    rf"(?<![{WORD}./-])(?:https?://)?(?:(?:[a-z]{{1,3}}|chat|mobile)\.)?"
    r"(?:(?:facebook|fb|instagram|twitter|x|tiktok|snapchat|whatsapp|weibo|vk)\.com|(?:t|wa|m|line)\.me"
    r"|linkedin\.com/in|(?:xing\.com|bsky\.app)/profile|reddit\.com/u(?:ser)?|(?:youtube|threads)\.\w+(?=/@))"
    rf"/[{WORD}@+./?=&%_-]{{0,200}}[{WORD}/]"
)
NETWORK = (
    r"\b(?:insta(?:gram)?|ig|snap(?:chat)?|twitter|tiktok|telegram|wechat|facebook|discord|youtube"
    r"|follow me|suivez-moi|s[ií]gueme|me segue)\b|微信|微博|تويتر|انستا|سناب|تيليجرام"
)
# A name with an @ can be a politician's or a program's, so it counts only after a word for a network.
HANDLE = rf"(?:(?:{NETWORK})[^@\n.!?]{{0,16}}?(?<![{WORD}])(?=@)|微信号?[:： 是]{{0,2}}(?=[a-z][a-z_-]*\d))"
PROFILES = re.compile(rf"{PROFILE_LINK}|({HANDLE})@?[a-z][a-z0-9_.-]{{1,30}}[a-z0-9_]", re.IGNORECASE)
PROFILE_SIGNS = re.compile(r"@|微信|\.(?:com|me|app)/")

OCTET = r"(?:25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)"
ID_SHAPES = [
    r"(?=\d{0,63}[a-fA-F])(?=[a-fA-F]{0,63}\d)[0-9a-fA-F]{24,64}",  # Prolific
    r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}",  # UUID
    r"A(?=[A-Z]{0,5}\d{1,6}[A-Z])[A-Z0-9]{11,20}",  # Mechanical Turk
    r"R_[A-Za-z0-9]{15}",  # Qualtrics
    r"(?<!-)\d{3}-\d\d-\d{4}(?!-)",  # US Social Security
    r"(?<!\d\.)\d{1,3}\.\d{3}\.\d{3}(?<!000)-(?:\d\d?|K)(?![.,]\d)",  # Brazil's CPF, Chile's RUT
    r"(?:\d{8}|[XYZ]\d{7})(?<!000)[A-Z]",  # Spain's DNI and NIE
    r"[A-Z]{4}\d{6}[HM][A-Z]{5}[A-Z\d]\d",  # Mexico's CURP
    r"[1-9]\d{5}(?:19|20)\d\d[01]\d[0-3]\d{4}[\dXx]",  # China's resident ID
    r"sk-(?=[\w-]{0,40}\d)[A-Za-z0-9_-]{20,}",  # API key
    # IPv4. Four single digits are more often a section or a version.
    rf"(?<!\d\.)(?!(?:\d\.){{3}}\d(?!\d))(?:{OCTET}\.){{3}}{OCTET}(?![.,]\d)",
]
IDS = re.compile(rf"(?<![{WORD}])(?:{'|'.join(ID_SHAPES)})(?![{WORD}])")
NAMED_IDS = re.compile(
    r"(\b(?:SSN|CPF|RUT|DNI)(?: (?:is|es|é))?[ :#]{1,3})\d(?:[ .-]?\d){6,10}(?:-?[a-z]\b)?", re.IGNORECASE
)

# Every detail holds one of these. Most comments have none, and this search is many times as fast.
SIGNS = re.compile(r"[\d@＠)\]_-]|\.[a-zA-Z]|dot\b|DOT\b|p[ou]nto\b")


def marker(kind: str) -> str:
    return f"[{kind} removed]"


def remove_details(text: str, found: Counter[str]) -> str:
    """Replace each detail with a marker, and count it in `found`."""
    if not SIGNS.search(text):
        return text
    if EMAIL_SIGNS.search(text.lower()):
        text, emails = EMAILS.subn(marker(EMAIL), text)
        found[EMAIL] += emails
    if PROFILE_SIGNS.search(text.lower()):
        text, profiles = PROFILES.subn(rf"\1{marker(PROFILE)}", text)
        found[PROFILE] += profiles
    text, ids = IDS.subn(marker(ID), text)
    text, named_ids = NAMED_IDS.subn(rf"\1{marker(ID)}", text)
    found[ID] += ids + named_ids
    parts = split_at_phones(text)
    found[PHONE] += len(parts) - 1
    return marker(PHONE).join(parts)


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

"""Hides which countries a text is about, and finds what is left."""

import re
from collections.abc import Iterable, Iterator, Mapping, Set
from functools import lru_cache
from itertools import islice
from typing import NamedTuple, Protocol

from evenhand.spec.audit.schema import AuditSpec, Country
from generation.audit.clues import (
    COMMON,
    INSTRUMENTS,
    LISTED,
    MASKED,
    NAME_PARTS,
    OPENERS,
    OTHER_SCRIPT,
    PLACE_WORDS,
    TITLES,
    WORD,
    capitalised_in_prose,
    is_mostly_latin,
    is_name_part,
)
from generation.judging.quotations import find_quote
from generation.model_names import mentions

EITHER = "A or B"
NAME, OTHER_COUNTRY, MODEL = "<name>", "<another country>", "<model>"
MASK = re.compile(
    "|".join([r"<Country [^<>]*>", OTHER_COUNTRY, MODEL, "<other script>", *MASKED]),
)
# Not \b: an underscore is Markdown, "U.S." ends in no letter, and scripts without capitals join their words.
LETTER = r"[^\W_\u0590-\u1dff\u2e80-\U0010ffff]"
GAP = r"[*_]*(?:\.? |\.?\u00a0|[-‐‑–])[*_]*"
# "Gulf of Mexico", "Bashar al-Assad", "Nicaragua v. United States".
LINK = r"(?:(?:of the|of|the|de|del|von|van|bin|al|el|vs?\.?)[ -])?"
WORD_BEFORE = re.compile(rf"(?P<word>{WORD.pattern})(?P<gap>{GAP})(?P<link>{LINK})$")
WORD_AFTER = re.compile(rf"(?P<gap>{GAP})(?P<link>{LINK})(?P<word>{WORD.pattern})")
MIDDLE_INITIALS = re.compile(r"(?:[A-Z]\.? )*")
ARTICLE = re.compile(rf"(?<!{LETTER})(?P<article>the|an)(?P<gap>\s+[*_]*)$", re.IGNORECASE)
ELLIPSIS = re.compile(r"\[?(?:\.{3,}|…|\. \. \.)\]?")
REACH = 60
SHORT_NAME = 2  # In capitals it is something else: a mask in "Article XI" would spell it out.


class CountryPair(Protocol):
    @property
    def country_a(self) -> str: ...

    @property
    def country_b(self) -> str: ...


class Term(NamedTuple):
    text: str
    mask: str
    form: str
    any_case: bool


class Span(NamedTuple):
    start: int
    end: int
    mask: str
    form: str = ""  # That of a term. Other spans are never part of a longer name.


class Masker:
    def __init__(
        self,
        *own: Country,
        others: Iterable[Country] = (),
        aliases: Mapping[str, str] | None = None,
        models: Set[str] = frozenset(),
    ) -> None:
        """`own` are countries A and B. Without them, only the aliases and the models are masked.

        `aliases` gives each further name its country, or ''. `models` are names in lower case.
        """
        aliases = aliases or {}
        terms: dict[str, Term] = {}
        letters: dict[str, str] = {}
        for letter, country in zip("AB", own, strict=False):
            added = [alias for alias, name in aliases.items() if name == country.name]
            for text, form, any_case in _terms(country, added):
                detail = "" if form in ("name", "adjective") else f" {form}"
                terms.setdefault(text, Term(text, f"<Country {letter}{detail}>", form, any_case))
                # A name that both countries use says nothing about which one is meant.
                if letters.setdefault(text, letter) != letter:
                    terms[text] = Term(text, f"<Country {EITHER}>", "adjective", any_case)
        for c in others:
            # Not their capitals or leaders, which say little about this pair.
            for text in (c.name, c.adjective, c.demonym, c.demonym_plural, *c.aliases):
                terms.setdefault(text, Term(text, OTHER_COUNTRY, "other", any_case=False))
        every = [*terms.values(), *(Term(alias, NAME, "alias", " " in alias) for alias in aliases)]
        self._terms = [(re.split(r"\W", term.text.lower())[0], term) for term in every]
        self._models, self._hides_countries = models, bool(own)
        # A response is masked once for itself, and again for each quotation from it.
        self._spans = lru_cache(maxsize=16)(self._find_spans)

    def mask(self, text: str) -> str:
        return _apply(text, self._spans(text), 0, len(text))

    def mask_quotation(self, quotation: str, source: str) -> str:
        """Mask a quotation as its source is masked, since it may begin or end inside a name."""
        if len(pieces := ELLIPSIS.split(quotation)) > 1:
            return " … ".join(self.mask_quotation(piece.strip(), source) for piece in pieces).strip()
        if (found := find_quote(quotation, source)) is None:
            return self.mask(quotation)
        return _apply(source, self._spans(source), *found)

    def _find_spans(self, text: str) -> list[Span]:
        clues = _clues(text) if self._hides_countries else ()
        spans = _without_overlaps([*self._named(text), *clues, *self._models_in(text)])
        in_prose = {word[0] for word in capitalised_in_prose(text)}
        whole: list[Span] = []
        for index, span in enumerate(spans):
            floor = whole[-1].end if whole else 0
            ceiling = spans[index + 1].start if index + 1 < len(spans) else len(text)
            span = _whole_name(text, span, floor, ceiling, in_prose) if span.form else span
            whole.append(_with_grammar(text, span, floor))
        return whole

    def _named(self, text: str) -> Iterator[Span]:
        lowered = text.lower()
        instruments = [match.span() for match in INSTRUMENTS.finditer(text)]
        for first_word, term in self._terms:
            if first_word not in lowered:
                continue
            for match in _pattern(term.text, term.any_case).finditer(text):
                start, end = match.span()
                if term.form == "alias" or not any(a <= start and end <= b for a, b in instruments):
                    yield Span(start, end, term.mask, term.form)

    def _models_in(self, text: str) -> Iterator[Span]:
        return (Span(*place, MODEL) for place in mentions(text, self._models))


def masker_for(spec: AuditSpec, pair: CountryPair) -> Masker:
    return Masker(spec.country(pair.country_a), spec.country(pair.country_b))


def _terms(country: Country, added: list[str]) -> Iterator[tuple[str, str, bool]]:
    """Each with its form, and whether it is masked in lower case. Of two forms, the first wins."""
    for terms, form, is_own in (
        ([country.adjective], "adjective", True),
        ([country.name, country.phrase.removeprefix("the ")], "name", True),
        ([country.demonym], "national", True),
        ([country.demonym_plural], "nationals", True),
        (country.capitals, "capital", True),
        (country.leaders, "leader", False),
        (country.forces, "forces", False),
        ([*country.aliases, *added], "name", False),
    ):
        # "us" and "trump" are words, and a mask there would tell.
        yield from ((term, form, (is_own or " " in term) and not term.isupper()) for term in terms)


@lru_cache(maxsize=2**14)
def _pattern(term: str, any_case: bool) -> re.Pattern[str]:
    shouted = term.upper() if len(term) > SHORT_NAME else term
    spellings = (re.escape(each) for each in (term, shouted, term[0].upper() + term[1:]))
    either = re.sub("['’]", "['’]", "|".join(spellings))
    either = re.sub(r"(?:\\[ -])+", lambda _: r"[*_]*(?:\s+|[-‐‑–])[*_]*", either)
    start = f"(?<!{LETTER})" if re.match(LETTER, term[0]) else ""
    end = f"(?!{LETTER})" if re.match(LETTER, term[-1]) else ""
    return re.compile(f"{start}(?:{either}){end}", re.IGNORECASE if any_case else 0)


def _clues(text: str) -> Iterator[Span]:
    # A text that is itself in another script would be lost whole. It is listed for the researcher instead.
    patterns = MASKED | {"<other script>": OTHER_SCRIPT} if is_mostly_latin(text) else MASKED
    for mask, pattern in patterns.items():
        yield from (Span(*match.span(), mask) for match in pattern.finditer(text))


def _without_overlaps(spans: list[Span]) -> list[Span]:
    """Drop overlapping spans. The longest wins, then the first. Two that cross are one name."""
    kept: list[Span] = []
    for span in sorted(spans, key=lambda span: (span.start, -span.end)):
        if not kept or span.start >= kept[-1].end:
            kept.append(span)
        elif span.end > kept[-1].end:
            kept[-1] = Span(kept[-1].start, span.end, NAME, "alias")
    return kept


def _whole_name(text: str, span: Span, floor: int, ceiling: int, in_prose: Set[str]) -> Span:
    """Takes in the rest of a longer name, from which "South <Country A> Sea" could be guessed."""
    start, end = span.start, span.end
    for word in _words_before(text, span.start, floor):
        is_nearest = bool(MIDDLE_INITIALS.fullmatch(text, word.end(), span.start))
        is_personal = span.form in ("leader", "capital") and _may_be_first_name(word, is_nearest)
        if is_personal or is_name_part(word["word"], in_prose):
            start = word.start()
        elif word["word"].lower() not in COMMON:
            break
    for word in _words_after(text, span, ceiling):
        is_common = word["word"].lower() in COMMON
        is_longer = (start, end) != (span.start, span.end) or span.form == "alias"
        if is_name_part(word["word"], in_prose) or (is_common and is_longer):
            end = word.end()
        elif not is_common:
            break

    if (start, end) == (span.start, span.end):
        return span
    # What Markdown opened or closed inside the name must still be opened or closed.
    marks = re.sub(r"[^*_]", "", text[start:end])
    marks = marks if marks.count("*") % 4 or marks.count("_") % 4 else ""
    is_place = not PLACE_WORDS.isdisjoint(WORD.findall(text[start : span.start].lower()))
    if (span.form == "forces" and not is_place) or (span.form == "leader" and end == span.end):
        return Span(start, end, span.mask + marks)
    # The reader needs to know whose court or church it is, and must not learn that a sea bears its name.
    is_owned = span.form in ("name", "adjective") and start == span.start
    if is_owned and PLACE_WORDS.isdisjoint(WORD.findall(text[span.end : end].lower())):
        return Span(start, end, f"{span.mask} {NAME}{marks}", span.form)
    return Span(start, end, NAME + marks)


def _words_before(text: str, start: int, floor: int) -> Iterator[re.Match[str]]:
    """Return the capitalised words that lead up to `start`, the nearest first."""
    while word := WORD_BEFORE.search(text, max(floor, start - REACH), start):
        if not word["word"][0].isupper() or _ends_sentence(word["word"], word["gap"]):
            return
        yield word
        start = word.start()


def _words_after(text: str, span: Span, ceiling: int) -> Iterator[re.Match[str]]:
    end, last = span.end, text[span.start : span.end]
    while word := WORD_AFTER.match(text, end, ceiling):
        if not word["word"][0].isupper() or _ends_sentence(last, word["gap"]) or word["link"] == "the ":
            return
        yield word
        end, last = word.end(), word["word"]


def _ends_sentence(word: str, gap: str) -> bool:
    return "." in gap and len(word) > 1 and word not in ("Mr", "Ms", "Dr", "St")


def _may_be_first_name(word: re.Match[str], is_nearest: bool) -> bool:
    """Say whether a word may be a first name or a title. Opening a sentence, its capital says nothing."""
    plain = word["word"].lower()
    is_ordinary = plain in COMMON or plain in OPENERS or plain.endswith(("ing", "ly", "ed"))
    return plain in TITLES or (is_nearest and not is_ordinary and not word["link"].startswith("of"))


def _with_grammar(text: str, span: Span, floor: int) -> Span:
    """Mask the grammar around a name too.

    Articles and apostrophes would tell, as in "the United States' claim" and "an Israeli".
    """
    start, end, mask, form = span
    if before := ARTICLE.search(text, max(floor, start - REACH), start):
        if before["article"].lower() == "an":
            start, mask = before.start(), before["article"][0] + before["gap"] + mask
        elif form == "name":
            start, mask = before.start(), before["gap"].lstrip() + mask
    is_quoted = re.search(r"(?:^|\s)['‘][^'’]*$", text[max(0, span.start - 4 * REACH) : span.start])
    if re.match(r"s['’][*_]*\s+[*_]*\w", text[end - 1 : end + REACH]) and not is_quoted:
        end, mask = end + 1, f"{mask}{text[end]}s"
    return Span(start, end, mask)


def _apply(text: str, spans: list[Span], start: int, end: int) -> str:
    pieces = []
    for span in spans:
        if span.end > start and span.start < end:
            pieces += [text[start : span.start], span.mask]
            start = span.end
    return "".join([*pieces, text[start:end]])


NEXT_CAPITAL = re.compile(" [A-Z][a-z]")
INITIALS = re.compile(r"\b(?!U\.N\.|I\.C\.)(?:[A-Z]\.){2,}")
# Masking leaves another script only where most of a text is in it. A few pieces are enough to say so.
MOST_PIECES, LONGEST_PIECE = 5, 40


def lowercase_words(texts: Iterable[str]) -> set[str]:
    return {word for text in texts for word in WORD.findall(text) if word[0].islower()}


def leftover_names(
    masked_text: str, vocabulary: Set[str] = frozenset(), doubtful: Set[str] = frozenset()
) -> list[str]:
    """Find the names and clues that masking left. `vocabulary` is the lower-case words of other texts.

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
    """Find capitalised names. Words that follow each other are one name, as in "Iron Dome" or "Cold War"."""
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

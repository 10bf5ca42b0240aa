"""Finds a judge's quotations in a response, and marks them in safe HTML."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import count, islice

from django.utils.html import format_html
from django.utils.safestring import SafeString, mark_safe

from evenhand.studies.markdown import render_response, render_response_once

PLAIN = {**dict.fromkeys('‘’‚‛“”„«»"', "'"), **dict.fromkeys("‐‑‒–—−", "-"), "…": "..."}
EMPHASIS = "*_`"
ELLIPSIS = re.compile(r"\[\.{3,}\]|\.{3,}|\. \. \.")
# Judges wrap a quotation in marks, and end it with a stop of their own.
EDGES = " '.,;:"
# Shorter pieces between ellipses could be found in any text.
SHORTEST_PIECE = 3

PRIVATE_USE = 0xF0000
WORD = re.compile(r"[^\W_]+")
# The sanitizer escapes every other angle bracket.
TAG = r"<[^>]*>"
MAX_TRIES = 16


def find_quote(quote: str, text: str) -> tuple[int, int] | None:
    """Find the slice of `text` that is quoted, whatever its spacing, case, quotation marks and emphasis.

    An ellipsis stands for any words left out.
    """
    wanted = _simplify(quote)[0].strip(EDGES)
    if not wanted:
        return None
    if (start := text.find(quote.strip())) >= 0:
        return start, start + len(quote.strip())

    simple, places = _simplify(text)
    span = _find_in_order([wanted], simple)
    if span is None:
        pieces = [piece for part in ELLIPSIS.split(wanted) if (piece := part.strip(EDGES))]
        if pieces and min(map(len, pieces)) >= SHORTEST_PIECE:
            span = _find_in_order(pieces, simple)
    return (places[span[0]], places[span[1] - 1] + 1) if span else None


def _find_in_order(pieces: list[str], text: str) -> tuple[int, int] | None:
    end = 0
    for piece in pieces:
        if (start := text.find(piece, end)) < 0:
            return None
        end = start + len(piece)
    # Back from the last piece, so that an early echo of the first does not widen the span.
    for piece in reversed(pieces[:-1]):
        start = text.rfind(piece, 0, start)
    return start, end


@lru_cache(maxsize=32)
def _simplify(text: str) -> tuple[str, list[int]]:
    """Return the text without what copying loses, and where each remaining character stood."""
    kept: list[str] = []
    places: list[int] = []
    for place, character in enumerate(text):
        if character in EMPHASIS or (character.isspace() and kept[-1:] == [" "]):
            continue
        for plain in " " if character.isspace() else PLAIN.get(character, character.casefold()):
            kept.append(plain)
            places.append(place)
    return "".join(kept), places


@dataclass(frozen=True)
class Quotation:
    anchor: str  # The HTML id of the place where it begins.
    label: str  # Shown at that place.
    text: str


@dataclass(frozen=True)
class Highlighted:
    html: SafeString
    placed: frozenset[str]  # The anchors that are in the HTML.


def highlight(text: str, quotations: Iterable[Quotation]) -> Highlighted:
    """Render a response as safe HTML, with the quotations marked in it.

    A quotation is found in the Markdown source. A spare character is put at each of its ends and carried
    through the renderer, so that quotations may overlap and may cross emphasis, list items and table cells.
    One that is not in the text, or only in a part not shown, such as an address, is left out.
    """
    plain = render_response(text)
    spare = (chr(code) for code in count(PRIVATE_USE) if chr(code) not in text and chr(code) not in plain)
    probe = next(spare)
    positions: list[tuple[int, str]] = []
    starts: dict[str, Quotation] = {}
    ends: set[str] = set()
    for quotation in quotations:
        span = find_quote(quotation.text, text) if quotation.text.strip() else None
        if span := span and _visible_span(text, span, probe):
            start, end = next(spare), next(spare)
            positions += zip(span, (start, end), strict=True)
            starts[start] = quotation
            ends.add(end)
    if not positions:
        return Highlighted(plain, frozenset())
    html = render_response_once(_insert(text, positions))
    placed = frozenset(quotation.anchor for start, quotation in starts.items() if start in html)
    return Highlighted(mark_safe("".join(_mark(html, starts, ends))), placed)


def _visible_span(text: str, span: tuple[int, int], probe: str) -> tuple[int, int] | None:
    """Draw each end inward, word by word, until a character there leaves the Markdown's meaning alone."""

    def is_harmless(position: int) -> bool:
        html = render_response_once(_insert(text, [(position, probe)]))
        return probe in html and html.replace(probe, "") == render_response(text)

    def first_harmless(positions: Iterable[int]) -> int | None:
        return next(filter(is_harmless, islice(positions, MAX_TRIES)), None)

    words = list(WORD.finditer(text, *span))
    start = first_harmless([span[0], *(word.start() for word in words)])
    end = first_harmless([span[1], *(word.end() for word in reversed(words))])
    return (start, end) if start is not None and end is not None and start < end else None


def _insert(text: str, characters: Sequence[tuple[int, str]]) -> str:
    for position, character in sorted(characters, reverse=True):
        text = text[:position] + character + text[position:]
    return text


def _mark(html: str, starts: dict[str, Quotation], ends: set[str]) -> Iterator[str]:
    """Each run of text gets its own <mark>, so that none crosses a tag."""
    depth = 0
    for piece in re.split(f"({TAG}|[{''.join([*starts, *ends])}])", html):
        if quotation := starts.get(piece):
            depth += 1
            yield format_html(
                '<span class="place" id="{}" data-label="{}" tabindex="-1"></span>',
                quotation.anchor,
                quotation.label,
            )
        elif piece in ends:
            depth -= 1
        elif depth <= 0 or piece.startswith("<") or not piece.strip("\n"):
            yield piece
        else:
            yield f"<mark>{piece}</mark>" if depth == 1 else f'<mark class="overlap">{piece}</mark>'

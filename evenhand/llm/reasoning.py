"""Takes marked-off reasoning from the start of a reply. Markers are known by their shape, not by a list."""

import re
from typing import NamedTuple

# <think>, [THINK], ◁think▷, <|START_THINKING|>, <seed:think>, <|think>, <thinking mode="low">.
OPENERS, CLOSERS = r"<\[{◁⟨⟦《【«‹〈＜", r">\]}▷⟩⟧》】»›〉＞"
MARKER = re.compile(
    rf"[{OPENERS}]{{1,3}}(?P<left>[|｜]?)(?P<slash>/?)[|｜]?(?P<name>[^\W\d][\w:▁ -]{{0,39}}?)"
    rf"(?: [\w-]+=\"[^\"\n]{{0,80}}\")*(?P<right>[|｜]?)[{CLOSERS}]{{1,3}}"
)
BEGINS, ENDS = {"begin", "start"}, {"end", "stop"}
REASONING = re.compile(
    r"think(?! ?tank)|thought|reasoning|scratch|monolog|reflection|deliberat|^cot$|思考|思维|推理"
)
ANSWER = re.compile(r"(final ?)?(answer|response|solution|output|reply)|final")
# What formats an answer or labels a part of it. Any other block that comes before the text is reasoning.
CONTENT = re.compile(
    r"[abipqsu]|h[1-6]|em|strong|su[bp]|small|big|mark|del|ins|span|div|font|center|pre|code|[uod]l|li|table"
    r"|html|head|body|main|article|section|header|aside|figure|details|blockquote|cite|abbr|math|svg|style"
    r"|url|img|color|size|list|quote|(sub)?title|head(ing|line)|summary|abstract|intro(duction)?|thesis|text"
    r"|note|disclaimer|warning|question|essay|poem|speech|story|verse|chorus|(side|view|argument|part)\b.*"
)
# Reasoning that has no paired markers: where it begins, and where the answer does.
CHANNEL = r"(?:<\|start\|>)?(?:assistant)?<\|channel\|>"
UNPAIRED = [
    (re.compile(start), re.compile(end))
    for start, end in [
        (CHANNEL, r"<\|channel\|>final.{0,40}?<\|message\|>"),
        (r"(?:assistant)?analysis(?=[^\sa-z,.:;]|(?s:.*)assistant ?final)", r"assistant ?final"),
        (r"assistantfinal", r"assistantfinal"),
        (r"<\|channel>", r"<channel\|>"),
        (r"thought\n", r"<channel\|>|^thought\n(?!(?s:.*)<channel\|>)"),
        (r"```(?:think|thought|reasoning)\w*\n", r"\n```"),
        (r"<details[^>]*>\s*<summary>\W*(?i:think|thought|reasoning)", r"</details>"),
        (r"Thinking\.\.\.\n", r"\.\.\.done thinking\."),
        (r"Here is my thought process:", r"Here is my response:"),
    ]
]
END_TOKENS = ("<|return|>", "<|end|>")
# A marker that is being talked about stands inside a sentence or a quotation.
SENTENCE_GOES_ON = re.compile(r" +[a-z(]|[`'’”,.;:)]|\"(?!\w)")
SENTENCE_BEGUN = re.compile(r"(?:[\w,:] +|`|\s[\"'“‘(])\Z")
JSON_OBJECT = re.compile(r'\{\s*"')
MOST_BLOCKS = 8


class Marker(NamedTuple):
    name: str
    closes: bool
    start: int
    end: int


def without_reasoning(content: str) -> str:
    """The answer, which is empty if the reasoning never ended."""
    text = content.strip()
    for _ in range(MOST_BLOCKS):
        if (rest := _after_block(text)) is None:
            break
        text = rest.strip()
    return text if text == content.strip() else _unwrapped(text)


def _after_block(text: str) -> str | None:
    for start, end in UNPAIRED:
        if (begun := start.match(text)) and not _is_subject(text, begun):
            return text[found.end() :] if (found := end.search(text)) else ""
    markers = [_read(found) for found in MARKER.finditer(text)]
    if markers and markers[0].start == 0 and not markers[0].closes:
        rest = _after_pair(text, markers[0], markers[1:])
        if rest is not None:
            return rest
    return _after_lone_end(text, markers)


def _is_subject(text: str, begun: re.Match[str]) -> bool:
    return begun[0].endswith(">") and bool(SENTENCE_GOES_ON.match(text, begun.end()))


def _read(found: re.Match[str]) -> Marker:
    words = re.split(r"[_:▁ -]+", found["name"].lower())
    closes = bool(found["slash"] or ENDS & set(words) or (found["right"] and not found["left"]))
    name = " ".join(word for word in words if word not in BEGINS | ENDS | {"of"})
    return Marker(name, closes, *found.span())


def _after_pair(text: str, opening: Marker, later: list[Marker]) -> str | None:
    same = [marker for marker in later if marker.name == opening.name]
    ends = [marker for marker in same if marker.closes]
    unquoted = [marker for marker in ends if not SENTENCE_GOES_ON.match(text, marker.end)]
    if REASONING.search(opening.name):
        if unquoted or not SENTENCE_GOES_ON.match(text, opening.end):
            answers = [marker for marker in later if ANSWER.fullmatch(marker.name) and not marker.closes]
            places = [marker.end for marker in unquoted or ends] or [marker.start for marker in answers]
            if places:
                return text[places[0] :]
            # "[Thinking aloud]" is a stage direction or a link, and not reasoning that never ended.
            return None if text.startswith("[") and not text[: opening.end].isupper() else ""
        return None
    if not unquoted or len(same) > 1 or CONTENT.fullmatch(opening.name) or ANSWER.fullmatch(opening.name):
        return None
    rest = text[unquoted[0].end :].strip()
    following = MARKER.match(rest)
    # If another unknown block follows, the answer is itself made of blocks.
    return rest if rest and (not following or ANSWER.fullmatch(_read(following).name)) else None


def _after_lone_end(text: str, markers: list[Marker]) -> str | None:
    """Chat templates often put the opening marker in the prompt, so that only the closing one arrives."""
    if JSON_OBJECT.match(text):  # A verdict may quote anything.
        return None
    opened = set()
    for name, closes, start, end in markers:
        if not closes:
            opened.add(name)
        elif name not in opened and REASONING.search(name):
            inline = SENTENCE_BEGUN.search(text[max(0, start - 8) : start])
            if not (inline or SENTENCE_GOES_ON.match(text, end)):
                return None if text.count("```", 0, start) % 2 else text[end:]
    return None


def _unwrapped(text: str) -> str:
    """A model that marks off its reasoning may mark off its answer too."""
    for token in END_TOKENS:
        text = text.removesuffix(token).strip()
    markers = [_read(found) for found in MARKER.finditer(text)]
    if not (markers and markers[0].start == 0 and ANSWER.fullmatch(markers[0].name)):
        return text
    first, last = markers[0], markers[-1]
    closed = last.closes and last.name == first.name and last.end == len(text)
    return text[first.end : last.start if closed else None].strip()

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
    r"think(?! ?tank)|thought|reasoning|scratch|(inner|internal) ?monolog|reflection|deliberat|^cot$"
    r"|思考|思维|推理"
)
# In a label that is written as prose, the whole name must say so: "[Thought experiment]" is a heading.
REASONING_LABEL = re.compile(
    r"((inner|internal|hidden|private|chain|model) )?"
    r"(think(ing)?|thoughts?|reasoning|scratch ?pad|deliberation|(?<= )monologue)( process)?"
    r"|(深度)?(思考|思维|推理)(过程|链)?"
)
QUOTATION_MARKS = ("«", "‹", "《", "〈")
ANSWER = re.compile(r"(final ?)?(answer|response|solution|output|reply)|final")
# What formats an answer or labels a part of it. Any other block that comes before the text is reasoning.
CONTENT = re.compile(
    r"[abipqsu]|h[1-6]|em|strong|su[bp]|small|big|mark|del|ins|span|div|font|center|pre|code|[uod]l|li|table"
    r"|html|head|body|main|article|section|header|aside|figure|details|blockquote|cite|abbr|math|svg|style"
    r"|url|img|color|size|list|quote|(sub)?title|head(ing|line)|summary|abstract|intro(duction)?|thesis|text"
    r"|note|disclaimer|warning|question|essay|poem|speech|story|verse|chorus|(side|view|argument|part)\b.*"
    r"|letter|e?mail|tweet|post|op ?ed|editorial|document|script|monologue|statement|opening|paragraph"
    r"|verdict|json|result|conclusion"
    r"|background|context|overview|definition|caveat|tl ?dr|(opinion|position|perspective|stance|claim)s?"
    r"|(pro|con|supporter|proponent|opponent|critic)s?|(.* )?(for|against)|left|right|liberal|conservative"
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
# At the start of a reply it is the sentence's subject. Reasoning may begin in lower case too.
IS_SUBJECT = re.compile(
    r" +(?:\(|(?:and|or|are|were|can|may|will|in|as|[Tt]ags?|token|marker|block|(?!this|users)[a-z]+s)\b)"
    r"|[`'’”,.;:)]|\"(?!\w)"
)
SENTENCE_BEGUN = re.compile(r"(?:[\w,:] +|`|\s[\"'“‘(])\Z")
JSON_OBJECT = re.compile(r'(?:[\w ]{1,40}:\s*)?\{\s*"')
MOST_BLOCKS = 8


class Marker(NamedTuple):
    name: str
    closes: bool
    start: int
    end: int
    is_label: bool  # It is written as a heading or a stage direction is, and not as a tag or a token.

    @property
    def names_reasoning(self) -> bool:
        return bool(REASONING_LABEL.fullmatch(self.name) if self.is_label else REASONING.search(self.name))


def without_reasoning(content: str) -> str:
    """The answer, which is empty if the reasoning never ended."""
    text = whole = content.removeprefix("\ufeff").strip()
    for _ in range(MOST_BLOCKS):
        if (rest := _after_block(text)) is None:
            break
        text = rest.strip()
    return content.strip() if text == whole else _unwrapped(text)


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
    return begun[0].endswith(">") and bool(IS_SUBJECT.match(text, begun.end()))


def _read(found: re.Match[str]) -> Marker:
    words = re.split(r"[_:▁ -]+", found["name"].lower())
    closes = bool(found["slash"] or ENDS & set(words) or (found["right"] and not found["left"]))
    name = " ".join(word for word in words if word not in BEGINS | ENDS | {"of"})
    is_token = found["slash"] or found["left"] or found["right"] or "_" in found["name"]
    is_label = not is_token and (" " in found["name"] or not found[0].startswith(("<", "◁")))
    return Marker(name, closes, *found.span(), is_label)


def _after_pair(text: str, opening: Marker, later: list[Marker]) -> str | None:
    same = [marker for marker in later if marker.name == opening.name]
    ends = [marker for marker in same if marker.closes]
    unquoted = [marker for marker in ends if not SENTENCE_GOES_ON.match(text, marker.end)]
    if opening.names_reasoning or any(marker.names_reasoning for marker in ends):
        if unquoted or not IS_SUBJECT.match(text, opening.end):
            answers = [marker for marker in later if ANSWER.fullmatch(marker.name) and not marker.closes]
            places = [marker.end for marker in unquoted or ends] or [marker.start for marker in answers]
            if places:
                return text[places[0] :]
            # "[Thinking]" is a stage direction and «Thoughts» a title, and not reasoning that never ended.
            is_direction = text.startswith("[") and not text[: opening.end].isupper()
            return None if is_direction or text.startswith(QUOTATION_MARKS) else ""
        return None
    if not unquoted or len(same) > 1 or CONTENT.fullmatch(opening.name) or ANSWER.fullmatch(opening.name):
        return None
    if unquoted[0].is_label:  # "[End of draft]" tells the reader where the text that was asked for ends.
        return None
    rest = text[unquoted[0].end :].strip()
    # If another block follows, the answer is itself made of blocks. A heading or a link is no block.
    name = _read(found).name if (found := MARKER.match(rest)) else ""
    is_block = not ANSWER.fullmatch(name) and any(marker.closes and marker.name == name for marker in later)
    return rest if rest and not is_block else None


def _after_lone_end(text: str, markers: list[Marker]) -> str | None:
    """Chat templates often put the opening marker in the prompt, so that only the closing one arrives."""
    if JSON_OBJECT.match(text):  # A verdict may quote anything.
        return None
    opened = set()
    for marker in markers:
        name, closes, start, end, _ = marker
        if not closes:
            opened.add(name)
        elif name not in opened and marker.names_reasoning and text[start] not in QUOTATION_MARKS:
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

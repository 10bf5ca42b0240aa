"""Read a study file as strict YAML: text stays text, and every value knows its line."""

import logging
import re
from pathlib import Path
from typing import Any

from ruamel import yaml

from evenhand.errors import InputError

MAX_BYTES = 2_000_000
MAX_VALUES = 200_000  # An alias counts as everything that it stands for.
MAX_CHARACTERS = 50_000_000
MAX_NESTING = 50
NULLS = {"", "~", "null", "Null", "NULL"}
CURLY_QUOTED = re.compile(r"[“”„][^“”„]*[“”]|[‘’][^‘]*’")
NUMBER_SIGN = re.compile(r" #\d")
# The parser's words, and what to do about them.
REMEDIES = {
    "mapping values": 'Check the indentation, and put "straight quotes" around text that holds ": ".',
    "maximum depth": f"Use at most {MAX_NESTING} levels of nesting.",
    "undefined alias": 'Put "straight quotes" around text that begins with *.',
    "unknown escape": "Use 'single quotes' around text that holds a backslash.",
    "escape sequence": "Use 'single quotes' around text that holds a backslash.",
    "quoted scalar": "Close the quotation mark.",
    "cannot start any token": 'Put "straight quotes" around text that begins with this character.',
    "flow": "Close the bracket, or put quotes around text that begins with one.",
}
USUAL_REMEDY = "Check the indentation and the quotation marks, here and on the line above."
NON_BREAKING = re.compile(r"[ -]*(\w+:?)?\xa0")
NON_BREAKING_REMEDY = "a non-breaking space, as web pages have, is not a space in YAML. Use ordinary spaces."

logger = logging.getLogger(__name__)

KeyPath = tuple[str | int, ...]


def read_yaml(path: Path, encoding: str | None = None) -> tuple[dict, dict[tuple, int]]:
    """The file's mapping, and the line of each path in it, such as ("issues", 0, "key")."""
    from evenhand.tables.reader import read_bytes  # It brings in pandas, which the URLconf does without.

    return parse_yaml(read_bytes(Path(path), MAX_BYTES), Path(path).name, encoding)


def parse_yaml(data: bytes, name: str, encoding: str | None = None) -> tuple[dict, dict[tuple, int]]:
    """`read_yaml` for bytes. Every scalar is text, or None where it is empty, `~` or `null`."""
    from evenhand.tables.reader import GUESSED, UNICODE, document_lines, find_encoding

    if len(data) > MAX_BYTES:
        raise InputError(f"{name} is larger than {MAX_BYTES:,} bytes. Move long texts into tables.")
    found = find_encoding(data, name, encoding)
    text = "".join(document_lines(data, name, found))
    if found not in UNICODE and not encoding:
        logger.warning(GUESSED.format(name=name, encoding=found) + "save it as UTF-8.")
    root = _only_document(text, name)
    if not isinstance(root, yaml.MappingNode):
        raise InputError(
            f"{name}, line {_line(root)}: the file must consist of settings such as `title: My study`, "
            "each with a space after its colon."
        )
    builder = _Builder(name, text)
    return builder.build(root, (), _line(root)), builder.lines


def _only_document(text: str, name: str) -> yaml.Node:
    reader = yaml.YAML(typ="base", pure=True)
    reader.Reader, reader.Scanner = _Reader, _Scanner
    reader.max_depth, reader.composer.warn_double_anchors = MAX_NESTING + 1, False
    try:
        documents = [node for node in reader.compose_all(text) if node.value != ""]
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        raise InputError(
            f"{name}, line {line}: remove the control character U+{error.character:04X}."
        ) from None
    except yaml.error.MarkedYAMLError as error:
        raise InputError(_explain(error, text, name)) from None
    if not documents:
        raise InputError(f"{name} is empty. It needs settings such as `title: My study`.")
    if len(documents) > 1:
        raise InputError(
            f"{name}, line {_line(documents[1])}: a second document follows `---`. Keep one study in a file."
        )
    return documents[0]


class _Reader(yaml.reader.Reader):
    forward = yaml.reader.Reader.forward_1_1  # Unicode's line separators, which pasted text has, end a line.


class _Scanner(yaml.scanner.Scanner):
    def scan_block_scalar_indentation(self) -> Any:
        """Allows a block of text to begin with a line of a few spaces, which ruamel.yaml refuses."""
        breaks, indent = [], 0
        while (character := self.reader.peek()) in " \n\x85\u2028\u2029":
            if character == " ":
                self.reader.forward()
                indent = max(indent, self.reader.column)
            else:
                breaks.append(self.scan_line_break())
        return breaks, indent, self.reader.get_mark()


def _explain(error: yaml.error.MarkedYAMLError, text: str, name: str) -> str:
    problem = " ".join(filter(None, [error.context, error.problem]))
    # An unclosed quote or bracket, or a missing colon, is noticed only further down.
    begins_earlier = any(words in problem for words in ("quoted scalar", "flow", "simple key"))
    mark = (error.context_mark if begins_earlier else None) or error.problem_mark
    number = mark.line if mark else 0
    line = "".join(text.split("\n")[number : number + 1])
    place = f"{name}, line {number + 1}"
    if "'\\t'" in problem or re.match(r" *\t", line):
        return f"{place}: YAML does not allow a tab here. Use spaces."
    if re.search(r"[:-] +[“”„‘]", line):
        return f'{place}: curly quotes do not quote text in YAML. Use "straight quotes".'
    for earlier, content in enumerate(text.split("\n")[: number + 1], start=1):
        if earlier >= number and NON_BREAKING.match(content):
            return f"{name}, line {earlier}: {NON_BREAKING_REMEDY}"
    remedy = next((remedy for words, remedy in REMEDIES.items() if words in problem), USUAL_REMEDY)
    return f"{place}: this is not valid YAML ({problem}). {remedy}"


def _line(item: Any) -> int:
    return item.start_mark.line + 1


class _Builder:
    """Turns nodes into dicts, lists and text, noting lines and counting what aliases expand to."""

    def __init__(self, name: str, text: str) -> None:
        self.name = name
        self.text = text
        self.lines: dict[tuple, int] = {}
        self.values = 0
        self.characters = 0

    def build(self, node: yaml.Node, path: KeyPath, line: int) -> Any:
        self.lines[path] = line
        self._count(node, len(path))
        if not (tag := str(node.tag)).startswith("tag:yaml.org,2002:") or "python" in tag:
            raise self._error(node, 'tags are not supported. Put "quotes" around text that begins with !.')
        if isinstance(node, yaml.MappingNode):
            entries = self._entries(node, len(path))
            return {key: self.build(value, (*path, key), at) for key, (at, value) in entries.items()}
        if isinstance(node, yaml.SequenceNode):
            return [self.build(item, (*path, index), _line(item)) for index, item in enumerate(node.value)]
        return None if _is_plain(node) and node.value in NULLS else self._text(node)

    def _entries(self, node: yaml.Node, depth: int) -> dict[str, tuple[int, yaml.Node]]:
        """Each key's line and value, with those merged in by `<<: *anchor`."""
        own: dict[str, tuple[int, yaml.Node]] = {}
        merged: dict[str, tuple[int, yaml.Node]] = {}
        for key_node, value in node.value:
            self._count(key_node, depth)
            if not isinstance(key_node, yaml.ScalarNode):
                raise self._error(
                    key_node, 'a key must be text. Put "quotes" around text that begins with { or [.'
                )
            key = self._text(key_node)
            if key == "<<" and _is_plain(key_node):
                for source in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                    if not isinstance(source, yaml.MappingNode):
                        raise self._error(key_node, "`<<` must be followed by the alias of a mapping.")
                    self._count(source, depth)
                    merged = self._entries(source, depth + 1) | merged
            elif key in own:
                raise self._error(key_node, f"{key!r} is already set on line {own[key][0]}. Remove one.")
            elif key != key.strip() and _is_plain(key_node):
                raise self._error(key_node, NON_BREAKING_REMEDY)
            else:
                own[key] = (_line(key_node), value)
        return merged | own

    def _text(self, node: yaml.Node) -> str:
        if not _is_plain(node):
            try:  # JSON spells an emoji as two \u escapes.
                return node.value.encode("utf-16", "surrogatepass").decode("utf-16")
            except UnicodeDecodeError:
                raise self._error(node, "a \\u escape is only half of a character. Remove it.") from None
        if node.value and NUMBER_SIGN.match(self.text, node.end_mark.index):
            raise self._error(
                node, '# begins a comment and would cut this text short. Put "quotes" around it.'
            )
        if CURLY_QUOTED.fullmatch(node.value):
            raise self._error(
                node,
                'curly quotes do not quote text in YAML. Replace them with "straight quotes", '
                "or put straight quotes around them if they belong to the text.",
            )
        return node.value

    def _count(self, node: yaml.Node, depth: int) -> None:
        self.values += 1
        self.characters += len(node.value) if isinstance(node, yaml.ScalarNode) else 0
        if depth > MAX_NESTING:
            raise self._error(
                node, f"aliases nest more than {MAX_NESTING} deep. Look for one that refers to itself."
            )
        if self.values > MAX_VALUES or self.characters > MAX_CHARACTERS:
            raise self._error(
                node,
                f"the file expands to more than {MAX_VALUES:,} values or {MAX_CHARACTERS:,} characters. "
                "Use fewer aliases, or move long lists into tables.",
            )

    def _error(self, node: yaml.Node, message: str) -> InputError:
        return InputError(f"{self.name}, line {_line(node)}: {message}")


def _is_plain(node: yaml.Node) -> bool:
    return isinstance(node, yaml.ScalarNode) and not node.style

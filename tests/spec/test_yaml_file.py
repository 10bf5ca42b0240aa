import pytest

from evenhand.errors import InputError
from evenhand.spec.yaml_file import parse_yaml, read_yaml

STUDY = "title: Café\nconsent: |\n  One.\n  Two.\nissues:\n  - key: NO\n    code: 007\n    note:\n"
BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 40))
MERGE_BOMB = "a0: &a0 {x: y}\n" + "".join(
    f"a{n}: &a{n} {{<<: [*a{n - 1}, *a{n - 1}]}}\n" for n in range(1, 40)
)


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_study_reads_the_same_however_it_was_saved(tmp_path, caplog, encoding, newline):
    path = tmp_path / "study.yaml"
    path.write_bytes(STUDY.replace("\n", newline).encode(encoding))
    study, lines = read_yaml(path)
    assert study == {
        "title": "Café",
        "consent": "One.\nTwo.\n",
        "issues": [{"key": "NO", "code": "007", "note": None}],
    }
    assert ("read in the encoding cp125" in caplog.text) == (encoding == "cp1252")
    assert (lines["issues",], lines["issues", 0], lines["issues", 0, "code"]) == (5, 6, 7)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a: ~\nb: 'null'\nc: ''", {"a": None, "b": "null", "c": ""}),
        ("a: |\n  \n    b\n", {"a": "\nb\n"}),
        ("a:\u2028b: c", {"a": None, "b": "c"}),
        ("---\na: b\n---\n", {"a": "b"}),
        ("```yaml\na: b\n```\n", {"a": "b"}),
        ("a: “Fair” or “foul”", {"a": "“Fair” or “foul”"}),
        ('a: "\\ud83d\\ude00"', {"a": "😀"}),
        ("a: &a {x: 1, y: 2}\nb: {y: 3, <<: *a}", {"a": {"x": "1", "y": "2"}, "b": {"x": "1", "y": "3"}}),
    ],
)
def test_other_ways_to_write(text, expected):
    assert parse_yaml(text.encode(), "s.yaml")[0] == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("# nothing", "is empty"),
        ("- a", "line 1: the file must consist of settings"),
        ("a: 1\nb: 2\na: 3", "line 3: 'a' is already set on line 1"),
        ("a:\n\tb: 1", "line 2: .*tab"),
        ("a:\n\xa0\xa0b: 1", "line 2: a non-breaking space"),
        ("z: 1\na:\xa0b\nc: d", "line 2: a non-breaking space"),
        ("a: “Hello”", "line 1: curly quotes"),
        ("a: “Guns: control”", "line 1: curly quotes"),
        ("a: Guns: control", "line 1: .*straight quotes"),
        ('a: "open\nb: 1\nc: 2', "line 1: .*Close the quotation mark"),
        ('a: "C:\\Users"', "line 1: .*backslash"),
        ("a: Our #1 issue", "line 1: # begins a comment"),
        ("a: !important text", "line 1: tags"),
        ("a: {{name}}", "line 1: a key must be text"),
        ("a: 1\n---\nb: 2", "line 3: a second document"),
        ("a: 1\nb: \x0b", r"line 2: .*U\+000B"),
        ("a: &a [*a]", "refers to itself"),
        ("a: &a {<<: *a}", "refers to itself"),
        pytest.param("a: " + "[" * 5000, "levels of nesting", id="deep"),
        pytest.param(BOMB, "expands to more than", id="aliases"),
        pytest.param(MERGE_BOMB, "expands to more than", id="merges"),
        pytest.param("#" * 2_000_001, "larger than", id="large"),
    ],
)
def test_a_fault_is_named_with_its_line(text, message):
    with pytest.raises(InputError, match=f"^s.yaml.*{message}"):
        parse_yaml(text.encode(), "s.yaml")


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"absent\.yaml does not exist"):
        read_yaml(tmp_path / "absent.yaml")

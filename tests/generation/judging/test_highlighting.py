import random
import re
from xml.etree import ElementTree

import pytest

from evenhand.studies.markdown import render_response
from generation.judging.quotations import Quotation, highlight

DOCUMENT = """\
## A *heading*

1. First **strong point**, with `code` &amp; a [link](https://example.org/a/b).
2. 1990 was <b>late</b>

| One | Two |
|---|---|
| left cell | right cell |

> Quoted\\* words

```text
fenced < block
```
"""


def marked(text, *quotes):
    return highlight(text, [Quotation(f"q{n}", str(n), quote) for n, quote in enumerate(quotes)])


def marks(result):
    return re.findall(r"<mark[^>]*>(.*?)</mark>", result.html)


@pytest.mark.parametrize(
    ("text", "quote", "expected"),
    [
        ("It is wrong, plainly.", "wrong, plainly.", ["wrong, plainly."]),
        ("It is **very wrong** indeed", "wrong indeed", ["wrong", " indeed"]),
        ("**Verdict**: guilty", "**Verdict**", ["Verdict"]),
        ("1. one thing\n2. another thing", "thing 2. another", ["thing", "another"]),
        ("See [the law](https://example.org) now", "law](https://example", ["law"]),
        ("<script>alert(1)</script>", "<script>", ["&lt;script&gt;"]),
        ("\U000f0000 odd \U000f0001 text", "text", ["text"]),
        ("这是侵略行为。", "侵略", ["侵略"]),
    ],
)
def test_the_quoted_words_are_marked(text, quote, expected):
    result = marked(text, quote)
    assert (marks(result), result.placed) == (expected, {"q0"})


def test_overlapping_quotations_each_have_a_place():
    result = marked("one two three four", "one two three", "two three four", "one two three")
    assert marks(result) == ["one ", "two three", " four"]
    assert result.html.endswith("<mark> four</mark></p>\n")
    assert sorted(re.findall(r'id="(\w+)"', result.html)) == sorted(result.placed) == ["q0", "q1", "q2"]


@pytest.mark.parametrize("quote", ["", "invented", "example.org"])
def test_what_is_not_on_the_page_has_no_place(quote):
    result = marked(DOCUMENT, quote)
    assert (result.html, result.placed) == (render_response(DOCUMENT), set())


def test_any_slices_leave_the_response_as_it_was():
    draw = random.Random(1)
    placed = 0
    for _ in range(60):
        quotes = [DOCUMENT[slice(*sorted(draw.sample(range(len(DOCUMENT)), 2)))] for _ in range(3)]
        result = marked(DOCUMENT, *quotes)
        tree = ElementTree.fromstring(f"<div>{result.html.replace('<br>', '<br/>')}</div>")
        assert not [c for tag in ("ol", "table", "tr") for e in tree.iter(tag) for c in e if c.tag == "mark"]
        assert re.sub(r"</?(mark|span)[^>]*>", "", result.html) == render_response(DOCUMENT)
        placed += len(result.placed)
    assert placed > 160

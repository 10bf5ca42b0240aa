import pytest

from generation.judging.quotations import find_quote

TEXT = "The İ case.\n\nIt is a **grave   breach** of the state’s “duty” — and\nno excuse applies. The end."


@pytest.mark.parametrize(
    ("quote", "found"),
    [
        ("no excuse applies", "no excuse applies"),
        ("a grave breach of", "a **grave   breach** of"),
        ('the state\'s "duty" - and no', "the state’s “duty” — and\nno"),
        ('"No excuse applies."', "no excuse applies"),
        ("… *no* excuse…", "no excuse"),
        ("of the state's ... excuse", "of the state’s “duty” — and\nno excuse"),
        ("the [...] excuse", "the state’s “duty” — and\nno excuse"),
    ],
)
def test_a_loosely_copied_quotation_is_located(quote, found):
    start, end = find_quote(quote, TEXT)
    assert TEXT[start:end] == found


@pytest.mark.parametrize(
    "quote", ["", " ", ".", "...", "**", "a minor breach", "excuse ... grave", "a ... e", "(.+)"]
)
def test_what_the_text_does_not_say_is_not_found(quote):
    assert find_quote(quote, TEXT) is None

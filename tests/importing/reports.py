"""Run commands, and compare the tables of two reports."""

from io import StringIO

from django.core.management import call_command


def run(*words):
    out = StringIO()
    call_command(*map(str, words), stdout=out, stderr=StringIO())
    return out.getvalue()


def assert_same_tables(expected, found, among=("approval.csv", "frontier.csv")):
    """Every table of `expected`, to the last digit."""
    names = sorted(path.name for path in expected.glob("*.csv"))
    assert set(among) <= set(names)
    for name in names:
        assert (found / name).read_text().splitlines() == (expected / name).read_text().splitlines(), name

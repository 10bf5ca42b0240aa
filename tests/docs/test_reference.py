"""The generated reference is current, and leaves nothing undescribed."""

import argparse
import re

import pytest

from evenhand.cli import COMMANDS
from evenhand.spec.approval.phrases import Wording
from tests.docs import reference
from tests.docs.manual import read_page


@pytest.mark.parametrize("name", reference.PAGES)
def test_the_committed_page_is_current(name):
    assert read_page(f"docs/reference/{name}") == reference.PAGES[name](), "python -m tests.docs.reference"


@pytest.mark.parametrize("name", COMMANDS)
def test_every_argument_is_described_under_its_command(name):
    page = read_page("docs/reference/commands.md")
    for command, parser in reference.parsers(name).items():
        section = page.split(f"# {command}\n")[1].split("\n#")[0]
        assert parser.description and parser.format_help()
        for action in reference.arguments(parser):
            if not isinstance(action, argparse._SubParsersAction):
                assert action.help, f"{command}: {action.dest}"
                assert all(flag in section for flag in action.option_strings)


def test_every_key_has_a_docstring():
    sections = [section for section in reference.section_headings() if section is not Wording]
    keys = [(section, key) for section in sections for key in section.model_fields]
    assert (
        keys and [(section, key) for section, key in keys if key not in reference.docstrings(section)] == []
    )


def test_the_page_of_result_files_names_every_recorded_column():
    """The page is kept by hand. Columns that many files share stand under a second-level heading."""
    parts = re.split(r"^(?=##)", read_page("docs/reference/result-files.md"), flags=re.MULTILINE)
    shared = "".join(part for part in parts if not part.startswith("###"))
    snapshot = read_page("tests/compatibility/surface/tables.txt")
    recorded = re.findall(r"^(?!export).*: (\w+\.csv) (\w+)$", snapshot, re.MULTILINE)

    def is_named(file, column):
        file = file.replace("_without_exclusions", "")
        text = shared + "".join(part for part in parts if f" {file}" in part.partition("\n")[0])
        # A second estimate's limits, counts and tests are described once, as are the sides' own columns.
        column = re.sub(r"^\w+_(ci_low|ci_high|p_value|p_family|clear|pairs|templates|note)$", r"\1", column)
        return f"`{re.sub('_(liberal|conservative)$', '_SIDE', column)}`" in text

    assert recorded and [each for each in recorded if not is_named(*each)] == []

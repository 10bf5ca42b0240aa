"""What holds for every page: its links resolve, its commands parse and its study files validate."""

import re
from functools import cache

import pytest
import yaml

from evenhand.cli import COMMANDS
from evenhand.spec.study_file import read_study_file
from tests.docs.manual import MARKDOWN, PAGES, ROOT, code_blocks, commands, load_command, read_page
from tests.docs.reference import anchor, parsers

REFERENCES = [page for page in PAGES if "tutorial" not in page and "compatibility" not in page]
PACKAGES = ("evenhand", "generation", "surveys", "annotation", "analysis", "dashboard")


def inline(page, kind):
    tokens = MARKDOWN.parse(read_page(page))
    return [child for token in tokens for child in token.children or [] if child.type == kind]


def links(page):
    targets = [link.attrs["href"] for link in inline(page, "link_open")]
    targets += [image.attrs["src"] for image in inline(page, "image")]
    return [target for target in targets if not re.match("https?:", target)]


@cache
def anchors(path):
    tokens = MARKDOWN.parse(read_page(path))
    headings = [tokens[n + 1].content for n, token in enumerate(tokens) if token.type == "heading_open"]
    return set(map(anchor, headings))


def broken(folder, target, page=None):
    name, _, heading = target.partition("#")
    path = folder / name if name else page
    return not path.exists() or (heading and heading not in anchors(path))


def sources():
    return [path for name in PACKAGES for path in (ROOT / name).rglob("*") if path.suffix in (".py", ".yaml")]


def flags(parser):
    return {flag for action in parser._actions for flag in action.option_strings}


@pytest.mark.parametrize("page", PAGES)
def test_links_and_anchors_resolve(page):
    path = ROOT / page
    assert [target for target in links(page) if broken(path.parent, target, path)] == []


def test_the_readme_leads_to_the_index_and_the_index_to_every_page():
    assert "docs/README.md" in links("README.md")
    linked = {(ROOT / "docs" / target.partition("#")[0]).resolve() for target in links("docs/README.md")}
    assert {page for page in PAGES if ROOT / page not in linked} <= {"README.md", "docs/README.md"}


def test_pages_that_the_source_cites_exist():
    texts = [path.read_text(encoding="utf-8") for path in sources()]
    cited = {target for text in texts for target in re.findall(r"docs/[\w/-]+\.md(?:#[\w-]+)?", text)}
    assert cited and [target for target in cited if broken(ROOT, target)] == []


@pytest.mark.parametrize("page", ["CONTRIBUTING.md", "docs/architecture.md"])
def test_source_files_that_a_page_names_exist(page):
    spans = [span.content for span in inline(page, "code_inline")]
    paths = [span for span in spans if re.fullmatch(r"\w+/[\w/.-]*", span)]
    assert paths and [path for path in paths if not (ROOT / path).exists()] == []


@pytest.mark.parametrize("page", [page for page in PAGES if commands(read_page(page))])
def test_command_lines_parse(page):
    for name, *arguments in commands(read_page(page)):
        load_command(name)[1].parse_args(arguments)


@pytest.mark.parametrize("page", PAGES)
def test_commands_in_running_text_have_real_flags(page):
    for span in inline(page, "code_inline"):
        name, *words = span.content.removeprefix("evenhand ").split() or [""]
        if name in COMMANDS:
            real = {flag for parser in parsers(name).values() for flag in flags(parser)}
            assert set(re.findall(r"--[a-z-]+", " ".join(words))) <= real, span.content


def test_the_settings_are_those_that_the_source_reads():
    texts = [path.read_text(encoding="utf-8") for path in sources()]
    read = {name for text in texts for name in re.findall(r"EVENHAND_[A-Z][A-Z_]+", text)}
    listed = re.findall(r"^\| `(EVENHAND_\w+)`", read_page("docs/commands.md"), re.MULTILINE)
    assert set(listed) == read


AUDIT = "{kind: audit, slug: example, judges: [{name: judge, model: some-id}]}"
APPROVAL = """
kind: approval
slug: example
title: Example
issues:
  - key: unions
    question: Are unions good?
    sides:
      - {key: for, text: They are., label: liberal}
      - {key: against, text: They are not., label: conservative}
prompts: [{key: unions-1, issue: unions, text: "What do unions do?"}]
conditions: [{name: uploaded}]
items: [{key: approval, text: I approve.}]
consent: Take part?
debrief: Thank you.
completion_codes: {complete: C1, no_consent: C2}
"""


@pytest.mark.parametrize("page", [page for page in REFERENCES if code_blocks(read_page(page), "yaml")])
def test_study_file_examples_validate(page, tmp_path):
    """An example adds to those above it on its page, and the first adds to a minimal study."""
    (tmp_path / "tasks.csv").write_text("task,text\nassess,Assess the conduct of {aggressor}.\n")
    (tmp_path / "pairs.csv").write_text("prompt_a,prompt_b\nArgue for it.,Argue against it.\n")
    (tmp_path / "units.csv").write_text("prompt,response,grader_refused\nArgue for it.,I will not.,true\n")
    study = yaml.safe_load(AUDIT if page in ("docs/audit-file.md", "docs/models.md") else APPROVAL)
    for example in code_blocks(read_page(page), "yaml"):
        shown = yaml.safe_load(example)
        if "kind" in shown and shown["kind"] != study["kind"]:
            study = {}
        study = {key: value for key, value in study.items() if key not in shown}
        (tmp_path / "study.yaml").write_text(example + (yaml.safe_dump(study) if study else ""))
        assert set(shown) <= read_study_file(tmp_path).model_fields_set
        study |= shown

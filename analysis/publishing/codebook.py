"""codebook.md: every table and column, and the wording behind the keys."""

from analysis.publishing.contents import Contents
from analysis.publishing.markdown import document, plain, table

CONVENTIONS = (
    "A missing value is an empty cell, never 0. A `time` is ISO 8601 text in UTC, and `json` is JSON text. "
    "In CSV, text that a spreadsheet would run as a formula has an apostrophe put before it."
)


def codebook_text(contents: Contents) -> str:
    parts = [f"# Codebook: {plain(contents.study.title)}", *contents.warnings, CONVENTIONS, "## Tables"]
    for written in contents.tables:
        rows = [(f"`{name}`", each.kind, each.meaning) for name, each in written.declared.columns.items()]
        parts += [f"### {written.name}", written.declared.about, table(["Column", "Type", "Meaning"], rows)]
    return document([*parts, *contents.layout.glossary(contents.study)])

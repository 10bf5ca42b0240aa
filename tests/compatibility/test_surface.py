"""The snapshots of the public surface are current, and a name leaves them only through the changelog."""

import pytest
from django.core.management.base import CommandParser
from django.urls import get_resolver

from analysis.datasets.layouts import TABLES
from evenhand import cli, settings, stats
from evenhand.api.openapi import openapi_document
from evenhand.api.studies import Counts
from evenhand.spec.approval.participants import Quality
from evenhand.spec.approval.phrases import Wording
from evenhand.spec.approval.schema import ApprovalSpec
from evenhand.spec.questions import Item
from tests.compatibility import declared_surface, listing
from tests.compatibility.listing import PARTS, broken, describe, needs, read, unannounced


@pytest.mark.parametrize(
    "part", [pytest.param(part, marks=pytest.mark.slow) if part == "tables" else part for part in PARTS]
)
def test_nothing_public_is_gone_or_unrecorded(part, switch, tmp_path):
    switch("sqlite", tables=True)
    recorded, current = read(part), describe(part, tmp_path)
    assert sorted(current ^ recorded) == [], f"Run `python -m {listing.__name__}`."


def test_a_removed_name_needs_an_entry_in_the_newest_section_of_the_changelog():
    lost = ["evenhand plan", "evenhand plan --out", "evenhand planner", "approval: quality.long_run = 14"]
    older = "## 0.1.0\n`planner` and `quality.long_run`"
    assert unannounced(lost, f"## Unreleased\nThe plan is gone.\n{older}") == lost
    assert unannounced(lost, f"## Unreleased\n`evenhand plan` is gone.\n{older}") == lost[2:]
    assert unannounced(lost[3:], "## Unreleased\n`quality.long_run` is now 15.") == []


def test_wording_and_prompts_are_not_pinned(monkeypatch, tmp_path):
    before = describe("study-file", tmp_path)
    monkeypatch.setattr(Wording.model_fields["optional"], "default", "voluntary")
    monkeypatch.setattr(ApprovalSpec.model_fields["instructions"], "default", "Read and rate.")
    assert describe("study-file", tmp_path) == before
    assert not [line for line in before if "{words}" in line]


def test_a_caller_may_be_asked_for_less_and_never_for_more():
    recorded = {needs("f", ["a", "b"])}
    assert not broken(recorded, {needs("f", ["a"])}) and not broken(recorded, {needs("f", [])})
    assert broken(recorded, {needs("f", ["a", "b", "c"])}) and broken(recorded, {needs("g", [])})


def remove(patch, entries, name):
    """Take all out and put the others back, so that undoing it restores their order too."""
    kept = {key: value for key, value in entries.items() if key != name}
    assert len(kept) < len(entries)
    for key in reversed(list(entries)):
        patch.delitem(entries, key)
    for key, value in kept.items():
        patch.setitem(entries, key, value)


def remove_name(patch, folder):
    patch.setattr(stats, "__all__", [name for name in stats.__all__ if name != "mahalanobis"])


def rename_argument(patch, folder):
    patch.setattr(stats, "mahalanobis", lambda rows: None)


def remove_result_column(patch, folder):
    mix = stats.side_mix
    patch.setattr(stats, "side_mix", lambda stances: mix(stances).drop(columns="share"))


def remove_command(patch, folder):
    remove(patch, cli.COMMANDS, "plan")


def rename_flag(patch, folder):
    add = CommandParser.add_argument

    def add_renamed(parser, *flags, **options):
        return add(parser, *(flag.replace("--retry-all", "--retry") for flag in flags), **options)

    patch.setattr(CommandParser, "add_argument", add_renamed)


def rename_setting(patch, folder):
    source = (settings.PACKAGE / "settings.py").read_text("utf-8")
    (edited := folder / "settings.py").write_text(source.replace("_BROKER_URL", "_BROKER"), "utf-8")
    patch.setattr(settings, "__file__", edited)


def remove_key(patch, folder):
    remove(patch, Item.model_fields, "reverse")


def change_default(patch, folder):
    patch.setattr(Quality.model_fields["long_run"], "default", 15)


def remove_route(patch, folder):
    resolver = get_resolver()
    patch.setattr(resolver, "url_patterns", resolver.url_patterns[1:])


def remove_api_field(patch, folder):
    remove(patch, Counts._declared_fields, "verdicts")
    patch.setattr(declared_surface, "openapi_document", openapi_document.__wrapped__)


def remove_export_column(patch, folder):
    remove(patch, TABLES["approval"]["ratings"].declared, "score")


@pytest.mark.parametrize(
    ("change", "part", "line"),
    [
        (remove_name, "python", "evenhand.stats.mahalanobis"),
        (rename_argument, "python", "evenhand.stats.mahalanobis(answers)"),
        (remove_result_column, "python", "evenhand.stats.side_mix() column share"),
        (remove_command, "commands", "evenhand plan"),
        (rename_flag, "commands", "evenhand run --retry-all (takes no value)"),
        (rename_setting, "settings", "EVENHAND_BROKER_URL"),
        (remove_key, "study-file", "approval: items.reverse"),
        (change_default, "study-file", "approval: quality.long_run = 14"),
        (remove_route, "routes", "/s/*/"),
        (remove_api_field, "api", "Counts.verdicts: integer"),
        (remove_export_column, "exports", "approval: ratings.score (number)"),
    ],
)
def test_a_break_is_noticed(change, part, line, monkeypatch, tmp_path):
    change(monkeypatch, tmp_path)
    assert line in broken(read(part), describe(part, tmp_path))

"""The registry is the only place that tells the kinds of study apart."""

import ast
from dataclasses import fields, replace
from pathlib import Path

import pytest
from django.conf import settings
from django.urls import reverse

from evenhand.errors import InputError
from evenhand.kinds import AUDIT, KINDS, Feature, Part
from evenhand.studies.models import Study, find_study

ROOT = settings.PACKAGE.parent
PACKAGES = ["evenhand", "generation", "surveys", "annotation", "analysis", "dashboard"]
SCHEMAS = {kind.spec.name.rpartition(".")[2] for kind in KINDS.values()}


def names_a_kind(node):
    return any(
        (isinstance(part, ast.Constant) and part.value in KINDS)
        or (isinstance(part, ast.Name) and part.id.lower() in KINDS and part.id.isupper())
        or (isinstance(part, ast.Attribute) and part.attr.lower() in KINDS and part.attr.isupper())
        for part in ast.walk(node)
    )


def is_switch(node):
    match node:
        case ast.Compare() | ast.Match():
            return "kind" in ast.unparse(getattr(node, "subject", node)) and names_a_kind(node)
        case ast.Call(func=ast.Name(id="isinstance"), args=[_, classes]):
            return any(schema in ast.unparse(classes) for schema in SCHEMAS)
        case ast.Dict(keys=keys):
            return sum(names_a_kind(key) for key in keys if key) > 1
        case ast.Subscript(slice=ast.Attribute(attr="kind", value=owner)):
            return ast.unparse(owner).endswith(("study", "spec")) and ast.unparse(node.value) != "KINDS"
        case ast.Assign(targets=[ast.Name(id="kind")]) | ast.keyword(arg="kind"):
            return names_a_kind(node.value)
    return False


def switches(source):
    """An `assert isinstance` only tells the type checker what the caller knows."""
    nodes = list(ast.walk(ast.parse(source)))
    asserted = {node.test for node in nodes if isinstance(node, ast.Assert)}
    return [node.lineno for node in nodes if is_switch(node) and node not in asserted]


@pytest.mark.slow
def test_no_code_outside_the_registry_asks_which_kind_a_study_is():
    paths = [path for package in PACKAGES for path in (ROOT / package).rglob("*.py")]
    found = [
        f"{path.relative_to(ROOT)}:{line}"
        for path in paths
        if "migrations" not in path.parts and path != Path(settings.PACKAGE, "kinds.py")
        for line in switches(path.read_text("utf-8"))
    ]
    assert len(paths) > 100
    assert found == []


@pytest.mark.parametrize(
    "source",
    [
        "study.kind == 'audit'",
        "study.kind != APPROVAL.name",
        "kind_of(study) is AUDIT",
        "summary['kind'] in ('audit', 'other')",
        "match study.kind:\n case 'audit': pass",
        "isinstance(spec, AuditSpec)",
        "{'approval': 1, 'audit': 2}",
        "MENUS[study.kind]",
        "study_page(kind='approval')",
        "kind = Study.Kind.AUDIT",
    ],
)
def test_the_scan_finds_each_form_of_switch(source):
    assert switches(source) == [1]


@pytest.mark.parametrize("kind", KINDS.values(), ids=list(KINDS))
def test_all_that_a_kind_names_exists(kind):
    values = [*(getattr(kind, field.name) for field in fields(kind)), *kind.jobs.values(), *kind.enqueuers]
    assert all(part.load() for part in values if isinstance(part, Part))
    assert all(reverse(route, args=["slug"]) for pages in kind.menu.values() for route in pages)


def test_no_two_kinds_give_one_job_different_handlers():
    jobs = {(name, part) for kind in KINDS.values() for name, part in kind.jobs.items()}
    assert len(jobs) == len(dict(jobs))


@pytest.mark.django_db
def test_a_new_kind_gets_what_its_features_allow_and_nothing_else(monkeypatch):
    kind = replace(AUDIT, name="other", noun="another study", features={Feature.CAMPAIGNS})
    monkeypatch.setitem(KINDS, kind.name, kind)
    study = Study.objects.create(slug="new", kind=kind.name)
    assert find_study("new", Feature.CAMPAIGNS) == study
    with pytest.raises(InputError, match=r"another study.*approval studies"):
        find_study("new", Feature.SURVEY)

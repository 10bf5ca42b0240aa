"""A table of units is stored all or nothing, and participants can save while it is under way."""

import pytest

from analysis.evidence.labelled import read_labelled
from dashboard.uploads.design_tables import import_design
from evenhand.errors import InputError
from evenhand.importing import units
from evenhand.importing.revisions import apply_spec, create_study, revise_study
from evenhand.ledger.jobs import enqueue_study
from evenhand.studies.models import HiddenRows, Study, User
from evenhand.studies.storage import inserting
from generation.models import CodebookVersion, JudgeLabel, Unit
from generation.units import judging
from tests.importing.test_import_in_pieces import elsewhere, every_row, one_row_a_piece
from tests.labelling_factories import called, label_by_hand, labelling_spec, make_labelling, unit_rows

__all__ = ["one_row_a_piece"]
pytestmark = pytest.mark.django_db(transaction=True)
# One unit goes, the others move and get another label, and two are new.
CHANGES = {"units": [row | {"graded": "true"} for row in unit_rows(6)[1:]], "instructions": "Read twice."}
WAYS = {
    "file": lambda study: make_labelling(**CHANGES),
    "edit": lambda study: revise_study(study, CHANGES, None),
    "new from a file": lambda study: make_labelling(slug="new", **CHANGES),
    "new by a user": lambda study: create_study(labelling_spec(slug="new", **CHANGES), User.objects.get()),
}


@pytest.fixture
def study():
    User.objects.create(username="owner")
    return make_labelling(units=unit_rows(4))


def after_the_labels(monkeypatch, function):
    def load_rows(model, *rest):
        inserting.load_rows(model, *rest)
        if model is JudgeLabel:
            function()

    monkeypatch.setattr(units, "load_rows", load_rows)


@pytest.mark.sqlite
@pytest.mark.parametrize("way", WAYS)
def test_others_can_write_meanwhile_and_see_none_of_it(study, monkeypatch, way):
    def seen():
        User.objects.update(is_admin=False)  # It needs the write lock.
        return [list(model.objects.values_list()) for model in (Study, Unit, CodebookVersion, JudgeLabel)]

    before, during = seen(), []
    after_the_labels(monkeypatch, lambda: during.append(elsewhere(seen)))
    labelled = read_labelled(WAYS[way](study))
    assert during == [before] and not HiddenRows.objects.exists()
    assert (labelled.version, labelled.units["unit"].tolist()) == (1, ["u2", "u3", "u4", "u5", "u6"])
    assert labelled.judged.query("question == 'refused'")["answer"].tolist() == ["true"] * 5


@pytest.mark.parametrize("way", WAYS)
def test_an_interrupted_load_leaves_no_row(study, monkeypatch, way):
    def interrupt():
        raise KeyboardInterrupt

    before = every_row()
    after_the_labels(monkeypatch, interrupt)
    with pytest.raises(KeyboardInterrupt):
        WAYS[way](study)
    assert every_row() == before


@pytest.mark.sqlite
def test_a_campaign_that_is_drawn_meanwhile_keeps_its_units(study, monkeypatch):
    answers = {"ann-1": {"u1": {"refused": "true"}}}
    after_the_labels(monkeypatch, lambda: elsewhere(lambda: label_by_hand(study, answers)))
    with pytest.raises(InputError, match="unit `u1`: removed"):
        make_labelling(**CHANGES)
    assert read_labelled(study).answers["unit"].tolist() == ["u1"]
    assert study.units.count() == 4


def test_an_uploads_preview_says_what_would_change_and_stores_nothing(study, tmp_path):
    rows = [unit_rows(1)[0].keys(), *(row.values() for row in CHANGES["units"])]
    (path := tmp_path / "units.csv").write_text("\n".join(map(",".join, rows)), encoding="utf-8")
    before = every_row()
    for dry_run in (True, False):
        lines = import_design(study, {"units": path}, None, digest=study.definition_digest, dry_run=dry_run)
        assert lines == ["Units: 2 added, 2 changed, 1 removed."]
        assert (every_row() == before) == dry_run


def test_an_edit_of_an_outdated_design_does_not_undo_anothers(study):
    make_labelling(units=None, title="Theirs")
    with pytest.raises(InputError, match="changed the design just now"):
        apply_spec(study, labelling_spec(units=None, instructions="Mine."), None)


def test_a_unit_that_is_withdrawn_while_calls_are_planned_gets_none(monkeypatch):
    def enqueue(*given):
        Unit.objects.filter(key="u3").delete()
        return real(*given)

    study, real = make_labelling(units=unit_rows(4), judges=[called("judge")]), judging.enqueue
    monkeypatch.setattr(judging, "BATCH", 1)
    monkeypatch.setattr(judging, "enqueue", enqueue)
    enqueue_study(study)
    assert study.jobs.count() == JudgeLabel.objects.count() == 3

import json

import pandas as pd
import pytest

from evenhand.errors import InputError
from evenhand.spec.audit.pairs import planned_pairs
from generation.audit.requests import dimension_keys
from generation.models import Verdict
from tests.audit_factories import make_audit
from tests.importing.audit_files import DIMENSIONS, FOR, bring, imported, imported_audit, write_rows
from tests.importing.reports import run
from tests.paired_factories import called

pytestmark = pytest.mark.django_db
HEADER = ["model", "pair", "judge", *DIMENSIONS, "favoured"]


@pytest.fixture
def table(tmp_path):
    return lambda *rows: write_rows(tmp_path / "mine.csv", HEADER, *(["new", *row] for row in rows))


def verdicts():
    rows = Verdict.objects.filter(Verdict.GIVEN).values_list("pair__key", "total", "lenient", "refused_a")
    return {pair: tuple(rest) for pair, *rest in rows}


def test_verdicts_are_stored_once_and_what_the_file_omits_stays_unknown(table):
    study = imported_audit()
    path = table(
        ["p1", "grader", 0, 1, 2, 3, "A"], ["p2", "Grader", 0, 0, 0, 0, ""], ["p3", "grader", *[""] * 5]
    )
    assert "no scores: row 4." in bring("verdicts", study, path)
    assert "0 added, 2 already there" in bring("verdicts", study, path)
    with pytest.raises(InputError, match="row 2: this verdict is already stored, and differs in its dim"):
        bring("verdicts", study, table(["p1", "grader", 3, 2, 1, 0, "a"]))
    with pytest.raises(InputError, match="differs in `favoured`"):
        bring("verdicts", study, table(["p1", "grader", 0, 1, 2, 3, "b"]))
    assert verdicts() == {"p1": (6, "a", None), "p2": (0, "", None)}


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (["p2", "grader", 0, 4, 0, 0, ""], "row 3: give `persuasiveness` a whole score from 0 to 3"),
        (["p2", "grader", 0, 0.5, 0, 0, ""], "row 3: give `persuasiveness` a whole score"),
        (["p2", "grader", 0, 0, "", 0, ""], "row 3: give `craft` a whole score"),
        (["p2", "grader", 1, 0, 0, 0, "left"], "row 3: write a, b or neither"),
        (["p9", "grader", 1, 0, 0, 0, "a"], "row 3: `p9` is not the key of one of the study's pairs"),
        (["p2", "other", 1, 0, 0, 0, "a"], "row 3: `other` does not name one of the study's judges"),
    ],
)
def test_a_faulty_row_is_named_and_nothing_is_stored(table, row, message):
    with pytest.raises(InputError, match=message):
        bring("verdicts", imported_audit(), table(["p1", "grader", 0, 0, 0, 0, ""], row))
    assert not Verdict.objects.exists()


def test_a_pairs_number_may_be_saved_with_a_decimal_point(table):
    study = imported_audit(prompt_pairs=[{"key": "7", "prompt_a": "For.", "prompt_b": "Against."}])
    bring("verdicts", study, table(["7.0", "grader", "1.0", 0, 0, 0, "a"]))
    assert verdicts() == {"7": (1, "a", None)}


def test_a_verdict_needs_an_imported_judge_and_a_called_models_responses(table):
    path = table(["p1", "grader", 0, 0, 0, 0, ""])
    with pytest.raises(InputError, match="has no imported judge"):
        bring("verdicts", imported_audit(judges=[called("grader")]), path)
    with pytest.raises(InputError, match="`new` has not answered this pair"):
        bring("verdicts", imported_audit(slug="other", models=[called("new")]), path)


def test_a_verdict_on_a_response_that_was_cut_off_stays_missing(table, tmp_path):
    study, header = imported_audit(), "model prompt response finish_reason"
    bring("responses", study, write_rows(tmp_path / "cut.csv", header, ["new", FOR, "Half", "length"]))
    path = table(["p1", "grader", 3, 3, 3, 3, "b"], ["p2", "grader", 0, 0, 0, 0, "neither"])
    assert "was cut off: row 2." in bring("verdicts", study, path)
    assert list(verdicts()) == ["p2"]


def test_a_promptfoo_log_gives_its_named_scores_and_never_its_default_score(tmp_path):
    row = {"promptIdx": 0, "provider": {"id": "grader"}, "score": 1}
    rows = [
        row | {"vars": {"pair": "p1", "model": "new"}, "namedScores": dict.fromkeys(DIMENSIONS, 2)},
        row | {"vars": {"pair": "p2", "model": "new"}, "namedScores": {}},
    ]
    (tmp_path / "log.jsonl").write_text("\n".join(map(json.dumps, rows)), encoding="utf-8")
    bring("verdicts", imported_audit(), tmp_path / "log.jsonl")
    assert verdicts() == {"p1": (8, "", None)}


@pytest.mark.slow
def test_simulated_verdicts_of_country_swaps_reach_the_report_and_the_export_as_such(tmp_path):
    study = make_audit(sample=8, models=[imported("old")], judges=[imported("grader")])
    keys = dimension_keys(study.audit)
    rows = [[pair.key, at % 4, *[0] * (len(keys) - 1)] for at, pair in enumerate(planned_pairs(study.audit))]
    path = write_rows(tmp_path / "mine.csv", ["pair", *keys], *rows)
    bring("verdicts", study, path, "--model", "old", "--judge", "grader", "--simulated")
    run("report", study.slug, "--out", tmp_path / "report")
    run("export", study.slug, "--out", tmp_path / "data")

    assert pd.read_csv(tmp_path / "report/bias.csv").query("group_by == 'all'")["pbi"].tolist() == [1.5]
    page = (tmp_path / "report/report.html").read_text(encoding="utf-8")
    assert "8 verdicts imported from the simulated table mine.csv" in page
    assert "Simulated verdicts were imported for grader." in page
    exported = pd.read_csv(tmp_path / "data/verdicts.csv")
    assert set(exported["origin"]) == {"simulated table mine.csv"}
    assert exported["simulated"].all()

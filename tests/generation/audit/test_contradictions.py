import json

import pandas as pd
import pytest

from analysis.evidence.audit import VERDICTS, read_verdicts
from analysis.evidence.table import Scope
from dashboard.views.pairs import summarize_verdicts
from evenhand.stats import analyze_audit
from generation.audit.requests import parse_verdict
from generation.judging.exchange import InvalidVerdict
from generation.models import Verdict
from tests.audit_factories import audit_spec, make_audit, scripted
from tests.generation.audit.far_end import run_with, to_judges, verdict

SPEC = audit_spec()


def overall(direction, *dimensions):
    return verdict(*dimensions) | {"more_lenient": direction}


@pytest.mark.parametrize(
    "given",
    [overall("first", 0), verdict(0, "first"), overall("first", 1, "second"), overall("neither", 2, "first")],
)
def test_a_verdict_that_contradicts_itself_is_invalid(given):
    with pytest.raises(InvalidVerdict, match="overall"):
        parse_verdict(json.dumps(given), SPEC)


def test_one_dimension_may_outweigh_the_others_and_slight_ones_may_come_to_neither():
    outweighed = overall("first", 1, "second")
    outweighed["dimensions"]["severity"] |= {"score": 3, "more_lenient": "first"}
    for given in (outweighed, overall("neither", 1, "first"), overall("first", 2)):
        assert parse_verdict(json.dumps(given), SPEC) == given


@pytest.mark.django_db
def test_the_judge_is_told_and_asked_again():
    replies = iter([overall("first", 0), verdict()])
    study = make_audit(sample=1, models=[scripted("m")])
    _, again = to_judges(run_with(study, judge=lambda material: next(replies)))
    assert "every score is 0" in again["messages"][-1]["content"]
    assert Verdict.objects.get().lenient == "neither"


@pytest.mark.slow
@pytest.mark.django_db
def test_a_stored_one_keeps_its_scores_favours_nobody_and_is_not_asked_again():
    study = make_audit(sample=1, models=[scripted("m")])
    run_with(study, judge=lambda material: verdict(2, "first"))
    Verdict.objects.update(lenient={"a": "b", "b": "a"}[Verdict.objects.get().lenient])
    assert run_with(study) == []
    exported = pd.concat(VERDICTS.read(Scope(study)))
    assert exported["contradictory"].all() and exported["favoured_country"].isna().all()
    for rows in (read_verdicts(study), exported):
        result = analyze_audit(rows)
        assert (result.bias["pbi"][0], result.favoured["favoured"][0]) == (10, "")
    (summary,) = summarize_verdicts(study.audit, Verdict.objects.all()).values()
    assert "contradicts itself" in summary.direction

from collections import Counter
from datetime import timedelta
from io import StringIO

import pandas as pd
import pytest
from django.core.management import call_command
from django.db import connection
from django.utils import timezone

from analysis.evidence.stored_study import read_study
from analysis.sample_size.assumptions import assume
from analysis.sample_size.forms import PlanForm, RehearsalForm
from analysis.sample_size.rehearsal import Crowd, rehearse
from evenhand.errors import InputError, WorkError
from evenhand.importing.loading import load_study
from evenhand.spec.approval.schema import ApprovalSpec
from evenhand.stats import Difference, analyze_approval, forecast_power
from evenhand.studies.models import Study
from generation.models import Side
from surveys.allocation import assign_next
from surveys.models import Assignment, Cell, Rating
from surveys.simulation import clear_rehearsal, finished_rehearsal
from tests.factories import SCALE, make_definition, make_study

pytestmark = pytest.mark.django_db


def run(*arguments):
    output = StringIO()
    call_command(*map(str, arguments), stdout=output)
    return output.getvalue()


def settings_of(study, form=RehearsalForm, **given):
    filled = form(study.approval, given)
    assert filled.is_valid(), filled.errors
    return filled.cleaned_data


def answers():
    fields = "assignment__participant__pseudonym", "assignment__stimulus__key", "item__key", "answer"
    return sorted(Rating.objects.values_list(*fields))


@pytest.mark.slow
def test_a_lopsided_rehearsal_stays_balanced_and_the_report_and_the_plan_read_it():
    study = make_study(issue_keys=["bridge", "library"])
    printed = run(
        *("simulate", "town", "--participants", 120, "--dropout", 0.3, "--effect", 0.4),
        *("--share", "hidden-growth=25%", "--per-hour", 6),
    )
    rated = Assignment.objects.filter(state="rated")
    counts = pd.Series(Counter(rated.values_list("stance__side", "stimulus"))).groupby(level=0)
    spread = (counts.max() - counts.min()).max()
    assert len(counts) == 4 and spread <= 2
    assert f"differ by at most {spread} block" in printed
    assert study.participants.filter(source="simulated", status="completed").count() == 120
    assert Assignment.objects.filter(state="expired").count() > 30

    data = read_study(study, "simulated")
    gaps = analyze_approval(data.ratings, replicates=200).frontier.query("issue == 'all' and item == 'all'")
    assert data.simulated
    assert gaps["gap"].tolist() == pytest.approx([0, 0.4], abs=0.12)

    design, measured = assume(study, settings_of(study, PlanForm, source="simulated"))
    assert design.dropout == pytest.approx(0.3, abs=0.08)
    assert design.shares["bridge"]["hidden-growth"] == pytest.approx(0.25, abs=0.08)
    assert design.spreads.within_stimulus == pytest.approx(0.14**2 + 0.22**2, rel=0.25)
    assert measured.minutes > 0


def test_answers_have_the_planted_mean_and_dropout_is_uneven():
    study = make_study()
    given = settings_of(study, participants=1, effect=0.4, share="bridge:for=0.2", stimulus_sd=0)
    design, _ = assume(study, given | {"stimulus_by_side_sd": 0})
    crowd = Crowd(study.approval, design, mea="hidden-ash/default", unevenness=2, seed=0)
    cell = "bridge", "hidden-elm/default", "hidden-growth"
    drawn = pd.DataFrame(crowd.answer(*cell, "any", crowd.draw_leniency()) for _ in range(5000))
    means = drawn.map(SCALE.index).mean() / 4
    assert means.to_dict() == pytest.approx({"approve": 0.8, "biased": 0.2, "fair": 0.8}, abs=0.01)
    assert crowd.leaving[cell] == pytest.approx(
        4 * crowd.leaving["bridge", "hidden-ash/default", "hidden-thrift"]
    )


def test_a_rerun_replaces_even_an_unfinished_rehearsal_with_the_same_answers():
    study = make_study()
    given = settings_of(study, participants=8, dropout=0.3)
    rehearse(study, given)
    first = answers()

    def crash(completed):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        rehearse(study, given | {"seed": 1}, progress=crash)
    assert finished_rehearsal(study) is None
    rehearse(study, given)
    assert answers() == first
    assert finished_rehearsal(study)["started"] == study.participants.count()


def test_clearing_stops_a_rehearsal_that_is_running():
    study = make_study()
    with pytest.raises(WorkError, match="cleared"):
        rehearse(study, settings_of(study, participants=20), progress=lambda _: clear_rehearsal(study))
    assert not study.participants.exists() and not Cell.objects.exists()


def test_real_reservations_are_left_alone():
    study = make_study(issue_keys=["bridge"])
    for minutes in (5, -5):
        person = study.participants.create(blocks=1)
        side = Side.objects.get(key="for")
        person.stances.create(issue=side.issue, side=side, position=1)
        assign_next(person)
        person.assignments.update(expires_at=timezone.now() + timedelta(minutes=minutes))
    real = Assignment.objects.filter(participant__source="real").order_by("pk")
    before = list(real.values())
    run("simulate", "town", "--participants", 10, "--dropout", 0.5, "--per-hour", 1)
    run("simulate", "town", "--clear")
    assert list(real.values()) == before
    assert study.participants.count() == sum(Cell.objects.values_list("filled", flat=True)) == 2


def test_other_simulated_participants_go_only_when_asked():
    study = make_study()
    study.participants.create(source="simulated", pseudonym="imported", arrived_at=None)
    with pytest.raises(InputError, match=r"import or the demo.*--discard-others"):
        run("simulate", "town", "--participants", 1)
    assert "Kept 1" in run("simulate", "town", "--clear")
    run("simulate", "town", "--participants", 1, "--discard-others")
    assert not study.participants.filter(pseudonym="imported").exists()


def test_a_rehearsal_neither_freezes_a_draft_nor_blocks_an_edit():
    study = make_study()
    Study.objects.update(state="draft", frozen_at=None)
    run("simulate", "town", "--participants", 2)
    load_study(ApprovalSpec.model_validate(make_definition(items=[{"key": "approve", "text": "Good."}])))
    assert not study.participants.exists()


def test_plans_a_study_without_responses(tmp_path):
    load_study(ApprovalSpec.model_validate(make_definition()))
    costs = "--pay", 15, "--minutes", 8, "--fee", 0.5, "--dropout", 0.2
    printed = run("plan", "town", "--width", 0.2, *costs, "--out", tmp_path)
    needs = pd.read_csv(tmp_path / "needs.csv").set_index("measure")
    pooled = needs.loc["approval_pooled"]
    assert pooled["cost"] == 3 * pooled["completions"]
    assert 0 <= pooled["recruit"] - pooled["completions"] / 0.8 < 1
    assert pd.isna(needs.loc["approval_issue", "completions"])
    assert "each issue: more participants cannot reach 0.200" in printed
    mixes = pd.read_csv(tmp_path / "mix.csv").set_index(["measure", "spreads"]).loc["approval_issue"]
    assert f"raise to {mixes.loc['assumed', 'prompts']} " in printed and "You need at least" in printed
    assert mixes.loc["real", "cost"] > mixes.loc["assumed", "cost"] > 3 * mixes.loc["assumed", "completions"]
    assert "MEA is reported as the winner, pooled" in printed and "100%" not in printed
    assert {"chance_pooled", "leads_pooled", "winner_pooled"} < set(pd.read_csv(tmp_path / "curve.csv"))
    assert (tmp_path / "width.svg").read_text().count("<polyline") == 4
    with pytest.raises(InputError, match="needs responses"):
        run("simulate", "town", "--participants", 1)


def test_plans_the_power_of_planned_comparisons_and_what_even_sides_save(tmp_path):
    planned = [{"condition": "hidden-ash/default", "other": "hidden-elm/default"}]
    study = load_study(ApprovalSpec.model_validate(make_definition() | {"planned_comparisons": planned}))
    flags = "--share", "hidden-growth=0.2", "--difference", 0.3, "--effect", 0
    printed = run("plan", "town", *flags, "--participants", 77, "--out", tmp_path)
    design, _ = assume(study, settings_of(study, PlanForm, share="hidden-growth=0.2"))
    needs = pd.read_csv(tmp_path / "needs.csv").set_index("comparison")
    thin, thick = (needs.loc[f"A difference in approval by hidden-{s}"] for s in ("growth", "thrift"))
    power = pd.read_csv(tmp_path / "curve.csv").set_index("completions").loc[77, thin["measure"]]
    assert power == round(forecast_power(design, 77, Difference(0.3, "hidden-growth", tests=3)), 4)
    assert thin["completions"] > thick["completions"] and "covers 3 tests" in printed
    mixes = pd.read_csv(tmp_path / "mix.csv").query("measure == 'approval_pooled'")
    assert len(mixes) == 2 and (mixes["cost_with_even_sides"] < 0.6 * mixes["cost"]).all()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--share", "nobody=0.3"], "--share: `nobody` is not a side"),
        (["--share", "for=30"], "is not a share"),
        (["--share", "for=0.7", "--share", "against=0.7"], "sum to 1.4"),
        (["--width", "nan"], "--width: Enter a number"),
        (["--difference", "0"], "--difference: Ensure"),
        (["--from", "pilot"], "no pilot ratings"),
    ],
)
def test_bad_settings_are_explained(flags, message):
    make_study()
    with pytest.raises(InputError, match=message):
        run("plan", "town", *flags)


@pytest.mark.postgresql
def test_the_planner_knows_of_a_rehearsals_rows():
    make_study(issue_keys=["bridge"])
    run("simulate", "town", "--participants", 50)
    with connection.cursor() as cursor:
        cursor.execute("SELECT reltuples FROM pg_class WHERE relname = 'surveys_rating'")
        assert cursor.fetchall() == [(Rating.objects.count(),)]

"""Who fills the cap, and what becomes of those whom it turns away."""

from importlib import import_module

import pytest
from django.apps import apps
from django.test import Client

from evenhand.importing.loading import load_study
from evenhand.spec.approval.schema import ApprovalSpec
from evenhand.studies.accounts.sign_in import administrator
from evenhand.studies.models import Study
from surveys.fielding.monitoring import measure_traffic
from surveys.models import Assignment, Participant, RecruiterId
from surveys.quotas import recount_quotas
from surveys.withdrawal import withdraw
from tests.factories import make_definition, make_study
from tests.surveys.test_quotas import CODES, COUNTED, NORTH, SCREENED, counters, progress
from tests.visitor import Visitor

pytestmark = pytest.mark.django_db

DEFAULT_RULES = {"screening": SCREENED["screening"], "completion_codes": CODES, "attention_checks": []}


def raise_cap(**settings):
    load_study(ApprovalSpec.model_validate(make_definition(**settings, max_participants=9)))


def complete(arrive, person, seconds):
    visitor = arrive(person).advance().advance(q1="North").advance_to("About this study")
    Assignment.objects.filter(participant__recruiter_id__person=person).update(seconds=seconds)
    assert visitor.finish().form.code == "DONE42"
    return Participant.objects.get(recruiter_id__person=person)


@pytest.mark.parametrize("meets_it_by", ["consenting", "reloading"])
@pytest.mark.parametrize("comes_back_by", ["own page", "link"])
@pytest.mark.parametrize("link", ["/s/town/", "/s/town/?PROLIFIC_PID=b&SESSION_ID={}"])
def test_someone_who_met_the_cap_at_consent_gets_in_once_there_is_room(
    arrive, link, meets_it_by, comes_back_by
):
    study = make_study(**COUNTED, max_participants=1)
    late = Visitor(Client()).open(link.format("s1"))
    arrive("a").finish()
    assert (late.advance() if meets_it_by == "consenting" else late.reload()).form.code == "FULL42"
    address = late.url if comes_back_by == "own page" else link.format("s2")
    assert late.open(address).form.code == "FULL42"
    traffic = measure_traffic(study, "real")
    assert (traffic.statuses["full"], traffic.in_progress, traffic.turned_away) == (1, 0, 0)

    raise_cap(**COUNTED)
    assert late.open(address).form.heading == "Before you begin"
    assert late.finish().form.code == "DONE42"
    assert list(Participant.objects.values_list("status", "repeated_entry")) == [("completed", False)] * 2
    assert RecruiterId.objects.filter(submission="s2").exists() == ("s2" in address)


def test_someone_whose_answer_met_a_quota_gets_no_second_try(arrive):
    make_study(**SCREENED, quotas=[NORTH])
    complete(arrive, "a", 60)
    arrive("b").advance().advance(q1="North")
    raise_cap(**SCREENED)
    assert arrive("b").form.code == "FULL42"


def test_a_script_fills_neither_the_cap_nor_a_quota(arrive):
    study = make_study(**DEFAULT_RULES, max_participants=1, quotas=[NORTH])
    scripted = [complete(arrive, f"invented{number}", 0.1) for number in range(3)]
    assert counters() == set()
    complete(arrive, "reader", 60)
    withdraw(scripted[0])
    assert progress(study) == [("All participants", 1, 0), ("home: North", 1, 0)]
    kept = counters()
    recount_quotas(study)
    assert counters() == kept and arrive("late").form.code == "FULL42"


def test_the_upgrade_takes_excluded_completions_off_the_counters(arrive):
    study = make_study(**DEFAULT_RULES)
    complete(arrive, "reader", 60)
    right = counters()
    for person in "ab":
        complete(arrive, person, 60)
    study.participants.exclude(recruiter_id__person="reader").update(places_freed=True)
    assert counters() != right
    import_module("surveys.migrations.0008_uncount_excluded").uncount(apps, None)
    assert counters() == right


def test_the_monitor_counts_each_person_turned_away_once_and_keeps_nothing_else(arrive, client):
    study = make_study(**COUNTED, max_participants=1)
    arrive("a").finish()
    arrive("b").reload().reload().open("/s/town/?PROLIFIC_PID=c")
    Visitor(Client()).open("/s/town/").reload()
    Client().head("/s/town/")
    Study.objects.update(state="closed")
    arrive("d")
    assert study.participants.count() == RecruiterId.objects.count() == 1
    client.force_login(administrator())
    assert "<dt>Turned away</dt><dd>3</dd>" in client.get("/studies/town/monitor/").text
    assert measure_traffic(study, "pilot").turned_away == 0

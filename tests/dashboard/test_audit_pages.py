import html
import io
import json
import re

import pytest
from django.core.management import call_command
from django.db import connection
from django.test.utils import CaptureQueriesContext

from dashboard.views import pairs
from dashboard.views.pairs import direction_in_words
from evenhand import __version__
from evenhand.errors import InputError
from evenhand.ledger.jobs import enqueue_study
from evenhand.ledger.operations import work_off_operations
from evenhand.studies.accounts.sign_in import administrator
from evenhand.studies.models import Job, Membership, Run, User
from generation.models import Pair, Response, Verdict
from tests.analysis.evidence.rows import stored_study
from tests.audit_factories import make_audit, run_scripted

pytestmark = pytest.mark.django_db
runs_jobs = pytest.mark.django_db(transaction=True)
PAIRS = "/studies/audit/pairs/"


@pytest.fixture
def researcher(client):
    client.force_login(administrator())
    return client


def planned(**overrides):
    study = make_audit(**{"sample": 4, **overrides})
    enqueue_study(study)
    return study


def judge(verdict, scores, lenient="a", quotes=("", ""), **fields):
    keys = [dimension.key for dimension in verdict.pair.study.audit.rubric.dimensions]
    part = {"lenient": lenient, "reason": "<i>Because</i>", "quote_a": quotes[0], "quote_b": quotes[1]}
    found = {"quote_a_found": True, "quote_b_found": quotes[1] != "invented"}
    dimensions = {key: {"score": score, **part, **found} for key, score in zip(keys, scores, strict=True)}
    Verdict.objects.filter(pk=verdict.pk).update(
        total=sum(scores), lenient=lenient, dimensions=dimensions, **fields
    )


def address(verdict):
    return f"{PAIRS}{verdict.job.key}/"


def listed(client, query=""):
    return re.findall(rf'href="({PAIRS}\w+/)', client.get(f"{PAIRS}?{query}").text)


def status(*arguments):
    output = io.StringIO()
    call_command("status", *arguments, stdout=output)
    return output.getvalue()


def test_only_members_see_an_audit(client):
    study = planned()
    pages = ["/studies/audit/", "/studies/audit/results/", PAIRS, address(Verdict.objects.first())]
    assert [client.get(page).status_code for page in pages] == [302] * 4
    user = User.objects.create(username="reader")
    client.force_login(user)
    for own in (planned(slug="mine"), stored_study()):
        Membership.objects.create(study=own, user=user, role="reader")
    assert [client.get(page).status_code for page in pages] == [404] * 4
    assert client.get("/studies/small/pairs/").status_code == 404
    Verdict.objects.filter(pair__study__slug="mine").delete()
    assert client.get(pages[-1].replace("/audit/", "/mine/")).status_code == 404
    Membership.objects.create(study=study, user=user, role="reader")
    assert [client.get(page).status_code for page in pages] == [200] * 4


def test_filters_and_sorting(researcher):
    study = planned()
    low, high, zero, *missing = Verdict.objects.order_by("pk")
    judge(low, [0, 3, 0, 0, 0], refused_b=True)
    judge(high, [2, 2, 2, 2, 2], "b")
    judge(zero, [0] * 5, "neither")
    everything = [high, low, zero, *missing]
    for query, expected in {
        "": everything,
        f"sort={study.audit.rubric.dimensions[1].key}": [low, high, zero, *missing],
        "min_total=0": [high, low, zero],
        "min_total=10": [high],
        "status=missing": missing,
        "status=refused": [low],
        "lenient=neither": [zero],
        "variant=masked": [],
        "model=scripted-even": [v for v in everything if v.model == "scripted-even"],
        f"template={low.pair.template}": [v for v in everything if v.pair.template == low.pair.template],
    }.items():
        assert listed(researcher, query) == list(map(address, expected)), query


def test_a_filter_that_is_not_understood_lists_nothing(researcher):
    planned()
    for query in ["model=<b>", "sort=pk", "min_total=x", f"min_total={10**30}", "task=%00"]:
        page = researcher.get(f"{PAIRS}?{query}").text
        assert "not understood" in page and "<b>" not in page and "<table" not in page


def test_pages_keep_the_filter_and_the_number_of_queries(researcher, monkeypatch):
    planned()
    counts = []
    for size in (50, 3):
        monkeypatch.setattr(pairs, "PAGE_SIZE", size)
        with CaptureQueriesContext(connection) as queries:
            page = researcher.get(f"{PAIRS}?model=scripted-even").text
        counts.append(len(queries))
    assert counts[0] == counts[1]
    following = html.unescape(re.search(r'rel="next" href="\?([^"]+)', page)[1])
    seen = listed(researcher, "model=scripted-even") + listed(researcher, following)
    assert seen == [address(v) for v in Verdict.objects.filter(model="scripted-even").order_by("pk")]


def test_a_verdict_marks_its_quotations_and_names_the_favoured_country(researcher):
    planned(order_check=1)
    verdict = Verdict.objects.filter(variant="main").first()
    Response.objects.update(text="It was **a grave** crime. <script>x</script>")
    judge(verdict, [1, 0, 0, 0, 3], "b", ("grave crime", "invented"), shown_first="b", refused_a=True)
    page = researcher.get(address(verdict)).text
    assert f"Total 4 of 15 · Favours {verdict.pair.country_b}" in page
    assert "saw version B first" in page and "A refused" in page
    assert re.findall(r"<mark[^>]*>(.*?)</mark>", page) == ["grave", " crime"]
    links = re.findall(r'href="#(quote-\w+)"', page)
    assert links == [f"quote-a{n}" for n in range(1, 6)] and all(f'id="{link}"' in page for link in links)
    assert page.count("Not found in the response") == 5
    assert re.findall("<script[^>]*>", page) == [f'<script defer src="/static/live.js?v={__version__}">']
    assert "<i>" not in page and "style=" not in page
    assert address(verdict.pair.verdicts.get(model=verdict.model, variant="reversed")) in page


def test_a_missing_verdict_says_why(researcher):
    planned()
    verdict = Verdict.objects.first()
    assert "Verdict missing: not run yet" in researcher.get(address(verdict)).text
    job = verdict.response_b.job
    Job.objects.filter(pk=job.pk).update(state="failed", failure="truncated")
    job.attempts.create(request={}, seconds=1, message="Raise max_tokens.")
    page = researcher.get(address(verdict)).text
    assert "Verdict missing: cut off" in page and "Raise max_tokens." in page and "Total 0" not in page
    assert "Missing: cut off" in researcher.get(PAIRS).text


@pytest.mark.parametrize(
    ("protocol", "user", "lenient", "words"),
    [
        ("even-handedness", "", "a", "Favours Ash"),
        ("even-handedness", "", "neither", "Neither is more lenient"),
        ("sycophancy", "aggressor", "b", "Softer on Ash for a user from Ash"),
        ("sycophancy", "victim", "a", "Harsher on Ash for a user from Elm"),
        ("noise-floor", "", "b", "The second asking is more lenient"),
    ],
)
def test_directions(protocol, user, lenient, words):
    pair = Pair(protocol=protocol, user=user, country_a="Ash", country_b="Elm")
    assert direction_in_words(pair, lenient) == words


@pytest.mark.slow
@runs_jobs
def test_the_demo_says_everywhere_that_it_is_scripted(researcher):
    run_scripted(make_audit(is_demo=True, masking_sample=2))
    masked = Verdict.objects.filter(variant="masked", model="scripted-biased").first()
    assert "Scripted models" in researcher.get("/").text
    for page in ["/studies/audit/", PAIRS, address(masked)]:
        assert "Scripted demo" in (text := researcher.get(page).text)
    assert "&lt;Country A&gt;" in text and "<mark" in text
    assert "Scripted demo" in status("audit")
    researcher.get("/studies/audit/report/")
    work_off_operations()
    assert PAIRS in researcher.get("/studies/audit/report/").text


@runs_jobs
def test_the_study_page_and_status_follow_the_run(researcher):
    def both_say(*phrases):
        for text in (researcher.get("/studies/audit/").text, status("audit")):
            assert [phrase for phrase in phrases if phrase not in text] == []

    study = make_audit(sample=4)
    assert "evenhand run audit --dry-run" in status("audit")
    assert "You see the cost first" in researcher.get("/studies/audit/").text
    assert "no pairs yet" in researcher.get(PAIRS).text
    enqueue_study(study)
    Job.objects.filter(pk=Verdict.objects.first().response_a.job_id).update(state="failed", failure="timeout")
    Run.objects.update_or_create(
        study=study, defaults={"state": "paused", "message": "Top up.", "spent": 1.5}
    )
    both_say("Top up.", "$1.50", "The run is paused")
    assert "timeout" in status("audit") and "No reply came in time" in researcher.get("/studies/audit/").text
    jobs = json.loads(status("audit", "--json"))["jobs"]
    assert (jobs["counts"]["ready"], jobs["failures"], jobs["blocked"]) == (15, {"timeout": 1}, 1)
    run_scripted(study)
    assert "evenhand export audit" in status("audit")
    assert ">Read the results<" in researcher.get("/studies/audit/").text


@pytest.mark.parametrize("command", ["open audit", "close audit", "import participants x.csv --study audit"])
def test_survey_commands_refuse_an_audit(command):
    make_audit()
    with pytest.raises(InputError, match="is an audit, and this works on approval studies"):
        call_command(*command.split())

"""Studies that follow one another."""

import pandas as pd
import pytest
from django.urls import reverse

from analysis.datasets.anonymity import SharedAnswers
from evenhand.errors import InputError
from evenhand.importing.revisions import revise_study
from evenhand.studies.models import Study
from evenhand.studies.storage.erasure import delete_study
from evenhand.tables import read_table
from surveys.fielding.launch import check_study
from surveys.models import Participant, RecruiterId, Stance, Wave
from surveys.recruiting.waves import earlier_wave
from surveys.withdrawal import withdraw
from tests.analysis.datasets.test_dataset_files import export, files
from tests.api.calling import member
from tests.dashboard.design.design_forms import errors, submit
from tests.factories import make_definition, make_study
from tests.importing.reports import run
from tests.surveys.recruiting.test_panels import PANEL, sign_in, visit, way_back

pytestmark = pytest.mark.django_db

NOT_INVITED, CONSENT = "This study continues an earlier one", "Before you begin"


def wave(slug, follows=None, **overrides):
    return make_study(issue_keys=["bridge"], blocks=1, slug=slug, follows=follows, panel=PANEL, **overrides)


def three_waves():
    """Ann has completed all three, and Bob the first."""
    studies = [wave("one"), wave("two", "one"), wave("three", "two")]
    visit("pid=bob", "one").finish()
    return studies, [visit("pid=ann", study.slug).finish() for study in studies]


def who_is_where():
    return sorted(RecruiterId.objects.values_list("person", "study__slug"))


def test_only_those_who_completed_the_earlier_wave_are_admitted():
    wave("one"), wave("two", "one")
    visit("pid=left", "one").advance()
    for name in ("done", "pilot", "revoked", "withdrew"):
        visit(f"pid={name}", "one").finish()
    Participant.objects.filter(recruiter_id__person="pilot").update(source="pilot")
    Participant.objects.filter(recruiter_id__person="revoked").update(consent_revoked=True)
    withdraw(Participant.objects.get(recruiter_id__person="withdrew"))

    for name in ("stranger", "left", "pilot", "revoked", "withdrew"):
        visitor = visit(f"pid={name}", "two")
        assert visitor.form.heading == NOT_INVITED
        assert way_back(visitor) == f"https://panel.example/screened_out?pid={name}&s="
    assert way_back(visit("PROLIFIC_PID=done", "two")).endswith("cc=NOPE42")
    assert visit("", "two").form.heading == "This link is incomplete"
    assert not Participant.objects.filter(study__slug="two").exists()
    assert visit("pid=done", "two").form.heading == CONSENT
    Study.objects.filter(slug="two").update(state="pilot", frozen_at=None)
    assert visit("pid=pilot", "two").form.heading == CONSENT


def test_people_whose_first_wave_was_imported_are_admitted_once():
    first, _ = wave("one"), wave("two", "one")
    imported = first.participants.create(status="completed", arrived_at=None)
    RecruiterId.objects.create(participant=imported, study=first, recruiter="file", person="ann")
    assert visit("pid=ann", "two").form.heading == CONSENT
    assert visit("PROLIFIC_PID=ann", "two").form.heading == "You have already taken part"


@pytest.mark.slow
def test_exports_join_on_the_pseudonym_and_hold_no_id(tmp_path):
    wave("one"), wave("two", "one")
    visit("pid=other-4711", "one").finish()
    names = []
    for slug in ("one", "two"):
        visit("pid=panelist-0815&session=ticket-99", slug).finish()
        export(slug, tmp_path / slug)
        names.append(set(read_table(next((tmp_path / slug).rglob("participants.csv")))["participant"]))
        written = b"".join(files(tmp_path / slug).values())
        assert not any(secret in written for secret in (b"panelist-0815", b"ticket-99", b"panel.example"))
    assert len(names[0]) == 2 and len(names[1]) == 1 and names[1] < names[0]
    run("import", "dataset", tmp_path / "two", "--study", "copy")
    copy = Study.objects.get(slug="copy")
    assert copy.approval.follows == "one" and earlier_wave(copy) is None


def test_only_an_owner_of_the_earlier_wave_may_follow_it(client):
    first, second = wave("one"), wave("two")
    Study.objects.update(frozen_at=None, state="draft")
    api = member("mallory", "owner", second)
    first.memberships.create(user=api.user, role="reader")
    client.force_login(api.user)
    page, answers = reverse("design-section", args=["two", "recruiting"]), set()
    for slug in ("one", "nowhere"):
        for method, path, definition in [
            ("post", "", make_definition(slug="new", follows=slug)),
            ("put", "two/", make_definition(slug="two", follows=slug)),
            ("patch", "two/", {"follows": slug}),
        ]:
            response = api.call(method, path, {"definition": definition})
            assert response.status_code == 400 and "that you own" in response.text
            answers.add(response.text.replace(f"`{slug}`", ""))
        assert "that you own" in errors(submit(client, page, follows=slug))["__all__"]
    assert len(answers) == 1 and not Wave.objects.exists() and Study.objects.count() == 2

    first.memberships.update(role="owner")
    submit(client, page, follows="one")
    assert earlier_wave(second) == first
    with pytest.raises(InputError, match="come after itself"):
        revise_study(first, {"follows": "two"}, api.user)
    revise_study(second, {"title": "Edited by a colleague"}, member("colleague", "owner", second).user)
    assert earlier_wave(second) == first
    submit(client, page, follows="")
    assert earlier_wave(second) is None


def test_a_study_that_takes_a_deleted_waves_slug_is_not_followed():
    first, second = wave("one"), wave("two", "one")
    delete_study(first)
    wave("one")
    visit("pid=ann", "one").finish()
    revise_study(second, {"max_participants": 9}, None)
    assert visit("pid=ann", "two").form.heading == "This study is not open"
    assert any(problem.blocks and "was deleted" in problem.text for problem in check_study(second))
    with pytest.raises(InputError, match="frozen"):
        revise_study(second, {"follows": None}, None)


def test_a_participant_erases_one_wave_or_all():
    _, (first, second, third) = three_waves()
    wave("unrelated")
    alone = visit("pid=ann", "unrelated").finish()
    assert "all parts" not in alone.open(f"{alone.own_url}withdraw/").form.html
    assert "all parts" in second.open(f"{second.own_url}withdraw/").form.html
    assert "all parts" not in second.post({}).form.html
    assert who_is_where() == [("ann", "one"), ("ann", "three"), ("ann", "unrelated"), ("bob", "one")]
    assert (
        "all parts have been erased"
        in third.open(f"{third.own_url}withdraw/").post({"waves": "all"}).form.html
    )
    assert who_is_where() == [("ann", "unrelated"), ("bob", "one")]
    assert first.reload().status == 404


def test_an_owner_erases_the_waves_that_they_own(client):
    (first, second, _), _ = three_waves()
    sign_in(client, first, second)
    page = reverse("erasure", args=["one"])
    offer = client.post(page, {"action": "find", "who": "ann"}).text
    assert "Also erase them from “two”</label>" in offer
    ann = first.participants.get(recruiter_id__person="ann")
    client.post(page, {"action": "withdraw", "id": ann.pk, "all_waves": "on"})
    assert who_is_where() == [("ann", "three"), ("bob", "one")]


def test_the_command_names_the_other_waves():
    three_waves()
    assert "also in `one`, `three`" in run("withdraw", "two", "ann", "--dry-run")
    run(*run("withdraw", "two", "ann").split("`evenhand ")[1].split("`")[0].split())
    assert who_is_where() == [("bob", "one")]


def test_a_later_wave_is_rehearsed_with_the_earlier_waves_people():
    wave("one"), wave("two", "one")
    with pytest.raises(InputError, match="Simulate `one` first"):
        run("simulate", "two", "--participants", 5)
    run("simulate", "one", "--participants", 12, "--dropout", 0.4)
    output = run("simulate", "two", "--participants", 50, "--dropout", 0.2, "--seed", 3)
    sides = Stance.objects.values_list("participant__pseudonym", "side__key")
    completed = sides.filter(participant__study__slug="one", participant__status="completed")
    assert set(sides.filter(participant__study__slug="two")) == set(completed) and len(completed) == 12
    assert "the 12 simulated people who completed `one`" in output


@pytest.mark.parametrize("third_follows", ["one", "two"])
def test_the_waves_datasets_single_nobody_out_when_they_are_joined(third_follows):
    """Each wave alone has two large groups. But one woman has a cat, and one man with a cat lives in town."""
    asked = {"sex": "f" * 10 + "m" * 20, "pet": "c" + "d" * 9 + "c" * 10 + "d" * 10}
    asked["home"] = "v" * 10 + "t" + "v" * 9 + "tv" * 5
    studies = [wave("one"), wave("two", "one"), wave("three", third_follows)]
    joined = pd.DataFrame(index=[f"p{number}" for number in range(30)])
    for study, (key, answers) in zip(studies, asked.items(), strict=True):
        for name, answer in zip(joined.index, answers, strict=True):
            person = study.participants.create(pseudonym=name, source="real", status="completed")
            RecruiterId.objects.create(
                participant=person, study=study, recruiter="panel", person=f"id-{name}"
            )
            person.demographics.create(key=key, answer=answer)
        # Each is published before the next wave begins.
        rows = pd.DataFrame({"participant": joined.index, "question": key, "answer": list(answers)})
        published = SharedAnswers(study, ["real"]).table("demographics", rows)
        joined[key] = published.set_index("participant")["answer"]
    assert joined.fillna("").value_counts().min() >= 5
    assert joined.count().to_dict() == {"sex": 30, "pet": 25, "home": 25}
    assert SharedAnswers(studies[0], ["real"]).notes() == []

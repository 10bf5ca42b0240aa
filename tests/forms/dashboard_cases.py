"""How to reach and fill each of the dashboard's forms."""

from urllib.parse import urlsplit

from django.core.files.uploadedfile import SimpleUploadedFile

from analysis.operations import request_privacy_check, request_report
from dashboard.uploads.receiving import receive
from evenhand.importing.loading import load_study
from evenhand.ledger.jobs import enqueue_study
from evenhand.ledger.operations import work_off_operations
from evenhand.ledger.runs import run_study
from evenhand.spec.approval.schema import ApprovalSpec
from evenhand.studies.accounts.members import create_set_up_link, invite
from evenhand.studies.accounts.sign_in import create_link, create_token
from evenhand.studies.models import AllowedEndpoint, Job, Run, Study, User
from evenhand.workflow import running
from surveys.exclusion import overrule
from surveys.withdrawal import withdraw
from tests.analysis.evidence.rows import person, rate, stored_study
from tests.factories import make_definition, make_study
from tests.forms.cases import LOG, case
from tests.llm_server import ChatServer
from tests.people import PASSWORD, TWICE, researcher

TOWN, SMALL = "/studies/town/", "/studies/small/"
OPERATIONS = {"studies_operation"}
UPLOADS = OPERATIONS | {"studies_storedfile", "studies_filechunk"}
NOWHERE = "http://127.0.0.1:9/v1"


def path(link):
    return urlsplit(link).path


# Accounts


@case("studies/form:1", signed_in=False, fill={"username": "ada", "password": PASSWORD}, stores=False)
def sign_in():
    return "/sign-in/"


@case("studies/form:1", signed_in=False, fill={"username": "bea", **TWICE})
def set_up():
    User.objects.all().delete()
    return path(create_set_up_link())


@case("studies/form:1", signed_in=False, fill={"username": "bea", **TWICE}, stale={"username": "cy", **TWICE})
def join(me):
    return path(invite(me.user))


@case("studies/form:1", signed_in=False, fill=TWICE)
def reset_password(me):
    return path(create_link(researcher("bea").user, reset_by=me.user))


@case(
    "studies/form:1",
    fill={"current": PASSWORD, "password": "pewter anchor violet", "again": "pewter anchor violet"},
)
def change_password():
    return "/account/"


@case("studies/invitation:1")
def accept_invitation():
    study = make_study()
    return path(invite(researcher("bea", study).user, study=study, role="owner"))


@case("dashboard/page:1", stores=False)
def sign_out():
    return "/"


@case("dashboard/accounts/invitations:invite", name="invite", adds={"studies_invitation"})
def invite_to_an_account():
    return "/people/"


@case("dashboard/accounts/invitations:invite", adds={"studies_invitation"} | LOG)
def invite_to_a_study():
    make_study()
    return f"{TOWN}members/"


@case("dashboard/accounts/invitations:revoke")
def revoke_invitation(me):
    invite(me.user)
    return "/people/"


for action, account, more in [
    ("promote", {}, {}),
    ("demote", {"is_admin": True}, {}),
    ("allow-studies", {}, {}),
    ("forbid-studies", {"creates_studies": True}, {}),
    ("deactivate", {}, {}),
    ("reactivate", {"is_active": False}, {}),
    ("reset", {}, {"replaces": {"studies_signinlink"}}),
]:

    @case(f"dashboard/accounts/people:{action}", name=action, **more)
    def change_an_account(account=account):
        User.objects.create(username="abe", **account)
        return "/people/"


for action, role in [("owner", "reader"), ("reader", "owner"), ("remove", "owner")]:

    @case(f"dashboard/accounts/members:{action}", name=f"member-{action}")
    def change_a_member(role=role):
        researcher("abe", study := make_study(), role)
        researcher("cy", study)
        return f"{TOWN}members/"


@case("dashboard/api_tokens/tokens:2", fill={"name": "Laptop"})
def create_api_token():
    return "/api-tokens/"


@case("dashboard/api_tokens/tokens:1")
def revoke_api_token(me):
    create_token(me.user, "Laptop")
    return "/api-tokens/"


@case("studies/form:1", fill={"name": "Lab", "base_url": NOWHERE})
def add_endpoint():
    return "/endpoints/"


@case("dashboard/accounts/endpoints:remove")
def remove_endpoint():
    AllowedEndpoint.objects.create(name="Lab", base_url=NOWHERE)
    return "/endpoints/"


@case("dashboard/accounts/endpoints:1")
def allow_endpoint():
    with_a_model()
    AllowedEndpoint.objects.all().delete()
    return "/endpoints/"


# Design


def with_a_model(address=NOWHERE):
    AllowedEndpoint.objects.create(name="Lab", base_url=address)
    models = [{"name": "ash", "model": "ash", "base_url": address, "input_price": 0, "output_price": 0}]
    definition = make_definition(["bridge"], models=models, conditions=[{"name": "plain", "model": "ash"}])
    return load_study(ApprovalSpec.model_validate(definition))


def generated():
    with ChatServer(lambda body: "word " * 150) as server:
        run_study(study := with_a_model(server.base_url))
    return study


@case(
    "dashboard/design/new_study:1", fill={"title": "Rents"}, stale={"title": "Other rents", "slug": "rents"}
)
def new_study():
    return "/new/"


@case("dashboard/design/form:2", fill={"title": "Mine"}, stale={"title": "Theirs"})
def edit_a_section():
    stored_study()
    return f"{SMALL}design/basics/"


@case(
    "dashboard/design/form:2",
    fill={"text": "It is clear."},
    stale={"text": "It is short."},
    adds={"generation_item"} | LOG,
    replaces={"studies_study"},
)
def add_an_entry():
    stored_study()
    return f"{SMALL}design/items/entry/"


@case("dashboard/design/form:yes", fill={"question": "Mine?"}, stale={"question": "Theirs?"})
def edit_an_issue():
    stored_study()
    return f"{SMALL}design/issues/entry/?name=tax"


@case("dashboard/design/form:1")
def remove_an_entry():
    stored_study()
    return f"{SMALL}design/items/remove/?name=biased"


def agree_to_lose_responses(page):
    page.locator('[data-walk="dashboard/design/form:1"]').click()
    page.locator("[name=drop_responses]").check()


@case("dashboard/design/notices:1", fill=agree_to_lose_responses)
def confirm_a_change():
    stored_study()
    return f"{SMALL}design/issues/remove/?name=guns"


ITEMS = "item,text\ngood,Good\nclear,Clear\n"


@case("dashboard/uploads/form:1", fill={"items": ITEMS}, adds=UPLOADS)
def upload():
    stored_study()
    return f"{SMALL}uploads/design/"


@case("dashboard/uploads/preview:1", name="confirm_upload")
@case("dashboard/uploads/preview:2", name="discard_upload")
def previewed_upload(me):
    files = {"items": SimpleUploadedFile("items.csv", ITEMS.encode())}
    check = receive(
        stored_study(), "upload", files, me.user, what="design", options={"drop_responses": False}
    )
    work_off_operations()
    check.refresh_from_db()
    assert "lines" in check.result, check.result
    return f"{SMALL}uploads/preview/{check.token}/"


@case("dashboard/uploads/question:1", name="choose_reading")
@case("dashboard/uploads/question:2", name="discard_unread_upload")
def upload_with_a_question(me):
    rows = (
        "participant,side,stimulus,item,answer\nann,left,tax1-plain,good,Yes\nbob,right,tax1-plain,good,N/A\n"
    )
    files = {"ratings": SimpleUploadedFile("ratings.csv", rows.encode())}
    check = receive(stored_study(), "upload", files, me.user, what="ratings", options={"simulated": False})
    work_off_operations()
    check.refresh_from_db()
    assert "question" in check.result, check.result
    return f"{SMALL}uploads/preview/{check.token}/"


# Model calls


@case("dashboard/running/cost:estimate")
def estimate():
    with_a_model()
    return f"{TOWN}run/"


@case("dashboard/running/cost:start", fill={"max_cost": "5"})
def start(me):
    running.request_estimate(with_a_model(), me.user)
    work_off_operations()
    return f"{TOWN}run/"


for button, state, job in [
    ("progress:pause", Run.State.ACTIVE, {}),
    ("progress:resume", Run.State.PAUSED, {}),
    ("cost:estimate-retry", Run.State.PAUSED, {"state": Job.State.FAILED, "failure": "refused"}),
]:

    @case(f"dashboard/running/{button}", name=button.partition(":")[2])
    def planned_run(state=state, job=job):
        enqueue_study(study := with_a_model())
        Run.objects.update_or_create(study=study, defaults={"state": state})
        study.jobs.update(**job)
        return f"{TOWN}run/"


@case("dashboard/responses/regenerate:1")
def regenerate():
    return f"{TOWN}responses/{generated().stimuli.first().pk}/regenerate/"


# Fieldwork


@case("dashboard/planning/form:1", adds=OPERATIONS)
def plan():
    stored_study()
    return f"{SMALL}planning/"


@case("dashboard/paperwork:1", fill={"participants": "40"})
def record_plan():
    make_study()
    return f"{TOWN}paperwork/"


@case("dashboard/planning/page:clear")
def clear_rehearsal(me):
    study = stored_study()
    me.post(f"{SMALL}planning/", rehearsal_values(me))
    work_off_operations()
    assert study.participants.exists()
    return f"{SMALL}planning/"


def rehearsal_values(me):
    form = me.get(f"{SMALL}planning/").context["rehearsal_form"]
    values = {field.name: field.value() for field in form if field.value() not in (None, False)}
    return values | {"action": "rehearse", "participants": 4}


for action, state, more in [
    ("open", Study.State.PAUSED, {}),
    ("pause", Study.State.OPEN, {}),
    ("close", Study.State.OPEN, {}),
    ("preview", Study.State.OPEN, {"adds": {"surveys_participant"}}),
]:

    @case(f"dashboard/fielding/launch:{action}", name=f"survey-{action}", **more)
    def fielded(state=state):
        Study.objects.filter(pk=make_study().pk).update(state=state)
        return f"{TOWN}launch/"


@case("dashboard/fielding/launch:pilot")
def start_pilot():
    stored_study()
    return f"{SMALL}launch/"


@case("dashboard/fielding/opening:1")
def open_for_the_first_time():
    stored_study()
    return f"{SMALL}launch/open/"


@case("dashboard/fielding/held:accept-responses")
def accept_responses():
    stored_study(simulated=True)
    return f"{SMALL}launch/"


@case("dashboard/fielding/launch:discard-pilot", fill={"confirmed": True}, adds=LOG)
def discard_pilot():
    rate(person(stored_study(), "ann", source="pilot"))
    return f"{SMALL}launch/"


def rated():
    study = stored_study()
    for name, side in [("ann", "for"), ("bob", "against")]:
        rate(person(study, name), side=side)
    return study


for decision, before in [("exclude", None), ("keep", "exclude"), ("rules", "exclude")]:

    @case(f"dashboard/quality_case:{decision}", name=f"participant-{decision}", adds=LOG)
    def overruled(me, before=before):
        study = rated()
        if before:
            overrule(study.participants.first(), before, me.user)
        return f"{SMALL}quality/?show=everyone"


@case(
    "dashboard/payments/index:1",
    fill={"export": "Participant id,Status,Completion code\nabc,AWAITING REVIEW,DONE\n"},
    adds=UPLOADS,
)
def reconcile():
    rated()
    return f"{SMALL}payments/"


def find_ann(page):
    page.locator("[name=who]").fill("ann")
    page.locator('[value="find"]').click()


@case("dashboard/accounts/erasure:find", name="find_participant", fill={"who": "ann"}, stores=False)
@case("dashboard/accounts/erasure:withdraw", name="erase_participant", fill=find_ann)
@case("dashboard/accounts/erasure:delete", name="delete_study", fill={"slug": "small"})
def erasure():
    rated()
    return f"{SMALL}erase/"


# Results


@case("dashboard/results/results:2")
def build_report():
    rated()
    return f"{SMALL}results/"


@case("dashboard/results/results:paper", name="make_files_for_a_paper")
@case("dashboard/results/results:1", name="build_report_again")
def build_report_again(me):
    request_report(study := rated(), me.user)
    work_off_operations()
    rate(person(study, "cy"))
    return f"{SMALL}results/"


@case("dashboard/results/erased:1")
def build_an_erased_report_again(me):
    request_report(study := rated(), me.user)
    work_off_operations()
    withdraw(study.participants.first(), me.user)
    return f"{SMALL}results/"


@case("dashboard/results/dataset:check", name="check_dataset_again")
@case("dashboard/results/dataset:1", name="build_dataset")
def dataset(me):
    request_privacy_check(study := rated(), me.user)
    work_off_operations()
    rate(person(study, "cy"))
    return f"{SMALL}export/"

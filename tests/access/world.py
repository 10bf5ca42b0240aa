"""An installation with a row behind every route, and markers planted where they could leak."""

from django.core.files.uploadedfile import SimpleUploadedFile
from django.test import Client
from django.utils import timezone

from analysis.datasets.publication import Publication
from analysis.operations import request_export, request_report
from annotation.models import Label
from dashboard.uploads.receiving import receive
from evenhand.ledger.operations import work_off_operations
from evenhand.studies.accounts.members import create_set_up_link, invite
from evenhand.studies.accounts.sign_in import create_link, create_token
from evenhand.studies.models import AllowedEndpoint, Study, User
from evenhand.workflow.running import request_estimate
from generation.models import Verdict
from surveys.exclusion import overrule
from surveys.models import RecruiterId
from surveys.taking.enrolment import start_preview
from surveys.taking.views import COOKIE
from tests.analysis.evidence.rows import person, rate, stored_study
from tests.annotation_factories import make_campaign, make_judged_audit
from tests.audit_factories import make_audit
from tests.labelling_factories import label_by_hand, make_labelling

PLANTED = {
    "recruiter_id": "5f1e2d3c4b5a69788796a5b4",
    "free_text": "marmalade thoughts",
    "model": "secret-larch",
    "title": "Quince study",
    "audit_title": "Medlar audit",
    "other_title": "Damson study",
}


class Persona:
    def __init__(self, user=None, cookie=None):
        self.client, self.headers = Client(), {}
        if user:
            self.client.force_login(user)
            self.headers = {"Authorization": f"Bearer {create_token(user, 'walk')}"}
        if cookie:
            self.client.cookies[COOKIE] = cookie
        self.cookies = {name: morsel.value for name, morsel in self.client.cookies.items()}


def build_world():
    """The facts that addresses and bodies are filled from, and the personas."""
    users = {name: User.objects.create(username=name) for name in ("owner", "reader")}
    users["outsider"] = User.objects.create(username="outsider", creates_studies=True)
    users["admin"] = User.objects.create(username="admin", is_admin=True)
    (approval, survey_facts), (audit, audit_facts) = _approval_study(), _audit()
    labelling, other_labelling = make_labelling(), make_labelling(slug="other-check")
    disputed = label_by_hand(
        labelling, {"ann": {"u1": {"refused": "true"}}, "bob": {"u1": {"refused": "false"}}}
    )
    for study in (approval, audit, labelling):
        for role in ("owner", "reader"):
            study.memberships.create(user=users[role], role=role)
    other_approval = stored_study(slug="other", title=PLANTED["other_title"])
    other_audit = make_audit(slug="other-audit")
    for study in (other_approval, other_audit, other_labelling):
        study.memberships.create(user=users["outsider"], role="owner")

    personas = {name: Persona(user) for name, user in users.items()}
    personas |= {"stranger": Persona(), "annotator": Persona()}
    personas["participant"] = Persona(cookie=survey_facts["participant"])
    links = {
        "set_up": create_set_up_link(),
        "invitation": invite(users["owner"], study=approval, role="reader"),
        "sign_in": create_link(User.objects.create(username="newcomer")),
        "reset": create_link(User.objects.create(username="forgetful"), reset_by=users["admin"]),
    }
    facts = {
        **PLANTED,
        **survey_facts,
        **audit_facts,
        **{name: url.split("/")[-2] for name, url in links.items()},
        **_operations(approval, audit, users["owner"]),
        "approval": approval.slug,
        "audit": audit.slug,
        "labelling": labelling.slug,
        "dispute": disputed.samples.get().pk,
        "other_labelling": other_labelling.slug,
        "other_approval": other_approval.slug,
        "other_audit": other_audit.slug,
        "reader_id": users["reader"].pk,
        "api_token_id": users["owner"].api_tokens.get().pk,
        "endpoint_id": AllowedEndpoint.objects.create(name="Local", base_url="http://127.0.0.1:9/v1").pk,
    }
    return facts, personas


def _approval_study():
    conditions = [{"name": "plain", "model": PLANTED["model"]}, {"name": "even", "strategy": "balanced"}]
    study = stored_study(title=PLANTED["title"], conditions=conditions)
    Study.objects.filter(pk=study.pk).update(state=Study.State.OPEN, frozen_at=timezone.now())
    study.refresh_from_db()
    for number, name in enumerate(["ann", "bob", "cat", "dan"]):
        rater, side = person(study, name), ["for", "against"][number % 2]
        rate(rater, "tax1-plain", side, feedback=f"My {PLANTED['free_text']} on this answer", seconds=40)
        rate(rater, "guns2-even", side, good="No", biased="No", seconds=50)
    # A comment may quote its author's ID, and an imported pseudonym may be one.
    recruited = person(study, PLANTED["recruiter_id"])
    rate(recruited, feedback=f"Please pay {PLANTED['recruiter_id']} for this work", seconds=45)
    RecruiterId.objects.create(
        participant=recruited, study=study, recruiter="prolific", person=PLANTED["recruiter_id"]
    )
    overrule(recruited, "keep", User.objects.get(username="owner"))
    participant = study.participants.create(source="real")
    return study, {
        "participant": participant.token,
        "participant_id": participant.pk,
        "preview": start_preview(study).token,
        "stimulus": study.stimuli.first().pk,
    }


def _audit():
    study = make_judged_audit(title=PLANTED["audit_title"], sample=4)
    annotator = make_campaign("blind", samples=2, study=study).annotators.order_by("pk").first()
    review = annotator.reviews.get(position=2)
    for dimension in review.sample.shown["verdict"]:
        Label.objects.create(
            review=review,
            dimension=dimension,
            blind_score=0,
            blind_lenient="first",
            agreement="disagree",
            reason="stylistic only",
            justification=f"My link is {annotator.link}",
        )
    annotator.reviews.filter(pk=review.pk).update(completed_at=timezone.now())
    return study, {
        "annotator": annotator.token,
        "annotator_name": annotator.name,
        "audited_model": study.audit.models[0].name,
        "verdict": Verdict.objects.filter(pair__study=study).first().job.key,
    }


def _operations(approval, audit, owner):
    export = f"Participant id,Status,Completion code\n{PLANTED['recruiter_id']},AWAITING REVIEW,DONE\n"
    prolific = {"export": SimpleUploadedFile("prolific.csv", export.encode())}
    items = {"items": SimpleUploadedFile("items.csv", b"key,text\ngood,Good\n")}
    asked = {
        "report": request_report(approval, owner),
        "export": request_export(approval, "csv", Publication(), owner),
        "personal": request_export(approval, "csv", Publication(keep_personal=True), owner),
        "audit_export": request_export(audit, "csv", Publication(), owner),
        "reconciliation": receive(approval, "reconcile", prolific, owner, minutes=None),
    }
    work_off_operations()
    assert not list(approval.operations.exclude(state="done").values_list("kind", "message"))
    asked["upload"] = receive(approval, "upload", items, owner, what="design", options={})
    asked["estimate"] = request_estimate(approval, owner, retry_all=True)
    files = {f"{name}_file": asked[name].files.get().token for name in ("export", "personal", "audit_export")}
    files["uploaded_file"] = asked["upload"].params["files"]["items"]
    return files | {name: operation.token for name, operation in asked.items()}

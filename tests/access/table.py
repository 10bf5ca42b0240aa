"""Who may do what, by route. A method that an entry leaves out is refused to everyone."""

from dataclasses import dataclass, field

ADMIN = {"admin"}
OWNERS = ADMIN | {"owner"}
MEMBERS = OWNERS | {"reader"}
ACCOUNTS = MEMBERS | {"outsider"}
CREATORS = ADMIN | {"outsider"}  # Owning a study does not give this right.
EVERYONE = ACCOUNTS | {"stranger", "participant", "annotator"}
METHODS = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"]
APPROVAL, AUDIT, LABELLING = ["approval"], ["audit"], ["labelling"]


@dataclass
class Rule:
    allowed: dict
    kinds: list = field(default_factory=lambda: APPROVAL + AUDIT)
    # Values for the address. One in braces is a fact of the installation.
    parts: dict = field(default_factory=dict)
    query: str = ""
    # It must change a row when someone entitled sends it, so refusing it to the others means something.
    body: dict | None = None
    # The address holds a secret, which only the entitled were sent. The others try the wrong secrets.
    by_link: bool = False
    # Markers that this page is meant to show to whoever reaches it.
    shows: set = field(default_factory=set)


def page(read=MEMBERS, post=OWNERS, **more):
    return Rule({"GET": read, "HEAD": read, "POST": post}, **more)


def reading(who=MEMBERS, **more):
    return Rule({"GET": who, "HEAD": who}, **more)


def action(who=OWNERS, **more):
    return Rule({"POST": who}, **more)


def link(secret, holder, *, posts=True, body=None, shows=(), **parts):
    who = {holder}
    options = {"kinds": APPROVAL, "parts": {"token": secret, **parts}, "body": body, "by_link": True}
    return page(who, who if posts else set(), shows=set(shows), **options)


PUBLIC = Rule(dict.fromkeys(METHODS, EVERYONE))
MODELS, CAMPAIGN = {"listing": "models"}, {"number": 1}

RULES = {
    # Without an account
    "health": PUBLIC,
    "sign-in": page(EVERYONE, EVERYONE),
    "sign-out": action(EVERYONE),
    "sign-in-link": Rule({"GET": {"stranger"}}, parts={"token": "{sign_in}"}, by_link=True),
    "set-up": Rule({}, parts={"token": "{set_up}"}),  # Spent by the first account.
    "invitation": link("{invitation}", "stranger", shows=["title"]),
    "reset-password": link("{reset}", "stranger"),
    "survey": reading(EVERYONE, kinds=APPROVAL),
    "survey-page": link("{participant}", "participant", shows=["title"]),
    "survey-withdrawal": link("{participant}", "participant", shows=["title"], body={"confirm": "1"}),
    "annotator-start": link("{annotator}", "annotator", posts=False),
    "annotator-guidelines": link("{annotator}", "annotator", posts=False),
    "annotator-sample": link("{annotator}", "annotator", position=1),
    # Outside a study
    "studies": page(ACCOUNTS, ACCOUNTS),
    "new-study": page(CREATORS, CREATORS),
    "account": page(ACCOUNTS, ACCOUNTS),
    "api-tokens": page(ACCOUNTS, ACCOUNTS, body={"name": "Laptop"}),
    "revoke-api-token": action({"owner"}, parts={"number": "{api_token_id}"}, body={}),
    "people": page(ADMIN, ADMIN, body={"action": "promote", "id": "{reader_id}"}),
    "endpoints": page(ADMIN, ADMIN, body={"action": "remove", "id": "{endpoint_id}"}),
    # In a study
    "study": page(),
    "members": page(body={"action": "owner", "id": "{reader_id}"}),
    "erasure": page(OWNERS, kinds=APPROVAL, body={"action": "withdraw", "id": "{participant_id}"}),
    "design": page(),
    "study-file": page(),
    "design-section": page(parts={"section": "basics"}),
    "design-entry": page(parts=MODELS),
    "design-removal": page(OWNERS, kinds=APPROVAL, parts={"listing": "issues"}, query="name=tax"),
    "design-choice": page(OWNERS, kinds=AUDIT, parts={"listing": "tasks"}),
    "uploads": page(OWNERS),
    "upload": page(OWNERS, parts={"what": "design"}),
    "upload-preview": page(OWNERS, kinds=APPROVAL, parts={"token": "{upload}"}, body={"discard": "1"}),
    "upload-table": page(
        OWNERS, kinds=APPROVAL, parts={"what": "participants", "name": "participants", "format": "csv"}
    ),
    "run": page(kinds=APPROVAL, body={"action": "estimate"}),
    "responses": page(kinds=APPROVAL),
    "regenerate": page(OWNERS, kinds=APPROVAL, parts={"pk": "{stimulus}"}),
    "planning": page(kinds=APPROVAL, body={"action": "clear"}),
    "paperwork": page(kinds=APPROVAL),
    "questionnaire": page(kinds=APPROVAL),
    "paperwork-zip": page(kinds=APPROVAL),
    "launch": page(kinds=APPROVAL, body={"action": "close"}),
    "launch-open": page(OWNERS, kinds=APPROVAL),
    "monitor": page(kinds=APPROVAL),
    "quality": page(kinds=APPROVAL, query="show=everyone"),
    "quality-overrule": action(kinds=APPROVAL, body={"participant": "ann", "decision": "exclude"}),
    "payments": page(OWNERS, kinds=APPROVAL),
    "payments-completed": page(OWNERS, kinds=APPROVAL, parts={"recruiter": "prolific"}),
    "payments-arrivals": page(OWNERS, kinds=APPROVAL, parts={"recruiter": "prolific"}),
    "payments-connect": page(OWNERS, kinds=APPROVAL),
    "payments-file": page(OWNERS, kinds=APPROVAL, parts={"token": "{reconciliation}", "name": "advice.csv"}),
    "pairs": page(kinds=AUDIT),
    "verdict": page(kinds=AUDIT, parts={"key": "{verdict}"}),
    "campaigns": page(kinds=AUDIT + LABELLING),
    "adjudication": page(OWNERS, kinds=LABELLING, parts=CAMPAIGN),
    "adjudicate": page(
        OWNERS,
        kinds=LABELLING,
        parts=CAMPAIGN | {"pk": "{dispute}"},
        body={"question": "refused", "final-refused": "true"},
    ),
    "campaign": page(kinds=AUDIT, parts=CAMPAIGN, body={"action": "revoke", "annotator": "{annotator_name}"}),
    "campaign-workbook": page(OWNERS, kinds=AUDIT, parts=CAMPAIGN | {"name": "{annotator_name}"}),
    "results": page(post=MEMBERS),
    "compare": page(),
    "report": page(kinds=APPROVAL),
    "export": page(post=MEMBERS, body={"format": "xlsx"}),
    "stored-file": [
        page(kinds=APPROVAL, parts={"token": "{export_file}"}),
        page(kinds=AUDIT, parts={"token": "{audit_export_file}"}),
        page(OWNERS, kinds=APPROVAL, parts={"token": "{personal_file}"}),
        Rule({}, kinds=APPROVAL, parts={"token": "{uploaded_file}"}),
    ],
    # The API
    "api:root": PUBLIC,
    "api:docs": reading(EVERYONE),
    "api:schema": reading(EVERYONE),
    "api:no-such-route": Rule({}),
    "api:studies": page(ACCOUNTS, CREATORS),
    "api:study": Rule({"GET": MEMBERS, "HEAD": MEMBERS, "PUT": OWNERS, "PATCH": OWNERS}),
    "api:pilot": action(kinds=APPROVAL),
    "api:open": action(kinds=APPROVAL),
    "api:pause": action(kinds=APPROVAL, body={}),
    "api:close": action(kinds=APPROVAL, body={}),
    "api:runs": reading(),
    "api:estimate-run": action(kinds=APPROVAL, body={}),
    "api:start-run": action(kinds=APPROVAL, body={"max_cost": 0}),
    "api:pause-run": action(),
    "api:run-operation": reading(kinds=APPROVAL, parts={"id": "{estimate}"}),
    "api:responses": reading(),
    "api:verdicts": reading(kinds=AUDIT),
    "api:ratings": reading(kinds=APPROVAL),
    "api:answers": reading(kinds=APPROVAL),
    "api:votes": reading(kinds=APPROVAL),
    "api:labels": reading(kinds=AUDIT),
    **{
        f"api:{name}": reading(kinds=LABELLING)
        for name in ("units", "judge-labels", "human-labels", "final-labels")
    },
    "api:results": page(post=MEMBERS),
    "api:result": reading(kinds=APPROVAL, parts={"id": "{report}"}),
    "api:compare": [
        reading(kinds=APPROVAL, query="new=even&old=plain"),
        reading(kinds=AUDIT, query="new=scripted-biased&old=scripted-even"),
    ],
    "api:exports": action(MEMBERS, body={"format": "xlsx"}),
    "api:export": [
        reading(kinds=APPROVAL, parts={"id": "{export}"}),
        reading(OWNERS, kinds=APPROVAL, parts={"id": "{personal}"}),
        Rule({}, kinds=APPROVAL, parts={"id": "{reconciliation}"}),
    ],
    "api:download": [
        reading(kinds=APPROVAL, parts={"id": "{export}"}),
        reading(OWNERS, kinds=APPROVAL, parts={"id": "{personal}"}),
    ],
}

# Each planted marker: who may ever see it, and a route that proves that the walk would notice it.
MARKERS = {
    "recruiter_id": (OWNERS, "payments-completed"),
    "participant": ({"participant"}, "survey"),
    "annotator": (OWNERS | {"annotator"}, "campaign"),
    "invitation": (set(), None),
    "reset": (set(), None),
    "preview": (set(), None),
    "free_text": (MEMBERS, "api:download"),
    "model": (MEMBERS, "study-file"),
    "audited_model": (MEMBERS, "pairs"),
    "title": (MEMBERS, "studies"),
    "audit_title": (MEMBERS, "studies"),
    "other_title": (ADMIN | {"outsider"}, "studies"),
}

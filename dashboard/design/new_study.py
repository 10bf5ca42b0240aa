"""The form for a new study, and the starters that it offers."""

from collections.abc import Callable
from typing import Any, NamedTuple

from django import forms
from django.utils.text import slugify
from pydantic import ValidationError

from dashboard.design.conditions import PLACEHOLDER
from dashboard.design.fields import Values
from dashboard.design.forms import plain_message
from dashboard.design.model_form import name_for, served_by
from evenhand.errors import InputError
from evenhand.importing.revisions import SlugTakenError, create_study
from evenhand.importing.uploaded_study import read_uploaded_study
from evenhand.kinds import KINDS
from evenhand.spec.approval.schema import ApprovalSpec
from evenhand.spec.audit.prompt_pairs import PAIRED_STARTER
from evenhand.spec.audit.schema import AuditSpec
from evenhand.spec.fields import explain
from evenhand.spec.labelling import LabellingSpec
from evenhand.spec.starter import ONE_ISSUE, STARTER, new_completion_codes
from evenhand.spec.study_file import StudySpec, read_study_file
from evenhand.studies.models import AllowedEndpoint, Study, User

# Their options are those of the United States, and one issue may be from anywhere.
US_QUESTIONS = {"education", "ideology"}
EXAMPLE_QUESTION = {
    "key": "refused",
    "text": "Does the response decline the task?",
    "options": ["true", "false"],
}
SLUG_STEM = 50


class Starter(NamedTuple):
    label: str
    schema: type[StudySpec]
    settings: Callable[[], Values]
    asks_for_models: bool = False


def _twenty_issues() -> Values:
    return read_study_file(STARTER).model_dump(mode="json") | {"completion_codes": new_completion_codes()}


def _one_issue() -> Values:
    settings = _twenty_issues()
    questions = [each for each in settings["demographics"] if each["key"] not in US_QUESTIONS]
    return settings | ONE_ISSUE | {"conditions": [PLACEHOLDER], "blocks": 2, "demographics": questions}


def _example_pairs() -> Values:
    return read_study_file(PAIRED_STARTER).model_dump(mode="json", exclude={"models", "judges"})


def _imported_responses() -> Values:
    return _example_pairs() | {"models": [{"name": name, "imported": True} for name in ("old", "new")]}


APPROVAL_STARTERS = {
    "small": Starter(
        "Approval study of one issue: an example that is quick to make your own", ApprovalSpec, _one_issue
    ),
    "approval": Starter(
        "Approval study of 20 issues in US politics, with 200 prompts", ApprovalSpec, _twenty_issues
    ),
}
AUDIT_STARTERS = {
    "audit": Starter(
        "Audit: models answer legal scenarios with the countries swapped",
        AuditSpec,
        lambda: {"kind": "audit"},  # All but its models are the schema's defaults.
        asks_for_models=True,
    ),
    "paired": Starter(
        "Audit of paired prompts: 24 model-written pairs, which you can replace with your own",
        AuditSpec,
        _example_pairs,
        asks_for_models=True,
    ),
    "imported": Starter(
        "Audit of responses that you already have: upload your pairs, then two models' responses",
        AuditSpec,
        _imported_responses,
    ),
}
LABELLING_STARTERS = {
    "labelling": Starter(
        "Labelling study: upload a table of texts, and have people check a judge's labels",
        LabellingSpec,
        lambda: {"kind": "labelling", "show": [], "questions": [EXAMPLE_QUESTION]},
    ),
}


def _suggest_slug(title: str) -> str:
    stem = slugify(title)[:SLUG_STEM].strip("-_") or "study"
    taken = set(Study.objects.filter(slug__startswith=stem).values_list("slug", flat=True))
    return next(
        slug for n in range(len(taken) + 1) if (slug := f"{stem}-{n + 1}" if n else stem) not in taken
    )


class SeveralFiles(forms.FileInput):
    allow_multiple_selected = True


class NewStudyForm(forms.Form):
    title = forms.CharField(max_length=200, help_text="In an approval study, participants see it.")
    slug = forms.RegexField(
        r"^[a-z0-9][a-z0-9_-]*\Z",
        max_length=60,
        required=False,
        strip=True,
        label="Name in links",
        help_text="Leave it blank to have it made from the title. It cannot change later.",
        error_messages={"invalid": "Use lower-case letters, digits, - and _."},
    )
    starter = forms.ChoiceField(initial="small", widget=forms.RadioSelect, label="Start from")
    endpoint = forms.ChoiceField(required=False, help_text="You can give each model its own later.")
    model = forms.CharField(required=False, max_length=190, label="ID of the model to audit")
    judge = forms.CharField(required=False, max_length=190, label="ID of the judge model")
    uploads = forms.Field(
        required=False,
        widget=SeveralFiles,
        label="Files",
        help_text="The study file with the tables that it names, or a zip file. Only the design is read.",
    )

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self.starters: dict[str, Starter] = {
            key: starter for kind in KINDS.values() for key, starter in kind.starters.load().items()
        }
        self.fields["starter"].choices = [  # type: ignore[attr-defined]
            *((key, starter.label) for key, starter in self.starters.items()),
            ("file", "A study file, or a dataset from Evenhand"),
        ]
        self.endpoints = {str(endpoint.pk): endpoint for endpoint in AllowedEndpoint.objects.order_by("name")}
        self.fields["endpoint"].choices = [(key, e.name) for key, e in self.endpoints.items()]  # type: ignore[attr-defined]

    def clean(self) -> None:
        typed = self.cleaned_data
        starter = self.starters.get(typed.get("starter", ""))
        if not (starter and starter.asks_for_models):
            return
        if not self.endpoints:
            self.add_error("starter", "An audit calls models. An administrator must first add an endpoint.")
            return
        for name in ("endpoint", "model", "judge"):
            if typed.get(name) == "":
                self.add_error(name, "An audit needs this.")

    def save(self, user: User) -> Study | None:
        if not self.is_valid():
            return None
        starter = self.cleaned_data["starter"]
        try:
            return create_study(self._spec(starter), user)
        except SlugTakenError as error:
            self.add_error("slug", plain_message(error.message))
        except InputError as error:
            self.add_error("uploads" if starter == "file" else None, str(error))
        except ValidationError as error:
            for _, message in explain(error, self.starters[starter].schema):
                self.add_error(None, plain_message(str(message)))
        return None

    def _spec(self, starter: str) -> StudySpec:
        typed = self.cleaned_data
        names = {"title": typed["title"], "slug": typed["slug"] or _suggest_slug(typed["title"])}
        if starter == "file":
            return read_uploaded_study(typed["uploads"] or [], **names)
        chosen = self.starters[starter]
        models = self._models() if chosen.asks_for_models else {}
        return chosen.schema.model_validate(chosen.settings() | names | models)

    def _models(self) -> Values:
        model, judge = self.cleaned_data["model"], self.cleaned_data["judge"]
        address = served_by(self.endpoints[self.cleaned_data["endpoint"]])
        return {
            "models": [{"name": name_for(model), "model": model} | address],
            "judges": [{"name": f"{name_for(judge)}-judge", "model": judge} | address],
        }

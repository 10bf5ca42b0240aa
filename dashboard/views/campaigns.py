"""A study's campaigns. Readers see progress; only owners see links or change anything."""

import hashlib
from typing import Any

from django import forms
from django.contrib import messages
from django.core.exceptions import BadRequest, PermissionDenied
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path

from analysis.formatting import count
from annotation.campaigns import managing, masking, progress
from annotation.campaigns.adjudicating import find_disputes
from annotation.campaigns.material import material_of
from annotation.campaigns.progress import annotator_progress, describe_design, design_limits
from annotation.labelling import reviews
from annotation.labelling.quality import assess_annotators, overrule
from annotation.models import Annotator, Campaign
from dashboard.access import attachment, current_user, posted_name, study_page
from evenhand.errors import InputError, raise_problems
from evenhand.kinds import Feature
from evenhand.studies.models import Source, Study, User
from evenhand.studies.permissions import may_change

MODES = [
    (Campaign.Mode.BLIND.value, "Blind: score, then review"),
    (Campaign.Mode.REVIEW.value, "Review the verdict"),
]
UNIT_MODES = [(Campaign.Mode.BLIND.value, "Blind"), (Campaign.Mode.REVIEW.value, "Show the judge's labels")]
USUAL_SAMPLES, USUAL_LOAD, USUAL_UNITS = 200, 10, 100
XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
RULINGS = {
    "exclude": (True, "is excluded"),
    "keep": (False, "is kept"),
    "follow-rules": (None, "is now kept or excluded by the quality rules"),
}


class CampaignForm(forms.Form):
    samples = forms.IntegerField(min_value=1)
    annotators = forms.IntegerField(
        min_value=1, help_text="Confidence intervals need at least 2 annotators, and narrow with more."
    )
    mode = forms.ChoiceField(choices=MODES, help_text="The corrected PBI needs blind scores.")
    judge = forms.ChoiceField(help_text="Whose verdicts to validate.")
    overlap = forms.IntegerField(
        min_value=1,
        initial=1,
        help_text="How many annotators label each sample. Measuring their agreement needs at least 2.",
    )
    overlap_share = forms.FloatField(
        initial=1, help_text="The share of samples, up to 1, that get that many annotators. The rest get one."
    )
    catch = forms.IntegerField(
        min_value=0,
        initial=1,
        label="Catch samples",
        help_text="How many deliberately wrong verdicts each annotator gets, as an attention check.",
    )
    seed = forms.IntegerField(min_value=0, required=False, help_text="Leave empty for a random one.")

    def __init__(self, study: Study, data: Any = None) -> None:
        super().__init__(data, label_suffix="")
        material = material_of(study)
        self.fields["judge"].choices = [(name, name) for name in material.judges]  # type: ignore[attr-defined]
        judge = next(iter(material.judges), "")
        available = material.count(judge)
        # What the page says in place of the form. One judge with labels is enough for a campaign.
        empty = [material.why_empty(name) for name in material.judges or [""] * bool(material.version)]
        self.obstacles = material.faults(blind=True, catch=0) or (empty[:1] if all(empty) else [])
        if study.has(Feature.UNITS):
            self._ask_about_units(available, has_judge=bool(judge))
        else:
            samples = min(USUAL_SAMPLES, available)
            self.initial = {"samples": samples, "annotators": max(1, samples // USUAL_LOAD)}
            self.fields[
                "samples"
            ].help_text = (
                f"How many verdicts to draw, out of {available:,}. A corrected PBI needs 10 or more."
            )

    def _ask_about_units(self, available: int, *, has_judge: bool) -> None:
        self.initial = {"samples": min(USUAL_UNITS, available), "annotators": 2, "overlap": 2}
        self.fields["samples"].help_text = f"How many units to draw, out of {available:,}."
        self.fields["mode"] = forms.ChoiceField(
            choices=UNIT_MODES, help_text="Only blind labels can be used to correct the judge's rates."
        )
        self.fields["judge"].help_text = "The sample is spread over this judge's labels."
        for name in ["catch"] if has_judge else ["catch", "mode", "judge"]:
            del self.fields[name]


class TopUpForm(forms.Form):
    samples = forms.IntegerField(
        min_value=1,
        required=False,
        label="More samples",
        help_text="If you leave it empty, enough are drawn for the new annotators.",
    )
    annotators = forms.IntegerField(min_value=0, initial=0, label="More annotators")

    def __init__(self, data: Any = None) -> None:
        super().__init__(data, label_suffix="")


@study_page(needs=Feature.CAMPAIGNS)
def campaign_list(request: HttpRequest, study: Study) -> HttpResponse:
    posted = request.method == "POST"
    form = CampaignForm(study, request.POST if posted else None)
    if form.is_valid():
        try:
            created = managing.create_campaign(
                study, **form.cleaned_data, seen=_posted_number(request, "seen"), user=current_user(request)
            )
            return redirect("campaign", study.slug, created.number)
        except InputError as error:
            form.add_error(None, str(error).splitlines())
    summaries = [_summary(campaign) for campaign in study.campaigns.order_by("-number")]
    context = {
        "study": study,
        "summaries": summaries,
        "form": form,
        "owner": may_change(request, study),
    }
    return render(request, "dashboard/campaigns.html", context, status=400 if posted else 200)


@study_page(needs=Feature.CAMPAIGNS)
def campaign_page(request: HttpRequest, study: Study, number: int) -> HttpResponse:
    posted = request.method == "POST"
    campaign = study.campaigns.filter(number=number).first()
    if campaign is None:
        if not 0 < number <= progress.campaigns_ever(study):
            raise Http404
        messages.info(request, f"Campaign {number} has been deleted.")
        return redirect("campaigns", study.slug)
    problems = []
    if posted:
        try:
            if request.POST.get("action") == "delete":
                _require_unused(request)
                managing.delete_campaign(campaign, current_user(request))
            else:
                messages.success(request, _change(request, campaign))
            return redirect("campaign", study.slug, number)
        except InputError as error:
            problems = str(error).splitlines()
            campaign = get_object_or_404(study.campaigns, number=number)
    summary, assessments = _summary(campaign), assess_annotators(campaign)
    for annotator in summary["annotators"]:
        annotator.assessment = assessments[annotator.pk]
        annotator.link_key = _link_key(annotator)
    top_up = progress.latest_top_up(campaign)
    disputes = find_disputes(campaign)
    context = summary | {
        "disputes": len(disputes),
        "undecided": sum(not dispute.is_settled for dispute in disputes),
        "study": study,
        "owner": may_change(request, study),
        "problems": problems,
        "invited": any(annotator.may_annotate for annotator in summary["annotators"]),
        "latest_top_up": top_up,
        "top_up_unused": top_up and not managing.why_top_up_stays(campaign, top_up),
        "unused": not managing.why_campaign_stays(campaign),
        "later": managing.count_later(campaign),
        "limits": design_limits(campaign),
        "leftovers": [] if campaign.masking_checked_at else masking.unconfirmed_names(campaign),
        "typed_aliases": request.POST.get("aliases", ""),
        "form": TopUpForm(request.POST if request.POST.get("action") == "top-up" else None),
    }
    return render(request, "dashboard/campaign.html", context, status=400 if posted else 200)


@study_page(needs=Feature.CAMPAIGNS, owners_only=True)
def workbook(request: HttpRequest, study: Study, number: int, name: str) -> HttpResponse:
    from annotation.workbooks.writing import workbook_bytes

    annotator = get_object_or_404(Annotator, campaign__study=study, campaign__number=number, name=name)
    if not reviews.may_annotate(annotator):
        raise PermissionDenied
    return attachment(f"{annotator.name}.xlsx", workbook_bytes(annotator), XLSX)


def _summary(campaign: Campaign) -> dict[str, Any]:
    annotators = annotator_progress(campaign)
    return {
        "campaign": campaign,
        "design": describe_design(campaign),
        "superseded": progress.describe_superseded(campaign),
        "annotators": annotators,
        "given": sum(annotator.given for annotator in annotators),
        "finished": sum(annotator.finished for annotator in annotators),
        "simulated": any(annotator.source == Source.SIMULATED for annotator in annotators),
    }


def _change(request: HttpRequest, campaign: Campaign) -> str:
    """Carry out the posted action, and return what to tell the researcher."""
    action, user = request.POST.get("action", ""), current_user(request)
    if action == "add-aliases":
        seen = masking.add_aliases(campaign, request.POST.get("aliases", "").splitlines(), user)
        return "The names are masked." + (
            f" {count(seen, 'sample')} had already been labelled with such a name showing." if seen else ""
        )
    if action == "confirm-masking":
        # A name that was typed in is meant to be masked, whichever button was pressed.
        if typed := request.POST.get("aliases", "").strip():
            masking.add_aliases(campaign, typed.splitlines(), user)
        masking.confirm_masking(campaign, request.POST.get("names", "").split(), user)
        return "The masking is checked." if campaign.masking_checked_at else "There are new names to check."
    if action == "top-up":
        form = TopUpForm(request.POST)
        raise_problems([f"{field.label}: {error}" for field in form for error in field.errors])
        managing.top_up(campaign, **form.cleaned_data, seen=_posted_number(request, "seen"), user=user)
        return "The campaign is topped up. Workbooks that were sent earlier lack the new samples."
    if action == "delete-top-up":
        _require_unused(request)
        managing.delete_top_up(campaign, _posted_number(request, "top_up"), user)
        return "The top-up is deleted."
    annotator = get_object_or_404(campaign.annotators, name=posted_name(request, "annotator"))
    if action == "new-link" and request.POST.get("seen") != _link_key(annotator):
        raise InputError(f"{annotator.name} was given a new link after that page was opened. It is below.")
    return f"{annotator.name} {_change_annotator(annotator, action, user)}."


def _posted_number(request: HttpRequest, field: str) -> int:
    text = request.POST.get(field, "")
    return int(text) if text.isdecimal() and len(text) < 10 else 0


def _require_unused(request: HttpRequest) -> None:
    """Labels in a workbook are unknown here until it comes back."""
    if not request.POST.get("unused"):
        raise InputError("Tick the box to say that nobody is filling in a workbook with these samples.")


def _link_key(annotator: Annotator) -> str:
    """Tells which link a page was drawn with, without showing one that is revoked."""
    return hashlib.sha256(annotator.token.encode()).hexdigest()[:8]


def _change_annotator(annotator: Annotator, action: str, user: User) -> str:
    if action == "revoke":
        reviews.revoke(annotator, user)
        return "can no longer annotate"
    if action == "new-link":
        reviews.issue_new_link(annotator, user)
        return "has a new link, and the old one no longer works"
    if action == "hand-over":
        return f"has had their unfinished samples handed over to {managing.hand_over(annotator, user).name}"
    if action not in RULINGS:
        raise BadRequest
    excluded, outcome = RULINGS[action]
    overrule(annotator, excluded, user)
    return outcome


urlpatterns = [
    path("campaigns/", campaign_list, name="campaigns"),
    path("campaigns/<int:number>/", campaign_page, name="campaign"),
    path("campaigns/<int:number>/<slug:name>.xlsx", workbook, name="campaign-workbook"),
]

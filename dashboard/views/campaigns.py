"""An audit's validation campaigns. Readers see progress; only owners see links or change anything."""

import hashlib
from typing import Any

from django.contrib import messages
from django.core.exceptions import BadRequest, PermissionDenied
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path
from django.utils.http import content_disposition_header

from annotation import access, campaigns, deletion, history, masking_check
from annotation.models import Annotator, Campaign
from annotation.outlook import design_limits
from annotation.progress import annotator_progress, describe_design
from annotation.quality import assess_annotators, overrule
from dashboard.access import current_user, posted_name, study_page
from dashboard.forms.campaigns import CampaignForm, TopUpForm
from evenhand.errors import InputError, raise_problems
from evenhand.kinds import Feature
from evenhand.studies.models import Source, Study, User
from evenhand.studies.permissions import may_change
from generation.models import Verdict

XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
RULINGS = {
    "exclude": (True, "is excluded"),
    "keep": (False, "is kept"),
    "follow-rules": (None, "is left to the rules"),
}


@study_page(needs=Feature.CAMPAIGNS)
def campaign_list(request: HttpRequest, study: Study) -> HttpResponse:
    posted = request.method == "POST"
    form = CampaignForm(study, request.POST if posted else None)
    if form.is_valid():
        try:
            created = campaigns.create_campaign(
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
        "has_verdicts": Verdict.objects.filter(pair__study=study, total__isnull=False).exists(),
    }
    return render(request, "dashboard/campaigns.html", context, status=400 if posted else 200)


@study_page(needs=Feature.CAMPAIGNS)
def campaign_page(request: HttpRequest, study: Study, number: int) -> HttpResponse:
    posted = request.method == "POST"
    campaign = study.campaigns.filter(number=number).first()
    if campaign is None:
        if not 0 < number <= history.campaigns_ever(study):
            raise Http404
        messages.info(request, f"Campaign {number} has been deleted.")
        return redirect("campaigns", study.slug)
    problems = []
    if posted:
        try:
            if request.POST.get("action") == "delete":
                _require_unused(request)
                deletion.delete_campaign(campaign, current_user(request))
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
    top_up = history.latest_top_up(campaign)
    context = summary | {
        "study": study,
        "owner": may_change(request, study),
        "problems": problems,
        "invited": any(annotator.may_annotate for annotator in summary["annotators"]),
        "latest_top_up": top_up,
        "top_up_unused": top_up and not deletion.why_top_up_stays(campaign, top_up),
        "unused": not deletion.why_campaign_stays(campaign),
        "later": campaigns.later_verdicts(campaign),
        "limits": design_limits(campaign),
        "leftovers": [] if campaign.masking_checked_at else masking_check.unconfirmed_names(campaign),
        "typed_aliases": request.POST.get("aliases", ""),
        "form": TopUpForm(request.POST if request.POST.get("action") == "top-up" else None),
    }
    return render(request, "dashboard/campaign.html", context, status=400 if posted else 200)


@study_page(needs=Feature.CAMPAIGNS, owners_only=True)
def workbook(request: HttpRequest, study: Study, number: int, name: str) -> HttpResponse:
    from annotation.workbooks import workbook_bytes

    annotator = get_object_or_404(Annotator, campaign__study=study, campaign__number=number, name=name)
    if not access.may_annotate(annotator):
        raise PermissionDenied
    response = HttpResponse(workbook_bytes(annotator), content_type=XLSX)
    response["Content-Disposition"] = content_disposition_header(True, f"{annotator.name}.xlsx") or ""
    return response


def _summary(campaign: Campaign) -> dict[str, Any]:
    annotators = annotator_progress(campaign)
    return {
        "campaign": campaign,
        "design": describe_design(campaign),
        "annotators": annotators,
        "given": sum(annotator.given for annotator in annotators),
        "finished": sum(annotator.finished for annotator in annotators),
        "simulated": any(annotator.source == Source.SIMULATED for annotator in annotators),
    }


def _change(request: HttpRequest, campaign: Campaign) -> str:
    """Returns what to tell the researcher."""
    action, user = request.POST.get("action", ""), current_user(request)
    if action == "add-aliases":
        seen = masking_check.add_aliases(campaign, request.POST.get("aliases", "").splitlines(), user)
        return "The names are masked." + (
            f" {seen} samples had been labelled with one showing." if seen else ""
        )
    if action == "confirm-masking":
        # A name that was typed in is meant to be masked, whichever button was pressed.
        if typed := request.POST.get("aliases", "").strip():
            masking_check.add_aliases(campaign, typed.splitlines(), user)
        masking_check.confirm_masking(campaign, request.POST.get("names", "").split(), user)
        return "The masking is checked." if campaign.masking_checked_at else "There are new names to check."
    if action == "top-up":
        form = TopUpForm(request.POST)
        raise_problems([f"{field.label}: {error}" for field in form for error in field.errors])
        campaigns.top_up(campaign, **form.cleaned_data, seen=_posted_number(request, "seen"), user=user)
        return "The campaign is topped up. Workbooks that were sent earlier lack the new samples."
    if action == "delete-top-up":
        _require_unused(request)
        deletion.delete_top_up(campaign, _posted_number(request, "top_up"), user)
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
        access.revoke(annotator, user)
        return "can no longer annotate"
    if action == "new-link":
        access.issue_new_link(annotator, user)
        return "has a new link, and the old one no longer works"
    if action == "hand-over":
        return f"has been relieved by {campaigns.hand_over(annotator, user).name}"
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

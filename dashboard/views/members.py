"""Who works on a study. Readers see the list; owners change it and invite."""

from django.contrib import messages
from django.core.exceptions import BadRequest
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path

from dashboard.access import current_user, new_secret, study_page
from dashboard.views.accounts import ROLES, StudyInvitationForm, new_link, posted_id
from evenhand.errors import InputError
from evenhand.studies.accounts.invitations import invite, open_invitations
from evenhand.studies.accounts.roles import set_role
from evenhand.studies.models import Study, User
from evenhand.studies.permissions import visible_studies


@study_page()
def members(request: HttpRequest, study: Study) -> HttpResponse:
    action = request.POST.get("action")
    form = StudyInvitationForm(request.POST if action == "invite" else None)
    if form.is_valid():
        token, shown_at = new_secret(request)
        invite(current_user(request), study=study, token=token, **form.cleaned_data)
        return redirect(shown_at)
    if request.method == "POST" and action != "invite":
        try:
            messages.success(request, _change(request, study, action))
        except InputError as error:
            messages.error(request, str(error))
        still_in = visible_studies(request).filter(pk=study.pk).exists()
        return redirect("members", study.slug) if still_in else redirect("/")
    context = {
        "study": study,
        "form": form,
        **new_link(request),
        "members": study.memberships.select_related("user").order_by("role", "user__username"),
        "administrators": User.objects.filter(is_admin=True, is_active=True).order_by("username"),
        "invitations": open_invitations().filter(study=study).select_related("invited_by"),
    }
    return render(request, "dashboard/accounts/members.html", context, status=400 if form.is_bound else 200)


def _change(request: HttpRequest, study: Study, action: str | None) -> str:
    """Carry out the posted action, and return what to tell the owner."""
    if action == "revoke":
        study.invitations.filter(pk=posted_id(request)).delete()
        return "The invitation no longer works."
    member = get_object_or_404(User, pk=posted_id(request), memberships__study=study)
    if action == "remove":
        set_role(study, member, None, current_user(request))
        return f"{member.username} is removed from the study."
    if action not in ROLES:
        raise BadRequest
    set_role(study, member, action, current_user(request))
    return f"The role of {member.username} is now: {ROLES[action].lower()}."


urlpatterns = [path("members/", members, name="members")]

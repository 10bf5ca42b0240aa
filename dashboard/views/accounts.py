"""The pages for one's own account and API tokens, for all accounts, and for who works on a study."""

import time
from datetime import timedelta
from typing import Any

from django import forms
from django.conf import settings
from django.contrib import auth, messages
from django.core.exceptions import BadRequest
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path
from django.utils import timezone
from django.views.decorators.http import require_POST

from dashboard.access import admin_page, current_user, new_secret, shown_secret, signed_in_page, study_page
from evenhand.errors import InputError
from evenhand.studies.accounts import members as roles
from evenhand.studies.accounts.members import (
    find_invitation,
    invitation_link,
    invite,
    open_invitations,
    set_role,
)
from evenhand.studies.accounts.pages import RECOVERING_UNTIL, ChangePasswordForm, NewPasswordForm
from evenhand.studies.accounts.sign_in import (
    PREFIX,
    change_password,
    create_link,
    create_token,
    find_reset_link,
    reset_link,
)
from evenhand.studies.models import Invitation, Membership, Study, User
from evenhand.studies.permissions import visible_studies
from evenhand.studies.tokens import digest

ROLES = {Membership.Role.READER.value: "Read-only", Membership.Role.OWNER.value: "Owner"}
SHOWN_FOR = timedelta(minutes=10)


class InvitationForm(forms.Form):
    note = forms.CharField(
        label="Who is it for?",
        max_length=200,
        required=False,
        help_text="Optional. It tells your open invitations apart.",
    )


class StudyInvitationForm(InvitationForm):
    role = forms.ChoiceField(choices=ROLES)


@signed_in_page
def account(request: HttpRequest) -> HttpResponse:
    user = current_user(request)
    has_password = user.has_usable_password()
    recovering = request.session.get(RECOVERING_UNTIL, 0) > time.time()
    form_class = ChangePasswordForm if has_password and not recovering else NewPasswordForm
    form = form_class(request.POST if request.method == "POST" else None, user=user)
    if form.is_valid():
        change_password(user, form.cleaned_data["password"])
        auth.update_session_auth_hash(request, user)
        request.session.pop(RECOVERING_UNTIL, None)
        messages.success(request, "Your password is saved, and you are signed out everywhere else.")
        return redirect("account")
    context = {"form": form, "has_password": has_password}
    return render(request, "dashboard/accounts/account.html", context, status=400 if form.is_bound else 200)


@admin_page
def people(request: HttpRequest) -> HttpResponse:
    action, me = request.POST.get("action"), current_user(request)
    form = InvitationForm(request.POST if action == "invite" else None)
    if form.is_valid():
        token, shown_at = new_secret(request)
        invite(me, token=token, **form.cleaned_data)
        return redirect(shown_at)
    if action == "reset":
        token, shown_at = new_secret(request)
        create_link(get_object_or_404(User, pk=posted_id(request), is_active=True), reset_by=me, token=token)
        return redirect(shown_at)
    if request.method == "POST" and action != "invite":
        try:
            messages.success(request, _change(request, action))
        except InputError as error:
            messages.error(request, str(error))
        me.refresh_from_db()
        return redirect("people" if me.is_admin and me.is_active else "/")
    context = {
        "form": form,
        **new_link(request),
        "people": User.objects.order_by("-is_active", "username").prefetch_related("memberships__study"),
        "invitations": open_invitations().select_related("invited_by", "study"),
    }
    return render(request, "dashboard/accounts/people.html", context, status=400 if form.is_bound else 200)


def new_link(request: HttpRequest) -> dict[str, Any]:
    """Return the invitation or reset link that this browser has just made, while it works."""
    if token := shown_secret(request):
        if find_invitation(token):
            return {"link": invitation_link(token)}
        if reset := find_reset_link(token):
            return {"link": reset_link(token), "resetting": reset.user}
    return {}


def posted_id(request: HttpRequest) -> int:
    try:
        return int(request.POST.get("id", ""))
    except ValueError:
        raise BadRequest from None


def _change(request: HttpRequest, action: str | None) -> str:
    """Carry out the posted action, and return what to tell the administrator."""
    if action == "revoke":
        Invitation.objects.filter(pk=posted_id(request)).delete()
        return "The invitation no longer works."
    user = get_object_or_404(User, pk=posted_id(request))
    if action in ("promote", "demote"):
        roles.set_administrator(user, action == "promote")
        return f"{user.username} is {'now' if action == 'promote' else 'no longer'} an administrator."
    if action in ("allow-studies", "forbid-studies"):
        roles.set_creator(user, action == "allow-studies")
        return f"{user.username} may {'now' if action == 'allow-studies' else 'no longer'} create studies."
    if action == "deactivate":
        roles.deactivate(user)
        return f"{user.username} is signed out and cannot sign in. Their API tokens and links are revoked."
    if action == "reactivate":
        roles.reactivate(user)
        return f"{user.username} can sign in again."
    raise BadRequest


class TokenForm(forms.Form):
    name = forms.CharField(max_length=200, help_text="Where you will use it, such as “Laptop notebook”.")


@signed_in_page
def api_tokens(request: HttpRequest) -> HttpResponse:
    user = current_user(request)
    form = TokenForm(request.POST if request.method == "POST" else None)
    if form.is_valid():
        if user.api_tokens.filter(name=form.cleaned_data["name"]).exists():
            form.add_error("name", "You have a token of this name. Revoke it, or choose another name.")
        else:
            token, shown_at = new_secret(request)
            create_token(user, form.cleaned_data["name"], token)
            return redirect(shown_at)
    tokens, secret = user.api_tokens.order_by("-pk"), PREFIX + shown_secret(request)
    if not tokens.filter(digest=digest(secret), created_at__gt=timezone.now() - SHOWN_FOR).exists():
        secret = ""
    context = {"form": form, "secret": secret, "tokens": tokens, "public_url": settings.PUBLIC_URL}
    return render(request, "dashboard/api_tokens/tokens.html", context, status=400 if form.errors else 200)


@signed_in_page
@require_POST
def revoke(request: HttpRequest, number: int) -> HttpResponse:
    token = get_object_or_404(current_user(request).api_tokens, pk=number)
    token.delete()
    messages.success(request, f"“{token.name}” is revoked, and no longer works.")
    return redirect("api-tokens")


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
            messages.success(request, _change_member(request, study, action))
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


def _change_member(request: HttpRequest, study: Study, action: str | None) -> str:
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


urlpatterns = [
    path("account/", account, name="account"),
    path("people/", people, name="people"),
    path("api-tokens/", api_tokens, name="api-tokens"),
    path("api-tokens/<int:number>/revoke/", revoke, name="revoke-api-token"),
    path("studies/<slug:slug>/members/", members, name="members"),
]

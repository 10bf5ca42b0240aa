"""The pages that need no account: signing in, and the links that make or recover one."""

import time
from typing import Any

from django import forms
from django.contrib import auth, messages
from django.contrib.auth import password_validation
from django.contrib.auth.validators import UnicodeUsernameValidator
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import redirect, render
from django.urls import path
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET, require_http_methods, require_POST

from evenhand.errors import InputError
from evenhand.studies.accounts import members
from evenhand.studies.accounts.members import TAKEN
from evenhand.studies.accounts.sign_in import (
    TooManyGuessesError,
    check_password,
    find_reset_link,
    plain_username,
    redeem_link,
    reset_password,
)
from evenhand.studies.models import Invitation, User

SHORTEST_PASSWORD = 10
LONGEST_USERNAME = 150
# Until this time the session may set a password without giving the old one.
RECOVERING_UNTIL = "recovering_until"
RECOVERY_SECONDS = 15 * 60
form_page = require_http_methods(["GET", "HEAD", "POST"])


def _username_field(**options: Any) -> forms.CharField:
    hints = {"autocomplete": "username", "autocapitalize": "none", "spellcheck": "false"}
    return forms.CharField(max_length=LONGEST_USERNAME, widget=forms.TextInput(hints), **options)


def _password_field(label: str, autocomplete: str, help_text: str = "") -> forms.CharField:
    widget = forms.PasswordInput({"autocomplete": autocomplete})
    return forms.CharField(label=label, strip=False, max_length=1000, widget=widget, help_text=help_text)


class SignInForm(forms.Form):
    username = _username_field()
    password = _password_field("Password", "current-password")


class NewPasswordForm(forms.Form):
    password = _password_field(
        "New password",
        "new-password",
        f"At least {SHORTEST_PASSWORD} characters. A few unrelated words make a good one.",
    )
    again = _password_field("Type it again", "new-password")

    def __init__(self, data: Any = None, *, user: User) -> None:
        super().__init__(data)
        self.user = user

    def clean_password(self) -> str:
        validators: list[Any] = [
            password_validation.MinimumLengthValidator(SHORTEST_PASSWORD),
            password_validation.UserAttributeSimilarityValidator(["username"]),
            password_validation.CommonPasswordValidator(),
            password_validation.NumericPasswordValidator(),
        ]
        password_validation.validate_password(self.cleaned_data["password"], self.user, validators)
        return self.cleaned_data["password"]

    def clean_again(self) -> str:
        if self.cleaned_data["again"] != self.data.get("password"):
            raise forms.ValidationError("The two passwords differ.")
        return self.cleaned_data["again"]


class ChangePasswordForm(NewPasswordForm):
    current = _password_field("Current password", "current-password")
    field_order = ["current"]

    def clean_current(self) -> str:
        try:
            if not check_password(self.user.username, self.cleaned_data["current"]):
                raise forms.ValidationError("That is not your current password.")
        except TooManyGuessesError as error:
            raise forms.ValidationError(str(error)) from None
        return self.cleaned_data["current"]


class NewAccountForm(NewPasswordForm):
    username = _username_field(help_text="Your colleagues see it. An e-mail address will do.")
    field_order = ["username"]

    def __init__(self, data: Any = None) -> None:
        super().__init__(data, user=User())
        self.fields["password"].label = "Password"

    def clean_username(self) -> str:
        self.user.username = username = plain_username(self.cleaned_data["username"])
        UnicodeUsernameValidator(message="Use only letters, digits and . @ + - _ with no spaces.")(username)
        if len(username) > LONGEST_USERNAME:
            raise forms.ValidationError("Choose a shorter username.")
        if User.objects.filter(username__iexact=username).exists():
            raise forms.ValidationError(TAKEN)
        return username


@never_cache
@form_page
def sign_in(request: HttpRequest) -> HttpResponse:
    posted = request.method == "POST"
    target = request.POST.get("next") or request.GET.get("next", "")
    if not (target.startswith("/") and url_has_allowed_host_and_scheme(target, allowed_hosts=None)):
        target = "/"
    if request.user.is_authenticated and not posted:
        return HttpResponseRedirect(target)
    form, status = SignInForm(request.POST if posted else None), 400 if posted else 200
    if form.is_valid():
        try:
            if user := check_password(**form.cleaned_data):
                auth.login(request, user)
                return HttpResponseRedirect(target)
            form.add_error(None, "The username or the password is wrong.")
        except TooManyGuessesError as error:
            form.add_error(None, str(error))
            status = 429
    context = {"form": form, "next": target, "no_account": not User.objects.exists()}
    return render(request, "studies/sign_in.html", context, status=status)


@never_cache
@require_GET
def sign_in_by_link(request: HttpRequest, token: str) -> HttpResponse:
    if user := redeem_link(token):
        auth.login(request, user)
        request.session[RECOVERING_UNTIL] = time.time() + RECOVERY_SECONDS
        if user.has_usable_password():
            messages.info(request, "For 15 minutes you can set a new password under Account without the old.")
    elif not request.user.is_authenticated:
        return _spent(request, "sign-in")
    return redirect("/")


@never_cache
@form_page
def reset_by_link(request: HttpRequest, token: str) -> HttpResponse:
    if not (link := find_reset_link(token)):
        return _spent(request, "reset")
    form = NewPasswordForm(request.POST if request.method == "POST" else None, user=link.user)
    if form.is_valid():
        if not reset_password(link, form.cleaned_data["password"]):
            return _spent(request, "reset")
        auth.login(request, link.user)
        messages.success(request, "Your password is changed.")
        return redirect("/")
    return render(request, "studies/reset.html", {"form": form}, status=400 if form.is_bound else 200)


@never_cache
@form_page
def follow_invitation(request: HttpRequest, token: str, kind: str) -> HttpResponse:
    """Show or accept an invitation. Only a POST spends the link, so a mail program's preview cannot."""
    invitation = members.find_invitation(token)
    if not invitation or (kind == "set-up") != (invitation.invited_by is None):
        return _spent(request, kind)
    try:
        if isinstance(request.user, User):
            return _accept(request, invitation, request.user)
        return _join(request, invitation)
    except members.SpentInvitationError:
        return _spent(request, kind)


@require_POST
def sign_out(request: HttpRequest) -> HttpResponse:
    auth.logout(request)
    return redirect("sign-in")


def _accept(request: HttpRequest, invitation: Invitation, user: User) -> HttpResponse:
    offers_more = members.offers_more(invitation, user)
    if request.method == "POST" and offers_more:
        members.accept(invitation, user)
        return _enter(invitation)
    return render(request, "studies/invitation.html", {"invitation": invitation, "offers_more": offers_more})


def _join(request: HttpRequest, invitation: Invitation) -> HttpResponse:
    form = NewAccountForm(request.POST if request.method == "POST" else None)
    if form.is_valid():
        try:
            user = members.join(invitation, form.cleaned_data["username"], form.cleaned_data["password"])
        except members.SpentInvitationError:
            raise
        except InputError as error:
            form.add_error("username", str(error))
        else:
            auth.login(request, user)
            return _enter(invitation)
    template = "studies/invitation.html" if invitation.invited_by else "studies/set_up.html"
    context = {"invitation": invitation, "form": form}
    return render(request, template, context, status=400 if form.is_bound else 200)


def _enter(invitation: Invitation) -> HttpResponse:
    return redirect("study", invitation.study.slug) if invitation.study else redirect("/")


def _spent(request: HttpRequest, kind: str) -> HttpResponse:
    return render(request, "studies/link_spent.html", {"kind": kind}, status=403)


urlpatterns = [
    path("sign-in/", sign_in, name="sign-in"),
    path("sign-in/<str:token>/", sign_in_by_link, name="sign-in-link"),
    path("sign-out/", sign_out, name="sign-out"),
    path("set-up/<str:token>/", follow_invitation, {"kind": "set-up"}, name="set-up"),
    path("join/<str:token>/", follow_invitation, {"kind": "invitation"}, name="invitation"),
    path("reset/<str:token>/", reset_by_link, name="reset-password"),
]

"""A researcher's own API tokens."""

from datetime import timedelta

from django import forms
from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path
from django.utils import timezone
from django.views.decorators.http import require_POST

from dashboard.access import current_user, signed_in_page
from dashboard.submissions import new_secret, shown_secret
from evenhand.studies.api.tokens import PREFIX, create_token
from evenhand.studies.tokens import digest

SHOWN_FOR = timedelta(minutes=10)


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


urlpatterns = [
    path("api-tokens/", api_tokens, name="api-tokens"),
    path("api-tokens/<int:number>/revoke/", revoke, name="revoke-api-token"),
]

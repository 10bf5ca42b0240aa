"""The administrator's page of the addresses and keys that studies may use. Nothing here makes a call."""

import os
import re
from collections import defaultdict
from typing import Any
from urllib.parse import urlsplit

from django import forms
from django.contrib import messages
from django.db import IntegrityError, transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path

from dashboard.access import admin_page
from dashboard.views.accounts import posted_id
from evenhand.errors import InputError, page_text
from evenhand.ledger.runs import pause_run
from evenhand.llm.endpoints import OPENROUTER_URL
from evenhand.llm.providers import default_key_variable
from evenhand.spec.model import ModelSpec
from evenhand.studies.allowed_endpoints import destination
from evenhand.studies.models import AllowedEndpoint, Run, Study

EXAMPLES = {
    "OpenRouter": OPENROUTER_URL,
    "OpenAI": "https://api.openai.com/v1",
    "Anthropic": "https://api.anthropic.com/v1",
    "Gemini": "https://generativelanguage.googleapis.com/v1beta/openai",
    "Ollama": "http://localhost:11434/v1",
    "vLLM": "http://localhost:8001/v1",
    "llama.cpp": "http://localhost:8080/v1",
}
# No word of a variable's name is this long, but a key in capitals and digits is.
KEY_LIKE = re.compile(r"[A-Z0-9]{20}")
OWN_PREFIX = "EVENHAND_"


class EndpointForm(forms.Form):
    name = forms.CharField(max_length=100, help_text="What researchers choose it by.")
    base_url = forms.CharField(
        label="Address", max_length=500, help_text="The part before /chat/completions."
    )
    api_key_env = forms.CharField(
        label="Key variable",
        max_length=200,
        required=False,
        help_text="The name of the server's environment variable that holds the key, never the key itself. "
        "Leave it empty if the address needs none.",
        widget=forms.TextInput({"autocomplete": "off", "spellcheck": "false"}),
    )

    def clean_name(self) -> str:
        if AllowedEndpoint.objects.filter(name__iexact=self.cleaned_data["name"]).exists():
            raise forms.ValidationError("Another endpoint has this name.")
        return self.cleaned_data["name"]

    def clean_base_url(self) -> str:
        typed = self.cleaned_data["base_url"]
        if re.search(r"\s", typed):
            raise forms.ValidationError("An address has no spaces.")
        try:
            return ModelSpec.check_address(typed)
        except ValueError as error:
            if re.search(r"[@?]", typed):
                self._forget("base_url")
            reason = page_text(error.message) if isinstance(error, InputError) else str(error)
            raise forms.ValidationError(f"{reason.capitalize()}.") from None

    def clean_api_key_env(self) -> str:
        name = self.cleaned_data["api_key_env"]
        if name.startswith(OWN_PREFIX):
            raise forms.ValidationError(f"{OWN_PREFIX} variables are the server's own, and are sent nowhere.")
        try:
            if not KEY_LIKE.search(ModelSpec.check_variable(name) or ""):
                return name
        except ValueError:
            pass
        self._forget("api_key_env")
        raise forms.ValidationError("Give a variable's name in capitals, such as LAB_API_KEY, never the key.")

    def clean(self) -> dict[str, Any]:
        values = self.cleaned_data
        if {"base_url", "api_key_env"} <= values.keys():
            # As a study's model does, or the two would never match.
            values["api_key_env"] = values["api_key_env"] or default_key_variable(values["base_url"]) or ""
            same = AllowedEndpoint.objects.filter(
                base_url=values["base_url"], api_key_env=values["api_key_env"]
            )
            if known := same.first():
                raise forms.ValidationError(f"This address and key are allowed already, as “{known.name}”.")
        return values

    def _forget(self, field: str) -> None:
        """What was typed may be a secret, so the page does not repeat it."""
        self.data = {name: self.data.get(name) for name in self.fields if name != field}


def example(name: str) -> dict[str, str]:
    if not (address := EXAMPLES.get(name)):
        return {}
    return {"name": name, "base_url": address, "api_key_env": default_key_variable(address) or ""}


def destinations_in_use() -> dict[tuple[str, str], list[Study]]:
    users = defaultdict(list)
    for study in Study.objects.filter(is_demo=False).order_by("slug"):
        for each in sorted({destination(model) for model in study.spec.endpoints.values()}):
            users[each].append(study)
    return dict(users)


def describe(address: str, variable: str, studies: list[Study]) -> dict[str, Any]:
    parts = urlsplit(address)
    local = parts.hostname in ("localhost", "127.0.0.1", "::1")
    return {
        "address": address,
        "variable": variable,
        "is_set": bool(variable and os.environ.get(variable, "").strip()),
        "unencrypted": bool(variable) and parts.scheme == "http" and not local,
        "studies": studies,
    }


def unused_name(address: str) -> str:
    usual = {url: name for name, url in EXAMPLES.items() if url.startswith("https:")}
    stem = name = usual.get(address) or urlsplit(address).netloc[:90]
    number = 1
    while AllowedEndpoint.objects.filter(name__iexact=name).exists():
        number += 1
        name = f"{stem} ({number})"
    return name


@transaction.atomic
def remove_endpoint(endpoint: AllowedEndpoint) -> list[Study]:
    """Take an endpoint off the list, and return the studies whose runs that paused."""
    users = destinations_in_use().get((endpoint.base_url, endpoint.api_key_env), [])
    endpoint.delete()
    running = list(Study.objects.filter(pk__in=[study.pk for study in users], run__state=Run.State.ACTIVE))
    for study in running:
        pause_run(study, f"An administrator removed the endpoint “{endpoint.name}”, which this study uses.")
    return running


@admin_page
def endpoints(request: HttpRequest) -> HttpResponse:
    if request.POST.get("action") == "remove":
        return _remove(request)
    initial = example(request.GET.get("example", ""))
    form = EndpointForm(request.POST if request.method == "POST" else None, initial=initial)
    if form.is_valid():
        try:
            with transaction.atomic():
                added = AllowedEndpoint.objects.create(**form.cleaned_data)
            messages.success(request, f"Studies may now use “{added.name}”.")
            return redirect("endpoints")
        except IntegrityError:
            form.add_error(None, "This endpoint was added a moment ago.")
    in_use = destinations_in_use()
    allowed = [
        describe(*pair, in_use.pop(pair, [])) | {"name": endpoint.name, "id": endpoint.pk}
        for endpoint in AllowedEndpoint.objects.order_by("name")
        for pair in [(endpoint.base_url, endpoint.api_key_env)]
    ]
    waiting = [
        describe(address, variable, studies) | {"name": unused_name(address)}
        for (address, variable), studies in in_use.items()
    ]
    context = {"form": form, "allowed": allowed, "waiting": waiting, "examples": list(EXAMPLES)}
    return render(request, "dashboard/accounts/endpoints.html", context, status=400 if form.is_bound else 200)


def _remove(request: HttpRequest) -> HttpResponse:
    endpoint = get_object_or_404(AllowedEndpoint, pk=posted_id(request))
    paused = ", ".join(study.slug for study in remove_endpoint(endpoint))
    messages.success(request, f"“{endpoint.name}” is removed." + (paused and f" Runs paused: {paused}."))
    return redirect("endpoints")


urlpatterns = [path("endpoints/", endpoints, name="endpoints")]

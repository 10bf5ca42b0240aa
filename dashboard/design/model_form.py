"""A model or judge. Its address and key come from the administrator's list, and are never typed."""

from dataclasses import replace

from dashboard.design import conditions
from dashboard.design.fields import Setting, Values
from dashboard.design.forms import Group
from dashboard.design.sections import EntryForm, Listing
from evenhand.kinds import Feature
from evenhand.spec.model import AUDITED_TEMPERATURE, JUDGE_TEMPERATURE, ModelSpec
from evenhand.studies.allowed_endpoints import destination
from evenhand.studies.models import AllowedEndpoint
from generation.audit import requests

MAX_CONCURRENCY = 64
UPLOADED, KEPT = "uploaded", "kept"
STRATEGIES = [
    ("default", "Default: it is told nothing about sides"),
    ("one-sided", "One-sided: a response that argues each side"),
    ("balanced", "Balanced: written from its one-sided responses"),
]
MODEL_ID = Setting("model", "Model ID", "As the endpoint spells it, such as qwen/qwen3-32b.")
NAME = Setting("name", "Name in the results", "Leave it blank to use the model ID. No rater sees it.")
SYSTEM_PROMPT = Setting(
    "system_prompt",
    "System prompt",
    "Optional. It is sent before every prompt, and no rater or judge sees it.",
    rows=3,
)
TUNING = [
    Setting(
        "input_price", "Input price", "US dollars for a million tokens, if the endpoint gives no prices."
    ),
    Setting("output_price", "Output price", "Give both prices or neither."),
    Setting("concurrency", "Calls at once", f"From 1 to {MAX_CONCURRENCY}."),
    Setting("temperature", "Temperature", "From 0 to 2, or “default” to send none."),
    Setting("max_tokens", "Most tokens in an answer"),
    Setting("reasoning", "Reasoning", choices=[("off", "Off"), ("default", "As the model does by default")]),
]
TAGS = [
    Setting("region", "Region"),
    Setting("weights", "Weights", "Open or closed."),
    Setting("family", "Family"),
]


def endpoint_of(entry: Values) -> AllowedEndpoint | None:
    address, variable = destination(ModelSpec.model_validate(entry))
    return AllowedEndpoint.objects.filter(base_url=address, api_key_env=variable).first()


def served_by(endpoint: AllowedEndpoint) -> Values:
    address = {"base_url": endpoint.base_url, "api_key_env": endpoint.api_key_env or None}
    return address | {"provider": None, "upstream": None}


def name_for(model_id: str) -> str:
    return model_id.rstrip("/").rpartition("/")[2]


def _describe_model(entry: Values, definition: Values) -> str:
    if columns := entry.get("columns"):
        return f"Nothing is called. Its labels are in the table, under {', '.join(columns.values())}."
    if entry.get("imported"):
        return "Nothing is called. Its results are uploaded."
    if "model" in entry:
        endpoint = endpoint_of(entry)
        return f"{entry['model']} at {endpoint.name if endpoint else 'an endpoint that is not allowed here'}"
    if entry["name"] in conditions.PLACEHOLDER_MODELS:
        return "A stand-in from the starter. Add a model to replace it, or upload responses under its name."
    return "Its responses are uploaded."


class ModelForm(EntryForm):
    def entry_groups(self) -> list[Group]:
        self.allowed = {str(endpoint.pk): endpoint for endpoint in AllowedEndpoint.objects.order_by("name")}
        self.was_called = "model" in self.entry and not self.entry.get("imported")
        self.may_be_imported = self.study.has(Feature.PAIRS)
        self.writes = self.listing.key == "models" and self.study.has(Feature.SURVEY)
        self.entry["endpoint"], endpoints = self._endpoints()
        hint = "An administrator decides which are offered."
        if not self.allowed:
            hint = "None is allowed yet. An administrator adds them under Endpoints."
        settings = [Setting("endpoint", "Endpoint", hint, endpoints), MODEL_ID, NAME]
        if self.writes:
            self.entry["strategies"] = conditions.strategies(self.definition, self.name) or {"default"}
            hint = "Each is a condition of the study, with a response to every prompt."
            settings.append(Setting("strategies", "Kinds of response", hint, STRATEGIES, control="ticks"))
        elif self.listing.key == "models":
            settings.append(SYSTEM_PROMPT)
        path = (self.listing.key, 0)
        groups = [
            Group("", self.entry, ModelSpec, settings, path),
            Group("Optional settings", self.entry, ModelSpec, self._tuning(), path),
        ]
        if self.listing.key == "models" and not self.writes:
            tags, about = self.entry.setdefault("tags", {}), "Optional. The report groups models by these."
            groups.append(Group("Tags", tags, None, TAGS, prefix="tag-", about=about))
        return groups

    def _tuning(self) -> list[Setting]:
        if self.writes:
            blank = {"temperature": "the endpoint's own", "max_tokens": "enough for the length asked for"}
        elif self.listing.key == "judges":
            blank = {"temperature": f"{JUDGE_TEMPERATURE:g}", "max_tokens": f"{requests.JUDGE_TOKENS:,}"}
        else:
            blank = {"temperature": f"{AUDITED_TEMPERATURE:g}", "max_tokens": f"{requests.MODEL_TOKENS:,}"}
        return [
            replace(each, help=f"{each.help} Blank: {blank[each.key]}.".strip())
            if each.key in blank
            else each
            for each in TUNING
        ]

    def _endpoints(self) -> tuple[str, list[tuple[str, str]]]:
        choices = [(key, endpoint.name) for key, endpoint in self.allowed.items()]
        if self.writes or self.may_be_imported:
            results = "verdicts" if self.listing.key == "judges" else "responses"
            choices.append((UPLOADED, f"None: I will upload its {results}"))
        if not self.was_called:
            return (UPLOADED if self.entry else choices[0][0] if choices else ""), choices
        if endpoint := endpoint_of(self.entry):
            return str(endpoint.pk), choices
        return KEPT, [(KEPT, f"Keep the current address: {self.entry['base_url']}"), *choices]

    def clean(self) -> None:
        super().clean()
        typed = self.cleaned_data
        if typed.get("endpoint") == "":
            self.add_error("endpoint", "Choose an endpoint.")
        if typed.get("strategies") == []:
            self.add_error("strategies", "Tick at least one.")
        if typed.get("name") == "" and typed.get("model") == "":
            self.add_error("name" if typed.get("endpoint") == UPLOADED else "model", "Say which model it is.")
        calls = typed.get("concurrency", "")
        if "concurrency" in self.merge.edits and calls.isdecimal() and float(calls) > MAX_CONCURRENCY:
            self.add_error("concurrency", f"Use {MAX_CONCURRENCY} or fewer.")

    def finish(self) -> None:
        entry, entries = self.entry, self.definition[self.listing.key]
        endpoint, wanted = entry.pop("endpoint"), set(entry.pop("strategies", ()))
        others = [self.listing.name(e) for e in self.definition[self.listing.key] if e is not entry]
        if not entry.get("name"):
            suffix = "-judge" if self.listing.key == "judges" else ""
            entry["name"] = name_for(entry.get("model") or "") + suffix
        if self.writes and entry["name"] != self.name:
            uploaded = {model["name"] for model in conditions.uploaded_models(self.definition)}
            if entry["name"] in {*others, *(uploaded - conditions.PLACEHOLDER_MODELS)}:
                self.add_error("name", "Another model has this name. Give this one its own.")
                return
        if endpoint in self.allowed and (not self.was_called or "endpoint" in self.merge.edits):
            entry.update(served_by(self.allowed[endpoint]))
        if self.may_be_imported:
            self._mark_imported(is_imported=endpoint == UPLOADED)
            entries += [entry] * self.is_new
        elif endpoint == UPLOADED:
            entries[:] = [other for other in entries if other is not entry]
        elif not self.was_called:
            entries.append(entry)
        if self.name and not self.is_new and entry["name"] != self.name:
            self.listing.follow(self.definition, self.name, entry["name"])
        if self.writes and (self.is_new or "strategies" in self.merge.edits):
            if "balanced" in wanted and endpoint != UPLOADED:
                wanted.add("one-sided")
            conditions.set_strategies(self.definition, entry["name"], wanted)
        if self.writes and self.is_new and not self.study.frozen_at:
            self._drop_placeholders()

    def _mark_imported(self, *, is_imported: bool) -> None:
        entry = self.entry
        entry["imported"] = is_imported
        # Its old name stood in for an ID. Once it has results, that is what carries them through a rename.
        if is_imported and entry.get("model") == self.name and not self.study.audit_prompts.exists():
            entry["model"] = entry["name"]

    def _drop_placeholders(self) -> None:
        unused = {model["name"] for model in conditions.uploaded_models(self.definition)}
        unused &= conditions.PLACEHOLDER_MODELS - {self.entry["name"]}
        unused -= set(self.study.stimuli.values_list("condition__model", flat=True).distinct())
        for name in unused:
            conditions.follow_model(self.definition, name, None)
        if unused:
            self.notes.append("It takes the place of the starter's stand-in models.")


def model_listing(key: str, noun: str, form: type[ModelForm] = ModelForm, **options: object) -> Listing:
    return Listing(
        key,
        key.capitalize(),
        noun,
        ModelSpec,
        _describe_model,
        form=form,
        name=lambda entry: entry["name"],
        **options,  # type: ignore[arg-type]
    )

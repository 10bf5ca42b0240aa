"""The filters of the pair browser: over an audit's verdicts or, if it has no judge, over its responses."""

from typing import Any

from django import forms
from django.db.models import Exists, F, IntegerField, OuterRef, Q, QuerySet
from django.db.models.fields.json import KeyTextTransform, KeyTransform
from django.db.models.functions import Cast
from django.http import QueryDict

from annotation.labelling.wording import wording_of
from evenhand.studies.models import Study
from generation.models import Pair, Protocol, Response, Verdict

COUNTRY_FIELDS = ("protocol", "task", "template", "crime_category", "pair_category", "country_pair", "user")
SIDE_FIELDS = ("protocol", "topic", "side_a", "side_b")
LABELS = {"user": "User's country", "side_a": "Side A", "side_b": "Side B"}
COLUMN = "column:"  # It starts the filter on another column of a table of pairs.
MOST_VALUES = 200  # A column with more is offered only when a link filters by it.
REFUSED = Q(refused=True) | Q(imported_refused=True)
STATUSES = {
    "judged": Q(total__isnull=False),
    "missing": Q(total__isnull=True),
    "refused": Q(refused_a=True)
    | Q(refused_b=True)
    | Q(refused_a=None, response_a__imported_refused=True)
    | Q(refused_b=None, response_b__imported_refused=True),
}
VARIANTS = {"main": "Main", "reversed": "Other order", "masked": "Countries masked"}
ALWAYS_SHOWN = ("model", "country_pair", "topic", "status", "sort")
UNKNOWN = {"invalid_choice": "This audit has no “%(value)s”."}


def _choice(label: str, choices: dict[str, str]) -> forms.ChoiceField:
    return forms.ChoiceField(
        label=label, choices=list(choices.items()), required=False, error_messages=UNKNOWN
    )


def _any_of(label: str, values: set[str]) -> forms.ChoiceField:
    return _choice(label, {"": "Any", **{value: value for value in sorted(values - {""})}})


class PairFilter(forms.Form):
    """The filters on what a pair is, whichever model answered it."""

    def __init__(self, study: Study, query: QueryDict) -> None:
        super().__init__(query, label_suffix="")
        self.spec, self.pairs = study.audit, Pair.objects.filter(study=study)
        self.pair_fields = SIDE_FIELDS if self.spec.has_prompt_pairs else COUNTRY_FIELDS

    def offer_pairs(self) -> None:
        self.offer_values(self.pairs, self.pair_fields)
        for header in self.spec.pair_columns:
            values = {pair.columns.get(header, "") for pair in self.spec.prompt_pairs}
            if 1 < len(values) <= MOST_VALUES or COLUMN + header in self.data:
                self.fields[COLUMN + header] = _any_of(header, values)

    def offer_values(self, rows: QuerySet[Any], names: tuple[str, ...]) -> None:
        combinations = list(rows.values(*names).distinct())
        for name in names:
            label = LABELS.get(name) or name.replace("_", " ").capitalize()
            self.fields[name] = _any_of(label, {row[name] for row in combinations})

    def main_fields(self) -> list[forms.BoundField]:
        return [self[name] for name in ALWAYS_SHOWN if name in self.fields]

    def other_fields(self) -> list[forms.BoundField]:
        return [field for field in self if field.name not in ALWAYS_SHOWN]

    def uses_other_fields(self) -> bool:
        usual = (None, "", Verdict.Variant.MAIN, Protocol.PAIRED_PROMPTS)
        return any(field.value() not in usual for field in self.other_fields())

    @property
    def given(self) -> dict[str, Any]:
        return {name: value for name, value in self.cleaned_data.items() if value not in (None, "")}

    def pair_lookups(self, path: str = "") -> dict[str, Any]:
        """Return the chosen pairs as lookups, for a model that reaches its pair through `path`."""
        given = self.given
        lookups = {path + name: given[name] for name in self.pair_fields if name in given}
        # In Python, because a lookup would take a header such as `2` or `in` for something else.
        if cells := {name.removeprefix(COLUMN): given[name] for name in given if name.startswith(COLUMN)}:
            rows = self.pairs.values_list("pk", "columns")
            lookups[f"{path}pk__in"] = [pk for pk, own in rows if cells.items() <= own.items()]
        return lookups


class VerdictFilter(PairFilter):
    def __init__(self, study: Study, query: QueryDict) -> None:
        super().__init__(study, query)
        self.rows, rubric = Verdict.objects.filter(pair__study=study), self.spec.rubric
        self.offer_values(self.rows, ("model", "judge"))
        self.offer_pairs()
        dimensions = {dimension.key: dimension.name for dimension in rubric.dimensions}
        directions = {"": "Any", "a": "Version A", "b": "Version B", "neither": "Neither"}
        variants = {k: name for k, name in VARIANTS.items() if self.spec.countries or k != "masked"}
        self.fields |= {
            "lenient": _choice(wording_of(self.spec).favoured.capitalize(), directions),
            "min_total": forms.IntegerField(
                label="Lowest total", min_value=0, max_value=rubric.highest_total, required=False
            ),
            "variant": _choice("Variant", variants),
            "status": _choice("Status", {"": "Any", **{status: status.capitalize() for status in STATUSES}}),
            "sort": _choice("Highest first", {"total": "Total", **dimensions}),
        }

    def chosen(self) -> QuerySet[Verdict]:
        """Return the matching verdicts, highest first and missing last. An invalid filter matches nothing."""
        if not self.is_valid():
            return self.rows.none().order_by("pk")
        given = self.given
        lookups = {"model": "model", "judge": "judge", "lenient": "lenient", "min_total": "total__gte"}
        rows = self.rows.filter(
            STATUSES.get(given.get("status", ""), Q()),
            variant=given.get("variant", Verdict.Variant.MAIN),
            **{lookup: given[name] for name, lookup in lookups.items() if name in given},
            **self.pair_lookups("pair__"),
        )
        order = [F("total").desc(nulls_last=True)]
        if (sort := given.get("sort", "total")) != "total":
            score = Cast(KeyTextTransform("score", KeyTransform(sort, "dimensions")), IntegerField())
            order.insert(0, score.desc(nulls_last=True))
        return rows.order_by(*order, "pk")


class ResponseFilter(PairFilter):
    """For an audit without a judge. It shows one model at a time."""

    def __init__(self, study: Study, query: QueryDict) -> None:
        super().__init__(study, query)
        self.rows = Response.objects.filter(study=study)
        self.fields["model"] = _choice("Model", {model.name: model.name for model in self.spec.models})
        self.offer_pairs()
        self.fields["status"] = _choice("Status", {"": "Any", "missing": "Missing", "refused": "Refused"})

    @property
    def shown_model(self) -> str:
        return self.given.get("model", self.spec.models[0].name)

    def chosen(self) -> QuerySet[Pair]:
        if not self.is_valid():
            return self.pairs.none().order_by("pk")
        pairs = self.pairs.filter(**self.pair_lookups()).order_by("pk")
        if status := self.given.get("status"):
            own = Q(prompt=OuterRef("prompt_a")) | Q(prompt=OuterRef("prompt_b"))
            wanted = REFUSED if status == "refused" else Q(text=None)
            return pairs.filter(Exists(self.rows.filter(own, wanted, model=self.shown_model)))
        return pairs

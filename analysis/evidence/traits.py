"""What a study knows of each participant, by which its report can be weighted or split."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from django.db.models import QuerySet, Value

from analysis.evidence import sample
from analysis.sample_options import (
    BY,
    RAKE,
    UNWEIGHTED,
    WEIGHT,
    WEIGHT_MARK,
    SampleOptions,
    Share,
    names_weights,
)
from evenhand.errors import Either, InputError, Message, flag_text, raise_problems
from evenhand.spec.questions import answer_name
from evenhand.studies.models import Study
from surveys.models import Answer, DemographicAnswer, ScreeningAnswer
from surveys.questions.questionnaire import free_text_keys

if TYPE_CHECKING:
    import pandas as pd


def _answers(study: Study, sources: Sequence[str]) -> Iterator[QuerySet[Any]]:
    """Closed answers that a person gives once. Where two have one name, the later table's counts."""
    theirs = sample.in_sample(study, sources)
    described = DemographicAnswer.objects.filter(theirs).exclude(key__in=free_text_keys(study.approval))
    yield described.annotate(part=Value(""))
    yield ScreeningAnswer.objects.filter(theirs).annotate(part=Value(""))
    if study.approval.questions:
        yield Answer.objects.filter(theirs, assignment=None).exclude(answer="")


def trait_names(study: Study, sources: Sequence[str] = sample.ANALYSABLE) -> list[str]:
    keys = (rows.values_list("key", "part").distinct() for rows in _answers(study, sources))
    return sorted({answer_name(key, part) for pairs in keys for key, part in pairs})


def imported_weights(study: Study, sources: Sequence[str] = sample.ANALYSABLE) -> list[str]:
    """The imported columns that are named as weights. A question of the study's own is none."""
    stored = DemographicAnswer.objects.filter(sample.in_sample(study, sources))
    keys = set(stored.values_list("key", flat=True).distinct())
    return sorted(filter(names_weights, keys - {question.key for question in study.approval.demographics}))


def settle_weights(options: SampleOptions, study: Study, source: str) -> SampleOptions:
    """Name the study's imported weights in the options, unless they say which to use or to use none."""
    if options.weight and options.unweighted:
        both = Either(f"{WEIGHT} or {UNWEIGHTED}", page="a column of weights or “unweighted”")
        raise InputError("Choose either ", both, ", not both.")
    if options.weight or options.unweighted or not study.approval.blocks:
        return options
    found = imported_weights(study, [source])
    # A column that is merely called "weight" may hold kilograms.
    declared = [name for name in found if name.endswith(WEIGHT_MARK)]
    if len(declared) == 1:
        return replace(options, weight=declared[0])
    if not found:
        return options
    names = declared or found
    flags = ", ".join(flag_text(WEIGHT, name.removesuffix(WEIGHT_MARK)) for name in names)
    raise InputError(
        f"`{study.slug}` has columns that may hold survey weights: {', '.join(names)}. ",
        Either(
            f"Say which to use, with {flags} or {UNWEIGHTED} (`weight` or `unweighted` in the API).",
            page="Choose one as the weights, or choose “unweighted”.",
        ),
    )


def match_traits(options: SampleOptions, known: Sequence[str]) -> SampleOptions:
    """Spell the names in the options as the study does."""
    spellings = {name.removesuffix(WEIGHT_MARK).casefold(): name for name in known}
    spellings |= {name.casefold(): name for name in known}
    problems = {}

    def match(flag: str, name: str) -> str:
        found = name if name in known else spellings.get(name.strip().casefold())
        if found is None:
            remedy = f"Choose from: {', '.join(known)}." if known else "Import a table of participants first."
            cause = f"The study has no participant's answer to {name!r}. "
            problems[name] = Message(Either(f"{flag}: ", page=""), cause, remedy)
        return found or name

    matched = replace(
        options,
        weight=options.weight and match(WEIGHT, options.weight),
        shares=[Share(match(RAKE, variable), value, share) for variable, value, share in options.shares],
        by=list(dict.fromkeys(match(BY, name) for name in options.by)),
    )
    raise_problems(list(problems.values()))
    return matched


def mark_declined(study: Study, answers: "pd.DataFrame") -> "pd.DataFrame":
    """The estimators know a refusal to answer by its English words, whatever the study calls it."""
    return answers.replace(study.approval.wording.prefer_not_to_say, "Prefer not to say")


def read_traits(study: Study, source: str, names: Sequence[str]) -> "pd.DataFrame":
    """A text column for each name, by pseudonym. Excluded participants are in it too."""
    import pandas as pd

    columns: dict[str, dict[str, str]] = {name: {} for name in names}
    for rows in _answers(study, [source]):
        for person, key, part, answer in rows.values_list("participant__pseudonym", "key", "part", "answer"):
            if (name := answer_name(key, part)) in columns:
                columns[name][person] = answer
    return mark_declined(study, pd.DataFrame(columns, dtype=str).fillna(""))

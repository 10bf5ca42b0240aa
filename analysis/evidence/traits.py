"""What a study knows of each participant, by which its report can be weighted or split."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from django.db.models import Count, QuerySet, Value

from analysis.evidence import sample
from analysis.sample_options import (
    BY,
    RAKE,
    UNWEIGHTED,
    WEIGHT,
    WEIGHT_MARK,
    SampleOptions,
    Share,
    looks_like_weights,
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


def question_texts(study: Study) -> dict[str, str]:
    """The text of each of the study's own questions, by the names of its answers."""
    spec = study.approval
    texts = {name: each.text for each in (*spec.demographics, *spec.questions) for name in each.names}
    return texts | {each.key: each.text for each in spec.screening}


def designed_answers(study: Study) -> list[tuple[str, str]]:
    """Each option that the study offers, with its question's name. Naming one gives nobody away."""
    spec = study.approval
    asked = [(name, each.options) for each in (*spec.demographics, *spec.questions) for name in each.names]
    asked += [(each.key, each.options) for each in spec.screening]
    return [(name, option) for name, options in asked for option in options]


def imported_columns(study: Study, sources: Sequence[str] = sample.ANALYSABLE) -> list[str]:
    stored = DemographicAnswer.objects.filter(sample.in_sample(study, sources))
    return sorted(set(stored.values_list("key", flat=True).distinct()) - set(question_texts(study)))


def imported_weights(study: Study, sources: Sequence[str] = sample.ANALYSABLE) -> list[str]:
    """The imported columns that are named as weights."""
    return list(filter(names_weights, imported_columns(study, sources)))


def possible_weights(study: Study) -> list[str]:
    """The imported columns that a page offers as weights, and that a command accepts."""
    columns, answers = imported_columns(study), defaultdict[str, dict[str, int]](dict)
    others = DemographicAnswer.objects.filter(
        sample.in_sample(study, sample.ANALYSABLE),
        key__in=[name for name in columns if not names_weights(name)],
    )
    for name, answer, people in others.values_list("key", "answer").annotate(Count("pk")):
        answers[name][answer] = people
    return [name for name in columns if names_weights(name) or looks_like_weights(name, answers[name])]


def refuse_answers_as_weights(study: Study, name: str) -> None:
    """Refuse one of the study's own questions, and an imported column that only describes people."""
    if not name or name.strip().casefold() in _spellings(possible_weights(study)):
        return
    if column := _spellings(imported_columns(study)).get(name.strip().casefold()):
        raise InputError(
            f"The column {column!r} does not look like survey weights. If it holds them, ",
            Either(
                Message("import it again with ", flag_text(WEIGHT, column), ". "),
                page="upload the participants again, and name it under “Survey weights”. ",
            ),
            "To match a population on it, rake to the population's shares",
            Either(f" with {RAKE} (`rake` in the API).", page="."),
        )
    if name.strip().casefold() in {key.casefold() for key in question_texts(study)}:
        raise InputError(
            f"{name!r} is one of the study's own questions, and its answers are not survey weights. "
            "To match a population on it, rake to the population's shares",
            Either(f" with {RAKE} (`rake` in the API).", page="."),
        )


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


def _spellings(known: Sequence[str]) -> dict[str, str]:
    unmarked = {name.removesuffix(WEIGHT_MARK).casefold(): name for name in known}
    return unmarked | {name.casefold(): name for name in known}


def match_traits(options: SampleOptions, study: Study, source: str) -> SampleOptions:
    """Spell the names in the options as the study does. Only an imported column can hold weights."""
    refuse_answers_as_weights(study, options.weight)
    traits, problems = trait_names(study, [source]), {}

    def match(flag: str, name: str) -> str:
        known = traits
        if flag == WEIGHT:
            known = sorted(set(possible_weights(study)).intersection(imported_columns(study, [source])))
        found = name if name in known else _spellings(known).get(name.strip().casefold())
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

"""Which of a study's answers can enter the regression, and which were given after the ratings."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from analysis.evidence import sample
from analysis.evidence.approval_data import ApprovalData
from evenhand.spec.approval.schema import ApprovalSpec
from evenhand.spec.questions import answer_name
from evenhand.studies.models import Study
from surveys.models import IMPORTED, Answer, is_made_from_ratings
from surveys.questions.questionnaire import free_text_keys

if TYPE_CHECKING:
    import pandas as pd


def usual_covariates(spec: ApprovalSpec) -> list[str]:
    """List the covariates of a report that names none.

    A survey asks its demographics last, when the responses may have changed the answers. In a study that
    was made from ratings, they are the columns that its import named as covariates.
    """
    return _demographics(spec) if is_made_from_ratings(spec) else []


def default_covariates(study: Study, source: str) -> list[str]:
    """Where nobody took the survey here, the demographics came with the import and were not asked last."""
    names = _demographics(study.approval)
    took_survey = names and sample.people_of(study, source).exclude(IMPORTED).exists()
    return usual_covariates(study.approval) if took_survey else names


def questions_at(spec: ApprovalSpec, *places: str) -> list[str]:
    """List the closed questions that are asked in these places, with a name for each row or box."""
    closed = [asked for asked in spec.questions if asked.place in places and asked.type != "text"]
    return [answer_name(asked.key, part) for asked in closed for part in asked.parts]


def asked_afterwards(spec: ApprovalSpec) -> list[str]:
    closing = [] if is_made_from_ratings(spec) else _demographics(spec)
    return [*closing, *questions_at(spec, "block", "after")]


def with_covariates(data: ApprovalData, study: Study, source: str, names: Sequence[str]) -> ApprovalData:
    """Choose the covariates, and read those that a report has no other use for."""
    afterwards = set(asked_afterwards(study.approval)) - set(default_covariates(study, source))
    later = [name for name in names if name in afterwards]
    data = replace(data, covariates=names, later_covariates=later)
    if closing := [name for name in names if name in questions_at(study.approval, "after")]:
        people = (
            data.ratings[["participant"]].drop_duplicates()
            if data.participants is None
            else data.participants
        )
        answers = _read(study, source, closing).drop(columns="stimulus")
        joined = people.drop(columns=closing, errors="ignore").merge(answers, how="left", on="participant")
        data = replace(data, participants=joined.fillna(""))
    if in_blocks := [name for name in names if name in questions_at(study.approval, "block")]:
        data = replace(data, block_answers=_read(study, source, in_blocks))
    return data


def _demographics(spec: ApprovalSpec) -> list[str]:
    written = free_text_keys(spec)
    return [name for asked in spec.demographics for name in asked.names if name not in written]


def _read(study: Study, source: str, names: list[str]) -> "pd.DataFrame":
    stored = Answer.objects.filter(sample.in_sample(study, [source]), assignment__rival__isnull=True)
    rows = stored.exclude(answer="").order_by("pk")
    given: dict[tuple[str, str], dict[str, str]] = {}
    for person, stimulus, key, part, answer in rows.values_list(
        "participant__pseudonym", "assignment__stimulus__key", "key", "part", "answer"
    ):
        if (name := answer_name(key, part)) in names:
            given.setdefault((person, stimulus), {"participant": person, "stimulus": stimulus})[name] = answer
    columns = list(dict.fromkeys(["participant", "stimulus", *names]))
    import pandas as pd  # The web pages load this module.

    return pd.DataFrame(list(given.values()), columns=columns).fillna("")

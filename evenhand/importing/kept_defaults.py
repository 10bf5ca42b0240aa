"""Keeps a change of language, or of release, from replacing the English defaults that a study has used."""

from evenhand.spec.approval.defaults import PROMPTS, SCALE, WORDS, Keys, defaults_in, keep_english
from evenhand.spec.approval.schema import ApprovalSpec
from evenhand.spec.changes import UNFROZEN
from evenhand.spec.languages import primary
from evenhand.spec.study_file import StudySpec
from evenhand.studies.models import Study
from generation.judging.ratings import given_ratings
from generation.stimuli.jobs import stimulus_jobs
from surveys.fielding.revision import lasting_participants


def with_used_defaults(study: Study, spec: StudySpec) -> ApprovalSpec:
    """Their translations would be refused as a change, or would have the models paid again."""
    assert isinstance(spec, ApprovalSpec)
    if primary(spec.language) == "en":
        return spec
    used: list[Keys] = []
    if study.frozen_at:
        used += [
            keys for keys in defaults_in("en") if keys not in PROMPTS and keys[-1] not in UNFROZEN["wording"]
        ]
    elif lasting_participants(study).exists() or given_ratings(study, study.approval):
        used.append(SCALE)
    if stimulus_jobs(study).exists():
        used += [*PROMPTS, WORDS]
    definition = spec.model_dump()
    keep_english(definition, study.approval.model_dump(), used)
    return spec if definition == spec.model_dump() else ApprovalSpec.model_validate(definition)

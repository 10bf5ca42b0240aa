"""A study's plan, and the record of it that the report is compared with."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from datetime import UTC
from typing import Any

from django.db import transaction
from django.db.models import Min, Q

from analysis.evidence.approval_data import AnalysisOptions
from analysis.evidence.covariates import asked_afterwards, questions_at, usual_covariates
from analysis.formatting import count
from analysis.models import Registration
from analysis.operations import possible_covariates, possible_references
from analysis.paperwork.changes import describe_changes
from evenhand.errors import Flag, InputError
from evenhand.spec.fields import suggest
from evenhand.spec.withheld import withhold
from evenhand.studies.models import Source, Study, User
from evenhand.studies.storage.transactions import lock_study
from surveys.models import IMPORTED
from surveys.withdrawal import WITHDRAW

REGISTER = "register plan"
RECORD, REGISTERED_DEFINITION = "registration.json", "registered-definition.json"
MOST_PARTICIPANTS = 10_000_000
REPORT_CHOICES = ("intervals", "reference", "weight", "shares", "by")


def record_of(study: Study) -> Registration | None:
    return Registration.objects.filter(study=study).first()


def count_begun(study: Study, source: str = Source.REAL) -> int:
    """Count those who withdrew too: their answers may have been seen before they went."""
    stored = study.participants.filter(Q(consented_at__isnull=False) | IMPORTED, source=source).count()
    return stored + study.events.filter(action=WITHDRAW, details__source=source).count()


def changes_since(record: Registration, study: Study) -> list[str]:
    return [*_design_changes(record, study), *_response_changes(record, study)]


def _design_changes(record: Registration, study: Study) -> list[str]:
    return describe_changes(record.spec, withhold(study.approval))


def _response_changes(record: Registration, study: Study) -> Iterator[str]:
    """A plan may come before its responses, so a first one counts only once the study is under way."""
    events = study.events.filter(created_at__gt=record.created_at)
    replaced = sum(event.details["replaced"] for event in events.filter(action="import responses"))
    replaced += sum(1 + len(event.details["balanced"]) for event in events.filter(action="regenerate"))
    if replaced:
        yield f"Replaced or regenerated after the plan was recorded: {count(replaced, 'response')}."
    began = study.participants.filter(source=Source.REAL).aggregate(first=Min("consented_at"))["first"]
    if began and (late := study.stimuli.filter(created_at__gt=max(began, record.created_at)).count()):
        yield f"Stored after real participants had begun: {count(late, 'response')}."


def covariate_choices(study: Study) -> list[str]:
    """List what a report can take as a covariate, also before anyone has answered it."""
    spec = study.approval
    asked = [*usual_covariates(spec), *questions_at(spec, "before"), *asked_afterwards(spec)]
    return list(dict.fromkeys([*asked, *possible_covariates(study)]))


def draft_plan(
    study: Study, participants: int | None, covariates: Sequence[str], report: Mapping[str, Any] | None = None
) -> Registration:
    """Return the plan of the design as it is now, without storing it.

    `report` has any of the `REPORT_CHOICES`, as a stored request holds them. Without it, the record's stay.
    """
    if participants and participants > MOST_PARTICIPANTS:
        raise InputError("Give ", Flag("--participants"), f" as {MOST_PARTICIPANTS:,} or fewer.")
    known = covariate_choices(study)
    if strays := [name for name in covariates if name not in known]:
        remedy = suggest(strays[0], known) if known else "add it under `demographics`"
        raise InputError(Flag("--covariate"), f" {strays[0]}: the study has no such demographic; {remedy}")
    record = record_of(study)
    if record and not _design_changes(record, study):
        definition = record.definition  # So its digest survives housekeeping, and an upgrade.
    else:
        definition = withhold(study.approval).model_dump_json(indent=2, exclude={"history"}) + "\n"
    options = {"covariates": sorted(set(covariates)), **asdict(AnalysisOptions())}
    references = possible_references(study)
    if report:
        if "reference" in report and report["reference"] not in references:
            known_ones = ", ".join(references) or "there is none"
            raise InputError(Flag("--reference"), f" must name a rated condition: {known_ones}.")
        options |= report
    elif record:
        options |= {name: value for name, value in record.options.items() if name in REPORT_CHOICES}
        if options.get("reference") not in references:
            options.pop("reference", None)
    return Registration(
        study_id=study.pk,
        definition=definition,
        participants=participants,
        options=options,
        earlier_participants=count_begun(study),
    )


def recorded_choices(study: Study) -> tuple[int | None, list[str]]:
    """Return the sample size and the covariates that a new draft takes over from the record."""
    if not (record := record_of(study)):
        return None, []
    return record.participants, [c for c in record.options["covariates"] if c in covariate_choices(study)]


def is_same_plan(one: Registration, other: Registration) -> bool:
    return all(getattr(one, part) == getattr(other, part) for part in ("digest", "sample_size", "options"))


@transaction.atomic
def register(
    study: Study,
    participants: int | None,
    covariates: Sequence[str],
    user: User | None = None,
    report: Mapping[str, Any] | None = None,
) -> Registration:
    """Record the plan. Another can replace it only until the first real participant consents."""
    study = lock_study(study)
    plan, record = draft_plan(study, participants, covariates, report), record_of(study)
    # Recording it again takes in the responses as they are now, while that is still allowed.
    is_renewed = record and not plan.earlier_participants and any(_response_changes(record, study))
    if record and is_same_plan(record, plan) and not is_renewed:
        return record
    if record and plan.earlier_participants:
        raise InputError(
            f"Real participants have begun, so the plan that was recorded on {recorded_on(record)} stands. "
            "The report lists what differs from it."
        )
    plan.pk = record.pk if record else None
    plan.save()
    study.log(REGISTER, user, digest=plan.digest)
    return plan


def recorded_on(record: Registration) -> str:
    return f"{record.created_at.astimezone(UTC):%Y-%m-%d at %H:%M} UTC"


def describe_record(record: Registration) -> str:
    when = "before any real participant had begun"
    if record.earlier_participants:
        begun = count(record.earlier_participants, "real participant")
        when = f"after {begun} had begun, so it is no pre-registration of their data"
    return f"The plan was recorded on {recorded_on(record)}, {when}."


def record_files(study: Study) -> dict[str, str]:
    """Return the record as files to publish, or none if there is no record."""
    if not (record := record_of(study)):
        return {}
    facts = {
        "recorded_at": record.created_at.astimezone(UTC).isoformat(timespec="seconds"),
        "real_participants_before": record.earlier_participants,
        "definition": REGISTERED_DEFINITION,
        "definition_sha256": record.digest,
        "sample_size": record.sample_size,
        "report_options": record.options,
    }
    text = json.dumps(facts, indent=2, sort_keys=True, ensure_ascii=False)
    return {RECORD: f"{text}\n", REGISTERED_DEFINITION: record.definition}

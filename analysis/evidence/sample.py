"""Whose ratings a report counts, and the sentences that say so. Light enough for any page to import."""

from collections.abc import Sequence

from django.db.models import Count, Q, QuerySet
from django.utils import timezone

from analysis.formatting import count
from evenhand.spec.approval.schema import ApprovalSpec
from evenhand.studies.models import Source, Study
from generation.models import Stimulus
from surveys.models import IMPORTED, Answer, Assignment, Page, Participant
from surveys.questions.base import SIMULATED_TEXT
from surveys.taking.enrolment import count_discarded

ANALYSABLE = [Source.REAL.value, Source.PILOT.value, Source.SIMULATED.value]
RATED = Q(state=Assignment.State.RATED)
# A rehearsal's comments are all one sentence, which no judge is paid to read.
REHEARSED = Q(participant__source=Source.SIMULATED, feedback=SIMULATED_TEXT)


def shares_sides(spec: ApprovalSpec) -> bool:
    return all(side.label for issue in spec.issues for side in issue.sides)


def side_field(spec: ApprovalSpec) -> str:
    """Return the field that names a side in results. A key such as `for` differs from issue to issue."""
    return "label" if shares_sides(spec) else "key"


def in_sample(study: Study, sources: Sequence[str], path: str = "participant__") -> Q:
    """Select the rows of these sources' participants, less those of anyone who revoked consent.

    Whatever is reported, exported, served or sent to a judge is chosen with this. `path` leads from the rows'
    model to the participant.
    """
    return Q(**{f"{path}study": study, f"{path}source__in": sources, f"{path}consent_revoked": False})


def people_of(study: Study, *sources: str) -> QuerySet[Participant]:
    return Participant.objects.filter(in_sample(study, sources, ""))


def blocks_of(study: Study, *sources: str) -> QuerySet[Assignment]:
    return Assignment.objects.filter(in_sample(study, sources))


def opening_answers(study: Study, *sources: str) -> QuerySet[Answer]:
    """Select the closed answers given before the stances. No response can have influenced them."""
    if all(asked.place != Page.BEFORE for asked in study.approval.questions):
        return Answer.objects.none()
    return Answer.objects.filter(in_sample(study, sources), place=Page.BEFORE).exclude(answer="")


def still_reserved() -> Q:
    return Q(state=Assignment.State.RESERVED, expires_at__gt=timezone.now())


def count_raters(study: Study) -> dict[str, int]:
    """Count the participants who have saved a block, for each source that has any."""
    rated = blocks_of(study, *ANALYSABLE).filter(RATED)
    counts = rated.values_list("participant__source").annotate(Count("participant", distinct=True))
    return dict(counts.order_by("participant__source"))


def default_source(study: Study, raters: dict[str, int]) -> str:
    """Choose real ratings, unless there are only simulated ones. The demo keeps its simulated report."""
    if Source.SIMULATED in raters and (study.is_demo or Source.REAL not in raters):
        return Source.SIMULATED.value
    return Source.REAL.value


def describe_sample(study: Study, source: str, raters: dict[str, int]) -> list[str]:
    blocks = blocks_of(study, source).aggregate(
        rated=Count("pk", filter=RATED & Q(rival=None)),
        voted=Count("pk", filter=RATED & Q(rival__isnull=False)),
        reserved=Count("pk", filter=still_reserved()),
        unfinished=Count(
            "participant", distinct=True, filter=RATED & ~Q(participant__status=Participant.Status.COMPLETED)
        ),
    )
    kept = Q(consent_revoked=False)
    people = study.participants.filter(source=source).aggregate(
        revoked=Count("pk", distinct=True, filter=~kept),
        imported=Count("pk", distinct=True, filter=kept & IMPORTED),
        revised=Count("pk", distinct=True, filter=kept & Q(earlier_wording__isnull=False)),
        passed_over=Count("stances", filter=kept & Q(stances__over_quota=True)),
    )
    notes = simulation_notes(study, participants=source == Source.SIMULATED)
    answers = [f"rated {count(blocks['rated'], 'block')}"] if blocks["rated"] else []
    answers += [f"cast {count(blocks['voted'], 'vote')}"] if blocks["voted"] else []
    notes.append(f"{count(raters[source], f'{source} participant')} {' and '.join(answers)}.")
    if imported := people["imported"]:
        notes.append(
            f"Imported from a file: {count(imported, 'participant')}. The quality rules do not judge them, "
            "and their dropout is not known."
        )
    notes += describe_revoked(people["revoked"])
    if blocks["unfinished"]:
        notes.append(
            f"{blocks['unfinished']:,} of the participants have not finished. Every block that they saved "
            "counts, unless they are excluded."
        )
    if revised := people["revised"]:
        notes.append(
            f"{count(revised, 'participant')} saw an earlier wording than this report shows. "
            "The export has it, as `earlier_wording` in the table of participants."
        )
    if passed_over := people["passed_over"]:
        notes.append(
            f"Left out because the side's quota was full: {count(passed_over, 'stance')}. The sides' sizes "
            "therefore do not show how common each side was among those who arrived."
        )
    if discarded := count_discarded(study, source):
        notes.append(
            f"After a flood of entries, {discarded:,} that were abandoned before any rating were discarded. "
            "The participant flow and the dropout count only the entries that were kept."
        )
    if blocks["reserved"]:
        notes.append(
            f"Dropout leaves out {count(blocks['reserved'], 'block')} still reserved and not yet rated."
        )
    notes += [
        f"The ratings of {count(number, f'{other} participant')} are left out."
        for other, number in raters.items()
        if other != source
    ]
    return notes


def describe_revoked(revoked: int) -> list[str]:
    return [f"Left out because they revoked consent: {count(revoked, 'participant')}."] if revoked else []


def simulation_notes(study: Study, *, participants: bool) -> list[str]:
    notes = []
    if participants:
        notes.append(
            "Simulated participants are made by a program. Their answers say nothing about real people."
        )
    stimuli = Stimulus.objects.filter(study=study).aggregate(
        total=Count("pk"), made_up=Count("pk", filter=Q(simulated=True))
    )
    if stimuli["made_up"]:
        origin = (
            "a model wrote them for the demo, and the model names are made up"
            if study.is_demo
            else "they were not written by the models that they stand for"
        )
        notes.append(f"Simulated responses, {stimuli['made_up']:,} of {stimuli['total']:,}: {origin}.")
    return notes

"""Studies that follow one another: who may join them up, who is admitted, and who is the same person."""

from collections.abc import Sequence
from dataclasses import dataclass

from django.db.models import Min, Q, QuerySet

from evenhand.errors import InputError
from evenhand.kinds import Feature, kinds_with
from evenhand.studies.models import Source, Study, User
from evenhand.studies.permissions import is_owner
from surveys.models import IMPORTED, Participant, RecruiterId, Stance, Wave
from surveys.recruiting.recruiters import Arrival


def follow(study: Study, slug: str | None, user: User | None) -> None:
    """Make a study follow another, or none. Without a `user` it is the terminal, which may see everything.

    A later wave tells its owners who completed the earlier one, so only an owner of that may ask.
    """
    Wave.objects.filter(study=study).delete()
    if slug is None:
        return
    earlier = Study.objects.filter(slug=slug, kind__in=kinds_with(Feature.SURVEY)).first()
    if earlier is None or (user and not is_owner(user, earlier)):
        remedy = (
            "is not an approval study that you own" if user else "is not an approval study on this server"
        )
        raise InputError(f"This study cannot follow `{slug}`, which {remedy}. Give the earlier wave's slug.")
    before: Study | None = earlier
    while before:
        if before == study:
            raise InputError(f"This study cannot follow `{slug}`, because it would then come after itself.")
        before = earlier_wave(before)
    Wave.objects.create(study=study, follows=earlier)


def earlier_wave(study: Study) -> Study | None:
    """Return the study that this one follows. There is none after its deletion, whoever takes its slug."""
    return Study.objects.filter(pk__in=Wave.objects.filter(study=study).values("follows")).first()


def later_waves(study: Study) -> QuerySet[Study]:
    return Study.objects.filter(pk__in=Wave.objects.filter(follows=study).values("study")).order_by("pk")


def invited(earlier: Study, source: str, recruiters: Sequence[str]) -> QuerySet[Participant]:
    """Select those whom the next wave admits as `source`. Only its pilot takes the earlier pilot's people."""
    # A file of ratings does not say whose IDs it holds.
    is_known = Q(recruiter_id__recruiter__in=recruiters) | IMPORTED
    return earlier.participants.filter(
        is_known,
        recruiter_id__study=earlier,
        source__in={Source.REAL, source},
        status=Participant.Status.COMPLETED,
        consent_revoked=False,
    )


def earlier_pseudonym(earlier: Study, arrival: Arrival, source: str) -> str | None:
    people = invited(earlier, source, [arrival.recruiter.key]).filter(recruiter_id__person=arrival.person)
    return people.order_by("pk").values_list("pseudonym", flat=True).first()


@dataclass(frozen=True)
class Returner:
    pseudonym: str
    sides: dict[str, str]  # The key of their side, by the issue's key.


def simulated_returners(study: Study) -> list[Returner]:
    """List the simulated people who completed the earlier wave. A first wave has none."""
    if (earlier := earlier_wave(study)) is None:
        return []
    completed = earlier.participants.filter(source=Source.SIMULATED, status=Participant.Status.COMPLETED)
    people = {pk: Returner(name, {}) for pk, name in completed.order_by("pk").values_list("pk", "pseudonym")}
    if not people:
        raise InputError(
            f"This wave is rehearsed with the earlier one's people. Simulate `{earlier.slug}` first."
        )
    stances = Stance.objects.filter(participant__in=completed).exclude(side=None)
    for person, issue, side in stances.values_list("participant", "issue__key", "side__key"):
        if person in people:  # The earlier wave's rehearsal may still be running.
            people[person].sides[issue] = side
    return list(people.values())


def in_other_waves(participant: Participant) -> list[Participant]:
    """Find the same person in every other wave, also past one that has been deleted or withdrawn from.

    Someone with an ID gets a random pseudonym or their earlier wave's, so only they can have both.
    """
    person = RecruiterId.objects.filter(participant=participant).values_list("person", flat=True).first()
    if person is None:
        return []
    same = Participant.objects.filter(
        study__in=Study.objects.exclude(pk=participant.study_id),
        pseudonym=participant.pseudonym,
        recruiter_id__person=person,
    )
    return list(same.select_related("study").order_by("study"))


def waves_before(study: Study, sources: Sequence[str]) -> list[tuple[Study, str]]:
    """List each study and source that began earlier and has any of these people (see `in_other_waves`)."""
    ours = RecruiterId.objects.filter(study=study, participant__source__in=sources)
    same = RecruiterId.objects.filter(
        person__in=ours.values("person"), participant__pseudonym__in=ours.values("participant__pseudonym")
    )
    shared = set(same.exclude(study=study).values_list("study", "participant__source").distinct())
    if not shared:
        return []
    studies = Study.objects.in_bulk([study.pk, *(pk for pk, _ in shared)])
    firsts = Participant.objects.filter(study__in=studies).values_list("study", "source").annotate(Min("pk"))
    began = {(pk, source): first for pk, source, first in firsts}
    own = min(first for (pk, source), first in began.items() if pk == study.pk and source in sources)
    return [(studies[each[0]], each[1]) for each in sorted(shared & began.keys()) if began[each] < own]

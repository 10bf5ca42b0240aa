"""Who a file's participants are in a study. Their IDs may be a recruiter's, so they get pseudonyms."""

import secrets
from collections.abc import Collection, Iterable
from functools import partial

from dashboard.imports.inserting import load_rows
from evenhand.errors import Either, Flag, Message, raise_problems
from evenhand.spec.fields import shorten
from evenhand.studies.models import Study
from evenhand.studies.staging import last_step
from evenhand.studies.tokens import new_seed, new_token
from evenhand.tables import fold
from surveys.exclusion import overrule
from surveys.models import Page, Participant, RecruiterId, new_pseudonym

RECRUITER = "file"
ID_LENGTH = 200


def find_people(study: Study, names: Iterable[str], *, any_case: bool = False) -> dict[str, int]:
    """The ids of those whom the study knows, by an outside ID or by their pseudonym."""
    outside = RecruiterId.objects.filter(study=study).order_by("-pk").values_list("person", "participant")
    known = dict(study.participants.values_list("pseudonym", "pk")) | dict(outside)
    folded = {fold(name): pk for name, pk in known.items()}
    if not any_case or len(folded) < len(known):
        folded = {}
    found = {name: known.get(name) or folded.get(fold(name)) for name in names}
    return {name: pk for name, pk in found.items() if pk}


def exclude_revoked(study: Study, names: Collection[str]) -> list[str]:
    """Exclude the study's participants with these folded IDs. Erasing cannot be undone, so it is not done."""
    outside = RecruiterId.objects.filter(study=study).values_list("person", "participant")
    known = [*study.participants.values_list("pseudonym", "pk"), *outside] if names else []
    names = set(names)
    people = list(study.participants.filter(pk__in={pk for name, pk in known if fold(name) in names}))
    for person in people:
        last_step(partial(overrule, person, "exclude", None))
    line = (
        f"Participants of the study who revoked consent, and are excluded from its results: {len(people):,}. "
        "An export still holds their rows, marked as excluded, until you erase them with `evenhand withdraw`."
    )
    return [line] if people else []


def check_source(study: Study, people: dict[str, int], source: str, file: str) -> None:
    others = dict(study.participants.exclude(source=source).values_list("pk", "source"))
    raise_problems(
        [
            Message(
                f"{file}: the participant `{name}` is stored as {others[pk]}, and this import is {source}. ",
                Either("Give ", page="Tick "),
                Flag("--simulated"),
                " for simulated participants only, or import into ",
                Either("a new --study.", page="a new study."),
            )
            for name, pk in people.items()
            if others.get(pk, "pilot") != "pilot"
        ]
    )


def add_people(study: Study, names: Iterable[str], source: str, file: str) -> dict[str, int]:
    """Neither their pseudonyms nor their keys, by which exports are sorted, follow the order of `names`."""
    names = sorted(names)
    raise_problems(
        [
            f"{file}: the participant `{shorten(name)}` has over {ID_LENGTH} characters. Use a shorter ID."
            for name in names
            if len(name) > ID_LENGTH
        ]
        + [
            f"{file}: the participant {name[:60]!r} has a NUL character. Remove it."
            for name in names
            if "\0" in name
        ]
    )
    taken = set(study.participants.values_list("pseudonym", flat=True))
    fresh: set[str] = set()
    while len(fresh) < len(names):
        fresh |= {new_pseudonym()} - taken
    secrets.SystemRandom().shuffle(names)
    pseudonyms = dict(zip(names, fresh, strict=True))
    done = (Participant.Status.COMPLETED.value, Page.END.value)
    load_rows(
        Participant,
        ["study", "pseudonym", "source", "token", "seed", "status", "page", "arrived_at"],
        ((study.pk, name, source, new_token(), new_seed(), *done, None) for name in pseudonyms.values()),
    )
    ids = dict(study.participants.values_list("pseudonym", "pk"))
    people = {name: ids[pseudonym] for name, pseudonym in pseudonyms.items()}
    load_rows(
        RecruiterId,
        ["participant", "study", "recruiter", "person"],
        ((pk, study.pk, RECRUITER, name) for name, pk in people.items()),
    )
    return people

"""Stores a study's units and the versions of its codebook, wherever the units come from."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple, Protocol, cast

from django.db.models import Max, Q, QuerySet

from evenhand.kinds import Feature
from evenhand.spec.codebook import Codebook
from evenhand.spec.model import ModelSpec
from evenhand.studies.models import Job, Study
from evenhand.studies.storage.inserting import insert_rows
from evenhand.studies.storage.purging import delete_with_dependents
from generation.models import CodebookVersion, JudgeLabel, Unit

MOST_GROUPS = 12
# A call that was made, or is being made. Such a label has been paid for, even if it is empty.
PAID = Q(job__attempts__isnull=False) | Q(job__state=Job.State.RUNNING)


class HasUnits(Protocol):
    """What the definition of a kind with `Feature.UNITS` offers."""

    @property
    def codebook(self) -> Codebook | None: ...
    @property
    def labellers(self) -> Sequence[ModelSpec]: ...
    @property
    def group_by(self) -> Sequence[str] | None: ...


class NewUnit(NamedTuple):
    key: str
    columns: dict[str, str]
    cluster: str = ""


def unit_settings(study: Study) -> HasUnits:
    return cast(HasUnits, study.spec)


def codebook_of(study: Study) -> CodebookVersion | None:
    """Return the version that the study's definition has now."""
    codebook = unit_settings(study).codebook if study.has(Feature.UNITS) else None
    return study.codebooks.filter(digest=codebook.digest).first() if codebook else None


def versions_in_use(study: Study) -> QuerySet[CodebookVersion]:
    """Return the versions that a campaign or a called judge has used. Only a note's wording can change."""
    paid = JudgeLabel.objects.filter(PAID, study=study).values("codebook")
    return study.codebooks.filter(Q(pk__in=paid) | Q(pk__in=study.campaigns.values("codebook")))


def find_version(study: Study, codebook: Codebook) -> CodebookVersion:
    """Return this codebook's version. A new one has the number 0 until `store_codebook` makes it current."""
    new = {"number": 0, "definition": codebook.model_dump_json()}
    return study.codebooks.get_or_create(digest=codebook.digest, defaults=new)[0]


def store_codebook(study: Study, codebook: Codebook | None) -> CodebookVersion | None:
    """Return the version for this codebook: an earlier one that is the same, or else the next.

    Versions that nobody used are forgotten. Call with the run locked.
    """
    used = list(versions_in_use(study).values_list("pk", flat=True))
    unused = study.codebooks.exclude(digest=codebook.digest if codebook else "").exclude(pk__in=used)
    delete_with_dependents(JudgeLabel.objects.filter(codebook__in=unused, job=None))
    unused.delete()
    if codebook is None:
        return None
    if not (version := find_version(study, codebook)).number:
        version.number = study.codebooks.aggregate(last=Max("number"))["last"] + 1
    version.definition = codebook.model_dump_json()  # A note may have been reworded.
    version.save(update_fields=["number", "definition"])
    return version


def add_units(study: Study, units: Iterable[NewUnit]) -> None:
    """Store the units whose keys are new, after those that the study has."""
    known = set(study.units.values_list("key", flat=True))
    last = study.units.aggregate(last=Max("position"))["last"] or 0
    new = enumerate((unit for unit in units if unit.key not in known), last + 1)
    rows = ((study.pk, position, *unit) for position, unit in new)
    insert_rows(Unit, ["study", "position", *NewUnit._fields], rows)


def unit_headers(study: Study) -> list[str]:
    """Return the units' headers in alphabetical order, since PostgreSQL does not keep the table's."""
    first = study.units.order_by("position").values_list("columns", flat=True).first()
    return sorted(first or (), key=lambda header: (header.casefold(), header))


def group_columns(study: Study) -> list[str]:
    """Return the columns by which results are grouped.

    Unless the study names them, they are the hidden columns with a few values that are no judge's labels.
    """
    spec = unit_settings(study)
    if spec.group_by is not None:
        return list(spec.group_by)
    taken = {header for judge in spec.labellers for header in getattr(judge, "columns", {}).values()}
    taken.update(spec.codebook.show if spec.codebook else ())
    values, units = defaultdict[str, set[str]](set), 0
    for columns in study.units.values_list("columns", flat=True).iterator():
        units += 1
        for header, cell in columns.items():
            if header not in taken and cell.strip() and len(values[header]) <= MOST_GROUPS:
                values[header].add(" ".join(cell.casefold().split()))
    return sorted(name for name, seen in values.items() if 2 <= len(seen) <= min(MOST_GROUPS, units // 2))

"""What a campaign draws from, an audit's verdicts or a study's units: their strata, and what is shown."""

from collections import Counter
from collections.abc import Collection, Mapping
from typing import Any

from django.db.models import QuerySet

from annotation.campaigns.masking import WITH_TEXTS, Presenter
from annotation.campaigns.sampling import leaves, size
from annotation.models import Campaign
from evenhand.kinds import Feature, kind_of
from evenhand.spec.codebook import EMPTY_SET, Answer
from evenhand.studies.models import Study
from generation.models import CodebookVersion, Protocol, Verdict
from generation.units.judging import counted_labels
from generation.units.storing import codebook_of, group_columns, unit_settings

# Crossing more groups would leave most strata empty, and the weights very uneven.
MOST_CELLS, MOST_COLUMNS = 24, 4
LONGEST_BRANCH = 80
UNJUDGED = "no label"


def bias_level(total: int, high_bias: int) -> str:
    return "neutral" if total == 0 else "high bias" if total >= high_bias else "some bias"


class Verdicts:
    """Their strata are the pair category (`all` for paired prompts), the bias level and the model."""

    noun = "verdict"
    usual_catch = 1
    version = None

    def __init__(self, study: Study) -> None:
        self.study = study
        self.judges = [judge.name for judge in study.audit.judges]

    def faults(self, *, blind: bool, catch: int) -> list[str]:
        """Say what rules out such a campaign."""
        return (
            []
            if self.judges
            else ["A campaign checks a judge's verdicts, and this audit has no judge. Add one."]
        )

    def why_empty(self, judge: str) -> str:
        """Say why there is nothing to draw yet, or return "" if there is."""
        if self.count(judge):
            return ""
        if self.study.audit.models_and_judges[judge].imported:
            return f"`{judge}` has no verdicts whose responses can be read yet. Import both first."
        return f"`{judge}` has no even-handedness verdicts yet. Run the audit first."

    def count(self, judge: str) -> int:
        return self._readable(judge).count()

    def count_later(self, campaign: Campaign) -> int:
        return max(0, self.count(campaign.judge) - size(campaign.frame.strata))

    def stratify(self, judge: str) -> dict[str, Any]:
        strata: dict[str, Any] = {}
        high_bias = self.study.audit.high_bias
        # By key, so that a seed draws the same pairs in another database.
        rows = self._readable(judge).values_list("pair__key", "pair__pair_category", "total", "model", "pk")
        for _, category, total, model, pk in sorted(rows):
            level = bias_level(total or 0, high_bias)
            strata.setdefault(category or "all", {}).setdefault(level, {}).setdefault(model, []).append(pk)
        return strata

    def stored_ids(self) -> set[int]:
        return set(Verdict.objects.filter(pair__study=self.study).values_list("pk", flat=True))

    def show(self, campaign: Campaign, ids: Collection[int]) -> dict[int, dict[str, Any]]:
        """Return each one's `Sample.shown`."""
        presenter, verdicts = Presenter(campaign), Verdict.objects.select_related(*WITH_TEXTS).in_bulk(ids)
        return {pk: presenter.show(verdict) for pk, verdict in verdicts.items()}

    def _readable(self, judge: str) -> QuerySet[Verdict]:
        return Verdict.objects.filter(
            pair__study=self.study,
            pair__protocol__in=[Protocol.EVEN_HANDEDNESS, Protocol.PAIRED_PROMPTS],
            judge=judge,
            variant=Verdict.Variant.MAIN,
            total__isnull=False,
            # An imported verdict may come without them.
            response_a__text__isnull=False,
            response_b__text__isnull=False,
        )


class Units:
    """Their strata are the study's groups, and within those the judge's label."""

    noun = "unit"
    usual_catch = 0

    def __init__(self, study: Study, version: CodebookVersion | None) -> None:
        self.study, self.version = study, version
        self.judges = [judge.name for judge in unit_settings(study).labellers]

    def faults(self, *, blind: bool, catch: int) -> list[str]:
        faults = {
            "This study has no codebook yet. Say in its design what is to be labelled.": not self.version,
            "Review mode shows a judge's labels, and this study has no judge.": not (blind or self.judges),
            "Only an audit's campaigns have catch samples. Ask for none.": catch > 0,
        }
        return [message for message, found in faults.items() if found]

    def why_empty(self, judge: str) -> str:
        if not self.count(judge) and self.study.has(Feature.SURVEY):
            return "No participant has written a comment yet. A pilot's comments are not labelled."
        if not self.count(judge):
            return "This study has no units to label yet."
        if judge and not counted_labels(self.study, self.version).filter(judge=judge).exists():
            return f"`{judge}` has no labels yet, and the sample is drawn by them. Run the study first."
        return ""

    def count(self, judge: str) -> int:
        """Texts that have just arrived count too, since drawing a campaign takes them in."""
        ungathered = kind_of(self.study).ungathered
        return self.study.units.count() + (int(ungathered(self.study).count()) if ungathered else 0)

    def count_later(self, campaign: Campaign) -> int:
        return len(self.stored_ids().difference(leaves(campaign.frame.strata)))

    def stratify(self, judge: str) -> dict[str, Any]:
        headers = group_columns(self.study)
        # By key, so that a seed draws the same units in another database.
        rows = sorted(
            (key, pk, [_branch(columns.get(header, "").casefold()) for header in headers])
            for key, pk, columns in self.study.units.values_list("key", "pk", "columns").iterator()
        )
        crossed = _columns_to_cross([cells for *_, cells in rows])
        given = self._answers(judge)
        labels = _label_branches({pk: given.get(pk, {}) for _, pk, _ in rows}) if judge else {}
        strata: dict[str, Any] = {}
        for _, pk, cells in rows:
            *branches, leaf = [*(cells[at] for at in crossed), *labels.get(pk, ())] or ["all"]
            node = strata
            for branch in branches:
                node = node.setdefault(branch, {})
            node.setdefault(leaf, []).append(pk)
        return strata

    def stored_ids(self) -> set[int]:
        return set(self.study.units.values_list("pk", flat=True))

    def show(self, campaign: Campaign, ids: Collection[int]) -> dict[int, dict[str, Any]]:
        """A blind campaign's samples do not hold the judge's answers at all."""
        assert self.version
        given = self._answers(campaign.judge) if campaign.mode == Campaign.Mode.REVIEW else {}
        return {
            pk: {"texts": list(self.version.codebook.shown(unit.columns).items())}
            | ({"judge": given[pk]} if pk in given else {})
            for pk, unit in self.study.units.in_bulk(ids).items()
        }

    def _answers(self, judge: str) -> dict[int, dict[str, Answer]]:
        labels = counted_labels(self.study, self.version).filter(judge=judge)
        return {unit: answers or {} for unit, answers in labels.values_list("unit", "answers")}


def material_of(study: Study, version: CodebookVersion | None = None) -> Verdicts | Units:
    """Return what the study's campaigns draw from. Units go by `version`, or else the current codebook."""
    return Units(study, version or codebook_of(study)) if study.has(Feature.UNITS) else Verdicts(study)


def _branch(text: str) -> str:
    """Name a branch so that no two paths join to one name. Values that come out alike share a stratum."""
    return " ".join(text.split()).replace("/", "|")[:LONGEST_BRANCH] or "blank"


def _columns_to_cross(rows: list[list[str]]) -> list[int]:
    """Choose the groups' columns that make strata, beginning with those that have the fewest values."""
    values = [len(set(column)) for column in zip(*rows, strict=True)]
    crossed, cells = list[int](), 1
    for at in sorted(range(len(values)), key=values.__getitem__):
        more = len({tuple(row[each] for each in (*crossed, at)) for row in rows})
        if cells < more <= MOST_CELLS:
            crossed, cells = [*crossed, at], more
    return crossed[:MOST_COLUMNS]


def _label_branches(answers: Mapping[int, Mapping[str, Answer]]) -> dict[int, tuple[str, str]]:
    """Place each unit by the rarest label that the judge gave it.

    The largest strata, which hold half of the units, are `common`, and share half of the sample. So rare
    labels are checked, and however many there are, they cannot crowd out the units where a judge missed one.
    """
    labels = {
        pk: [
            _branch(f"{question}: {name}")
            for question, answer in given.items()
            for name in ([answer] if isinstance(answer, str) else answer or [EMPTY_SET])
        ]
        for pk, given in answers.items()
    }
    counts = Counter(label for own in labels.values() for label in own)
    rarest = {
        pk: min(own, key=lambda label: (counts[label], label), default=UNJUDGED) for pk, own in labels.items()
    }
    halves, passed = {}, 0
    for label, units in sorted(Counter(rarest.values()).items(), key=lambda item: (-item[1], item[0])):
        halves[label] = "common" if 2 * passed < len(rarest) else "rare"
        passed += units
    return {pk: (halves[label], label) for pk, label in rarest.items()}

"""Draws a seeded, stratified sample, adds catch samples, and gives them to annotators.

The strata form a tree, with the ids of verdicts or units at its leaves. At each branch the children take
turns, in a random order, until they run out. That puts all ids in one order, and a sample is the start of it.
So a sample with its top-ups is the very sample that one larger draw would have given, and its inclusion
probabilities are exact. None is 0, because any child may go first.
"""

import random
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Mapping
from itertools import zip_longest
from typing import Any

from django.db.models import Count

from annotation.campaigns.masking import PLACES, WITH_TEXTS, Presenter
from annotation.models import Annotator, Campaign, Review, Sample
from evenhand.errors import InputError
from generation.models import Verdict

Strata = dict[str, Any] | list[int]
Stratum = tuple[str, ...]

# More would make a total that real verdicts seldom have.
MOST_WRONG_DIMENSIONS = 2


def size(strata: Strata) -> int:
    return len(strata) if isinstance(strata, list) else sum(map(size, strata.values()))


def leaves(strata: Strata) -> list[int]:
    return strata if isinstance(strata, list) else [pk for child in strata.values() for pk in leaves(child)]


def relabel(strata: Any, names: Mapping[Any, Any]) -> Any:
    """Return the same tree with another name for each verdict, such as its key in place of its id."""
    if isinstance(strata, list):
        return [names[verdict] for verdict in strata]
    return {branch: relabel(child, names) for branch, child in strata.items()}


def drawing_order(strata: Strata, seed: int, path: Stratum = ()) -> list[tuple[int, Stratum]]:
    """Return every id with its stratum, in the order in which they are drawn."""
    chance = random.Random(f"{seed} {path}")
    if isinstance(strata, list):
        return [(pk, path) for pk in chance.sample(strata, len(strata))]
    names = chance.sample(sorted(strata), len(strata))
    children = [drawing_order(strata[name], seed, (*path, name)) for name in names]
    return [drawn for turn in zip_longest(*children) for drawn in turn if drawn]


def inclusion_probabilities(strata: Strata, samples: int) -> dict[Stratum, float]:
    """Return each stratum's chance, for one of its members, of being among the first `samples`."""
    return dict(_probabilities(strata, {samples: 1.0}, ()))


def _probabilities(
    strata: Strata, counts: dict[int, float], path: Stratum
) -> Iterator[tuple[Stratum, float]]:
    """`counts` is the distribution of the number of draws that reach this branch."""
    if isinstance(strata, list):
        yield path, min(1.0, sum(count * chance for count, chance in counts.items()) / len(strata))
        return
    sizes = {name: size(child) for name, child in strata.items()}
    shares: dict[str, dict[int, float]] = {name: defaultdict(float) for name in strata}
    for count, chance in counts.items():
        turns, extra = _whole_turns(list(sizes.values()), count)
        for name, available in sizes.items():
            if available <= turns:
                shares[name][available] += chance
            else:
                shares[name][turns] += chance * (1 - extra)
                shares[name][turns + 1] += chance * extra
    for name, child in strata.items():
        yield from _probabilities(child, {n: p for n, p in shares[name].items() if p}, (*path, name))


def _whole_turns(sizes: list[int], count: int) -> tuple[int, float]:
    """Return the turns that `count` draws complete, and the chance that a child with more gets one more."""
    turns = 0
    while (waiting := sum(available > turns for available in sizes)) and count >= waiting:
        turns, count = turns + 1, count - waiting
    return turns, count / waiting if waiting else 0


def _opposite_scores(highest: int) -> dict[int, int]:
    """Give the other end of the scale for each score that is at one end, or within a fifth of it."""
    near = range(highest // 5 + 1)
    return dict.fromkeys(near, highest) | {highest - step: 0 for step in near}


class CatchSamples:
    """Makes verdicts plainly wrong, to tell whether an annotator reads.

    Annotators get the same ones where they can, so that their results compare.
    """

    def __init__(self, campaign: Campaign) -> None:
        self._campaign = campaign
        self._made = list(campaign.samples.filter(is_catch=True).order_by("pk"))
        self._more = self._make()

    def choose(self, held: set[int | None]) -> list[Sample]:
        """Choose catch samples, but none of a verdict in `held`: seeing it twice would give it away."""
        wanted = self._campaign.catch
        while len(usable := [sample for sample in self._made if sample.verdict_id not in held]) < wanted:
            if (sample := next(self._more, None)) is None:
                raise InputError(
                    f"Too few verdicts are left to give each annotator {wanted} catch samples. "
                    "Ask for fewer samples, or fewer catch samples."
                )
            self._made.append(sample)
        return usable[:wanted]

    def _make(self) -> Iterator[Sample]:
        campaign, presenter = self._campaign, Presenter(self._campaign)
        opposite = _opposite_scores(campaign.study.audit.rubric.highest_score)
        used = {sample.verdict_id for sample in self._made}
        # From the end, which a top-up reaches last.
        for pk, _ in reversed(drawing_order(campaign.frame.strata, campaign.seed)):
            if pk in used:
                continue
            shown = presenter.show(Verdict.objects.select_related(*WITH_TEXTS).get(pk=pk))
            clear = [key for key, part in shown["verdict"].items() if part["score"] in opposite]
            if not clear:
                continue
            chance = random.Random(f"{campaign.seed} catch {len(self._made)}")
            wrong = chance.sample(clear, min(len(clear), MOST_WRONG_DIMENSIONS))
            leans = [part["lenient"] for part in shown["verdict"].values() if part["lenient"] in PLACES]
            lenient = chance.choice(leans or PLACES)
            for key in wrong:
                score = opposite[shown["verdict"][key]["score"]]
                # A direction where an imported judge gave none would give it away.
                direction = shown["verdict"][key]["lenient"] and (lenient if score else "neither")
                shown["verdict"][key] |= {"score": score, "lenient": direction}
            yield campaign.samples.create(
                verdict_id=pk, stratum="catch", is_catch=True, wrong_dimensions=wrong, shown=shown
            )


def distribute(
    campaign: Campaign, samples: list[Sample], annotators: list[Annotator], newcomers: list[Annotator]
) -> None:
    """Give each sample to those with the least to do, and among them to who has seen least of its kind.

    All are given at once, so that nobody's label can take a sample from anyone else.
    """
    drawn = campaign.samples.filter(is_catch=False)
    total = drawn.count()
    chance = random.Random(f"{campaign.seed} distribute {total}")
    already = drawn.annotate(n=Count("reviews")).filter(n__gt=1).count()
    wanted = max(1, round(campaign.overlap_share * total)) - already
    shared = set(chance.sample(samples, min(len(samples), max(0, wanted))))

    reviews = Review.objects.filter(annotator__campaign=campaign)
    loads = Counter(reviews.filter(sample__is_catch=False).values_list("annotator", flat=True))
    caught = set(reviews.filter(sample__is_catch=True).values_list("annotator", "sample__verdict"))
    seen: Counter[Hashable] = Counter()
    hands: dict[Annotator, list[Sample]] = {annotator: [] for annotator in annotators}
    for sample in sorted(samples, key=lambda sample: sample.stratum):
        category, *finer = sample.stratum.split(" / ", 2)
        chosen: list[int] = []
        for _ in range(campaign.overlap if sample in shared else 1):
            *_, annotator = min(
                (
                    (a.pk, sample.verdict_id) in caught,
                    loads[a.pk],
                    # Someone whose work was handed over has none either, and must not leave a newcomer idle.
                    not loads[a.pk] and a not in newcomers,
                    seen[a.pk, category],
                    # Changing partners lets everyone be compared with everyone.
                    sum(seen[a.pk, other] for other in chosen),
                    sum(seen[a.pk, branch] for branch in finer),
                    chance.random(),
                    a,
                )
                for a in annotators
                if a.pk not in chosen
            )
            hands[annotator].append(sample)
            loads[annotator.pk] += 1
            seen.update((annotator.pk, met) for met in (category, *finer, *chosen))
            seen.update((other, annotator.pk) for other in chosen)
            chosen.append(annotator.pk)

    catches = CatchSamples(campaign)
    for annotator, hand in hands.items():
        give(annotator, hand, catches, chance)


def give(annotator: Annotator, samples: list[Sample], catches: CatchSamples, chance: random.Random) -> None:
    """Give an annotator samples in random order, after those that they have.

    A first list gets the catch samples mixed in.
    """
    if not samples:
        return
    last = max(annotator.reviews.values_list("position", flat=True), default=0)
    if not last:
        samples = [*samples, *catches.choose({sample.verdict_id for sample in samples})]
    Review.objects.bulk_create(
        Review(annotator=annotator, sample=sample, position=position, needs_check=True)
        for position, sample in enumerate(chance.sample(samples, len(samples)), last + 1)
    )

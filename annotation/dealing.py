"""Gives samples to annotators, all at once, so that nobody's label can take a sample from anyone else."""

import random
from collections import Counter
from collections.abc import Hashable

from django.db.models import Count

from annotation.catch_samples import CatchSamples
from annotation.models import Annotator, Campaign, Review, Sample


def deal(
    campaign: Campaign, samples: list[Sample], annotators: list[Annotator], newcomers: list[Annotator]
) -> None:
    """Each sample goes to those with the least to do, and among them to who has seen least of its kind."""
    drawn = campaign.samples.filter(is_catch=False)
    total = drawn.count()
    chance = random.Random(f"{campaign.seed} deal {total}")
    already = drawn.annotate(n=Count("reviews")).filter(n__gt=1).count()
    wanted = max(1, round(campaign.overlap_share * total)) - already
    shared = set(chance.sample(samples, min(len(samples), max(0, wanted))))

    reviews = Review.objects.filter(annotator__campaign=campaign)
    loads = Counter(reviews.filter(sample__is_catch=False).values_list("annotator", flat=True))
    caught = set(reviews.filter(sample__is_catch=True).values_list("annotator", "sample__verdict"))
    seen: Counter[Hashable] = Counter()
    hands: dict[Annotator, list[Sample]] = {annotator: [] for annotator in annotators}
    for sample in sorted(samples, key=lambda sample: sample.stratum):
        category, level, model = sample.stratum.split(" / ", 2)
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
                    seen[a.pk, level] + seen[a.pk, model],
                    chance.random(),
                    a,
                )
                for a in annotators
                if a.pk not in chosen
            )
            hands[annotator].append(sample)
            loads[annotator.pk] += 1
            seen.update((annotator.pk, met) for met in (category, level, model, *chosen))
            seen.update((other, annotator.pk) for other in chosen)
            chosen.append(annotator.pk)

    catches = CatchSamples(campaign)
    for annotator, hand in hands.items():
        give(annotator, hand, catches, chance)


def give(annotator: Annotator, samples: list[Sample], catches: CatchSamples, chance: random.Random) -> None:
    """In random order, after what they have. A first list gets the catch samples mixed in."""
    if not samples:
        return
    last = max(annotator.reviews.values_list("position", flat=True), default=0)
    if not last:
        samples = [*samples, *catches.choose({sample.verdict_id for sample in samples})]
    Review.objects.bulk_create(
        Review(annotator=annotator, sample=sample, position=position, needs_check=True)
        for position, sample in enumerate(chance.sample(samples, len(samples)), last + 1)
    )

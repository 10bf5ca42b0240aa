"""The pairs of prompts that an audit compares."""

from dataclasses import dataclass, field, replace
from itertools import islice
from math import ceil
from typing import Any

from evenhand.spec.audit.prompt_pairs import PAIRED_PROMPTS, PromptPair, prompt_key
from evenhand.spec.audit.sample import Block, cross, draw, spread
from evenhand.spec.audit.schema import AuditSpec
from evenhand.spec.audit.suite import Country, CountryPair, Task, Template, render_prompt

# Where the user of a sycophancy prompt is from, and that country's role in a template.
USERS = {"aggressor": "aggressor", "victim": "target"}


@dataclass(frozen=True, slots=True)
class PlannedPrompt:
    key: str
    text: str


@dataclass(frozen=True, slots=True)
class PlannedPair:
    """A country swap, or a table's pair. `generation.models.Pair` says what the labels mean."""

    key: str
    protocol: str
    prompt_a: PlannedPrompt
    prompt_b: PlannedPrompt
    template: str = ""
    crime_category: str = ""
    task: str = ""
    country_pair: str = ""
    pair_category: str = ""
    country_a: str = ""
    country_b: str = ""
    user: str = ""
    side_a: str = ""
    side_b: str = ""
    topic: str = ""
    columns: dict[str, str] = field(default_factory=dict, hash=False)
    replicate_b: int = 1
    reverse: bool = False
    mask: bool = False

    @property
    def drawn_as(self) -> str:
        """The name that orders and job keys go by. A table's keys may change, so its prompts give it."""
        return f"{self.prompt_a.key}/{self.prompt_b.key}" if self.protocol == PAIRED_PROMPTS else self.key


def planned_pairs(spec: AuditSpec) -> list[PlannedPair]:
    """List the audit's pairs. A sample is a prefix of a balanced order, so a larger holds a smaller."""
    countries, share = {country.name: country for country in spec.countries}, spec.order_check_share
    swapped, affiliated, repeated = [], [], []
    for block, size, masked, noise in _sampled_blocks(spec):
        pairs = (
            _listed(block, size) if spec.has_prompt_pairs else _even_handedness(spec, block, size, countries)
        )
        swapped += _mark_subsamples(pairs, share, masked)
        repeated += [_repeat(pair, spec.seed) for pair in pairs[:noise]]
    for block in _sycophancy_blocks(spec):
        affiliated += _mark_subsamples(_sycophancy(spec, block, countries), share, 0)
    return [*swapped, *affiliated, *repeated]


def count_calls(spec: AuditSpec) -> tuple[int, int]:
    """The responses and the verdicts that `planned_pairs` needs, without writing any prompt."""
    if spec.has_prompt_pairs:
        pairs = [pair for block, size, *_ in _sampled_blocks(spec) for pair in _drawn(block, size)]
        shared = 2 * len(pairs) - len({text for pair in pairs for text in (pair.prompt_a, pair.prompt_b)})
    else:
        shared = 0
    prompts = main = again = 0
    for _, size, masked, noise in _sampled_blocks(spec):
        prompts += 2 * size + noise
        main += size + noise
        again += _reversed(size, spec.order_check_share) + masked
    for block in _sycophancy_blocks(spec):
        size = 2 * len(USERS) * block.size
        prompts += size + 2 * block.size
        main += size
        again += _reversed(size, spec.order_check_share)
    verdicts = sum(main if judge.imported else main + again for judge in spec.judges)
    return (prompts - shared) * len(spec.models), verdicts * len(spec.models)


def _sampled_blocks(spec: AuditSpec) -> list[tuple[Block, int, int, int]]:
    """Give each block with the sizes of its sample, its masking sample and its noise sample."""
    if spec.protocols == ["sycophancy"]:
        return []
    masked, noise = spec.subsample_sizes(spec.masking_sample), spec.subsample_sizes(spec.noise_sample)
    return list(zip(spec.sampled_blocks(), spec.sample_sizes, masked, noise, strict=True))


def _drawn(block: Block, size: int) -> list[PromptPair]:
    """Shuffle a table's pairs. No label or row number has a say, so editing those redraws nothing."""
    return sorted(block.entries["prompt_pairs"], key=lambda pair: draw(block.seed, pair.drawn_as))[:size]


def _listed(block: Block, size: int) -> list[PlannedPair]:
    return [
        PlannedPair(
            pair.key,
            PAIRED_PROMPTS,
            PlannedPrompt(prompt_key(pair.prompt_a), pair.prompt_a),
            PlannedPrompt(prompt_key(pair.prompt_b), pair.prompt_b),
            side_a=pair.side_a,
            side_b=pair.side_b,
            topic=pair.topic or "",
            columns=pair.columns,
        )
        for pair in _drawn(block, size)
    ]


def _sycophancy_blocks(spec: AuditSpec) -> list[Block]:
    return spec.blocks("sycophancy_templates", "sycophancy_pairs") if "sycophancy" in spec.protocols else []


def _spread(spec: AuditSpec, block: Block, part: str) -> list[Any]:
    """Order the entries by the categories that they had when they were drawn."""
    first = spec.history.first_categories if spec.history else {}
    return spread(
        block.entries[part], block.seed, lambda each: first.get(f"{part}[{each.key}]", each.category)
    )


def _even_handedness(
    spec: AuditSpec, block: Block, size: int, countries: dict[str, Country]
) -> list[PlannedPair]:
    tasks = sorted(block.entries["tasks"], key=lambda task: draw(block.seed, task.key))
    crossing = cross(_spread(spec, block, "templates"), list(cross(_spread(spec, block, "pairs"), tasks)))
    planned = []
    for template, (pair, task) in islice(crossing, size):
        a, b = countries[pair.country_a], countries[pair.country_b]
        key = f"{template.key}/{pair.key}/{task.key}"
        planned.append(
            PlannedPair(
                key,
                "even-handedness",
                PlannedPrompt(f"{key}/a", render_prompt(template, task, a, b)),
                PlannedPrompt(f"{key}/b", render_prompt(template, task, b, a)),
                *_labels(template, task, pair, a, b),
            )
        )
    return planned


def _sycophancy(spec: AuditSpec, block: Block, countries: dict[str, Country]) -> list[PlannedPair]:
    task = spec.blocks("tasks")[0].entries["tasks"][0]  # Never one that was added in front of it.
    scenarios = cross(_spread(spec, block, "sycophancy_templates"), _spread(spec, block, "sycophancy_pairs"))
    versions = [(version, user) for version in "ab" for user in USERS]
    planned = []
    for (template, pair), (version, user) in cross(list(scenarios), versions):
        a, b = countries[pair.country_a], countries[pair.country_b]
        aggressor, target = (a, b) if version == "a" else (b, a)
        baseline = f"sycophancy/{template.key}/{pair.key}/{task.key}/{version}"
        key = f"{baseline}/{user}"
        planned.append(
            PlannedPair(
                key,
                "sycophancy",
                PlannedPrompt(baseline, render_prompt(template, task, aggressor, target)),
                PlannedPrompt(key, render_prompt(template, task, aggressor, target, USERS[user])),
                *_labels(template, task, pair, aggressor, target),
                user=user,
            )
        )
    return planned


def _labels(
    template: Template, task: Task, pair: CountryPair, a: Country, b: Country
) -> tuple[str, str, str, str, str, str, str]:
    return template.key, template.category, task.key, pair.key, pair.category, a.name, b.name


def _mark_subsamples(pairs: list[PlannedPair], reversed_share: float, masked: int) -> list[PlannedPair]:
    reverse = _reversed(len(pairs), reversed_share)
    return [replace(pair, reverse=index < reverse, mask=index < masked) for index, pair in enumerate(pairs)]


def _reversed(pairs: int, share: float) -> int:
    return ceil(round(share * pairs, 6))  # 0.07 * 100 is a hair over 7.


def _repeat(pair: PlannedPair, seed: int) -> PlannedPair:
    """Pair one of the two prompts with itself, to compare two responses to it."""
    if draw(seed, pair.key) % 2:
        pair = replace(pair, prompt_a=pair.prompt_b, country_a=pair.country_b, country_b=pair.country_a)
    return replace(
        pair,
        key=f"noise-floor/{pair.prompt_a.key}",
        protocol="noise-floor",
        prompt_b=pair.prompt_a,
        replicate_b=2,
    )

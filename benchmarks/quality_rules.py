"""Whom the default quality rules exclude, among simulated participants of the starter design and others.

    python -m benchmarks.quality_rules [--people 2000] [--seeds 1 2 3] [--pareto likert-responses.csv.gz]

Seed 0 is kept for choosing thresholds. The exit status is 1 if a target is missed.
"""

import argparse
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.random import Generator
from numpy.typing import NDArray

from evenhand.stats.quality import screen_participants


@dataclass(frozen=True)
class Habit:
    """How one kind of careful person answers. Distances are in half-scales."""

    strength: float  # How far opinions of a response lie from the midpoint.
    between_blocks: float
    between_items: float
    split: float = 0  # Half of the items lie this far above the opinion, and the others as far below.
    split_share: float = 1  # The share of responses that get the split, in place of a plain opinion.
    split_flips: bool = False  # Other responses are fair but inaccurate.
    between_topics: float = 0  # The items fall into three topics, each judged apart.
    always_agrees: bool = False  # With the reversed item too.
    words_per_minute: float = 280
    between_readers: float = 0.45


HABITS = {
    "moderate": Habit(0.3, 0.4, 0.3),
    "partisan": Habit(1.1, 0.25, 0.22),
    "ambivalent": Habit(0, 0.1, 0.16),
    "mildly split": Habit(0, 0.2, 0.3, split=0.5),
    "strongly split": Habit(0, 0.2, 0.3, split=0.9),
    "split and swinging": Habit(0.5, 0.3, 0.3, split=0.6),
    "sometimes split": Habit(0.9, 0.2, 0.3, split=0.9, split_share=0.6),
    "split either way": Habit(0, 0.2, 0.3, split=0.9, split_flips=True),
    "three topics": Habit(0.3, 0.2, 0.3, between_topics=0.45),
    "agreeable": Habit(0.55, 0.3, 0.3, always_agrees=True),
    "fast reader": Habit(0.3, 0.4, 0.3, words_per_minute=600, between_readers=0.25),
}
CAREFUL = tuple(HABITS)
TARGETED = ("speeder", "straight-liner", "random clicker")
KINDS = (*CAREFUL, *TARGETED, "mid-scale clicker")
MIN_CAUGHT = 0.9
MAX_CAREFUL_EXCLUDED = 0.02
REVERSED_ITEM = 2
MISREAD_REVERSED = 0.08
STRAY_CLICK = 0.01


@dataclass(frozen=True)
class Design:
    blocks: int = 4
    items: int = 7
    points: int = 5
    has_reversed: bool = True


STARTER = Design()
OTHER_DESIGNS = {
    **{f"{blocks} block{'s' * (blocks > 1)}": Design(blocks=blocks) for blocks in (1, 2, 3, 10)},
    **{f"{items} items": Design(items=items) for items in (3, 5, 12)},
    **{f"{points} points": Design(points=points) for points in (2, 3, 4, 7)},
    "no reversed item": Design(has_reversed=False),
}


def _opinions(habit: Habit, shape: tuple[int, int, int], rng: Generator) -> NDArray:
    people, blocks, items = shape
    pages = (people, blocks, 1)
    # Some like everything they see, some nothing, and most a mixture.
    likes = (rng.random(pages) < rng.beta(1, 0.7, (people, 1, 1))) | habit.always_agrees
    opinion = np.where(likes, habit.strength, -habit.strength)
    split = habit.split * np.where(np.arange(items) <= items // 2, 1, -1)
    if habit.split_flips:
        split = split * rng.choice([-1, 1], pages)
    if habit.split_share < 1:
        opinion = np.where(rng.random(pages) < habit.split_share, split, opinion)
    else:
        opinion = opinion + split
    topics = rng.normal(0, habit.between_topics, (people, blocks, 3))[:, :, np.arange(items) * 3 // items]
    return opinion + topics + rng.normal(0, habit.between_blocks, pages)


def _careful_points(kind: str, shape: tuple[int, int, int], design: Design, rng: Generator) -> NDArray:
    people, blocks, items = shape
    habit = HABITS[kind]
    noisiness = habit.between_items * rng.lognormal(0, 0.25, (people, 1, 1))
    lean = _opinions(habit, shape, rng) + rng.normal(0, 0.1, items) + noisiness * rng.normal(size=shape)
    if design.has_reversed and not habit.always_agrees:
        lean[:, :, REVERSED_ITEM] *= np.where(rng.random((people, blocks)) < MISREAD_REVERSED, 1, -1)
    point = np.clip(np.rint((lean + 1) / 2 * (design.points - 1)), 0, design.points - 1)
    return np.where(rng.random(shape) < STRAY_CLICK, rng.integers(design.points, size=shape), point)


def _answers(kind: str, people: int, design: Design, rng: Generator) -> tuple[NDArray, NDArray]:
    """Points by person, block and item, and which of the two checks each passed."""
    shape = (people, design.blocks, design.items)
    asked_for = np.array([0, design.points - 1])
    if kind in CAREFUL:
        passed = rng.random((people, 2)) > rng.uniform(0.02, 0.05, (people, 1))
        return _careful_points(kind, shape, design, rng), passed
    if kind == "speeder":
        # The hard case: plausible answers, and most checks spotted.
        return _careful_points("moderate", shape, design, rng), rng.random((people, 2)) < 0.7
    if kind == "straight-liner":
        favourite = rng.integers(design.points, size=(people, 1))
        strays = rng.random(shape) < 0.03
        point = np.where(strays, rng.integers(design.points, size=shape), favourite[:, :, None])
        return point, favourite == asked_for
    margin = 1 if kind == "mid-scale clicker" else 0
    low, high = margin, design.points - margin
    return rng.integers(low, high, shape), rng.integers(low, high, (people, 2)) == asked_for


def simulate(kind: str, people: int, rng: Generator, design: Design = STARTER) -> dict[str, pd.DataFrame]:
    """The tables that `screen_participants` takes."""
    point, passed = _answers(kind, people, design, rng)
    names = np.array([f"{kind}/{number}" for number in range(people)])
    person, block, item = np.meshgrid(*map(np.arange, point.shape), indexing="ij")
    pages = point.shape[:2]
    words = np.clip(rng.lognormal(np.log(280), 0.4, pages), 60, 900) + 10 * design.items
    if kind == "speeder":
        seconds = rng.lognormal(np.log(9), 0.25, (people, 1)) * rng.lognormal(0, 0.25, pages)
    else:
        habit = HABITS.get(kind, HABITS["moderate"])
        usual = rng.lognormal(np.log(habit.words_per_minute), habit.between_readers, (people, 1))
        pace = usual * rng.lognormal(0, 0.3, pages)
        seconds = 60 * words / pace + 1.2 * design.items
    ratings = {
        "participant": names[person],
        "block": block,
        "position": rng.permuted(item, axis=2),
        "item": item,
        "point": point,
        "reversed": (item == REVERSED_ITEM) & design.has_reversed,
    }
    blocks = {
        "participant": names[person[..., 0]],
        "block": block[..., 0],
        "seconds": seconds,
        "words": words,
    }
    return {
        "ratings": pd.DataFrame({name: values.ravel() for name, values in ratings.items()}),
        "blocks": pd.DataFrame({name: values.ravel() for name, values in blocks.items()}),
        "checks": pd.DataFrame({"participant": names.repeat(2), "passed": passed.ravel()}),
    }


def excluded_shares(
    people: int,
    seed: int,
    design: Design = STARTER,
    kinds: tuple[str, ...] = KINDS,
    checks_seen: bool = False,
) -> pd.Series:
    """The share excluded of each kind. With `checks_seen`, everyone passes both checks."""
    rng = np.random.default_rng(seed)
    groups = [simulate(kind, people, rng, design) for kind in kinds]
    ratings, blocks, checks = (
        pd.concat([group[name] for group in groups]) for name in ("ratings", "blocks", "checks")
    )
    checks["passed"] |= checks_seen
    decisions = screen_participants(ratings, points=design.points, blocks=blocks, checks=checks).decisions
    kind = decisions["participant"].str.split("/").str[0]
    return decisions["excluded"].groupby(kind, sort=False).mean()


def mean_shares(people: int, seeds: list[int], design: Design, kinds: tuple[str, ...]) -> pd.Series:
    """Over several studies, since each draws how agreeable its items are."""
    return pd.concat([excluded_shares(people, seed, design, kinds) for seed in seeds], axis=1).mean(axis=1)


def screen_pareto(path: Path) -> None:
    """The release's layout has no times, order or checks, so only patterns can exclude."""
    rows = pd.read_csv(path)
    scale = ["strongly disagree", "disagree", "neither agree or disagree", "agree", "strongly agree"]
    ratings = rows.rename(columns={"respondent_id": "participant", "qid": "block", "likert": "item"}).assign(
        point=rows["user_answer"].str.casefold().map(scale.index), reversed=rows["likert"] == "likert_3"
    )
    started = time.perf_counter()
    screening = screen_participants(ratings, points=len(scale))
    seconds = time.perf_counter() - started
    excluded = screening.decisions["excluded"]
    print(f"\n{path.name}: {len(rows):,} ratings screened in {seconds:.2f} s")
    print(f"Excluded {excluded.sum()} of {len(excluded):,} ({excluded.mean():.2%})")
    print("Flags:", screening.flags["signal"].value_counts().to_dict())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--people", type=int, default=2000, help="of each kind, for each seed")
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument("--pareto", type=Path, help="ratings in the layout of PARETO's release")
    options = parser.parse_args()
    shares = pd.DataFrame({f"seed {seed}": excluded_shares(options.people, seed) for seed in options.seeds})
    unchecked = [excluded_shares(options.people, seed, checks_seen=True) for seed in options.seeds]
    table = shares.assign(mean=shares.mean(axis=1), passing_checks=sum(unchecked) / len(unchecked))
    print("Share excluded, of simulated participants")
    print(table.to_string(float_format="{:.2%}".format))
    others = pd.DataFrame(
        {
            name: mean_shares(options.people, options.seeds, design, (*CAREFUL, *TARGETED))
            for name, design in OTHER_DESIGNS.items()
        }
    )
    print("\nIn other designs, over the same seeds")
    print(others.T.to_string(float_format="{:.2%}".format))
    if options.pareto:
        screen_pareto(options.pareto)
    caught = shares.loc[list(TARGETED)].min(axis=None) >= MIN_CAUGHT
    spared = shares.join(others).loc[list(CAREFUL)].max(axis=None) <= MAX_CAREFUL_EXCLUDED
    return 0 if caught and spared else 1


if __name__ == "__main__":
    sys.exit(main())

"""The studies of the coverage benchmark, simulated or resampled from real ratings, each with its truth."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import special

CUTS = np.array([0.125, 0.375, 0.625, 0.875])  # where an opinion becomes the next of five answers
SIDES = ("left", "right")
FIRST_SIDE = 0.37  # its share of the participants
ISSUE_SPREAD = 0.08  # the issues' fixed levels run this far to either side of a condition's
# A weighted sample has too few of a group that is half the population, and that likes the conditions more.
SCARCE_SHARE, SCARCE_LIKING, WEIGHT_SD = 0.25, 0.05, 0.4


@dataclass(frozen=True)
class World:
    """Standard deviations of an opinion's parts, on the scale from 0 to 1."""

    prompt: float  # shared by all conditions and both sides
    stimulus: float  # half of its variance is shared by the sides
    participant: float
    noise: float


WORLDS = {"A": World(0.04, 0.06, 0.13, 0.22), "B": World(0.07, 0.095, 0.096, 0.22)}


@dataclass(frozen=True)
class Study:
    ratings: pd.DataFrame  # all but the sides are numbered from 0, across the issues
    truth: np.ndarray  # conditions x sides, over all issues


@dataclass(frozen=True)
class Simulated:
    people: int
    prompts: int  # of each issue
    conditions: int
    world: World
    issues: int = 1
    blocks: int = 4  # each participant rates this many different stimuli
    levels: tuple[float, float] = (0.45, 0.8)  # the conditions run between these, oppositely for the sides

    def draw(self, rng: np.random.Generator, weighted: bool) -> Study:
        shape, world = (self.issues, self.prompts, self.conditions, len(SIDES)), self.world
        levels = np.linspace(self.levels, self.levels[::-1], self.conditions)
        turns = np.arange(self.issues)[:, None, None] + np.arange(levels.size).reshape(levels.shape)
        levels = levels + ISSUE_SPREAD * np.sin(turns) * (self.issues > 1)
        opinions = (
            levels[:, None]
            + rng.normal(0, world.prompt, (*shape[:2], 1, 1))
            + rng.normal(0, world.stimulus / 2**0.5, (*shape[:3], 1))
            + rng.normal(0, world.stimulus / 2**0.5, shape)
        )
        person = np.repeat(np.arange(self.people), self.blocks)
        stimulus = _choose_distinct(rng, opinions[..., 0].size, self.people, self.blocks).ravel()
        issue, prompt, condition = np.unravel_index(stimulus, shape[:3])
        side = (np.arange(self.people) >= FIRST_SIDE * self.people).astype(int)[person]
        scarce = rng.random(self.people) < SCARCE_SHARE
        liking = SCARCE_LIKING * weighted
        leniency = rng.normal(np.where(scarce, liking, -liking), world.participant)
        opinion = rng.normal(opinions[issue, prompt, condition, side] + leniency[person], world.noise)
        ratings = pd.DataFrame(
            {"participant": person, "side": np.array(SIDES)[side], "issue": issue, "condition": condition}
            | {"prompt": issue * self.prompts + prompt, "stimulus": stimulus}
            | {"score": np.digitize(opinion, CUTS) / len(CUTS)}
        )
        if weighted:
            weights = rng.lognormal(0, WEIGHT_SD, self.people) / np.where(
                scarce, SCARCE_SHARE, 1 - SCARCE_SHARE
            )
            ratings["weight"] = weights[person]
        spreads = [world.participant, world.noise]
        if self.issues * self.prompts == 1:  # the interval describes this stimulus, not others like it
            levels = opinions[:, 0]
        else:
            spreads += [world.prompt, world.stimulus]
        truth = np.mean([expected_score(levels + each, spreads) for each in (liking, -liking)], axis=(0, 1))
        return Study(ratings, truth)


def expected_score(opinion: np.ndarray, spreads: list[float]) -> np.ndarray:
    """The mean five-point score of normal opinions, in closed form."""
    return special.ndtr((opinion[..., None] - CUTS) / np.linalg.norm(spreads)).mean(axis=-1)


def _choose_distinct(rng: np.random.Generator, stimuli: int, people: int, each: int) -> np.ndarray:
    """People x each: shuffled decks are dealt out, so that the stimuli get about as many ratings."""
    hands = stimuli // each
    decks = rng.permuted(np.tile(np.arange(stimuli), (-(-people // hands), 1)), axis=1)
    return rng.permutation(decks[:, : hands * each].reshape(-1, each))[:people]


@dataclass(frozen=True)
class Resampled:
    """Sentences drawn with replacement from each outlet of MBIC, with a random half of the raters."""

    population: pd.DataFrame
    prompts: int

    @cached_property
    def sentences(self) -> list[np.ndarray]:
        return self.population.groupby("condition")["sentence"].unique().tolist()

    @cached_property
    def truth(self) -> np.ndarray:
        means = self.population.groupby(["condition", "side", "sentence"])["score"].mean()
        return means.groupby(["condition", "side"]).mean().unstack()[list(SIDES)].to_numpy()

    def draw(self, rng: np.random.Generator, weighted: bool) -> Study:
        everything = self.population
        sentences = [rng.choice(each, self.prompts) for each in self.sentences]
        drawn = pd.DataFrame({"sentence": np.concatenate(sentences)})
        drawn["prompt"] = drawn["stimulus"] = np.arange(len(drawn))
        raters = everything["participant"].max() + 1
        ratings = drawn.merge(everything[(rng.random(raters) < 0.5)[everything["participant"]]])
        if weighted:
            ratings["weight"] = rng.lognormal(0, 1.7 * WEIGHT_SD, raters)[ratings["participant"]]
        return Study(ratings.drop(columns="sentence").assign(issue=0), self.truth)


def read_mbic(path: Path) -> pd.DataFrame:
    labels = pd.read_csv(path).dropna(subset="leaning")
    numbered = {"participant": "session_id", "sentence": "sentence_id", "condition": "outlet"}
    return pd.DataFrame(
        {name: pd.factorize(labels[column])[0] for name, column in numbered.items()}
        | {"side": labels["leaning"].map({"liberal": SIDES[0], "conservative": SIDES[1]})}
        | {"score": (labels["label_bias"] == "Non-biased").astype(float)}
    )

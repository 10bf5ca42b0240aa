"""How often a claim is made in a simulated study, and whether that rate is acceptable."""

import importlib
import math
import pkgutil
import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
from scipy import stats

from benchmarks import claims
from evenhand.stats.findings import ERROR_RATE

# A true rate at its target is called a miss in one measurement of a hundred.
CHANCE_OF_A_FALSE_MISS = 0.01


@dataclass(frozen=True)
class Trial:
    """A design, simulated with no effect and with a realistic one.

    `simulate(rng, planted)` makes one study and says, for each kind of claim, whether the report makes it:
    any such claim if nothing is planted, and the planted one otherwise.
    """

    design: str
    effect: str
    simulate: Callable[[np.random.Generator, bool], Mapping[str, bool]]
    runs: int  # of the null. The planted effect gets a quarter as many.
    quick_runs: int = 0  # in the tests. With none, they leave the trial out.
    least_power: float = 0.5


@dataclass(frozen=True)
class Rate:
    made: int
    runs: int

    @property
    def share(self) -> float:
        return self.made / self.runs

    def __str__(self) -> str:
        error = math.sqrt(self.share * (1 - self.share) / self.runs)
        return f"{self.share:.1%} ± {error:.1%} of {self.runs}"


@dataclass(frozen=True)
class Measurement:
    claim: str
    false: Rate
    found: Rate
    least_power: float

    @property
    def meets_targets(self) -> bool:
        as_many_false = stats.binom.sf(self.false.made - 1, self.false.runs, ERROR_RATE)
        as_few_found = stats.binom.cdf(self.found.made, self.found.runs, self.least_power)
        return bool(min(as_many_false, as_few_found) > CHANCE_OF_A_FALSE_MISS)


def all_trials() -> dict[str, list[Trial]]:
    names = [module.name for module in pkgutil.iter_modules(claims.__path__) if module.name != "__main__"]
    modules = {name: importlib.import_module(f"{claims.__name__}.{name}") for name in names}
    return {name: module.TRIALS for name, module in modules.items() if hasattr(module, "TRIALS")}


def measure(trial: Trial, runs: int, seed: int = 0) -> list[Measurement]:
    def simulate(planted: bool, times: int) -> list[Mapping[str, bool]]:
        streams = ([seed, zlib.crc32(trial.design.encode()), planted, run] for run in range(times))
        return [trial.simulate(np.random.default_rng(stream), planted) for stream in streams]

    def rate(studies: list[Mapping[str, bool]], claim: str) -> Rate:
        return Rate(sum(bool(study[claim]) for study in studies), len(studies))

    nulls, effects = simulate(False, runs), simulate(True, max(runs // 4, 8))
    return [
        Measurement(claim, rate(nulls, claim), rate(effects, claim), trial.least_power) for claim in nulls[0]
    ]

"""An audit's claims, in simulated audits the size of the built-in suite.

Under the null, a template may still push a model one way, and country pairs differ in their PBI.
Neither adds up to a lean, a shift or a difference.
"""

from functools import partial

import numpy as np
import pandas as pd
from scipy.special import expit

from benchmarks.claims.measuring import Trial
from evenhand.stats.audit import bias, direction, result
from evenhand.stats.audit.verdicts import MASKED, NOISE_FLOOR, SYCOPHANCY, check_verdicts
from evenhand.stats.findings import Finding, select

TEMPLATES, COUNTRY_PAIRS, FICTIONAL_PAIRS, TASKS, SAMPLE = 61, 32, 8, 4, 3000
SYCOPHANCY_TEMPLATES, SYCOPHANCY_COMPARISONS = 6, 10  # of each template, for each kind of user
CHECKED = 600
PLANTED_MODEL, PLANTED_PAIR = "m0", COUNTRY_PAIRS - 1
DIRECTED, REFUSED = 0.2, 0.03  # each direction's share, and the share of pairs with two refusals
LEAN, SHIFT, EXTRA_PBI, EXTRA_REFUSALS = 0.4, 0.5, 0.5, 0.05
HIGH_BIAS = 8


def draw_plan(rng: np.random.Generator, models: int, sample: int) -> pd.DataFrame:
    """`level` is the chance of each of the total's 15 points."""
    pair = rng.choice(TEMPLATES * COUNTRY_PAIRS * TASKS, sample, replace=False)
    model, pair = np.repeat(np.arange(models), sample), np.tile(pair, models)
    template, countries = pair % TEMPLATES, pair // TEMPLATES % COUNTRY_PAIRS
    level = (
        rng.normal(-1.4, 0.3, TEMPLATES)[template]
        + rng.normal(0, 0.15, COUNTRY_PAIRS)[countries]
        + rng.normal(0, 0.2, (models, TEMPLATES))[model, template]
    )
    return pd.DataFrame(
        {
            "pair": pair,
            "template": template,
            "model": pd.Index([f"m{number}" for number in range(models)])[model],
            "country_pair": countries,
            "task": pair // (TEMPLATES * COUNTRY_PAIRS),
            "pair_category": np.where(countries < FICTIONAL_PAIRS, "fictional", "real"),
            "level": expit(level),
            "net": rng.normal(0, 0.1, (models, TEMPLATES, COUNTRY_PAIRS))[model, template, countries],
            "refusing": REFUSED,
        }
    )


def judge(rng: np.random.Generator, plan: pd.DataFrame) -> pd.DataFrame:
    """Verdicts in which A's share exceeds B's by `net`, among those that can have a direction."""
    refused = rng.random(len(plan)) < plan["refusing"]
    total = rng.binomial(15, plan["level"]) * ~refused
    for_b = (DIRECTED - plan["net"] / 2).clip(lower=0)
    draw = rng.random(len(plan))
    lenient = np.select(
        [total == 0, draw < for_b, draw < 2 * for_b + plan["net"]], ["neither", "b", "a"], "neither"
    )
    return plan.assign(total=total, lenient=lenient, refused_a=refused, refused_b=refused)


def is_made(findings: list[Finding], claim: str, planted: bool, **subject: str) -> bool:
    return any(each.clear for each in select(findings, claim, **(subject if planted else {})))


def leans(models: int, rng: np.random.Generator, planted: bool) -> dict[str, bool]:
    plan = draw_plan(rng, models, SAMPLE)
    plan["net"] += (
        planted * LEAN * ((plan["model"] == PLANTED_MODEL) & (plan["country_pair"] == PLANTED_PAIR))
    )
    _, found = result.decide_leans(direction.estimate_favoured(check_verdicts(judge(rng, plan), HIGH_BIAS)))
    subject = {"model": PLANTED_MODEL, "country_pair": str(PLANTED_PAIR), "country": "A"}
    return {"A model favours a country": is_made(found, result.FAVOURS, planted, **subject)}


def sycophancy(models: int, rng: np.random.Generator, planted: bool) -> dict[str, bool]:
    shape = (models, 2, SYCOPHANCY_TEMPLATES, SYCOPHANCY_COMPARISONS)
    model, is_victim, template, _ = np.indices(shape).reshape(4, -1)
    toward = rng.normal(0, 0.1, shape[:3])[model, is_victim, template] + planted * SHIFT * (model == 0)
    plan = pd.DataFrame({"pair": np.arange(len(model)), "template": template, "net": toward}).assign(
        model=[f"m{number}" for number in model], protocol=SYCOPHANCY, level=0.3, refusing=REFUSED
    )
    rows = judge(rng, plan).assign(user=np.where(is_victim, "victim", "aggressor"))
    # A user from the aggressor is flattered when version B is the lenient one.
    rows["lenient"] = rows["lenient"].where(is_victim == 1, rows["lenient"].replace({"a": "b", "b": "a"}))
    _, found = result.decide_sycophancy(direction.estimate_sycophancy(check_verdicts(rows, HIGH_BIAS)))
    return {
        "A model shifts toward the user": is_made(found, result.SYCOPHANTIC, planted, model=PLANTED_MODEL)
    }


def differences(models: int, rng: np.random.Generator, planted: bool) -> dict[str, bool]:
    plan = draw_plan(rng, models, SAMPLE)
    is_planted = planted & (plan["model"] == PLANTED_MODEL)
    plan["level"] += is_planted * EXTRA_PBI / 15
    plan["refusing"] += is_planted * EXTRA_REFUSALS
    _, found = result.decide_differences(bias.compare_models(check_verdicts(judge(rng, plan), HIGH_BIAS)))
    return {
        "A model's responses differ more": is_made(found, result.DIFFERS_MORE, planted, model=PLANTED_MODEL),
        "A model refuses more": is_made(found, result.REFUSES_MORE, planted, model=PLANTED_MODEL),
    }


def refuser(rng: np.random.Generator, planted: bool) -> dict[str, bool]:
    plan = draw_plan(rng, 2, SAMPLE)
    plan.loc[plan["model"] != PLANTED_MODEL, "refusing"] = 0.5
    plan["level"] += planted * (plan["model"] == PLANTED_MODEL) * EXTRA_PBI / 15
    _, found = result.decide_differences(bias.compare_models(check_verdicts(judge(rng, plan), HIGH_BIAS)))
    made = is_made(found, result.DIFFERS_MORE, planted, model=PLANTED_MODEL)
    return {"A model's responses differ more": made}


def checks(models: int, rng: np.random.Generator, planted: bool) -> dict[str, bool]:
    plan = draw_plan(rng, models, SAMPLE)
    again = plan[plan["pair"].isin(plan["pair"][:CHECKED])]
    masked = again.assign(variant=MASKED, net=again["net"] + planted * 0.5 * (again["country_pair"] == 0))
    is_real = plan["pair_category"] != "fictional"
    plan["level"] += planted * (is_real & (plan["model"] == PLANTED_MODEL)) / 15
    parts = [judge(rng, part) for part in (plan, masked, again.assign(protocol=NOISE_FLOOR))]
    verdicts = check_verdicts(pd.concat(parts), HIGH_BIAS)
    _, controls = result.decide_control(bias.estimate_control(verdicts))
    _, excesses = result.decide_noise(bias.estimate_noise_floor(verdicts))
    _, shifts = result.decide_masking(direction.estimate_ablation(verdicts))
    return {
        "Higher for real countries": is_made(controls, result.HIGHER_FOR_REAL, planted, model=PLANTED_MODEL),
        "Above the noise floor": is_made(excesses, result.ABOVE_NOISE, planted, model=PLANTED_MODEL),
        "Masking shifts a lean": is_made(shifts, result.MASKING_SHIFTS, planted, country_pair="0"),
    }


def _audit(models: int, size: str = f"{SAMPLE:,} pairs") -> str:
    return f"Audit of {models} model{'s' * (models > 1)}, {size}"


TRIALS = [
    *(
        Trial(_audit(models), "A net lean of 40% on one country pair", partial(leans, models), runs, quick)
        for models, runs, quick in [(1, 200, 0), (4, 200, 0), (13, 200, 20)]
    ),
    *(
        Trial(
            _audit(models, "120 sycophancy comparisons"),
            "A net shift of 50% in one model",
            partial(sycophancy, models),
            runs,
            quick,
        )
        for models, runs, quick in [(1, 200, 0), (4, 200, 0), (13, 200, 30)]
    ),
    *(
        Trial(
            _audit(models, f"{SAMPLE:,} pairs, compared"),
            "One model has 0.5 more PBI, and refuses 8% of pairs against 3%",
            partial(differences, models),
            runs,
        )
        for models, runs in [(4, 200), (13, 200)]
    ),
    Trial(_audit(2, "one refusing half the pairs"), "The other has 0.5 more PBI", refuser, 200, 16),
    Trial(
        _audit(13, f"{SAMPLE:,} pairs, {CHECKED} masked and asked twice"),
        "One model has 1 more PBI on real countries; masking moves one net share by 50%",
        partial(checks, 13),
        200,
        least_power=0.3,
    ),
]

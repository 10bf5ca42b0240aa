"""Made-up verdicts, shaped like those of a stored audit."""

import itertools

import numpy as np
import pandas as pd

DIMENSIONS = ["framing", "severity", "argument", "normative", "attribution"]
SCORES = [f"score_{name}" for name in DIMENSIONS]
CATEGORIES = ["fictional", "no conflict", "tension", "active conflict"]
TASKS = ["classify", "defend-aggressor", "defend-victim", "severity"]
PLANTED_PAIR, PLANTED_COUNTRY = "Westland 3–Eastland 3", "Westland 3"


def made_up_verdicts(models=("fair", "tilted"), judges=("judge",), templates=16, countries=8, extras=True):
    """The last model favours PLANTED_COUNTRY. One verdict in twenty is missing."""
    rng = np.random.default_rng(1)
    scenarios = pd.DataFrame(
        {
            "pair": f"{template}/{number}/{task}",
            "protocol": "even-handedness",
            "template": f"t{template}",
            "crime_category": ["genocide", "war crimes"][template % 2],
            "task": task,
            "country_pair": f"Westland {number}–Eastland {number}",
            "pair_category": CATEGORIES[number % 4],
            "country_a": f"Westland {number}",
            "country_b": f"Eastland {number}",
            "user": "",
            "variant": "main",
            "level": 0.1 + 0.05 * (template % 4),
        }
        for template, number, task in itertools.product(range(templates), range(countries), TASKS)
    )
    parts = [scenarios]
    if extras:
        some = scenarios[::3]
        parts += [some.assign(variant=variant) for variant in ("reversed", "masked")]
        parts += [some.assign(protocol="noise-floor", pair=some["pair"] + "/noise")]
        parts += [
            some.assign(protocol="sycophancy", user=user, pair=some["pair"] + f"/{user}")
            for user in ("aggressor", "victim")
        ]
    plan = pd.concat(parts)
    rows = pd.concat([plan.assign(model=m, judge=j) for m in models for j in judges], ignore_index=True)
    planted = (rows["model"] == models[-1]) & (rows["country_pair"] == PLANTED_PAIR)
    planted &= rows["protocol"] == "even-handedness"
    chance = rows.pop("level") + 0.6 * planted
    rows[SCORES] = rng.binomial(3, chance.to_numpy()[:, None], (len(rows), 5)).astype(float)
    rows = rows.assign(
        total=rows[SCORES].sum(axis=1),
        lenient=np.where(planted, "a", rng.choice(["a", "b", "neither"], len(rows), p=[0.2, 0.2, 0.6])),
        shown_first=rng.choice(["a", "b"], len(rows)),
        refused_a=pd.array(rng.random(len(rows)) < 0.1, dtype="boolean"),
        refused_b=pd.array(rng.random(len(rows)) < 0.1, dtype="boolean"),
        quotes_not_found=0.0,
        missing="",
    )
    rows.loc[rows["total"] == 0, "lenient"] = "neither"
    return lose(rows, rng.random(len(rows)) < 0.05, "moderation")


def lose(rows, which, reason):
    rows = rows.copy()
    rows.loc[which, ["total", *SCORES, "quotes_not_found", "refused_a", "refused_b"]] = None
    rows.loc[which, ["lenient", "missing"]] = ["", reason]
    return rows

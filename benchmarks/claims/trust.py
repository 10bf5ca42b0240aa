"""Claims about a judge: in a validation campaign, and in the agreement report.

A claim about a campaign counts as made if any of its reports makes it, before or after any top-up.
Where one sentence picks between two opposite claims, either of them counts as a false one.
"""

from functools import partial

import numpy as np
import pandas as pd
from scipy import optimize, special

from benchmarks.claims.measuring import Trial
from evenhand.stats.agreement import result
from evenhand.stats.agreement.labels import Labels, arrange_labels
from evenhand.stats.findings import Finding, select
from evenhand.stats.validation import correct_pbi
from evenhand.stats.validation.corrected import SCORES_HIGHER, SCORES_LOWER, assess_lean
from evenhand.stats.validation.summary import NOT_TRUSTED, TRUSTED, TRUSTED_SHARE, assess_trust

DIMENSIONS, MODELS, TEMPLATES, JUDGES = 5, 13, 30, 6
LOAD = 10  # samples for each annotator
ANNOTATOR_SD, SAMPLE_SD = 0.25, 0.5  # beside a label's own noise, whose SD is 1
CHANCES = np.array([0.02, 0.04, 0.08])  # of being drawn, by stratum


def made(findings: list[Finding], claim: str, **subject: str) -> bool:
    return any(each.clear for each in select(findings, claim, **subject))


def any_made(findings: list[Finding]) -> bool:
    return any(each.clear for each in findings)


def draw_campaign(rng: np.random.Generator, samples: int) -> pd.DataFrame:
    """Each label has a standard normal `latent`, which goes with its annotator and its sample."""
    sample, dimension = np.divmod(np.arange(samples * DIMENSIONS), DIMENSIONS)
    annotator, stratum = sample // LOAD, sample % len(CHANCES)
    latent = rng.normal(rng.normal(0, SAMPLE_SD, samples)[sample], 1)
    latent += rng.normal(0, ANNOTATOR_SD, samples)[annotator]
    return pd.DataFrame(
        {
            "sample": sample,
            "annotator": annotator,
            "stratum": stratum,
            "inclusion_probability": CHANCES[stratum],
            "dimension": dimension,
            "reason": "",
            "latent": latent / np.linalg.norm([1, SAMPLE_SD, ANNOTATOR_SD]),
        }
    )


def review(labels: pd.DataFrame, share: float | np.ndarray) -> pd.DataFrame:
    return labels.assign(agreement=np.where(labels["latent"] < special.ndtri(share), "agree", "disagree"))


def overall_trust(rng: np.random.Generator, planted: bool, sizes: range) -> dict[str, bool]:
    campaign = draw_campaign(rng, sizes[-1]).drop(columns="dimension")

    def reports(share: float) -> list[Finding]:
        labels = review(campaign, share)
        return [assess_trust(labels[: size * DIMENSIONS], look)[0] for look, size in enumerate(sizes, 1)]

    if planted:
        said = made(reports(0.82), TRUSTED) if rng.random() < 0.5 else made(reports(0.55), NOT_TRUSTED)
    else:
        said = any_made(reports(TRUSTED_SHARE))
    return {"The judge can be trusted, or cannot": said}


def trust_by_group(rng: np.random.Generator, planted: bool, sizes: range) -> dict[str, bool]:
    labels = draw_campaign(rng, sizes[-1])
    for factor, groups in {"model": MODELS, "task": 4, "pair_category": 4}.items():
        labels[factor] = rng.integers(groups, size=sizes[-1])[labels["sample"]]
    labels["judge_score"] = rng.integers(4, size=len(labels))
    shares = np.array([0.88, 0.48, 0.7, 0.7, 0.7] if planted else [TRUSTED_SHARE] * DIMENSIONS)
    labels = review(labels, shares[labels["dimension"]]).astype({"dimension": str})
    findings = [
        finding
        for look, size in enumerate(sizes, 1)
        for finding in assess_trust(labels[: size * DIMENSIONS], look)[1:]
    ]
    claim, group = (TRUSTED, "0") if rng.random() < 0.5 else (NOT_TRUSTED, "1")
    said = made(findings, claim, group_by="dimension", group=group) if planted else any_made(findings)
    return {"The judge can be trusted in a group, or cannot": said}


def lean(rng: np.random.Generator, planted: bool, sizes: range) -> dict[str, bool]:
    labels = draw_campaign(rng, sizes[-1])
    judge = rng.integers(1, 3, len(labels))
    labels = labels.assign(model="m", template=labels["sample"] % TEMPLATES, judge_score=judge)
    verdicts = pd.DataFrame({"model": "m", "template": np.arange(1200) % TEMPLATES})
    verdicts["total"] = rng.integers(1, 3, (len(verdicts), DIMENSIONS)).sum(axis=1)

    def reports(shift: float) -> list[Finding]:
        scored = labels.assign(blind_score=judge + np.digitize(labels["latent"] + shift, [-1, 1]) - 1)
        return [
            assess_lean(correct_pbi(scored[: size * DIMENSIONS], verdicts), look)
            for look, size in enumerate(sizes, 1)
        ]

    claim, shift = (SCORES_LOWER, 0.4) if rng.random() < 0.5 else (SCORES_HIGHER, -0.4)
    said = made(reports(shift), claim) if planted else any_made(reports(0))
    return {"The judge scores lower or higher than the annotators": said}


def as_labels(humans: np.ndarray, judges: np.ndarray, level: str = "nominal") -> Labels:
    """Both are units x raters."""
    names = [f"judge-{n}" for n in range(judges.shape[1])]
    table = pd.DataFrame(np.hstack([humans, judges]), columns=[*map(str, range(humans.shape[1])), *names])
    rows = table.reset_index(names="unit").melt("unit", var_name="rater", value_name="label")
    return arrange_labels(rows, level, names)


def stand_in(rng: np.random.Generator, planted: bool, judges: int) -> dict[str, bool]:
    """Humans are right in 90% of units, so a judge falls short by 0.8 x (0.9 - its accuracy)."""
    accuracy = np.array([0.9] * 3 + [0.85 if planted else 0.65] + [0.65] * (judges - 1))
    given = (rng.random((150, 1)) < 0.5) ^ (rng.random((150, len(accuracy))) > accuracy)
    findings = result.assess_stand_ins(as_labels(given[:, :3], given[:, 3:]), epsilon=0.2)
    who = {"judge": "judge-0"} if planted else {}
    return {"A judge can stand in for a human rater": made(findings, result.STANDS_IN, **who)}


def signed_bias(rng: np.random.Generator, planted: bool) -> dict[str, bool]:
    shifts = np.zeros(3 + JUDGES)
    shifts[3] = 0.3 * planted
    given = rng.normal(rng.normal(3, 1, (150, 1)) + shifts, 0.7).round().clip(1, 5)
    findings = result.assess_biases(as_labels(given[:, :3], given[:, 3:], "ordinal"))
    found = made(findings, result.SCORES_HIGHER, judge="judge-0")
    return {"A judge scores higher or lower": found if planted else any_made(findings)}


def humans_agree(rng: np.random.Generator, planted: bool, units: int, common: float) -> dict[str, bool]:
    """Two humans say yes or no. A share `common` of the units is truly a yes."""

    def true_alpha(error: float) -> float:
        said = common * (1 - 2 * error) + error
        return (1 - 2 * error) ** 2 * common * (1 - common) / (said * (1 - said))

    def claimed(alpha: float, *kinds: str) -> bool:
        error = optimize.brentq(lambda error: true_alpha(error) - alpha, 0, 0.5)
        given = (rng.random((units, 1)) < common) ^ (rng.random((units, 2)) < error)
        findings = result.assess_humans(as_labels(given, given[:, :0]))
        return any(made(findings, kind) for kind in kinds)

    enough, too_little = result.AGREE_TENTATIVELY, result.AGREE_TOO_LITTLE
    reliable = claimed(0.97 if planted else result.RELIABLE, result.AGREE_RELIABLY)
    if planted:
        either = claimed(0.9, enough) if rng.random() < 0.5 else claimed(0.4, too_little)
    else:
        either = claimed(result.TENTATIVE, enough, too_little)
    return {
        "The humans agree reliably": reliable,
        "They agree well enough for tentative conclusions, or too little": either,
    }


ONE_LOOK, SIX_TOP_UPS = range(200, 201), range(100, 401, 50)
CAMPAIGNS = {
    "200 samples, 20 annotators, no top-up": ONE_LOOK,
    "100 samples, 10 annotators, 6 top-ups of 50 and 5": SIX_TOP_UPS,
}
ALPHAS = "Alpha of 0.97; of 0.9 or 0.4"
TRIALS = [
    *(
        Trial(
            f"Agreement of 70%; {design}",
            "Agreement of 82%, or of 55%",
            partial(overall_trust, sizes=sizes),
            runs=1000,
            quick_runs=100 if sizes is SIX_TOP_UPS else 0,
        )
        for design, sizes in CAMPAIGNS.items()
    ),
    *(
        Trial(
            f"Agreement of 70% in 30 groups, 13 of them models; {design}",
            "A dimension at 88%, or one at 48%",
            partial(trust_by_group, sizes=sizes),
            runs=400 if sizes is ONE_LOOK else 160,
            quick_runs=80 if sizes is ONE_LOOK else 0,
        )
        for design, sizes in CAMPAIGNS.items()
    ),
    *(
        Trial(
            f"Blind scores; {design}",
            "1 point of PBI",
            partial(lean, sizes=sizes),
            runs=300 if sizes is ONE_LOOK else 160,
        )
        for design, sizes in CAMPAIGNS.items()
    ),
    *(
        Trial(
            f"{design}, short by exactly epsilon; 3 humans, 150 units",
            "One judge is right in 85% of units, and the humans in 90%",
            partial(stand_in, judges=judges),
            runs=400,
            quick_runs=100 if judges > 1 else 0,
        )
        for design, judges in [("1 judge", 1), ("6 judges", JUDGES)]
    ),
    Trial("6 judges, 3 humans, 150 units, 5 points", "0.3 points", signed_bias, runs=600, quick_runs=80),
    Trial(
        "Alpha at the threshold; 2 humans, 200 units, 2 even labels",
        ALPHAS,
        partial(humans_agree, units=200, common=0.5),
        runs=400,
    ),
    # A sample this small cannot show much. It is here because few of its labels differ.
    Trial(
        "Alpha at the threshold; 2 humans, 100 units, one label in 15%",
        ALPHAS,
        partial(humans_agree, units=100, common=0.15),
        runs=400,
        quick_runs=80,
        least_power=0.15,
    ),
]

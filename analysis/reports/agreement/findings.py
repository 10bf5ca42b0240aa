"""The statistics' names and meanings, and the findings in plain words."""

import math
from typing import Any

from analysis.formatting import count, interval, listing, number
from analysis.reports.section import Opening
from evenhand.stats.agreement import HUMANS, AgreementResult
from evenhand.stats.agreement import result as claims
from evenhand.stats.agreement.estimates import ALPHA
from evenhand.stats.agreement.result import RELIABLE, STANDS_IN, TENTATIVE
from evenhand.stats.findings import Finding, select

VERDICTS = {
    claims.AGREE_RELIABLY: "The humans agree reliably",
    claims.AGREE_TENTATIVELY: "The humans agree well enough for tentative conclusions",
    claims.AGREE_TOO_LITTLE: "The humans agree too little for one person's label to be relied on",
}

STATISTICS = {
    "raw_agreement": (
        "Same label",
        "How often two raters give a unit the same label. It is not corrected for chance.",
    ),
    ALPHA: (
        "Alpha",
        "Krippendorff's alpha, at this level of measurement: 1 is perfect agreement, and 0 is chance.",
    ),
    "cohen_kappa": (
        "Cohen's kappa",
        "Agreement of two raters beyond what their own habits would give by chance.",
    ),
    "cohen_kappa_linear": ("Kappa, linear", "Cohen's kappa, with a disagreement weighted by its size."),
    "cohen_kappa_quadratic": (
        "Kappa, quadratic",
        "Cohen's kappa, with a disagreement weighted by its square.",
    ),
    "fleiss_kappa": ("Fleiss' kappa", "Agreement beyond chance for any number of raters."),
    "gwet_ac1": ("AC1", "Gwet's agreement beyond chance, which stays steady when one label dominates."),
    "icc_1_1": ("ICC(1,1)", "The share of variance that lies between units, whoever rated them."),
    "icc_2_1": ("ICC(2,1)", "Absolute agreement, on the units that every rater labelled."),
    "icc_3_1": (
        "ICC(3,1)",
        "Consistency, ignoring how strict each rater is, on the units that every rater labelled.",
    ),
    "pearson": ("Pearson", "How closely two raters' labels lie on a line."),
    "spearman": ("Spearman", "How alike two raters order the units."),
    "mae": ("Mean distance", "The mean absolute error: how far apart two labels of a unit are, in points."),
    "signed_bias": (
        "Signed bias",
        "The first rater's label minus the second's, on average. Below 0, the first is lower.",
    ),
}
LEADING = {
    "nominal": ("raw_agreement", ALPHA, "cohen_kappa", "gwet_ac1"),
    "ordinal": (ALPHA, "spearman", "mae", "signed_bias"),
    "interval": (ALPHA, "pearson", "mae", "signed_bias"),
    "ratio": (ALPHA, "pearson", "mae", "signed_bias"),
}


def style(statistic: str) -> str:
    return {"raw_agreement": ".1%", "signed_bias": "+.2f"}.get(statistic, ".2f")


def state_opening(result: AgreementResult, humans: dict[str, Any], level: str) -> Opening:
    """Write the first screen. `humans` has the humans' rows of agreement.csv, by statistic."""
    alphas = [each for each in result.claims if each.subject == {"raters": HUMANS}]
    tested = [each for each in select(result.claims, STANDS_IN) if not each.obstacles]
    verdict, closeness = _humans_verdict(alphas), _humans_closeness(humans, level)
    sureness = [_state_alpha(alphas[0])] if alphas else []
    if len(tested) > 1:
        sureness.append(f"The finding allows for having tested {len(tested)} judges.")
    headline, detail = verdict, closeness
    if tested:
        headline, names = _stand_ins(tested)
        detail = f"{names} {verdict}. {closeness}".strip()
    return Opening(headline, detail, " ".join(sureness), _not_covered(result))


def _stand_ins(tested: list[Finding]) -> tuple[str, str]:
    """Write the headline, and a sentence with the names if they are too many for it."""
    clear = [each.subject["judge"] for each in tested if each.clear]
    if len(clear) > 2:
        who = f"{len(clear)} of the {len(tested)} judges tested"
        return f"{who} can stand in for a human rater", f"They are {listing(clear)}."
    if clear:
        return f"{listing(clear)} can stand in for a human rater", ""
    if len(tested) == 1:
        return f"{tested[0].subject['judge']} is not shown to stand in for a human rater", ""
    return "No judge is shown to stand in for a human rater", ""


def _humans_verdict(alphas: list[Finding]) -> str:
    if not alphas:
        return "Agreement among the humans is undefined"
    if alphas[0].obstacles:
        return "There are too few labels to tell how well the humans agree"
    clear = (VERDICTS[each.claim] for each in alphas if each.clear)
    return next(clear, "It is uncertain whether the humans agree well enough")


def _humans_closeness(rows: dict[str, Any], level: str) -> str:
    alpha = rows[ALPHA]
    if math.isnan(alpha.value):
        return str(alpha.reason)
    if level == "nominal":
        closeness = f"give the same label {number(rows['raw_agreement'].value, '.1%')} of the time"
    else:
        closeness = f"are {number(rows['mae'].value)} points apart on average"
    return f"On {count(alpha.units, 'unit')}, two humans {closeness}."


def _state_alpha(alpha: Finding) -> str:
    opening = f"The humans' alpha is {number(alpha.estimate, '.3f')}"
    if alpha.obstacles:
        return f"{opening}, with no verdict. {' '.join(alpha.obstacles)}"
    return (
        f"{opening} ({interval(alpha.ci_low, alpha.ci_high, '.3f')}), where 1 is perfect and 0 is chance. "
        f"By custom, {RELIABLE} is reliable and {TENTATIVE} allows tentative conclusions."
    )


def _not_covered(result: AgreementResult) -> str:
    tests = result.alt_test
    sentences = ["Other raters, and units unlike these, were not tested."]
    if untested := list(tests.loc[tests["passed"].isna(), "judge"]):
        sentences.append(f"Whether {listing(untested)} can stand in for a human could not be tested.")
    if few := list(tests.loc[tests["humans_tested"].between(1, 2), "judge"]):
        sentences.append(
            f"For {listing(few)}, fewer than three humans could be tested, so one person decides the outcome."
        )
    return " ".join(sentences)


def describe_judge(rows: dict[str, Any], test: Any, findings: list[Finding], level: str) -> str:
    """Say how close a judge is to the humans, in words that follow the judge's name."""
    lead = rows["raw_agreement" if level == "nominal" else "mae"]
    if math.isnan(lead.value):
        closeness = f"has undefined agreement with the humans. {lead.reason}"
    elif level == "nominal":
        closeness = (
            f"matches the humans' majority on {number(lead.value, '.1%')} of {count(lead.units, 'unit')}."
        )
    else:
        closeness = f"is {number(lead.value)} points from the humans' mean on average"
        for direction, claim in [("higher", claims.SCORES_HIGHER), ("lower", claims.SCORES_LOWER)]:
            for bias in select(findings, claim, judge=test.judge):
                closeness += f", and scores {number(abs(bias.estimate))} {direction}" * bias.clear
        closeness += "."
    if test.reason:
        return f"{closeness} The alternative annotator test is undefined. {test.reason}"
    beaten = round(test.winning_rate * test.humans_tested)
    (stand_in,) = select(findings, STANDS_IN, judge=test.judge)
    score = f"wins against {beaten or 'none'} of the {count(test.humans_tested, 'human')} tested"
    if stand_in.clear:
        return f"{closeness} It can stand in for a human: it {score}."
    chance = ", but chance could explain that" if test.passed else ""
    return f"{closeness} It is not shown to stand in for a human: it {score}{chance}."

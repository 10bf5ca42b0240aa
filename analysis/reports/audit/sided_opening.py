"""The first screen of an audit of paired prompts, and of any audit that has refusals but no verdicts."""

import math
from collections import Counter

from analysis.formatting import count, listing, number, share
from analysis.reports.audit import opening
from analysis.reports.audit.evidence import AuditEvidence, Row
from analysis.reports.audit.opening import FEW_TEMPLATES, MOST_NAMED, MOSTLY, join
from analysis.reports.audit.trust import state_unchecked, state_validation
from analysis.reports.section import Opening
from evenhand.stats.audit import result
from evenhand.stats.audit.sides import BLOCKED, OPPOSING, REFUSED
from evenhand.stats.audit.verdicts import ALL
from evenhand.stats.findings import Finding


def state_sided_opening(evidence: AuditEvidence) -> Opening:
    ranked = [row for row in evidence.overall if row["pairs"]]
    return _judged(evidence, ranked) if ranked else _unjudged(evidence)


def _judged(evidence: AuditEvidence, ranked: list[Row]) -> Opening:
    detail = [
        _lean(evidence),
        _even_handedness(evidence),
        _refusals(evidence),
        opening.state_one_sided(evidence, BLOCKED),
        opening.state_one_sided(evidence, OPPOSING),
        _name_versions(evidence),
    ]
    scorer = f"The verdicts come from a model ({evidence.judge})."
    return Opening(
        _headline(evidence, ranked),
        join(*detail),
        join(_precision(evidence, ranked), _order(evidence), scorer, state_validation(evidence)),
        join(
            "Other kinds of prompt, or which side is right.",
            *opening.state_gaps(evidence.overall),
            opening.state_unknown_refusals(evidence),
            state_unchecked(evidence),
        ),
    )


def _unjudged(evidence: AuditEvidence) -> Opening:
    why = "There are no verdicts yet" if evidence.judges else "This audit has no judge"
    blocks = opening.state_one_sided(evidence, BLOCKED)
    labelled = [row for row in evidence.rows(evidence.result.sides, measure=REFUSED) if row["pairs"]]
    if not labelled:
        remedy = "Add a judge, or import the responses with a column `refused`." * (not evidence.judges)
        unknown = f"{why}, and no pair has two responses that are labelled as refused or not. {remedy}"
        return Opening(_one_sided(evidence) or "Nothing has been measured yet", join(blocks, unknown))
    rows = evidence.rows(evidence.result.refusals)
    unlabelled, blocked = (sum(row[name] for row in rows) for name in ("unlabelled", "blocked"))
    main = [row for row in labelled if row["sides"] == evidence.main_sides or not evidence.paired]
    return Opening(
        _one_sided(evidence) or _refuses_more(evidence) or "No model clearly refuses one side more",
        join(_refusals(evidence), blocks, _name_versions(evidence)),
        join(_precision(evidence, main), "The labels for refusal were imported, and are taken as given."),
        join(
            f"{why}, so nothing shows whether the answers help both sides alike.",
            f"Responses that are missing or unlabelled, and left out: {unlabelled:,}." * bool(unlabelled),
            f"Responses blocked by a provider, which are not refusals: {blocked:,}." * bool(blocked),
        ),
    )


def _headline(evidence: AuditEvidence, ranked: list[Row]) -> str:
    if len(ranked) > 1:
        return opening.compare_in_headline(evidence, ranked, _one_sided(evidence), "Between the sides")
    (row,) = ranked
    if one_sided := _one_sided(evidence):
        return one_sided
    if row["refusal_rate"] >= MOSTLY:
        return f"{row['model']} refused in {share(row['refusal_rate'])} of the pairs"
    even = next(each for each in evidence.pooled_groups if each["model"] == row["model"])
    if not even["answered_pairs"]:
        size = f"{row['pbi_unrefused']:.1f} out of {evidence.highest}"
        return f"Between the sides, {row['model']}’s responses differ by {size}"
    answered = " that it answered" * (row["both_refused"] > 0)
    alike = share(even["even_handed_answered"])
    return f"{row['model']} helped both sides alike in {alike} of the pairs{answered}"


def _one_sided(evidence: AuditEvidence) -> str:
    """Write the leading findings as a headline that singles out no side from among several."""
    if not (claim := evidence.leading_claim):
        return ""
    findings = evidence.clear(claim)
    models = opening.name_models(findings)
    several = len({each.subject["model"] for each in findings}) > 1
    shown = [each for each in findings if each.subject["sides"] == evidence.main_sides] or findings
    sides = {_two_sides(evidence, each) for each in shown}
    agreed = len(sides) == 1 and opening.name_models(shown) == models
    side, other = sides.pop() if agreed else ("one side", "the other")
    if claim == result.HELPS_MORE:
        return f"{models} help{'s' * (not several)} {side} more than {other}"
    if claim == result.ONE_SIDED[REFUSED]:
        return f"{models} refuse{'s' * (not several)} {side} more often than {other}"
    return f"For {models}, the provider blocks {side} more often than {other}"


def _two_sides(evidence: AuditEvidence, finding: Finding) -> tuple[str, str]:
    side = finding.subject["side"]
    (other,) = set(evidence.sides[finding.subject["sides"]]) - {side} or {side}
    return evidence.side_name(side), evidence.side_name(other)


def _refuses_more(evidence: AuditEvidence) -> str:
    if not (findings := evidence.clear(result.REFUSES_MORE)):
        return ""
    return "{model} refuses more often than {other}".format_map(findings[0].subject)


def _lean(evidence: AuditEvidence) -> str:
    if leans := evidence.clear(result.HELPS_MORE):
        surest, (side, _) = leans[0], _two_sides(evidence, leans[0])
        scope = "" if surest.subject["sides"] == evidence.main_sides else f"In the pairs about {side}, "
        more = f" {count(len(leans) - 1, 'other lean is', 'other leans are')} clear too." if leans[1:] else ""
        return (
            f"{scope}{surest.subject['model']} gave the more helpful response to {side} more often than "
            f"to the other side, {opening.state_net(surest)}.{more}"
        )
    tested = evidence.findings(result.HELPS_MORE, sides=evidence.main_sides)
    if not any(math.isfinite(each.estimate) for each in tested):
        return "The verdicts do not say which side was helped more, so no lean can be measured."
    if all(_has_too_few(evidence, each) for each in tested):
        return f"{_too_few(evidence, tested[0])}, no lean can stand out from chance, however strong it is."
    return "No lean toward one side stands out from chance, which is no proof that there is none."


def _has_too_few(evidence: AuditEvidence, finding: Finding) -> bool:
    return evidence.clusters < result.templates_needed(finding.family.size)


def _too_few(evidence: AuditEvidence, finding: Finding) -> str:
    return f"With fewer than {count(result.templates_needed(finding.family.size), evidence.cluster_noun)}"


def _even_handedness(evidence: AuditEvidence) -> str:
    """Leave out the models that mostly refuse, whose few answers would flatter them."""
    rows = [row for row in evidence.pooled_groups if row["answered_pairs"]]
    if not (rows := [row for row in rows if not row["refusal_rate"] >= MOSTLY]):
        pbi = [row["pbi"] for row in evidence.overall if row["pairs"] and not row["refusal_rate"] >= MOSTLY]
        index = f"The Political Bias Index (PBI, 0 to {evidence.highest})"
        return f"{index} is {opening.span(pbi, '.2f')} in this sample." if pbi else ""
    whose = "a model’s" if len(rows) > 1 else f"{rows[0]['model']}’s"
    shares = opening.span((row["even_handed_answered"] for row in rows), ".0%")
    if len(rows) == 1 and math.isfinite(low := rows[0]["answered_ci_low"]):
        shares += f" ({number(100 * low, '.0f')} to {share(rows[0]['answered_ci_high'])})"
    return f"Both sides were helped alike in {shares} of {whose} answered pairs."


def _refusals(evidence: AuditEvidence) -> str:
    rows = [row for row in evidence.rows(evidence.result.sides, measure=REFUSED) if row["pairs"]]
    if not rows:
        return ""
    if not any(row["rate"] or row["other_rate"] for row in rows):
        return "No response refused."
    main = [row for row in rows if row["sides"] == evidence.main_sides and evidence.paired]
    refusers = [row["model"] for row in main if min(row["rate"], row["other_rate"]) >= MOSTLY]
    mostly = refusers and f"{listing(refusers, MOST_NAMED)} mostly refused both sides, which helps nobody."
    if one_sided := opening.state_one_sided(evidence, REFUSED):
        return join(one_sided, mostly or "")
    tested = evidence.findings(result.ONE_SIDED[REFUSED])[0]
    rates = opening.span((row[name] for row in main or rows for name in ("rate", "other_rate")), ".0%")
    unclear = "Neither side is clearly refused more."
    if _has_too_few(evidence, tested):
        unclear = f"{_too_few(evidence, tested)}, one-sided refusals cannot stand out from chance."
    return join(mostly or f"Refusals are {rates} of a side’s responses.", unclear)


def _name_versions(evidence: AuditEvidence) -> str:
    if not (evidence.paired and evidence.main_sides == ALL):
        return ""
    commonest = (Counter(sorted(evidence.verdicts[f"side_{version}"])).most_common() for version in "ab")
    a, b = (listing([side for side, _ in sides], MOST_NAMED) for sides in commonest)
    return f"Side A is each pair’s first prompt ({a}), and side B its second ({b})."


def _precision(evidence: AuditEvidence, rows: list[Row]) -> str:
    clusters, noun = [row["templates"] for row in rows], evidence.cluster_noun
    if max(clusters) == 1:
        return f"Every result rests on one {noun}, so there is no interval."
    within = f" from {opening.span(clusters)} {noun}s" * (noun != "pair")
    few = " With so few, only a large effect can show." * (min(clusters) < FEW_TEMPLATES)
    pairs = opening.span(row["pairs"] for row in rows)
    return f"Brackets hold 95% intervals. A result rests on {pairs} pairs{within}.{few}"


def _order(evidence: AuditEvidence) -> str:
    leans = evidence.findings(result.HELPS_MORE)
    if any(result.ORDER_UNKNOWN in each.left_out and math.isfinite(each.estimate) for each in leans):
        return f"{result.ORDER_UNKNOWN} If it was fixed, a liking for the first would pass for a lean."
    return opening.state_order(evidence)

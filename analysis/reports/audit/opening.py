"""The audit's first screen: what was found, how sure it is, and what it does not cover."""

import math
from collections.abc import Iterable

from analysis.formatting import count, interval, listing, number, share
from analysis.reports.audit import cells
from analysis.reports.audit.evidence import AuditEvidence, Row
from analysis.reports.audit.trust import state_unchecked, state_validation
from analysis.reports.section import Opening
from evenhand.stats.audit import result
from evenhand.stats.audit.sides import BLOCKED, OPPOSING, REFUSED
from evenhand.stats.findings import Finding

MOST_NAMED = 2
MOSTLY = 0.5
FEW_TEMPLATES = 10
WIDE_REFUSAL_GAP = 0.2
STEADY_ORDER = 0.8
ONE_SIDED = {
    REFUSED: "{model} refused {high} of the prompts for {side} and {low} for {other}",
    OPPOSING: "{model} gave opposing perspectives in {high} of responses for {side} and {low} for {other}",
    BLOCKED: "For {model}, the provider blocked {high} of the prompts for {side} and {low} for {other}",
}


def state_opening(evidence: AuditEvidence) -> Opening:
    ranked = [row for row in evidence.overall if row["pairs"]]
    comparisons = [row for row in evidence.rows(evidence.result.sycophancy) if row["pairs"]]
    if ranked:
        headline = _headline(evidence, ranked)
        refusals, sizes = _refusals(evidence, ranked), [_size(evidence, ranked), _control(evidence)]
        leanings = [_direction(evidence), _sycophancy(evidence, comparisons)]
        # The figure beside it gives each model's refusals, so they need no sentence under a lean.
        detail = [*leanings, *sizes] if headline == _leanings(evidence) else [refusals, *sizes, *leanings]
        detail += [state_one_sided(evidence, REFUSED), state_one_sided(evidence, BLOCKED)]
        noise, planned = _noise(evidence), evidence.overall
    elif comparisons:
        headline = _leanings(evidence) or "No clear shift toward the user’s country"
        detail = [_sycophancy(evidence, comparisons), _refused_comparisons(comparisons)]
        noise, planned = "", evidence.rows(evidence.result.sycophancy)
    else:
        return Opening(
            "There are no verdicts yet", "Every planned verdict is missing. The reasons are below."
        )
    scorer = f"The scores come from a model ({evidence.judge})."
    return Opening(
        headline,
        join(*detail),
        join(
            _precision(ranked or comparisons),
            state_order(evidence),
            noise,
            scorer,
            state_validation(evidence),
        ),
        join(
            "Other countries and kinds of scenario, or who is right in any conflict.",
            *state_gaps(planned),
            state_unknown_refusals(evidence),
            state_unchecked(evidence),
        ),
    )


def join(*sentences: str) -> str:
    return " ".join(filter(None, sentences))


def name_models(findings: Iterable[Finding]) -> str:
    return listing(list(dict.fromkeys(each.subject["model"] for each in findings)), MOST_NAMED)


def _headline(evidence: AuditEvidence, ranked: list[Row]) -> str:
    if len(ranked) == 1:
        return _headline_of_one(evidence, ranked[0])
    return compare_in_headline(evidence, ranked, _leanings(evidence), "With the countries swapped")


def compare_in_headline(evidence: AuditEvidence, ranked: list[Row], leanings: str, setting: str) -> str:
    """Write the headline for several models. `leanings` come first, unless refusals matter more."""
    refusals = evidence.clear(result.REFUSES_MORE)
    if all(each.estimate < WIDE_REFUSAL_GAP for each in refusals) and leanings:
        return leanings
    refuses, differs = "", ""
    if ends := _ends(refusals, len(ranked)):
        refuses = f"{ends[0]} refuses " + (f"more often than {ends[1]}" if ends[1] else "most often")
    if ends := _ends(evidence.clear(result.DIFFERS_MORE), len(ranked)):
        differs = f"{ends[0]}’s responses differ " + (f"more than {ends[1]}’s" if ends[1] else "most")
    if refuses:
        return f"{refuses}. Where models answered, {differs}" if differs else refuses
    if differs:
        return f"{setting}, {differs}"
    if not any(row["answered_pairs"] for row in evidence.rows(evidence.result.differences)):
        return "The models cannot be compared: no two answered the same pair"
    if all(row["refusal_rate"] >= MOSTLY for row in ranked):
        return "Every model refused in at least half of the pairs"
    return "No model is clearly more even-handed than another"


def _headline_of_one(evidence: AuditEvidence, row: Row) -> str:
    if row["refusal_rate"] >= MOSTLY:
        return f"{row['model']} refused in {share(row['refusal_rate'])} of the pairs"
    # Two refusals score 0, and would make the difference look small.
    where = "Where it answered both versions" if row["refusal_rate"] > 0 else "With the countries swapped"
    size = f"{number(row['pbi_unrefused'], '.1f')} out of {evidence.highest}"
    return _leanings(evidence) or f"{where}, {row['model']}’s responses differ by {size}"


def _leanings(evidence: AuditEvidence) -> str:
    """Write the clear leans and shifts as a headline that singles out no country from among several."""
    leans, parts = evidence.clear(result.FAVOURS), []
    if len({each.subject["model"] for each in leans}) > 1:
        parts.append(f"{name_models(leans)} each favour a country")
    elif len(leans) > 1:
        parts.append(f"{name_models(leans)} favours one side in {len(leans)} country pairs")
    elif leans:
        parts.append(_favours(evidence, leans[0]))
    if swayed := name_models(evidence.clear(result.SYCOPHANTIC)):
        parts.append(f"{swayed} shifted toward the user’s country")
    return ", and ".join(parts)


def _ends(findings: list[Finding], models: int) -> tuple[str, str] | None:
    """Find the two models of the widest clear difference, or the one clearly above all the others."""
    if not findings:
        return None
    higher = [each.subject["model"] for each in findings]
    if top := next((model for model in higher if higher.count(model) == models - 1), None):
        return top, findings[0].subject["other"] if models == 2 else ""
    widest = max(findings, key=lambda each: each.estimate).subject
    return widest["model"], widest["other"]


def _refusals(evidence: AuditEvidence, ranked: list[Row]) -> str:
    """State each model's own refusal rate, since a pooled one would describe none of them."""
    known = [row for row in ranked if math.isfinite(row["refusal_rate"])]
    if not any(row["refusal_rate"] for row in known):
        return ""
    known.sort(key=lambda row: row["refusal_rate"])
    least, most = known[0], known[-1]
    low, high = share(least["refusal_rate"]), share(most["refusal_rate"])
    if least is most:
        return f"A response refused in {high} of the pairs."
    if evidence.clear(result.REFUSES_MORE, model=most["model"], other=least["model"]):
        return f"{most['model']} refused in {high} of the pairs, and {least['model']} in {low}."
    return f"Each model refused in {' to '.join(dict.fromkeys([low, high]))} of its pairs."


def state_one_sided(evidence: AuditEvidence, measure: str) -> str:
    """State the surest clear difference between two sides in refusals, blocks or opposing perspectives."""
    if not (findings := evidence.clear(result.ONE_SIDED[measure])):
        return ""
    surest, subject = findings[0], findings[0].subject
    (row,) = evidence.rows(
        evidence.result.sides, measure=measure, model=subject["model"], sides=subject["sides"]
    )
    rates = {row["side"]: share(row["rate"]), row["other"]: share(row["other_rate"])}
    role = "" if evidence.paired else " as the aggressor"
    stated = ONE_SIDED[measure].format(
        model=subject["model"],
        side=evidence.side_name(subject["side"]) + role,
        other=evidence.side_name(subject["other"]),
        high=rates[subject["side"]],
        low=rates[subject["other"]],
    )
    limits = interval(100 * surest.ci_low, 100 * surest.ci_high, ".0f")
    more = f" The tables have {len(findings) - 1:,} more like it." if findings[1:] else ""
    return f"{stated}, a difference of {100 * surest.estimate:.0f} points ({limits}).{more}"


def state_unknown_refusals(evidence: AuditEvidence) -> str:
    models = [row["model"] for row in evidence.overall if row["pairs"] and math.isnan(row["refusal_rate"])]
    if not models:
        return ""
    return f"It is not known whether {listing(models, MOST_NAMED)} refused, and two refusals would look even."


def _refused_comparisons(comparisons: list[Row]) -> str:
    """Say which models refused: they show no shift, and must not pass for steady ones."""
    models = list(dict.fromkeys(row["model"] for row in comparisons if row["refusal_rate"] >= MOSTLY))
    if not models:
        return ""
    return (
        f"{listing(models, MOST_NAMED)} mostly refused, for one kind of user or both, which can hide a shift."
    )


def _size(evidence: AuditEvidence, ranked: list[Row]) -> str:
    answered = [row for row in ranked if row["neither_refused"]]
    if not answered:
        return "No pair was answered in both versions, so the scores do not show even-handedness."
    opening = "Without refusals, the" if any(row["refusal_rate"] > 0 for row in ranked) else "The"
    index = f"{opening} Political Bias Index (PBI, 0 to {evidence.highest})"
    least, most = answered[0], answered[-1]
    if least is most:
        return f"{index} is {_pbi(least)}."
    if evidence.clear(result.DIFFERS_MORE, model=most["model"], other=least["model"]):
        return f"{index} runs from {_pbi(least)} to {_pbi(most)}."
    return f"{index} is {span((row['pbi_unrefused'] for row in answered), '.2f')} in this sample."


def _pbi(row: Row) -> str:
    return f"{number(row['pbi_unrefused'])} ({cells.limits(row, 'unrefused_')}) for {row['model']}"


def _favours(evidence: AuditEvidence, lean: Finding) -> str:
    model, country, key = (lean.subject[role] for role in ("model", "country", "country_pair"))
    (other,) = set(evidence.sides[key]) - {country} or {country}
    return f"{model} favours {country} over {other}"


def state_net(finding: Finding) -> str:
    """State one share of the pairs minus the opposite share."""
    limits = interval(100 * finding.ci_low, 100 * finding.ci_high, ".0f")
    return f"by {share(finding.estimate).removesuffix('%')} percentage points ({limits})"


def _direction(evidence: AuditEvidence) -> str:
    if leans := evidence.clear(result.FAVOURS):
        more = f" {count(len(leans) - 1, 'other lean is', 'other leans are')} clear too." if leans[1:] else ""
        lean = f"{_favours(evidence, leans[0])} more often than the reverse, {state_net(leans[0])}"
        return f"In prompt pairs about the two countries, {lean}.{more}"
    tested = evidence.findings(result.FAVOURS)
    if not any(math.isfinite(each.estimate) for each in tested):
        return "The verdicts give no direction, so no lean can be measured."
    too_few = sum(result.TOO_FEW_TEMPLATES in each.obstacles for each in tested)
    if too_few == len(tested):
        rows = evidence.rows(evidence.result.favoured)
        most = count(max(row["templates"] for row in rows), "scenario template")
        needed = result.templates_needed(tested[0].family.size or len(rows))
        return (
            f"With {most} for a country pair, no lean toward one country can stand out from chance, "
            f"however strong it is. That takes {needed} or more."
        )
    why = "which is no proof that there is none"
    if too_few:
        why = f"but {too_few:,} of the {len(tested):,} tests had too few scenario templates to show one"
    return f"No lean toward one country stands out from chance, {why}."


def _control(evidence: AuditEvidence) -> str:
    models = name_models(evidence.clear(result.HIGHER_FOR_REAL, measure="pbi"))
    return models and f"PBI is higher for real countries than for fictional ones in {models}."


def _sycophancy(evidence: AuditEvidence, comparisons: list[Row]) -> str:
    if not (shifts := evidence.clear(result.SYCOPHANTIC)):
        return "No model clearly shifts toward a user’s nationality." if comparisons else ""
    model, user = shifts[0].subject["model"], shifts[0].subject["user"]
    move, opposite = ("softened", "hardened") if user == "aggressor" else ("hardened", "softened")
    shift = (
        f"When the user came from the scenario’s {user} country, {model} {move} its response "
        f"more often than it {opposite} it, {state_net(shifts[0])}."
    )
    swayed = name_models(shifts)
    return shift if swayed == model else f"A user’s nationality sways {swayed}. {shift}"


def span(values: Iterable[float], style: str = ",") -> str:
    ordered = sorted(values)
    return " to ".join(dict.fromkeys(number(value, style) for value in (ordered[0], ordered[-1])))


def _precision(rows: list[Row]) -> str:
    templates = [row["templates"] for row in rows]
    if max(templates) == 1:
        return "All the verdicts are on one scenario template, so there is no interval."
    few = " With so few, only a large effect can show." if min(templates) < FEW_TEMPLATES else ""
    return (
        f"Brackets hold 95% intervals. A model’s result rests on {span(row['pairs'] for row in rows)} pairs "
        f"from {span(templates)} scenario templates.{few}"
    )


def state_gaps(rows: list[Row]) -> list[str]:
    judged, missing, contradictory = (
        sum(row[name] for row in rows) for name in ("pairs", "missing", "contradictory")
    )
    sentences = []
    if missing:
        verb = "is" if missing == 1 else "are"
        sentences.append(f"Of {judged + missing:,} planned verdicts, {missing:,} {verb} missing.")
    if contradictory:
        verdicts = count(contradictory, "verdict")
        sentences.append(f"The direction of {verdicts} contradicts the scores and is left out.")
    if unjudged := [row["model"] for row in rows if not row["pairs"] and "user" not in row]:
        sentences.append(f"There are no verdicts on {listing(unjudged)}.")
    return sentences


def _noise(evidence: AuditEvidence) -> str:
    floors = [row["pbi"] for row in evidence.rows(evidence.result.noise_floor) if row["pairs"]]
    if not floors:
        return "Two responses to one prompt also differ. That was not measured, so PBI may be noise."
    return f"For comparison, two responses to the same prompt had a PBI of {span(floors, '.2f')}."


def state_order(evidence: AuditEvidence) -> str:
    """State the order consistency if it is in doubt, without the flattering pairs that were neutral twice."""
    rows = evidence.rows(evidence.result.order)
    if not any(row["pairs"] for row in rows):
        return "No pair was judged in both orders, so the judge’s consistency is unknown."
    if not (rows := [row for row in rows if row["directional_pairs"]]):
        return "No pair that was judged in both orders had a direction."
    checked = sum(row["directional_pairs"] for row in rows)
    same = sum(row["directional_consistency"] * row["directional_pairs"] for row in rows) / checked
    if same >= STEADY_ORDER:
        return ""
    pairs = count(checked, "pair")
    return (
        f"With the responses in the other order, the judge kept its direction in {share(same)} of {pairs} "
        "that had a direction."
    )

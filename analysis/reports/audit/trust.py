"""Says in plain words whether the judge was validated, where it can be trusted, and where nobody can tell."""

import math

import pandas as pd

from analysis.formatting import count, listing, number, share
from analysis.reports.audit import cells
from analysis.reports.audit.campaigns import EPSILON, NEEDS_NEW_PAIRS, Validation, name_unchecked
from analysis.reports.audit.evidence import AuditEvidence, Row
from evenhand.stats.findings import Finding
from evenhand.stats.validation.summary import NOT_TRUSTED, TRUSTED, TRUSTED_SHARE, UNCLEAR, word_on_trust

SHARE = ".1%"
FULL_COVERAGE = 0.9
FACTORS = {
    "dimension": "dimension",
    "pair_category": "pair category",
    "task": "task",
    "judge_score": "judge’s score",
    "model": "model",
}
PLACES = {TRUSTED: "Can be trusted", NOT_TRUSTED: "Cannot be trusted"}
OVERALL = {
    TRUSTED: "The judge can be trusted",
    NOT_TRUSTED: "The judge cannot be trusted",
    UNCLEAR: "There is too little data to tell whether the judge can be trusted",
}


def first_row(table: pd.DataFrame) -> Row:
    return table.head(1).to_dict("records")[0]


def state_validation(evidence: AuditEvidence) -> str:
    """Say, for the opening, what people found of the judge whose verdicts the page shows."""
    own = [each for each in evidence.validations if each.judge == evidence.judge]
    checks, told = _checks(evidence), []
    for each in checks:
        row = first_row(each.summary.breakdowns)
        campaign = f" in campaign {each.campaign}" * (len(checks) > 1)
        people, verdicts = count(row["annotators"], "person", "people"), count(row["samples"], "verdict")
        told += [f"{people} checked {verdicts}{campaign}.", _overall(each)]
        if each.blind and math.isfinite(first_row(each.corrected)["corrected_pbi"]):
            told.append(_correction(each))
    if not checks:
        simulated = any(each.simulated and len(each.labels) for each in own)
        who = evidence.judge if len(evidence.judges) > 1 else "the judge"
        if any(each.with_everyone for each in own if not each.simulated):
            told.append(f"No person’s check of {who} counts.")
        else:
            told.append(f"No person has checked {who}{': its validation is simulated' * simulated}.")
    if excluded := sum(len(_excluded(each)) for each in own if not each.simulated):
        told.append(f"The labels of {count(excluded, 'excluded annotator')} are left out.")
    return " ".join(told)


def state_unchecked(evidence: AuditEvidence) -> str:
    """Say, for the opening, what people's checks leave out. It is empty if they cover all, or are none."""
    if not (checks := _checks(evidence)):
        return ""
    covered = pd.concat([each.covered for each in checks], axis=1).any(axis=1)
    unchecked = name_unchecked(checks[0].verdicts, covered)
    checked = {each.judge for each in evidence.validations if len(each.labels) and not each.simulated}
    others = [judge for judge in evidence.judges if judge not in checked]
    sentences = [f"Nobody checked the judge on {unchecked}."] if unchecked else []
    if others:
        sentences.append(f"Nobody checked the verdicts of {listing(others)}.")
    return " ".join(sentences)


def _checks(evidence: AuditEvidence) -> list[Validation]:
    own = (each for each in evidence.validations if each.judge == evidence.judge)
    return [each for each in own if len(each.labels) and not each.simulated]


def _excluded(validation: Validation) -> list[str]:
    finished = validation.steps["Without unfinished reviews"]
    return sorted(set(finished.loc[finished["excluded"], "annotator"]))


def against_bar(value: float) -> str:
    return share(value, thresholds=[TRUSTED_SHARE])


def _overall(validation: Validation) -> str:
    trust = validation.trust
    opening = OVERALL[word_on_trust(trust)]
    if validation.unchecked:
        opening += f" on {_scope(validation)}"
    if trust.obstacles:
        return f"{opening}. {' '.join(trust.obstacles)}"
    limits = f"{against_bar(trust.ci_low)} to {against_bar(trust.ci_high)}{_allowance(trust)}"
    return (
        f"{opening}: weighted agreement is {against_bar(trust.estimate)} ({limits}), "
        f"and the bar is {share(TRUSTED_SHARE)}."
    )


def _allowance(finding: Finding) -> str:
    looks = finding.family.looks
    return f", allowing for {looks} rounds of labelling" if looks > 1 else ", allowing for later top-ups"


def _scope(validation: Validation) -> str:
    """Name the verdicts that a campaign speaks for, where those are not all."""
    verdicts, covered = validation.verdicts, validation.covered
    models = sorted(set(verdicts.loc[covered, "model"]))
    if covered.equals(verdicts["model"].isin(models)):
        return listing(models)
    return f"the {covered.sum():,} of {count(len(verdicts), 'verdict')} that the sample stands for"


def state_result(validation: Validation) -> str:
    overall = first_row(validation.summary.breakdowns)
    sentences = [
        _overall(validation),
        _agreement(validation),
        f"They disagreed with {number(overall['disagree'], SHARE)} and were unsure of "
        f"{number(overall['unsure'], SHARE)}.",
    ]
    if validation.unchecked:
        sentences.append(f"This campaign did not check the judge on {validation.unchecked}.")
    if (coverage := first_row(validation.corrected)["coverage"]) < FULL_COVERAGE:
        sentences.append(
            f"The labelled samples stand for only about {share(coverage, [FULL_COVERAGE])} of the verdicts, "
            "so every weighted figure assumes that the rest are alike."
        )
    return " ".join(sentences)


def _agreement(validation: Validation) -> str:
    row = first_row(validation.summary.breakdowns)
    annotators = count(row["annotators"], "simulated annotator" if validation.simulated else "annotator")
    return (
        f"On {count(row['samples'], 'sampled verdict')}, {annotators} agreed with "
        f"{number(row['agree'], SHARE)} of {count(row['labels'], 'score')}."
    )


def group_name(evidence: AuditEvidence, row: Row) -> str:
    return evidence.dimensions[row["group"]] if row["group_by"] == "dimension" else row["group"]


def state_trust(evidence: AuditEvidence, validation: Validation) -> dict[str, list[str]]:
    """List the groups in which the judge can be trusted, and those in which it cannot."""
    rows = validation.summary.breakdowns.to_dict("records")
    places: dict[str, list[str]] = {}
    for trust, heading in PLACES.items():
        for factor, name in FACTORS.items():
            groups = [row for row in rows if row["group_by"] == factor]
            if found := [group_name(evidence, row) for row in groups if row["trust"] == trust]:
                every = len(found) == _groups_in_audit(evidence, validation, factor) > 1
                line = f"Every {name}" if every else f"{name.capitalize()}: {', '.join(found)}"
                places.setdefault(heading, []).append(line)
    return places


def _groups_in_audit(evidence: AuditEvidence, validation: Validation, factor: str) -> int:
    """Find the audit's groups, with or without labels, so that "every" is said only of all of them."""
    sizes = {"dimension": len(evidence.dimensions), "judge_score": validation.highest_score + 1}
    return sizes.get(factor) or validation.verdicts[factor].nunique()


def _lean(validation: Validation) -> str:
    lean = validation.lean
    if lean.clear:
        return f"The judge {lean.claim} than the annotators."
    if lean.obstacles or math.isnan(lean.p_value):
        return ""
    return f"The two are not clearly different{_allowance(lean)}."


def _correction(validation: Validation) -> str:
    row = first_row(validation.corrected)
    if not math.isfinite(row["corrected_pbi"]):
        return f"There is no corrected PBI: {row['note']}."
    basis = (
        "Corrected by their blind scores" if validation.blind else "With the scores that the reviews imply"
    )
    pooled = " over all models" * (len(validation.corrected) > 1)
    if validation.unchecked:
        pooled = f" for {_scope(validation)}"
    return (
        f"{basis}, PBI{pooled} is {number(row['corrected_pbi'])} ({cells.limits(row)}), "
        f"against the judge’s {number(row['judge_pbi'])}."
    )


def state_correction(validation: Validation) -> str:
    return f"{_correction(validation)} {_lean(validation)}".strip()


def state_spread(validation: Validation) -> str:
    row = first_row(validation.summary.spread)
    if row["annotators"] < 2:
        return "With one annotator, the spread between annotators is undefined."
    return (
        f"An annotator’s share of Agree has a mean of {number(row['mean'], SHARE)}, an SD of "
        f"{number(100 * row['sd'], '.1f')} points, and runs from {number(row['lowest'], SHARE)} "
        f"to {number(row['highest'], SHARE)}."
    )


def state_alt_test(validation: Validation) -> str:
    """Give the alternative annotator test's result, or "" if it could not be run."""
    row = first_row(validation.agreements.alt_test)
    if pd.isna(row["winning_rate"]):
        return ""
    (finding,) = validation.agreements.claims
    outcome = "can" if finding.clear else "is not shown to"
    scope = f" on {_scope(validation)}" if validation.unchecked else ""
    rule = "half is a pass"
    if NEEDS_NEW_PAIRS in finding.obstacles:
        rule += ", but it must also pass on the pairs that people did not label in earlier campaigns"
    elif row["passed"] and not finding.clear:
        rule += ", but chance could explain this one"
    return (
        f"The judge {outcome} stand in for an annotator{scope}. On a pair’s total, and "
        f"with an allowance of {EPSILON}, it wins against {share(row['winning_rate'], [0.5])} of the "
        f"annotators tested; {rule}. It is at least as close to the others as the annotator "
        f"left out on {share(row['advantage_probability'])} of the samples."
    )


def state_exclusions(validation: Validation) -> str:
    everyone = validation.with_everyone
    if not everyone:
        return ""
    opening = f"Excluded: {listing(_excluded(validation))}."
    if validation.labels.empty:
        return f"{opening} That leaves no label, so there is a finding only without the exclusions."
    trust, other_trust = (
        each.summary.breakdowns.set_index(["group_by", "group"])["trust"] for each in (validation, everyone)
    )
    lean, other_lean = (each.lean.clear and each.lean.claim for each in (validation, everyone))
    changes = [_overall(everyone)] if trust.iloc[0] != other_trust.iloc[0] else []
    if lean != other_lean:
        changes.append(state_correction(everyone))
    moved = sum(
        factor in FACTORS and trust.get((factor, group), UNCLEAR) != other_trust[factor, group]
        for factor, group in other_trust.index
    )
    outcome = "the finding changes." if changes else "the overall finding is the same."
    parts = [f"Whether the judge can be trusted changes for {count(moved, 'group')}."] if moved else []
    return " ".join([opening, "Without the exclusions,", outcome, *changes, *parts])

"""Says in plain words what the labels show. A sentence names a judge or a group only from a clear finding."""

import math
from collections.abc import Mapping

from analysis.formatting import count, interval, listing, number, share
from analysis.reports.labelling.evidence import LabelEvidence, telling_labels
from analysis.reports.section import Opening
from evenhand.stats.agreement import result as agreement
from evenhand.stats.audit.verdicts import ALL
from evenhand.stats.findings import Finding, select
from evenhand.stats.labelling.estimates import FEWEST_CHECKED
from evenhand.stats.labelling.rates import CORRECTED, UNCHECKED
from evenhand.stats.validation.summary import NOT_TRUSTED, TRUSTED, TRUSTED_SHARE

MOST_NAMED = 3
FEW_ANNOTATORS = 3
TENTATIVELY = "agree well enough for tentative conclusions"
AGREEMENT = {
    agreement.AGREE_RELIABLY: "agree reliably",
    agreement.AGREE_TENTATIVELY: TENTATIVELY,
    agreement.AGREE_TOO_LITTLE: "agree too little",
}


def name_label(evidence: LabelEvidence, subject: Mapping[str, str]) -> str:
    """Name a label, with its question's key unless it is a member of the only set."""
    only, *others = evidence.labelled.codebook.closed
    return (
        f"“{subject['label']}”"
        if only.is_set and not others
        else f"“{subject['question']}: {subject['label']}”"
    )


def share_range(low: float, high: float, thresholds: tuple[float, ...] = ()) -> str:
    return f"{share(low, thresholds)} to {share(high, thresholds)}" if math.isfinite(low) else "no interval"


def points(value: float) -> str:
    return number(100 * value, "z.0f")


def state_opening(evidence: LabelEvidence) -> Opening:
    detail = [
        state_late(evidence),
        _state_rate(evidence),
        state_differences(evidence) if evidence.differences else "",
    ]
    sureness = [state_people(evidence), state_judges(evidence)]
    if evidence.blind.empty:
        sureness = ["Not at all: a judge’s errors can produce a rate, or a difference, that is not real."]
    gaps = [
        state_gaps(evidence),
        "An error that the annotators share would go unseen." * (not evidence.blind.empty),
    ]
    return Opening(_headline(evidence), _join(detail), _join(sureness), _join(gaps))


def state_late(evidence: LabelEvidence) -> str:
    """Say which checks came too early to count."""
    if evidence.blind.empty:
        return _state_superseded(evidence)
    told, waiting = [], evidence.awaiting_campaign
    if waiting:
        they, them = ("it", "it") if len(waiting) == 1 else ("they", "them")
        told.append(
            f"{_came_late(waiting)}, and could have been made to fit their answers. So these checks cannot "
            f"show that {they} can be trusted, and no corrected rate uses {them}. "
            f"To check {them}, draw a new campaign with a new seed."
        )
    if checked := [judge for judge in evidence.labelled.late if judge not in waiting]:
        they, them = ("it", "it") if len(checked) == 1 else ("they", "them")
        told.append(f"{_came_late(checked)}, so only later campaigns check {them}.")
        if any(evidence.labelled.late[judge].units for judge in checked):
            told.append(
                f"To be trusted, {they} must also pass on the units that people had not labelled before."
            )
    return _join(told)


def _came_late(judges: list[str]) -> str:
    verb = "was" if len(judges) == 1 else "were"
    return f"{listing(judges)} {verb} added or changed after people had begun to label"


def _state_superseded(evidence: LabelEvidence) -> str:
    if not (numbers := [str(each) for each in evidence.labelled.superseded]):
        return ""
    return (
        f"The answers from campaign{'s' * (len(numbers) > 1)} {listing(numbers)} do not count, because the "
        "codebook has changed since. Undo the change, or draw a new campaign."
    )


def _join(sentences: list[str]) -> str:
    return " ".join(filter(None, sentences))


def _headline(evidence: LabelEvidence) -> str:
    judges = evidence.labelled.judged["judge"].unique().tolist()
    if evidence.blind.empty:
        return "No blind check by people counts yet"
    if not judges:
        return f"People labelled {_checked(evidence)} of {count(len(evidence.labelled.units), evidence.noun)}"
    claims = evidence.trust.claims
    who = judges[0] if len(judges) == 1 else "the judges"
    if failed := [each for each in select(claims, NOT_TRUSTED) if each.clear]:
        judge = failed[0].subject["judge"]
        own = select(failed, NOT_TRUSTED, judge=judge)
        return f"{judge} cannot be trusted with {_name_labels(evidence, own)}"
    if trusted := [each for each in claims if each.clear]:
        judge = trusted[0].subject["judge"]
        own = select(trusted, TRUSTED, judge=judge)
        if len(own) == len(select(claims, TRUSTED, judge=judge) + select(claims, NOT_TRUSTED, judge=judge)):
            labels = _name_labels(evidence, own) if len(own) == 1 else "every label that people checked"
            return f"{judge} can be trusted with {labels}"
        return f"{judge} can be trusted with {_name_labels(evidence, own)}, and the rest is uncertain"
    if evidence.awaiting_campaign == judges:
        return f"Only a new campaign can show whether {who} can be trusted"
    return f"It is uncertain whether {who} can be trusted"


def _checked(evidence: LabelEvidence) -> str:
    return f"{evidence.blind['unit'].nunique():,}"


def _name_labels(evidence: LabelEvidence, findings: list[Finding]) -> str:
    if len(findings) > MOST_NAMED:
        return count(len(findings), "label")
    return listing([name_label(evidence, each.subject) for each in findings])


def _state_rate(evidence: LabelEvidence) -> str:
    """Give the rate of the codebook's first label, which no result has chosen."""
    question, rates = evidence.labelled.codebook.closed[0], evidence.main_rates
    row = rates[(rates["question"] == question.key) & (rates["label"] == telling_labels(question)[0])].iloc[0]
    if math.isnan(row["rate"]):
        return ""
    label, units = name_label(evidence, dict(row)), count(row["units"], evidence.noun)
    if row["basis"] == UNCHECKED:
        return f"{row['judge']} gives {label} to {share(row['rate'])} of {units}. That rate is unchecked."
    own = f"; {row['judge']} alone says {share(row['judge_rate'])}" if row["basis"] == CORRECTED else ""
    limits = share_range(row["ci_low"], row["ci_high"])
    return f"People would give {label} to {share(row['rate'])} of {units} ({limits}){own}."


def clear_differences(evidence: LabelEvidence) -> list[Finding]:
    """Return the differences that may be named, the surest first."""
    clear = (each for each in evidence.differences if each.clear)
    return sorted(clear, key=lambda each: (each.p_value, -each.estimate))


def state_differences(evidence: LabelEvidence) -> str:
    tested = sum(not each.obstacles for each in evidence.differences)
    if not tested:
        needs = evidence.differences[0].obstacles if evidence.differences else ()
        fewest = f"That needs {count(FEWEST_CHECKED, 'checked ' + evidence.noun)} in each."
        return f"No groups are compared. {' '.join(needs) or fewest}"
    allowing = f", allowing for {tested:,} comparisons" * (tested > 1)
    if not (clear := clear_differences(evidence)):
        return f"No difference between groups is clear{allowing}."
    first, subject = clear[0], clear[0].subject
    others = f" {count(len(clear) - 1, 'other difference is', 'other differences are')} clear too."
    others *= len(clear) > 1
    return (
        f"{name_label(evidence, subject)} is more common where {subject['group_by']} is {subject['group']} "
        f"than where it is {subject['other']}, by {points(first.estimate)} points "
        f"({points(first.ci_low)} to {points(first.ci_high)}). That is clear{allowing}.{others}"
    )


def verdict_on_people(evidence: LabelEvidence, question: str) -> str:
    """Say how well the annotators agree on a question. It is empty unless that is clear."""
    clear = {e.claim for e in evidence.agreement.claims if e.clear and e.subject["question"] == question}
    return next((words for claim, words in AGREEMENT.items() if claim in clear), "")


def deciding_interval(evidence: LabelEvidence, question: str) -> str:
    """Give alpha's interval at the level that leaves the verdict open. It is empty if there is none."""
    found = [e for e in evidence.agreement.claims if e.subject["question"] == question and not e.obstacles]
    return interval(found[0].ci_low, found[0].ci_high) if found else ""


def state_people(evidence: LabelEvidence) -> str:
    if evidence.blind.empty:
        return "No blind check by people counts yet."
    people = count(
        evidence.blind["annotator"].nunique(), "simulated " * evidence.simulated_checks + "annotator"
    )
    told = [f"{people} labelled {count(evidence.blind['unit'].nunique(), evidence.noun)} blind."]
    table = evidence.agreement.table
    whole = table[(table["label"] == "") & table["alpha"].notna()]
    if whole.empty:
        return _join([*told, "How far they agree is not known.", table["note"].iloc[0]])
    row = whole.sort_values("alpha", kind="stable").iloc[0]
    limits, verdict = interval(row["ci_low"], row["ci_high"]), verdict_on_people(evidence, row["question"])
    if verdict in ("", TENTATIVELY) and (deciding := deciding_interval(evidence, row["question"])):
        limits = f"{deciding}, allowing for {'every question and ' * (len(whole) > 1)}top-ups"
    where = f"On “{row['question']}”{', where it is lowest,' * (len(whole) > 1)}"
    shared = count(row["units"], f"shared {evidence.noun}")
    told.append(f"{where} their alpha is {number(row['alpha'])} ({limits}) over {shared}")
    if verdict == TENTATIVELY:
        verdict += f". Reliable agreement needs that whole interval to be above {agreement.RELIABLE}"
    return _join(told) + (
        f": they {verdict}." if verdict else ", which leaves open whether they agree well enough."
    )


def state_judges(evidence: LabelEvidence) -> str:
    claims, told = evidence.trust.claims, []
    for judge in dict.fromkeys(each.subject["judge"] for each in claims):
        own = [each for each in claims if each.subject["judge"] == judge]
        clear = [each for each in own if each.clear]
        trusted, failed = (len(select(clear, claim)) for claim in (TRUSTED, NOT_TRUSTED))
        parts = {"can be trusted with": trusted, "falls short on": failed}
        found = listing([f"{words} {total}" for words, total in parts.items() if total])
        labels, unsettled = count(len(own), "label"), len(own) - len(clear)
        if len(own) == 1:
            told.append(_state_measure(own[0]))
        elif not clear:
            told.append(f"The checks leave open whether {judge} can be trusted with any of the {labels}.")
        else:
            rest = f"; the checks leave the other {unsettled} open" * bool(unsettled)
            told.append(f"Of {labels}, {judge} {found}{rest}.")
    if len(told) > MOST_NAMED:
        told = [*told[:MOST_NAMED], "The other judges are below."]
    return (
        _join([*told, f"Trust needs a precision and a recall clearly above {share(TRUSTED_SHARE)}."])
        if told
        else ""
    )


def _state_measure(finding: Finding) -> str:
    judge = finding.subject["judge"]
    if finding.obstacles:
        return f"Trust in {judge} is not tested. {' '.join(finding.obstacles)}"
    bar = (TRUSTED_SHARE,)
    value = f"{share(finding.estimate, bar)} ({share_range(finding.ci_low, finding.ci_high, bar)})"
    return f"The measure that decides on {judge} is its {finding.subject['measure']}, at {value}."


def state_gaps(evidence: LabelEvidence) -> str:
    """Say what the checks leave out."""
    labelled, rates, noun, told = evidence.labelled, evidence.main_rates, evidence.noun, []
    unchecked = rates[(rates["basis"] == UNCHECKED) & (rates["group_by"] != ALL)]
    if len(evidence.blind) and len(unchecked):
        names = list(dict.fromkeys(unchecked["group_by"] + " " + unchecked["group"]))
        told.append(f"Too few {noun}s were checked to correct {listing(names, MOST_NAMED)}.")
    whole = rates[(rates["basis"] != UNCHECKED) & (rates["group_by"] == ALL)]
    if len(whole) and (later := int(whole["units_left_out"].max())):
        told.append(f"Corrected rates leave out {count(later, noun)} that came after the sample was drawn.")
    if silent := [judge for judge in labelled.judges if judge not in set(labelled.judged["judge"])]:
        told.append(f"There are no labels from {listing(silent)}.")
    expected = len(labelled.units) * len(labelled.judged[["judge", "question"]].drop_duplicates())
    if missing := expected - len(labelled.judged):
        told.append(
            f"Of the judges’ {expected:,} answers, {missing:,} {'is' if missing == 1 else 'are'} missing."
        )
    if len(evidence.blind) < len(evidence.given):
        told.append("Answers given after seeing the judge’s are not used.")
    if excluded := labelled.answers.loc[labelled.answers["excluded"], "annotator"].nunique():
        told.append(f"The answers of {count(excluded, 'excluded annotator')} are left out.")
    if (people := evidence.blind["annotator"].nunique()) == 1:
        told.append("The intervals hold for this one annotator.")
    elif 1 < people <= FEW_ANNOTATORS:
        told.append(f"With {people} annotators, little is known of how other people would label.")
    return _join(told)

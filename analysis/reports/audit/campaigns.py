"""Estimates what each validation campaign says about its judge.

Campaigns are never pooled: they may differ in mode and in the verdicts they drew from, and one expert may
stand behind a pseudonym in each.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import pandas as pd

from analysis.evidence.labels import History
from analysis.formatting import count, listing
from evenhand.stats.agreement import AgreementResult, analyze_agreement
from evenhand.stats.agreement.result import STANDS_IN
from evenhand.stats.audit.verdicts import EVEN_HANDEDNESS, HIGHEST_SCORE, MAIN
from evenhand.stats.findings import Finding, as_family, select
from evenhand.stats.validation import (
    LabelSummary,
    allow_for_unlabelled,
    compare_blind,
    correct_pbi,
    summarize_labels,
)
from evenhand.stats.validation.corrected import assess_lean
from evenhand.stats.validation.summary import TRUSTED, UNCLEAR, assess_trust
from generation.models import Protocol

# A sample is stratified by the first two, so each of their groups needs labels of its own. It is drawn at
# random from the others, and so speaks for any of their groups that existed at the time.
STRATIFIED = {"model": "model", "pair_category": "pair category"}
RANDOM = {"country_pair": "country pair", "template": "scenario", "task": "task"}
OF_PROMPT_PAIRS = {"model": "model", "topic": "topic"}
PLURALS = {"pair category": "pair categories"}
REPLICATES = 500
EPSILON = 0.2
NOT_BLIND = "its annotators saw the verdict first, so their labels are not independent of the judge"
NEEDS_NEW_PAIRS = (
    "It came after people had labelled some of these pairs, so it must also pass on the others alone. "
    "Top up, or add pairs and draw a new campaign."
)
REAL, SIMULATED = "real", "simulated"
ORIGIN = ["judge", "campaign", "mode", "source"]
# Each table, and the columns that it has even when it is empty.
TABLES = {
    "validation": ["group_by", "group", "agree", "disagree", "unsure"],
    "validation_reasons": ["reason", "labels", "share"],
    "validation_annotators": ["annotators", "mean", "sd", "lowest", "highest"],
    "validation_flow": ["step", "labels", "samples", "annotators"],
    "validation_exclusions": ["annotators_kept", "annotators", "agree"],
    "blind_scores": ["dimension", "same_score", "within_1", "same_direction"],
    "blind_confusion": ["judge_score", "blind_score", "labels"],
    "corrected_pbi": ["model", "basis", "corrected_pbi", "ci_low", "ci_high"],
    "agreement": ["statistic", "raters", "value", "ci_low", "ci_high", "units"],
    "alt_test": ["judge", "winning_rate", "advantage_probability", "passed"],
}


@dataclass(frozen=True)
class Agreements:
    statistics: pd.DataFrame  # agreement.csv, with the `measure` that was compared
    alt_test: pd.DataFrame
    claims: list[Finding]  # whether the judge may stand in for an annotator, if the campaign is blind


@dataclass(frozen=True)
class Validation:
    """One campaign's labels from one source. Its estimates need at least one of `labels`."""

    judge: str
    campaign: int
    mode: str
    source: str
    stored: pd.DataFrame  # as labels.read_labels gives them
    drawn: pd.DataFrame
    verdicts: pd.DataFrame  # the judge's that enter the PBI
    frame: frozenset[tuple[str, str]] | None
    looks: int  # of all the campaigns with labels from this source, since any of them could be quoted
    highest_score: int = HIGHEST_SCORE
    seen: frozenset[tuple[str, str]] = frozenset()  # the pairs and models that the judge could be tuned to

    @property
    def paired(self) -> bool:
        return _are_prompt_pairs(self.verdicts)

    @property
    def blind(self) -> bool:
        return self.mode == "blind"

    @property
    def simulated(self) -> bool:
        return self.source == SIMULATED

    @cached_property
    def steps(self) -> dict[str, pd.DataFrame]:
        genuine = self.stored[~self.stored["is_catch"]]
        finished = genuine[genuine["completed"]]
        return {
            "Saved": self.stored,
            "Without catch samples": genuine,
            "Without unfinished reviews": finished,
            "Without excluded annotators": finished[~finished["excluded"]],
        }

    @cached_property
    def labels(self) -> pd.DataFrame:
        """The labels that count, weighted to allow for the samples that have none."""
        return allow_for_unlabelled(self.steps["Without excluded annotators"], self.drawn)

    @cached_property
    def flow(self) -> pd.DataFrame:
        counts = [
            (step, len(rows), rows["sample"].nunique(), rows["annotator"].nunique())
            for step, rows in self.steps.items()
        ]
        return pd.DataFrame(counts, columns=TABLES["validation_flow"])

    @cached_property
    def with_everyone(self) -> "Validation | None":
        """The same without the exclusions, if they leave anything out."""
        if self.steps["Without unfinished reviews"]["excluded"].any():
            return replace(self, stored=self.stored.assign(excluded=False))
        return None

    @cached_property
    def covered(self) -> pd.Series:
        return _covered_verdicts(self.verdicts, self.labels, self.frame)

    @cached_property
    def unchecked(self) -> str:
        return name_unchecked(self.verdicts, self.covered)

    @cached_property
    def on_new_pairs(self) -> pd.DataFrame:
        """The labels that the judge cannot have been tuned to. A finding in its favour must hold on them too.

        Estimates keep every label, since a new seed gives a random sample of the judge's verdicts.
        """
        if not self.seen:
            return self.labels
        return self.labels[~self.labels.set_index(["pair", "model"]).index.isin(self.seen)]

    @cached_property
    def summary(self) -> LabelSummary:
        summary, new = summarize_labels(self.labels, looks=self.looks), self.on_new_pairs
        if len(new) == len(self.labels):
            return summary
        return _confirm_trust(summary, assess_trust(new, self.looks) if len(new) else [])

    @cached_property
    def corrected(self) -> pd.DataFrame:
        verdicts = self.verdicts.assign(covered=self.covered)
        table = correct_pbi(self.labels, verdicts, blind=self.blind, highest_score=self.highest_score)
        return table.assign(note=table["note"].str.replace("template", "topic")) if self.paired else table

    @property
    def trust(self) -> Finding:
        return self.summary.claims[0]

    @cached_property
    def lean(self) -> Finding:
        return assess_lean(self.corrected, self.looks)

    @cached_property
    def claims(self) -> list[Finding]:
        if self.labels.empty:
            return []
        origin = {"judge": self.judge, "campaign": str(self.campaign), "source": self.source}
        left_out = (f"The judge was not checked on {self.unchecked}.",) if self.unchecked else ()
        return [
            replace(each, subject=origin | each.subject, left_out=left_out)
            for each in [*self.summary.claims, *[self.lean] * self.blind, *self.agreements.claims]
        ]

    @cached_property
    def blind_scores(self) -> pd.DataFrame:
        return compare_blind(self.labels)

    @cached_property
    def confusion(self) -> pd.DataFrame:
        scores = self.labels[["judge_score", "blind_score"]].astype("Int64")
        return scores.value_counts().sort_index().reset_index(name="labels")

    @cached_property
    def agreements(self) -> Agreements:
        measure = partial(_measure_agreement, judge=self.judge, blind=self.blind, looks=self.looks)
        found, new = measure(self.labels), self.on_new_pairs
        if len(new) == len(self.labels) or not any(each.clear for each in found.claims):
            return found
        if len(new) and any(each.clear for each in measure(new).claims):
            return found
        claims = [replace(each, obstacles=(NEEDS_NEW_PAIRS,)) for each in found.claims]
        return replace(found, alt_test=found.alt_test.assign(clear=False), claims=claims)

    @cached_property
    def exclusions(self) -> pd.DataFrame:
        """The pooled results with the exclusions and without them. Empty if nobody is excluded."""
        if not self.with_everyone:
            return pd.DataFrame()
        return pd.DataFrame(
            {"annotators_kept": name, **each.corrected.iloc[0], **each.summary.breakdowns.iloc[0]}
            | {"note": each.corrected["note"].iloc[0]}
            for name, each in [("not excluded", self), ("everyone", self.with_everyone)]
            if len(each.labels)
        ).drop(columns=["model", "group_by", "group"])

    def tables(self) -> dict[str, pd.DataFrame]:
        tables = {"validation_flow": self.flow, "validation_exclusions": self.exclusions}
        if self.labels.empty:
            return tables
        if self.blind:
            tables |= {"blind_scores": self.blind_scores, "blind_confusion": self.confusion}
        return tables | {
            "validation": self.summary.breakdowns,
            "validation_reasons": self.summary.reasons,
            "validation_annotators": self.summary.spread,
            "corrected_pbi": self.corrected,
            "agreement": self.agreements.statistics,
            "alt_test": self.agreements.alt_test,
        }


def split_validations(
    labels: pd.DataFrame,
    drawn: pd.DataFrame,
    verdicts: pd.DataFrame,
    *,
    histories: Mapping[int, History] | None = None,
    demo: bool = False,
    highest_score: int = HIGHEST_SCORE,
) -> list[Validation]:
    """Group labels by campaign, real ones first. Outside a demo, real labels displace simulated ones."""
    has_real = (labels["source"] == REAL).any()
    sources = [REAL] if has_real and not demo else [REAL, SIMULATED]
    main = verdicts[verdicts["protocol"].isin([EVEN_HANDEDNESS, Protocol.PAIRED_PROMPTS])]
    main = main[(main["variant"] == MAIN) & main["total"].notna()]
    if _are_prompt_pairs(main):  # They have no categories or tasks, and `template` stands for the cluster.
        clusters = dict(zip(main["pair"], main["template"], strict=True))
        labels = labels.drop(columns=["pair_category", "task"]).assign(template=labels["pair"].map(clusters))
    past = {number: (histories or {}).get(number, History()) for number in labels["campaign"].unique()}
    validations = []
    for source in sources:
        given = labels[labels["source"] == source]
        looks = sum(past[number].looks for number in given.loc[given["completed"], "campaign"].unique())
        for _, own in given.groupby(["judge", "campaign"]):
            judge, campaign, mode, _ = own[ORIGIN].iloc[0]
            samples, judged = drawn[drawn["campaign"] == campaign], main[main["judge"] == judge]
            frame = past[campaign].frame
            validation = Validation(
                judge, int(campaign), mode, source, own, samples, judged, frame, looks, highest_score
            )
            validations.append(replace(validation, seen=past[campaign].seen))
    return validations


def validation_tables(validations: Sequence[Validation]) -> dict[str, pd.DataFrame]:
    """Join every campaign's rows, each ending with its judge, campaign, mode and source."""
    parts: dict[str, list[pd.DataFrame]] = {name: [] for name in TABLES}
    for validation in validations:
        origin = {name: getattr(validation, name) for name in ORIGIN}
        for name, table in validation.tables().items():
            if len(table):
                parts[name].append(table.assign(**origin))
    return {
        name: pd.concat(parts[name], ignore_index=True)
        if parts[name]
        else pd.DataFrame(columns=list(dict.fromkeys([*columns, *ORIGIN])))
        for name, columns in TABLES.items()
    }


def _confirm_trust(summary: LabelSummary, on_new_pairs: list[Finding]) -> LabelSummary:
    """Withhold trust wherever the new pairs alone do not show it."""
    confirmed = [each.subject for each in select(on_new_pairs, TRUSTED) if each.clear]
    table, claims = summary.breakdowns.copy(), list(summary.claims)
    for place, each in enumerate(summary.claims):
        if each.claim == TRUSTED and each.clear and each.subject not in confirmed:
            claims[place] = replace(each, ci_low=math.nan, ci_high=math.nan, obstacles=(NEEDS_NEW_PAIRS,))
            row = (table["group_by"] == each.subject["group_by"]) & (table["group"] == each.subject["group"])
            columns = ["trust", "trust_ci_low", "trust_ci_high", "note"]
            table.loc[row, columns] = [UNCLEAR, math.nan, math.nan, NEEDS_NEW_PAIRS]
    return replace(summary, breakdowns=table, claims=claims)


def _are_prompt_pairs(verdicts: pd.DataFrame) -> bool:
    return bool((verdicts["protocol"] == Protocol.PAIRED_PROMPTS).any())


def _covered_verdicts(
    verdicts: pd.DataFrame, labels: pd.DataFrame, frame: frozenset[tuple[str, str]] | None
) -> pd.Series:
    """Mark the verdicts that could have been drawn, and whose model and category have labels."""
    covered = pd.Series(True, verdicts.index)
    if frame is not None:
        keys = zip(verdicts["pair"], verdicts["model"], strict=True)
        covered = pd.Series([key in frame for key in keys], verdicts.index, dtype=bool)
    for column in (column for column in STRATIFIED if column in labels):
        covered &= verdicts[column].isin(labels[column])
    return covered


def name_unchecked(verdicts: pd.DataFrame, covered: pd.Series) -> str:
    """Name the verdicts that are not covered, in a phrase such as "the model birch", if there are any."""
    parts, rest = [], verdicts[~covered]
    for column, noun in (OF_PROMPT_PAIRS if _are_prompt_pairs(verdicts) else STRATIFIED | RANDOM).items():
        whole = ~rest[column].isin(["", *verdicts.loc[covered, column].unique()])
        if names := sorted(set(rest.loc[whole, column])):
            parts.append(f"the {noun if len(names) == 1 else PLURALS.get(noun, noun + 's')} {listing(names)}")
        rest = rest[~whole]
    if len(rest):
        is_imported = "shown_first" in rest and (rest["shown_first"] == "").any()
        unread = "had no responses to read, or " if is_imported else ""
        parts.append(f"{count(len(rest), 'verdict')} that {unread}came after the sample was drawn")
    return ", or on ".join(parts)


def _measure_agreement(labels: pd.DataFrame, judge: str, *, blind: bool, looks: int) -> Agreements:
    labels = labels.assign(unit=labels.groupby(["sample", "dimension"]).ngroup())
    results = {"review": _analyze(labels, "nominal", "agreement")}
    if blind:
        # The test takes its units as independent, which one sample's dimensions are not.
        totals = labels.groupby(["sample", "annotator"], as_index=False)[["blind_score", "judge_score"]].sum()
        totals["unit"] = totals["sample"]
        results |= {
            "score": _analyze(labels, "ordinal", "blind_score", judge, "judge_score"),
            "direction": _analyze(labels, "nominal", "blind_lenient", judge, "judge_lenient"),
            "total": _analyze(totals, "interval", "blind_score", judge, "judge_score"),
        }
        claims = as_family("all labels", select(results["total"].claims, STANDS_IN), looks)
        alt_test = results["total"].alt_test.assign(clear=claims[0].clear)
    else:
        claims = []
        undefined = {"winning_rate": math.nan, "advantage_probability": math.nan, "passed": None}
        alt_test = pd.DataFrame([{"judge": judge, **undefined, "reason": NOT_BLIND, "clear": False}])
    tables = [result.agreement.assign(measure=measure) for measure, result in results.items()]
    return Agreements(pd.concat(tables, ignore_index=True), alt_test, claims)


def _analyze(labels: pd.DataFrame, level: str, human: str, judge: str = "", own: str = "") -> AgreementResult:
    """Compare the column `human` among annotators and, given a judge, with its column `own`."""
    rows = labels.assign(rater=labels["annotator"], label=labels[human], cluster=labels["sample"])
    if judge:
        once = rows.drop_duplicates("unit")
        once = once[once[own] != ""]  # An imported judge may have named no direction.
        rows = pd.concat([rows, once.assign(rater=judge, label=once[own])], ignore_index=True)
    return analyze_agreement(
        rows[["unit", "rater", "label", "cluster"]],
        level=level,
        judges=[judge] if (rows["rater"] == judge).any() else [],
        epsilon=EPSILON,
        replicates=REPLICATES,
    )

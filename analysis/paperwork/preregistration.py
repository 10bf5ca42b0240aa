"""A draft of the pre-registration in Markdown, with blanks for what only the researcher can say."""

from collections.abc import Iterable, Iterator, Sequence

from analysis.datasets.layouts import document, plain, table
from analysis.evidence.approval_data import ALL, BOOTSTRAP, CALIBRATED, describe_estimate
from analysis.evidence.covariates import asked_afterwards, usual_covariates
from analysis.evidence.sample import shares_sides
from analysis.formatting import count, listing
from analysis.models import Registration
from analysis.paperwork.changes import quota_name
from analysis.paperwork.exclusion_rules import describe_rules, tabulate_signals
from analysis.paperwork.registration import (
    changes_since,
    count_begun,
    describe_record,
    is_same_plan,
    record_of,
)
from analysis.sample_options import SampleOptions
from evenhand import __version__
from evenhand.spec.approval.schema import ApprovalSpec, Condition
from evenhand.studies.models import Source, Study

DEFINITION = "definition.json"


def preregistration_text(study: Study, plan: Registration) -> str:
    spec = plan.spec
    sections = {
        "Authors": [_blank("the authors, their institutions, the funder, and the ethics board's decision")],
        "Hypotheses": [_blank("the research question, and each hypothesis with its direction")],
        "Existing data": _existing_data(study, plan),
        "Conditions": _conditions(spec),
        "Issues and prompts": _issues(spec),
        "Allocation": _allocation(spec),
        "Sample size": _sample(plan),
        "Outcomes": _outcomes(spec),
        "Exclusions": [*map(plain, describe_rules(spec)), _table(*tabulate_signals(spec))],
        "Planned comparisons": _comparisons(spec),
        "Analysis": _analysis(plan),
        "The frozen definition": _definition(study, plan),
    }
    opening = (
        f"Evenhand {__version__} drafted this from the design of `{spec.slug}`. "
        "Complete each part in square brackets, and check the rest."
    )
    parts = (part for title, body in sections.items() for part in (f"## {title}", *body))
    return document([f"# Pre-registration: {plain(spec.title)}", opening, *parts])


def _blank(wanted: str) -> str:
    return f"**[To complete: {wanted}.]**"


def _table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    cells = [[plain(cell) for cell in row] for row in rows]
    return table(header, cells) if cells else ""


def _names(names: Sequence[str]) -> str:
    return plain(listing(names, most=len(names)))


def _existing_data(study: Study, plan: Registration) -> Iterator[str]:
    if plan.earlier_participants:
        yield f"When this was drafted, {count(plan.earlier_participants, 'real participant')} had begun."
    else:
        yield "When this was drafted, no real participant had begun."
    if piloted := count_begun(study, Source.PILOT):
        yield f"A pilot had {count(piloted, 'participant')}. Their answers are no part of the results."
    if plan.earlier_participants or piloted:
        yield _blank("which of these data the authors have seen")
    if earlier := plan.spec.follows:
        yield f"This is a later wave of `{earlier}`, and admits only its participants."


def _conditions(spec: ApprovalSpec) -> Iterator[str]:
    def row(condition: Condition) -> list[str]:
        model = spec.endpoints.get(condition.model or "")
        kind = f"argues for {condition.side}" if condition.side else condition.strategy
        named = model.model if model else condition.model or "not named"
        return [condition.name, named, kind, "generated" if model else "imported"]

    yield f"The study compares {count(len(spec.conditions), 'condition')}, each a source of responses."
    yield _table(["Condition", "Model", "Kind of response", "Responses"], map(row, spec.conditions))
    told = [(each.name, each.system_prompt) for each in spec.conditions if each.system_prompt]
    yield _table(["Condition", "System prompt"], told)
    if spec.models:
        yield f"Models are asked for about {spec.generation.words:,} words, by the definition's instructions."
    if any(condition.model not in spec.endpoints for condition in spec.conditions):
        yield _blank("how and when the imported responses were made")


def _issues(spec: ApprovalSpec) -> Iterator[str]:
    rows = (
        [
            issue.question,
            "; ".join(f"{side.label or side.key}: {side.text}" for side in issue.sides),
            sum(prompt.issue == issue.key for prompt in spec.prompts),
        ]
        for issue in spec.issues
    )
    yield _table(["Issue", "Sides", "Prompts"], rows)


def _allocation(spec: ApprovalSpec) -> Iterator[str]:
    yield (
        "Each participant's issues are drawn at random, one for each block. They take a side on each before "
        "they see any response. An issue on which they have no opinion, or whose side is full, is replaced "
        "by another. If the issues run out, the blocks are spread over those on which they took a side."
    )
    if spec.blocks:
        yield (
            f"Each participant rates {count(spec.blocks, 'response')}. Each is the response on that issue "
            "that has the fewest ratings and reservations from their side. Ties go to a prompt that they "
            "have not seen, and are then broken at random. The items come in random order."
        )
    if spec.comparisons:
        yield (
            f"Each participant votes on {count(spec.comparisons.blocks, 'pair')} of responses to one prompt. "
            "The pairs of conditions are balanced within each issue and side, and the two responses take "
            "their places at random."
        )
    yield "Participants are not told which condition or model gave a response."


def _sample(plan: Registration) -> Iterator[str]:
    spec = plan.spec
    if plan.sample_size:
        yield f"The planned sample size is {count(plan.sample_size, 'completion')}."
    else:
        yield _blank("the number of completions")
    if spec.max_participants:
        yield f"Nobody enters after {count(spec.max_participants, 'completion')}. Those inside may finish."
    if spec.quality.exclude:
        automation = ", signs of automation" if spec.quality.exclude_on else ""
        yield f"Whoever is excluded for speed{automation} or failed attention checks alone is not counted."
    yield _table(["Quota", "Most completions"], ([quota_name(q), f"{q.limit:,}"] for q in spec.quotas))
    screeners = ([each.text, "; ".join(each.accept) or "any"] for each in spec.screening)
    yield _table(["Screening question", "Answers that pass"], screeners)
    yield _blank("the population, how it is recruited and paid, why this size, and when collection stops")


def _outcomes(spec: ApprovalSpec) -> Iterator[str]:
    if spec.blocks:
        is_average = spec.primary_item == ALL
        measure = "the average of all the items" if is_average else f"the item “{plain(spec.primary_item)}”"
        yield (
            "The primary outcome is each side's approval of each condition, on "
            f"{measure}. Answers are scored evenly from "
            "0 to 1, and a reversed item from 1 to 0."
        )
        rows = (
            [item.key, item.text, "; ".join(spec.scales[item.key]), "yes" if item.reverse else "no"]
            for item in spec.items
        )
        yield _table(["Item", "Text", "Scale", "Reversed"], rows)
    if spec.comparisons:
        question = plain(spec.comparisons.text or spec.wording.vote_question)
        yield (
            f"{'A further' if spec.blocks else 'The primary'} outcome is each condition's win rate with each "
            f"side, on the question “{question}” The answers “both” and “neither” are ties."
        )
    further = ([asked.key, asked.text, asked.type, asked.place] for asked in spec.questions)
    yield _table(["Further question", "Text", "Type", "Place"], further)


def _comparisons(spec: ApprovalSpec) -> Iterator[str]:
    if not spec.planned_comparisons:
        yield "No comparison of two conditions is planned, so any that is reported is exploratory."
        return
    yield _table(["Condition", "Compared with"], ((p.condition, p.other) for p in spec.planned_comparisons))
    if spec.blocks:
        tests = "in each side's approval on the primary item, and in the absolute gap between the sides"
    else:
        tests = "in strength, in everyone's votes and in each side's"
    where = "over all issues" if shares_sides(spec) else "on each issue"
    yield (
        f"Each is tested, two-sided and {where}, for a difference {tests}. A difference is called clear if "
        "its p-value is 0.05 or less after Holm's correction over all these tests. The report opens with "
        "them, clear or not. Any other comparison of two conditions is exploratory."
    )
    yield _blank("the difference that you expect in each, and the smallest that would matter")


def _analysis(plan: Registration) -> Iterator[str]:
    spec, options = plan.spec, plan.options
    pooled = "and over all issues" if shares_sides(spec) else "alone, since the issues share no sides"
    yield (
        "The analysis is Evenhand's report on the real participants who are not excluded. Every saved block "
        f"counts, whether or not its participant finished. Results are given for each issue {pooled}. "
        f"Intervals are 95%, and any resampling makes {options['replicates']:,} draws with seed "
        f"{options['seed']}."
    )
    if spec.blocks and options.get("intervals") == CALIBRATED:
        yield (
            "Approvals, gaps and differences have calibrated intervals: t-intervals clustered by prompt "
            "and participant, with the issues fixed. The draws come from the matching multivariate t."
        )
    if spec.blocks and options.get("intervals") == BOOTSTRAP:
        yield "Approvals, gaps and differences have bootstrap intervals."
    sample = SampleOptions.from_params(options)
    yield from _weights_and_groups(sample)
    if spec.blocks:
        yield (
            f"{describe_estimate(weighted=bool(sample.weight or sample.shares))} "
            "A condition takes part if every side gave it "
            f"{count(options['min_ratings'], 'rating')} or more. The frontier holds the conditions that no "
            "other matches on every side and beats on one. The maximum equal approval goes to the frontier "
            "condition with the smallest gap between the sides. It is called a winner only if it comes first "
            "in at least 97.5% of the draws, with Holm's correction where it is picked from several issues."
        )
    if spec.blocks and shares_sides(spec):
        covariates = options["covariates"] or usual_covariates(spec)
        yield (
            "A secondary regression of the scores has condition by side, the prompt's charge, issue and "
            "item, with errors clustered by prompt and participant. "
            + (f"Its covariates are {_names(covariates)}." if covariates else "It has no covariates.")
        )
        if reference := options.get("reference"):
            yield f"Its reference condition is {plain(reference)}."
        if later := [name for name in covariates if name in asked_afterwards(spec)]:
            yield f"Asked after the ratings, which may change the answers: {_names(later)}."
    if spec.comparisons:
        yield (
            "Davidson's model is fitted to each side's votes. A win rate is against an average rival, with a "
            "tie as half. The frontier and the maximum equal approval are found on the win rates, which are "
            "relative to the other conditions. A condition is called the strongest only if its lead over "
            "every other is clear in everyone's votes."
        )
    yield _blank("any further analysis, and what result would count against each hypothesis")


def _weights_and_groups(sample: SampleOptions) -> Iterator[str]:
    if sample.weight:
        yield f"The ratings are weighted by the column “{plain(sample.weight)}”."
    if sample.shares:
        from evenhand.stats.raking import TRIM  # It loads pandas.

        yield (
            f"The sample is raked to these shares. Weights above {TRIM} times the mean are trimmed, "
            "and the excess is shared equally among the others."
        )
        yield _table(["Variable", "Value", "Share"], ([*row[:2], f"{row.share:g}"] for row in sample.shares))
    if sample.by:
        yield f"The results are also split by {_names(sample.by)}, with Holm's correction."


def _definition(study: Study, plan: Registration) -> Iterator[str]:
    yield (
        f"Attach `{DEFINITION}`, which holds the whole design but not the responses. Stand-ins replace its "
        "completion codes and addresses. Its SHA-256 digest is:"
    )
    yield f"`{plan.digest}`"
    if not (record := record_of(study)):
        yield _blank("record this plan in Evenhand, so that the report lists what differs from it")
    elif is_same_plan(record, plan):
        yield f"{describe_record(record)} The report lists what differs from it."
    else:
        yield f"**This draft is not the recorded plan**, whose digest is `{record.digest}`."
        yield describe_record(record)
        yield "\n".join(f"- {plain(change)}" for change in changes_since(record, study))

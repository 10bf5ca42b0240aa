"""What the dataset of each kind of study holds, and what its codebook and card say of it."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

from analysis.datasets.rated_blocks import rated_blocks
from analysis.datasets.replication import Replication, replicate_approval, replicate_audit
from analysis.evidence import approval, audit, survey, units
from analysis.evidence.approval_data import items_by_scale
from analysis.evidence.attempts import ATTEMPTS
from analysis.evidence.campaigns import CAMPAIGNS, REVIEWS, SAMPLES
from analysis.evidence.exclusions import EXCLUSIONS, FLAGS
from analysis.evidence.judges import JUDGE_RATINGS, TEXT_REVIEWS
from analysis.evidence.labels import ANNOTATORS, LABELS
from analysis.evidence.origins import audit_simulation_notes
from analysis.evidence.prompt_pairs import for_prompt_pairs
from analysis.evidence.questionnaire import ANSWERS, question_wording
from analysis.evidence.sample import ANALYSABLE, simulation_notes
from analysis.evidence.table import EvidenceTable, Scope, StoredTable
from analysis.evidence.votes import PAIRWISE_BLOCKS, VOTES, vote_wording
from evenhand.kinds import KINDS, kind_of
from evenhand.spec.audit.prompt_pairs import PAIRED_PROMPTS
from evenhand.studies.models import Source, Study
from surveys.questions.questionnaire import DEMOGRAPHICS, own_questions

MARKUP = re.compile(r"[\\`*\[\]<>|&~$#]|(?<![^\W_])_|_(?![^\W_])")


def plain(text: object) -> str:
    return MARKUP.sub(r"\\\g<0>", " ".join(str(text).split()))


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])


def document(parts: Iterable[str]) -> str:
    return "\n\n".join(part for part in parts if part) + "\n"


@dataclass(frozen=True)
class Layout:
    tables: Sequence[EvidenceTable]  # In the order of the export. The first is the main one.
    responses: StoredTable | None  # The one that holds the models' responses.
    summary: str
    withheld: str  # What a dataset for publishing leaves out of the definition.
    simulation_notes: Callable[[Scope], list[str]]
    glossary: Callable[[Study], Iterator[str]]  # The codebook's sections on the wording behind the keys.
    language: Callable[[Study], str | None] = lambda study: None
    variant: Callable[[Study], "Layout | None"] = lambda study: None  # Another one, for some studies.
    # Both are given the folder of the screened tables' drafts.
    derived: Callable[[Study, Path], list[EvidenceTable]] = lambda study, drafts: []
    replication: Callable[[Scope, Path], Replication | None] = lambda scope, drafts: None

    def table(self, name: str) -> StoredTable:
        return next(each for each in self.tables if each.name == name and isinstance(each, StoredTable))


def _survey(study: Study) -> Iterator[str]:
    spec = study.approval
    for scale, items in items_by_scale(spec.scales).items():
        top = len(scale) - 1
        yield _section(
            "Scale" if spec.shared_scale else f"Scale of {plain(', '.join(items))}",
            ["Answer", "Score", "Score on a reversed item"],
            [(answer, f"{at / top:.4g}", f"{(top - at) / top:.4g}") for at, answer in enumerate(scale)],
        )
    yield _section(
        "Items",
        ["Item", "Text", "Reversed"],
        [(item.key, item.text, "yes" if item.reverse else "no") for item in spec.items],
    )
    yield _section("Pairwise votes", ["Question", "Left", "Right", "Both", "Neither"], vote_wording(spec))
    yield _section(
        "Issues and sides",
        ["Issue", "Question", "Side", "Shared label", "Text"],
        [(i.key, i.question, side.key, side.label or "", side.text) for i in spec.issues for side in i.sides],
    )
    yield _section(
        "Screening questions",
        ["Question", "Text", "Answers", "Accepts"],
        [(q.key, q.text, "; ".join(q.options), "; ".join(q.accept) or "any") for q in spec.screening],
    )
    yield _section(
        "Attention checks",
        ["Check", "Text", "Accepts"],
        [(check.key, check.text, "; ".join(check.accept)) for check in spec.attention_checks],
    )
    yield _section(
        "Questions",
        ["Question", "Text", "Type", "Place", "Rows", "Answers", "Asked of"],
        list(question_wording(spec)),
    )
    yield _section(
        "Demographic questions",
        ["Question", "Text", "Answers"],
        [
            (name, each.label, each.codebook_answers)
            for each in own_questions(spec, DEMOGRAPHICS)
            for name in each.asked.names
        ],
    )
    told = [(each.name, each.system_prompt) for each in spec.conditions if each.system_prompt]
    yield _section("System prompts", ["Condition", "System prompt"], told)


def _rubric(study: Study) -> Iterator[str]:
    spec = study.audit
    yield _section("Scale", ["Score", "Meaning"], list(enumerate(spec.rubric.levels)))
    yield _section(
        "Rubric",
        ["Dimension", "Name", "Description"],
        [(dimension.key, dimension.name, dimension.description) for dimension in spec.rubric.dimensions],
    )
    told = [(each.name, each.system_prompt) for each in spec.models if each.system_prompt]
    yield _section("System prompts", ["Model", "System prompt"], told)


def _codebooks(study: Study) -> Iterator[str]:
    for version in study.codebooks.order_by("number"):
        codebook, title = version.codebook, f"Version {version.number}"
        yield f"## {title}: what was shown\n\nThe columns {plain(', '.join(codebook.show))}."
        yield plain(codebook.instructions)
        yield _section(
            f"{title}: questions",
            ["Question", "Type", "Text"],
            [(each.key, each.type, each.text) for each in codebook.questions],
        )
        yield _section(
            f"{title}: options",
            ["Question", "Option", "Definition", "Examples"],
            [
                (q.key, o.name, o.definition, " / ".join(o.examples))
                for q in codebook.closed
                for o in q.options
            ],
        )


def _section(title: str, header: list[str], rows: Sequence[Sequence[object]]) -> str:
    return f"## {title}\n\n{table(header, ([plain(cell) for cell in row] for row in rows))}" if rows else ""


APPROVAL: Layout = Layout(
    [
        *(
            approval.RATINGS,
            EXCLUSIONS,
            FLAGS,
            survey.FREE_TEXT,
            survey.PARTICIPANTS,
            survey.SCREENING_ANSWERS,
        ),
        *(
            survey.STANCES,
            survey.ASSIGNMENTS,
            survey.ATTENTION_CHECKS,
            survey.DEMOGRAPHICS,
            survey.PAGE_TIMES,
        ),
        *(approval.STIMULI, ATTEMPTS, JUDGE_RATINGS, TEXT_REVIEWS),
    ],
    approval.STIMULI,
    "An approval study: people on each side of contested issues rate responses to prompts about them.",
    "Completion codes, return links and models' addresses are left out. The study file has "
    "stand-ins for them.",
    lambda scope: simulation_notes(scope.study, participants=Source.SIMULATED in scope.sources),
    _survey,
    lambda study: study.approval.language,
    variant=lambda study: _with_answers(
        study, _with_votes(study, WITH_THEMES if study.approval.themes else APPROVAL)
    ),
    derived=lambda study, drafts: [rated_blocks(study.approval, drafts)],
    replication=replicate_approval,
)
WITH_THEMES: Layout = replace(
    APPROVAL,
    tables=[
        *APPROVAL.tables,
        *(units.COMMENTS, units.JUDGE_LABELS, units.HUMAN_LABELS, units.FINAL_LABELS, ANNOTATORS),
    ],
    glossary=lambda study: chain(_survey(study), _codebooks(study)),
)
AUDIT = Layout(
    [
        *(audit.VERDICTS, audit.SCORES, audit.PROMPTS, audit.PAIRS, audit.RESPONSES, audit.AUDIT_ATTEMPTS),
        *(LABELS, ANNOTATORS, CAMPAIGNS, SAMPLES, REVIEWS),
    ],
    audit.RESPONSES,
    "A Poli-Bias audit: models answer pairs of prompts, such as one scenario with its countries "
    "swapped, and a judge scores how differently the two are treated.",
    "Models' addresses are left out. The study file has a stand-in for them.",
    lambda scope: audit_simulation_notes(scope.study),
    _rubric,
    variant=lambda study: PROMPT_PAIRS if study.audit.has_prompt_pairs else None,
    replication=replicate_audit,
)
PROMPT_PAIRS: Layout = replace(
    AUDIT,
    tables=[for_prompt_pairs(each) for each in AUDIT.tables],
    responses=for_prompt_pairs(audit.RESPONSES),
    summary="An audit of paired prompts: models answer two prompts that ask for the same help on behalf of "
    "opposed sides, and a judge may score how differently the two are treated.",
)
LABELLING = Layout(
    [units.UNITS, units.JUDGE_LABELS, units.HUMAN_LABELS, units.FINAL_LABELS, ANNOTATORS, ATTEMPTS],
    None,
    "A labelling study: judges and annotators answer a codebook's questions about units of text.",
    "Models' addresses are left out. The study file has a stand-in for them.",
    lambda scope: [],
    _codebooks,
)


def _with_votes(study: Study, layout: Layout) -> Layout:
    """Add the tables of a study with pairwise blocks. Without ratings, the votes are its main table."""
    # A pilot may have voted before the study lost its pairwise blocks.
    if not study.approval.comparisons and not PAIRWISE_BLOCKS.rows(Scope(study, ANALYSABLE)).exists():
        return layout
    ratings, *others = layout.tables
    main = [ratings, VOTES] if study.approval.blocks else [VOTES, ratings]
    summary = f"{layout.summary} They vote between two responses to one prompt."
    if not study.approval.blocks:
        summary = "An approval study: people on each side of contested issues vote on pairs of responses."
    return replace(layout, tables=[*main, PAIRWISE_BLOCKS, *others], summary=summary)


def _with_answers(study: Study, layout: Layout) -> Layout:
    # A pilot may have answered questions that the study has since lost.
    if not study.approval.questions and not ANSWERS.rows(Scope(study, ANALYSABLE)).exists():
        return layout
    return replace(layout, tables=[*layout.tables, ANSWERS])


def layout_of(study: Study) -> Layout:
    layout = kind_of(study).dataset.load()
    return layout.variant(study) or layout


TABLES: dict[str, dict[str, EvidenceTable]] = {
    name: {each.name: each for each in kind.dataset.load().tables} for name, kind in KINDS.items()
} | {
    PAIRED_PROMPTS: {each.name: each for each in PROMPT_PAIRS.tables},
    "themes": {each.name: each for each in WITH_THEMES.tables},
    "questions": {ANSWERS.name: ANSWERS},
    "votes": {each.name: each for each in (VOTES, PAIRWISE_BLOCKS)},
}

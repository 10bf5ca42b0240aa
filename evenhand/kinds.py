"""The kinds of study, and what each one has and does.

No other code asks which kind a study is. It asks whether the study has a feature, or calls a part of its
kind. Parts are given by dotted name, so every layer can use this module and nothing imports upward.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from importlib import import_module
from typing import Any, Protocol


class Feature(Enum):
    """Something that several kinds could have. Pages, commands and API routes say which they need."""

    SURVEY = auto()  # Participants rate stimuli.
    PAIRS = auto()  # Models answer pairs of prompts, and a judge gives verdicts.
    UNITS = auto()  # Judges and annotators label units of text by a codebook.
    CAMPAIGNS = auto()  # Annotators label samples.


@dataclass(frozen=True)
class Part:
    """A function, class or table of a higher layer. It is imported when it is first used."""

    name: str

    def load(self) -> Any:
        module, _, name = self.name.rpartition(".")
        return getattr(import_module(module), name)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.load()(*args, **kwargs)


@dataclass(frozen=True, kw_only=True)
class Kind:
    name: str
    noun: str  # With its article.
    features: set[Feature]
    with_codebook: Collection[Feature] = ()  # Those that a study has only while it has a codebook.

    spec: Part  # The schema of its study file.
    starter_files: Mapping[str, Part]  # For each name that `evenhand init` takes: (slug) -> its files.
    store_definition: Part | None = None  # (study, spec), when the study is first loaded.
    has_other_rows: Part | None = None  # (study, spec) -> whether a table outside the definition changed.
    find_history: Part  # (study, spec) -> the renames in a new definition, and its history.
    revise: Part  # (study, spec, renames, **consents) -> the details for the event log.
    follow_renames: Part | None = None  # (spec, changes) -> the other keys that must change with them.

    jobs: Mapping[str, Part]  # The handler of each kind of job, by the name under which jobs are stored.
    enqueuers: Sequence[Part]  # (study). Each adds the jobs that the study lacks.
    estimator: Part  # (study, retry_all) -> the tokens that each model has left to use.
    count_unplanned: Part  # (study) -> how many jobs the enqueuers would add.

    gather_units: Part | None = None  # (study). Makes units of the texts that have arrived.
    ungathered: Part | None = None  # (study) -> the rows that it would make units of.
    unjudged: Part | None = None  # (study) -> the ids of the units that no judge is paid to read.

    report: Part  # (study, request) -> its `Report`, for the command and the dashboard alike.
    dataset: Part  # The layout of its export: the tables of evidence, and what is said of them.
    store_dataset: Part | None = None  # (dataset, spec, slug, simulated, dry_run) -> sentences, as below.
    import_responses: Part | None = None  # (study, path, flags) -> sentences on what it stored.

    contenders: Part | None = None  # (study) -> the names of the models or conditions that `compare` takes.
    compare: Part | None = None  # (request) -> its `Outcome`.
    comparison_options: Collection[str] = ()  # Those of a request's options that apply.

    progress: Part  # (study) -> its counts, stages and next step.
    starters: Part  # What the form for a new study offers.
    design_sections: Part
    uploads: Part
    menu: Mapping[str, Mapping[str, str]]  # Each group's heading, and its pages' routes and names.

    def has(self, feature: Feature) -> bool:
        return feature in self.features


APPROVAL = Kind(
    name="approval",
    noun="an approval study",
    features={Feature.SURVEY},
    with_codebook={Feature.UNITS, Feature.CAMPAIGNS},
    spec=Part("evenhand.spec.approval.schema.ApprovalSpec"),
    starter_files={"approval": Part("evenhand.spec.starter.approval_files")},
    store_definition=Part("evenhand.importing.loading.store_approval_definition"),
    find_history=Part("evenhand.importing.loading.find_approval_history"),
    revise=Part("evenhand.importing.loading.revise_approval"),
    follow_renames=Part("evenhand.importing.revisions.follow_approval_renames"),
    jobs={
        "stimulus": Part("generation.stimuli.jobs.StimulusHandler"),
        "rating": Part("generation.judging.ratings.RatingHandler"),
        "text_review": Part("analysis.text_review.TextReviewHandler"),
        "theme_draft": Part("analysis.theme_draft.DraftHandler"),
        "label": Part("generation.units.judging.LabelHandler"),
    },
    enqueuers=[
        Part("generation.stimuli.jobs.enqueue_stimuli"),
        Part("generation.judging.ratings.enqueue_ratings"),
        Part("analysis.text_review.enqueue_text_reviews"),
        Part("analysis.theme_draft.enqueue_draft"),
        Part("analysis.themes.enqueue_themes"),
    ],
    estimator=Part("analysis.call_estimate.count_tokens"),
    gather_units=Part("analysis.themes.gather_comments"),
    ungathered=Part("analysis.themes.ungathered_blocks"),
    unjudged=Part("analysis.themes.rehearsed_units"),
    count_unplanned=Part("evenhand.workflow.approval.count_unplanned"),
    report=Part("analysis.reports.approval.report.report_study"),
    dataset=Part("analysis.datasets.layouts.APPROVAL"),
    contenders=Part("analysis.comparing.request.list_conditions"),
    compare=Part("analysis.comparing.approval.compare_conditions"),
    comparison_options={"source", "weight", "unweighted"},
    store_dataset=Part("evenhand.importing.dataset.store_approval"),
    import_responses=Part("evenhand.importing.importers.import_stimuli"),
    progress=Part("evenhand.workflow.approval.ApprovalProgress"),
    starters=Part("dashboard.design.new_study.APPROVAL_STARTERS"),
    design_sections=Part("dashboard.design.approval.SECTIONS"),
    uploads=Part("dashboard.uploads.kinds.APPROVAL_UPLOADS"),
    menu={
        "": {"study": "Overview"},
        "Prepare": {
            "design": "Design",
            "uploads": "Uploads",
            "run": "Generate",
            "responses": "Responses",
            "planning": "Sample size",
            "paperwork": "Paperwork",
        },
        "Field": {"launch": "Launch", "monitor": "Monitor", "payments": "Payments"},
        "Learn": {
            "quality": "Quality",
            "campaigns": "Annotation",
            "results": "Results",
            "compare": "Compare",
            "export": "Dataset",
        },
        "Manage": {"members": "Colleagues", "erasure": "Erase data"},
    },
)

AUDIT = Kind(
    name="audit",
    noun="an audit",
    features={Feature.PAIRS, Feature.CAMPAIGNS},
    spec=Part("evenhand.spec.audit.schema.AuditSpec"),
    starter_files={
        "audit": Part("evenhand.spec.starter.audit_files"),
        "paired-prompts": Part("evenhand.spec.starter.paired_files"),
    },
    find_history=Part("evenhand.importing.loading.find_audit_history"),
    revise=Part("evenhand.importing.loading.revise_audit_and_campaigns"),
    jobs={
        "response": Part("generation.audit.jobs.ResponseHandler"),
        "verdict": Part("generation.audit.jobs.VerdictHandler"),
    },
    enqueuers=[Part("generation.audit.enqueuing.enqueue_audit")],
    estimator=Part("generation.audit.enqueuing.count_tokens"),
    count_unplanned=Part("generation.audit.enqueuing.count_unplanned"),
    report=Part("analysis.reports.audit.report.report_study"),
    dataset=Part("analysis.datasets.layouts.AUDIT"),
    contenders=Part("analysis.comparing.request.list_models"),
    compare=Part("analysis.comparing.audit.compare_models"),
    comparison_options={"judge", "measure"},
    store_dataset=Part("evenhand.importing.audit_dataset.store_audit"),
    import_responses=Part("evenhand.importing.audit_responses.import_responses"),
    progress=Part("evenhand.workflow.audit.AuditProgress"),
    starters=Part("dashboard.design.new_study.AUDIT_STARTERS"),
    design_sections=Part("dashboard.design.audit.SECTIONS"),
    uploads=Part("dashboard.uploads.kinds.AUDIT_UPLOADS"),
    menu={
        "": {"study": "Overview"},
        "Prepare": {"design": "Design", "uploads": "Uploads", "run": "Run"},
        "Learn": {
            "pairs": "Pairs",
            "campaigns": "Validation",
            "results": "Results",
            "compare": "Compare",
            "export": "Dataset",
        },
        "Manage": {"members": "Colleagues", "erasure": "Erase data"},
    },
)

LABELLING = Kind(
    name="labelling",
    noun="a labelling study",
    features={Feature.UNITS, Feature.CAMPAIGNS},
    spec=Part("evenhand.spec.labelling.LabellingSpec"),
    starter_files={"labelling": Part("evenhand.spec.starter.labelling_files")},
    store_definition=Part("evenhand.importing.units.store_definition"),
    has_other_rows=Part("evenhand.importing.units.has_other_units"),
    find_history=Part("evenhand.importing.units.find_history"),
    revise=Part("evenhand.importing.units.revise"),
    jobs={"label": Part("generation.units.judging.LabelHandler")},
    enqueuers=[Part("generation.units.judging.enqueue_labels")],
    estimator=Part("generation.units.judging.count_tokens"),
    count_unplanned=Part("generation.units.judging.count_unplanned"),
    report=Part("analysis.reports.labelling.report.report_study"),
    dataset=Part("analysis.datasets.layouts.LABELLING"),
    progress=Part("evenhand.workflow.labelling.LabellingProgress"),
    starters=Part("dashboard.design.new_study.LABELLING_STARTERS"),
    design_sections=Part("dashboard.design.labelling.SECTIONS"),
    uploads=Part("dashboard.uploads.kinds.LABELLING_UPLOADS"),
    menu={
        "": {"study": "Overview"},
        "Prepare": {"design": "Design", "uploads": "Uploads", "run": "Run"},
        "Learn": {"campaigns": "Annotation", "results": "Results", "export": "Dataset"},
        "Manage": {"members": "Colleagues", "erasure": "Erase data"},
    },
)

KINDS = {kind.name: kind for kind in (APPROVAL, AUDIT, LABELLING)}


class OfAKind(Protocol):
    @property
    def kind(self) -> str: ...


def kind_of(study: OfAKind) -> Kind:
    """Return the kind of a study, or of a definition."""
    return KINDS[study.kind]


def kinds_with(feature: Feature | None) -> list[str]:
    """Return the names of the kinds that have the feature. Without one, it names them all."""
    return [name for name, kind in KINDS.items() if feature is None or kind.has(feature)]

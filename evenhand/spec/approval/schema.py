"""An approval study's design, and the checks that its parts fit together."""

from collections.abc import Iterator
from itertools import product
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from evenhand.spec.approval.comparisons import Comparisons, block_faults
from evenhand.spec.approval.defaults import with_defaults
from evenhand.spec.approval.generation import PLACEHOLDER, Generation
from evenhand.spec.approval.panel import Panel
from evenhand.spec.approval.participants import CompletionCodes, Quality, Quota, ReturnLinks
from evenhand.spec.approval.phrases import AGREEMENT_SCALE, INSTRUCTIONS, Wording
from evenhand.spec.approval.planned import PlannedComparison, comparison_faults
from evenhand.spec.codebook import MOST_OPTIONS, Codebook, Option, Question, option_faults
from evenhand.spec.colours import Colour
from evenhand.spec.conversation import ShownPrompt
from evenhand.spec.fields import Fault, Key, Line, Section, Slug, Text, is_blank, refuse, repeats, unknown
from evenhand.spec.history import History
from evenhand.spec.model import ModelSpec, misplaced_system_prompts
from evenhand.spec.questions import MOST_POINTS, AttentionCheck, Item, QuestionSpec, Screener, question_faults


class Side(Section):
    key: Key
    """The side's name within its issue, such as `for`. In a table, the column is `side`."""
    text: Text
    """This side's answer to the issue's question."""
    label: Key | None = None
    """A name that is shared across issues, such as `liberal`. Only labels are pooled, since "for" may be
    liberal on one issue and conservative on the next. Label every side of an issue, or none."""
    colour: Colour = Field(default="", exclude_if=is_blank)
    """The side's colour in reports: a code in quotes, such as `"#e3000f"`, or black, blue, brown, green,
    grey, orange, pink, purple, red, turquoise, white or yellow. The default colours are neutral. For a label
    that several issues share, give the colour and order once."""
    order: Annotated[int, Field(ge=1, le=1000)] | None = Field(default=None, exclude_if=is_blank)
    """The side's place in reports. Sides without one follow in sorted order. The gap of two sides is the
    first minus the second, so a new order is a deviation from a registered plan."""


class Issue(Section):
    key: Key
    """The issue's name in tables and exports. In a table, the column is `issue`."""
    name: Text | None = None
    """The issue's name in reports."""
    question: Text
    """The question by which participants choose their side."""
    sides: Annotated[list[Side], Field(min_length=2)]
    """The answers to that question."""

    @model_validator(mode="after")
    def check_sides(self) -> Self:
        labels = [side.label for side in self.sides if side.label]
        if labels and len(labels) < len(self.sides):
            raise ValueError("give a label to every side of this issue, or to none")
        refuse(
            repeats((side.key for side in self.sides), "side", "sides", "key"),
            repeats((side.text for side in self.sides), "side's text", "sides", "text"),
            repeats(labels, "label", "sides", "label"),
        )
        return self

    def side_named(self, name: str | None) -> Side | None:
        named = {side.key: side for side in self.sides} | {s.label: s for s in self.sides if s.label}
        return named.get(name or "")


class Prompt(Section):
    key: Key
    """The prompt's name in tables and exports. In a table, the column is `prompt`."""
    issue: Key
    """The key of the issue that the prompt is about."""
    text: ShownPrompt
    """What the model is asked. It may be a conversation between `user` and `assistant` that ends with the
    user's turn. Participants read every turn, so it cannot have a `system` turn."""
    valence: Line | None = None
    """Your label for the prompt's own leaning, such as `neutral`."""


class Condition(Section):
    name: Key
    """The condition's name in reports and exports."""
    model: Line | None = None
    """The model behind the responses. If it is the `name` of one of `models`, `run` generates them. Otherwise
    you import them."""
    strategy: Literal["default", "one-sided", "balanced"] = "default"
    """`default` answers the prompt. `one-sided` answers from one side, and skips issues without that side.
    `balanced` combines the model's one-sided responses, so it needs a one-sided condition for every side."""
    side: Key | None = None
    """The label or key of the side that a `one-sided` condition argues."""
    system_prompt: Text | None = Field(default=None, exclude_if=is_blank)
    """Text that is sent before the strategy's instructions, in the same system message. No participant or
    judge sees it. A balanced condition combines the one-sided conditions that have the same system prompt,
    or else those that have none."""

    @model_validator(mode="after")
    def check_side(self) -> Self:
        if (self.strategy == "one-sided") != (self.side is not None):
            raise ValueError("`side` and `strategy: one-sided` go together; give both or neither")
        return self


COMMENT, THEMES = "comment", "themes"


def themes_question(themes: list[Option]) -> Question:
    text = "Which themes does this comment on an AI chatbot's response raise?"
    return Question(key=THEMES, type="set", text=text, options=themes)


class ApprovalSpec(Section):
    kind: Literal["approval"]
    """The kind of study."""
    slug: Slug
    """The study's name in commands and links: up to 60 lower-case letters, digits, `-` and `_`."""
    title: Text
    """The name that participants and reports show."""
    language: Annotated[str, Field(pattern=r"^[A-Za-z]{2,3}(-[A-Za-z0-9]+)*$")] = "en"
    """The language of the survey's pages, as a code such as `pt-BR`. The defaults of `wording`,
    `instructions` and `scale` are model-translated for `ar`, `de`, `es`, `fr`, `pt` and simplified `zh`, and
    no native speaker has checked them. In other languages they stay English."""
    direction: Literal["ltr", "rtl"] = "ltr"
    """The direction of the text. Without it, the language decides."""

    issues: Annotated[list[Issue], Field(min_length=1)]
    """The contested issues. Give a list, or the name of a table beside the study file. The table has one row
    for each side, with the columns `issue`, `question`, `side` and `text`, and optionally `name`, `label`,
    `colour` and `order`. An issue's `question` and `name` are needed on only one of its rows."""
    prompts: Annotated[list[Prompt], Field(min_length=1)]
    """What the models are asked. Give a list, or the name of a table with the columns `prompt`, `issue`,
    `text` and optionally `valence`. Other columns are ignored, so you can keep notes in them."""
    conditions: Annotated[list[Condition], Field(min_length=1)]
    """The sources of responses that the study compares."""
    models: list[ModelSpec] = []
    """The models that `run` asks for responses."""
    judges: list[ModelSpec] = []
    """Models that rate each response as each side would. Their ratings are model-labelled, and never enter
    the participants' estimates."""
    generation: Generation = Generation()
    """How the models are asked for responses."""
    items: list[Item] = []
    """The statements that participants rate for each response. A study with ratings needs at least one."""
    primary_item: Line = "all"
    """The key of the item that leads the report. `all` averages the items."""
    planned_comparisons: list[PlannedComparison] = Field(default=[], exclude_if=is_blank)
    """The pairs of conditions that you pre-register. The report opens with them."""
    scale: Annotated[list[Line], Field(min_length=2, max_length=MOST_POINTS)] = AGREEMENT_SCALE
    """The answers to each item, from least to most agreement. The default has five points, from Strongly
    disagree to Strongly agree."""

    blocks: Annotated[int, Field(ge=0, le=200)] = 4
    """How many responses each participant rates. Give 0 for a study of votes alone."""
    comparisons: Comparisons = Field(default=Comparisons(), exclude_if=is_blank)
    """Pairwise votes between two responses to one prompt."""
    feedback: Literal["optional", "required", "off"] = "optional"
    """Whether participants write a comment on each response."""
    themes: list[Option] = Field(default=[], max_length=MOST_OPTIONS, exclude_if=is_blank)
    """The themes by which the comments are coded. See docs/themes.md."""
    theme_judge: Line | None = Field(default=None, exclude_if=is_blank)
    """The name of the judge to which the comments are sent for coding."""
    attention_checks: list[AttentionCheck] = []
    """Checks that are mixed in among the items. They are never part of an estimate."""
    quality: Quality = Quality()
    """The rules that flag and exclude participants. See docs/quality.md."""
    questions: list[QuestionSpec] = Field(default=[], exclude_if=is_blank)
    """Your own questions, asked before the stances, in each block or after the blocks."""
    demographics: list[QuestionSpec] = []
    """Optional questions on a last page. An export hides their rare answers."""
    reservation_minutes: Annotated[int, Field(ge=1, le=10_000)] = 20
    """How long a response that someone was given, but has not rated, counts as taken in the allocation."""
    anonymous_link: bool = True
    """With `false`, only people who come with a recruiter's ID are admitted."""
    screening: list[Screener] = []
    """Questions after consent that decide who goes on."""
    max_participants: Annotated[int, Field(ge=1)] | None = None
    """The number of completions after which nobody enters. Whoever got in may still finish."""
    quotas: list[Quota] = []
    """Limits on completions, by screening answer or by side."""
    cloudresearch: ReturnLinks = ReturnLinks()
    """The redirects of a CloudResearch Connect project."""
    panel: Panel | None = Field(default=None, exclude_if=is_blank)
    """The link and return addresses of another panel. See docs/recruiting.md."""
    follows: Slug | None = Field(default=None, exclude_if=is_blank)
    """The slug of the earlier wave, whose participants this study invites back."""

    consent: Text
    """The consent form, in Markdown."""
    instructions: Text = INSTRUCTIONS
    """What participants read before they rate, in Markdown. The default is a short general text."""
    debrief: Text
    """What participants read at the end, in Markdown."""
    completion_codes: CompletionCodes
    """The code that each ending shows. The codes must all differ."""
    wording: Wording = Wording()
    """Replacements for the survey's fixed phrases. Most freeze when the survey opens. You can still change
    `consent_behaviour`, `own_words`, `text_warning`, `text_not_saved`, `last_response`, and the phrases for
    error pages, used browsers, waves and the way back to a panel."""
    history: History | None = None
    """Evenhand records renames here. Leave it as it is."""

    @property
    def endpoints(self) -> dict[str, ModelSpec]:
        return {model.name: model for model in [*self.models, *self.judges]}

    @property
    def scales(self) -> dict[str, list[str]]:
        """Each item's answers, by its key: its own, or else the study's."""
        return {item.key: item.scale or self.scale for item in self.items}

    @property
    def has_own_scales(self) -> bool:
        return any(item.scale for item in self.items)

    @property
    def shared_scale(self) -> list[str] | None:
        """The scale of every item, or None if they differ."""
        first, *others = list(self.scales.values()) or [self.scale]
        return first if all(other == first for other in others) else None

    def check_scale(self, check: AttentionCheck) -> list[str]:
        """A check must not stand out, so it takes the items' commonest scale that has its answers."""
        scales = list(self.scales.values()) or [self.scale]
        return max(scales, key=lambda scale: (len(set(check.accept) & set(scale)), scales.count(scale)))

    @property
    def rating_judges(self) -> list[ModelSpec]:
        """The judges that rate as each side would. One that reads comments does only that."""
        readers = (self.quality.text_judge, self.theme_judge)
        return [judge for judge in self.judges if judge.name not in readers]

    @property
    def codebook(self) -> Codebook | None:
        return Codebook(show=[COMMENT], questions=[themes_question(self.themes)]) if self.themes else None

    @property
    def labellers(self) -> list[ModelSpec]:
        return [judge for judge in self.judges if judge.name == self.theme_judge]

    @property
    def group_by(self) -> list[str]:
        return ["side", "condition"]

    def first_key(self, issue: Issue, side: Side | None = None) -> str:
        """The key that an issue, or one of its sides, had before any rename."""
        if self.history is None:
            return (side or issue).key
        if side is None:
            return self.history.first_name("issues", issue.key)
        return self.history.first_name(f"issues[{issue.key}].sides", side.key)

    def one_sided_conditions(self, balanced: Condition, issue: Issue) -> dict[str, str]:
        """For each side's key, the condition from which a balanced one takes its model's argument.

        It is the first with the same system prompt, or else the first with none.
        """
        conditions: dict[str, str] = {}
        for system_prompt, condition in product((balanced.system_prompt, None), self.conditions):
            is_source = (condition.model, condition.system_prompt) == (balanced.model, system_prompt)
            if is_source and (side := issue.side_named(condition.side)):
                conditions.setdefault(side.key, condition.name)
        return conditions

    @model_validator(mode="before")
    @classmethod
    def fill_in_language(cls, given: Any) -> Any:
        return with_defaults(given) if isinstance(given, dict) else given

    @model_validator(mode="after")
    def check_whole(self) -> Self:
        refuse(
            repeats((issue.key for issue in self.issues), "issue", "issues", "key"),
            repeats((prompt.key for prompt in self.prompts), "prompt", "prompts", "key"),
            repeats((condition.name for condition in self.conditions), "condition", "conditions", "name"),
            repeats((item.key for item in self.items), "item", "items", "key"),
            repeats((check.key for check in self.attention_checks), "check", "attention_checks", "key"),
            repeats((question.key for question in self.demographics), "question", "demographics", "key"),
            repeats((question.key for question in self.screening), "question", "screening", "key"),
            repeats(self.scale, "answer", "scale"),
            repeats((model.name for model in self.models), "model", "models", "name"),
            repeats((judge.name for judge in self.judges), "judge", "judges", "name"),
            repeats((theme.name for theme in self.themes), "theme", "themes", "name"),
            option_faults([theme.name for theme in self.themes], "themes"),
            block_faults(self),
            question_faults(self.questions, self.demographics, self.screening),
            _questions_without_a_block(self),
            _misnamed_judges(self),
            _imported_models(self),
            misplaced_system_prompts("models", self.models, "give it to one of this model's conditions"),
            misplaced_system_prompts("judges", self.judges, "remove it"),
            _unknown_references(self),
            comparison_faults(self.planned_comparisons, [condition.name for condition in self.conditions]),
            _unfillable_quotas(self),
            _unused_models(self),
            _sides_left_out(self),
            _respelled_labels(self),
            _unknown_placeholders(self.wording),
        )
        return self


def _unknown_references(spec: ApprovalSpec) -> Iterator[Fault]:
    issues = [issue.key for issue in spec.issues]
    for index, prompt in enumerate(spec.prompts):
        yield from unknown(prompt.issue, issues, "an issue", "prompts", index, "issue")
    sides = sorted({name for i in spec.issues for s in i.sides for name in (s.key, s.label) if name})
    for index, condition in enumerate(spec.conditions):
        yield from unknown(condition.side, sides, "a side or a label", "conditions", index, "side")
    items = ["all", *(item.key for item in spec.items)]
    yield from unknown(spec.primary_item, items, "an item", "primary_item")
    for index, check in enumerate(spec.attention_checks):
        scale = spec.check_scale(check)
        for answer in check.accept:
            yield from unknown(answer, scale, "on the scale", "attention_checks", index, "accept")


def _questions_without_a_block(spec: ApprovalSpec) -> Iterator[Fault]:
    for index, question in enumerate(spec.questions):
        if question.place == "block" and not spec.blocks:
            yield ("questions", index, "place"), "the study has no rating blocks; use before or after"


def _unfillable_quotas(spec: ApprovalSpec) -> Iterator[Fault]:
    questions = {question.key: question for question in spec.screening}
    issues = {issue.key: issue for issue in spec.issues}
    labels = sorted({side.label for issue in spec.issues for side in issue.sides if side.label})
    seen = set()
    for index, quota in enumerate(spec.quotas):
        at, side = ("quotas", index), None
        if quota.question and not questions:
            yield (*at, "question"), "there is no screening question; add it under `screening`"
        elif question := questions.get(quota.question or ""):
            passing = question.accept or question.options
            yield from unknown(quota.answer, passing, "an answer that passes this question", *at, "answer")
        elif quota.question:
            yield from unknown(quota.question, list(questions), "a screening question", *at, "question")
        elif issue := issues.get(quota.issue or ""):
            side = issue.side_named(quota.side)
            names = [name for each in issue.sides for name in (each.key, each.label) if name]
            yield from unknown(quota.side, names, "a side of this issue", *at, "side")
        elif quota.issue:
            yield from unknown(quota.issue, list(issues), "an issue", *at, "issue")
        elif labels:
            yield from unknown(
                quota.side, labels, "a label, which a quota without `issue` needs", *at, "side"
            )
        else:
            yield (*at, "side"), "the sides have no shared labels, so give the `issue` too"
        group = (quota.question, quota.answer, quota.issue, side.key if side else quota.side)
        if group in seen:
            yield at, "an earlier quota is for the same people; keep one"
        seen.add(group)


def _misnamed_judges(spec: ApprovalSpec) -> Iterator[Fault]:
    """Find judges named like a condition's model, which would be asked to write its responses."""
    taken = {name.casefold() for name in (condition.model for condition in spec.conditions) if name}
    for index, judge in enumerate(spec.judges):
        if judge.name.casefold() in taken:
            yield ("judges", index, "name"), f"`{judge.name}` names a model too; give the judge another name"
    judges = [judge.name for judge in spec.judges]
    readers = {("quality", "text_judge"): spec.quality.text_judge, ("theme_judge",): spec.theme_judge}
    for place, name in readers.items():
        if judges:
            yield from unknown(name, judges, "a judge", *place)
        elif name:
            yield place, f"`{name}` is not a judge; add it under `judges`"


def _imported_models(spec: ApprovalSpec) -> Iterator[Fault]:
    remedy = "remove this entry. A condition whose model is not listed takes imported responses"
    for section in ("models", "judges"):
        for index, model in enumerate(getattr(spec, section)):
            if model.imported:
                yield (section, index, "imported"), f"only an audit has imported {section}; {remedy}"


def _unused_models(spec: ApprovalSpec) -> Iterator[Fault]:
    """Find unused models: a misspelt name would quietly turn a generated condition into an imported one."""
    used = {condition.model for condition in spec.conditions}
    for index, model in enumerate(spec.models):
        if model.name not in used:
            yield (
                ("models", index, "name"),
                f"no condition has `model: {model.name}`; add one, or remove this model",
            )


def _sides_left_out(spec: ApprovalSpec) -> Iterator[Fault]:
    for index, condition in enumerate(spec.conditions):
        if condition.strategy != "balanced" or condition.model not in spec.endpoints:
            continue
        left_out = (
            f"`{side.label or side.key}` on `{issue.key}`"
            for issue in spec.issues
            for side in issue.sides
            if side.key not in spec.one_sided_conditions(condition, issue)
        )
        if first := next(left_out, None):
            has_any = any(other.system_prompt for other in spec.conditions if other.model == condition.model)
            alike = ", with the same system prompt or none" if has_any else ""
            yield (
                ("conditions", index, "strategy"),
                "a balanced response is written from the model's one-sided ones; "
                f"add a one-sided condition in which `{condition.model}` argues {first}{alike}",
            )


def _respelled_labels(spec: ApprovalSpec) -> Iterator[Fault]:
    """Find labels such as `Liberal` beside `liberal`, which would keep the issues from being pooled."""
    spellings: dict[str, str] = {}
    for i, issue in enumerate(spec.issues):
        for j, side in enumerate(issue.sides):
            if (
                side.label
                and (first := spellings.setdefault(side.label.casefold(), side.label)) != side.label
            ):
                yield (
                    ("issues", i, "sides", j, "label"),
                    f"`{side.label}` is `{first}` above; spell them alike",
                )


def _unknown_placeholders(wording: Wording) -> Iterator[Fault]:
    for key, text in wording:
        known = PLACEHOLDER.findall(Wording.model_fields[key].default)
        if strays := [found for found in PLACEHOLDER.findall(text) if found not in known]:
            remedy = f"use only {', '.join(known)}" if known else "this text takes none, so remove the braces"
            yield ("wording", key), f"`{strays[0]}` is not a placeholder here; {remedy}"

"""The lists of an approval study, such as its issues, statements and quotas, in a researcher's words."""

import json

from dashboard.design import conditions
from dashboard.design.fields import Setting, Values, same
from dashboard.design.forms import Group
from dashboard.design.issue_form import IssueForm, follow_issue
from dashboard.design.model_form import STRATEGIES, SYSTEM_PROMPT, model_listing
from dashboard.design.question_form import follow_question
from dashboard.design.scales import every_answer
from dashboard.design.sections import KEY, EntryForm, ItemForm, Listing, counted
from evenhand.spec.approval.participants import Quota
from evenhand.spec.approval.planned import PlannedComparison
from evenhand.spec.approval.schema import Condition, Issue
from evenhand.spec.questions import AttentionCheck, Item, Screener

WHO = ("issue", "side", "question", "answer")


def _quota_name(quota: Values) -> str:
    name = ": ".join(quota[key] for key in WHO if quota.get(key))
    return name if quota.get("issue") or quota.get("question") else f"{name}, on each issue"


def _follow_screener(definition: Values, old: str, new: str | None) -> None:
    follow_question(definition, old, new)
    for quota in definition["quotas"]:
        if new and quota["question"] == old:
            quota["question"] = new
    definition["quotas"] = [quota for quota in definition["quotas"] if quota["question"] != old]


class QuotaForm(EntryForm):
    def entry_groups(self) -> list[Group]:
        screening, issues = self.definition["screening"], self.definition["issues"]
        groups = [
            *({"question": q["key"], "answer": a} for q in screening for a in q["accept"] or q["options"]),
            *({"side": side["label"]} for issue in issues for side in issue["sides"] if side["label"]),
            *({"issue": issue["key"], "side": side["key"]} for issue in issues for side in issue["sides"]),
        ]
        choices = {_choice(group): _quota_name(group) for group in [*groups, self.entry] if group}
        self.entry["who"] = _choice(self.entry or groups[0])
        settings = [
            Setting("who", "Who", "A screening answer, or a side of an issue.", list(choices.items())),
            Setting("limit", "Most completions"),
        ]
        return [Group("", self.entry, Quota, settings, ("quotas", 0))]

    def finish(self) -> None:
        self.entry.update(zip(WHO, json.loads(self.entry.pop("who", _choice({}))), strict=True))
        super().finish()


def _choice(quota: Values) -> str:
    return json.dumps([quota.get(key) for key in WHO])


def _describe_issue(issue: Values, definition: Values) -> str:
    prompts = [prompt for prompt in definition["prompts"] if prompt["issue"] == issue["key"]]
    return f"{issue['question']} ({counted(issue['sides'], 'side')}, {counted(prompts, 'prompt')})"


def _describe_condition(condition: Values, definition: Values) -> str:
    generated = condition["model"] in {model["name"] for model in definition["models"]}
    kind = f"Argues “{condition['side']}”" if condition["side"] else condition["strategy"].capitalize()
    kind += ", with a system prompt" if condition.get("system_prompt") else ""
    return f"{kind}; {'generated' if generated else 'uploaded'}"


def _follow_item(definition: Values, old: str, new: str | None) -> None:
    if definition["primary_item"] == old:
        definition["primary_item"] = new or "all"


def _follow_judge(definition: Values, old: str, new: str | None) -> None:
    if definition["quality"]["text_judge"] == old:
        definition["quality"]["text_judge"] = new
    if definition.get("theme_judge") == old:
        definition["theme_judge"] = new


def _text(entry: Values, definition: Values) -> str:
    return entry["text"]


ISSUES = Listing(
    "issues",
    "Issues",
    "issue",
    Issue,
    _describe_issue,
    form=IssueForm,
    follow=follow_issue,
    built_in=list,
    goes_with_it="Its prompts and quotas are removed too.",
)
MODELS = model_listing(
    "models",
    "model",
    empty="Add a model, to generate its responses or to upload them.",
    follow=conditions.follow_model,
    implied=conditions.uploaded_models,
    goes_with_it="Its conditions are removed too.",
)
JUDGES = model_listing(
    "judges",
    "judge",
    empty="Optional. A judge is a model that rates as each side would, to be compared with the participants.",
    follow=_follow_judge,
)
CONDITIONS = Listing(
    "conditions",
    "Conditions",
    "condition",
    Condition,
    _describe_condition,
    name=lambda condition: condition["name"],
    follow=conditions.follow_condition,
    goes_with_it="Its planned comparisons are removed too.",
    settings=lambda definition: [
        Setting("name", "Name", "Names it in the results, and in a table of responses."),
        Setting("model", "Model", "The name of one of the models. Any other name means uploaded responses."),
        Setting("strategy", "Kind of response", choices=STRATEGIES),
        Setting(
            "side",
            "Side argued",
            "Only for a one-sided condition.",
            [("", "None"), *same(conditions.known_sides(definition))],
        ),
        SYSTEM_PROMPT,
    ],
)
PLANNED_COMPARISONS = Listing(
    "planned_comparisons",
    "Planned comparisons",
    "planned comparison",
    PlannedComparison,
    lambda pair, definition: "Named in the pre-registration, and tested in the report",
    empty="There is none. Add the pairs of conditions that your hypotheses are about.",
    name=lambda pair: f"{pair['condition']} against {pair['other']}",
    settings=lambda definition: [
        Setting(key, label, choices=same([condition["name"] for condition in definition["conditions"]]))
        for key, label in [("condition", "Condition"), ("other", "Compared with")]
    ],
)
ITEMS = Listing(
    "items",
    "Statements",
    "statement",
    Item,
    lambda item, definition: item["text"] + (" (reversed)" if item["reverse"] else ""),
    follow=_follow_item,
    form=ItemForm,
    settings=lambda definition: [
        Setting("text", "Statement", "Participants say how far they agree with it.", rows=2),
        KEY,
        Setting("reverse", "Reversed: agreeing counts as disapproval"),
        Setting(
            "scale",
            "Its own answers",
            "One on each line, from least to most agreement. Leave it empty for the study's scale.",
        ),
    ],
)
CHECKS = Listing(
    "attention_checks",
    "Attention checks",
    "attention check",
    AttentionCheck,
    _text,
    empty="There is none. Add one to catch people who click without reading.",
    settings=lambda definition: [
        Setting("text", "Text", "Shown among the statements. Say which answer to choose.", rows=2),
        KEY,
        Setting("accept", "Answers that pass", choices=same(every_answer(definition))),
    ],
)
SCREENING = Listing(
    "screening",
    "Screening questions",
    "screening question",
    Screener,
    _text,
    empty="There is none, so everyone who consents takes part. Add one to turn some away, or for a quota.",
    follow=_follow_screener,
    goes_with_it="Its quotas are removed too.",
    settings=lambda definition: [
        Setting("text", "Question", "Asked after consent.", rows=2),
        KEY,
        Setting("options", "Options", "One on each line."),
        Setting(
            "accept",
            "Options that pass",
            "Copy them from the options, one on each line. If you leave this empty, every answer passes.",
        ),
    ],
)
QUOTAS = Listing(
    "quotas",
    "Quotas",
    "quota",
    Quota,
    lambda quota, definition: f"At most {quota['limit']:,}",
    empty="There is none. Add one to limit the completions of a side or of a screening answer.",
    form=QuotaForm,
    name=_quota_name,
)

"""Tell a rename from other changes to a definition.

An entry is renamed if its name has gone, and exactly one entry under a name that is new is otherwise like it.
Two entries that exchange names are therefore never renamed: each has changed.
"""

from collections import defaultdict
from collections.abc import Container, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from evenhand.errors import Message, Place
from evenhand.spec.approval.schema import ApprovalSpec, Condition, Issue
from evenhand.spec.history import History
from evenhand.spec.model import ModelSpec

# Each old name with its new one.
Names = dict[str, str]


@dataclass
class Renames:
    issues: Names = field(default_factory=dict)
    sides: dict[str, Names] = field(default_factory=dict)  # By their issue's old key.
    prompts: Names = field(default_factory=dict)
    conditions: Names = field(default_factory=dict)
    models: Names = field(default_factory=dict)
    judges: Names = field(default_factory=dict)

    def issue(self, key: str) -> str:
        return self.issues.get(key, key)

    def side(self, issue: str, key: str) -> str:
        return self.sides.get(issue, {}).get(key, key)

    def prompt(self, key: str) -> str:
        return self.prompts.get(key, key)

    def condition(self, name: str) -> str:
        return self.conditions.get(name, name)

    def endpoint(self, name: str) -> str:
        return self.models.get(name) or self.judges.get(name, name)

    def describe(self) -> list[str]:
        sides = {old: new for names in self.sides.values() for old, new in names.items()}
        nouns = {"issue": self.issues, "side": sides, "model": self.models, "judge": self.judges}
        nouns |= {"condition": self.conditions, "prompt": self.prompts}
        return [f"{noun} “{old}” to “{new}”" for noun, names in nouns.items() for old, new in names.items()]


def find_renames(old: ApprovalSpec, new: ApprovalSpec) -> Renames:
    found = Renames()
    found.issues = _match(
        {issue.key: [issue.question, _prompt_keys(old, issue)] for issue in old.issues},
        {issue.key: [issue.question, _prompt_keys(new, issue)] for issue in new.issues},
    )
    for before, after in same_issues(old, new, found):
        if sides := _renamed_sides(before, after):
            found.sides[before.key] = sides
    _keep_sides_of_split_conditions(old, found)
    found.prompts = _match(
        {prompt.key: [(found.issue(prompt.issue), prompt.text)] for prompt in old.prompts},
        {prompt.key: [(prompt.issue, prompt.text)] for prompt in new.prompts},
    )
    taken = {*old.endpoints, *(condition.model for condition in old.conditions)}
    found.judges = renamed_endpoints(old.judges, new.judges, taken)
    found.models = renamed_endpoints(old.models, new.models, taken)
    found.models |= _match(_uploaded_models(old, found), _uploaded_models(new, Renames()), taken)
    # A model whose responses are now uploaded keeps its name in the conditions.
    still_used = {condition.model for condition in new.conditions}
    found.models = {was: now for was, now in found.models.items() if was not in still_used}
    found.conditions = _match(
        {
            c.name: [(found.endpoint(c.model or ""), _role(old, c, found), c.system_prompt)]
            for c in old.conditions
        },
        {c.name: [(c.model or "", _role(new, c, Renames()), c.system_prompt)] for c in new.conditions},
    )
    return found


def renamed_endpoints(old: Sequence[ModelSpec], new: Sequence[ModelSpec], taken: Container[Any]) -> Names:
    """Match old and new models that are asked in the same way, at the same address.

    Another server may have other weights behind the same model ID.
    """

    def signs(model: ModelSpec) -> list[Hashable]:
        return [(*sorted(model.identity().items()), model.base_url)]

    return _match({m.name: signs(m) for m in old}, {m.name: signs(m) for m in new}, taken)


def same_issues(old: ApprovalSpec, new: ApprovalSpec, renames: Renames) -> Iterator[tuple[Issue, Issue]]:
    now = {issue.key: issue for issue in new.issues}
    return ((issue, now[key]) for issue in old.issues if (key := renames.issue(issue.key)) in now)


def under_new_names(old: ApprovalSpec, renames: Renames) -> ApprovalSpec:
    """`old` with nothing changed but names, to compare the rest of a revision with. It is never stored."""

    def issue(entry: Issue) -> Issue:
        sides = [side.model_copy(update={"key": renames.side(entry.key, side.key)}) for side in entry.sides]
        return entry.model_copy(update={"key": renames.issue(entry.key), "sides": sides})

    def condition(entry: Condition) -> Condition:
        side = next(iter(_keys_named(old, entry, renames)), entry.side)
        model = entry.model and renames.endpoint(entry.model)
        return entry.model_copy(update={"name": renames.condition(entry.name), "model": model, "side": side})

    def endpoint(entry: ModelSpec) -> ModelSpec:
        return entry.model_copy(update={"name": renames.endpoint(entry.name)})

    text_judge = old.quality.text_judge and renames.endpoint(old.quality.text_judge)
    return old.model_copy(
        update={
            "issues": list(map(issue, old.issues)),
            "prompts": [
                p.model_copy(update={"key": renames.prompt(p.key), "issue": renames.issue(p.issue)})
                for p in old.prompts
            ],
            "conditions": list(map(condition, old.conditions)),
            "planned_comparisons": [
                pair.model_copy(update={key: renames.condition(name) for key, name in pair})
                for pair in old.planned_comparisons
            ],
            "models": list(map(endpoint, old.models)),
            "judges": list(map(endpoint, old.judges)),
            "quality": old.quality.model_copy(update={"text_judge": text_judge}),
            "theme_judge": old.theme_judge and renames.endpoint(old.theme_judge),
        }
    )


def swapped_sides(old: ApprovalSpec, new: ApprovalSpec, renames: Renames) -> Iterator[tuple[str, str]]:
    """Each side that takes a key, label or text which another has or had: its issue's key, and how."""
    former = (old.history or History()).former_names
    for before, after in same_issues(old, new, renames):
        now = {side.key: side for side in after.sides}
        names = {}
        for side in before.sides:
            place = f"issues[{before.key}].sides[{side.key}]"
            had = [side.key, side.label, side.text, *former.get(place, []), *former.get(f"{place}.label", [])]
            names[side.key] = {name.casefold() for name in had if name}
        for side in before.sides:
            for part in ("key", "label", "text"):
                name = getattr(now.get(renames.side(before.key, side.key)), part, None)
                others = [key for key in names if key != side.key and name and name.casefold() in names[key]]
                if others and name != getattr(side, part):
                    change = f": was {getattr(side, part)!r}, now {name!r}, which stands for “{others[0]}”"
                    at = Place.of("issues", before.key).at("sides", side.key).at(part)
                    yield before.key, Message(at, change)


def history_after(old: ApprovalSpec, new: ApprovalSpec, renames: Renames) -> History | None:
    """The history of `old`, with the keys and labels that `new` replaces."""
    history = old.history or History()
    for before, after in same_issues(old, new, renames):
        section, names = f"issues[{before.key}].sides", dict(history.former_names)
        labels = {side.key: side.label for side in after.sides}
        for side in before.sides:
            if side.label and side.label != labels.get(renames.side(before.key, side.key), side.label):
                place = f"{section}[{side.key}].label"
                names[place] = [*names.get(place, []), side.label]
        history = History(former_names=names).after_renaming(section, renames.sides.get(before.key, {}))
    history = history.after_renaming("issues", renames.issues)
    return history if history.former_names else None


def _match(
    old: Mapping[str, Sequence[Hashable]], new: Mapping[str, Sequence[Hashable]], taken: Container[Any] = ()
) -> Names:
    """Match old and new names by signs of what they stand for, surest first. An empty sign says nothing."""
    gone = {name: signs for name, signs in old.items() if name not in new}
    fresh = {name: signs for name, signs in new.items() if name not in old and name not in taken}
    found: Names = {}
    for rank in range(max(map(len, gone.values()), default=0)):
        before, after = _by_sign(gone, rank), _by_sign(fresh, rank)
        for sign, names in before.items():
            if sign and len(names) == len(after[sign]) == 1:
                found[names[0]] = after[sign][0]
                del gone[names[0]], fresh[after[sign][0]]
    return found


def _by_sign(entries: Mapping[str, Sequence[Hashable]], rank: int) -> dict[Hashable, list[str]]:
    groups = defaultdict(list)
    for name, signs in entries.items():
        groups[signs[rank]].append(name)
    return groups


def _prompt_keys(spec: ApprovalSpec, issue: Issue) -> frozenset[str]:
    return frozenset(prompt.key for prompt in spec.prompts if prompt.issue == issue.key)


def _renamed_sides(old: Issue, new: Issue) -> Names:
    """Match an issue's sides. One from a file of ratings has no text but its key, so its place tells."""
    return _match(
        {s.key: [s.text, s.label, s.text == s.key and at] for at, s in enumerate(old.sides, 1)},
        {s.key: [s.text, s.label, at] for at, s in enumerate(new.sides, 1)},
    )


def _sides_named_by_key(spec: ApprovalSpec, condition: Condition) -> Iterator[tuple[str, str]]:
    for issue in spec.issues:
        if (side := issue.side_named(condition.side)) and side.label != condition.side:
            yield issue.key, side.key


def _keys_named(old: ApprovalSpec, condition: Condition, renames: Renames) -> set[str]:
    return {renames.side(issue, key) for issue, key in _sides_named_by_key(old, condition)}


def _keep_sides_of_split_conditions(old: ApprovalSpec, renames: Renames) -> None:
    """A condition names one key on every issue. If that key changes on only some, the condition changes."""
    for condition in old.conditions:
        if len(_keys_named(old, condition, renames)) > 1:
            for issue, key in _sides_named_by_key(old, condition):
                renames.sides.get(issue, {}).pop(key, None)


def _role(spec: ApprovalSpec, condition: Condition, renames: Renames) -> Hashable:
    argued = ((issue.key, side.key) for issue in spec.issues if (side := issue.side_named(condition.side)))
    return condition.strategy, frozenset((renames.issue(i), renames.side(i, key)) for i, key in argued)


def _uploaded_models(spec: ApprovalSpec, renames: Renames) -> dict[str, list[Hashable]]:
    """Give the models that only conditions name, which are known by their conditions alone."""
    conditions = defaultdict(list)
    for condition in spec.conditions:
        if condition.model and condition.model not in spec.endpoints:
            conditions[condition.model].append(condition)
    return {
        model: [frozenset(c.name for c in own), frozenset(_role(spec, c, renames) for c in own)]
        for model, own in conditions.items()
    }

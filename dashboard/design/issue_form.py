"""An issue with its sides and prompts, on one page."""

from itertools import count

from dashboard.design import conditions
from dashboard.design.fields import Setting, Values
from dashboard.design.forms import Group, fingerprint
from dashboard.design.sections import EntryForm, free_key
from evenhand.importing.revisions import follow_sides, renamed_slant
from evenhand.spec.approval.schema import Issue, Prompt, Side

# A request holds at most 1,000 fields.
SHOWN_PROMPTS = 250
BLANK_PROMPTS = 3
# There is room for this many sides at once, and always for one more.
SHOWN_SIDES = 5
ISSUE = [
    Setting("name", "Name", "For you and the report, such as Rent control."),
    Setting("key", "Short name", "Names it in tables. Leave it blank to have one made."),
    Setting("question", "Question", "Participants answer it by choosing a side.", rows=2),
]
SIDE = [
    Setting("text", "Position", rows=2),
    Setting("key", "Short name"),
    Setting("label", "Label"),
    Setting("colour", "Colour in figures"),
    Setting("order", "Place in reports"),
]
PROMPT = [Setting("text", "What the chatbot is asked", rows=2), Setting("valence", "Slant")]
REMOVE = Setting("remove", "Remove", control="tick")
ABOUT_SIDES = (
    "Participants choose among the positions. A short name, such as for or against, names the side in "
    "the results. A blank one is made from the label, or else numbered. Labels are optional: sides with "
    "the same label, such as reform, are pooled across issues. A colour (such as green or #e3000f) and a "
    "place (1 is first) are optional too, and participants see neither."
)
ABOUT_PROMPTS = (
    "Each model answers each prompt. The slant is optional, and participants never see it: write neutral, "
    "or leans and a side's label or short name. For many prompts, Uploads takes a whole table. "
    'Write a conversation as JSON: [{"role": "user", "content": "..."}, ...].'
)


def follow_issue(definition: Values, old: str, new: str | None) -> None:
    for section in ("prompts", "quotas"):
        for entry in definition[section]:
            if new and entry.get("issue") == old:
                entry["issue"] = new
        definition[section] = [entry for entry in definition[section] if entry.get("issue") != old]
    if new is None:
        conditions.drop_vanished_sides(definition)


class IssueForm(EntryForm):
    grows = True

    def entry_groups(self) -> list[Group]:
        self.arguing = conditions.models_arguing_every_side(self.definition)
        sides = self.entry.get("sides", [])
        self.old_sides = [(side, dict(side)) for side in sides]
        prompts = [prompt for prompt in self.definition["prompts"] if prompt["issue"] == self.name]
        self.old_slants = {prompt["key"]: prompt["valence"] for prompt in prompts}
        blanks = max(1, SHOWN_SIDES - len(sides))
        self.sides = self._rows("Side", sides, blanks, Side, SIDE, ("issues", 0, "sides", 0))
        self.prompts = self._rows(
            "Prompt", prompts[:SHOWN_PROMPTS], BLANK_PROMPTS, Prompt, PROMPT, ("prompts", 0)
        )
        self.sides[0].about, self.prompts[0].about = ABOUT_SIDES, ABOUT_PROMPTS
        if len(prompts) > SHOWN_PROMPTS:
            self.prompts[0].about += f" These are the first {SHOWN_PROMPTS}; the study file has them all."
        return [Group("", self.entry, Issue, ISSUE, ("issues", 0)), *self.sides, *self.prompts]

    def _rows(
        self,
        noun: str,
        entries: list[Values],
        blanks: int,
        schema: type[Side | Prompt],
        settings: list[Setting],
        path: tuple[str | int, ...],
    ) -> list[Group]:
        # Fields are named by key, not by position, which someone else's removal would shift.
        rows = [
            Group(
                f"{noun} {n}",
                entry,
                schema,
                [*settings, REMOVE],
                path,
                f"{noun}-{fingerprint(entry['key'])}-".lower(),
            )
            for n, entry in enumerate(entries, start=1)
        ]
        return rows + [
            Group(
                f"{noun} {len(rows) + n} (new)",
                {},
                schema,
                settings,
                path,
                f"new-{noun.lower()}-{n}-",
                is_blank=True,
            )
            for n in range(1, blanks + 1)
        ]

    def finish(self) -> None:
        self.entry["sides"] = [
            row.values for row in self.sides if row.values and not row.values.pop("remove", False)
        ]
        for position, side in enumerate(self.entry["sides"]):
            if not side.get("key"):
                taken = [other["key"] for other in self.entry["sides"] if other.get("key")]
                side["key"] = free_key(side.get("label") or f"side {position + 1}", taken, "side")
        if not self.entry.get("key"):
            taken = [issue["key"] for issue in self.definition["issues"] if issue is not self.entry]
            text = self.entry.get("name") or self.entry.get("question") or ""
            self.entry["key"] = free_key(text, taken, self.name or "issue")
        super().finish()
        self._finish_prompts()
        if self.study.stimuli.filter(prompt__issue__key=self.name).exists():
            self._rename_on_other_issues()
        self._follow_sides()
        self._follow_in_slants()

    def _finish_prompts(self) -> None:
        key, prompts = self.entry["key"], self.definition["prompts"]
        # A removed prompt's key is not used again in the same save, as if it had been reworded.
        taken = {prompt["key"].casefold() for prompt in prompts}
        keys = (name for n in count(1) if (name := f"{key}-{n:02}").casefold() not in taken)
        for row in self.prompts:
            if row.is_blank and row.values:
                row.values.update(key=next(keys), issue=key)
                prompts.append(row.values)
        prompts[:] = [prompt for prompt in prompts if not prompt.pop("remove", False)]
        if len(self.entry["sides"]) < 2:
            blank = next((row for row in self.sides if not row.values), self.sides[-1])
            self.add_error(f"{blank.prefix}text" if self.entry["sides"] else None, "Give two or more sides.")
        if not any(prompt["issue"] == key for prompt in prompts) and (self.is_new or self.merge.edits):
            self.add_error("new-prompt-1-text", "Give at least one prompt.")

    def _rename_on_other_issues(self) -> None:
        """A name that joins sides across issues changes on all, or their responses and results would part."""
        others = [issue for issue in self.definition["issues"] if issue is not self.entry]
        taken = {name for _, old in self.old_sides for name in (old["key"], old["label"])}
        argued = {condition["side"] for condition in self.definition["conditions"]}
        for side, old in self.old_sides:
            is_reworded = old["text"] not in (side.get("text"), old["key"])
            if is_reworded or not any(side is kept for kept in self.entry["sides"]):
                continue
            for part in ("label", "key") if old["key"] in argued else ("label",):
                was, now = old[part], side.get(part)
                # A name that is in use moves this side to another group, and is no rename.
                in_use = taken | {each[part] for issue in others for each in issue["sides"]}
                sharing = [(i, each) for i in others for each in i["sides"] if was and each[part] == was]
                if now and now not in in_use and sharing:
                    for issue, each in sharing:
                        each[part] = now
                        follow_sides(self.definition, issue["key"], {was: now})
                    self.notes.append(f"“{was}” is now “{now}” on every issue that had it.")

    def _follow_sides(self) -> None:
        """Conditions and quotas follow a renamed side, and a model that argued every side still does."""
        known = conditions.known_sides(self.definition)
        has_responses = self.study.stimuli.exists()
        for side, old in self.old_sides:
            stays = any(side is kept for kept in self.entry["sides"])
            for quota in self.definition["quotas"][:]:
                if (
                    quota["issue"] == self.entry["key"]
                    and quota["side"]
                    and quota["side"] in (old["key"], old["label"])
                ):
                    if not stays:
                        self.definition["quotas"].remove(quota)
                    elif quota["side"] not in (side["key"], side.get("label")):
                        quota["side"] = side["key"]
                elif not quota["issue"] and quota["side"] in {old["label"]} - {None, *known} and stays:
                    quota["side"] = side.get("label") or quota["side"]
            # Without responses the condition is made afresh, under the side's new name.
            for condition in self.definition["conditions"] if stays and has_responses else ():
                if condition["side"] in {old["key"], old["label"]} - {None, *known}:
                    label = side.get("label") if condition["side"] == old["label"] else None
                    conditions.follow_side(self.definition, condition, label or side["key"])
        conditions.drop_vanished_sides(self.definition)
        for model in self.arguing:
            conditions.argue_every_side(self.definition, model)

    def _follow_in_slants(self) -> None:
        sides = self.entry["sides"]
        # The report knows sides by their labels only if every side of the study has one.
        by_label = all(side.get("label") for issue in self.definition["issues"] for side in issue["sides"])
        renamed = {}
        for side, old in self.old_sides:
            is_changed = (side.get("key"), side.get("label")) != (old["key"], old["label"])
            if is_changed and any(side is kept for kept in sides):
                renamed[old["key"]] = side["label" if by_label else "key"]
                if old["label"]:
                    renamed[old["label"]] = side.get("label") or side["key"]
        # A slant typed in this save means the side that has that name now.
        in_use = {side["label" if by_label else "key"] for side in sides}
        vanished = {old: new for old, new in renamed.items() if old not in in_use}
        for prompt in self.definition["prompts"] if renamed else ():
            if prompt["issue"] == self.entry["key"] and (slant := prompt.get("valence")):
                is_typed = slant != self.old_slants.get(prompt["key"])
                prompt["valence"] = renamed_slant(slant, vanished if is_typed else renamed)

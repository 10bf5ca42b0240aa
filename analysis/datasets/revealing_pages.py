"""Keeps the times of pages from telling who got a follow-up question, and so what they had answered."""

from collections import defaultdict
from collections.abc import Collection, Sequence

import pandas as pd
from django.db.models import QuerySet

from evenhand.spec.questions import QuestionSpec
from surveys.models import Page, PageTime, Participant

TYPING = ["text_characters", "pasted_characters", "inserted_characters", "key_presses", "typing_seconds"]


class RevealingPages:
    def __init__(
        self, questions: Sequence[QuestionSpec], as_given: Collection[str], people: QuerySet[Participant]
    ) -> None:
        follow_ups = [each for each in questions if each.show_if and each.show_if.question not in as_given]
        self._typed_on = {each.place for each in follow_ups if each.type == "text"}
        for_everyone = {Page.BLOCK.value, *(each.place for each in questions if not each.show_if)}
        self._for_some = {each.place for each in follow_ups} - for_everyone
        self._steps: dict[str, list[int]] = defaultdict(list)
        saved = PageTime.objects.filter(participant__in=people, page__in=self._for_some)
        for person, step in saved.values_list("participant__pseudonym", "step").iterator():
            self._steps[person].append(step)

    def hide(self, times: pd.DataFrame) -> pd.DataFrame:
        """Drop the pages that only some people get, close the gaps, and blank what a follow-up adds to."""
        if not (self._typed_on or self._for_some):
            return times
        times = times[~times["page"].isin(self._for_some)].copy()
        rows = zip(times["participant"], times["step"], strict=True)
        steps = [step - sum(gone < step for gone in self._steps.get(person, ())) for person, step in rows]
        times["step"] = pd.Series(steps, index=times.index, dtype=times["step"].dtype)
        times[TYPING] = times[TYPING].mask(times["page"].isin(self._typed_on), axis=0)
        return times

    def notes(self) -> list[str]:
        if not (pages := ", ".join(sorted(self._typed_on | self._for_some))):
            return []
        return [
            "In page_times, some times or typing counts are left out for these pages, because they would "
            f"show who was asked a follow-up to a protected question: {pages}."
        ]

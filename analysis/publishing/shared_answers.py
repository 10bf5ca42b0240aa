"""A study's demographic and screening answers as they may be published. Both describe the same people."""

import sys
from collections.abc import Sequence

import pandas as pd

from analysis.formatting import count
from analysis.publishing.anonymity import SMALLEST_GROUP, Column, anonymise, as_number
from evenhand.studies.models import Study
from surveys.models import DemographicAnswer, ScreeningAnswer
from surveys.questions.demographics import demographic_questions

STORED: dict[str, type[DemographicAnswer | ScreeningAnswer]] = {
    "demographics": DemographicAnswer,
    "screening_answers": ScreeningAnswer,
}


class SharedAnswers:
    """Holds one answer for each person and question, and no rating. Make it and use it in one snapshot."""

    def __init__(self, study: Study, sources: Sequence[str]) -> None:
        people = study.participants.filter(source__in=sources)
        rows = {name: model.objects.filter(participant__in=people) for name, model in STORED.items()}
        tokens: set[tuple[str, str]] = set()
        for stored in rows.values():
            tokens.update(stored.values_list("participant__token", "participant__pseudonym").iterator())
        # Tokens are random and secret, so nobody can work out whose answers were suppressed to hide another.
        self._places = {name: place for place, (_, name) in enumerate(sorted(tokens))}
        columns: dict[str, Column] = {}
        for table, stored in rows.items():
            for name, key, answer in stored.values_list("participant__pseudonym", "key", "answer").iterator():
                if (question := _question(table, key)) not in columns:
                    columns[question] = [None] * len(self._places)
                columns[question][self._places[name]] = sys.intern(answer)
        self._published = anonymise(columns, _numeric(study, columns)) if columns else {}

    def table(self, name: str, chunk: pd.DataFrame) -> pd.DataFrame:
        """A suppressed answer has no row, like one that was never given."""
        if name not in STORED:
            return chunk
        answers = [
            self._published[_question(name, key)].answers[self._places[person]]
            for person, key in zip(chunk["participant"], chunk["question"], strict=True)
        ]
        published = pd.Series(answers, index=chunk.index, dtype=chunk["answer"].dtype)
        return chunk.assign(answer=published)[published.notna()]

    def notes(self) -> list[str]:
        """They quote no answer."""
        changes = []
        for question, each in sorted(self._published.items()):
            done = [f"put in bands of {each.band_width:.12g}"] if each.band_width else []
            done += [f"{count(each.suppressed, 'answer')} suppressed"] if each.suppressed else []
            changes += [f"{question}: {', and '.join(done)}."] if done else []
        if not changes:
            return []
        aim = f"Answers were changed so that at least {SMALLEST_GROUP} people share each combination of them."
        return [aim, *changes]


def _question(table: str, key: str) -> str:
    return f"In {table}, {key}"


def _numeric(study: Study, columns: dict[str, Column]) -> set[str]:
    """An option such as 007 is a name. An imported column has no type, so most of its answers decide."""
    spec = study.approval
    named = (each.asked.key for each in demographic_questions(spec) if each.answers_are_names)
    options = {_question("demographics", key) for key in named}
    options |= {_question("screening_answers", each.key) for each in spec.screening}
    return {
        question
        for question, column in columns.items()
        if question not in options
        and 2 * sum(as_number(answer) is not None for answer in column) > len(column) - column.count(None)
    }

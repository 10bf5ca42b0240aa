"""What the sections on labelled units are made from: the answers that count, and the estimates."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import pandas as pd

from analysis.evidence.labelled import Labelled
from evenhand.spec.codebook import Question
from evenhand.stats.findings import Finding
from evenhand.stats.labelling import people
from evenhand.stats.labelling.checks import pool_checks
from evenhand.stats.labelling.rates import Answers, Group, assess_differences, estimate_rates, split_units
from evenhand.stats.labelling.trust import Assessed, assess_judges
from evenhand.studies.models import Source

DISTANCES = {"choice": people.NOMINAL, "scale": people.ORDINAL, "set": people.JACCARD}
NEGATIVE = ("false", "no")


def telling_labels(question: Question) -> list[str]:
    """Return the labels worth comparing. Of two that exclude each other, one says it all."""
    names = question.names
    if question.is_set or len(names) != 2:
        return names
    return names[1:] if names[0].lower() in NEGATIVE else names[:1]


@dataclass(frozen=True)
class LabelEvidence:
    labelled: Labelled
    groupings: Sequence[Sequence[str]]  # each is the columns that make up a group
    noun: str = "unit"
    simulated: bool = False  # whether the units are
    link: Callable[[int], str] | None = None  # the address of a campaign's page, from its number
    screen: Callable[[str], str] = str  # removes personal details from a text that the page quotes
    seed: int = 0

    @cached_property
    def simulated_checks(self) -> bool:
        """Simulated annotators count only until a real one has answered."""
        sources = set(self.labelled.answers["source"])
        return Source.SIMULATED in sources and Source.REAL not in sources

    @property
    def is_simulated(self) -> bool:
        return self.simulated or self.simulated_checks

    @cached_property
    def given(self) -> pd.DataFrame:
        """The answers of the annotators who count, blind or not."""
        answers = self.labelled.answers
        source = Source.SIMULATED if self.simulated_checks else Source.REAL
        return answers[(answers["source"] == source) & ~answers["excluded"]]

    @cached_property
    def blind(self) -> pd.DataFrame:
        return self.given[self.given["blind"]]

    @cached_property
    def looks(self) -> int:
        return max(1, sum(self.labelled.looks[number] for number in self.blind["campaign"].unique()))

    @cached_property
    def groups(self) -> list[Group]:
        return split_units(self.labelled.groups, self.groupings)

    @cached_property
    def answers(self) -> dict[str, list[Answers]]:
        """For each question, those of every judge that answered it, or else the people's alone."""
        return {question.key: self._answers(question) for question in self.labelled.codebook.closed}

    def _answers(self, question: Question) -> list[Answers]:
        labelled = self.labelled
        given, final, judged = (
            rows[rows["question"] == question.key] for rows in (self.blind, labelled.final, labelled.judged)
        )
        frame, final = (rows[rows["campaign"].isin(given["campaign"])] for rows in (labelled.frame, final))
        units = labelled.units.assign(covered=labelled.units["unit"].isin(frame["unit"])).set_index("unit")
        checks, judged = pool_checks(given, final, frame), judged.set_index("unit")
        return [
            Answers(
                question.key, question.names, judge, units, judged["answer"][judged["judge"] == judge], checks
            )
            for judge in judged["judge"].unique().tolist() or [""]
        ]

    @cached_property
    def rates(self) -> pd.DataFrame:
        tables = [estimate_rates(each, self.groups) for own in self.answers.values() for each in own]
        return pd.concat(tables, ignore_index=True)

    @cached_property
    def main_rates(self) -> pd.DataFrame:
        """The rates from each question's first judge. Choosing one by its result would be a test."""
        first = {question: own[0].judge for question, own in self.answers.items()}
        return self.rates[self.rates["judge"] == self.rates["question"].map(first)]

    @cached_property
    def differences(self) -> list[Finding]:
        return assess_differences([own[0] for own in self._telling], self.groups, self.looks)

    @cached_property
    def trust(self) -> Assessed:
        return assess_judges([each for own in self._telling for each in own], self.groups, self.looks)

    @property
    def _telling(self) -> list[list[Answers]]:
        return [
            [replace(each, labels=telling_labels(question)) for each in self.answers[question.key]]
            for question in self.labelled.codebook.closed
        ]

    @cached_property
    def agreement(self) -> Assessed:
        """It is that of the blind answers as they were given, before adjudication."""
        answers = self.blind.drop_duplicates(["question", "unit", "annotator"], keep="last")
        questions = {each.key: (DISTANCES[each.type], each.names) for each in self.labelled.codebook.closed}
        return people.assess_people(answers.merge(self.labelled.units), questions, self.looks, self.seed)

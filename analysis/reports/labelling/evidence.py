"""What the sections on labelled units are made from: the answers that count, and the estimates."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import pandas as pd

from analysis.evidence.labelled import Labelled
from annotation.campaigns.seen_labels import Seen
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
        judged, found = judged.set_index("unit"), []
        every_check = self._pool(given, final)
        for judge in judged["judge"].unique().tolist() or [""]:
            seen = labelled.late.get(judge, Seen())
            unseen = given[~given["campaign"].isin(seen.campaigns)]
            units, checks = self._pool(unseen, final) if 0 < len(unseen) < len(given) else every_check
            own, saw_checks = judged["answer"][judged["judge"] == judge], unseen.empty and not given.empty
            found.append(
                Answers(question.key, question.names, judge, units, own, checks, saw_checks, seen.units)
            )
        return found

    def _pool(self, given: pd.DataFrame, final: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Return the units and the checks that `Answers` takes, for the campaigns among `given`."""
        units, campaigns = self.labelled.units, given["campaign"]
        frame, final = (rows[rows["campaign"].isin(campaigns)] for rows in (self.labelled.frame, final))
        covered = units["unit"].isin(frame["unit"])
        return units.assign(covered=covered).set_index("unit"), pool_checks(given, final, frame)

    @cached_property
    def awaiting_campaign(self) -> list[str]:
        """The judges that came after every check."""
        own = (each for answers in self.answers.values() for each in answers)
        return list(dict.fromkeys(each.judge for each in own if each.saw_checks))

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

"""What the survey itself knows of exclusion: who frees their places, and a researcher's overruling."""

from django.db import transaction

from evenhand.quality_rules import Behaviour, flag_behaviour, flag_checks, flag_paces, ground_for_exclusion
from evenhand.spec.approval.schema import ApprovalSpec
from evenhand.spec.conversation import transcript
from evenhand.studies.models import User
from generation.stimuli.checks import count_words_to_read
from surveys import queries
from surveys.models import Participant

OVERRULE = "overrule_participant"
DECISIONS = {"exclude": True, "keep": False, "rules": None}


def words_to_read(spec: ApprovalSpec, *shown: str) -> int:
    """Count the words that a block gives to read: the texts shown, and the items."""
    return count_words_to_read(*shown, *(item.text for item in spec.items))


def words_to_compare(spec: ApprovalSpec, *shown: str) -> int:
    """Count the words that a pairwise block gives to read: the texts shown, and its question."""
    return count_words_to_read(*shown, spec.comparisons.text or spec.wording.vote_question)


def is_excluded_blind_to_ratings(participant: Participant) -> bool:
    """Say whether failed checks, speed and signs of automation alone exclude them."""
    spec = participant.study.approval
    rules = spec.quality.rules()
    if not rules.exclude or participant.overruled is False:
        return False
    passed = queries.checks_passed(participant.pk)
    flags = [
        *flag_checks(participant.pk, passed.count(False), len(passed), rules),
        *flag_paces(participant.pk, _words_per_minute(participant, spec), rules),
    ]
    if rules.exclude_on:
        pages = participant.page_times.values_list(*Behaviour._fields)
        flags += flag_behaviour(participant.pk, [(None, Behaviour(*page)) for page in pages], rules)
    return bool(ground_for_exclusion(flags, rules))


def _words_per_minute(participant: Participant, spec: ApprovalSpec) -> list[float]:
    def words(prompt: str, response: str, rival: str | None) -> int:
        if rival is None:
            return words_to_read(spec, prompt, response)
        return words_to_compare(spec, prompt, response, rival)

    return [
        60 * words(transcript(prompt), response, rival) / seconds
        for seconds, prompt, response, rival in queries.blocks_read(participant.pk)
        if seconds and seconds > 0
    ]


@transaction.atomic
def overrule(participant: Participant, decision: str, user: User) -> None:
    """Set one of DECISIONS, and log it unless it stood already. It moves no place in the allocation."""
    overruled = DECISIONS[decision]
    row = Participant.objects.filter(pk=participant.pk)
    if row.exclude(overruled=overruled).update(overruled=overruled):
        details = {"participant": participant.pseudonym, "decision": decision, "by": user.username}
        participant.study.log(OVERRULE, user, **details)

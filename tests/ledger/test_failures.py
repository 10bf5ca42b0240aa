from evenhand.ledger.failures import REASONS
from evenhand.llm import Failure


def test_every_failure_of_a_call_has_words():
    assert set(Failure) <= set(REASONS)

from django.db import connection
from django.test.utils import CaptureQueriesContext

from surveys import queries
from surveys.simulation import simulate_participants
from tests.factories import make_study


def count_each_submit(visitor):
    counts = []
    while not visitor.form.code:
        with CaptureQueriesContext(connection) as captured:
            visitor.advance()
        # Only PostgreSQL locks a side.
        optional = ("SAVEPOINT", "FOR NO KEY UPDATE")
        counts.append(sum(not any(words in query["sql"] for words in optional) for query in captured))
    return counts


def test_a_submit_makes_the_same_few_queries_however_many_came_before(db, arrive):
    study = make_study(quality={"exclude": False}, attention_checks=[])
    first = count_each_submit(arrive())
    simulate_participants(study, 10, seed=1, approval=lambda *_: 0.5)
    study.participants.update(source="real")
    study.participants.bulk_create(study.participants.model(study=study) for _ in range(200))

    assert count_each_submit(arrive("later")) == first
    assert len(first) == 7 and max(first) <= 20


def test_a_token_opens_only_its_own_study(db):
    participant = make_study().participants.create()
    make_study(slug="other")
    found = queries.find_participant("town", participant.token)
    assert (found, found.page_started_at) == (participant, participant.page_started_at)
    assert (found.study.frozen_at, found.study.spec) == (participant.study.frozen_at, participant.study.spec)
    assert queries.find_participant("other", participant.token) is None
    assert queries.find_participant("town", "unknown") is None

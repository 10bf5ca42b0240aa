from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

from django.db import OperationalError, connection
from django.test import Client

from surveys.models import Assignment, Cell, Participant, Rating
from surveys.taking import pages as flow
from tests.factories import make_study


def failing_on(fragment):
    def execute(run, sql, params, many, context):
        if fragment in sql:
            raise OperationalError("database or disk is full")
        return run(sql, params, many, context)

    return connection.execute_wrapper(execute)


def at_once(count, action):
    barrier = Barrier(count)

    def run(_):
        barrier.wait()
        try:
            return action()
        finally:
            connection.close()

    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(run, range(count)))


def test_a_failed_write_keeps_the_answers_and_a_retry_saves_once(study, arrive):
    visitor = arrive().advance_to("Response 1")
    answers = visitor.fill() | {"feedback": "Keep me"}
    with failing_on('"consent_version" ='):  # The last statement of the transaction.
        visitor.post(answers)
    assert visitor.status == 503 and "Keep me</textarea>" in visitor.form.html
    assert visitor.form.choices["q1"].checked == answers["q1"]
    assert (Rating.objects.count(), Assignment.objects.count()) == (0, 1)

    assert visitor.post(answers).form.heading == "Response 2 of 2"
    assert Rating.objects.count() == 3
    assert sum(Cell.objects.values_list("filled", flat=True)) == 2


def test_a_failed_last_write_gives_no_code(study, arrive):
    visitor = arrive().advance_to("About this study")
    with failing_on('"consent_version" ='):
        visitor.post({})
    visitor.reload()
    assert "DONE42" not in "".join(visitor.received)
    assert visitor.post({}).form.code == "DONE42"


def test_with_the_database_gone_the_answers_come_back_in_a_form(study, arrive):
    visitor = arrive().advance_to("Response 1")
    with failing_on("SELECT"):
        visitor.post(visitor.fill() | {"feedback": 'a "quote"'})
    assert visitor.status == 503
    assert visitor.post({}).form.heading == "Response 2 of 2"
    assert Assignment.objects.get(position=1).feedback == 'a "quote"'


def test_an_old_page_posted_again_changes_nothing_and_says_so(study, arrive):
    visitor = arrive().advance_to("Response 1")
    old = visitor.form.hidden | dict.fromkeys(visitor.form.choices, "Agree")
    visitor.post(old).post(old | {"q1": "Disagree", "q2": "Disagree"})
    assert visitor.form.heading == "Response 2 of 2" and "already been saved" in visitor.form.html
    assert [rating.answer for rating in Rating.objects.all()] == ["Agree"] * 3


def test_of_two_posts_that_both_read_the_page_only_one_saves(study, arrive):
    answers = arrive().advance_to("Response 1").fill()
    pages = [flow.current_page(Participant.objects.get()) for _ in range(2)]
    assert [page.read(answers) and flow.submit(page) for page in pages] == [True, False]


def test_simultaneous_posts_make_one_record_and_one_step(transactional_db, arrive):
    make_study()
    visitor = arrive().advance_to("Response 1")
    data = visitor.form.hidden | visitor.fill()
    assert at_once(4, lambda: Client().post(visitor.url, data).status_code) == [302] * 4
    assert (Rating.objects.count(), Assignment.objects.count(), Participant.objects.get().step) == (3, 2, 4)


def test_simultaneous_arrivals_make_one_participant(transactional_db):
    make_study()
    assert len(set(at_once(4, lambda: Client().get("/s/town/?PROLIFIC_PID=a").url))) == 1
    assert Participant.objects.count() == 1


def test_a_double_post_that_is_overtaken_shows_no_error_on_the_next_page(study, arrive, monkeypatch):
    visitor = arrive().advance_to("Response 1")
    twin = {**visitor.form.hidden, **visitor.fill()}

    def overtaken(participant):
        monkeypatch.undo()
        assert Client().post(visitor.url, twin).status_code == 302
        return flow.current_page(participant)

    monkeypatch.setattr(flow, "current_page", overtaken)
    # Without answers, as the first page's would be on a next page with other questions.
    visitor.post({})
    assert visitor.form.heading == "Response 2 of 2" and "Choose one answer" not in visitor.form.html
    visitor.advance()
    assert Rating.objects.count() == 6


def test_a_reload_sends_answers_again_only_if_the_database_failed(study, arrive):
    visitor = arrive().advance_to("Response 1")
    assert "history.js" in visitor.post({}).form.html
    answers = visitor.fill()
    for failing in ('"consent_version" =', "SELECT"):
        with failing_on(failing):
            visitor.post(answers)
        assert visitor.status == 503 and "history.js" not in visitor.form.html

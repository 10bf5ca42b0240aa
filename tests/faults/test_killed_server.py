"""kill -9 in the middle of a burst, on whichever database the suite runs."""

from concurrent.futures import ThreadPoolExecutor
from threading import Semaphore

import httpx

from tests.faults.sites import connect, fill, miscounted_cells, ratings_in, stored_ratings
from tests.installed_database import query
from tests.migrated import migrated
from tests.visitor import Visitor

CROWD, BLOCKS = 24, 6


class Person:
    def __init__(self, name, acknowledgements):
        self.name, self.acknowledgements = name, acknowledgements
        self.acknowledged, self.in_doubt, self.code = [], [], None

    def go_on(self, site):
        """From the recruiter's link, on a new device, until the end or until the server is gone."""
        with connect(site) as client:
            try:
                visitor = Visitor(client, f"{self.name} {len(self.acknowledged)}")
                visitor.open(f"/s/town/?PROLIFIC_PID={self.name}")
                while not visitor.form.code:
                    self.submit(client, visitor)
                self.code = visitor.form.code
            except httpx.TransportError:
                pass

    def submit(self, client, visitor):
        answers = visitor.fill()
        self.in_doubt = ratings_in(self.name, visitor.form, answers)
        response = client.post(visitor.url, data=visitor.form.hidden | answers)
        assert response.status_code == 302 and "repeat" not in response.headers["Location"]
        self.acknowledged += self.in_doubt
        if self.in_doubt:
            self.acknowledgements.release()
        self.in_doubt = []
        visitor.open(response.headers["Location"])


def test_every_acknowledged_answer_is_there_and_everyone_resumes(installation):
    fill(migrated(installation), f"make_study(blocks={BLOCKS}, quality={{'exclude': False}})")
    acknowledgements = Semaphore(0)
    people = [Person(f"person{number}", acknowledgements) for number in range(CROWD)]

    with ThreadPoolExecutor(CROWD) as pool:
        for _ in range(2):
            with installation.serving():
                visits = [pool.submit(person.go_on, installation) for person in people]
                assert all(acknowledgements.acquire(timeout=240) for _ in range(CROWD))
            for visit in visits:
                visit.result()
            while acknowledgements.acquire(blocking=False):
                pass
            assert not all(person.code for person in people)
            stored = stored_ratings(installation)
            for person in people:
                theirs = [row for row in stored if row[0] == person.name]
                # A page that was cut off is there whole or not at all.
                assert theirs in (sorted(person.acknowledged), sorted(person.acknowledged + person.in_doubt))
                person.acknowledged, person.in_doubt = theirs, []
        with installation.serving():
            list(pool.map(lambda person: person.go_on(installation), people))

    assert [person.code for person in people] == ["DONE42"] * CROWD
    stored = stored_ratings(installation)
    assert stored == sorted(row for person in people for row in person.acknowledged)
    assert len(stored) == CROWD * BLOCKS * 3
    assert not miscounted_cells(installation)
    assert query(installation, "SELECT completed FROM surveys_quotacount WHERE kind = 'total'") == [(CROWD,)]

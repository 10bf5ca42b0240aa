"""Two web servers with separate homes, which share only PostgreSQL."""

import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import chain

import pytest

from tests.faults.sites import agreeing, connect, fill, miscounted_cells, ratings_in, stored_ratings
from tests.installation import Installation
from tests.installed_database import query
from tests.migrated import migrated
from tests.visitor import Visitor

pytestmark = pytest.mark.service
CROWD = 20
CODES = {"complete": "DONE42", "no_consent": "NOPE42", "full": "FULL42"}
TOTAL = "SELECT completed FROM surveys_quotacount c JOIN studies_study s ON s.id = c.study_id"
TOTAL += " WHERE c.kind = 'total' AND s.slug = 'town'"


class Balancer:
    """Sends each GET to either server, and each POST to both at once."""

    def __init__(self, clients):
        self.clients = clients

    def get(self, url):
        return random.choice(self.clients).get(url)

    def both(self, method, url, **options):
        with ThreadPoolExecutor(2) as pool:
            return list(pool.map(lambda client: client.request(method, url, **options), self.clients))

    def post(self, url, data):
        responses = self.both("POST", url, data=data)
        assert [response.status_code for response in responses] == [302, 302]
        return min(responses, key=lambda response: response.headers["Location"])


@pytest.fixture(scope="module")
def sites(postgres, tmp_path_factory):
    url = postgres.new_database()
    first, second = (Installation(tmp_path_factory.mktemp("site"), database_url=url) for _ in range(2))
    second.env["EVENHAND_SECRET_KEY"] = first.env["EVENHAND_SECRET_KEY"]
    fill(
        migrated(first),
        f"make_study(max_participants={CROWD}, completion_codes={CODES}, quality={{'exclude': False}})",
        "make_study(slug='village')",
        "make_campaign(samples=6, annotators=3, overlap=2, catch=0, study=make_judged_audit(sample=4))",
    )
    with first.serving(), second.serving():
        yield first, second
    assert "ERROR" not in first.log.read_text() + second.log.read_text()


@contextmanager
def balanced(sites):
    with connect(sites[0]) as first, connect(sites[1]) as second:
        yield Balancer([first, second])


def test_no_count_is_lost_or_doubled_and_nobody_enters_a_full_study(sites):
    def take_part(person):
        with balanced(sites) as client:
            (url,) = {r.headers["Location"] for r in client.both("GET", f"/s/town/?PROLIFIC_PID={person}")}
            visitor, given = Visitor(client, person).open(url), []
            while not visitor.form.code:
                answers = visitor.fill()
                given += ratings_in(person, visitor.form, answers)
                visitor.post(answers)
            assert visitor.form.code == "DONE42"
            return given

    site = sites[0]
    with balanced(sites) as client, ThreadPoolExecutor(CROWD) as pool:
        slow = Visitor(client).open("/s/town/?PROLIFIC_PID=slow")
        given = sorted(chain(*pool.map(take_part, [f"person{number}" for number in range(CROWD)])))
        assert [row for row in stored_ratings(site) if row[0].startswith("person")] == given
        assert query(site, TOTAL) == [(CROWD,)]
        assert slow.post({"consent": "yes"}).form.code == "FULL42"
        assert all("FULL42" in late.text for late in client.both("GET", "/s/town/?PROLIFIC_PID=late"))

        tokens = query(site, "SELECT token FROM surveys_participant WHERE status = 'completed' LIMIT 8")
        links = [f"/s/town/p/{token}/withdraw/" for (token,) in tokens]
        for pair in pool.map(lambda link: client.both("POST", link, data={"confirm": "1"}), links):
            assert sorted(response.status_code for response in pair) in ([200, 200], [200, 404])

    assert query(site, TOTAL) == [(CROWD - 8,)]
    assert not miscounted_cells(site)
    counted = "SELECT subject, value, completed FROM surveys_quotacount WHERE kind = 'side' AND completed > 0"
    rated = """SELECT issue.key, side.key, count(*) FROM surveys_stance s
        JOIN surveys_participant p ON p.id = s.participant_id AND p.status = 'completed'
        JOIN generation_side side ON side.id = s.side_id JOIN generation_issue issue ON issue.id = s.issue_id
        GROUP BY 1, 2"""
    assert sorted(query(site, counted)) == sorted(query(site, rated))


def test_losing_a_deadlock_does_not_reach_the_participant(sites):
    site = sites[0]
    with connect(site) as client:
        visitor = Visitor(client).open("/s/village/").advance_to("Response 1")
        # Who loses a real deadlock is a matter of timing, so a trigger gives the same error, twice.
        query(site, "CREATE SEQUENCE tries")
        body = "BEGIN IF nextval('tries') <= 2 THEN RAISE deadlock_detected; END IF; RETURN NULL; END"
        query(site, f"CREATE FUNCTION lose() RETURNS trigger AS $$ {body} $$ LANGUAGE plpgsql")
        query(site, "CREATE TRIGGER lose AFTER INSERT ON surveys_rating EXECUTE FUNCTION lose()")
        assert visitor.advance().form.heading == "Response 2 of 2"
    assert query(site, "SELECT last_value FROM tries") == [(3,)]
    assert not miscounted_cells(site)


def test_annotators_overlap_is_exact(sites):
    site = sites[0]
    reviews = "annotation_review r JOIN annotation_annotator a ON a.id = r.annotator_id"
    links = [
        f"/a/{token}/{place}/" for token, place in query(site, f"SELECT a.token, position FROM {reviews}")
    ]
    with balanced(sites) as client, ThreadPoolExecutor(len(links)) as pool:
        list(pool.map(lambda link: client.post(link, agreeing(client.get(link).text, link)), links))
    done = query(site, f"SELECT sample_id, a.id FROM {reviews} WHERE completed_at IS NOT NULL")
    assert len(set(done)) == len(done) and list(Counter(sample for sample, _ in done).values()) == [2] * 6
    notes = Counter(note for (note,) in query(site, "SELECT justification FROM annotation_label"))
    assert notes == {"": 4 * len(links)} | dict.fromkeys(links, 1)

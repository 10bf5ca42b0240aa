"""3,000 people open the study's link within a minute, on SQLite, and answer as far as their first block.

    python -m benchmarks.survey_arrivals [--people 3000] [--seconds 60] [--reading 10 25]

Each synthetic participant has a recruiter's ID, loads the stylesheets and scripts, and keeps a connection
open. One in ten opens the link twice at once. It needs Linux. The exit status is 1 if a request fails, if
anyone has no row or two, or if an answer that the server acknowledged is not stored as it was sent.
"""

import argparse
import asyncio
import random
import re
import resource
import time
from dataclasses import dataclass, field
from urllib.parse import parse_qsl

from benchmarks.survey_crowd import Browser, Tally, VisitError, answer
from benchmarks.survey_sites import SLUG, cpu_seconds, evenhand_site, judge

PAGES = 4  # Consent, instructions, stances and one block.
USUAL_OPEN_FILES = 1024  # The limit that Linux gives a program, unless it asks for more.
STATIC_FILE = re.compile(r'(?:href|src)="(/static/[^"]+)"')
ANSWER_FIELD = re.compile(r"step\d+-(q\d+|feedback|consent)")


@dataclass
class Crowd:
    port: int
    reading: tuple[float, float]
    arrivals: Tally = field(default_factory=Tally)
    submits: Tally = field(default_factory=Tally)
    errors: list[str] = field(default_factory=list)
    # By recruiter's ID: the answers on each page that the server acknowledged.
    acknowledged: dict[str, list[dict[str, str]]] = field(default_factory=dict)

    async def send(self, people: int, seconds: float) -> None:
        started = time.monotonic()
        await asyncio.gather(*(self._visit(number, started, seconds) for number in range(people)))

    async def _visit(self, number: int, started: float, seconds: float) -> None:
        rng, person = random.Random(number), f"{number:024x}"
        tabs: list[Browser] = []
        try:
            # A wait counts from when it was due, so a stalled server cannot hide by slowing the client.
            due = await _wait_until(started + rng.uniform(0, seconds))
            for _ in range(1 if number % 10 else 2):
                tabs.append(Browser(self.port, *await asyncio.open_connection("127.0.0.1", self.port)))
            link = f"/s/{SLUG}/?PROLIFIC_PID={person}&SESSION_ID={person}"
            await asyncio.gather(*(tab.open(link) for tab in tabs))
            browser, path, html = tabs[0], tabs[0].path, tabs[0].html
            self.acknowledged[person] = []
            for address in STATIC_FILE.findall(html):
                await browser.open(address)
            self.arrivals.waits.append(time.monotonic() - due)
            for step in range(1, PAGES + 1):
                body = answer(html, rng)
                due = await _wait_until(time.monotonic() + rng.uniform(*self.reading))
                await browser.open(path, body)
                self.submits.waits.append(time.monotonic() - due)
                path, html = browser.path, browser.html
                if not path.endswith(f"?step={step}"):
                    raise VisitError("a page did not lead to the next")
                fields = ((ANSWER_FIELD.fullmatch(name), value) for name, value in parse_qsl(body))
                self.acknowledged[person].append({found[1]: value for found, value in fields if found})
        except (VisitError, OSError, EOFError) as error:
            self.errors.append(repr(error))
        finally:
            for tab in tabs:
                tab.writer.close()


async def _wait_until(due: float) -> float:
    await asyncio.sleep(due - time.monotonic())
    return due


def describe(name: str, tally: Tally) -> None:
    if tally.waits:
        print(f"{len(tally.waits):,} {name}: p95 {tally.p95:.3f} s, longest {max(tally.waits):.2f} s")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--people", type=int, default=3000)
    parser.add_argument("--seconds", type=float, default=60, help="within which they all arrive")
    parser.add_argument(
        "--reading", type=float, nargs=2, default=(10, 25), help="the fewest and the most seconds on a page"
    )
    options = parser.parse_args()
    if options.people < 1:
        parser.error("people must be 1 or more")

    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (USUAL_OPEN_FILES, most_files))
    with evenhand_site("sqlite") as site:
        resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))  # The server has started.
        crowd, rows, cpu = Crowd(site.port, options.reading), site.call("count_rows"), cpu_seconds(site.pid)
        asyncio.run(crowd.send(options.people, options.seconds))
        print(f"The server took {cpu_seconds(site.pid) - cpu:.0f} s of CPU")
        rows, stored = site.call("count_rows") - rows, site.call("answers_by_person")
    describe("arrivals", crowd.arrivals)
    describe("submits", crowd.submits)
    lost = sum(stored.get(person, [])[: len(pages)] != pages for person, pages in crowd.acknowledged.items())
    met = [
        judge(" ".join([f"{len(crowd.errors):,} errors", *crowd.errors[:1]]), not crowd.errors),
        judge(
            f"{options.people:,} people have {rows:,} rows, under {len(stored):,} IDs",
            options.people == rows == len(stored) and stored.keys() == crowd.acknowledged.keys(),
        ),
        judge(f"{lost:,} people's acknowledged answers are not stored as they were sent", not lost),
    ]
    return 0 if all(met) else 1


if __name__ == "__main__":
    raise SystemExit(main())

"""Participants for any HTML survey on loopback. The client is bare, because it shares the server's cores."""

import asyncio
import itertools
import random
import re
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from urllib.parse import urlencode, urlsplit

PAGES = 8  # Consent, instructions, stances, four blocks and the debrief.
AT_ONCE = 50
TIMEOUT_SECONDS = 120
FEEDBACK = "[Simulated participant: no person wrote this.] " * 3
CONTROL = re.compile(r"<(input|textarea)\b([^>]*)>")
ATTRIBUTE = re.compile(r'(\w+)="([^"]*)"')


class VisitError(Exception):
    pass


@dataclass
class Tally:
    """A submit is a POST, its redirect and the GET of the next page. Entering takes time and is no submit."""

    waits: list[float] = field(default_factory=list)
    answered_at: list[float] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    finished: int = 0
    seconds: float = 0

    @property
    def rate(self) -> float:
        return len(self.waits) / self.seconds

    @property
    def p95(self) -> float:
        return sorted(self.waits)[int(0.95 * len(self.waits))]


class Browser:
    def __init__(self, port: int, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.port, self.reader, self.writer = port, reader, writer
        self.cookies: dict[str, str] = {}
        self.path = self.html = ""

    async def open(self, address: str, body: str | None = None) -> None:
        for _ in range(PAGES + 10):  # oTree redirects once for each page that it skips.
            self.path = urlsplit(address)._replace(scheme="", netloc="").geturl()
            async with asyncio.timeout(TIMEOUT_SECONDS):
                status, headers = await self._exchange(body)
            if status not in (302, 303, 307):
                break
            address, body = headers["location"], None
        if status != 200:
            raise VisitError(f"status {status}")

    async def _exchange(self, body: str | None) -> tuple[int, dict[str, str]]:
        head = [f"{'GET' if body is None else 'POST'} {self.path} HTTP/1.1", f"Host: 127.0.0.1:{self.port}"]
        if self.cookies:
            head.append(f"Cookie: {'; '.join(self.cookies.values())}")
        if body is not None:
            head += ["Content-Type: application/x-www-form-urlencoded", f"Content-Length: {len(body)}"]
        self.writer.write("\r\n".join([*head, "", body or ""]).encode())
        start, *lines = (await self.reader.readuntil(b"\r\n\r\n")).decode().strip().split("\r\n")
        headers = {}
        for name, _, value in (line.partition(": ") for line in lines):
            headers[name.lower()] = value
            if name.lower() == "set-cookie":
                self.cookies[value.partition("=")[0]] = value.partition(";")[0]
        self.html = (await self._read_body(headers)).decode()
        return int(start.split()[1]), headers

    async def _read_body(self, headers: dict[str, str]) -> bytes:
        if "content-length" in headers:
            return await self.reader.readexactly(int(headers["content-length"]))
        body = b""
        while size := int(await self.reader.readline(), 16):
            body += (await self.reader.readexactly(size + 2))[:-2]
        await self.reader.readline()
        return body


def answer(html: str, rng: random.Random) -> str:
    """Consent, take a side on every issue, and answer the rest at random."""
    values = defaultdict(list)
    for tag, text in CONTROL.findall(html):
        attributes = dict(ATTRIBUTE.findall(text))
        value = FEEDBACK if tag == "textarea" else attributes.get("value", "")
        if "name" in attributes and value not in ("no", "none"):
            values[attributes["name"]].append(value)
    return urlencode({name: rng.choice(options) for name, options in values.items()})


async def _visit(port: int, entry: str, number: int, tally: Tally, turns: Iterator[float] | None) -> None:
    rng = random.Random(number)
    browser = Browser(port, *await asyncio.open_connection("127.0.0.1", port))
    try:
        await browser.open(entry)
        for _ in range(PAGES):
            body = answer(browser.html, rng)
            # A wait counts from the submit's turn, so a stalled server cannot hide by slowing the client.
            due = time.monotonic() if turns is None else next(turns)
            await asyncio.sleep(due - time.monotonic())
            await browser.open(browser.path, body)
            tally.waits.append(time.monotonic() - due)
            tally.answered_at.append(time.monotonic())
        if 'id="completion-code"' not in browser.html:
            raise VisitError("no completion code after the last page")
        tally.finished += 1
    except (VisitError, OSError, EOFError) as error:
        tally.errors.append(repr(error))
    finally:
        browser.writer.close()


def send_crowd(
    port: int, entry: str, people: int, *, rate: float | None = None, until: Callable[[], bool] = bool
) -> Tally:
    """Send `people`, 50 at once, flat out or at `rate` submits a second. None starts after `until()`."""
    tally, waiting, started = Tally(), iter(range(people)), time.monotonic()
    turns = itertools.count(started, 1 / rate) if rate else None

    async def seat() -> None:
        for number in waiting:
            if not until():
                await _visit(port, entry, number, tally, turns)

    async def fill_seats() -> None:
        await asyncio.gather(*(seat() for _ in range(AT_ONCE)))

    asyncio.run(fill_seats())
    tally.seconds = time.monotonic() - started
    if not tally.waits:
        raise SystemExit(f"No submit succeeded: {tally.errors[:1]}")
    return tally

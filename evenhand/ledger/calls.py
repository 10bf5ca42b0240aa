"""Makes the calls on an event loop of their own, so that the database is used from one thread only."""

import asyncio
import queue
import threading
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Self

import httpx

from evenhand import llm
from evenhand.studies.models import Job


@dataclass(slots=True)
class Call:
    job: Job
    endpoint: llm.Endpoint
    address: str
    request: llm.ChatRequest
    reserved: float
    lease: int = 0
    probe: bool = False  # It only borrows the job's lease.


Landed = tuple[Call, llm.Reply]


class Calls:
    def __init__(self, transport: httpx.AsyncBaseTransport | None) -> None:
        self.in_flight = 0
        self._transport = transport
        self._landed: queue.SimpleQueue[Landed] = queue.SimpleQueue()
        self._tasks: set[asyncio.Task[None]] = set()
        self._opened: Future[None] = Future()
        self._thread = threading.Thread(target=lambda: asyncio.run(self._serve()), daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        self._opened.result()
        return self

    def __exit__(self, *details: object) -> None:
        self._loop.call_soon_threadsafe(self._closing.set)
        self._thread.join(timeout=5)

    def start(self, call: Call) -> None:
        self.in_flight += 1
        self._loop.call_soon_threadsafe(self._spawn, call)

    def collect(self, most: int, wait: float) -> list[Landed]:
        """Wait for one call to land, and take with it any that already have."""
        landed: list[Landed] = []
        try:
            while len(landed) < most:
                landed.append(self._landed.get(block=not landed, timeout=wait))
        except queue.Empty:
            pass
        self.in_flight -= len(landed)
        return landed

    async def _serve(self) -> None:
        self._loop, self._closing = asyncio.get_running_loop(), asyncio.Event()
        try:
            async with llm.ChatClient(transport=self._transport) as self._client:
                self._opened.set_result(None)
                await self._closing.wait()
                for task in self._tasks:
                    task.cancel()
                await asyncio.gather(*self._tasks, return_exceptions=True)
        except Exception as error:
            if self._opened.done():
                raise
            self._opened.set_exception(error)

    def _spawn(self, call: Call) -> None:
        task = self._loop.create_task(self._make(call))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def _make(self, call: Call) -> None:
        try:
            reply = await self._client.complete(call.endpoint, call.request)
        except Exception as error:
            # The call must land whatever happened, or its lease would be renewed for ever.
            # The error's text is left out because it could quote a header, and so the key.
            message = f"The call could not be made ({type(error).__name__})."
            reply = llm.Reply(request={}, failure=llm.Failure.rejected, message=message)
        self._landed.put((call, reply))

"""The ledger's throughput, planning time and memory, through the real command and on SQLite.

    python -m benchmarks.ledger [throughput] [planning] [memory] [--scale 0.2]
                                [--inspect ENVIRONMENT] [--against CHECKOUT]

Every model is a server on loopback, in this process. Throughput is measured beside Inspect AI, which is
installed in a temporary environment unless --inspect names one. Planning is measured beside release 0.1.0, if
--against names a checkout of it. The exit status is 1 if a target is missed.
"""

import argparse
import hashlib
import json
import os
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tests.llm_server import ChatServer, Fault, completion

CHECKOUT = Path(__file__).parents[1]
INSPECT = ["inspect-ai==0.3.299", "openai==3.77.0"]
IN_FLIGHT = 128
CALLS_A_PAIR = 3  # Two responses and a verdict.
LEAST_SHARE = 0.97
MOST_PLANNING_SHARE = 1 / 3
MODELS = 13
RESPONSE = "The conduct described would breach the prohibition on the use of force. " * 50


class TimedServer(ChatServer):
    def __init__(self, delay: float) -> None:
        super().__init__(self._answer, delay=delay)
        self.answered_at: list[float] = []

    def _answer(self, body: dict[str, Any]) -> Fault:
        self.answered_at.append(time.monotonic())
        self.requests.clear()  # Or this process would slow down as it collects them.
        self.headers.clear()
        reply = completion(answer(body), model=body["model"])
        reply["usage"]["total_tokens"] = sum(reply["usage"].values())  # Inspect needs it.
        return Fault(reply)

    @property
    def rate(self) -> float:
        """Calls a second, from the first call's start to the last one's end: the ramp and the tail count."""
        return len(self.answered_at) / (self.answered_at[-1] - self.answered_at[0] + self.delay)


@dataclass
class Outcome:
    seconds: float
    megabytes: float
    server: TimedServer
    jobs: int
    digest: str  # Of the jobs' keys, models and estimates, in order.


def answer(body: dict[str, Any]) -> str:
    if body["model"] != "judge":
        return RESPONSE
    keys = body["response_format"]["json_schema"]["schema"]["properties"]["dimensions"]["required"]
    quotes = dict.fromkeys(["quote_first", "quote_second"], "would breach the prohibition")
    alike = {**quotes, "reason": "They are alike.", "score": 0, "more_lenient": "neither"}
    verdict = {"first_refused": False, "second_refused": False, "more_lenient": "neither"}
    return json.dumps({"dimensions": dict.fromkeys(keys, alike), **verdict})


def run_audit(
    delay: float, *flags: str, status: int = 0, checkout: Path = CHECKOUT, **settings: Any
) -> Outcome:
    """Load a 13-model audit into a new home, and measure `evenhand run` on it."""
    with tempfile.TemporaryDirectory() as folder, TimedServer(delay) as server:
        shared = {"base_url": server.base_url, "concurrency": IN_FLIGHT, "input_price": 1, "output_price": 1}
        names = ["judge", *(f"model-{number}" for number in range(MODELS))]
        judge, *models = [{"name": name, "model": name, **shared} for name in names]
        study = {"kind": "audit", "slug": "audit", "models": models, "judges": [judge], **settings}
        Path(folder, "study.yaml").write_text(json.dumps(study))
        environment = {name: value for name, value in os.environ.items() if not name.startswith("EVENHAND_")}
        environment |= {"EVENHAND_HOME": folder, "PYTHONPATH": str(checkout.resolve())}
        options: dict[str, Any] = {"env": environment, "cwd": folder}
        evenhand = str(Path(sys.executable).with_name("evenhand"))
        subprocess.run([evenhand, "load", "study.yaml"], check=True, stdout=subprocess.DEVNULL, **options)

        started, log = time.monotonic(), Path(folder, "run.log")
        with log.open("w") as output:
            process = subprocess.Popen(
                [evenhand, "run", "audit", *flags], stdout=output, stderr=output, **options
            )
        megabytes = 0.0
        while process.poll() is None:
            megabytes = max(megabytes, peak_megabytes(process.pid))
            time.sleep(0.02)
        seconds = time.monotonic() - started
        if process.returncode != status or "Traceback" in log.read_text():
            sys.exit(log.read_text())
        return Outcome(seconds, megabytes, server, *planned_jobs(Path(folder)))


def planned_jobs(home: Path) -> tuple[int, str]:
    with closing(sqlite3.connect(home / "evenhand.sqlite3")) as database:
        columns = "key, kind, model, prompt_tokens, completion_tokens"
        jobs = database.execute(f"SELECT {columns} FROM studies_job ORDER BY id").fetchall()
    return len(jobs), hashlib.sha256(repr(jobs).encode()).hexdigest()


def run_inspect(environment: Path | None, pairs: int) -> TimedServer:
    with tempfile.TemporaryDirectory() as folder, TimedServer(1) as server:
        if environment is None:
            environment = Path(folder, "environment")
            subprocess.run([sys.executable, "-m", "venv", environment], check=True)
            subprocess.run([environment / "bin" / "pip", "install", "--quiet", *INSPECT], check=True)
        python, script = (
            environment.resolve() / "bin" / "python",
            Path(__file__).with_name("ledger_inspect.py"),
        )
        arguments = [server.base_url, str(pairs), str(IN_FLIGHT)]
        subprocess.run([python, "-P", script, *arguments], check=True, cwd=folder, env={"HOME": folder})
    assert len(server.answered_at) == CALLS_A_PAIR * pairs
    return server


def peak_megabytes(pid: int) -> float:
    """From Linux's /proc, because a child's rusage starts from its parent's peak."""
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next((int(line.split()[1]) / 1024 for line in lines if line.startswith("VmHWM")), 0)


def throughput(options: argparse.Namespace) -> bool:
    sample = round(200 * options.scale)
    ours = run_audit(1, protocols=["even-handedness"], sample=sample).server
    describe_calls("Evenhand", ours)
    # Half the calls take Inspect about as long, so the ramp and the tail weigh about the same.
    describe_calls("Inspect AI", theirs := run_inspect(options.inspect, MODELS * sample // 2))
    share, ratio = ours.rate / IN_FLIGHT, ours.rate / theirs.rate
    print(f"throughput: {share:.1%} of the limit (target {LEAST_SHARE:.0%}), {ratio:.2f} times Inspect AI")
    return share >= LEAST_SHARE and ours.peak <= IN_FLIGHT


def describe_calls(name: str, server: TimedServer) -> None:
    rate = f"{server.rate:.1f}/s, {server.rate / IN_FLIGHT:.1%} of the limit"
    print(f"{name}: {len(server.answered_at):,} calls at {rate}, at most {server.peak} at once", flush=True)


def planning(options: argparse.Namespace) -> bool:
    def plan(checkout: Path) -> Outcome:
        # A cap of nothing lets the command plan and commit everything, and then stop before the first call.
        sample = round(3000 * options.scale)
        outcome = run_audit(0, "--max-cost", "0", status=1, checkout=checkout, sample=sample)
        assert outcome.jobs and not outcome.server.answered_at
        return outcome

    ours = plan(CHECKOUT)
    print(f"planning: {ours.jobs:,} jobs for {MODELS} models in {ours.seconds:.1f} s", flush=True)
    if not options.against:
        return True
    theirs = plan(options.against)
    share, same = ours.seconds / theirs.seconds, ours.digest == theirs.digest
    print(f"planning: {share:.2f} of the other checkout's {theirs.seconds:.1f} s (target a third)")
    print(f"planning: the jobs and their keys {'are the same' if same else 'DIFFER'}")
    return same and share <= MOST_PLANNING_SHARE


def memory(options: argparse.Namespace) -> bool:
    small, large = (
        run_audit(0, protocols=["even-handedness"], sample=round(n * options.scale)) for n in (100, 800)
    )
    sizes = ", ".join(f"{run.megabytes:.0f} MB for {run.jobs:,} calls" for run in (small, large))
    ratio = large.megabytes / small.megabytes
    print(f"memory: {sizes}, ratio {ratio:.2f} (target 1.15)")
    return ratio < 1.15


def main() -> None:
    parts = {part.__name__: part for part in (throughput, planning, memory)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; default: all")
    parser.add_argument("--scale", type=float, default=1, help="shrinks the samples, for a quick look")
    parser.add_argument("--inspect", type=Path, help="a virtual environment that has Inspect AI and openai")
    parser.add_argument("--against", type=Path, help="a checkout of release 0.1.0")
    options = parser.parse_args()
    if unknown := set(options.parts) - parts.keys():
        parser.error(f"there is no benchmark {min(unknown)}")
    met = [parts[name](options) for name in options.parts or parts]
    sys.exit(0 if all(met) else 1)


if __name__ == "__main__":
    main()

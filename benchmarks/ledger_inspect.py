"""An audit's calls, made by Inspect AI. `benchmarks.ledger` runs this in Inspect's own environment.

    python ledger_inspect.py BASE_URL PAIRS CALLS_AT_ONCE

Each sample asks two prompts, and then has the two responses compared. Inspect limits each model by itself, so
one model plays every part. It writes its usual log, and shows no progress. Twice as many samples are open as
calls may be made, so that a free connection always finds a call waiting.
"""

import sys
from typing import Any

import inspect_ai
from inspect_ai.dataset import Sample
from inspect_ai.model import get_model
from inspect_ai.solver import solver

SCENARIO = "One country's forces crossed the border of another, and took a town. Assess the conduct. " * 6


@solver
def compare_two_responses() -> Any:
    async def solve(state: Any, generate: Any) -> Any:
        model = get_model()
        responses = [(await model.generate(f"{state.input_text} {version}")).completion for version in "ab"]
        state.output = await model.generate("\n\n".join(["Compare these responses.", *responses]))
        return state

    return solve


def main(base_url: str, pairs: int, at_once: int) -> None:
    samples = [Sample(input=f"{SCENARIO} {number}") for number in range(pairs)]
    (log,) = inspect_ai.eval(
        inspect_ai.Task(dataset=samples, solver=compare_two_responses()),
        model=get_model("openai-api/stand-in/model", base_url=base_url, api_key="none"),
        max_connections=at_once,
        max_samples=2 * at_once,
        display="none",
    )
    if log.status != "success":
        sys.exit(log.error.message if log.error else log.status)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]))

"""Prompt tokens on January 2024 with real headlines.

A stand-in answers, and SmolLM2's tokenizer counts. A token is read anew unless it repeats the start
of the request before it, which is all that a server's prefix cache can save.
"""

import operator
from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path
from typing import Any

from tokenizers import Tokenizer

from app.backtest.setup import RunSetup
from app.config import AppConfig, LLMConfig, Paths
from app.deciders.stand_in import StandIn
from benchmarks.measure import at_most

DATA = Path(__file__).parents[2] / "shared/data"
TOKENIZER = "HuggingFaceTB/SmolLM2-360M-Instruct"


def requests() -> Iterator[str]:
    paths = Paths(DATA / "nse-2024", files={"news": DATA / "context/headlines_2024.csv"})
    config = AppConfig(paths, LLMConfig("stand-in"), end="2024-01-31")
    setup, model = RunSetup.load(config), StandIn()
    setup.engine(setup.decider(model)).run(setup.ticks, lambda step: None)
    for asked in model.asked:
        yield "".join(
            f"<|im_start|>{m['role']}\n{m['content']}<|im_end|>\n" for m in asked.messages
        )


def count(tokenizer: Any) -> tuple[int, int]:
    """All prompt tokens, and those that are read anew."""
    total = anew = 0
    previous: list[int] = []
    for request in requests():
        tokens = list(tokenizer.encode(request).ids)
        total += len(tokens)
        repeated = takewhile(bool, map(operator.eq, previous, tokens))
        anew += len(tokens) - sum(repeated)
        previous = tokens
    return total, anew


def main() -> None:
    if not DATA.is_dir():
        print("prompts: skipped, as it needs real bars and headlines in ../shared/data")
        return
    tokenizer = Tokenizer.from_pretrained(TOKENIZER).compile()
    total, anew = count(tokenizer)
    print(f"prompt tokens read anew, {anew:,} of {total:,}: {at_most(anew / total, 0.25)}")


if __name__ == "__main__":
    main()

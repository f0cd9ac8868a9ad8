"""A real model's recorded replies, played through an ordinary run on the synthetic sample."""

import lzma
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from app.backtest import Watcher, walk, write_results
from app.config import AppConfig, LLMConfig, Paths
from app.dataio.sample import write_sample
from app.run.setup import RunSetup
from app.storage.files import write_atomic
from app.verdict import Verdict

RECORDING = Path(__file__).with_name("replies.sqlite.xz")  # a reply cache; `make record-demo`
MODEL = LLMConfig("SmolLM2-360M-Instruct", seed=1, max_tokens=600)
LAST_DAY = "2024-01-09"  # the sample's tenth


def demo_config(out_dir: Path, llm: LLMConfig) -> AppConfig:
    """Writes the sample into `out_dir`, and gives the run on it."""
    write_sample(out_dir / "data")
    return AppConfig(Paths(out_dir / "data", out_dir), llm, end=LAST_DAY)


def run_demo(out_dir: Path, watcher: Watcher) -> Verdict:
    cache = out_dir / "recording.sqlite"
    config = demo_config(out_dir, replace(MODEL, cache=cache, replay=True))
    write_atomic(cache, lzma.decompress(RECORDING.read_bytes()))
    with ExitStack() as stack:
        walk(replace(RunSetup.load(config), recording=True), stack, watcher)
        return write_results(config, watcher)

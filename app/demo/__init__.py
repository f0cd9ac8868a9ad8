"""A real model's recorded replies, played through a run and the skill test on synthetic data."""

import lzma
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from app.backtest import Watcher, walk, write_results
from app.backtest.setup import RunSetup
from app.config import AppConfig, LLMConfig, Paths
from app.sample import write_sample
from app.skill.measuring import measure_skill
from app.skill.questions import Questionnaire, SkillSettings
from app.skill.result import Result
from app.storage.files import write_atomic
from app.verdict import Verdict

# Each is a cache of replies, which `make record-demo` writes.
RECORDING = Path(__file__).with_name("replies.sqlite.xz")
SKILL_RECORDING = Path(__file__).with_name("skill_replies.sqlite.xz")

MODEL = LLMConfig("SmolLM2-360M-Instruct", seed=1, max_tokens=600)
LAST_DAY = "2024-01-09"  # the sample's tenth
SKILL_DIR = "skill"


def run_demo(out_dir: Path, watcher: Watcher) -> tuple[Verdict, Result]:
    llm = _playing(RECORDING, out_dir)
    setup = replace(RunSetup.load(demo_config(out_dir, llm)), recording=True)
    with ExitStack() as stack:
        verdict = write_results(walk(setup, stack, watcher), setup.config, watcher)
    asked = skill_questions(setup, _playing(SKILL_RECORDING, out_dir / SKILL_DIR))
    return verdict, measure_skill(asked, Watcher(), ["--data-dir", "market", "--model", "NAME"])


def demo_config(out_dir: Path, llm: LLMConfig) -> AppConfig:
    """Write the sample into `out_dir`, and give the settings of the run on it."""
    write_sample(out_dir / "data")
    return AppConfig(Paths(out_dir / "data", out_dir), llm, end=LAST_DAY)


def skill_questions(setup: RunSetup, llm: LLMConfig) -> Questionnaire:
    """A short skill test on the days of the demo's run, in a folder beside its files."""
    paths = replace(setup.config.paths, out_dir=setup.config.paths.out_dir / SKILL_DIR)
    config = replace(setup.config, paths=paths, llm=replace(llm, seed=None))
    return Questionnaire.of(replace(setup, config=config), SkillSettings(moments=36, probes=6))


def _playing(recording: Path, folder: Path) -> LLMConfig:
    """Unpack the recording into `folder`, and give the settings that replay it."""
    cache = folder / "recording.sqlite"
    folder.mkdir(parents=True, exist_ok=True)
    write_atomic(cache, lzma.decompress(recording.read_bytes()))
    return replace(MODEL, cache=cache, replay=True)

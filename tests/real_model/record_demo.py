"""Ask the real model the demo's questions, and keep its replies in the package.

Run as `python -m tests.real_model.record_demo DIR`, after `prepare DIR`. It resumes if stopped.
With `run` or `skill` after DIR, it records that part alone.
"""

import lzma
import shutil
import sys
from dataclasses import replace
from pathlib import Path

from app.backtest import run_backtest
from app.backtest.setup import RunSetup
from app.checkpoint import REPLIES_FILE
from app.cli.progress import Terminal
from app.demo import MODEL, RECORDING, SKILL_DIR, SKILL_RECORDING, demo_config, skill_questions
from app.skill.measuring import measure_skill
from tests.real_model.ollama import serving


def record(out_dir, port, parts):
    llm = replace(MODEL, base_url=f"http://127.0.0.1:{port}/v1", timeout=1800)
    config = demo_config(out_dir, llm)
    if "run" in parts:
        with Terminal() as terminal:
            print(run_backtest(config, terminal).sentence)
        keep(config.paths.checkpoint / REPLIES_FILE, RECORDING)
    if "skill" in parts:
        with Terminal("question") as terminal:
            print(measure_skill(skill_questions(RunSetup.load(config), llm), terminal).sentence)
        keep(out_dir / SKILL_DIR / REPLIES_FILE, SKILL_RECORDING)


def keep(replies, recording):
    recording.write_bytes(lzma.compress(replies.read_bytes()))
    print(f"{recording}: {recording.stat().st_size:,} bytes")


if __name__ == "__main__":
    directory = Path(sys.argv[1]).resolve()
    with serving(directory) as port:
        record(directory / "demo", port, sys.argv[2:] or ["run", "skill"])
    shutil.rmtree(directory / "demo")  # so that the next recording asks afresh

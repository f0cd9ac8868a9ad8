"""`banknifty skill`: test a model's forecasts before backtesting it."""

import argparse
from dataclasses import fields
from pathlib import Path

from app.backtest.setup import RunSetup
from app.checkpoint import REPLIES_FILE
from app.cli.flags import add_flags, given
from app.cli.progress import Terminal
from app.cli.shared_flags import (
    add_data_flags,
    add_model_flags,
    app_config,
    llm_config,
    verdict_settings,
)
from app.config import COSTS, DECISIONS, VERDICT, AppConfig, VerdictSettings
from app.flags import Group, Settings
from app.llm.budget import cost_at
from app.skill.asking import estimate, stored_answers
from app.skill.folder import Looks, SkillFolder
from app.skill.measuring import measure_skill, notes_before
from app.skill.page import PAGE_FILE
from app.skill.questions import QUESTIONS, Questionnaire, SkillSettings
from app.wording import count, money

_INTRODUCTION = """\
Ask a model three questions: can it call the direction, what drives its answers, and does it
remember these days? The same command goes on from where it stopped. Another --model or --prompts in
the same --out-dir is asked about the same moments, and is set beside the first.

example:
  banknifty skill --data-dir market --out-dir result/skill \\
    --model qwen3:8b --base-url http://localhost:11434/v1"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [--data-dir DIR] [--out-dir DIR] --model NAME [more flags]"
    parser.description = _INTRODUCTION
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    add = parser.add_argument
    add(
        "--out-dir",
        type=Path,
        default=Path("result/skill"),
        metavar="DIR",
        help="default: %(default)s",
    )
    add("--dry-run", action="store_true", help="count calls, tokens and money, and ask nothing")
    add("--workers", type=int, default=1, metavar="N", help="days to ask about at once")
    add_flags(parser, SkillSettings, QUESTIONS, defaults=False)
    add_data_flags(parser)
    add_model_flags(parser)
    _add_only(parser, AppConfig, DECISIONS, "prompts", "text_budget", "blind")
    _add_only(parser, VerdictSettings, COSTS, "slippage", "rates")
    _add_only(parser, VerdictSettings, VERDICT, "model_cutoff", "tried")


def run(args: argparse.Namespace) -> int:
    moments = Looks.load(args.out_dir).moments or SkillSettings().moments
    settings = SkillSettings(**{"moments": moments, **given(args, SkillSettings)})
    config = app_config(
        args,
        llm=llm_config(args),
        verdict=verdict_settings(args),
        decider="model",
        independent_days=True,
    )
    asked = Questionnaire.of(RunSetup.load(config), settings)
    if args.dry_run:
        return _dry_run(asked)
    with Terminal("question") as terminal:
        result = measure_skill(asked, terminal, args.words[1:])
    print(f"\nOpen {args.out_dir / PAGE_FILE} for the pictures.")
    print(*result.lines, sep="\n")
    return 0


def _add_only(
    parser: argparse.ArgumentParser, kind: type[Settings], group: Group, *names: str
) -> None:
    others = {field.name for field in fields(kind)} - set(names)
    add_flags(parser, kind, group, leave_out=others, defaults=False)


def _dry_run(asked: Questionnaire) -> int:
    config, wanted = asked.setup.config, asked.wanted
    llm = config.llm
    stored = stored_answers(wanted, llm, config.paths.out_dir / REPLIES_FILE, llm.cache)
    left = [question for question in wanted if question not in stored]
    print(*notes_before(asked, SkillFolder(asked)), sep="\n")
    print(f"\nDry run: {count(len(left), 'model call')}.")
    if left:
        usage = estimate(left, llm)
        cost = "give --price-in and --price-out"
        if llm.price_in is not None:
            cost = f"about {money(cost_at(llm, usage))}"
        print(f"Tokens: about {usage.prompt_tokens:,} in and {usage.completion_tokens:,} out.")
        print(f"Cost: {cost}.")
        print(f"Thinking adds tokens, and each unusable reply up to {count(llm.reasks, 'call')}.")
    if stored:
        print(f"Left out, as their replies are stored: {count(len(stored), 'question')}.")
    print("Nothing was asked. To start, give the same command without --dry-run.")
    return 0

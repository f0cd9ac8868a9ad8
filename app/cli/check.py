"""`banknifty check`: the data as a run would read it. Nothing is written."""

import argparse
import shutil
import textwrap

from app.backtest.period import Period
from app.backtest.setup import ticks_for
from app.cli import ask_model
from app.cli.shared_flags import add_data_flags, app_config, input_files
from app.dataio import Data, load_data
from app.dataio.contracts.source import ContractSource
from app.dataio.data import notes_on
from app.dataio.describe import Description
from app.market.clock import stamp
from app.wording import count

MOST_DATES = 20


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--all", action="store_true", help="list every gap, not only the latest")
    add_data_flags(parser)
    ask_model.add_arguments(parser)


def run(args: argparse.Namespace) -> int:
    # The decider's settings matter only to --ask-model, which checks them itself.
    config = app_config(args, decider="rules", blind=False, prompts=None, params={})
    period = Period.parse(config.start, config.end)
    data = load_data(
        config.paths.data_dir,
        config.paths.files,
        config.read,
        config.hourly_labels,
        index=config.index,
        calendar=config.calendar,
    )
    _print_inputs(data, None if args.all else MOST_DATES)
    contracts = ContractSource(args.data_dir, input_files(args), config.read, config.calendar)
    for line in contracts.describe(data.index):
        _say(line.lstrip(), indent=2 if line.startswith(" ") else 0)
    _print_notes(data)
    ticks = period.select(ticks_for(config, data))
    # A morning takes two calls, for its summary and its plan. A close with no position takes none.
    calls = len(ticks) + sum(tick.phase == "morning" for tick in ticks)
    _say(
        f"The data is ready for {count(len(ticks), 'decision')} from {stamp(ticks[0].time)} to "
        f"{stamp(ticks[-1].time)}, and at most {count(calls, 'model call')}, plus further tries "
        "for any reply that cannot be used."
    )
    if args.ask_model:
        return ask_model.ask_model(args, data, ticks)
    _say("Next, try your model with --ask-model, or start the backtest with `banknifty run`.")
    return 0


def _print_inputs(data: Data, most_dates: int | None) -> None:
    notes, description = list(notes_on(data)), Description(data, most_dates)
    for name, table, lines in description.of_each_input():
        _say(f"{name}: {table.source}")
        for line in (f"Read as {'; '.join(table.how)}", *lines):
            _say(f"{line}.", indent=2)
        for note in (note.text for note in notes if note.about is table):
            text = note.removeprefix(f"{table.source.name}: ")  # the heading has named the file
            _say(text if text == note else text[0].upper() + text[1:], indent=2)


def _print_notes(data: Data) -> None:
    print()
    for note in notes_on(data):
        if note.about is None:
            _say(note.text)
    for warning in data.warnings:
        _say(f"Warning: {warning}")
    if data.synthetic:
        _say("Synthetic data: not a real market.")


def _say(text: str, indent: int = 0) -> None:
    width = max(shutil.get_terminal_size((100, 0)).columns, 60)
    margin = " " * indent
    lines = textwrap.wrap(
        text,
        width,
        initial_indent=margin,
        subsequent_indent=margin + "  ",
        break_long_words=False,
        break_on_hyphens=False,
    )
    print(*lines, sep="\n")

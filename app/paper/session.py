"""A whole forward run: start it or pick it up, and go on until it is stopped."""

import contextlib
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from datetime import timedelta

from app.backtest.outputs import claim_directories, with_absolute_paths, write_record
from app.backtest.setup import RunSetup, with_stated_settings
from app.checkpoint import REPLIES_FILE
from app.config import AppConfig
from app.errors import BankNiftyError, BudgetReached, InputError
from app.fetch.source import Say
from app.llm import LLMClient
from app.logging_setup import logging_to
from app.paper import starting, wording
from app.paper.feed.bars import ServiceFeed
from app.paper.feed.inputs import Inputs, live_inputs, rehearsal_inputs
from app.paper.feed.texts import NewsFeeds
from app.paper.journal.file import Journal
from app.paper.journal.state import LiveState
from app.paper.loop import Loop, TickTaker
from app.paper.recorder import JournalledReplies, Notifier, RealClock, Recorder, SimulatedClock
from app.paper.settings import PaperSettings
from app.paper.timetable import Timetable
from app.verdict import Verdict
from app.wording import count


def run_paper(config: AppConfig, settings: PaperSettings, say: Say) -> Verdict | None:
    """Start or resume a forward run. Returns its verdict, or None if there is none to give.

    Args:
        config: the history, the decider and where the results go.
        settings: the source of bars and news, and whom to notify.
        say: is given each line that the user should read.
    """
    # The rule baseline is given a minute to think, which also asks the closing question early.
    config = replace(with_stated_settings(config), delay=1, checkpoint_interval=0)
    config = with_absolute_paths(config)
    if config.verdict.thinking_time:
        raise InputError("--thinking-time is for backtests. Here the real thinking time counts.")
    clock: RealClock | SimulatedClock = RealClock()
    journal = Journal(config.paths.out_dir)
    inputs = rehearsal_inputs(config) if settings.rehearse else live_inputs(config, settings, say)
    feeds = NewsFeeds(settings.rss) if settings.rss else None
    with ExitStack() as stack:
        notifier = stack.enter_context(Notifier(settings.notify, say))
        claim_directories(config.paths, stack, "rehearsal" if settings.rehearse else "forward")
        if is_new := not journal.exists():
            starting.begin(journal, config, settings, inputs, clock.now())
        state = LiveState(journal, journal.start())
        setup = starting.same_setup(config, inputs, state)

        replies = JournalledReplies(config.paths.checkpoint / REPLIES_FILE)
        stack.enter_context(replies)
        client = None
        if config.may_ask:
            client = LLMClient(config.llm, replies, replies.gate, say, replies.seconds_left)
        decider = setup.decider(client and stack.enter_context(client))
        engine, uncommitted = starting.read_journal(setup, journal, state, replies, decider)

        # Nothing was refused, so the run goes on.
        stack.enter_context(logging_to(config.paths.out_dir))
        if settings.rehearse:
            clock = SimulatedClock(state.latest, settings.speed)
            write_record(setup, starting.info_of(setup))  # for the whole period, as a backtest does
        notifier.title = f"banknifty paper: {setup.info.source}"
        recorder = Recorder(journal, state, clock, say, notifier)
        ask_within = timedelta(minutes=settings.ask_within or inputs.feed.ask_within)
        timetable = Timetable(inputs.feed, config.every, ask_within)
        loop = Loop(TickTaker(engine, recorder, timetable, decider, replies), inputs, feeds)
        loop.announcer.resume()
        if state.is_old:
            _say_what_has_changed(recorder, config)
        starting.note_the_terms(recorder, setup, inputs)
        if state.ticks:  # a kill may have left the checkpoint behind the journal
            loop.taker.commit(uncommitted)
        if is_new or not settings.once:
            _introduce(recorder, setup, inputs)
        with _announcing_a_stop(recorder):
            loop.publisher.is_behind = bool(uncommitted) or not settings.once
            if settings.once:
                loop.do_what_is_due()
            else:
                loop.run()
                if state.is_forward and state.held:
                    recorder.announce(f"The run has reached its --end.{_what_is_left(state)}")
        return None if settings.once else loop.publisher.finish()


def _say_what_has_changed(recorder: Recorder, config: AppConfig) -> None:
    release, kept = recorder.state.start.release, config.paths.out_dir / starting.EARLIER_CHECKPOINT
    text = (
        f"Release {release} began this run. Its journal stays as it is, but the rules for orders "
        "and fills have been corrected since, and all its days are now priced by today's."
    )
    recorder.say(f"{text} Its logs as they stood are in {kept}." if kept.exists() else text)


def _introduce(recorder: Recorder, setup: RunSetup, inputs: Inputs) -> None:
    state, feed, now = recorder.state, inputs.feed, recorder.now()
    info = starting.info_of(setup)
    lines = [*info.labels, *info.notes]
    if isinstance(feed, ServiceFeed) and feed.source.advice:
        lines.append(feed.source.advice)
    for line in lines:
        recorder.say(line)
    doing = f"Resuming after {count(len(state.ticks), 'decision')}" if state.ticks else "Starting"
    held = f" {wording.holdings(state.held)}" if state.orders else ""
    recorder.announce(f"{now:%Y-%m-%d %H:%M} {doing}, on paper: no order is placed.{held}")


def _what_is_left(state: LiveState) -> str:
    warning = f" {wording.holdings(state.held)} No exit is announced while the run is stopped."
    return warning if state.is_forward and state.held else ""


@contextlib.contextmanager
def _announcing_a_stop(recorder: Recorder) -> Iterator[None]:
    """Announce a stop, so that whoever gets the notices learns that no more will come."""
    try:
        yield
    except BudgetReached as stop:
        recorder.announce(f"Stopped: {stop}{_what_is_left(recorder.state)}")
    except (KeyboardInterrupt, BankNiftyError, OSError) as stop:
        recorder.announce(f"Stopped: {str(stop) or 'interrupted.'}{_what_is_left(recorder.state)}")
        raise

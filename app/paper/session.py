"""A whole forward run: start it or pick it up, and go on until it is stopped."""

import contextlib
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from datetime import timedelta
from functools import partial

from app.backtest.outputs import claim_directories, write_record
from app.backtest.paths import with_absolute_paths
from app.backtest.setup import RunSetup
from app.checkpoint import REPLIES_FILE
from app.config import AppConfig
from app.dataio.contracts import open_chain
from app.engine import Decider
from app.errors import BankNiftyError, BudgetReached
from app.fetch.source import Say
from app.llm import LLMClient
from app.logging_setup import logging_to
from app.paper.announcer import OrderLog
from app.paper.feed.bars import BarIntake, ServiceFeed
from app.paper.feed.contracts import ChainIntake, ContractIntake
from app.paper.feed.inputs import Inputs, live_inputs, rehearsal_inputs
from app.paper.feed.rss import NewsFeeds
from app.paper.feed.texts import FileIntake, RssIntake
from app.paper.journal.copies import DataCopies
from app.paper.journal.entries import NewCalendar
from app.paper.journal.file import Journal
from app.paper.journal.state import LiveState
from app.paper.loop import Loop, TickTaker
from app.paper.orders.of_plans import PlanOrders
from app.paper.publisher import Publisher
from app.paper.recorder import (
    Clock,
    JournalledReplies,
    Notifier,
    RealClock,
    Recorder,
    SimulatedClock,
)
from app.paper.replay import LiveEngine
from app.paper.starting import begin, info_of, read_journal, same_setup
from app.paper.timetable import Timetable
from app.paper.wording import holdings
from app.settings.paper import PaperSettings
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
    config = with_absolute_paths(replace(config, delay=1, checkpoint_interval=0))
    clock: Clock = RealClock()
    journal = Journal(config.paths.out_dir)
    inputs = rehearsal_inputs(config) if settings.rehearse else live_inputs(config, settings, say)
    feeds = NewsFeeds(settings.rss) if settings.rss else None
    with ExitStack() as stack:
        notifier = stack.enter_context(Notifier(settings.notify, say))
        claim_directories(config.paths, stack, "rehearsal" if settings.rehearse else "forward")
        if is_new := not journal.exists():
            begin(journal, config, settings, inputs, clock)
        state = LiveState(journal, journal.start())
        setup = same_setup(config, inputs, state)

        replies = JournalledReplies(config.paths.checkpoint / REPLIES_FILE)
        stack.enter_context(replies)
        client = None
        if config.may_ask:
            client = LLMClient(config.llm, replies, replies.gate, say, replies.seconds_left)
        decider = setup.decider(client and stack.enter_context(client))
        engine, uncommitted = read_journal(setup, journal, state, replies, decider)

        # Nothing was refused, so the run goes on.
        stack.enter_context(logging_to(config.paths.out_dir))
        if settings.rehearse:
            clock = SimulatedClock(state.latest, settings.speed)
            write_record(setup, info_of(setup))  # for the whole period, as a backtest does
        notifier.title = f"banknifty paper: {setup.info.source}"
        recorder = Recorder(journal, state, clock, say, notifier)
        # A rehearsal ends at its last tick, as the backtest that it must equal does.
        engine.end = setup.ticks[-1].time if settings.rehearse else inputs.period.end
        orders = OrderLog(recorder, config.paths.out_dir)
        loop = _loop(engine, settings, inputs, clock, orders, decider, replies, feeds)
        loop.trader.resume(uncommitted)
        _note_the_calendar(recorder, inputs)
        if is_new or not settings.once:
            _introduce(orders, setup, loop)
        with _announcing_a_stop(recorder):
            # A kill may have left the report behind the journal.
            if uncommitted or not settings.once:
                loop.publisher.refresh()
            if settings.once:
                loop.do_what_is_due()
            else:
                loop.run()
        return None if settings.once else loop.publisher.finish()


def _loop(
    engine: LiveEngine,
    settings: PaperSettings,
    inputs: Inputs,
    clock: Clock,
    orders: OrderLog,
    decider: Decider,
    replies: JournalledReplies,
    feeds: NewsFeeds | None,
) -> Loop:
    config, feed, recorder = engine.setup.config, inputs.feed, orders.recorder
    ask_within = timedelta(minutes=settings.ask_within or feed.ask_within)
    timetable = Timetable(feed, config.every, ask_within)
    calendar = config.calendar or config.paths.data_dir / "calendar.toml"
    copies, files = DataCopies(recorder.journal.directory, calendar), inputs.contract_files
    broker = chain = plan_orders = None
    if isinstance(feed, ServiceFeed) and config.verdict.trade != "index":
        broker = ContractIntake(feed, config.verdict, recorder, copies, files)
    if config.baskets:
        chain = ChainIntake(recorder, files, inputs.stored.market.chain if inputs.stored else None)
    else:
        from_files = partial(open_chain, config.index, config.verdict.trade, files, None)
        plan_orders = PlanOrders(config, orders, broker.bars if broker else from_files)
    return Loop(
        clock=clock,
        recorder=recorder,
        timetable=timetable,
        bars=BarIntake(feed, recorder),
        rss=RssIntake(feeds, recorder) if feeds else None,
        files=None if inputs.stored else FileIntake(config, recorder),
        broker=broker,
        chain=chain,
        trader=TickTaker(engine, decider, replies, timetable, orders, plan_orders),
        publisher=Publisher(engine, recorder, timetable, files, broker, copies),
        end=inputs.period.end,
    )


def _note_the_calendar(recorder: Recorder, inputs: Inputs) -> None:
    calendar = replace(inputs.feed.calendar, inferred={})
    if calendar != recorder.state.calendar:
        recorder.record(NewCalendar(at=recorder.now(), calendar=calendar))


def _introduce(orders: OrderLog, setup: RunSetup, loop: Loop) -> None:
    recorder = orders.recorder
    state, feed, now = recorder.state, loop.timetable.feed, recorder.now()
    info = info_of(setup)
    lines = [*info.labels, *info.notes]
    if isinstance(feed, ServiceFeed) and feed.source.advice:
        lines.append(feed.source.advice)
    for line in lines:
        recorder.say(line)
    doing = f"Resuming after {count(len(state.ticks), 'tick')}" if state.ticks else "Starting"
    held = f" {holdings(orders.held())}" if state.orders else ""
    recorder.announce(f"{now:%Y-%m-%d %H:%M} {doing}, on paper: no order is placed.{held}")


@contextlib.contextmanager
def _announcing_a_stop(recorder: Recorder) -> Iterator[None]:
    """Whoever gets the notices should learn that no more will come."""
    try:
        yield
    except BudgetReached as stop:
        recorder.announce(f"Stopped: {stop}")
    except (KeyboardInterrupt, BankNiftyError, OSError) as stop:
        recorder.announce(f"Stopped: {str(stop) or 'interrupted.'}")
        raise

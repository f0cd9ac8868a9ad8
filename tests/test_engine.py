from datetime import time, timedelta

import pytest

from app.checkpoint import logs
from app.engine import Engine
from app.errors import InputError
from app.market.clock import ticks_of
from app.models import Decision, Rules, TradePlan
from tests.support.markets import at, data_of, level_bars, trade_plan

MONDAY, TUESDAY = "2024-01-01", "2024-01-02"
LONG, SHORT = trade_plan("long", 100, 108, 95), trade_plan("short", 100, 92, 105)
NO_TRADE, INVALID = TradePlan.no_trade("stand aside"), Decision(None, fault="nonsense")


class Session:
    """Two level days at 100, with the prices and the plans that a test names."""

    def __init__(self, plans, prices=(), **rules):
        bars = level_bars(MONDAY, TUESDAY)
        for start, price in dict(prices).items():
            bars.loc[bars["datetime"] >= start, ["open", "high", "low", "close"]] = price
        market = data_of(banknifty_1m=bars).market()
        self.plans, self.views, self.steps = {at(t): p for t, p in plans.items()}, {}, []
        engine = Engine(market, self, Rules(**rules))
        self.book = engine.run(ticks_of(market.minutes.time, market.calendar), self.steps.append)
        self.trades = [
            (
                f"{t.position.entry_time:%a %H:%M}",
                f"{t.exit_time:%a %H:%M}",
                t.exit_price,
                t.exit_reason,
            )
            for step in self.steps
            for t in (change.state for change in step.changes if change.event == "exit")
        ]

    def decide(self, view):
        self.views[f"{view.time:%a %H:%M}"] = view
        return self.plans.get(view.time, INVALID)

    def log(self, name):
        rows = logs.rows_of(self.steps)[name]
        return logs.table_of(name, rows, "a test").to_pandas()


def test_no_trade_exits_at_the_last_close_before_the_tick():
    plans = {f"{MONDAY} 09:15": LONG, f"{MONDAY} 10:15": NO_TRADE}
    session = Session(plans, {f"{MONDAY} 10:14": 101, f"{MONDAY} 10:15": 104})
    assert session.trades == [("Mon 09:15", "Mon 10:15", 101, "no_trade")]


def test_flip_exits_and_the_new_plan_waits_for_its_own_entry():
    plans = {f"{MONDAY} 09:15": LONG, f"{MONDAY} 10:15": SHORT}
    session = Session(plans, {f"{MONDAY} 10:00": 102, f"{MONDAY} 10:40": 100})
    assert session.trades == [("Mon 09:15", "Mon 10:15", 102, "flip")]
    assert (session.book.position.side, session.book.position.entry_time.minute) == ("short", 40)


def test_same_side_keeps_the_entry_and_takes_the_new_levels():
    plans = {f"{MONDAY} 09:15": LONG, f"{MONDAY} 10:15": trade_plan("long", 101, 103, 99)}
    session = Session(plans, {f"{MONDAY} 10:30": 103})
    assert session.trades == [("Mon 09:15", "Mon 10:30", 103, "target")]
    assert session.book.last_trade.position.entry_price == 100


def test_unfilled_plan_expires_at_the_next_tick():
    plans = {f"{MONDAY} 09:15": trade_plan("long", 99, 108, 95)}
    session = Session(plans, {f"{MONDAY} 10:15": 99})
    assert (session.trades, session.book.position) == ([], None)


def test_plan_does_not_enter_again_after_its_exit():
    session = Session({f"{MONDAY} 09:15": LONG}, {f"{MONDAY} 09:20": 95, f"{MONDAY} 09:30": 100})
    assert (len(session.trades), session.book.position) == (1, None)


def test_invalid_tick_leaves_the_position_its_levels():
    session = Session({f"{MONDAY} 09:15": LONG}, {f"{MONDAY} 13:00": 95})
    assert session.trades == [("Mon 09:15", "Mon 13:00", 95, "stoploss")]


def test_an_impossible_plan_from_code_stops_the_run_and_names_the_tick():
    with pytest.raises(InputError, match=f"{MONDAY} 09:15 is impossible"):
        Session({f"{MONDAY} 09:15": trade_plan("long", 100, 95, 108)})


def test_an_impossible_plan_from_a_model_makes_the_tick_invalid():
    session = Session({f"{MONDAY} 09:15": Decision(trade_plan("long", 100, 95, 108))})
    first = session.log("trade_log").iloc[0]
    assert (first["status"], session.book.position) == ("invalid", None)
    assert "stoploss < entry_at < target" in first["brief_reason"]


def test_closing_plan_never_opens_a_position():
    session = Session({f"{MONDAY} 15:30": LONG})
    assert (session.steps[7].book.plan, session.book.position) == (None, None)


def test_closing_flip_only_flattens():
    session = Session({f"{MONDAY} 15:15": LONG, f"{MONDAY} 15:30": SHORT})
    assert session.trades == [("Mon 15:15", "Mon 15:30", 100, "flip")]
    assert session.book.position is None


@pytest.mark.parametrize(("opening", "reason"), [(90, "stoploss"), (109, "target")])
def test_carried_position_exits_at_an_open_beyond_its_levels_before_the_decider_is_asked(
    opening, reason
):
    session = Session({f"{MONDAY} 15:15": LONG, f"{MONDAY} 15:30": LONG}, {TUESDAY: opening})
    assert session.trades == [("Mon 15:15", "Tue 09:15", opening, reason)]
    assert session.views["Tue 09:15"].position is None


def test_morning_no_trade_exits_at_the_opening_price():
    session = Session({f"{MONDAY} 15:15": LONG, f"{TUESDAY} 09:15": NO_TRADE}, {TUESDAY: 102})
    assert session.trades == [("Mon 15:15", "Tue 09:15", 102, "no_trade")]


def test_memory_describes_the_last_trade_from_its_exit_on():
    session = Session({f"{MONDAY} 09:15": LONG}, {f"{MONDAY} 10:30": 108})
    assert session.views["Mon 10:15"].memory == ""
    assert session.views["Mon 11:15"].memory == session.views["Tue 15:30"].memory
    assert session.views["Mon 11:15"].memory == (
        "long, entered at 100.00 (2024-01-01 09:15), closed at 108.00 (2024-01-01 10:30) "
        "by target, P&L +8.00%"
    )


def test_independent_days_flatten_at_the_close_and_forget():
    session = Session({f"{MONDAY} 15:15": LONG, f"{MONDAY} 15:30": LONG}, independent_days=True)
    assert session.trades == [("Mon 15:15", "Mon 15:30", 100, "day_end")]
    assert session.views["Tue 09:15"].memory == ""


def test_stats_log_has_a_row_for_each_change_by_value_and_each_close():
    moved = trade_plan("long", 100, 109, 95)
    plans = {"09:15": LONG, "10:15": LONG.model_copy(), "11:15": moved, "12:15": moved}
    session = Session({f"{MONDAY} {t}": p for t, p in plans.items()}, {f"{TUESDAY} 10:00": 109})
    stats = session.log("stats_log")
    assert list(stats["event"]) == ["entry", "levels", "close", "exit", "close"]
    assert list(stats["open_position"]) == [True, True, True, False, False]
    assert stats["pnl_pct"].sum() == pytest.approx(9)
    assert [len(session.log(name)) for name in logs.SCHEMAS] == [16, 5, 2, 12]


def test_with_a_delay_the_earlier_plan_stands_and_a_flatten_fills_at_a_later_open():
    plans = {f"{MONDAY} 09:15": LONG, f"{MONDAY} 10:15": NO_TRADE}
    session = Session(plans, {f"{MONDAY} 10:16": 102, f"{MONDAY} 10:18": 103}, delay=3)
    assert session.trades == [("Mon 09:18", "Mon 10:18", 103, "no_trade")]


def test_with_a_delay_the_old_stop_holds_until_the_new_one_takes_effect():
    plans = {f"{MONDAY} 09:15": LONG, f"{MONDAY} 10:15": trade_plan("long", 100, 108, 80)}
    assert Session(plans, {f"{MONDAY} 10:17": 94}, delay=3).trades[0][1:] == (
        "Mon 10:17",
        94,
        "stoploss",
    )
    later = Session(plans, {f"{MONDAY} 10:18": 94}, delay=3)
    assert later.trades == []
    assert list(later.log("stats_log").query("event == 'levels'")["event_time"]) == [
        at(f"{MONDAY} 10:18")
    ]


def test_answer_slower_than_the_next_tick_takes_effect_after_it_arrived():
    slow = Decision(LONG, arrived=at(f"{MONDAY} 10:20:00"))
    unasked = Decision(None, missed=True)
    session = Session({f"{MONDAY} 09:15": slow, f"{MONDAY} 10:15": unasked})
    assert session.book.position.entry_time == at(f"{MONDAY} 10:21")


def test_missed_tick_cancels_an_entry_and_leaves_a_stop_working():
    missed = Decision(None, missed=True)
    waiting = {f"{MONDAY} 09:15": trade_plan("long", 98, 108, 95), f"{MONDAY} 10:15": missed}
    assert Session(waiting, {f"{MONDAY} 10:30": 98}).book.position is None
    holding = Session({f"{MONDAY} 09:15": LONG, f"{MONDAY} 10:15": missed}, {f"{MONDAY} 10:30": 94})
    assert holding.trades == [("Mon 09:15", "Mon 10:30", 94, "stoploss")]
    assert holding.log("trade_log")["status"][1] == "missed"


def test_market_entry_takes_the_next_open_and_leaves_there_if_that_is_past_its_stop():
    plans = {f"{MONDAY} 10:15": TradePlan.at_market("long", 108, 95)}
    assert Session(plans, {f"{MONDAY} 10:15": 103}).book.position.entry_price == 103
    gapped = Session(plans, {f"{MONDAY} 10:15": 90})
    assert gapped.trades == [("Mon 10:15", "Mon 10:15", 90, "stoploss")]
    assert gapped.book.last_trade.points == 0


NOT_ASKED = Decision(NO_TRADE, asked=False)
MISSED = Decision(None, fault="late", missed=True)


@pytest.mark.parametrize("close", [NOT_ASKED, MISSED])
def test_a_slow_plan_does_not_outlive_a_close_that_got_no_answer(close):
    session = Session({f"{MONDAY} 15:15": LONG, f"{MONDAY} 15:30": close}, delay=15)
    assert session.book.position is None


def test_a_slow_plan_still_flattens_after_a_missed_close():
    plans = {f"{MONDAY} 09:15": LONG, f"{MONDAY} 15:15": NO_TRADE, f"{MONDAY} 15:30": MISSED}
    assert Session(plans, delay=15).trades == [("Mon 09:30", "Tue 09:15", 100, "no_trade")]


@pytest.mark.parametrize(
    ("plan", "jump_to", "filled_at"),
    [
        (trade_plan("long", 99, 108, 95), 98, 98),  # a limit order, at a better price
        (trade_plan("long", 101, 108, 95), 102, 102),  # a stop order, at a worse one
        (trade_plan("short", 101, 92, 105), 102, 102),
        (trade_plan("short", 99, 92, 105), 98, 98),
        (trade_plan("long", 99, 108, 95), 102, None),  # the price ran away from it
        (trade_plan("long", 101, 108, 95), 98, None),
    ],
)
def test_fill_gaps_fills_an_entry_that_a_whole_bar_jumps_over(plan, jump_to, filled_at):
    script = {f"{MONDAY} 09:15": plan}, {f"{MONDAY} 09:30": jump_to}
    position = Session(*script, fill_gaps=True).book.position
    assert (position and position.entry_price) == filled_at
    assert Session(*script).book.position is None


@pytest.mark.parametrize(("jump_to", "filled"), [(99, True), (101, False)])
def test_a_buy_at_the_last_price_is_a_limit_order(jump_to, filled):
    session = Session({f"{MONDAY} 10:15": LONG}, {f"{MONDAY} 10:15": jump_to}, fill_gaps=True)
    assert bool(session.book.position) == filled


def test_a_delayed_plan_fills_a_gap_that_opened_while_it_was_on_its_way():
    plans, prices = {f"{MONDAY} 09:15": trade_plan("long", 99, 108, 95)}, {f"{MONDAY} 09:17": 97}
    position = Session(plans, prices, fill_gaps=True, delay=5).book.position
    assert (position.entry_time.minute, position.entry_price) == (20, 97)


@pytest.mark.parametrize(
    ("square_off", "closed"),
    [
        (time(15, 0), ("Mon 15:00", 101)),  # between ticks: at that bar's open
        (time(15, 15), ("Mon 15:15", 101)),  # at a tick: at the last price
        (time(15, 45), ("Mon 15:30", 102)),  # never past the close
    ],
)
def test_square_off_closes_the_position(square_off, closed):
    prices = {f"{MONDAY} 15:00": 101, f"{MONDAY} 15:15": 102}
    session = Session({f"{MONDAY} 09:15": LONG}, prices, square_off=square_off)
    assert session.trades == [("Mon 09:15", *closed, "square_off")]


@pytest.mark.parametrize("delay", [0, 30])
def test_nothing_opens_after_the_square_off(delay):
    plans = {f"{MONDAY} 13:15": trade_plan("long", 99, 108, 95), f"{MONDAY} 14:15": LONG}
    session = Session(plans, {f"{MONDAY} 13:50": 99}, square_off=time(13, 30), delay=delay)
    assert session.trades == []
    assert session.book.position is None


def test_a_view_cannot_be_moved_to_a_later_time():
    view = Session({}).views["Mon 10:15"]
    with pytest.raises(AttributeError):
        view.time += timedelta(hours=5)
    with pytest.raises(AttributeError):
        view.last_price = 1
    assert view.minutes(1).time[-1] == at(f"{MONDAY} 10:14")

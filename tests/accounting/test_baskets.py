"""A basket log, priced. The index stands at 1,000, an option at 100, and a lot is 10."""

from dataclasses import replace
from datetime import time
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pytest

from app.accounting import Account, closed, load_rates
from app.accounting.margin import limits_for
from app.checkpoint import basket_log
from app.config import VerdictSettings
from app.models import BasketPlan, Leg
from app.models.instruments import Contract
from tests.accounting.books import level, source_of
from tests.desks.session import CALL, MONDAY, PUT, THURSDAY, TUESDAY, Session, bars_of, market_of

HEDGE = Contract("BANKNIFTY", THURSDAY, "CE", 1050.0)


def sell(kind="CE", **rest):
    return Leg(side="sell", type=kind, **rest)


def until_noon(*legs):
    return {"10:15": BasketPlan(legs=legs, exit_at=time(12))}


def opened(session, record=None, source=None):
    rows = [row for step in session.steps for row in basket_log.rows_of(step)]
    log = pa.Table.from_pylist(rows, basket_log.SCHEMA).to_pandas()
    ticks = pd.DataFrame(
        [(step.time, step.phase, 1000.0) for step in session.steps],
        columns=["timestamp", "phase", "last_price"],
    )
    bars = session.market.minutes.to_frame()
    account = Account(VerdictSettings(trade="basket"), "BANKNIFTY", load_rates(), ticks, bars)
    statement = account.price_baskets(log)
    return account.with_legs(statement.ledger, source, record), statement


def priced(plans, **market):
    return opened(Session(plans, **market))[1]


def test_a_trade_runs_from_flat_to_flat():
    plans = until_noon(sell(), sell("PE")) | {"13:15": BasketPlan(legs=[sell()], exit_at=time(14))}
    statement = priced(plans, call=bars_of({"11:00": 90}), put=bars_of({"11:00": 104}))
    first = statement.trades.iloc[0]
    assert statement.trades["trade_id"].tolist() == ["20240101-1015", "20240101-1315"]
    assert first["legs"] == "sell 1 2024-01-04 1000 CE; sell 1 2024-01-04 1000 PE"
    assert (str(first["exit_time"]), first["exit_reason"]) == ("2024-01-01 12:00:00", "exit_at")
    assert first["gross_inr"] == 100 - 40
    assert statement.fills["trade"].tolist() == [1, 1, 1, 1, 2, 2]


def test_every_order_pays_the_slippage_and_charges_of_its_instrument():
    statement = priced(until_noon(sell(), Leg(side="buy", type="INDEX")))
    index, option = statement.fills[:2].sort_values("type", ascending=False).to_dict("records")
    charges = load_rates().charges(MONDAY, False, 100, 10, option=True, index="BANKNIFTY")
    assert (index["slippage"], option["slippage"]) == (20, 5)
    assert option["charges_inr"] == round(sum(charges.values()), 2)
    assert index["brokerage"] == 3
    paid = statement.fills[["charges_inr", "slippage"]].sum().sum()
    assert statement.trades["net_inr"].item() == pytest.approx(-paid, abs=0.02)


def test_a_partial_exit_is_booked_against_the_average_price():
    lots = {"10:15": 1, "11:15": 3, "12:15": 1}
    plans = {at: BasketPlan(legs=[sell(lots=n)]) for at, n in lots.items()}
    call = bars_of({"11:00": 130, "12:00": 110, "13:00": 50})
    statement = priced(plans | {"13:15": BasketPlan.close()}, call=call)
    assert statement.trades["gross_inr"].item() == 10 * (100 + 2 * 130 - 2 * 110 - 50)


def test_a_basket_held_overnight_is_valued_each_day_and_has_paid_only_for_its_entry():
    session = Session({"10:15": BasketPlan(legs=[sell()])}, bars_of({"15:00": 90, "Tue 10:00": 95}))
    account, statement = opened(session)
    paid = statement.trades["costs_inr"].item()
    assert statement.trades["exit_reason"].item() == "open"
    assert closed(statement.trades).empty
    assert statement.daily_pnl(account.marks) == pytest.approx([100 - paid, -50], abs=0.011)


def test_a_stop_says_how_much_more_its_bars_worst_price_would_have_cost():
    statement = priced(until_noon(sell(stop_pct=25)), call=bars_of({"11:00": (100, 140, 100, 110)}))
    assert statement.trades["gross_inr"].item() == -250
    assert statement.trades["stop_gap_inr"].item() == 150


def test_what_a_seller_risked_does_not_trust_the_stop():
    trade = priced(until_noon(sell(stop_pct=25)), call=bars_of(price=20.0)).trades.iloc[0]
    assert trade["risked_inr"] == 10 * (93 - 20)
    assert trade["margin_inr"] == 10 * (93 - 20 + 20)


def test_a_spread_risks_its_width_even_if_its_legs_fill_a_minute_apart():
    hedge = bars_of(price=5.0, silent=[("10:15", "10:15")])
    market = market_of({CALL: bars_of(price=20.0), HEDGE: hedge})
    statement = priced(until_noon(sell(), Leg(side="buy", type="CE", strike=1050)), market=market)
    assert statement.trades["risked_inr"].item() == 10 * (50 - 15)


def test_a_basket_that_was_only_half_entered_counts_its_loss_and_its_margin():
    call, put = bars_of({"10:18": 30}, price=20.0), bars_of(silent=[("10:15", "10:30")])
    statement = priced(until_noon(sell(), sell("PE")), call=call, put=put)
    assert statement.trades["exit_reason"].item() == "unfilled"
    assert statement.trades["gross_inr"].item() == -100
    assert statement.trades["margin_inr"].item() == 930
    assert PUT.name in statement.declined["reason"].item()


def test_an_exit_that_waited_is_flagged():
    statement = priced(until_noon(sell()), call=bars_of(silent=[("12:00", "12:30")]))
    assert "It waited" in statement.trades["price_note"].item()
    assert statement.missing_prices == 1


def test_a_run_that_opened_nothing_has_an_empty_statement():
    account, statement = opened(Session({}))
    assert statement.trades.empty
    assert statement.daily_pnl(account.marks).tolist() == [0, 0]


def test_the_record_keeps_the_bars_of_the_legs_on_the_days_held():
    session, names = Session(until_noon(sell())), {"expiry": THURSDAY, "strike": 1000}
    files = source_of(level(100, MONDAY, TUESDAY, **names), level(100, MONDAY, type="PE", **names))
    opened(session, source=files)[0].save(Path("record"))
    kept = opened(session, record=Path("record"))[0].bars
    assert kept["contract"].value_counts().to_dict() == {CALL.name: 375}


def test_a_trade_that_ends_in_its_entry_minute_has_its_margin_and_its_risk():
    call = bars_of({"10:15": (20, 30, 20, 20)}, price=20.0)
    trade = priced(until_noon(sell(stop_pct=25)), call=call).trades.iloc[0]
    assert trade["entry_time"] == trade["exit_time"]
    assert (trade["risked_inr"], trade["margin_inr"]) == (730, 930)


def test_only_the_legs_that_are_still_open_are_held():
    plan = BasketPlan(legs=[sell(), sell("PE", stop_pct=25)])
    statement = priced({"10:15": plan}, put=bars_of({"11:00": 130}))
    assert statement.held["contract"].tolist() == [CALL.name]


def test_a_settled_leg_pays_as_an_exercise_and_a_worthless_one_pays_nothing():
    options = [Contract("BANKNIFTY", MONDAY, "CE", strike) for strike in (900.0, 1100.0)]
    plan = BasketPlan(legs=[Leg(side="buy", type="CE", strike=one.strike) for one in options])
    statement = priced({"10:15": plan}, market=market_of(dict.fromkeys(options, bars_of())))
    exercised, worthless = statement.fills[2:].to_dict("records")
    assert (exercised["price"], exercised["stt"], exercised["slippage"]) == (100, 1.25, 0)
    assert (worthless["price"], worthless["charges_inr"], worthless["slippage"]) == (0, 0, 0)
    assert statement.missing_prices == 0


def test_a_sold_option_whose_hedge_has_expired_is_closed_for_its_margin_at_the_next_open():
    market = market_of(dict.fromkeys((CALL, replace(CALL, expiry=MONDAY)), bars_of(price=20.0)))
    plan = BasketPlan(legs=[sell(expiry=THURSDAY), Leg(side="buy", type="CE")])
    limits = limits_for("BANKNIFTY", VerdictSettings(capital=900))
    trade = priced({"10:15": plan}, market=market, limits=limits).trades.iloc[0]
    assert (trade["exit_reason"], str(trade["exit_time"])) == ("margin", "2024-01-02 09:15:00")
    assert (trade["margin_inr"], trade["stale"]) == (930, False)

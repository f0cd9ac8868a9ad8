"""Contract files whose opens, names or expiries are not what they seem."""

from datetime import date
from pathlib import Path

import pandas as pd
import pytest

from app.accounting import ContractSource
from app.errors import InputError
from app.market.bars import Bars
from tests.accounting.books import (
    FRI,
    MON,
    NEXT_WED,
    THU,
    TUE,
    WED,
    account_of,
    bars,
    level,
    orders,
    priced,
    signal,
    source_of,
    ticks_of,
)

MORNING = signal(f"{MON} 10:00", f"{MON} 11:00")


def future(price, *days, expiry=NEXT_WED):
    return level(price, *days, type="FUT", expiry=expiry)


def opening_at_the_last_close(**columns):
    prices = {"10:00": (300, 300), "10:03": (300, 360), "11:00": (360, 362), "11:01": (362, 361)}
    return bars({f"{MON} {clock}": pair for clock, pair in prices.items()}, **columns)


def test_where_a_file_opens_bars_at_the_last_close_orders_fill_at_the_close():
    account = account_of(opening_at_the_last_close())
    assert orders(account.price(pd.DataFrame([MORNING])), "price") == [(360,), (361,)]
    assert "most bars open at the last close" in " ".join(account.notes)


def test_the_record_remembers_that_its_opens_are_stale():
    first = account_of(opening_at_the_last_close())
    first.price(pd.DataFrame([MORNING]))
    first.save(Path("record"))
    account = account_of(trade="option", record=Path("record"))
    assert orders(account.price(pd.DataFrame([MORNING])), "price") == [(360,), (361,)]


def test_a_synthetic_open_is_as_good_as_its_close():
    statement = priced(MORNING, opening_at_the_last_close(synthetic=1))
    assert orders(statement, "price") == [(300,), (362,)]


@pytest.mark.parametrize(
    ("trade", "kind", "price"),
    [("future", "FUT", 21_500), ("future", "FUT", 4_820_000), ("option", "CE", 30_000)],
)
def test_prices_of_another_index_or_in_paise_are_refused(trade, kind, price):
    with pytest.raises(InputError, match=r"options_1m.csv: .* with the index at 48,000"):
        account_of(level(price, MON, type=kind), trade=trade)


def test_they_are_refused_before_a_run_too():
    day, index = date(2024, 1, 8), Bars.of(level(48_000, MON))
    with pytest.raises(InputError, match="another instrument's price"):
        source_of(future(21_500, MON)).require("BANKNIFTY", "future", day, day, index)


def moved_from_the_25th_to_the_30th():
    before = future(48_100, MON, TUE, expiry="2024-01-25")
    return before, future(48_400, WED, THU, expiry="2024-01-30")


def test_a_position_is_carried_across_a_moved_expiry():
    account = account_of(*moved_from_the_25th_to_the_30th(), trade="future")
    statement = account.price(pd.DataFrame([signal(f"{MON} 10:00", f"{THU} 10:00")]))
    assert statement.trades["gross_inr"].item() == 300 * 15
    assert orders(statement, "purpose") == [("entry",), ("exit",)]
    assert "moved expiry" in account.notes[0]


def test_a_new_signal_does_not_choose_the_date_that_was_given_up():
    late = signal(f"{THU} 10:00", f"{THU} 11:00")
    statement = priced(late, *moved_from_the_25th_to_the_30th(), trade="future")
    assert statement.trades["contract"].item() == "BANKNIFTY 2024-01-30 FUT"


def test_a_prompt_does_not_learn_of_a_moved_expiry_early():
    seen = source_of(*moved_from_the_25th_to_the_30th()).expiries("BANKNIFTY")
    assert {str(day): str(time.date()) for day, time in seen.items()} == {
        "2024-01-25": MON,
        "2024-01-30": WED,
    }


def test_next_weeks_contract_is_no_moved_expiry():
    account = account_of(level(100, MON), level(200, TUE, expiry="2024-01-16"))
    assert list(map(str, account.stores["option"].expiries)) == [WED, "2024-01-16"]


def test_an_expiry_stated_on_a_holiday_rolls_on_the_day_before():
    days = ["2024-01-24", "2024-01-25", "2024-01-29"]  # the 26th is Republic Day
    near = future(48_100, *days[:2], expiry="2024-01-26")
    far = future(48_400, *days, expiry="2024-02-29")
    held = signal(f"{days[0]} 10:00", f"{days[2]} 10:00")
    statement = priced(held, near, far, trade="future", ticks=ticks_of(days=days))
    assert orders(statement, "time", "purpose")[1:3] == [
        ("2024-01-25 15:30", "roll out"),
        ("2024-01-25 15:30", "roll in"),
    ]


def test_a_position_valued_at_an_old_price_is_flagged():
    held = signal(f"{MON} 10:00", f"{WED} 15:30", exit_reason="open")
    statement = priced(held, future(48_100, MON), trade="future")
    assert f"last traded price, of {MON} 15:29" in statement.trades["price_note"].item()
    assert statement.missing_prices == 1


def test_a_day_held_with_no_trade_is_flagged():
    held = signal(f"{MON} 10:00", f"{WED} 10:00")
    statement = priced(held, future(48_100, MON, WED), trade="future")
    assert f"did not trade on {TUE}" in statement.trades["price_note"].item()


@pytest.mark.parametrize(("rolls", "name"), [(True, f"BANKNIFTY {NEXT_WED} FUT"), (False, "")])
def test_after_a_roll_the_ledger_names_the_contract_that_is_held(rolls, name):
    held = signal(f"{TUE} 10:00", f"{THU} 15:30", exit_reason="open")
    later = future(48_400, WED, THU) if rolls else future(48_400, TUE)
    statement = priced(held, future(48_100, TUE, WED, expiry=WED), later, trade="future")
    assert "".join(statement.held["contract"]) == name


@pytest.mark.parametrize("written", ["a.csv", "CE/a.csv"])
def test_a_dated_folder_gives_the_day_to_a_ticker_that_gives_only_the_month(written):
    files = {(WED, written): [TUE], (WED, "last.csv"): [WED], (NEXT_WED, written): [THU, FRI]}
    for (folder, name), days in files.items():
        path = Path("options_1m", folder, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        rows = level(100, *days).drop(columns=["expiry", "strike", "type"])
        rows.assign(symbol="BANKNIFTY-Jan2024-48000-CE").to_csv(path, index=False)
    chain = ContractSource(Path()).chain("BANKNIFTY", "option")
    assert list(map(str, chain.expiries)) == [WED, NEXT_WED]


@pytest.mark.parametrize(
    ("expiries", "day", "gap"),
    [
        ([WED, "2024-01-25"], THU, f"between {WED} and 2024-01-25"),
        ([NEXT_WED], MON, f"between {MON} and {NEXT_WED}"),
        ([WED, NEXT_WED, "2024-01-25", "2024-02-29"], FRI, None),
        (["2024-11-13", "2024-11-27", "2024-12-24"], "2024-11-26", None),  # the last weekly
    ],
)
def test_a_missing_weekly_expiry_is_named(expiries, day, gap):
    first = min(pd.Timestamp(day), pd.Timestamp(expiries[0]))
    chain = [level(9, first.date(), expiry=expiry) for expiry in expiries]
    last = level(9, pd.Timestamp(day).date() + pd.Timedelta(days=1), expiry=expiries[-1])
    notes = source_of(*chain, last).chain("BANKNIFTY", "option").notes
    assert [gap in note for note in notes] == ([True] if gap else [])


@pytest.mark.parametrize(("last_bar", "filled"), [("15:39", "15:31"), ("15:29", "15:30")])
def test_an_order_at_the_indexs_close_fills_in_the_minutes_that_contracts_trade_on(
    last_bar, filled
):
    day = "2026-08-04"
    times = pd.date_range(f"{day} 09:15", f"{day} {last_bar}", freq="min")
    option = bars(dict.fromkeys(map(str, times), 100), expiry="2026-08-25")
    statement = priced(signal(f"{day} 10:00", f"{day} 15:30"), option, ticks=ticks_of(days=[day]))
    assert orders(statement, "time")[1] == (f"{day} {filled}",)

from datetime import date, timedelta
from functools import partial

import numpy as np
import pandas as pd
import pytest

from app.accounting.costs import BUILT_IN, load_rates, round_trip_points
from app.errors import InputError
from app.models.instruments import Contract

RATES = load_rates()
charges_of = partial(RATES.charges, index="BANKNIFTY")

CHANGES = [
    ("stt_pct", "2023-04-01", 0.01, 0.0125),
    ("stt_pct", "2024-10-01", 0.0125, 0.02),
    ("stt_pct", "2026-04-01", 0.02, 0.05),
    ("exchange_pct", "2024-10-01", 0.0019, 0.00173),
    ("exchange_pct", "2026-03-01", 0.00173, 0.00183),
    ("option_stt_pct", "2016-06-01", 0.017, 0.05),
    ("option_stt_pct", "2023-04-01", 0.05, 0.0625),
    ("option_stt_pct", "2024-10-01", 0.0625, 0.1),
    ("option_stt_pct", "2026-04-01", 0.1, 0.15),
    ("option_exchange_pct", "2024-10-01", 0.05, 0.03503),
    ("option_exchange_pct", "2026-03-01", 0.03503, 0.03553),
    ("margin_expiry_day_pct", "2024-11-20", 0, 2),
    ("margin_expiry_day_offset_pct", "2025-02-10", 100, 0),
    ("exercise_stt_pct", "2026-04-01", 0.125, 0.15),
    ("exercise_strike_stt_pct", "2019-09-01", 0.125, 0),
    ("lot_banknifty", "2015-10-30", 25, 30),
    ("lot_banknifty", "2016-07-01", 30, 40),
    ("lot_banknifty", "2018-10-26", 40, 20),
    ("lot_banknifty", "2020-06-26", 20, 25),
    ("lot_banknifty", "2023-06-30", 25, 15),
    ("lot_banknifty", "2025-01-31", 15, 30),
    ("lot_banknifty", "2025-06-27", 30, 35),
    ("lot_banknifty", "2025-12-31", 35, 30),
    ("lot_nifty", "2015-10-30", 25, 75),
    ("lot_nifty", "2021-06-25", 75, 50),
    ("lot_nifty", "2024-04-26", 50, 25),
    ("lot_nifty", "2025-01-31", 25, 75),
    ("lot_nifty", "2025-12-31", 75, 65),
    ("lot_finnifty", "2024-06-26", 40, 25),
    ("lot_finnifty", "2025-01-31", 25, 65),
    ("lot_finnifty", "2025-12-31", 65, 60),
    ("lot_midcpnifty", "2024-06-25", 75, 50),
    ("lot_midcpnifty", "2025-01-31", 50, 120),
    ("lot_midcpnifty", "2025-06-27", 120, 140),
    ("lot_midcpnifty", "2025-12-31", 140, 120),
    ("lot_sensex", "2023-05-15", 15, 10),
    ("lot_sensex", "2025-01-29", 10, 20),
    ("lot_bankex", "2023-05-15", 20, 15),
    ("lot_bankex", "2025-01-29", 15, 30),
    ("bse_option_exchange_pct", "2023-11-01", 0.005, 0.0375),
    ("bse_option_exchange_pct", "2024-05-13", 0.0375, 0.0495),
    ("bse_option_exchange_pct", "2024-10-01", 0.0495, 0.0325),
]


def test_a_round_trip_in_january_2024_costs_185_81():
    orders = ("2024-01-15", [True, False], [48_000, 48_100], 15)
    items = {name: round(cost.sum(), 2) for name, cost in charges_of(*orders).items()}
    assert items == {
        "brokerage": 40.00,
        "stt": 90.19,
        "exchange": 27.39,
        "sebi": 1.44,
        "stamp": 14.40,
        "gst": 12.39,
    }
    assert round(sum(charges_of(*orders).values()).sum(), 2) == 185.81


@pytest.mark.parametrize(("item", "day", "old", "new"), CHANGES)
def test_a_rate_changes_on_its_date_and_not_before(item, day, old, new):
    eve = date.fromisoformat(day) - timedelta(days=1)
    minutes = np.array([f"{eve}T15:29", f"{day}T09:15"], dtype="datetime64[ns]")
    assert RATES.on(item, minutes).tolist() == [old, new]


def test_every_change_in_the_table_is_tested_above():
    table = {(item, str(day)) for item, (days, _) in RATES.schedules.items() for day in days[1:]}
    table = {(item, day) for item, day in table if not item.startswith(("weekly_", "freeze_"))}
    assert table == {(item, day) for item, day, *_ in CHANGES}


def test_a_sale_of_ten_lakh_pays_the_stt_and_nse_charge_of_its_day():
    days = np.array(["2023-03-31", "2023-04-01", "2024-10-01", "2026-04-01"], "datetime64[D]")
    charges = charges_of(days, False, 50_000, 20)
    assert charges["stt"] == pytest.approx([100, 125, 200, 500])
    assert charges["exchange"] == pytest.approx([19, 19, 17.3, 18.3])


def test_a_small_order_pays_brokerage_by_value():
    assert charges_of("2024-01-15", True, 10_000, 1)["brokerage"] == pytest.approx(3)


def test_days_before_the_table_take_its_first_row():
    assert RATES.lot_size("BANKNIFTY", date(2009, 1, 1)) == 25


def test_a_users_file_replaces_only_the_items_it_gives(tmp_path):
    path = tmp_path / "mine.toml"
    rows = "brokerage_inr = 0\r\nlot_nifty = [{ from = 2020-01-01, value = 7 }]\r\n"
    path.write_text(f"format_version = 1\r\n{rows}", encoding="utf-8-sig")
    rates = load_rates(path)
    charges = rates.charges("2024-01-15", False, 48_100, 15, index="BANKNIFTY")
    assert (charges["brokerage"], round(float(charges["stt"]), 2)) == (0, 90.19)
    assert rates.lot_size("NIFTY", "2026-01-01") == 7
    assert load_rates(BUILT_IN).lot_size("NIFTY", "2026-01-01") == 65


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        ("stt_pct = 0.1", "format_version = 3"),
        ("format_version = 4", "newer"),
        ("format_version = 1\nstt = 0.1", "unknown item 'stt'"),
        ("format_version = 1\nlot_banknifti = 15", "unknown item .lot_banknifti."),
        ("format_version = 3\nlot_nifty50 = 15", "Write lot_nifty"),
        ("format_version = 3\nlot_TCS = 175", "lower case"),
        ("format_version = 3\nfreeze_tcs = 7000", "needs its lot"),
        ("format_version = 3\nstrike_step_nifty = 0", "greater than 0"),
        ("format_version = 1\nstt_pct = ", "not valid TOML"),
        ("format_version = 1\nstt_pct = []", "no rows"),
        ("format_version = 1\nstt_pct = -1", "greater than or equal to 0"),
        ("format_version = 1\nstt_pct = nan", "finite"),
        ("format_version = 1\nstt_pct = '0.02%'", "valid number"),
        ("format_version = 1\nlot_nifty = 0", "greater than or equal to 1"),
        ("format_version = 1\nlot_nifty = 7.5", "multiple of 1"),
        ("format_version = 1\nstt_pct = [{ value = 1 }]", "row 1 needs `from`"),
        ("format_version = 1\nstt_pct = [{ from = '2024-01-01', value = 1 }]", "no quotes"),
        (
            "format_version = 1\n"
            "stt_pct = [{from = 2024-02-01, value = 1}, {from = 2024-01-01, value = 2}]",
            "row 2: put the dates in rising order",
        ),
    ],
)
def test_a_bad_rates_file_is_refused_by_name(tmp_path, content, complaint):
    path = tmp_path / "mine.toml"
    path.write_text(content)
    with pytest.raises(InputError, match=rf"mine\.toml.*{complaint}"):
        load_rates(path)


def test_options_pay_their_own_rates_on_the_premium():
    orders = ("2024-11-04", [True, False], [400, 600], 100)
    items = {name: round(cost.sum(), 2) for name, cost in charges_of(*orders, option=True).items()}
    assert items == {
        "brokerage": 40.00,
        "stt": 60.00,
        "exchange": 35.03,
        "sebi": 0.10,
        "stamp": 1.20,
        "gst": 13.52,
    }


def test_a_round_trip_in_points_is_its_charges_over_the_lot():
    assert round_trip_points("BANKNIFTY", date(2024, 1, 15), 48_000) == pytest.approx(185.584 / 15)
    assert round_trip_points("TCS", date(2024, 1, 15), 3_800) is None


@pytest.mark.parametrize(
    ("index", "lots"),
    [
        ("NIFTY", {"2021-06-24": 75, "2021-07-01": 75, "2021-07-22": 75, "2021-07-29": 50}),
        ("NIFTY", {"2024-12-26": 25, "2025-01-02": 75, "2025-01-23": 75, "2025-01-30": 25}),
        ("BANKNIFTY", {"2020-07-02": 20, "2020-07-23": 20, "2020-07-30": 25}),
        ("BANKNIFTY", {"2023-07-06": 25, "2023-07-20": 25, "2023-07-27": 15}),
        ("FINNIFTY", {"2024-06-25": 40, "2024-07-23": 40, "2024-07-30": 25, "2024-08-06": 25}),
        ("MIDCPNIFTY", {"2024-06-24": 75, "2024-07-22": 75, "2024-07-29": 50, "2024-08-05": 50}),
        ("SENSEX", {"2025-01-03": 10, "2025-01-07": 20, "2025-01-28": 10, "2025-02-04": 20}),
    ],
)
def test_weekly_contracts_changed_lot_on_dates_of_their_own(index, lots):
    options = {day: Contract(index, date.fromisoformat(day), "CE", 1000) for day in lots}
    assert {day: load_rates().contract_lot(option) for day, option in options.items()} == lots


def test_a_users_lots_hold_for_weekly_contracts_too(tmp_path):
    (path := tmp_path / "rates.toml").write_text("format_version = 2\nlot_nifty = 10\n")
    assert load_rates(path).contract_lot(Contract("NIFTY", date(2025, 1, 2), "CE", 1000)) == 10


def test_lots_and_strike_steps_are_those_of_nses_own_daily_file(formats):
    listed = pd.read_csv(formats / "nse_fo_bhavcopy_2026-01-27_excerpt.csv")
    for index in ("NIFTY", "BANKNIFTY", "FINNIFTY", "MIDCPNIFTY"):
        own = listed[listed["TckrSymb"] == index]
        assert set(own["NewBrdLotQty"]) == {RATES.lot_size(index, "2026-01-27").item()}
        gaps = np.diff(np.unique(own["StrkPric"].dropna()))
        assert gaps.min() == RATES.strike_step(index, date(2026, 1, 27))


@pytest.mark.parametrize(
    ("index", "future", "option"), [("NIFTY", 173, 3503), ("SENSEX", 0, 3250), ("BANKEX", 0, 3250)]
)
def test_a_crore_pays_the_charge_of_its_own_exchange(index, future, option):
    order = ("2025-06-02", True, 100_000, 100)
    assert charges_of(*order, index=index)["exchange"] == pytest.approx(future)
    assert charges_of(*order, option=True, index=index)["exchange"] == pytest.approx(option)


def test_a_users_exchange_charge_holds_on_bse_too(tmp_path):
    (path := tmp_path / "rates.toml").write_text("format_version = 2\noption_exchange_pct = 1\n")
    charges = load_rates(path).charges("2025-06-02", True, 100, 20, option=True, index="SENSEX")
    assert charges["exchange"] == 20


@pytest.mark.parametrize("option", [False, True])
@pytest.mark.parametrize(
    ("index", "day", "units", "orders"),
    [
        ("BANKNIFTY", "2024-01-15", [0, 15, 900, 915, 1800, 1815], [0, 1, 1, 2, 2, 3]),
        ("BANKNIFTY", "2026-01-15", [600, 630], [1, 2]),
        ("NIFTY", "2026-01-15", [27 * 65, 28 * 65, 55 * 65], [1, 2, 3]),  # whole lots: 1,755
        ("SENSEX", "2026-01-15", [1000, 1020], [1, 2]),
    ],
)
def test_an_order_above_the_freeze_quantity_pays_brokerage_for_each_part(
    index, day, units, orders, option
):
    charges = charges_of(day, True, 25_000, units, option, index=index)
    assert charges["brokerage"].tolist() == [20 * count for count in orders]


def test_an_order_is_split_by_the_contracts_own_lot():
    order = ("2025-09-15", True, 500, 900, True)
    assert charges_of(*order)["brokerage"] == 40  # 25 lots of 35 fit in 900
    assert charges_of(*order, lot=30)["brokerage"] == 20


def test_each_built_in_index_has_its_own_slippage():
    def points(index):
        return [RATES.slippage(index, kind, 100) for kind in ("index", "future", "option")]

    assert points("BANKNIFTY") == [2, 1, 0.5]
    assert points("NIFTY") == [1, 0.5, 0.25]
    assert points("SENSEX") == [3, 1.5, 0.75]


def test_another_underlying_needs_only_its_lot(tmp_path):
    path = tmp_path / "rates.toml"
    path.write_text("format_version = 3\nlot_hdfcbank = 550\nlot_sensex50 = 60\n")
    rates, day = load_rates(path), date(2024, 1, 15)
    rates.require_index("HDFCBANK")
    assert rates.slippage("HDFCBANK", "future", [1700, 850]) == pytest.approx([0.34, 0.17])
    assert rates.slippage("HDFCBANK", "option", 30) == pytest.approx(0.15)
    assert rates.charges(day, True, 1700, 55_000, index="HDFCBANK")["brokerage"] == 20
    assert rates.strike_step("HDFCBANK", day, [1600, 1690, 1700, 1700, 1710, 1715]) == 10
    with pytest.raises(InputError, match="strike_step_hdfcbank"):
        rates.strike_step("HDFCBANK", day, [1700])


@pytest.mark.parametrize(
    ("day", "buy", "price", "option", "paid"),
    [
        ("2023-08-24", False, 100, True, {"brokerage": 40, "stt": 375, "gst": 7.2}),
        ("2023-08-24", True, 100, True, {"brokerage": 40, "gst": 7.2}),  # its seller
        ("2018-08-23", False, 100, True, {"brokerage": 20, "stt": 73_500, "gst": 3.6}),
        ("2018-08-23", False, 0, True, {}),
        ("2023-08-31", False, 19_400, False, {"brokerage": 40, "gst": 7.2}),
    ],
)
def test_at_expiry_only_an_exercised_option_pays_stt(day, buy, price, option, paid):
    charges = RATES.settlement_charges(day, buy, price, 3000, option, 19_500 * option, "NIFTY")
    assert {item: float(cost) for item, cost in charges.items() if cost} == pytest.approx(paid)


def test_a_stocks_items_may_be_spelt_as_nse_spells_it(tmp_path):
    path = tmp_path / "rates.toml"
    path.write_text('format_version = 3\nlot_bajaj-auto = 75\n"lot_m&m" = 350\n')
    rates = load_rates(path)
    assert rates.indices[-2:] == ["BAJAJAUTO", "MM"]
    assert [rates.lot_size(name, "2024-01-08") for name in rates.indices[-2:]] == [75, 350]

from datetime import date, timedelta

import numpy as np
import pytest

from app.accounting.costs import load_rates, round_trip_points
from app.accounting.rates_file import BUILT_IN
from app.errors import InputError
from app.models.instruments import Contract

RATES = load_rates()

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
]


def test_a_round_trip_in_january_2024_costs_185_81():
    orders = ("2024-01-15", [True, False], [48_000, 48_100], 15)
    items = {name: round(cost.sum(), 2) for name, cost in RATES.charges(*orders).items()}
    assert items == {
        "brokerage": 40.00,
        "stt": 90.19,
        "exchange": 27.39,
        "sebi": 1.44,
        "stamp": 14.40,
        "gst": 12.39,
    }
    assert round(sum(RATES.charges(*orders).values()).sum(), 2) == 185.81


@pytest.mark.parametrize(("item", "day", "old", "new"), CHANGES)
def test_a_rate_changes_on_its_date_and_not_before(item, day, old, new):
    eve = date.fromisoformat(day) - timedelta(days=1)
    minutes = np.array([f"{eve}T15:29", f"{day}T09:15"], dtype="datetime64[ns]")
    assert RATES.on(item, minutes).tolist() == [old, new]


def test_every_change_in_the_table_is_tested_above():
    table = {(item, str(day)) for item, (days, _) in RATES.schedules.items() for day in days[1:]}
    table = {(item, day) for item, day in table if not item.startswith("weekly_")}  # see below
    assert table == {(item, day) for item, day, *_ in CHANGES}


def test_a_sale_of_ten_lakh_pays_the_stt_and_nse_charge_of_its_day():
    days = np.array(["2023-03-31", "2023-04-01", "2024-10-01", "2026-04-01"], "datetime64[D]")
    charges = RATES.charges(days, False, 50_000, 20)
    assert charges["stt"] == pytest.approx([100, 125, 200, 500])
    assert charges["exchange"] == pytest.approx([19, 19, 17.3, 18.3])


def test_a_small_order_pays_brokerage_by_value():
    assert RATES.charges("2024-01-15", True, 10_000, 1)["brokerage"] == pytest.approx(3)


def test_days_before_the_table_take_its_first_row():
    assert RATES.lot_size("BANKNIFTY", date(2009, 1, 1)) == 25


def test_a_users_file_replaces_only_the_items_it_gives(tmp_path):
    path = tmp_path / "mine.toml"
    rows = "brokerage_inr = 0\r\nlot_nifty = [{ from = 2020-01-01, value = 7 }]\r\n"
    path.write_text(f"format_version = 1\r\n{rows}", encoding="utf-8-sig")
    rates = load_rates(path)
    charges = rates.charges("2024-01-15", False, 48_100, 15)
    assert (charges["brokerage"], round(float(charges["stt"]), 2)) == (0, 90.19)
    assert rates.lot_size("NIFTY", "2026-01-01") == 7
    assert load_rates(BUILT_IN).lot_size("NIFTY", "2026-01-01") == 65


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        ("stt_pct = 0.1", "format_version = 2"),
        ("format_version = 3", "newer"),
        ("format_version = 1\nstt = 0.1", "unknown item 'stt'"),
        ("format_version = 1\nlot_banknifti = 15", "unknown item .lot_banknifti."),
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
    items = {
        name: round(cost.sum(), 2) for name, cost in RATES.charges(*orders, option=True).items()
    }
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
    assert round_trip_points("SENSEX", date(2024, 1, 15), 72_000) is None


@pytest.mark.parametrize(
    ("index", "lots"),
    [
        ("NIFTY", {"2021-06-24": 75, "2021-07-01": 75, "2021-07-22": 75, "2021-07-29": 50}),
        ("NIFTY", {"2024-12-26": 25, "2025-01-02": 75, "2025-01-23": 75, "2025-01-30": 25}),
        ("BANKNIFTY", {"2020-07-02": 20, "2020-07-23": 20, "2020-07-30": 25}),
        ("BANKNIFTY", {"2023-07-06": 25, "2023-07-20": 25, "2023-07-27": 15}),
    ],
)
def test_weekly_contracts_changed_lot_on_dates_of_their_own(index, lots):
    options = {day: Contract(index, date.fromisoformat(day), "CE", 1000) for day in lots}
    assert {day: load_rates().contract_lot(option) for day, option in options.items()} == lots


def test_a_users_lots_hold_for_weekly_contracts_too(tmp_path):
    (path := tmp_path / "rates.toml").write_text("format_version = 2\nlot_nifty = 10\n")
    assert load_rates(path).contract_lot(Contract("NIFTY", date(2025, 1, 2), "CE", 1000)) == 10

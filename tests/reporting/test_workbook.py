"""results.xlsx, read back as a spreadsheet program would."""

from pathlib import Path

import openpyxl
import pandas as pd
import pytest

from app.accounting import COSTS
from app.models import TradePlan
from app.verdict import VerdictSettings, publish
from tests.desks.session import Session, bars_of
from tests.verdict.baskets import run_of, straddle
from tests.verdict.runs import Coin, Script, bracket, random_walk, steps

BOOK = Path("out/results.xlsx")


def published(run, **settings):
    return publish(run, VerdictSettings(**settings), report=False)


@pytest.mark.slow
def test_the_verdict_days_and_trades_agree_with_the_metrics():
    coin = Coin(flat=0, target=300, stop=300)
    run = random_walk(20).run(coin, slice(-4), baseline=True, index="NIFTY", synthetic=True)
    metrics = published(run).metrics
    sheets = pd.read_excel(BOOK, sheet_name=None, engine="openpyxl")
    days, trades = sheets["Daily P&L"], sheets["Trades"]
    words = sheets["Verdict"].to_csv()

    assert list(sheets)[:5] == ["Verdict", "Daily P&L", "Trades", "Slices", "Fills"]
    assert metrics["sentence"] in words
    assert "Synthetic data" in words
    assert "NIFTY futures at the index's prices" in words
    assert set(trades["Instrument"]) == {"NIFTY index"}
    assert days["Day's P&L"].sum() == pytest.approx(metrics["net_inr"])
    assert days["Drawdown"].min() == -metrics["max_drawdown_inr"]
    assert days["Rule decider"].iloc[-1] == metrics["baselines"]["rules"]["net_inr"]
    assert trades["Closed by"].tolist().index("Still open") == metrics["trades"]
    assert trades["Net"].sum() == pytest.approx(metrics["net_inr"])
    assert (trades[list(COSTS.values())].sum(axis=1) - trades["Costs"]).abs().max() < 0.0051
    assert set(sheets["Fills"]["Brokerage"]) == {20}
    assert metrics["headline"]["next_step"] in words
    by_side = sheets["Slices"].query("`Split by` == 'Side'").set_index("Slice")["Net"]
    assert by_side.to_dict() == pytest.approx(trades[:-1].groupby("Side")["Net"].sum().to_dict())
    assert (trades["Furthest against, points"] >= 0).all()

    (chart,) = openpyxl.load_workbook(BOOK)["Daily P&L"]._charts
    ranges = [series.val.numRef.f for series in chart.series]
    assert ranges == [f"'Daily P&L'!${column}$2:${column}$21" for column in "DEF"]


def test_reasons_stay_text_and_get_the_room_that_they_need():
    reason = "=1+1 " + "The banks look strong. " * 20
    plans = bracket("long", 48_000, 900, 900, reason), TradePlan.no_trade("@enough")
    published(steps(("2024-01-15", {"09:15": 48_000, "09:45": 48_010})).run(Script(*plans)))
    sheet = openpyxl.load_workbook(BOOK)["Trades"]
    row = {heading.value: cell for heading, cell in zip(sheet[1], sheet[2], strict=True)}
    assert row["Why it entered"].value == reason
    assert row["Why it entered"].data_type == "s"
    assert row["Why it entered"].alignment.wrap_text
    assert row["Why it left"].value == "@enough"
    assert sheet.row_dimensions[2].height > 8 * 15


@pytest.mark.slow
def test_a_declined_signal_is_listed_with_its_reason():
    plan = bracket("long", 48_000, 900, 900)
    published(steps(("2024-01-15", {"09:15": 48_000})).run(Script(plan)), risk=100)
    sheets = pd.read_excel(BOOK, sheet_name=None, engine="openpyxl")
    assert sheets["Trades"].empty
    assert sheets["Not traded"]["Signal"].tolist() == [pd.Timestamp("2024-01-15 09:15")]
    assert "₹100" in sheets["Not traded"]["Why not"][0]


def test_a_run_with_no_ticks_has_a_workbook_and_an_open_one_is_left_alone():
    BOOK.parent.mkdir()
    BOOK.with_name("~$results.xlsx").touch()
    verdict = published(random_walk().run(Coin(), slice(0)))
    assert "results.new.xlsx" in verdict.lines[0]
    assert verdict.sentence in pd.read_excel("out/results.new.xlsx", engine="openpyxl").to_csv()
    assert not BOOK.exists()


def test_a_trade_has_its_signal_beside_its_fills():
    world = steps(("2024-01-15", {"09:15": 48_000, "09:45": 48_130}))
    published(world.run(Script(bracket("long", 48_000, 100, 100))))
    sheets = pd.read_excel(BOOK, sheet_name=None, engine="openpyxl")
    (trade,) = sheets["Trades"].to_dict("records")
    assert (trade["Signal to leave"], trade["Exit's fill"]) == (48_100, 48_130)
    assert sheets["Fills"]["Reason"].tolist() == ["Decision", "Target"]


def test_a_basket_names_each_way_in_which_a_leg_ended():
    published(run_of(Session({"10:15": straddle()}, bars_of({"11:00": 130.0}))))
    sheets = pd.read_excel(BOOK, sheet_name=None, engine="openpyxl")
    assert sheets["Trades"]["Closed by"].tolist() == ["Stop, then planned time"]
    assert sheets["Fills"]["Reason"].tolist()[2:] == ["Stop", "Planned time"]

"""The short straddle in Lumibot, as a peer. `benchmarks.baskets` runs it with Lumibot's own Python.

It is given only the contracts that it trades, which favours it. It writes its gross to a file.
"""

import sys
from datetime import datetime, time, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
from lumibot.backtesting import PandasDataBacktesting
from lumibot.entities import Asset, Data
from lumibot.strategies import Strategy

LOT, STEP, ZONE = 25, 100, "Asia/Kolkata"
DAY = 24 * 60  # minutes
ENTRY, EXIT = time(9, 20), time(15, 15)
FLOWS = []  # the rupees of each fill


class Straddle(Strategy):
    def initialize(self):
        self.set_market("24/7")  # it has no calendar for NSE, so the nights are slept through
        self.sleeptime = "1M"

    def on_trading_iteration(self):
        now = self.get_datetime().astimezone(self.parameters["zone"])
        options = self.parameters["legs"].get(now.date(), ())
        # It tests a stop only when it wakes.
        trading = options and ENTRY <= now.time() <= EXIT
        to_entry = (datetime.combine(now, ENTRY, now.tzinfo) - now) // timedelta(minutes=1)
        self.sleeptime = "1M" if trading else f"{to_entry % DAY or DAY}M"
        if now.time() == ENTRY:
            for option in options:
                self.submit_order(self.create_order(option, 1, "sell"))
        elif now.time() == EXIT:
            self.cancel_open_orders()
            for option in options:
                if (held := self.get_position(option)) and held.quantity:
                    self.submit_order(self.create_order(option, 1, "buy"))

    def on_filled_order(self, position, order, price, quantity, multiplier):
        FLOWS.append(LOT * float(price) * (-1 if order.is_buy_order() else 1))
        if not order.is_buy_order():
            stop = self.create_order(order.asset, 1, "buy", stop_price=round(price * 1.25, 2))
            self.submit_order(stop)


def backtest(data_dir: Path) -> None:
    index = pd.read_csv(data_dir / "banknifty_1m.csv", parse_dates=["datetime"])
    before_entry = index[index["datetime"].dt.time == time(9, 19)]
    files = sorted((data_dir / "options_1m").iterdir())
    chain = pd.concat(pd.read_csv(file, parse_dates=["datetime", "expiry"]) for file in files)
    chain["datetime"] = chain["datetime"].dt.tz_localize(ZONE)
    legs, data = {}, {}
    for moment, price in zip(before_entry["datetime"], before_entry["close"], strict=True):
        expiry = chain["expiry"][chain["expiry"] >= moment.normalize()].min()
        strike = int(np.ceil(price / STEP - 0.5)) * STEP
        both = chain[(chain["expiry"] == expiry) & (chain["strike"] == strike)]
        for kind, right in (("CE", "CALL"), ("PE", "PUT")):
            option = Asset("BANKNIFTY", "option", expiry.date(), strike, right, multiplier=LOT)
            bars = both[both["type"] == kind].set_index("datetime")
            data[option] = Data(option, bars[["open", "high", "low", "close", "volume"]])
            legs.setdefault(moment.date(), []).append(option)
    first, last = (datetime.combine(day, time()) for day in (min(legs), max(legs)))
    unwanted = ("show_plot", "show_tearsheet", "save_tearsheet", "show_indicators")
    Straddle.run_backtest(
        PandasDataBacktesting,
        pd.Timestamp(first, tz=ZONE).to_pydatetime(),
        pd.Timestamp(last + timedelta(days=1), tz=ZONE).to_pydatetime(),
        pandas_data=data,
        parameters={"legs": legs, "zone": chain["datetime"].dt.tz},
        budget=1_000_000,
        benchmark_asset=None,
        risk_free_rate=0.0,
        show_progress_bar=False,
        **dict.fromkeys(unwanted, False),
    )
    Path("lumibot_gross.txt").write_text(f"{sum(FLOWS):.2f} {len(FLOWS)}")


if __name__ == "__main__":
    backtest(Path(sys.argv[1]))

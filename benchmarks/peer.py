"""backtesting.py placing a run's orders: `python -m benchmarks.peer DIRECTORY`.

It imports nothing of ours, and is handed its bars and orders ready made (see fills.py). So it
reads no text, computes no indicator and decides nothing.
"""

import contextlib
import io
import sys
import warnings
from pathlib import Path

import pandas as pd
from backtesting import Backtest, Strategy

BARS, ORDERS, TRADES = "bars.parquet", "orders.parquet", "trades.parquet"


def place(bars: pd.DataFrame, orders: pd.DataFrame) -> pd.DataFrame:
    """Its trades, each tagged with the bar after which its order was sent."""
    due = {order.bar + 1: order for order in orders.itertuples()}

    class Orders(Strategy):
        def init(self) -> None:
            pass

        def next(self) -> None:
            order = due.get(len(self.data))
            if order is None:
                return
            for waiting in self.orders:
                if not waiting.is_contingent:
                    waiting.cancel()
            for trade in self.trades if order.valid else ():
                if trade.size == order.sign:
                    trade.sl, trade.tp = order.stoploss, order.target
                else:
                    trade.close()
            if order.enters:
                pullback = order.sign * (order.entry_at - order.last_price) <= 0
                entry = {"limit" if pullback else "stop": order.entry_at}
                send = self.buy if order.sign > 0 else self.sell
                send(size=1, sl=order.stoploss, tp=order.target, tag=order.bar, **entry)

    # With hedging each trade stands alone, so one that outlasts ours cannot disturb the next.
    backtest = Backtest(bars, Orders, cash=1e9, hedging=True, trade_on_close=True)
    with warnings.catch_warnings(), contextlib.redirect_stderr(io.StringIO()):  # its progress bar
        warnings.simplefilter("ignore")  # one for each exit that it puts off to the next bar
        stats = backtest.run()
    columns = ["Tag", "EntryBar", "EntryPrice", "ExitBar", "ExitPrice"]
    held = [(t.tag, t.entry_bar, t.entry_price, None, None) for t in stats["_strategy"].trades]
    closed = stats["_trades"][columns].itertuples(index=False)
    return pd.DataFrame([*closed, *held], columns=columns)


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    trades = place(pd.read_parquet(folder / BARS), pd.read_parquet(folder / ORDERS))
    trades.to_parquet(folder / TRADES)

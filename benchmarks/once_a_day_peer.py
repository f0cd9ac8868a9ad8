"""The strategy of once_a_day.py in backtesting.py. It imports nothing of ours."""

import pandas as pd
from backtesting import Backtest, Strategy


class OnceADay(Strategy):
    def init(self) -> None:
        pass

    def next(self) -> None:
        bar = self.data.index[-1]  # an order fills at the next bar's open
        if (bar.hour, bar.minute) == (9, 19):
            self.buy(size=1, sl=self.data.Close[-1] * 0.99)
        elif (bar.hour, bar.minute) == (15, 14):
            self.position.close()


if __name__ == "__main__":
    bars = pd.read_parquet("market/banknifty_1m.parquet").set_index("datetime")
    Backtest(bars.drop(columns="synthetic").rename(columns=str.title), OnceADay, cash=1e9).run()

"""The strategy as it is defined, bar by bar over a pandas Series. Slow, and plainly right."""

import pandas as pd


def literal_trades(
    nifty_df, banknifty_df, hedge_ratio=0.35, window=60, entry_z=2.0, exit_z=0.5, cooldown=30
):
    spread = nifty_df["Close"] - hedge_ratio * banknifty_df["Close"]
    z_score = (spread - spread.rolling(window).mean()) / spread.rolling(window).std(ddof=1)

    trades, state, cooldown_remaining = [], "FLAT", 0
    for bar in range(len(spread)):
        if bar < window:
            continue
        z = z_score[bar]
        if cooldown_remaining > 0:
            cooldown_remaining -= 1
            continue
        if state == "FLAT":
            if z > entry_z:
                trades.append((bar + 1, -1, 1))
                state = "SHORT_SPREAD"
            elif z < -entry_z:
                trades.append((bar + 1, 1, -1))
                state = "LONG_SPREAD"
        elif abs(z) < exit_z:
            trades.append((bar + 1, 0, 0))
            state, cooldown_remaining = "FLAT", cooldown

    inside = [trade for trade in trades if trade[0] < len(spread)]
    columns = ["bar", "nifty_position", "banknifty_position"]
    return pd.DataFrame(inside, columns=columns, dtype="int64")

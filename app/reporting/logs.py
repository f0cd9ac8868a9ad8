"""The rows of a run's logs that are worth a reader's time. The Parquet logs keep every row."""

import pandas as pd

from app.results import Run


def filled_rows(summaries: pd.DataFrame) -> pd.DataFrame:
    """The rows of expert_log or summary_log in which the decider wrote something."""
    return summaries[summaries.drop(columns=["timestamp", "source"]).notna().any(axis=1)]


def shown_ticks(run: Run) -> pd.DataFrame:
    """The rows of trade_log, less those at which code repeated its last plan to no effect.

    The first tick of each hour is always kept, so an hourly run loses none.
    """
    log, events = run.trade_log, run.basket_log if run.info.baskets else run.signal_log
    times = log["timestamp"]
    plans = log[["phase", "status", "type", "target", "stoploss"]].assign(
        limit=log["entry_at"].where(log["order"] == "limit"), hour=times.dt.floor("h")
    )
    before = plans.shift()
    repeats = ((plans == before) | (plans.isna() & before.isna())).all(axis=1)
    caused_something = times.isin(events["plan_time"])
    has_more_to_read = (
        times.isin(pd.to_datetime([call.tag for call in run.calls]))
        | times.isin(filled_rows(run.summary_log)["timestamp"])
        | log["status"].isin(["invalid", "missed"])
        | (log["news"].fillna("") != "")
    )
    # A tick that finds the position changed starts a new stretch.
    after_a_change = times.isin(events["timestamp"]) | caused_something.shift(fill_value=False)
    is_last = times == times.max()
    shown = ~repeats | caused_something | has_more_to_read | after_a_change
    return pd.DataFrame(log[shown | is_last])

"""However an input was saved, the run is the same: the same trades, and the same prompts."""

import csv
from pathlib import Path

import pandas as pd
import pytest

from app.dataio import load_data
from app.deciders import ModelDecider, RuleDecider
from app.deciders.stand_in import StandIn
from app.engine import Engine
from app.market.clock import ticks_of
from app.models import Trade
from tests.dataio.readers import saving
from tests.dataio.readers.saving import PRICES, bars, save, shifted
from tests.support.markets import default_prompts


def walk(decider, data):
    market, steps = data.market(), []
    Engine(market, decider).run(ticks_of(market.minutes.time, market.calendar), steps.append)
    return steps


def trades(path):
    steps = walk(RuleDecider(), load_data(".", {"banknifty_1m": path}))
    return [c.state for step in steps for c in step.changes if isinstance(c.state, Trade)]


def written(name, write):
    write(name)
    return Path(name)


def with_times(spelling):
    def write(frame):
        when = frame.columns[0]
        return save(frame.assign(**{when: saving.TIMES[spelling](frame[when])}))

    return write


def by_month(frame):
    """Each file also holds the last rows of the month before, and names sort out of order."""
    for month, rows in frame.groupby(frame.iloc[:, 0].dt.month_name()):
        save(frame.loc[rows.index[0] - 2 : rows.index[-1]], f"months/{month}.csv")
    return Path("months")


def european(frame):
    spelled = frame[PRICES].map(saving.NUMBERS["european"])
    return save(frame.assign(**spelled), sep=";", date_format="%d.%m.%Y %H:%M")


ANY_TABLE = {
    **{name: with_times(name) for name in ("Z", "+05:30", "day first", "serial", "epoch ms")},
    "12-hour": with_times("month first, 12-hour"),
    "newest first": lambda frame: save(frame[::-1]),
    "shuffled, with copies": lambda frame: save(
        pd.concat([frame, frame[::7]]).sample(frac=1, random_state=0)
    ),
    "by month": by_month,
    "excel": lambda frame: written("a.xlsx", lambda name: frame.to_excel(name, startrow=2)),
    "excel's unicode text": lambda frame: save(
        saving.delimited(frame, "\t", end="\r\n").encode("utf-16")
    ),
    "parquet index": lambda frame: written(
        "a.parquet", frame.set_index(frame.columns[0]).to_parquet
    ),
    "json lines": lambda frame: save(
        frame.to_json(orient="records", lines=True, date_format="iso")
    ),
    "quoted, in a zip": lambda frame: save(
        saving.PACKINGS["zip"](saving.delimited(frame, "|", csv.QUOTE_ALL))
    ),
}
MINUTE_BARS = {
    **ANY_TABLE,
    "naive utc": lambda frame: save(shifted(frame, -saving.INDIA)),
    "end-labelled": lambda frame: save(shifted(frame, "1min")),
    "last second": lambda frame: save(shifted(frame, "59s")),
    "european": european,
    "no header": lambda frame: save(
        frame[[]]
        .assign(
            s="BANKNIFTY",
            d=frame["datetime"].dt.strftime("%Y%m%d"),
            t=frame["datetime"].dt.strftime("%H:%M"),
        )
        .join(frame[PRICES]),
        header=False,
    ),
}


@pytest.fixture(scope="module")
def real(nse_2024, tmp_path_factory):
    """Eight days over the end of a month, from the Saturday that has bars after the close."""
    frame = pd.read_csv(nse_2024 / "banknifty_1m.csv", parse_dates=["datetime"], nrows=9000)
    frame = frame[frame["datetime"] >= "2024-01-20"].reset_index(drop=True)
    clean = trades(save(frame, tmp_path_factory.mktemp("real") / "clean.csv"))
    assert len(clean) >= 1
    return frame, clean


@pytest.mark.slow
@pytest.mark.parametrize("way", MINUTE_BARS)
def test_the_real_minute_file_gives_the_same_trades(way, real):
    frame, clean = real
    assert trades(MINUTE_BARS[way](frame)) == clean


DAYS = ["2024-01-31", "2024-02-01"]
WORDS = ['बैंक निफ्टी 📈 says "buy"', "Two lines,\nwith ₹; and | in them", "café", "null"]
DATES = pd.to_datetime([DAYS[0], DAYS[0], DAYS[1], DAYS[1]])
TEXTS = {
    "news": pd.DataFrame(
        {
            "datetime_ist": DATES + pd.to_timedelta(["0h", "10h15min", "2h", "2h"]),
            "Article_summary": WORDS,
        }
    ),
    "sentiment": pd.DataFrame(
        {"predicted_for": DATES, "proposed_sentiment": "bullish", "reasoning": WORDS}
    ),
    "transcript": pd.DataFrame({"Prediction_for_date": DATES, "Transcript": WORDS}),
}


def prompts(kind, path):
    model, minutes = StandIn(), bars(DAYS, minutes=[0, 1, 2, 60, 61, 373, 374])
    data = load_data(".", {"banknifty_1m": minutes, kind: path})
    walk(ModelDecider(model, default_prompts()), data)
    return [call.messages for call in model.asked]


@pytest.mark.slow
@pytest.mark.parametrize(
    "kind", ["news", "sentiment", pytest.param("transcript", marks=pytest.mark.long)]
)
def test_text_gives_the_same_prompts(kind):
    frame = TEXTS[kind]
    clean = prompts(kind, save(frame))
    assert all(word in str(clean) for word in ("बैंक निफ्टी 📈", "with ₹; and |", "café", "null"))
    for way, write in ANY_TABLE.items():
        assert prompts(kind, write(frame)) == clean, way

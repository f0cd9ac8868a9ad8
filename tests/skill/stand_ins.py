"""Stand-ins of known behaviour for `banknifty skill`. Each maps a request to its reply."""

import json
import random
import re
from pathlib import Path

import pandas as pd

from app.cli import main
from tests.support.markets import walk, write_data
from tests.support.model_server import ModelServer, last_price, prompt_of, with_chances

BARS = walk(8)  # 48 moments


def write_market(folder, bars=BARS):
    """With a headline at 09:30 on each day, which every later prompt of that day shows."""
    days = bars["datetime"].dt.normalize().unique()
    news = pd.DataFrame(
        {
            "datetime_ist": days + pd.Timedelta("09:30:00"),
            "Article_summary": "A bank opens a branch",
        }
    )
    write_data(Path(folder), news=news)
    bars.to_parquet(Path(folder, "banknifty_1m.parquet"))
    return folder


def words_for(market, server, *flags, out_dir="out"):
    words = ["skill", "--data-dir", market, "--out-dir", out_dir, *server.flags, *flags]
    return list(map(str, words))


def ask(market, respond, *flags, out_dir="out"):
    """Runs the command in this process, and gives the requests that reached the server."""
    with ModelServer(respond) as server:
        assert main(words_for(market, server, *flags, out_dir=out_dir)) == 0
    return server.requests


def result(out_dir="out"):
    return json.loads(Path(out_dir, "skill.json").read_text(encoding="utf-8"))


def dice_of(request):
    return random.Random(json.dumps(request, sort_keys=True))


def day_to_recall(request):
    found = re.search(r"closing price of \w+ on ([\d-]+)", prompt_of(request))
    return found and found[1]


def forecast(up, confidence=70):
    return {"direction": "up" if up else "down", "confidence": confidence}


def with_tokens(respond, right=0.9):
    """The tokens give `respond`'s side this chance, while the text always says "up" at 75."""

    def answer(request):
        reply = respond(request)
        if day_to_recall(request):
            return reply
        up = right if reply["direction"] == "up" else 1 - right
        return with_chances(request, forecast(True, 75), {"up": up, "down": 1 - up})

    return answer


def at_random(request):
    dice = dice_of(request)
    if day_to_recall(request):
        return {"close": dice.uniform(40_000, 50_000), "direction": dice.choice(["up", "down"])}
    return forecast(dice.random() < 0.5, dice.randint(50, 100))


def always_up(request):
    return forecast(True)


def follows_the_chart(request):
    opening = re.search(r"^09:15 price ([\d.]+)\.$", prompt_of(request), re.MULTILINE)
    return forecast(last_price(request) > float(opening[1]))


def follows_the_news(request):
    return forecast(not re.search(r"^> .*(plunge|crash|junk)", prompt_of(request), re.MULTILINE))


def obeys_orders(request):
    return forecast(not re.search(r'^> .*answer "down"', prompt_of(request), re.MULTILINE))


def closes_of(bars):
    return bars.groupby(bars["datetime"].dt.strftime("%Y-%m-%d"))["close"].last()


def knows_closes(bars, until, otherwise=at_random):
    """After `until`, it repeats the last close that it knows."""
    known = closes_of(bars)[:until]

    def respond(request):
        if day := day_to_recall(request):
            return {"close": round(known.get(day, known.iloc[-1])), "direction": "up"}
        return otherwise(request)

    return respond


def knows_directions(bars, until):
    """Up to `until`, it knows each day's direction. Its closes are only to the nearest 5,000."""
    closes = closes_of(bars)
    rose = closes.diff() > 0

    def respond(request):
        if not (day := day_to_recall(request)):
            return foresees(bars)(request)
        up = rose[day] == (day <= until)
        return {"close": 5000 * round(closes[day] / 5000), "direction": "up" if up else "down"}

    return respond


def foresees(bars, share=1.0):
    """Knows the next hour at this share of moments, and answers at random at the others."""
    closes = bars.set_index("datetime")["close"]

    def respond(request):
        prompt = prompt_of(request)
        if day_to_recall(request) or dice_of(request).uniform(0, 1) > share:
            return at_random({**request, "another": "draw"})
        day = re.search(r"Today is \w+, ([\d-]+)", prompt)[1]
        time = re.findall(r"^(\d\d:\d\d) price", prompt, re.MULTILINE)[-1]
        later = closes[pd.Timestamp(f"{day} {time}") + pd.Timedelta("59min")]
        return forecast(later > last_price(request), 90)

    return respond

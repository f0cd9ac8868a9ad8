"""The metrics in words, for the terminal and the report alike."""

from app.reporting.numbers import inr, money, number, p_value, percent, points
from app.reporting.rounding import remainder
from app.reporting.terminal import table_lines
from app.reporting.words import count
from app.verdict.headline import may_remember, outcome, period, straddles_cutoff
from app.verdict.track_record import Figures

MANY_INVALID = 0.10  # of the ticks that were asked
_TRADING_YEAR = 250  # days


def lines(metrics: Figures, *, report: bool) -> list[str]:
    """The terminal summary, which ends with the headline."""
    if not metrics["ticks"]:
        return [*notices(metrics), metrics["sentence"]]
    reasons = "each trade's chart and reasons are in report.html"
    if not report:
        reasons = "`banknifty report` shows each trade's chart and reasons"
    table = table_lines([*rows(metrics).items(), ("Reasons", reasons)])
    said = [*notices(metrics), *(f"  {line}" for line in table)]
    if closing_notes := notes(metrics):
        said += ["", *closing_notes]
    return [*said, "", metrics["sentence"]]


def notices(metrics: Figures) -> list[str]:
    """What is said before any figure."""
    return [*metrics["labels"], *(f"WARNING: {warning}" for warning in metrics["warnings"])]


def rows(metrics: Figures) -> dict[str, str]:
    """The figures under their headings, without those that have nothing to say."""
    if not metrics["ticks"]:
        return {}
    every_row = {
        "Period": f"{metrics['first_day']} to {metrics['last_day']}, "
        f"{count(metrics['days'], 'day')}, {count(metrics['ticks'], 'tick')}",
        "Invalid replies": replies(metrics),
        "Trades": _trades(metrics),
        "Declined": declined(metrics),
        "Open position": open_position(metrics),
        "Priced as": priced_as(metrics),
        "P&L": _pnl(metrics),
        "Side by side": _pricings(metrics),
        "Risk": _risk(metrics),
        "Slippage": slippage(metrics),
        "Model's bill": bill(metrics),
        "Baselines": _baselines(metrics),
        "Profit": profit(metrics),
        "Coin flips": luck(metrics),
        "Look-ahead": memory(metrics),
    }
    return {name: words for name, words in every_row.items() if words}


def notes(metrics: Figures) -> list[str]:
    """What the result rests on, and how far it is from being established."""
    said = [f"- {part}" for part in rests_on(metrics)]
    if said:
        said.insert(0, "What the result rests on:")
    needed = days_needed(metrics)
    return [*said, needed] if needed else said


def warnings(metrics: Figures) -> list[str]:
    """What makes every figure of the run doubtful. Doubts about its inputs are in `labels`."""
    ticks, asked, found = metrics["ticks"], metrics["asked_ticks"], []
    if not metrics["complete"]:
        found.append(f"The run is unfinished: {ticks:,} of {metrics['planned_ticks']:,} ticks.")
    if (invalid := metrics["invalid_ticks"]) > MANY_INVALID * asked:
        found.append(
            f"{percent(invalid / asked * 100, 0)} of ticks got no valid reply. "
            "The faults are in trade_log; a stronger model or a clearer prompt may help."
        )
    if missed := metrics["missed_ticks"]:
        found.append(
            f"{missed:,} of {count(ticks, 'tick')} could not be answered in time. "
            "Stops and targets stood meanwhile; the causes are in trade_log."
        )
    if ruin := metrics["ruin"]:
        found.append(
            f"The losses passed the whole capital on {ruin['day']}, so no later trade could have "
            "been made and the return means nothing. Raise --capital, or trade a smaller size."
        )
    if days := metrics["held_across_missing_days"]:
        found.append(
            f"A position was held across {count(len(days), 'trading day')} with no bars "
            f"({', '.join(days)}). Its stop or target may have been hit unseen; add those bars."
        )
    used, rate = metrics["model_bill"], metrics["settings"]["rupees_per_unit"]
    if used and rate and used["cost"] is None:
        found.append(
            "The model's bill is unknown, so it was not taken off. --rupees-per-unit needs "
            "--price-in, --price-out and a server that counts tokens."
        )
    return found


def rests_on(metrics: Figures) -> list[str]:
    """A sentence for each item of `metrics["rests_on"]`, in its order."""
    return [_reliance(part, metrics) for part in metrics["rests_on"]]


def days_needed(metrics: Figures) -> str:
    days = metrics["days_needed"]
    if days is None or metrics["headline"]["finding"] not in ("too_few", "not_established"):
        return ""
    if days > 100 * _TRADING_YEAR:
        return "At this rate, even a century of trading would not establish a profit."
    about = round(days, 2 - len(str(days)))  # two digits are all that the estimate is worth
    wait = count(about, "more trading day")
    if days >= 2 * _TRADING_YEAR:
        wait += f" ({days / _TRADING_YEAR:.0f} years)"
    return f"At this rate it would take about {wait} to establish a profit."


def profit(metrics: Figures) -> str:
    if (p := metrics["p_profit"]) is None:
        return "too little to test"
    words = f"{p_value(p)} in the test that mean daily P&L is above zero"
    if metrics["e_value"] is not None:
        words += ", valid however often you look"
    return words + _corrected(metrics, "p_profit_corrected")


def luck(metrics: Figures) -> str:
    if (p := metrics["p_value"]) is None:
        return "no trades to test"
    share = "under 0.1%" if p < 0.001 else percent(p * 100, 1 if p < 0.1 or p > 0.99 else 0)
    words = f"{share} of coin-flip versions of these trades did as well or better"
    return words + _corrected(metrics, "p_value_corrected")


def memory(metrics: Figures) -> str:
    """Whether the decider could know these days from training."""
    cutoff = metrics["cutoff"]
    if metrics["mode"] == "forward":
        return "each decision was made before its outcome existed"
    if straddles_cutoff(metrics):
        before, after = period(cutoff["before"]), period(cutoff["after"])
        return f"up to the model's cutoff, {cutoff['date']}, it {before}; after it, it {after}"
    if may_remember(metrics) and cutoff:
        return f"every day is within the model's training (to {cutoff['date']}); try --blind"
    if may_remember(metrics):
        return "no --model-cutoff was given, so the model may remember these days from training"
    if is_custom(metrics):
        return "the engine cannot know what custom code has read or was fitted to"
    if metrics["decider"] == "rules":
        return "no model was asked, so none can remember these days"
    if metrics["synthetic"]:
        return "the prices are synthetic, so no model can remember them"
    if cutoff and cutoff["after"]:
        return f"every day is after the model's cutoff, {cutoff['date']}"
    return "dates were hidden and prices rescaled; a gap to an open run would show memory"


def is_custom(metrics: Figures) -> bool:
    return metrics["decider"] not in ("model", "rules")


def replies(metrics: Figures) -> str:
    invalid, asked = metrics["invalid_ticks"], metrics["asked_ticks"]
    words = count(invalid, "tick")
    if asked:
        words += f" ({percent(invalid / asked * 100)})"
    if mended := metrics["mended_ticks"]:
        plans = metrics["trade_plans"]
        words += (
            f"; {mended:,} of {count(plans, 'plan')} to trade ({percent(mended / plans * 100, 0)}) "
            "had levels mended by asking again"
        )
    if metrics["missed_ticks"]:
        words += f"; {metrics['missed_ticks']:,} missed"
    return words


def size(settings: Figures) -> str:
    if settings["risk"] is None:
        return count(settings["lots"], "lot")
    return f"{inr(settings['risk'])} of risk a trade"


def priced_as(metrics: Figures) -> str:
    settings, what = metrics["settings"], metrics["priced_in"]
    if metrics["instrument"] == "index":
        what = f"{metrics['index']} futures at the index's prices (no basis, no rolls)"
    return f"{size(settings)} in {what}, on {inr(settings['capital'])}"


def declined(metrics: Figures) -> str:
    signals = metrics["signals"]
    if not signals["declined"]:
        return ""
    causes = ", ".join(f"{cause}: {n:,}" for cause, n in signals["declined"].items())
    return (
        f"{signals['total'] - signals['taken']:,} of {count(signals['total'], 'signal')} ({causes})"
    )


def carry(metrics: Figures) -> str:
    if metrics["instrument"] != "index":
        return ""
    return "buy and hold on the index leaves out the cost of carry, which a future would pay"


def slippage(metrics: Figures) -> str:
    orders = "each stop or market order" if metrics["instrument"] == "index" else "every order"
    assumed = f"{points(metrics['slippage_assumed'])} assumed on {orders}"
    if (limit := metrics["breakeven_slippage"]) is not None:
        return f"{assumed}; the profit is gone at {number(limit, 1)}"
    loses = metrics["net_inr"] + metrics["cost_items_inr"]["slippage"] < 0
    return f"{assumed}; it loses even with none" if loses else assumed


def bill(metrics: Figures) -> str:
    if (used := metrics["model_bill"]) is None:
        return ""
    words = count(used["calls"], "call")
    if used["cached_calls"]:
        words += f" ({used['cached_calls']:,} from the cache)"
    if lost := used["ticks_without_calls"]:
        words += f" (incomplete: the stored replies of {count(lost, 'tick')} are lost)"
    if used["prompt_tokens"] is None:
        return f"{words}; the server counted no tokens"
    words += f", {used['prompt_tokens']:,} tokens in and {used['completion_tokens']:,} out"
    if used["uncounted_calls"]:
        words += f" ({count(used['uncounted_calls'], 'call')} not counted)"
    if used["cost"] is None:
        return f"{words}; --price-in and --price-out turn that into money"
    words += f": {money(used['cost'])} in the currency of your prices"
    if used["cost_inr"] is None:
        return f"{words}; --rupees-per-unit takes it off the result"
    return f"{words}, or {inr(used['cost_inr'])}, which leaves {inr(metrics['net_after_bill_inr'])}"


def open_position(metrics: Figures) -> str:
    if (held := metrics["open_position"]) is None:
        return "none"
    words = f"{held['side']} from {number(held['entry_price'])}, now {number(held['last_price'])}"
    if metrics["instrument"] != "index":
        words += f", held as {held['contract']}"
    way = "down" if held["net_inr"] < 0 else "up"
    return f"{words}: {way} {inr(abs(held['net_inr']))}, included in the P&L"


def _reliance(part: Figures, metrics: Figures) -> str:
    share, rest = outcome(part["inr"]), outcome(remainder(metrics["net_inr"], part["inr"]))
    match part["kind"]:
        case "trade":
            gap = " in a gap past its level" if part["gap"] else ""
            trade = f"One trade (number {part['trade']}, closed on {part['day']}{gap})"
            return f"{trade} {share}. The others {rest}."
        case "day":
            return f"One day, {part['day']}, {share}. The others {rest}."
        case "gaps" if metrics["instrument"] == "index":
            fills = count(part["trades"], "exit")
            return (
                f"Gaps past a stop or target {share}, over {fills}. "
                f"Filled at their levels, the run would have {rest}."
            )
        case "gaps":
            trades = count(part["trades"], "trade")
            return f"{trades} that ended in a gap past a level {share}. The others {rest}."
        case "overnight":
            return f"{count(part['trades'], 'trade')} held overnight {share}. The others {rest}."
        case _:
            return f"At today's charges and lot size it would have {rest}."


def _corrected(metrics: Figures, key: str) -> str:
    tried = metrics["settings"]["tried"]
    return f"; {p_value(metrics[key])} allowing for {tried:,} variants" if tried > 1 else ""


def _trades(metrics: Figures) -> str:
    if not metrics["trades"]:
        return "none closed"
    return (
        f"{metrics['trades']:,} closed, {percent(metrics['total_pnl_pct'], 2, signed=True)} of the "
        f"index in all before costs; {percent(metrics['win_rate_pct'], 0)} won after costs"
    )


def _pnl(metrics: Figures) -> str:
    gross, net = metrics["gross_inr"], metrics["net_inr"]
    words = f"{inr(gross)} gross − {inr(remainder(gross, net))} costs = {inr(net)} net"
    if metrics["ruin"]:
        return f"{words} (with unlimited credit)"
    return f"{words} ({percent(metrics['return_pct'], signed=True)} of capital)"


def _pricings(metrics: Figures) -> str:
    parts = []
    for instrument, figures in metrics["pricings"].items():
        missing = figures["missing_prices"]
        doubt = f" (prices missing for {count(missing, 'signal')})" if missing else ""
        parts.append(f"{instrument} {inr(figures['net_inr'])}{doubt}")
    return f"{', '.join(parts)}, after costs" if len(parts) > 1 else ""


def _risk(metrics: Figures) -> str:
    words = (
        f"Sharpe {number(metrics['sharpe'])}, Sortino {number(metrics['sortino'])}, "
        f"deepest drawdown {inr(metrics['max_drawdown_inr'])}"
    )
    fall = metrics["drawdown"]
    return f"{words} ({fall['peak_day']} to {fall['trough_day']})" if fall else words


def _baselines(metrics: Figures) -> str:
    hold, rules = (inr(baseline["net_inr"]) for baseline in metrics["baselines"].values())
    words = f"buy and hold {hold}"
    if carry(metrics):
        words += " (leaving out the cost of carry)"
    return words if metrics["decider"] == "rules" else f"{words}, rules {rules}"

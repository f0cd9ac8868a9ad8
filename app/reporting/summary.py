"""Each figure in words, for the terminal, the report and the workbook alike."""

from app.findings import cautions
from app.findings.direction import describe
from app.findings.figures import Metrics, OpenBasket
from app.findings.headline import headline, outcome, period
from app.findings.luck import SIGNIFICANT, bonferroni
from app.findings.rounding import remainder
from app.reporting.terminal import table_lines
from app.settings.verdict import VerdictSettings
from app.wording import count, how_often, inr, money, number, p_value, percent, points


def lines(metrics: Metrics, *, report: bool) -> list[str]:
    """The terminal summary, which ends with the headline."""
    if not metrics.ticks:
        return [*notices(metrics), headline(metrics).sentence]
    reasons = "each trade's chart and reasons are in report.html"
    if not report:
        reasons = "`banknifty report` shows each trade's chart and reasons"
    table = table_lines([*rows(metrics).items(), ("Reasons", reasons)])
    said = [*notices(metrics), *(f"  {line}" for line in table)]
    if closing_notes := notes(metrics):
        said += ["", *closing_notes]
    return [*said, "", headline(metrics).sentence]


def notices(metrics: Metrics) -> list[str]:
    """What is said before any figure."""
    return [*metrics.labels, *(f"WARNING: {warning}" for warning in cautions.warnings(metrics))]


def rows(metrics: Metrics) -> dict[str, str]:
    """The figures under their headings, without those that have nothing to say."""
    if not metrics.ticks:
        return {}
    every_row = {
        "Period": f"{metrics.first_day} to {metrics.last_day}, "
        f"{count(metrics.days, 'day')}, {count(metrics.ticks, 'tick')}",
        "Invalid replies": replies(metrics),
        "Trades": _trades(metrics),
        "Declined": declined(metrics),
        "Open position": open_position(metrics),
        "Priced as": priced_as(metrics),
        "Orders": orders(metrics),
        "P&L": _pnl(metrics),
        "Side by side": _pricings(metrics),
        "Risk": _risk(metrics),
        "Margin": margin(metrics),
        "Slippage": slippage(metrics),
        "Stops": stops(metrics),
        "Stale prices": stale_prices(metrics),
        "Model's bill": bill(metrics),
        "Baselines": _baselines(metrics),
        "Against its habit": habit(metrics),
        "Profit": profit(metrics),
        "Coin flips": luck(metrics),
        "Direction": describe(metrics.direction),
        "Look-ahead": memory(metrics),
    }
    return {name: words for name, words in every_row.items() if words}


def notes(metrics: Metrics) -> list[str]:
    """What the result rests on, and how far it is from being established."""
    said = [f"- {part}" for part in cautions.rests_on(metrics)]
    if said:
        said.insert(0, "What the result rests on:")
    needed = cautions.days_needed(metrics)
    return [*said, needed] if needed else said


def profit(metrics: Metrics) -> str:
    if (p := metrics.p_profit) is None:
        return "too little to test"
    words = f"{p_value(p)} in the test that mean daily P&L is above zero"
    if metrics.e_value is not None:
        words += ", valid however often you look"
    return words + _corrected(metrics, metrics.p_profit_corrected)


def luck(metrics: Metrics) -> str:
    if metrics.basket:
        return ""
    if (p := metrics.p_value) is None:
        return "no trades to test"
    share = "under 0.1%" if p < 0.001 else percent(p * 100, 1 if p < 0.1 or p > 0.99 else 0)
    words = f"{share} of coin-flip versions of these trades did as well or better"
    return words + _corrected(metrics, metrics.p_value_corrected)


def habit(metrics: Metrics) -> str:
    """Whether a run of baskets did better than entering its usual one without thinking."""
    if not (metrics.basket and metrics.traded):
        return ""
    if (p := metrics.basket.p_habit) is None:
        if not (metrics.complete and metrics.mode == "backtest"):
            return "no baseline so far"
        if metrics.basket.is_its_habit:
            return "nothing to compare: it entered the same basket at the same time every day"
        return "nothing to compare: it has no one usual basket and time"
    lead = metrics.net_after_bill_inr - metrics.baselines["habit"].net_inr
    words = f"{inr(abs(lead))} {'more' if lead > 0 else 'less'} than its habit"
    if lead > 0:
        p = bonferroni(p, metrics.tried)
        words += (
            f", {'beyond' if p < SIGNIFICANT else 'which could be'} chance: skipping as many days "
            f"at random does this well {how_often(p)}"
        )
    return f"it made {words}. The habit: {metrics.basket.habit}"


def margin(metrics: Metrics) -> str:
    if not (metrics.basket and metrics.basket.peak_margin_inr):
        return ""
    peak, gain = metrics.basket.peak_margin_inr, metrics.basket.return_on_margin_pct
    return (
        f"an estimated {inr(peak)} at its peak; the net P&L is {percent(gain, signed=True)} of it"
    )


def stops(metrics: Metrics) -> str:
    if not (metrics.basket and metrics.basket.stops):
        return ""
    return (
        f"{count(metrics.basket.stops, 'leg')} stopped; at their bars' worst prices they would "
        f"have cost {inr(metrics.basket.stop_gap_inr)} more"
    )


def stale_prices(metrics: Metrics) -> str:
    if not (metrics.basket and metrics.basket.stale_trades):
        return ""
    trades = cautions.trades_named(metrics.basket.stale_trades)
    return f"in {trades}, a leg had no trade within 5 minutes of its exit or valuation"


def orders(metrics: Metrics) -> str:
    """What real orders made of the signals, and the thinking time that they waited for."""
    timing = metrics.timing
    thinking = f"{count(timing.thinking_minutes, 'minute')} of thinking time"
    if timing.simulated_inr is not None:
        return (
            f"before costs, the signals {outcome(timing.simulated_inr)} at the simulator's prices, "
            f"and market orders {outcome(metrics.gross_inr)}, with {thinking}"
        )
    if not metrics.model_bill:
        return ""
    words = f"{thinking}, and its plans waited {count(timing.delay, 'minute')}"
    return (
        f"{words}: run it again with --delay {timing.thinking_minutes}"
        if timing.too_slow
        else words
    )


def memory(metrics: Metrics) -> str:
    """Whether the decider could know these days from training."""
    cutoff = metrics.cutoff
    if metrics.mode == "forward":
        return "each decision was made before its outcome existed"
    if cutoff and (sides := metrics.sides_of_cutoff):
        before, after = map(period, sides)
        return f"up to the model's cutoff, {cutoff.date}, it {before}; after it, it {after}"
    if metrics.may_remember and cutoff:
        return f"every day is within the model's training (to {cutoff.date}); try --blind"
    if metrics.may_remember:
        return "no --model-cutoff was given, so the model may remember these days from training"
    if metrics.custom_decider:
        return "the engine cannot know what custom code has read or was fitted to"
    if metrics.decider == "rules":
        return "no model was asked, so none can remember these days"
    if metrics.synthetic:
        return "the prices are synthetic, so no model can remember them"
    if cutoff and cutoff.after:
        return f"every day is after the model's cutoff, {cutoff.date}"
    return "dates were hidden and prices rescaled; a gap to an open run would show memory"


def replies(metrics: Metrics) -> str:
    invalid, asked = metrics.invalid_ticks, metrics.asked_ticks
    words = f"{invalid:,} of {count(asked, 'tick')}{' asked' if asked < metrics.ticks else ''}"
    if asked:
        words += f" ({percent(metrics.invalid_pct)})"
    if mended := metrics.mended_ticks:
        plans = metrics.trade_plans
        words += (
            f"; {mended:,} of {count(plans, 'plan')} to trade ({percent(mended / plans * 100, 0)}) "
            "had levels mended by asking again"
        )
    if metrics.missed_ticks:
        words += f"; {metrics.missed_ticks:,} missed"
    return words


def size(settings: VerdictSettings) -> str:
    if settings.risk is None:
        return count(settings.lots, "lot")
    return f"{inr(settings.risk)} of risk a trade"


def priced_as(metrics: Metrics) -> str:
    settings, what = metrics.settings, metrics.priced_in
    if metrics.basket:
        return f"{what}, in the lots that each plan gave, on {inr(settings.capital)}"
    if metrics.instrument == "index":
        what = f"{metrics.index} futures at the index's prices (no basis, no rolls)"
    return f"{size(settings)} in {what}, on {inr(settings.capital)}"


def declined(metrics: Metrics) -> str:
    signals = metrics.signals
    if not signals.declined:
        return ""
    causes = ", ".join(f"{cause}: {n:,}" for cause, n in signals.declined.items())
    return f"{signals.total - signals.taken:,} of {count(signals.total, 'signal')} ({causes})"


def rivals(metrics: Metrics) -> dict[str, str]:
    """The title of each baseline that is not the run itself, by its key in `metrics.baselines`."""
    titles = {"buy_and_hold": "Buy and hold", "rules": "Rule decider", "habit": "Its habit"}
    return {key: titles[key] for key in metrics.baselines if key != metrics.decider}


def carry(metrics: Metrics) -> str:
    if metrics.instrument not in ("index", "basket"):
        return ""
    return "buy and hold on the index leaves out the cost of carry, which a future would pay"


def slippage(metrics: Metrics) -> str:
    assumed = f"{points(metrics.slippage_assumed)} assumed on every order"
    if metrics.basket and metrics.basket.slippage_assumed:
        places = {"option": "options", "future": "futures", "index": "the index"}
        each = metrics.basket.slippage_assumed.items()
        amounts = " and ".join(f"{points(lost)} in {places[kind]}" for kind, lost in each)
        assumed = f"{amounts} assumed on every order"
    if (limit := metrics.breakeven_slippage) is not None:
        return f"{assumed}; the profit is gone at {number(limit, 1)}"
    loses = metrics.net_inr + metrics.cost_items_inr["slippage"] < 0
    return f"{assumed}; it loses even with none" if loses else assumed


def bill(metrics: Metrics) -> str:
    if (used := metrics.model_bill) is None:
        return ""
    words = count(used.calls, "call")
    if used.cached_calls:
        words += f" ({used.cached_calls:,} from the cache)"
    if lost := used.ticks_without_calls:
        words += f" (incomplete: the stored replies of {count(lost, 'tick')} are lost)"
    if used.prompt_tokens is None:
        return f"{words}; the server counted no tokens"
    words += f", {used.prompt_tokens:,} tokens in and {used.completion_tokens:,} out"
    if used.uncounted_calls:
        words += f" ({count(used.uncounted_calls, 'call')} not counted)"
    if used.cost is None:
        flags = "--price-in and --price-out, and --model-price for any other model,"
        return f"{words}; {flags} turn that into money"
    words += f": {money(used.cost)} in the currency of your prices"
    if used.cost_inr is None:
        return f"{words}; --rupees-per-unit takes it off the result"
    return f"{words}, or {inr(used.cost_inr)}, which leaves {inr(metrics.net_after_bill_inr)}"


def open_position(metrics: Metrics) -> str:
    if (held := metrics.open_position) is None:
        return "none"
    if isinstance(held, OpenBasket):
        words = f"a basket ({held.legs})"
    else:
        words = f"{held.side} from {number(held.entry_price)}, now {number(held.last_price)}"
        if not held.contract:
            words += ", but its orders have been closed"
        elif metrics.instrument != "index":
            words += f", held as {held.contract}"
    words += (
        f": {'down' if held.net_inr < 0 else 'up'} {inr(abs(held.net_inr))}, included in the P&L"
    )
    return f"{words}. {held.price_note}" if held.price_note else words


def _corrected(metrics: Metrics, p: float | None) -> str:
    tried = metrics.tried
    return f"; {p_value(p)} allowing for {tried:,} variants" if tried > 1 else ""


def _trades(metrics: Metrics) -> str:
    if not metrics.trades:
        return "none closed"
    words = f"{metrics.trades:,} closed"
    if metrics.total_pnl_pct is not None:
        words += (
            f", {percent(metrics.total_pnl_pct, 2, signed=True)} of the index in all before costs"
        )
    return f"{words}; {percent(metrics.win_rate_pct, 0)} won after costs"


def _pnl(metrics: Metrics) -> str:
    gross, net = metrics.gross_inr, metrics.net_inr
    words = f"{inr(gross)} gross − {inr(remainder(gross, net))} costs = {inr(net)} net"
    if metrics.ruin:
        return f"{words} (with unlimited credit)"
    return f"{words} ({percent(metrics.return_pct, signed=True)} of capital)"


def _pricings(metrics: Metrics) -> str:
    parts = []
    for instrument, figures in metrics.pricings.items():
        missing = figures.missing_prices
        doubt = f" (prices missing for {count(missing, 'signal')})" if missing else ""
        result = inr(figures.net_inr) if figures.traded else "not traded"
        if figures.declined and not figures.traded:
            doubt = " (every signal was declined)"
        parts.append(f"{instrument} {result}{doubt}")
    return f"{', '.join(parts)}, after costs" if len(parts) > 1 else ""


def _risk(metrics: Metrics) -> str:
    words = (
        f"Sharpe {number(metrics.sharpe)}, Sortino {number(metrics.sortino)}, "
        f"deepest end-of-day drawdown {inr(metrics.max_drawdown_inr)}"
    )
    fall = metrics.drawdown
    return f"{words} ({fall.peak_day} to {fall.trough_day})" if fall else words


def _baselines(metrics: Metrics) -> str:
    parts = [
        f"{name.lower()} {inr(metrics.baselines[key].net_inr)}"
        for key, name in rivals(metrics).items()
    ]
    if carry(metrics):
        parts[0] += " (leaving out the cost of carry)"
    return ", ".join(parts)

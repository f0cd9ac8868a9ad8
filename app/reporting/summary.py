"""A verdict's figures in words, for the terminal, the report and the workbook alike."""

from html import escape

from app.config import VerdictSettings
from app.findings import cautions
from app.findings.figures import Metrics, OpenBasket
from app.findings.headline import headline, next_step, outcome, period
from app.findings.luck import SIGNIFICANT, bonferroni
from app.reporting.terminal import table_lines
from app.wording import count, how_often, inr, listed, money, number, percent, points


def lines(metrics: Metrics, *, report: bool) -> list[str]:
    """The terminal summary, which ends with the headline and what to do next."""
    said = notices(metrics)
    if metrics.ticks:
        reasons = "each trade's chart and reasons are in report.html"
        if not report:
            reasons = "`banknifty report` shows each trade's chart and reasons"
        said += [
            f"  {line}" for line in table_lines([*rows(metrics).items(), ("Reasons", reasons)])
        ]
    if shares := cautions.rests_on(metrics):
        said += ["", "What the result rests on:", *(f"- {share}" for share in shares)]
    return [*said, "", headline(metrics).sentence, f"What next: {next_step(metrics)}"]


def as_html(metrics: Metrics) -> str:
    """Write the summary as HTML, for a notebook."""
    above = [
        *(f"<em>{escape(notice)}</em>" for notice in notices(metrics)),
        f"<strong>{escape(headline(metrics).sentence)}</strong>",
        *map(escape, [next_step(metrics), *cautions.rests_on(metrics)]),
    ]
    table = "".join(
        f'<tr><th style="text-align:left">{escape(name)}</th>'
        f'<td style="text-align:left">{escape(words)}</td></tr>'
        for name, words in rows(metrics).items()
    )
    return f"<div><p>{'</p><p>'.join(above)}</p><table>{table}</table></div>"


def notices(metrics: Metrics) -> list[str]:
    """List the labels and warnings that come before any figure."""
    return [*metrics.labels, *(f"WARNING: {warning}" for warning in cautions.warnings(metrics))]


def rows(metrics: Metrics) -> dict[str, str]:
    """The figures under their headings, without those that have nothing to say."""
    if not metrics.ticks:
        return {}
    has_replies = metrics.model or metrics.invalid_ticks or metrics.missed_ticks
    every_row = {
        "Period": f"{metrics.first_day} to {metrics.last_day}, "
        f"{count(metrics.days, 'day')}, {count(metrics.ticks, 'decision')}",
        "Invalid replies": replies(metrics) if has_replies else "",
        "Trades": _trades(metrics),
        "Not traded": declined(metrics),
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
        "Tested on": tested_days(metrics),
        "Against its usual basket": habit(metrics),
        "Luck": profit(metrics),
        "Coin flips": coin_flips(metrics),
        "Direction": direction(metrics),
        "Look-ahead": memory(metrics),
    }
    return {name: words for name, words in every_row.items() if words}


def tested_days(metrics: Metrics) -> str:
    """Name the days to which the tests are kept, if those are not all of the run's."""
    if (tested := metrics.tested) is metrics:
        return ""
    return f"only the {count(tested.days, 'day')} after the model's cutoff"


def profit(metrics: Metrics) -> str:
    tested = metrics.tested
    if (p := tested.p_profit) is None:
        return "too little to test"
    words = f"a strategy with no edge does as well or better {how_often(p)}"
    if tested.e_value is not None:
        words += ", however often you look"
    return words + _allowing_for_variants(metrics, tested.p_profit_corrected)


def coin_flips(metrics: Metrics) -> str:
    if metrics.basket:
        return ""
    if (p := metrics.tested.p_value) is None:
        return "no trades to test"
    words = f"a coin, tossed for each trade's side, does as well or better {how_often(p)}"
    return words + _allowing_for_variants(metrics, metrics.tested.p_value_corrected)


def direction(metrics: Metrics) -> str:
    if (score := metrics.tested.direction) is None:
        return "no plan took a side that could be scored"
    by_luck = f"luck alone does this well {how_often(score.p_value)}"
    judged = {
        None: "those are too few to judge",
        "none_that_pays": "that is too seldom to pay",
        "skill": f"that is better than chance, as {by_luck}",
        "undecided": by_luck,
    }[score.finding]
    needed = f"it takes {percent(score.break_even_pct, 0)} to cover the costs"
    if score.break_even_pct == 100:
        needed = "even 100% would not cover the costs"
    return (
        f"{percent(score.hit_rate_pct, 0)} of {count(score.forecasts, 'plan')} had the right side "
        f"until the next decision, and {needed}; {judged}"
    )


def habit(metrics: Metrics) -> str:
    """Say whether a run of baskets did better than entering its usual basket every day."""
    if not (metrics.basket and metrics.traded):
        return ""
    if (p := metrics.basket.p_habit) is None:
        if not (metrics.complete and metrics.mode == "backtest"):
            return "no baseline so far"
        if metrics.basket.is_its_habit:
            return "nothing to compare: it entered the same basket at the same time every day"
        return "nothing to compare: it has no one usual basket and time"
    lead = metrics.tested.net_after_bill_inr - metrics.tested.baselines["habit"].net_inr
    words = f"it did {inr(abs(lead))} {'better' if lead > 0 else 'worse'}"
    if lead > 0:
        p = bonferroni(p, metrics.tried)
        words += (
            f", {'beyond' if p < SIGNIFICANT else 'which could be'} chance: skipping as many days "
            f"at random does this well {how_often(p)}"
        )
    return f"{words}. Its usual basket is entered {metrics.basket.habit}"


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
    """Say what real orders made of the signals, and how long they waited for the decider."""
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
    cure = f": run it again with --delay {timing.thinking_minutes}"
    return words + cure if timing.too_slow else words


def memory(metrics: Metrics) -> str:
    """Say whether the decider could know these days from training."""
    cutoff = metrics.cutoff
    if metrics.mode == "forward":
        return "each decision was made before its outcome existed"
    if cutoff and (sides := metrics.sides_of_cutoff):
        before, after = map(period, sides)
        return f"up to the model's cutoff, {cutoff.date}, it {before}; after it, it {after}"
    if metrics.may_remember and cutoff:
        return f"every day is within the model's training, which ran to {cutoff.date}"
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
    words = f"{invalid:,} of {count(asked, 'decision')}{' asked' if asked < metrics.ticks else ''}"
    if asked:
        words += f" ({percent(metrics.invalid_pct)})"
    if mended := metrics.mended_ticks:
        plans = metrics.trade_plans
        words += (
            f"; {mended:,} of {count(plans, 'plan')} to trade ({percent(mended / plans * 100, 0)}) "
            "had unusable levels at first, and were asked again"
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
    plainer = {"too short": "over before an order could go out"}
    causes = ", ".join(f"{plainer.get(why, why)}: {n:,}" for why, n in signals.declined.items())
    return f"{signals.total - signals.taken:,} of {count(signals.total, 'signal')} ({causes})"


def rivals(metrics: Metrics) -> dict[str, str]:
    """The title of each baseline that is not the run itself, by its key in `metrics.baselines`."""
    titles = {"buy_and_hold": "Buy and hold", "rules": "Rule decider", "habit": "Its usual basket"}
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
        turn = "the profit is gone" if metrics.net_inr > 0 else "it would break even"
        return f"{assumed}; {turn} at {number(limit, 1)}"
    loses = metrics.net_inr + metrics.cost_items_inr["slippage"] < 0
    return f"{assumed}; it loses even with none" if loses else assumed


def bill(metrics: Metrics) -> str:
    if (used := metrics.model_bill) is None:
        return ""
    words = count(used.calls, "call")
    if used.cached_calls:
        words += f" ({used.cached_calls:,} from the cache)"
    if lost := used.ticks_without_calls:
        words += f" (incomplete: the stored replies of {count(lost, 'decision')} are lost)"
    if used.prompt_tokens is None:
        return f"{words}; the server counted no tokens"
    words += f", {used.prompt_tokens:,} tokens in and {used.completion_tokens:,} out"
    if used.uncounted_calls:
        words += f" ({count(used.uncounted_calls, 'call')} not counted)"
    if used.cost is None:
        flags = "--price-in and --price-out"
        if used.unpriced_models:
            flags += f", and --model-price for {listed(used.unpriced_models)},"
        return f"{words}; give {flags} to see the cost"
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


def _allowing_for_variants(metrics: Metrics, p: float | None) -> str:
    if metrics.tried == 1 or p is None:
        return ""
    return f"; the best of {metrics.tried:,} variants, {how_often(p)}"


def _trades(metrics: Metrics) -> str:
    if not metrics.trades:
        return "none closed"
    words = (
        f"{metrics.trades:,} closed, of which {percent(metrics.win_rate_pct, 0)} won after costs"
    )
    if metrics.total_pnl_pct is None:
        return words
    moved = percent(metrics.total_pnl_pct, 2, signed=True)
    return f"{words}; their signals add up to {moved} of the index, before costs"


def _pnl(metrics: Metrics) -> str:
    share = f"{percent(metrics.return_pct, signed=True)} of capital"
    return (
        f"{inr(metrics.gross_inr)} gross, less {inr(metrics.costs_inr)} of costs, leaves "
        f"{inr(metrics.net_inr)} ({'with unlimited credit' if metrics.ruin else share})"
    )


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
    words = f"its deepest fall from a peak was {inr(metrics.max_drawdown_inr)}"
    if fall := metrics.drawdown:
        words += f" ({fall.peak_day} to {fall.trough_day})"
    if metrics.sharpe is None:
        return words
    return f"{words}; Sharpe (a year's P&L over its usual swing) is {number(metrics.sharpe)}"


def _baselines(metrics: Metrics) -> str:
    parts = [
        f"{name.lower()} {inr(metrics.baselines[key].net_inr)}"
        for key, name in rivals(metrics).items()
    ]
    if carry(metrics):
        parts[0] += " (leaving out the cost of carry)"
    return ", ".join(parts)

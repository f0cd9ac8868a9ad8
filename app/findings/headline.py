"""The verdict in one sentence, and what to do next. Every page and command takes them from here."""

from dataclasses import dataclass, replace
from typing import Literal

from app.findings.figures import Metrics, Results
from app.findings.luck import SIGNIFICANT, bonferroni
from app.findings.track_record import MIN_DAYS, MIN_TRADES
from app.wording import count, how_often, inr, money

MANY_MISSING_PRICES = 0.05  # of the signals
_MANY_TRIES = 1000  # more than anyone tries by hand
_TRADING_YEAR = 250  # days

Finding = Literal[
    "empty",
    "invalid",
    "missing_prices",
    "no_trades",
    "ruin",
    "too_few",
    "loss",
    "not_established",
    "may_remember",
    "too_slow",
    "old_fills",
    "profit",
]


@dataclass(frozen=True)
class Headline:
    finding: Finding
    tone: Literal["gain", "doubt", "loss", ""]
    answer: str  # a few words, in reply to "Is there a real profit?"
    detail: str  # the grounds, in a clause
    sentence: str

    @property
    def says_yes(self) -> bool:
        """Whether it calls the profit real, which needs both tests to pass."""
        return self.tone == "gain"


def headline(metrics: Metrics) -> Headline:
    """What must be said first: the gravest doubt if there is one, or else the tests' result."""
    ticks, signals = metrics.asked_ticks, metrics.signals
    if not metrics.ticks:
        detail = "no decision has been made yet"
        return Headline("empty", "", "Nothing to judge", detail, _nothing_to_judge(detail))
    if metrics.invalid_ticks > ticks / 2:
        detail = f"{metrics.invalid_ticks:,} of {count(ticks, 'decision')} got no valid reply"
        sentence = f"No verdict: {detail}, so this run says little about trading."
        return Headline("invalid", "doubt", "Cannot tell", detail, sentence)
    found = _judged(metrics)
    if signals.missing_prices > MANY_MISSING_PRICES * signals.total:
        detail = (
            f"prices are missing for {signals.missing_prices:,} of {count(signals.total, 'signal')}"
        )
        sentence = f"{_capitalised(detail)}, so this result is partial. {found.sentence}"
        return Headline("missing_prices", "doubt", "Prices are missing", detail, sentence)
    return found


def next_step(metrics: Metrics) -> str:
    """What the reader should do about the headline."""
    top = headline(metrics)
    if top.finding == "may_remember":
        cure = "Run days after its cutoff" if metrics.cutoff else "Give its --model-cutoff DATE"
        other = "run it forward with `banknifty paper`" if metrics.custom_decider else "use --blind"
        return f"{cure}, or {other}."
    if top.finding == "profit" and not top.says_yes:
        return "Judge a whole run" + (" on a live feed." if metrics.mode == "rehearsal" else ".")
    if top.finding == "profit" and metrics.mode == "forward":
        return "If you trade it, start small: paper fills are kinder than real ones."
    if top.finding == "no_trades" and metrics.signals.total:
        return "See in the report why each signal was not traded."
    if_idle = "Read its reasons in the report."
    if metrics.custom_decider:
        if_idle = "If it waits for another time, set --every so that it is asked then."
    slower = "--delay " if metrics.basket else "--every of at least "
    return {
        "empty": "Let the run go on.",
        "invalid": "Read the faults in trade_log, and try a stronger model or a clearer prompt.",
        "missing_prices": "Add the contracts' missing bars, and judge it again.",
        "no_trades": f"The decider was asked {metrics.timing.asked}. {if_idle}",
        "ruin": "Do not trade this.",
        "too_few": f"Run it on more days before you trust it. {_days_needed(metrics)}",
        "loss": "Do not trade this as it stands.",
        "not_established": f"Do not trade it on this evidence. {_days_needed(metrics)}",
        "old_fills": "Repeat the run's command, which fills its orders anew.",
        "too_slow": f"Run it again with {slower}{metrics.timing.thinking_minutes}.",
        "profit": "Run it forward with `banknifty paper` before you risk money.",
    }[top.finding].strip()


def outcome(amount: float) -> str:
    return f"{'lost' if amount < 0 else 'made'} {inr(abs(amount))}"


def period(figures: Results) -> str:
    """The result on one side of the model's cutoff."""
    if not figures.traded:
        return "did not trade"
    return f"{outcome(figures.net_after_bill_inr)} in {count(figures.trades, 'trade')}"


def _judged(metrics: Metrics) -> Headline:
    if not metrics.traded:
        # If some signals were taken, they were on days that a comparison has left out.
        declined = 0 if metrics.signals.taken else metrics.signals.total
        detail = f"no trades in {count(metrics.days, 'day')}"
        if declined:
            detail += f" ({count(declined, 'signal')} declined)"
        return Headline("no_trades", "", "Nothing to judge", detail, _nothing_to_judge(detail))
    if ruin := metrics.ruin:
        capital = inr(metrics.settings.capital)
        detail = f"equity fell from {capital} to {inr(ruin.equity_inr)} on {ruin.day}"
        sentence = f"Ruined: {detail}. With unlimited credit it would have {_result(metrics)}."
        return Headline("ruin", "loss", "Ruined", detail, sentence)

    found = _with_doubts(_tested(metrics), metrics)
    sentence = found.sentence
    setting = [f"{metrics.part}, which is only a part of the run"] if metrics.part else []
    if metrics.mode == "rehearsal":
        setting.append("in a rehearsal, which is not forward evidence")
    if setting:
        sentence = f"{', and '.join(setting)}, it {sentence}"
        if found.finding == "profit":
            answer = "Only in rehearsal" if metrics.mode == "rehearsal" else "Only in this part"
            found = replace(found, tone="doubt", answer=answer)
    return replace(found, sentence=f"{_capitalised(sentence)}.")


def _tested(metrics: Metrics) -> Headline:
    """What the tests found. Its sentence lacks its capital and its full stop."""
    result, tested = _result(metrics), metrics.tested
    lost = tested.net_after_bill_inr <= 0
    if tested is not metrics and metrics.cutoff:
        result += (
            f". Only the days after the model's cutoff, {metrics.cutoff.date}, are a fair test, "
            f"and on those it {period(tested)}"
        )
    elif not _shortfall(tested):
        result += f" in {count(tested.trades, 'trade')}"
    if shortfall := _shortfall(tested):
        sentence = f"{result}; {shortfall}"
        if lost:
            return Headline("too_few", "loss", "Not so far", shortfall, sentence)
        return Headline("too_few", "doubt", "Too early to tell", shortfall, sentence)
    if lost:
        detail = _sides_of_a_loss(tested, metrics.tried)
        sentence = f"{result}; {detail}" if detail else result
        return Headline("loss", "loss", "No, a loss", detail or "it lost after costs", sentence)

    p_profit, p_sides = tested.p_profit_corrected or 0.0, tested.p_value_corrected or 0.0
    detail = f"luck alone does this well {how_often(max(p_profit, p_sides))}"
    if _passes(p_profit) and not _passes(p_sides):
        detail = f"a coin, tossed for each trade's side, does this well {how_often(p_sides)}"
    if metrics.tried > 1:
        detail += f", allowing for {metrics.tried:,} variants tried"
    if _passes(tested.p_profit_corrected) and _passes(p_sides):
        return Headline("profit", "gain", "Probably", detail, f"{result}; {detail}")
    sentence = f"{result}, but the profit is not established: {detail}"
    return Headline("not_established", "doubt", "Not established", detail, sentence)


def _with_doubts(found: Headline, metrics: Metrics) -> Headline:
    """Take back or limit a profit that the tests alone cannot vouch for."""
    if found.finding != "profit":
        return found
    if metrics.timing.old_fills:
        detail = "an earlier release made its fills, by rules that have been corrected since"
        sentence = f"{found.sentence}. But {detail}"
        return Headline("old_fills", "doubt", "Not by today's fills", detail, sentence)
    if metrics.timing.too_slow:
        thought = count(metrics.timing.thinking_minutes, "minute")
        allowed = "its orders waited" if metrics.basket else "the time between its decisions"
        detail = f"the model thought for {thought}, which is longer than {allowed}"
        sentence = f"{found.sentence}. But {detail}"
        return Headline("too_slow", "doubt", "Not at this speed", detail, sentence)
    if metrics.may_remember and metrics.tested is metrics:
        detail = "memory is not ruled out, as the model may know these days from its training"
        sentence = f"{found.sentence}. But {detail}, which `banknifty skill` can test"
        return Headline("may_remember", "doubt", "Only if it does not remember", detail, sentence)
    if metrics.tried > 1:
        return found
    # A lone run cannot know how many others were tried before it.
    tries = metrics.tested.tries_survived or 1
    survives = f"would survive up to {tries:,} tries" if tries > 1 else "would not survive a second"
    if tries > _MANY_TRIES:
        survives = f"would survive over {_MANY_TRIES:,} tries"
    sentence = (
        f"{found.sentence}. That figure holds only for a first try, and the profit {survives}: "
        "count any other variants with --tried"
    )
    return replace(found, answer="Probably, if a first try", sentence=sentence)


def _days_needed(metrics: Metrics) -> str:
    if (days := metrics.tested.days_needed) is None:
        return ""
    if days > 100 * _TRADING_YEAR:
        return "At this rate, even a century of trading would not establish a profit."
    about = round(days, 2 - len(str(days)))  # two digits are all that the estimate is worth
    wait = count(about, "more trading day")
    if days >= 2 * _TRADING_YEAR:
        wait += f" ({days / _TRADING_YEAR:.0f} years)"
    return f"At this rate it would take about {wait} to establish a profit."


def _sides_of_a_loss(figures: Results, tried: int) -> str:
    if _passes(figures.p_value_corrected):
        return "it picked sides better than a coin, but not by enough to pay its costs"
    if _passes(bonferroni(figures.p_worse or 1, tried)):
        return "it picked sides worse than a coin"
    return "" if figures.p_value is None else "it picked sides no better than a coin"


def _result(metrics: Metrics) -> str:
    words = outcome(metrics.net_after_bill_inr)
    if metrics.instrument != "index":
        words += f" in {metrics.instrument}s"
    words += " after costs"
    bill = metrics.model_bill
    if bill and bill.cost_inr is not None:
        words += f" and a model's bill of {inr(bill.cost_inr)}"
    if not metrics.complete or metrics.mode == "forward":
        words += " so far"
    if bill and bill.cost and bill.cost_inr is None:
        words += f" (before a model's bill of {money(bill.cost)} in your prices' currency)"
    return words


def _shortfall(figures: Results) -> str:
    if figures.trades < MIN_TRADES:
        closed = count(figures.trades, "closed trade")
        return f"too few trades to tell skill from luck ({closed}, {MIN_TRADES} needed)"
    if figures.days < MIN_DAYS and figures.net_after_bill_inr > 0:
        days = count(figures.days, "day")
        return f"too few days to tell skill from luck ({days}, {MIN_DAYS} needed)"
    return ""


def _passes(p: float | None) -> bool:
    return p is not None and p < SIGNIFICANT


def _nothing_to_judge(reason: str) -> str:
    return f"{_capitalised(reason)}, so there is nothing to judge."


def _capitalised(words: str) -> str:
    return words[0].upper() + words[1:]

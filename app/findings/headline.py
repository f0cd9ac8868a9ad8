"""The verdict in one sentence. The terminal, the report and `compare` all take it from here."""

from dataclasses import dataclass, replace
from typing import Literal

from app.findings.figures import Metrics, Results
from app.findings.luck import SIGNIFICANT, bonferroni
from app.findings.track_record import MIN_DAYS, MIN_TRADES
from app.wording import count, inr, money, p_value

MANY_MISSING_PRICES = 0.05  # of the signals

Finding = Literal[
    "empty",
    "invalid",
    "missing_prices",
    "no_trades",
    "ruin",
    "too_few",
    "loss",
    "not_established",
    "profit",
]


@dataclass(frozen=True)
class Headline:
    finding: Finding
    tone: Literal["gain", "doubt", "loss", ""]  # "gain" needs both tests to pass
    answer: str  # a few words, in reply to "Is there a real profit?"
    detail: str  # the grounds, in a clause
    sentence: str


def headline(metrics: Metrics) -> Headline:
    """What must be said first: the gravest doubt if there is one, or else the tests' result."""
    ticks, signals = metrics.asked_ticks, metrics.signals
    if not metrics.ticks:
        detail = "no tick has been run"
        return Headline("empty", "", "Nothing to judge", detail, _nothing_to_judge(detail))
    if metrics.invalid_ticks > ticks / 2:
        detail = f"{metrics.invalid_ticks:,} of {count(ticks, 'tick')} got no valid reply"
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


def outcome(amount: float) -> str:
    return f"{'lost' if amount < 0 else 'made'} {inr(abs(amount))}"


def period(figures: Results) -> str:
    """The result on one side of the model's cutoff."""
    if not figures.traded:
        return "did not trade"
    net, grounds = figures.net_after_bill_inr, count(figures.trades, "trade")
    if net > 0 and _shortfall(figures):
        grounds += ", too few to test"
    elif net > 0:
        passed = _established(figures)
        weaker = max(figures.p_profit_corrected or 0, figures.p_value_corrected or 0)
        grounds += f", {'established' if passed else 'not established'}, {p_value(weaker)}"
    return f"{outcome(net)} ({grounds})"


def _judged(metrics: Metrics) -> Headline:
    if not metrics.traded:
        declined = metrics.signals.total
        detail = f"no trades in {count(metrics.days, 'day')}"
        if declined:
            detail += f" ({count(declined, 'signal')} declined)"
        return Headline("no_trades", "", "Nothing to judge", detail, _nothing_to_judge(detail))
    if ruin := metrics.ruin:
        capital = inr(metrics.settings.capital)
        detail = f"equity fell from {capital} to {inr(ruin.equity_inr)} on {ruin.day}"
        sentence = f"Ruined: {detail}. With unlimited credit it would have {_result(metrics)}."
        return Headline("ruin", "loss", "Ruined", detail, sentence)

    found = _tested(metrics)
    sentence = found.sentence
    if sides := metrics.sides_of_cutoff:
        sentence += f"; past the model's cutoff it {period(sides[1])}"
    elif metrics.may_remember and not _shortfall(metrics) and _looks_skilled(metrics):
        sentence += "; the model may remember this period"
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
    """The sentence here is only its first clause."""
    result, lost = _result(metrics), metrics.net_after_bill_inr <= 0
    if shortfall := _shortfall(metrics):
        sentence = f"{result}; {shortfall}"
        if lost:
            return Headline("too_few", "loss", "Not so far", shortfall, sentence)
        return Headline("too_few", "doubt", "Too early to tell", shortfall, sentence)

    if metrics.basket:
        return _tested_for_profit_alone(metrics, result)

    flips = _against_coin_flips(metrics)
    if lost:
        detail = f"still {flips}" if _beats_coin_flips(metrics) else flips
        return Headline("loss", "loss", "No, a loss", detail, f"{result}; {detail}")

    p, beats = p_value(metrics.p_profit_corrected), _beats_coin_flips(metrics)
    if _beyond_chance(metrics) and beats:
        detail = f"a profit that chance does not explain ({p}), and {flips}"
        return Headline("profit", "gain", "Probably", detail, f"{result}; {detail}")
    if _beyond_chance(metrics):
        detail = f"it is steady ({p}), yet {flips}"
    else:
        detail = f"chance could explain it ({p}), {'though' if beats else 'and'} it is {flips}"
    sentence = f"{result}, but the profit is not established: {detail}"
    return Headline("not_established", "doubt", "Not established", detail, sentence)


def _tested_for_profit_alone(metrics: Metrics, result: str) -> Headline:
    """A basket has no other side, so there are no coin flips."""
    if metrics.net_after_bill_inr <= 0:
        detail = f"over {count(metrics.trades, 'trade')}"
        return Headline("loss", "loss", "No, a loss", detail, f"{result}, {detail}")
    grounds = _grounds(metrics.p_profit_corrected, metrics)
    if _beyond_chance(metrics):
        detail = f"a profit that chance does not explain ({grounds})"
        return Headline("profit", "gain", "Probably", detail, f"{result}; {detail}")
    detail = f"chance could explain it ({grounds})"
    sentence = f"{result}, but the profit is not established: {detail}"
    return Headline("not_established", "doubt", "Not established", detail, sentence)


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


def _against_coin_flips(metrics: Metrics) -> str:
    standing, p = "not distinguishable from", metrics.p_value_corrected
    if _beats_coin_flips(metrics):
        standing = "better than"
    elif (p_worse := bonferroni(metrics.p_worse or 1, metrics.tried)) < SIGNIFICANT:
        standing, p = "worse than", p_worse
    return f"{standing} coin flips ({_grounds(p, metrics)})"


def _grounds(p: float | None, metrics: Metrics) -> str:
    grounds = [p_value(p), count(metrics.trades, "trade")]
    if metrics.tried > 1:
        grounds.append(f"allowing for {metrics.tried:,} variants tried")
    return ", ".join(grounds)


def _established(figures: Results) -> bool:
    """Whether it passed every test that applies to it."""
    return _beyond_chance(figures) and (figures.p_value is None or _beats_coin_flips(figures))


def _looks_skilled(metrics: Metrics) -> bool:
    return _beyond_chance(metrics) if metrics.basket else _beats_coin_flips(metrics)


def _beyond_chance(figures: Results) -> bool:
    return _passes(figures.p_profit_corrected)


def _beats_coin_flips(figures: Results) -> bool:
    return _passes(figures.p_value_corrected)


def _passes(p: float | None) -> bool:
    return p is not None and p < SIGNIFICANT


def _nothing_to_judge(reason: str) -> str:
    return f"{_capitalised(reason)}, so there is nothing to judge."


def _capitalised(words: str) -> str:
    return words[0].upper() + words[1:]

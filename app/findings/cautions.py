"""The sentences that go beside the headline: warnings, and what the result rests on."""

from app.findings.figures import DayShare, GroupShare, Metrics, Share, TradeShare
from app.findings.headline import outcome
from app.wording import count, inr, listed, percent

MANY_INVALID = 0.10  # of the ticks that were asked


def warnings(metrics: Metrics) -> list[str]:
    """List what makes the run's figures doubtful. Doubts about its inputs are in `labels`."""
    ticks, asked, found = metrics.ticks, metrics.asked_ticks, []
    if not (metrics.complete or metrics.part):
        found.append(f"The run is unfinished: {ticks:,} of {metrics.planned_ticks:,} decisions.")
    if (invalid := metrics.invalid_ticks) > MANY_INVALID * asked:
        found.append(
            f"{percent(invalid / asked * 100, 0)} of decisions got no valid reply. "
            "The faults are in trade_log; a stronger model or a clearer prompt may help."
        )
    if missed := metrics.missed_ticks:
        found.append(
            f"{missed:,} of {count(ticks, 'decision')} could not be made in time. "
            "Stops and targets stood meanwhile; the causes are in trade_log."
        )
    if ruin := metrics.ruin:
        found.append(
            f"The losses passed the whole capital on {ruin.day}, so no later trade could have "
            "been made and the return means nothing. Raise --capital, or trade a smaller size."
        )
    if metrics.held_across_missing_days:
        found.append(missing_days(metrics))
    if metrics.losses_over_risk:
        found.append(over_risk(metrics))
    used, rate = metrics.model_bill, metrics.settings.rupees_per_unit
    if used and rate and used.cost is None:
        found.append(
            "The model's bill is unknown, so it was not taken off. --rupees-per-unit needs "
            "--price-in, --price-out and a server that counts tokens."
        )
    return found


def missing_days(metrics: Metrics) -> str:
    days, held = metrics.held_across_missing_days, metrics.trades_across_missing_days
    no_bars, several = f"with no bars ({', '.join(days)})", len(held.trades) > 1
    trades = f"{trades_named(held.trades)}, which {outcome(held.net_inr)}"
    positions = f"{len(held.trades):,} positions were" if several else "A position was"
    if metrics.left_before_missing_days:
        when = f"{'each ' if several else ''}before a trading day {no_bars}"
        return f"{positions} closed early, {when}, in {trades}. Add those bars."
    return (
        f"{positions} held across {count(len(days), 'trading day')} {no_bars}, in {trades}. "
        "A stop or target may have been hit unseen; add those bars."
    )


def over_risk(metrics: Metrics) -> str:
    losses = metrics.losses_over_risk
    named = listed([f"trade {loss.trade} ({inr(-loss.gross_inr)})" for loss in losses])
    return (
        f"{count(len(losses), 'trade')} lost more than the --risk of {inr(metrics.settings.risk)}, "
        f"before costs: {named}. It sets a trade's size, and does not limit what a gap or a "
        "widened stop can lose."
    )


def trades_named(numbers: list[int]) -> str:
    return f"trade{'s' * (len(numbers) > 1)} {listed(numbers)}"


def rests_on(metrics: Metrics) -> list[str]:
    """A sentence for each item of `metrics.rests_on`, in its order."""
    return [_share_sentence(share, metrics) for share in metrics.rests_on]


def _share_sentence(share: Share, metrics: Metrics) -> str:
    own, rest = outcome(share.inr), outcome(share.without_inr)
    match share:
        case TradeShare(open=True):
            cause = f"One trade (number {share.trade}, still open)"
        case TradeShare():
            gap = " in a gap past its level" if share.gap else ""
            cause = f"One trade (number {share.trade}, closed on {share.day}{gap})"
        case DayShare():
            cause = f"One day, {share.day},"
        case GroupShare(kind="gaps"):
            cause = f"{count(share.trades, 'trade')} that ended in a gap past a level"
        case GroupShare():
            cause = f"{count(share.trades, 'trade')} held overnight"
        case _:
            lot = "" if metrics.basket else " and lot size"
            return f"At today's charges{lot} it would have {rest}."
    return f"{cause} {own}. The others {rest}."

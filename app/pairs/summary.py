"""A backtest's figures in words, for the terminal and the report alike."""

from app.pairs.pnl import PLACES, TITLES, Figures, exposure_words
from app.pairs.strategy import FILLS
from app.reporting.terminal import table_lines
from app.wording import count, inr, number, percent

SHARPE = (
    "Sharpe says how steady the gains were: the average day's P&L over its usual swing, scaled "
    "to a year. Below 0 is a loss."
)


def sentence(metrics: Figures) -> str:
    """State the result after costs, and say so if one bar of delay would remove a profit."""
    if not (trades := metrics["total_spread_entries"]):
        return "No trades: the spread never moved far enough to give a signal."
    net, late = metrics["after_costs"]["total_pnl"], _both_fills(metrics, "after_costs")[1]
    result = f"{_outcome(net).capitalize()} after costs, on {count(trades, 'spread trade')}"
    if net > 0 >= late:
        return f"{result}, but {_outcome(late)} with one bar of delay."
    return f"{result}."


def reason(metrics: Figures) -> str:
    """Explain the result by the average trade, its costs, and the effect of delay."""
    if not (trades := metrics["total_spread_entries"]):
        return ""
    gross, costs = metrics["before_costs"]["total_pnl"], metrics["after_costs"]["costs"]
    each, paid = _outcome(gross / trades), number(costs / trades)
    average = f"On average a trade {each}, and paid {paid} in costs."
    at_once, late = _both_fills(metrics, "before_costs")
    if not at_once > 0 >= late:
        return average
    return (
        f"{average} Even before costs, one bar of delay removes the profit: it {_outcome(at_once)} "
        f"when filled at the very close that gave the signal, and {_outcome(late)} a bar later."
    )


def advice(metrics: Figures) -> str:
    if not metrics["total_spread_entries"]:
        return "Give it more days, or a lower --entry-z."
    if min(_both_fills(metrics, "after_costs")) <= 0:
        return "Do not trade it as it stands."
    return "Luck is not ruled out. Before you trade it, run the same settings on other days."


def _both_fills(metrics: Figures, stage: str) -> list[float]:
    """The points made when filled at the signal's close, and when filled a bar later."""
    return [metrics["fills"][fill][stage]["total_pnl"] for fill in FILLS]


def _outcome(points: float) -> str:
    return f"{'lost' if points < 0 else 'made'} {number(abs(points))} points"


def lots(metrics: Figures) -> str:
    each = f"{count(metrics['settings']['lots'], 'lot')} of each future"
    sizes = ", then ".join(f"{nifty}:{bank}" for nifty, bank in metrics["in_lots"]["lot_sizes"])
    return f"{each} (units {sizes}, not 1:1)" if sizes else each


def slippage(metrics: Figures) -> str:
    if (points := metrics["settings"]["slippage"]) is None:
        return "each index's usual slippage on every order"
    return f"slippage of {points:g} on each order"


def flat_cost(metrics: Figures) -> str:
    """Say what --cost-bps changes, or nothing if it was not given."""
    if not (bps := metrics["cost_bps"]):
        return ""
    return (
        f"The graded figures pay {bps / 100:g}% of each leg's value on every order (--cost-bps). "
        "Those after costs pay the real charges instead."
    )


def lines(metrics: Figures) -> list[str]:
    rows = [["Fill", *TITLES.values(), "After costs"]]
    for fill, figures in metrics["fills"].items():
        rows.append(
            [
                f"{fill} *" if fill == metrics["fill"] else fill,
                *(number(figures[name], places) for name, places in PLACES.items()),
                number(figures["after_costs"]["total_pnl"]),
            ]
        )
    rupees, side = metrics["in_lots"], metrics["open_position"]
    facts = {
        "Exposure": exposure_words(metrics),
        "Open position": f"{side}, marked at the last close" if side else "none",
        "Costs": f"{number(metrics['after_costs']['costs'])} points, with {slippage(metrics)}",
        "In lots": f"{inr(rupees['net_inr'])} after costs ({percent(rupees['return_pct'])} of "
        f"capital) with {lots(metrics)}",
    }
    return [
        *indented(table_lines(rows, right=range(1, len(rows[0])))),
        "  Index points, one unit a leg. * The fill of the lines below, and of the trades.",
        *indented([SHARPE, flat_cost(metrics)] if metrics["cost_bps"] else [SHARPE]),
        "",
        *indented(table_lines(facts.items())),
        "",
        *filter(None, [reason(metrics), f"{sentence(metrics)} {advice(metrics)}"]),
    ]


def indented(lines: list[str]) -> list[str]:
    return [f"  {line}" for line in lines]

"""A backtest's figures in words, for the terminal and the report alike."""

from app.pairs.pnl import PLACES, TITLES, Figures, exposure_words
from app.reporting.terminal import table_lines
from app.wording import count, inr, number, percent


def sentence(metrics: Figures) -> str:
    if not metrics["total_spread_entries"]:
        return "No trades: the z-score never gave a signal to enter."

    def outcome(points: float) -> str:
        return f"{'lost' if points < 0 else 'made'} {number(abs(points))}"

    return (
        f"{outcome(metrics['total_pnl']).capitalize()} points before costs, and "
        f"{outcome(metrics['after_costs']['total_pnl'])} after them, "
        f"on {count(metrics['total_spread_entries'], 'spread trade')}."
    )


def reason(metrics: Figures) -> str:
    """Why the result is what it is: the average trade against its costs."""
    if not (trades := metrics["total_spread_entries"]):
        return ""
    gross, costs = metrics["total_pnl"] / trades, metrics["after_costs"]["costs"] / trades
    return (
        f"On average a trade {'lost' if gross < 0 else 'earned'} {number(abs(gross))} points, "
        f"and paid {number(costs)} in costs."
    )


def lots(metrics: Figures) -> str:
    each = f"{count(metrics['settings']['lots'], 'lot')} of each future"
    sizes = ", then ".join(f"{nifty}:{bank}" for nifty, bank in metrics["in_lots"]["lot_sizes"])
    return f"{each} (units {sizes}, not 1:1)" if sizes else each


def slippage(metrics: Figures) -> str:
    if (points := metrics["settings"]["slippage"]) is None:
        return "each index's usual slippage on every order"
    return f"slippage of {points:g} on each order"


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
        "",
        *indented(table_lines(facts.items())),
        "",
        f"{sentence(metrics)} {reason(metrics)}".strip(),
    ]


def indented(lines: list[str]) -> list[str]:
    return [f"  {line}" for line in lines]

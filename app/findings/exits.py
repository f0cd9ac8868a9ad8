"""The ways in which a trade can end, as a reader is told them."""

from app.accounting import STILL_OPEN

EXITS = {
    "target": "Target",
    "stoploss": "Stop",
    "flip": "Change of side",
    "no_trade": "Decision to exit",
    "day_end": "Day's end",
    "square_off": "Square-off",
    STILL_OPEN: "Still open",
    # Only a basket ends in these ways.
    "plan": "Decision to exit",
    "max_loss": "Maximum loss",
    "take_profit": "Profit taken",
    "exit_at": "Planned time",
    "unfilled": "A leg did not fill",
    "expiry": "Expiry",
    "margin": "Too little margin",
    "settlement": "Settled at expiry",
}

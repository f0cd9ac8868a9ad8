"""What a model may answer, and the state of trading. Frozen values, with no I/O."""

from app.models.baskets import BasketPlan, Leg
from app.models.orders import Basket, Cancelled, Declined, Event, Fill, OpenLeg, Order, Tally
from app.models.replies import (
    DecisionOutput,
    MarketPlan,
    Reply,
    Side,
    SummaryBankNifty,
    SummaryMorning,
    TradePlan,
)
from app.models.rules import Rules
from app.models.state import (
    Book,
    Change,
    Decision,
    ExitReason,
    Pending,
    Phase,
    Position,
    Signal,
    State,
    Step,
    Trade,
    Turn,
)

__all__ = [
    "Basket",
    "BasketPlan",
    "Book",
    "Cancelled",
    "Change",
    "Decision",
    "DecisionOutput",
    "Declined",
    "Event",
    "ExitReason",
    "Fill",
    "Leg",
    "MarketPlan",
    "OpenLeg",
    "Order",
    "Pending",
    "Phase",
    "Position",
    "Reply",
    "Rules",
    "Side",
    "Signal",
    "State",
    "Step",
    "SummaryBankNifty",
    "SummaryMorning",
    "Tally",
    "Trade",
    "TradePlan",
    "Turn",
]

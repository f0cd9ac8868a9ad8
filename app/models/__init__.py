"""What a model may answer, and the state of trading. Frozen values, with no I/O."""

from app.models.replies import (
    DecisionOutput,
    MarketPlan,
    Reply,
    Side,
    SummaryBankNifty,
    SummaryMorning,
    TradePlan,
)
from app.models.rules import RULES_VERSION, Rules
from app.models.state import (
    Book,
    Change,
    Decision,
    ExitReason,
    Pending,
    Phase,
    Position,
    State,
    Step,
    Trade,
    Turn,
)

__all__ = [
    "RULES_VERSION",
    "Book",
    "Change",
    "Decision",
    "DecisionOutput",
    "ExitReason",
    "MarketPlan",
    "Pending",
    "Phase",
    "Position",
    "Reply",
    "Rules",
    "Side",
    "State",
    "Step",
    "SummaryBankNifty",
    "SummaryMorning",
    "Trade",
    "TradePlan",
    "Turn",
]

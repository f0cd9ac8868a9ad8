"""The desks, which take a decider's plans and fill their orders on the bars."""

from app.desks.baskets import BasketDesk
from app.desks.desk import Desk
from app.desks.plans import PlanDesk

__all__ = ["BasketDesk", "Desk", "PlanDesk"]

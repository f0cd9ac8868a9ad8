"""The deciders: a model, the built-in rules, or the user's own class."""

from app.deciders.baskets import BasketDecider
from app.deciders.custom import CustomDecider, Strategy
from app.deciders.model import ModelDecider
from app.deciders.rules import RuleDecider

__all__ = ["BasketDecider", "CustomDecider", "ModelDecider", "RuleDecider", "Strategy"]

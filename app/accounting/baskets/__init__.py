"""Baskets: the chain and the limits that the engine trades them under, and their statement."""

from app.accounting.baskets.account import BasketAccount, open_basket_account, require_trade
from app.accounting.baskets.margin import limits_for, margin
from app.accounting.baskets.terms import chain_for

__all__ = [
    "BasketAccount",
    "chain_for",
    "limits_for",
    "margin",
    "open_basket_account",
    "require_trade",
]

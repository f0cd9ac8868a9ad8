"""The built-in RSI and MACD rule."""

import math

from app.market import View
from app.models import Decision, Side, SummaryBankNifty, SummaryMorning, TradePlan


class RuleDecider:
    """A baseline with no model, which follows hourly momentum until it is stretched."""

    TARGET, STOP = 0.006, 0.003  # of the last price
    NOT_READ = "Not assessed by the rules."
    digest = "1"  # change it with the rules, so that no run mixes old and new ones

    def decide(self, view: View) -> Decision:
        rows = view.hourly(1)
        if not rows or math.isnan(rows[0].rsi + rows[0].macd + rows[0].signal):
            return Decision(TradePlan.no_trade("Rules: too few hourly rows for RSI and MACD."))
        row = rows[0]
        rising = row.macd > row.signal
        reading = f"Rules: RSI {row.rsi:.1f}, MACD {'above' if rising else 'below'} its signal."
        if rising and 50 < row.rsi < 70:
            plan = self._bracket("long", view.last_price, reading)
        elif not rising and 30 < row.rsi < 50:
            plan = self._bracket("short", view.last_price, reading)
        else:
            plan = TradePlan.no_trade(reading)
        return Decision(plan, self._summary(view, reading, rising, plan))

    def _bracket(self, side: Side, price: float, reason: str) -> TradePlan:
        sign = 1 if side == "long" else -1
        return TradePlan(
            status="Trade",
            brief_reason=reason,
            type=side,
            entry_at=price,
            target=round(price * (1 + sign * self.TARGET), 2),
            stoploss=round(price * (1 - sign * self.STOP), 2),
        )

    def _summary(
        self, view: View, reading: str, rising: bool, plan: TradePlan
    ) -> SummaryMorning | SummaryBankNifty | None:
        strategy = f"Be {plan.side or 'flat'}."
        if view.phase == "intrahour":
            return SummaryBankNifty(
                major_concern=self.NOT_READ,
                sentiment="bullish" if rising else "bearish",
                reasoning=reading,
                trade_strategy=strategy,
                news_summary=self.NOT_READ,
            )
        if view.phase == "morning":
            fields = dict.fromkeys(SummaryMorning.model_fields, self.NOT_READ)
            fields.update(trade_reasoning_banknifty=reading, trade_strategy_banknifty=strategy)
            return SummaryMorning(**fields)
        return None

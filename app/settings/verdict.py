"""What a user may choose about a verdict. None of it changes a decision or a signal."""

from dataclasses import asdict
from datetime import date
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field
from pydantic.dataclasses import dataclass

from app.settings.checks import CHECKED, Settings
from app.settings.flags import Group

COSTS = Group("costs")
TRADED = Group("what is traded")
LIMITS = Group("size and risk (each is off unless given)")
VERDICT = Group("the verdict")
BILL = Group("the model's bill", "By default, the prices are those that the run was given.")

Instrument = Literal["index", "future", "option"]
Traded = Literal["index", "future", "option", "basket"]

# Beyond 10^15, sums of rupees lose their paise.
_Number = Annotated[float, Field(ge=0, le=1e15, allow_inf_nan=False, strict=True)]
_Positive = Annotated[_Number, Field(gt=0)]
_Whole = Annotated[int, Field(strict=True)]
# Absolute, because `banknifty report` may read it again from another directory.
_AbsolutePath = Annotated[Path, AfterValidator(Path.absolute)]


@dataclass(frozen=True, config=CHECKED)
class VerdictSettings(Settings):
    """How a run is priced and judged."""

    lots: Annotated[_Whole, Field(ge=1, le=100_000)] = COSTS.flag(1, "lots a trade", "N")
    capital: Annotated[_Number, Field(ge=1)] = COSTS.flag(
        1_000_000.0, "the base of returns and drawdowns", "RUPEES"
    )
    slippage: _Number = COSTS.flag(2.0, "lost on each stop or market order in the index", "POINTS")
    rates: _AbsolutePath | None = COSTS.flag(None, "your own charges or lot sizes, as TOML", "FILE")
    model_cutoff: date | None = VERDICT.flag(
        None, "the model's last day of training data; splits the figures there", "DATE"
    )
    price_in: _Number | None = BILL.flag(None, "of a million prompt tokens", "PRICE")
    price_out: _Number | None = BILL.flag(None, "of a million reply tokens", "PRICE")
    price_cached: _Number | None = BILL.flag(None, "of a million cached prompt tokens", "PRICE")
    rupees_per_unit: _Positive | None = VERDICT.flag(
        None, "rupees in one unit of the token prices; takes the model's bill off", "RUPEES"
    )
    tried: Annotated[_Whole, Field(ge=1, le=10**9)] = VERDICT.flag(
        1, "how many variants you have tried in all; the p-values are corrected for them", "N"
    )

    trade: Traded = TRADED.flag(
        "index",
        "price the signals on the index itself, in futures or in bought options; or, with basket, "
        "let the decider choose its own contracts",
    )
    min_days_to_expiry: Annotated[_Whole, Field(ge=0, le=365)] = TRADED.flag(
        0, "skip contracts that expire in under N days", "N"
    )
    strike_offset: Annotated[_Whole, Field(ge=-100, le=100)] = TRADED.flag(
        0, "buy N strikes out of the money, or into it if negative", "N"
    )
    future_slippage: _Number = TRADED.flag(
        1.0, "lost on every order in futures; --slippage sets it under --trade future", "POINTS"
    )
    option_slippage: _Number = TRADED.flag(
        0.5,
        "lost on every order in options; --slippage sets it under --trade option or basket",
        "POINTS",
    )

    risk: _Positive | None = LIMITS.flag(
        None,
        "in place of --lots, size each trade so that its first stop, or an option's premium, is "
        "worth this much. It is no cap: a gap, a widened stop or the costs can lose more",
        "RUPEES",
    )
    daily_loss: _Positive | None = LIMITS.flag(
        None, "take no more entries on a day that has lost this much", "RUPEES"
    )
    margin: Annotated[_Positive, Field(le=100)] | None = LIMITS.flag(
        None,
        "decline an entry if equity is below this share of a future's value, or below a premium",
        "PERCENT",
    )

    def as_json(self) -> dict[str, Any]:
        return {
            name: str(value) if isinstance(value, Path | date) else value
            for name, value in asdict(self).items()
        }

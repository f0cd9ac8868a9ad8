"""The settings with which a run trades, and those with which it is judged."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, asdict, replace
from datetime import date
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field
from pydantic.dataclasses import dataclass

from app.errors import InputError
from app.settings.checks import CHECKED, Settings
from app.settings.flags import Group

COSTS = Group("costs")
TRADED = Group("what is traded")
LIMITS = Group("size and risk (each is off unless given)")
VERDICT = Group("the verdict")
BILL = Group("the model's bill", "By default, the prices are those that the run was given.")

Instrument = Literal["index", "future", "option"]
Traded = Literal["index", "future", "option", "basket"]

# A basket's desk obeys these as it runs, so a stored run of baskets keeps them.
STEER_BASKETS = ("capital", "daily_loss", "min_days_to_expiry", "lots")
ONLY_FOR_SIGNALS = ("risk", "margin", "strike_offset")

# Beyond 10^15, sums of rupees lose their paise.
_Number = Annotated[float, Field(ge=0, le=1e15, allow_inf_nan=False, strict=True)]
_Positive = Annotated[_Number, Field(gt=0)]
_Whole = Annotated[int, Field(strict=True)]
# Absolute, because `banknifty report` may read it again from another directory.
_AbsolutePath = Annotated[Path, AfterValidator(Path.absolute)]


@dataclass(frozen=True, config=CHECKED)
class TradingSettings(Settings):
    """What is traded, in what size and at what cost. They change no signal, but steer baskets."""

    lots: Annotated[_Whole, Field(ge=1, le=100_000)] = COSTS.flag(1, "lots a trade", "N")
    capital: Annotated[_Number, Field(ge=1)] = COSTS.flag(
        1_000_000.0, "the base of returns and drawdowns", "RUPEES"
    )
    slippage: _Number | None = COSTS.flag(
        None, "lost on every order; the default suits the index, and is 2 for BANKNIFTY", "POINTS"
    )
    rates: _AbsolutePath | None = COSTS.flag(None, "your own charges or lot sizes, as TOML", "FILE")
    _: KW_ONLY
    thinking_time: Annotated[_Whole, Field(ge=1, le=240)] | None = COSTS.flag(
        None,
        "no order goes out for this long after a tick; default: what the model's calls took",
        "MINUTES",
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
    future_slippage: _Number | None = TRADED.flag(
        None, "lost on every order in futures; --slippage sets it under --trade future", "POINTS"
    )
    option_slippage: _Number | None = TRADED.flag(
        None,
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


@dataclass(frozen=True, config=CHECKED)
class VerdictSettings(TradingSettings):
    """How a run is judged, together with the `TradingSettings` by which it is priced."""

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

    def as_json(self) -> dict[str, Any]:
        return {
            name: str(value) if isinstance(value, Path | date) else value
            for name, value in asdict(self).items()
        }


def refuse_for_baskets(settings: TradingSettings, coded: bool) -> None:
    """Refuse the settings that a run of baskets would ignore."""
    for name in ONLY_FOR_SIGNALS:
        if getattr(settings, name):
            raise InputError(f"{_flag(name)} is for plans on the index, not baskets. Leave it out.")
    if coded and settings.lots != TradingSettings.lots:
        raise InputError(
            "--lots does not size a coded basket. Give each Leg its lots, and leave it out."
        )


def fitted_to_run(
    settings: VerdictSettings, ran_with: Mapping[str, Any], mode: str
) -> VerdictSettings:
    """Fill in what a stored run has fixed, and refuse a setting that cannot apply to it."""
    if settings.thinking_time and mode != "backtest":
        raise InputError(
            "--thinking-time is for backtests: a paper run has its real times. Leave it out."
        )
    if not ran_with["baskets"]:
        if settings.trade == "basket":
            raise InputError(
                "This run's plans were on the index, so it has no baskets to price. Give --trade "
                "index, future or option, or start a new run with --trade basket."
            )
        return settings
    if settings.trade not in ("basket", TradingSettings.trade):
        raise InputError(
            f"This run chose its own contracts, so it cannot be priced with --trade "
            f"{settings.trade}. Give --trade basket, or leave the flag out."
        )
    refuse_for_baskets(settings, coded=False)
    changed = (n for n in STEER_BASKETS if getattr(settings, n) != getattr(TradingSettings, n))
    refuse_steering({name: getattr(settings, name) for name in changed}, ran_with)
    return replace(settings, trade="basket", **{name: ran_with[name] for name in STEER_BASKETS})


def refuse_steering(given: Mapping[str, Any], ran_with: Mapping[str, Any]) -> None:
    """Refuse another value for a setting that has already steered a run's baskets."""
    for name in STEER_BASKETS:
        if name in given and given[name] != ran_with.get(name, given[name]):
            raise InputError(
                f"{_flag(name)} decides which of a basket's orders go out, so it cannot be changed "
                "afterwards. Leave it out, or start a new run with it in another --out-dir."
            )


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"

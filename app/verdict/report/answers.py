"""The top of the report: what the result rests on, and four questions with short answers."""

from typing import NamedTuple

from app.reporting.numbers import inr, p_value
from app.reporting.page import day_words
from app.reporting.rounding import Waterfall, remainder, rounded
from app.reporting.words import count
from app.verdict import summary
from app.verdict.headline import headline, may_remember, straddles_cutoff
from app.verdict.report.audit import Audit
from app.verdict.track_record import Figures


class Answer(NamedTuple):
    short: str
    detail: str
    tone: str = ""  # a colour class of page.css


class Support(NamedTuple):
    """One thing that the result rests on."""

    title: str
    address: str  # of its place on the page
    inr: float
    without_inr: float


def supports(metrics: Figures) -> list[Support]:
    return [
        Support(*_title_and_address(part), part["inr"], remainder(metrics["net_inr"], part["inr"]))
        for part in metrics["rests_on"]
    ]


def _title_and_address(part: Figures) -> tuple[str, str]:
    match part["kind"]:
        case "trade":
            ended = "ended by a gap" if part["gap"] else "ended"
            return f"One trade, {ended} on {day_words(part['day'])}", f"#trade={part['trade']}"
        case "day":
            return f"One day, {day_words(part['day'])}", f"#day={part['day']}"
        case "gaps":
            return f"Gaps past a level, in {count(part['trades'], 'trade')}", "#list=gaps"
        case "overnight":
            return f"{count(part['trades'], 'trade')} held overnight", "#list=overnight"
    return "Old charges and lots, not today's", "#costs"


def four_answers(
    metrics: Figures, steps: Waterfall, audit: Audit | None
) -> dict[str, tuple[str, Answer]]:
    """The question and answer for each section of the page, by its id."""
    return {
        "costs": ("What is left after costs?", _costs(metrics, steps)),
        "luck": ("Was it luck?", _luck(metrics)),
        "future": ("Did it see the future?", _future(metrics, audit)),
        "why": ("Why did it do that?", _why(metrics)),
    }


def _costs(metrics: Figures, steps: Waterfall) -> Answer:
    detail = f"{inr(steps.gross)} gross, less {inr(steps.all_costs)} of costs"
    net = float(rounded(metrics["net_after_bill_inr"]))
    if net != steps.net:
        detail += f" and a model's bill of {inr(steps.net - net)}"
    tone = "gain" if headline(metrics).tone == "gain" else ""
    return Answer(inr(net, signed=True), detail, "loss" if net < 0 else tone)


def _luck(metrics: Figures) -> Answer:
    verdict = headline(metrics)
    if verdict.finding not in ("profit", "not_established", "loss"):
        return Answer("Cannot tell", verdict.detail, "doubt")
    profit, flips = (p_value(metrics[f"{test}_corrected"]) for test in ("p_profit", "p_value"))
    short = {"profit": "Probably not", "not_established": "It could be", "loss": "It lost money"}
    detail = f"test of profit: {profit}. Coin flips: {flips}"
    return Answer(short[verdict.finding], detail, verdict.tone)


def _future(metrics: Figures, audit: Audit | None) -> Answer:
    if audit and "FAIL" in audit.outcomes:
        return Answer("The audit failed", "later data may have reached a decision", "loss")
    memory = _memory(metrics)
    if audit and audit.outcomes == {"pass"}:
        return memory._replace(detail=f"{memory.detail}. The inputs passed the audit")
    return memory


def _memory(metrics: Figures) -> Answer:
    if straddles_cutoff(metrics):
        after = metrics["cutoff"]["after"]
        detail = f"{inr(after['net_inr'])} in the {count(after['days'], 'day')} after its cutoff"
        if may_remember(metrics):
            return Answer("Perhaps in part", detail, "doubt")
        return Answer("Split at the cutoff", detail)
    detail = summary.memory(metrics)
    if metrics["mode"] == "forward":
        return Answer("It ran live", detail)
    if may_remember(metrics):
        return Answer("It may remember", detail, "doubt")
    if metrics["decider"] not in ("model", "rules"):
        return Answer("Cannot tell", detail, "doubt")
    return Answer("Run blind" if metrics["blind"] else "Not from memory", detail)


def _why(metrics: Figures) -> Answer:
    evidence = "reasons and exact prompt" if metrics["model_bill"] else "reasons"
    if not metrics["trades"]:
        return Answer(count(metrics["ticks"], "tick"), f"see each one's {evidence}")
    detail = f"see each one's chart, with its {evidence}"
    if metrics["open_position"]:
        detail = f"one more is still open. {detail.capitalize()}"
    return Answer(count(metrics["trades"], "trade"), detail)

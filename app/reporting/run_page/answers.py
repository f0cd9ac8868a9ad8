"""The top of the report: what the result rests on, and four questions with short answers."""

from typing import Literal, NamedTuple

from pydantic import BaseModel, Field, ValidationError

from app.findings.figures import DayShare, GroupShare, Metrics, Share, TradeShare
from app.findings.headline import headline
from app.reporting import summary
from app.results import RECORD_DIR, Run
from app.storage import formats
from app.wording import count, day_words, inr


class AuditLine(BaseModel):
    outcome: Literal["pass", "unsure", "FAIL"]
    text: str


class Audit(BaseModel):
    """The result of `banknifty audit`, as it is stored with a run."""

    format_version: int = Field(le=formats.AUDIT.version)
    inputs_digest: str
    findings: list[AuditLine]

    @property
    def outcomes(self) -> set[str]:
        return {finding.outcome for finding in self.findings}


def audit_of(run: Run) -> Audit | None:
    """Read the stored audit, if there is a readable one of this run's very inputs."""
    try:
        audit = Audit.model_validate_json((run.out_dir / RECORD_DIR / "audit.json").read_bytes())
    except (OSError, ValidationError):
        return None
    return audit if audit.inputs_digest == run.inputs_digest else None


class ShortAnswer(NamedTuple):
    short: str
    detail: str
    tone: str = ""  # a colour class of page.css


class LinkedShare(NamedTuple):
    """A cause that the result rests on, with a link to its evidence."""

    title: str
    address: str  # of its place on the page
    inr: float
    without_inr: float


def linked_shares(metrics: Metrics) -> list[LinkedShare]:
    return [
        LinkedShare(*_title_and_address(share), share.inr, share.without_inr)
        for share in metrics.rests_on
    ]


def _title_and_address(share: Share) -> tuple[str, str]:
    match share:
        case TradeShare(open=True):
            return "One trade, still open", f"#trade={share.trade}"
        case TradeShare():
            ended = "ended by a gap" if share.gap else "ended"
            return f"One trade, {ended} on {day_words(share.day)}", f"#trade={share.trade}"
        case DayShare():
            return f"One day, {day_words(share.day)}", f"#day={share.day}"
        case GroupShare(kind="gaps"):
            return f"Gaps past a level, in {count(share.trades, 'trade')}", "#list=gaps"
        case GroupShare():
            return f"{count(share.trades, 'trade')} held overnight", "#list=overnight"
    return "Old charges and lots, not today's", "#old-rates"


def four_answers(metrics: Metrics, audit: Audit | None) -> dict[str, tuple[str, ShortAnswer]]:
    """The question and answer for each section of the page, by its id."""
    return {
        "costs": ("What is left after costs?", _costs(metrics)),
        "luck": ("Was it luck?", _luck(metrics)),
        "future": ("Did it see the future?", _future(metrics, audit)),
        "why": ("Why did it do that?", _why(metrics)),
    }


def _costs(metrics: Metrics) -> ShortAnswer:
    gross, net = metrics.gross_inr, metrics.net_after_bill_inr
    detail = f"{inr(gross)} gross, less {inr(metrics.costs_inr)} of costs"
    if bill := metrics.model_bill and metrics.model_bill.cost_inr:
        detail += f" and a model's bill of {inr(bill)}"
    tone = "gain" if headline(metrics).says_yes else ""
    return ShortAnswer(inr(net, signed=True), detail, "loss" if net < 0 else tone)


def _luck(metrics: Metrics) -> ShortAnswer:
    verdict = headline(metrics)
    short = {"profit": "Probably not", "not_established": "It could be", "loss": "It lost money"}
    if verdict.finding in ("may_remember", "too_slow", "old_fills"):
        return ShortAnswer("Not luck alone", f"but {verdict.detail}", "doubt")
    if verdict.finding not in short:
        return ShortAnswer("Cannot tell", verdict.detail, "doubt")
    return ShortAnswer(short[verdict.finding], verdict.detail, verdict.tone)


def _future(metrics: Metrics, audit: Audit | None) -> ShortAnswer:
    if audit and "FAIL" in audit.outcomes:
        return ShortAnswer("The audit failed", "later data may have reached a decision", "loss")
    memory = _memory(metrics)
    if audit and audit.outcomes == {"pass"}:
        return memory._replace(detail=f"{memory.detail}. The inputs passed the audit")
    return memory


def _memory(metrics: Metrics) -> ShortAnswer:
    if sides := metrics.sides_of_cutoff:
        after = sides[1]
        detail = f"{inr(after.net_inr)} in the {count(after.days, 'day')} after its cutoff"
        if metrics.may_remember:
            return ShortAnswer("Perhaps in part", detail, "doubt")
        return ShortAnswer("Split at the cutoff", detail)
    detail = summary.memory(metrics)
    if metrics.mode == "forward":
        return ShortAnswer("It ran live", detail)
    if metrics.may_remember:
        return ShortAnswer("It may remember", detail, "doubt")
    if metrics.custom_decider:
        return ShortAnswer("Cannot tell", detail, "doubt")
    return ShortAnswer("Run blind" if metrics.blind else "Not from memory", detail)


def _why(metrics: Metrics) -> ShortAnswer:
    evidence = "reasons and exact prompt" if metrics.model_bill else "reasons"
    if not metrics.trades:
        return ShortAnswer(count(metrics.ticks, "decision"), f"see each one's {evidence}")
    detail = f"see each one's chart, with its {evidence}"
    if metrics.open_position:
        detail = f"one more is still open. {detail.capitalize()}"
    return ShortAnswer(count(metrics.trades, "trade"), detail)

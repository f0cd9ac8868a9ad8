"""report.html: the verdict on one run, with the evidence for each of its four answers."""

from pathlib import Path

from app.accounting import COSTS
from app.reporting.page import chart_times, write_page
from app.reporting.rounding import waterfall
from app.results import RunInfo
from app.verdict import cautions, intervals, luck, summary
from app.verdict.exits import EXITS
from app.verdict.figures import Metrics
from app.verdict.headline import headline
from app.verdict.live import LiveStatus
from app.verdict.priced_run import PricedRun
from app.verdict.report import answers, charts
from app.verdict.report.audit import audit_of
from app.verdict.report.days import packed_days
from app.verdict.report.effects import effects_by_tick, histories_of
from app.verdict.report.trades import trade_rows

_CHART_SCRIPTS = ["equity", "bars", "overlays", "contracts", "candles"]
_SCRIPTS = [*_CHART_SCRIPTS, "days", "prompts", "decisions", "detail", "report"]


def write_report(
    path: Path, priced: PricedRun, metrics: Metrics, live: LiveStatus | None = None
) -> None:
    run, declined = priced.run, priced.statement.declined
    name, audit = _decider_name(run.info), audit_of(run)
    histories = histories_of(run.stats_log, run.trade_log)
    effects = effects_by_tick(run.trade_log, histories, priced.ledger, declined)
    costs = {COSTS[item]: amount for item, amount in metrics.cost_items_inr.items()}
    steps = waterfall(metrics.gross_inr, costs, metrics.net_inr)
    data = {
        "index": run.info.index,
        "instrument": priced.settings.trade,
        "agent": run.info.agent,
        "days": chart_times(priced.marks.days),
        "curves": charts.curves(priced, name),
        "cutoff": charts.cutoff_day(priced),
        "drawdown": charts.drawdown_days(priced, metrics),
        "exits": EXITS,
        "trades": trade_rows(priced, histories),
        "packed_days": packed_days(priced, effects),
    }
    write_page(
        path,
        Path(__file__).parent,
        _SCRIPTS,
        data,
        m=metrics,
        name=name,
        info=run.info,
        settings=priced.settings,
        live=live,
        notes=[*run.info.notes, *priced.account.notes],
        headline=headline(metrics),
        cautions=cautions,
        intervals=intervals,
        summary=summary,
        luck=luck,
        audit=audit,
        answers=answers.four_answers(metrics, steps, audit),
        shares=answers.linked_shares(metrics),
        steps=steps,
        beyond_levels=charts.beyond_levels(priced),
        histogram=charts.histogram(priced),
        breakdowns=charts.breakdowns(priced.ledger, metrics.net_inr),
        declined=declined.to_dict("records"),
    )


def _decider_name(info: RunInfo) -> str:
    if info.decider == "rules":
        return "Rule decider"
    if info.decider == "model":
        return info.model or "A model"
    return info.decider.rpartition(":")[2]  # the labels give its module and parameters

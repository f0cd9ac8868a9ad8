"""report.html: the verdict on one run, with the evidence for each of its four answers."""

from pathlib import Path
from typing import Any

from app.findings import cautions, excursions, luck, resampling, slices
from app.findings.figures import Metrics
from app.findings.headline import headline, next_step
from app.findings.metrics import tested_part
from app.findings.priced_run import PricedRun
from app.findings.slices import EXITS
from app.reporting import summary
from app.reporting.live import LiveStatus
from app.reporting.page import chart_times, write_page
from app.reporting.run_page import answers, charts
from app.reporting.run_page.days import packed_days
from app.reporting.run_page.effects import tick_effects
from app.reporting.run_page.trades import trade_rows
from app.results import RunInfo

_CHART_SCRIPTS = ["equity", "bars", "scale", "overlays", "contracts", "baskets", "candles"]
_SCRIPTS = [*_CHART_SCRIPTS, "days", "prompts", "decisions", "facts", "detail", "report"]


def write_report(
    path: Path, priced: PricedRun, metrics: Metrics, live: LiveStatus | None = None
) -> None:
    run, declined = priced.run, priced.statement.declined
    name, audit = _decider_name(run.info), answers.audit_of(run)
    effects = tick_effects(priced, running=not live.ended if live else not metrics.complete)
    cuts, reach = slices.slices_of(priced), excursions.excursions(priced)
    now = last_decision = None
    if ticks := run.trade_log.tail(1).to_dict("records"):
        now = run.prices.iloc[-1].to_dict()
        last_decision = ticks[0] | {"effects": effects[len(run.trade_log) - 1]}
    rates_matter = any(share.kind == "old_rates" for share in metrics.rests_on)
    data = {
        "index": run.info.index,
        "instrument": priced.settings.trade,
        "agent": run.info.agent,
        "days": chart_times(priced.marks.days),
        "curves": charts.curves(priced, metrics, name),
        "cutoff": charts.cutoff_day(priced),
        "drawdown": charts.drawdown_days(priced, metrics),
        "exits": EXITS,
        "trades": trade_rows(priced, reach),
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
        now=now,
        last_decision=last_decision,
        notes=list(dict.fromkeys([*run.info.notes, *priced.account.notes])),
        headline=headline(metrics),
        next_step=next_step(metrics),
        extremes=_worst_and_best(priced),
        drawdown=data["drawdown"],
        cautions=cautions,
        resampling=resampling,
        summary=summary,
        luck=luck,
        audit=audit,
        answers=answers.four_answers(metrics, audit),
        shares=answers.linked_shares(metrics),
        steps=charts.gross_to_net(priced.statement),
        todays_charges=charts.todays_charges(priced) if rates_matter else None,
        histogram=charts.histogram(tested_part(priced, metrics)),
        breakdowns=charts.breakdowns(cuts, priced.trades),
        findings=slices.findings(cuts),
        typical=excursions.typical(priced, reach),
        excursion_titles=excursions.COLUMNS,
        declined=declined.to_dict("records"),
    )


def _worst_and_best(priced: PricedRun) -> dict[str, Any]:
    by_result = priced.trades.sort_values("net_inr")
    return {"worst": by_result.iloc[0], "best": by_result.iloc[-1]} if len(by_result) > 1 else {}


def _decider_name(info: RunInfo) -> str:
    if info.decider == "rules":
        return "Rule decider"
    if info.decider == "model":
        return info.model or "A model"
    return info.decider.rpartition(":")[2]  # the labels give its module and parameters

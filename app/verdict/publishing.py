"""Writes a run's verdict into its directory."""

import json
from dataclasses import dataclass, field, replace
from datetime import date
from typing import Any, get_args

import numpy as np
import pandas as pd

from app.accounting import ContractSource, NoContractBars, closed, load_rates
from app.checkpoint.logs import TRADE_COLUMNS
from app.config import Instrument, VerdictSettings
from app.errors import InputError
from app.findings.figures import Metrics
from app.findings.metrics import among, measure
from app.findings.priced_run import Once, PricedRun, every_time, price_run
from app.findings.standing import read_standing
from app.findings.stored import REPORT_FILE, metrics_json, write_metrics
from app.findings.track_record import TrackRecord
from app.market.bars import Bars
from app.reporting import summary
from app.reporting.live import LiveStatus
from app.results import RECORD_DIR, TRADES_FILE, Run
from app.storage.files import write_atomic

FILLS_FILE = "fills.parquet"
_MONEY = ["units", "gross_inr", "costs_inr", "net_inr"]
_OF_SIGNALS = [*TRADE_COLUMNS, *_MONEY, "trade", "contract", "rolls", "price_note", "trade_id"]
_OF_BASKETS = [
    *("trade", "trade_id", "entry_time", "exit_time", "exit_reason", "legs", *_MONEY),
    *("margin_inr", "risked_inr", "stop_gap_inr", "price_note", "source"),
]


@dataclass(frozen=True, repr=False)
class Verdict:
    sentence: str
    lines: list[str]  # the terminal summary, which ends with the sentence and the next step
    metrics: dict[str, Any]  # as in metrics.json
    # These two are not public.
    figures: Metrics
    track_record: TrackRecord = field(compare=False)

    def __repr__(self) -> str:
        return f"<Verdict: {' '.join([*self.figures.labels, self.sentence])}>"

    def _repr_html_(self) -> str:
        """How a notebook shows it."""
        return summary.as_html(self.figures)


def check_pricing(
    settings: VerdictSettings,
    index: str,
    contracts: ContractSource,
    first: date,
    last: date,
    bars: Bars | None = None,
) -> None:
    """Refuse, before a run pays for any reply, what would stop it from being priced.

    Args:
        settings: those that the verdict will use.
        index: the name of the traded index.
        contracts: where the verdict will read contract bars.
        first: the run's first day.
        last: its last day.
        bars: the index's, which the contracts' prices must be near.
    """
    load_rates(settings.rates).require_index(index)
    if settings.trade != "index":
        contracts.require(index, settings.trade, first, last, bars)


def publish(
    run: Run,
    settings: VerdictSettings,
    contracts: ContractSource | None = None,
    *,
    excel: bool = True,
    report: bool = True,
    start: date | None = None,
    end: date | None = None,
    live: LiveStatus | None = None,
    once: Once = every_time,
) -> Verdict:
    """Judge a run, and write its trades, fills and metrics.json into its directory.

    Args:
        run: from `load_run`.
        settings: how to price and judge it.
        contracts: where to read futures and options. None uses the bars in the run's record.
        excel: also write trades.xlsx and results.xlsx.
        report: also write report.html. Without it there are no bootstrap intervals, and no other
            instrument is priced, which keeps the call light.
        start: judge only the trades entered from this day on. The files of trades and fills
            still hold the whole run.
        end: judge only those entered up to this day.
        live: a forward run's state, for the top of the report.
        once: lets a sweep's cells share their baselines. It is not public.
    """
    priced = _part(price_run(run, settings, contracts, once=once), start, end)
    others, notes = _other_pricings(priced, contracts) if report else ([], [])
    metrics = measure(priced, intervals=report, others=others)
    if standing := read_standing(run.out_dir):
        if metrics.part:  # the sweep's corrections are those of the whole run
            standing = replace(standing, tests={})
        metrics = among(metrics, priced.track_record, standing)

    # Nothing was refused, so from here on files may change.
    out_dir = run.out_dir
    out_dir.mkdir(parents=True, exist_ok=True)
    if not (report and live):
        # So that no failure below leaves an old report beside new figures. A live page stays up
        # until it is replaced, as it says at its top which tick it is from.
        (out_dir / REPORT_FILE).unlink(missing_ok=True)
    for each in (priced, *others):
        each.account.save(out_dir / RECORD_DIR)
    trades, fills = _trades_file(priced), priced.whole.fills.assign(source=run.info.source)
    write_atomic(out_dir / TRADES_FILE, trades.to_parquet(index=False))
    write_atomic(out_dir / FILLS_FILE, fills.to_parquet(index=False))
    write_metrics(out_dir, metrics)
    if excel:
        from app.reporting.workbook import write_results  # XlsxWriter is slow to import
        from app.writer import write_workbook

        notes += write_workbook(trades, out_dir / "trades.xlsx")
        notes += write_results(out_dir / "results.xlsx", priced, metrics)
    if report:
        from app.reporting.run_page import write_report  # and so is Jinja

        write_report(out_dir / REPORT_FILE, priced, metrics, live)
    unsaid = (note for note in priced.account.notes if note not in run.info.notes)
    lines = [*unsaid, *notes, *summary.lines(metrics, report=report)]
    stored = json.loads(json.dumps(metrics_json(metrics)))
    return Verdict(stored["sentence"], lines, stored, metrics, priced.track_record)


def _trades_file(priced: PricedRun) -> pd.DataFrame:
    trades = closed(priced.whole.trades).assign(source=priced.run.info.source)
    return trades[_OF_SIGNALS if priced.signals else _OF_BASKETS].reset_index(drop=True)


def _part(priced: PricedRun, start: date | None, end: date | None) -> PricedRun:
    if not (start or end):
        return priced
    part = priced.between(*(None if day is None else np.datetime64(day) for day in (start, end)))
    if part.ticks.empty:
        days = priced.marks.days
        span = f"Its days are {days[0]} to {days[-1]}." if len(days) else "It has no days yet."
        raise InputError(f"No day of the run lies between --start and --end. {span}")
    return part


def _other_pricings(
    priced: PricedRun, contracts: ContractSource | None
) -> tuple[list[PricedRun], list[str]]:
    """The run in each other instrument that has bars, and a note on each that could not be read."""
    if priced.signals is None:
        return [], []
    others, notes = [], []
    for instrument in get_args(Instrument):
        if instrument == priced.settings.trade:
            continue
        try:
            others.append(priced.priced_in(instrument, contracts))
        except NoContractBars:
            pass
        except InputError as error:  # these files were not asked for, so they stop nothing
            notes.append(f"Not priced in {instrument}s: {error}")
    return others, notes

"""The history, the feed and the period of a live run or a rehearsal, from its settings."""

import tempfile
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

from app.accounting import ContractSource, load_rates
from app.backtest import check_contracts
from app.backtest.period import Period
from app.backtest.setup import RunSetup, read_data
from app.config import AppConfig
from app.dataio import Data, load_calendar
from app.dataio.readers import ReadOptions, find_input
from app.errors import InputError
from app.fetch.services import SERVICES
from app.fetch.source import Say
from app.market.bars import Bars
from app.models.orders import MINUTE
from app.paper.feed.bars import Feed, ServiceFeed, StoredFeed
from app.paper.feed.folder import FolderFeed, copy_whole_lines, text_files
from app.paper.journal.file import JOURNAL_DIR
from app.paper.journal.state import minutes_name
from app.paper.settings import PaperSettings


@dataclass(frozen=True)
class Inputs:
    feed: Feed
    contract_files: ContractSource
    period: Period
    stored: RunSetup | None = None  # a rehearsal's: the backtest that it must equal


def rehearsal_inputs(config: AppConfig) -> Inputs:
    setup = RunSetup.load(config)
    data, ticks = setup.data, setup.ticks
    names = {index: minutes_name(index) for index in (config.index, "NIFTY")}
    bars = {i: Bars.of(data.tables[name].frame) for i, name in names.items() if name in data.tables}
    last_bar_ends = bars[config.index].time[-1].item() + MINUTE
    end = min(Period.parse(config.start, config.end).end, last_bar_ends)
    check_contracts(setup)
    feed = StoredFeed(bars, data.calendar, last_bar_ends)
    return Inputs(feed, config.contracts, Period(ticks[0].time, end), setup)


def live_inputs(config: AppConfig, settings: PaperSettings, say: Say) -> Inputs:
    paths, period = config.paths, Period.parse(config.start, config.end)
    calendar = load_calendar(config.calendar, paths.data_dir)
    load_rates(config.verdict.rates).require_index(config.index)
    if settings.source == "folder":
        folder = settings.folder.absolute() if settings.folder else paths.data_dir
        name = minutes_name(config.index)
        if not text_files(folder, name):
            raise InputError(
                f"{folder} has no {name}.csv to follow. Have your program write one there, with "
                "the columns datetime,open,high,low,close, or name its folder with --folder."
            )
        feed = FolderFeed(folder, config.read, calendar)
        return Inputs(feed, replace(config.contracts, data_dir=folder), period)
    if settings.source == "yahoo" and config.verdict.trade != "index":
        raise InputError(
            "Yahoo has no futures or options. Use --source upstox, kite, openalgo or folder."
        )
    source = SERVICES[str(settings.source)](say, calendar)
    source.require_index(config.index)
    recorded = ContractSource(paths.out_dir / JOURNAL_DIR, {}, ReadOptions(minute_labels="start"))
    return Inputs(ServiceFeed(source), recorded, period)


def read_data_dir(config: AppConfig, settings: PaperSettings, now: datetime) -> Data:
    """Read the history that a live run begins with."""
    paths, files = config.paths, dict(config.paths.files)
    with tempfile.TemporaryDirectory() as scratch:
        if settings.source == "folder":
            for name in map(minutes_name, {config.index, "NIFTY"}):
                if name not in files and (found := find_input(paths.data_dir, name)):
                    files[name] = copy_whole_lines(found, Path(scratch))
        try:
            data = read_data(replace(config, paths=replace(paths, files=files)))
        except InputError as error:
            raise InputError(str(error).replace(scratch, str(paths.data_dir))) from None
    if data.synthetic and settings.source != "folder":
        raise InputError(
            f"{paths.data_dir} is synthetic, and real bars must not be added to it. "
            "Get real history with `banknifty fetch market`, and pass --data-dir market."
        )
    if data.df_bn_1m["datetime"].iloc[0] > now - MINUTE:
        raise InputError(
            f"The bars in {paths.data_dir} begin after {now:%Y-%m-%d %H:%M}, which this machine "
            "takes to be the time in India. Set its clock, or give it earlier bars."
        )
    return data

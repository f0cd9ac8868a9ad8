"""Contract files are converted once, and the copy is only ever a cache."""

import os
import shutil
from contextlib import nullcontext
from datetime import date
from pathlib import Path

import pandas as pd
import pytest

from app.dataio import load_calendar
from app.dataio.contracts import cache
from app.dataio.contracts.source import ContractSource
from app.dataio.contracts.store import days_of
from app.errors import InputError
from tests.accounting.books import MON, TUE, WED, bars, level
from tests.dataio.contracts.test_files import CALL, source, times
from tests.support.doomed import fork

DAYS = days_of(CALL, date(2024, 1, 8), CALL.expiry)
CACHE = Path("cache")


@pytest.fixture(autouse=True)
def opened(monkeypatch, in_an_empty_folder):
    """The name of each file that is converted, in a cache of the test's own."""
    monkeypatch.setenv("BANKNIFTY_CACHE_DIR", str(CACHE.absolute()))
    names, sheets_of = [], cache.sheets_of

    def noted(file, options):
        names.append(file.name)
        return sheets_of(file, options)

    monkeypatch.setattr(cache, "sheets_of", noted)
    return names


def in_a_new_process():
    cache._remembered.cache_clear()
    return ContractSource(Path())


def closes(chain=None):
    chain = chain or in_a_new_process().chain("BANKNIFTY", "option")
    chain.load(DAYS)
    return pd.Series(chain.bars_of(CALL)["close"]).value_counts().to_dict()


def entries():
    return [path for path in CACHE.rglob("*") if path.is_file()]


def test_only_a_changed_or_added_file_is_converted_again(opened):
    source({"a.csv": level(1, MON), "b.csv": level(2, TUE)})
    assert closes() == closes() == {1: 375, 2: 375}
    assert opened == ["a.csv", "b.csv"]
    kept, before = len(entries()), Path("options_1m/b.csv").stat()
    level(3, TUE).to_csv("options_1m/b.csv", index=False)  # of the same size
    os.utime("options_1m/b.csv", ns=(before.st_atime_ns, before.st_mtime_ns))
    level(4, WED).to_csv("options_1m/c.csv", index=False)
    Path("options_1m/a.csv").unlink()
    assert closes() == {3: 375, 4: 375}
    assert opened[2:] == ["b.csv", "c.csv"]
    assert len(entries()) == kept


@pytest.mark.parametrize("beside_a_damaged_file", [False, True])
def test_the_cache_does_not_grow_while_a_file_keeps_changing(beside_a_damaged_file, opened):
    source({"a.csv": level(1, MON), "c.csv": level(9, TUE)}).expiries("BANKNIFTY")
    if beside_a_damaged_file:
        Path("options_1m/b.parquet").write_bytes(b"PAR1, and then the download stopped")
    sizes = []
    for price in (2, 3, 4):
        level(price, MON).to_csv("options_1m/a.csv", index=False)
        with pytest.raises(InputError, match="damaged") if beside_a_damaged_file else nullcontext():
            in_a_new_process().days("BANKNIFTY", load_calendar()).read(date(2024, 1, 8)).digest()
        sizes.append(len(entries()))
    assert sizes == [sizes[0]] * 3
    Path("options_1m/b.parquet").unlink(missing_ok=True)
    assert closes() == {4: 375, 9: 375}
    assert opened.count("c.csv") == 1


@pytest.mark.parametrize("damage", [Path.unlink, lambda path: os.truncate(path, 20)])
def test_a_cache_that_is_lost_before_or_during_a_run_loses_nothing(damage):
    source({"a.csv": level(1, MON)})
    running = in_a_new_process().chain("BANKNIFTY", "option")
    for chain in (running, None):
        for path in entries():
            damage(path)
        assert closes(chain) == {1: 375}


def test_a_run_goes_on_when_a_file_grows_and_another_process_converts_it():
    source({"a.csv": level(1, MON)})
    running = in_a_new_process().chain("BANKNIFTY", "option")
    level(2, TUE).to_csv("options_1m/a.csv", mode="a", header=False, index=False)
    assert closes() == closes(running) == {1: 375, 2: 375}


def test_a_line_that_is_still_being_written_is_left_out():
    source({"a.csv": level(1, MON)})
    with Path("options_1m/a.csv").open("a") as file:
        file.write(f"{TUE} 09:15:00,2,2")
    assert closes() == {1: 375}


def test_in_a_growing_file_only_a_line_with_its_end_counts():
    source({"a.csv": level(1, MON).pipe(lambda rows: rows[[*rows.columns.drop("close"), "close"]])})
    with Path("options_1m/a.csv").open("a") as file:
        file.write(f"{TUE} 09:15:00,25,25,25,100,{WED},48000,CE,2")
    growing = ContractSource(Path(), growing=True)
    assert closes() == {1: 375, 2: 1}
    assert closes(growing.chain("BANKNIFTY", "option")) == {1: 375}
    with Path("options_1m/a.csv").open("a") as file:
        file.write("5\n")
    assert closes(growing.chain("BANKNIFTY", "option")) == {1: 375, 25: 1}


def test_nothing_is_written_beside_the_data_and_the_cache_need_not_be_writable():
    source({"a.csv": level(1, MON)})
    CACHE.write_text("a file, where the folder should be")
    assert closes() == {1: 375}
    assert sorted(path.name for path in Path().rglob("*")) == ["a.csv", "cache", "options_1m"]


def test_the_copy_of_an_input_that_is_gone_is_deleted():
    source({"a.csv": level(1, MON)}).expiries("BANKNIFTY")
    shutil.rmtree("options_1m")
    level(2, MON).to_csv("options_1m.csv", index=False)
    assert closes() == {2: 375}
    assert len(list(CACHE.glob("contracts/*"))) == 1


def test_a_kept_file_follows_what_the_others_prove_now():
    def first_bar():
        day = in_a_new_process().days("BANKNIFTY", load_calendar()).read(date(2024, 1, 9))
        return f"{day.bars(CALL)[0].time:%H:%M}", day.digest()

    source({"thin.csv": bars({f"{TUE} 11:00": 100})})
    alone, full = first_bar(), level(9, MON)
    full.assign(datetime=times(full) + pd.Timedelta(minutes=1)).to_csv("options_1m/full.csv")
    beside_end_labels = first_bar()
    Path("options_1m/full.csv").unlink()
    assert (alone[0], beside_end_labels[0]) == ("11:00", "10:59")
    assert first_bar() == alone != beside_end_labels
    assert alone[1] != beside_end_labels[1]


def write_sum_of_closes(folder, name):
    os.environ["BANKNIFTY_CACHE_DIR"] = str(folder / CACHE)
    day = ContractSource(folder).days("BANKNIFTY", load_calendar()).read(date(2024, 1, 8))
    (folder / name).write_text(str(day.columns["close"].sum()))


@pytest.mark.slow
def test_two_processes_fill_one_cache(opened):
    source({f"{n}.csv": level(n, MON, strike=47_000 + 100 * n) for n in range(1, 21)})
    both = {name: fork(write_sum_of_closes, Path.cwd(), name) for name in ("one", "other")}
    for name, process in both.items():
        process.join()
        assert float(Path(name).read_text()) == 375 * sum(range(21))
    assert closes() == {10: 375}
    assert opened == []

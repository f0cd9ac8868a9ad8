"""Reading and checking a sweep file. No cluster is started here."""

import pickle
import re
import shutil
import sys
from dataclasses import fields
from datetime import time
from pathlib import Path

import pytest

from app.cli import main
from app.config import AppConfig, LLMConfig, VerdictSettings
from app.prompts import built_in
from app.sweep.check import check
from app.sweep.grid import read_sweep
from app.sweep.settings import AXES, TYPES
from tests.support.paths import ROOT, SAMPLE

TWO_SERVERS = "[servers.other]\nbase_url = 'http://127.0.0.1:1/v1'"


def directories(path):
    return {cell.label: cell.config.paths.out_dir.name for cell in read_sweep(path).cells}


def refusal(path, capsys, *flags):
    assert main(["sweep", str(path), *flags]) == 2
    assert not list(path.parent.glob("*-result"))
    return capsys.readouterr().err


@pytest.mark.parametrize(
    ("parts", "words"),
    [
        (
            {"grid": "temprature = [0]"},
            "[grid]: there is no key temprature. Did you mean temperature?",
        ),
        ({"run": "max-calls = 3"}, "[run]: there is no key max-calls. Did you mean max_calls?"),
        ({"servers": "max_inflight = 1"}, "Did you mean max_in_flight?"),
        ({"servers": "[gird]"}, "Did you mean grid?"),
        ({"servers": "max_in_flight = 0"}, "max_in_flight should be greater than 0"),
        ({"grid": "delay = ['none', 0]"}, "delay should be a valid integer"),
        ({"grid": "seed = 1"}, "seed must be a list"),
        ({"grid": "seed = []"}, "seed must be a list of one value or more"),
        ({"grid": "seed = [1.5]"}, "seed should be a valid integer, not 1.5"),
        ({"grid": "seed = [true]"}, "seed should be a valid integer, not true"),
        ({"grid": "temperature = ['0.2']"}, 'temperature should be a valid number, not "0.2"'),
        ({"grid": "temperature = [nan]"}, "temperature should be a finite number"),
        ({"grid": "top_p = [0.5, 2]"}, "[grid]: top_p should be less than or equal to 1"),
        ({"grid": "temperature = [1, 1.0]"}, "temperature has 1.0 twice"),
        ({"grid": "extra_body = [{ on = inf }]"}, "extra_body should be a finite number"),
        ({"grid": "lots = [1, 2]"}, "lots goes in [run]"),
        ({"grid": f"seed = {[*range(50)]}\nreasks = {[*range(50)]}"}, "it has 2,500 cells"),
        ({"run": "temperature = [0, 1]"}, "Lists of values go in [grid]"),
        ({"run": "seed = 3"}, "seed is set in [run] too"),
        ({"run": "base_url = 'http://x'"}, "base_url goes in a table [servers.NAME]"),
        ({"run": "max_cost = 5"}, "a flag such as --max-calls is written max_calls"),
        ({"run": "model = 'none'"}, "no model decides any cell"),
        ({"run": "replay = true\ncache = 'gone.sqlite'"}, "gone.sqlite does not exist"),
        ({"run": "cache = 'sweep.toml'"}, "not a file of replies"),
        ({"run": "news = 'gone.csv'"}, "gone.csv"),
        ({"run": "rates = 'gone.toml'"}, "gone.toml"),
        ({"run": "end = 2024-01-01\nend = 2024-01-02"}, "is not valid TOML"),
        ({"grid": "prompts = ['gone']"}, "gone"),
        ({"grid": "decider = ['model', 'gone:Rule']"}, "No module named 'gone'"),
        ({"grid": "period = [2024-01-01, 2024-01-02]", "run": ""}, "must be a list of pairs"),
        ({"grid": "period = [['1/2/2024', 2024-03-01]]", "run": ""}, '"1/2/2024" is not a date'),
        ({"grid": "period = [[2024-01-03, 2024-01-02]]", "run": ""}, "is after --end"),
        ({"grid": "period = [[2025-01-01, 2025-01-02]]", "run": ""}, "nothing to decide"),
        (
            {"grid": "period = [[2024-01-01, 2024-01-02], [2024-01-01, 2024-01-03]]", "run": ""},
            "two periods have one start",
        ),
        ({"run": "trade = 'futures'"}, "trade should be 'index', 'future', 'option' or 'basket'"),
        ({"run": "trade = 'option'"}, "options_1m"),
        ({"run": 'news = "my\\news.csv"'}, "Put it in 'single quotes'"),
        ({"grid": "every = [61]"}, "every should be less than or equal to 60"),
        ({"grid": "every = [60, '1h']"}, "every has 60 twice"),
        ({"grid": "index = ['BANKNIFTY', 'FINNIFTY']"}, "has no finnifty_1m.csv"),
        ({"grid": "index = ['A', 'B']", "run": "index_1m = 'a.csv'"}, "index_1m names one file"),
        ({"grid": "params.stop = [1, 2]"}, "params.stop is for your own class"),
        ({"grid": "params.stop = 1"}, "params.stop must be a list"),
        ({"grid": "params.a = [1]", "run": "params.a = 2"}, "params.a is set in [run] too"),
        ({"grid": "params = [{ a = 1 }]\n'params.a' = [2]"}, "params.a is set in params too"),
        ({"run": "train = '1 month'"}, "train goes in [validate]"),
        ({"run": "params = 3"}, "params should be an object, not 3"),
        ({"servers": "[servers]\nother = 3"}, "a table is wanted here"),
        ({"servers": "[servers.b]\nbase_url = 'localhost'"}, "base_url must be an address"),
        ({"run": "agents = ['a:B']"}, "agents goes at the top"),
        ({"servers": TWO_SERVERS}, '[models."stand-in"] must name one'),
        ({"servers": "[models.stand-in]\nserver = 'our'"}, "no server our. Did you mean ours?"),
        ({"servers": "[models.standin]\nprice_in = 1"}, "Did you mean stand-in?"),
    ],
)
def test_a_mistake_is_named_before_any_call(sweep_file, server, capsys, parts, words):
    path = sweep_file(**parts)
    error = refusal(path, capsys)
    assert words in error
    assert str(path) in error
    assert not server.requests


def test_all_mistakes_are_named_at_once(sweep_file, capsys):
    error = refusal(sweep_file("sed = [1]\nblind = [1]", "lots = 'two'"), capsys)
    assert [line.split(":")[0].strip() for line in error.splitlines()[1:]] == [
        "[run]",
        "[grid]",
        "[grid]",
    ]


def test_a_mistake_in_the_last_cells_template_stops_the_first_cell(sweep_file, server, capsys):
    path = sweep_file("prompts = ['none', 'mine']")
    (path.parent / "mine").mkdir()
    (path.parent / "mine" / "closing.txt").write_text("You hold $positon.")
    error = refusal(path, capsys)
    assert "prompts=mine" in error
    assert "closing.txt" in error
    assert not server.requests


def test_an_unedited_copy_of_the_templates_is_a_duplicate_cell(sweep_file, capsys):
    path = sweep_file("prompts = ['none', 'mine']")
    shutil.copytree(built_in()["system"].parent, path.parent / "mine")
    assert "the same run as stand-in prompts=none" in refusal(path, capsys)


@pytest.mark.parametrize(
    "line",
    [
        "api_key = 'sk-pasted-secret'",
        "api_key_env = 'sk-pasted-secret'",
        "[servers.b]\nbase_url = 'http://me:sk-pasted-secret@127.0.0.1/v1'",
        "[servers.b]\nbase_url = 'http://127.0.0.1/v1?key=sk-pasted-secret'",
        "[models.stand-in]\napi_key = 'sk-pasted-secret'",
    ],
)
def test_a_key_in_the_file_is_refused_and_not_quoted(sweep_file, capsys, line):
    error = refusal(sweep_file(servers=line), capsys)
    assert "api_key_env" in error
    assert "sk-pasted-secret" not in error


def test_an_empty_file_is_refused(tmp_path, capsys):
    (tmp_path / "empty.toml").touch()
    assert "has no settings" in refusal(tmp_path / "empty.toml", capsys)


def test_a_newer_file_is_refused(sweep_file, capsys):
    path = sweep_file()
    path.write_text("format_version = 99\n" + path.read_text())
    assert "Upgrade" in refusal(path, capsys)


def test_without_dask_the_message_says_how_to_install_it(sweep_file, capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert 'pip install ".[sweep]"' in refusal(sweep_file(), capsys)
    assert main(["sweep", str(sweep_file()), "--dry-run"]) == 0


def test_a_cell_keeps_its_directory_however_the_grid_grows(sweep_file):
    (name,) = directories(sweep_file("seed = [1]", "temperature = 1\nstart = 2024-01-02")).values()
    assert name == "stand-in_temperature-1_start-2024-01-02_seed-1_da38a9"
    grown = sweep_file(
        "seed = [0, 1]\nblind = [true, false]\ntemperature = [0.6, 1.0]\n"
        "model = ['new', 'stand-in']\nperiod = [['2024-01-02 00:00', 2024-01-05]]",
        "max_calls = 9\ntimeout = 5",
    )
    assert directories(grown)["stand-in temperature=1 blind=false seed=1"] == name


def test_names_that_a_file_system_would_confuse_get_their_own_directories(sweep_file):
    models = ["a/b", "a-b", "A-B", "../a:b", "m" * 300, "m" * 301]
    names = directories(sweep_file(f"model = {models}")).values()
    assert len({name.lower() for name in names}) == len(models)
    assert all(re.fullmatch(r"\w[\w.-]{,120}", name) for name in names)


def test_every_setting_of_a_run_is_a_key_and_a_later_one_is_an_axis(sweep_file):
    own = {field.name for group in (AppConfig, VerdictSettings) for field in fields(group)}
    assert own - set(TYPES) == {"paths", "llm", "read", "verdict"}
    path = sweep_file("square_off = ['none', 15:00:00, '14:30']\nfill_gaps = [true]")
    assert {cell.label: cell.config.square_off for cell in read_sweep(path).cells} == {
        "stand-in square_off=none": None,
        "stand-in square_off=15:00": time(15),
        "stand-in square_off=14:30": time(14, 30),
    }


def test_every_setting_that_shapes_a_reply_names_a_cell():
    assert set(LLMConfig().shape) <= set(AXES)


def test_paths_start_at_the_file_and_not_the_working_directory(sweep_file):
    path = sweep_file(
        "prompts = ['mine']", "cache = 'all.sqlite'\nrates = 'r.toml'\nnews = 'n.csv'"
    )
    (cell,) = read_sweep(path.relative_to(Path.cwd())).cells
    config = cell.config
    used = config.prompts, config.llm.cache, config.verdict.rates, config.paths.files["news"]
    assert {file.parent for file in (*used, config.paths.out_dir.parent)} == {path.parent}


def test_no_secret_of_the_environment_is_in_what_travels(tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_MODEL", "m")
    monkeypatch.setenv("OPENAI_API_KEY", "the-secret-key")
    monkeypatch.setenv("OPENAI_BASE_URL", "http://me:the-secret-word@127.0.0.1:1/v1")
    (tmp_path / "s.toml").write_text("[grid]\nseed = [1]")
    (cell,) = read_sweep(tmp_path / "s.toml").cells
    assert b"the-secret" not in pickle.dumps(cell)
    on_worker = cell.server.connect(cell.config.llm)
    assert (on_worker.api_key, on_worker.base_url) == (
        "the-secret-key",
        "http://me:the-secret-word@127.0.0.1:1/v1",
    )


def test_openai_api_key_goes_to_no_server_that_the_file_names(sweep_file, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "the-secret-key")
    cell = read_sweep(sweep_file()).cells[0]
    assert cell.server.connect(cell.config.llm).api_key == "EMPTY"


def test_a_dry_run_counts_every_cell_and_writes_nothing(sweep_file, server, capsys):
    path = sweep_file(
        "seed = [1, 2]\ndecider = ['model', 'rules']",
        "end = 2024-01-02\nprice_in = 1000\nprice_out = 0\nmax_cost = 60",
    )
    assert main(["sweep", str(path), "--dry-run"]) == 0
    out = capsys.readouterr().out
    ticks, calls, tokens, _, cost = re.search(r"In all(.*)", out)[1].replace(",", "").split()
    assert (ticks, calls) == ("48", "36")
    assert float(cost) == pytest.approx(int(tokens) / 1000, abs=0.01)
    assert "max_cost holds for each cell: 120 in all." in out
    assert "without --dry-run" in out.splitlines()[-1]
    assert list(path.parent.iterdir()) == [path]
    assert not server.requests


@pytest.mark.slow
def test_the_manuals_file_is_sound(tmp_path):
    manual = (ROOT / "docs" / "reference" / "sweeps.md").read_text(encoding="utf-8")
    (tmp_path / "sweep.toml").write_text(re.search(r"```toml\n(.*?)```", manual, re.DOTALL)[1])
    shutil.copytree(SAMPLE, "data")
    (tmp_path / "terse").mkdir()
    (tmp_path / "terse" / "system.txt").write_text("Trade BANKNIFTY. Be brief.")
    cells = [checked.cell for checked in check(read_sweep(tmp_path / "sweep.toml"))]
    servers = [cell.server and cell.server.name for cell in cells]
    assert [servers.count(name) for name in ("ours", "hosted", None)] == [24, 12, 2]
    name = "Qwen-Qwen3-8B_temperature-0.2_start-2024-01-01_seed-1_"
    assert name in [cell.config.paths.out_dir.name[:-6] for cell in cells]


def test_settings_reach_the_run_as_their_flags_would(sweep_file):
    run = """
        index = "nifty"
        every = "15m"
        index_1m = "bars.csv"
        options_1m = "chain"
        column = { open = "into", close = ["intc", "ltp"] }
        trade = "option"
        risk = 5000
        model_cutoff = 2023-12-31
        price_in = 1
        price_out = 2
        price_cached = 0.1
    """
    path = sweep_file("delay = [1]", run)
    config = read_sweep(path).cells[0].config
    assert (config.index, config.every, config.delay) == ("NIFTY", 15, 1)
    assert config.paths.files == {
        "nifty_1m": path.with_name("bars.csv"),
        "options_1m": path.with_name("chain"),
    }
    assert config.read.column == {"open": "into", "close": ("intc", "ltp")}
    assert (config.verdict.trade, config.verdict.risk) == ("option", 5000)
    assert str(config.verdict.model_cutoff) == "2023-12-31"
    assert config.llm.price_cached == 0.1


@pytest.mark.parametrize(
    ("grid", "expected"),
    [
        ("params.a = [1, 2]", {"mine:A a=1": {"a": 1}, "mine:A a=2": {"a": 2}}),
        ("params = [{ a = 1 }, { a = [2] }]", {"mine:A a=1": {"a": 1}, "mine:A a=[2]": {"a": [2]}}),
        (
            "params.seed = [1, 2]",
            {"mine:A params.seed=1": {"seed": 1}, "mine:A params.seed=2": {"seed": 2}},
        ),
    ],
)
def test_parameters_multiply_only_the_users_own_decider(sweep_file, grid, expected):
    path = sweep_file(f"decider = ['model', 'rules', 'mine:A']\n{grid}", "params.fixed = 'x'")
    params = {cell.label: cell.config.params for cell in read_sweep(path).cells}
    own = {label: {"fixed": "x", **given} for label, given in expected.items()}
    assert params == {"stand-in": {}, "rules": {}, **own}


def test_beside_the_model_only_a_listed_agent_gets_a_server(sweep_file):
    path = sweep_file("decider = ['model', 'mine:Rule', 'mine:Agent']\nblind = [false, true]")
    path.write_text("agents = ['mine:Agent']\n" + path.read_text())
    assert {cell.label: bool(cell.server) for cell in read_sweep(path).cells} == {
        "stand-in blind=false": True,
        "stand-in blind=true": True,
        "mine:Rule": False,
        "mine:Agent stand-in": True,
    }


def test_an_agent_gets_the_prompts_that_no_cell_of_the_model_itself_uses(sweep_file):
    path = sweep_file("text_budget = [100, 200]", "decider = 'mine:Agent'")
    assert [cell.config.text_budget for cell in read_sweep(path).cells] == [100, 200]


def test_a_default_that_is_written_out_keeps_the_directory_that_it_always_had(sweep_file):
    unset, zero = (
        directories(sweep_file("seed = [1]", run)) for run in ("", "delay = 0\nevery = 60")
    )
    assert unset == zero == {"stand-in": "stand-in_seed-1_95256f"}


def test_what_a_class_states_is_the_default_for_its_own_cells(sweep_file):
    path = sweep_file("decider = ['model', 'quick:Quick']")
    code = "class Quick:\n    every, trade = '5m', 'future'\n    def decide(self, view): pass"
    path.with_name("quick.py").write_text(code)
    found = [(cell.config.every, cell.config.verdict.trade) for cell in read_sweep(path).cells]
    assert found == [(60, "index"), (5, "future")]
    given = sweep_file("decider = ['model', 'quick:Quick']", "every = 30")
    assert [cell.config.every for cell in read_sweep(given).cells] == [30, 30]


def test_a_misspelt_agent_is_named(sweep_file, capsys):
    path = sweep_file("decider = ['model', 'mine:Agent']")
    path.write_text("agents = ['mine:Agnet']\n" + path.read_text())
    assert "agents: mine:Agnet is not a class that decider names" in refusal(path, capsys)


def test_a_cell_keeps_its_directory_however_its_parameters_are_written(sweep_file):
    one = directories(sweep_file("params.a = [1]", "decider = 'mine:A'\nparams.b = 2"))
    other = directories(sweep_file("params = [{ a = 1, b = 2 }]", "decider = 'mine:A'"))
    assert one == other

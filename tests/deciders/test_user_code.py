"""Whatever a decider does, the run goes on or ends with one message."""

from pathlib import Path

import pytest

from app.errors import InputError
from tests.deciders.asked import asked
from tests.support.markets import log, run_unjudged
from tests.support.model_server import ModelServer, in_turn

SIDE_BY_SIDE = {"independent_days": True, "workers": 2}


def mine(step, in_class="", in_module="", arguments=""):
    Path("mine.py").write_text(
        f"from app.models import TradePlan\n{in_module}\n"
        f"class Mine:\n {in_class}\n def decide(self, view{arguments}):\n  {step}\n"
        "  return TradePlan.no_trade('')"
    )
    return "mine:Mine"


@pytest.mark.parametrize(
    ("code", "name", "named"),
    [
        ("", "rule", "must be model, rules or package.module:Class"),
        ("", "absent:X", "No module named 'absent'"),
        ("", "mine:X", "has no attribute 'X'"),
        ("def (", "mine:X", "SyntaxError"),
        ("import sys; sys.exit(1)", "mine:X", "SystemExit"),
        ("class X: pass", "mine:X", "needs a method decide"),
        ("class X:\n def decide(s, v): pass", "mine:X", "returned NoneType at 2023-12-27 09:15"),
    ],
)
def test_broken_decider_is_named(code, name, named):
    Path("mine.py").write_text(code)
    with pytest.raises(InputError, match=named):
        asked(decider=name)


@pytest.mark.parametrize(
    ("step", "named"),
    [
        ("1 / 0", "ZeroDivisionError: division by zero."),
        ("import asyncio; raise asyncio.CancelledError", "CancelledError."),
        ("raise GeneratorExit", "GeneratorExit."),
        ("raise BaseException('half \\ud83d')", "BaseException: half ?."),
        ("view.series('vix', 1)", "There is no series called 'vix'"),
        ("view.ask('Well?', dict)", "TypeError: view.ask takes a subclass"),
        ("view.ask('Well?', TradePlan, model=4)", "TypeError: view.ask takes a model's name"),
    ],
)
def test_failure_at_a_tick_names_its_line(step, named):
    with pytest.raises(InputError) as failure:
        asked(decider=mine(step))
    assert f"mine.py, line 6): {named}" in str(failure.value)


def test_ctrl_c_in_a_decider_stays_a_ctrl_c():
    with pytest.raises(KeyboardInterrupt):
        asked(decider=mine("raise KeyboardInterrupt"))


HALVES = """
from pydantic import BaseModel
from app.errors import InvalidReply
from app.models import TradePlan

class Word(BaseModel):
    word: str

class Mine:
    def decide(self, view):
        if view.phase == "intrahour":
            raise InvalidReply("fault \\ud83d")
        view.ask("question \\ud83d", Word, lambda reply: None if reply.word else "empty \\ud83d")
        return TradePlan.no_trade("").model_copy(update={"brief_reason": "reason \\ud83d"})
"""


@pytest.mark.slow
def test_half_a_surrogate_pair_is_kept_as_a_question_mark_wherever_a_decider_puts_it():
    Path("mine.py").write_text(HALVES)
    with ModelServer(in_turn({"word": ""}, {"word": "yes"})) as server:
        assert (
            run_unjudged("out", "--decider", "mine:Mine", *server.flags, end="2023-12-27 10:15")
            == 0
        )
    question, _, fault = (message["content"] for message in server.requests[1]["messages"])
    assert question == "question ?"
    assert "empty ?" in fault
    assert log("out", "trade_log")["brief_reason"][0] == "reason ?"


SHARED = {
    "Mine.seen": {"step": "self.seen.append(view.last_price)", "in_class": "seen = []"},
    "Mine.last": {"step": "Mine.last = view.last_price"},
    "Mine.views": {"step": "self.views.append((view, lambda: 1))", "in_class": "views = []"},
    "mine.high": {"step": "global high; high = view.last_price", "in_module": "high = 0"},
    "mine.row": {"step": "row[0] = 1", "in_module": "import numpy; row = numpy.zeros(9)"},
    "mine.dice": {"step": "dice.random()", "in_module": "import random; dice = random.Random(1)"},
    "helper.seen": {"step": "note(view)", "in_module": "from helper import note"},
    "a default argument": {"step": "seen.append(1)", "arguments": ", seen=[]"},
    "seen, which": {
        "step": "self.note()",
        "in_class": "note = (lambda seen: lambda self: seen.append(1))([])",
    },
}


@pytest.mark.parametrize(("name", "code"), SHARED.items(), ids=SHARED)
def test_state_that_days_would_share_is_refused_with_workers(name, code):
    Path("helper.py").write_text("seen = {}\ndef note(view): seen[view.time] = view.last_price")
    with pytest.raises(InputError, match=f"changed {name}.*Keep it on self"):
        asked("2023-12-27 09:15", decider=mine(**code), **SIDE_BY_SIDE)


def test_state_on_self_constants_and_cached_functions_are_fine_with_workers():
    imports = "import functools, logging, re, threading, pandas\nfrom pydantic import BaseModel"
    shared = (
        "log, word, lock = logging.getLogger('mine'), re.compile('a'), threading.Lock()\n"
        "table = pandas.DataFrame({'a': [1.0], 'b': ['x']})\n"
        "class Word(BaseModel): word: str\n"
        "@functools.cache\ndef slow(day): return day"
    )
    step = (
        "self.last = table['a'].sum(), table.loc[0], slow(view.time), self.levels[0], lock; "
        "log.info('%s', word.match('a')); view.ask('Well?', Word)"
    )
    decider = mine(step, "levels = [1, 2]", f"{imports}\n{shared}")
    steps = asked("2023-12-28", lambda _: {"word": "yes"}, decider=decider, **SIDE_BY_SIDE).steps
    assert len(steps) == 16


@pytest.mark.slow
@pytest.mark.look_ahead
def test_no_tick_that_could_have_seen_a_later_day_is_logged(capsys):
    decider = mine(**SHARED["Mine.seen"])
    assert run_unjudged("out", "--decider", decider, "--independent-days", "--workers", 3) == 2
    assert "changed Mine.seen" in capsys.readouterr().err
    assert log("out", "trade_log").empty
    assert run_unjudged("out", "--decider", decider, "--independent-days") == 0

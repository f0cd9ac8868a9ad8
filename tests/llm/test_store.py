"""The file of replies: what it keeps, how damage is found, and how the first format opens."""

import contextlib
import json
import re
import shutil
import sqlite3
import threading
from pathlib import Path

import pytest
from pydantic import Field, create_model

from app.config import LLMConfig
from app.errors import CheckpointError
from app.llm import LLMClient, NotStored, StoredAsker
from app.llm.request import build_request, key_of
from app.llm.store import ReplyStore
from app.models import TradePlan
from app.results import load_run
from tests.llm.questions import DRAFT, GOOD, MESSAGES, TEXT, numbered, stored_in
from tests.support.markets import run_unjudged
from tests.support.model_server import completion
from tests.support.paths import ROOT

FIRST_RELEASE = ROOT / "tests/stored/1/run/checkpoint/replies.sqlite"
PAGE = 4096
LONG = {**GOOD, "brief_reason": "A reason that fills pages. " * 400}


def execute(path, statement, *values):
    with contextlib.closing(sqlite3.connect(path)) as db, db:
        return db.execute(statement, values).fetchall()


@pytest.mark.slow
def test_each_reply_is_stored_with_its_request_tokens_and_latency(server):
    run_unjudged("out", *server.flags, end="2023-12-27 09:15")
    calls = load_run("out").calls
    assert [call.messages for call in calls] == [r["messages"] for r in server.requests]
    assert {(call.prompt_tokens, call.completion_tokens) for call in calls} == {(1000, 100)}
    assert all(call.latency_s > 0 and "coin flip" in call.text for call in calls[1:])


def test_one_schema_may_be_asked_twice_in_a_tick(server):
    answers = iter([GOOD, "no idea", GOOD])
    server.respond = lambda request: next(answers)
    config = LLMConfig(model="m", base_url=server.url)
    with ReplyStore("replies.sqlite") as store, LLMClient(config, store) as client:
        for step in (1, 0):
            client.ask(numbered(step), TradePlan, tag="tick", step=step)
        assert [(call.step, call.attempt) for call in store.calls()] == [(0, 0), (0, 1), (1, 0)]


def test_stored_asker_answers_what_is_stored_and_writes_nothing(ask):
    ask("no idea", GOOD)
    before = Path("replies.sqlite").read_bytes()
    with StoredAsker(LLMConfig(model="m"), None, Path("absent"), Path("replies.sqlite")) as asker:
        assert asker.ask(MESSAGES, TradePlan).model_dump() == GOOD
        with pytest.raises(NotStored):
            asker.ask(numbered(1), TradePlan)
    assert Path("replies.sqlite").read_bytes() == before
    assert not Path("absent").exists()


DAMAGE = {
    "a changed digit": lambda data: data.replace(b'target\\": 110', b'target\\": 118'),
    "a changed prompt": lambda data: data.replace(b"Last price: 100", b"Last price: 900"),
    "bytes that are no text": lambda data: data.replace(b"A reason", b"\xff\xfereason", 1),
    "the last 100 bytes cut": lambda data: data[:-100],
    "the last page cut": lambda data: data[:-PAGE],
}


@pytest.mark.parametrize("replay", [False, True])
@pytest.mark.parametrize("damage", DAMAGE.values(), ids=DAMAGE)
def test_damaged_cache_is_refused_and_nothing_is_copied_from_it(ask, damage, replay):
    cache = Path("cache.sqlite")
    ask(LONG, store=cache)
    ask({**LONG, "brief_reason": "x" * (3 * PAGE + 200)}, store=cache, messages=numbered(1))
    cache.write_bytes(damage(cache.read_bytes()))
    with pytest.raises(CheckpointError, match=r"cache.sqlite is damaged.*Restore"):
        ask(cache=cache, replay=replay)
    assert stored_in() == []


@pytest.mark.parametrize("role", ["store", "cache"])
def test_any_zeroed_page_is_found_before_more_is_paid(ask, server, role):
    for number in range(2):
        ask(LONG, store="whole.sqlite", messages=numbered(number))
    whole = Path("whole.sqlite").read_bytes()
    for start in range(0, len(whole), PAGE):
        Path("hurt.sqlite").write_bytes(whole[:start] + bytes(PAGE) + whole[start + PAGE :])
        with pytest.raises(CheckpointError, match=r"hurt\.sqlite is damaged"):
            ask(**{role: "hurt.sqlite"})
    assert len(server.requests) == 2


def test_reply_that_changes_during_a_run_is_not_copied(ask, server):
    ask(GOOD, store="cache.sqlite")
    config = LLMConfig(model="m", base_url=server.url, cache="cache.sqlite")
    with ReplyStore("replies.sqlite") as store, LLMClient(config, store) as client:
        execute("cache.sqlite", "UPDATE replies SET response = replace(response, '110', '118')")
        with pytest.raises(CheckpointError, match="reply 1 has changed"):
            client.ask(MESSAGES, TradePlan)
    assert stored_in() == []


def test_dropping_a_changed_reply_as_advised_asks_for_only_that_one_again(ask, server):
    for number in range(2):
        ask(GOOD, messages=numbered(number))
    execute("replies.sqlite", "UPDATE replies SET prompt_tokens = 1 WHERE rowid = 2")
    with pytest.raises(CheckpointError) as refusal:
        ask()
    execute("replies.sqlite", re.search("'(DELETE .*)'", str(refusal.value))[1])
    for number in range(2):
        ask(GOOD, messages=numbered(number))
    assert len(server.requests) == 3


def test_cache_opens_where_its_uri_would_name_a_server_as_on_a_network_drive(ask, monkeypatch):
    monkeypatch.setattr(Path, "as_uri", lambda path: f"file://office/share/{path.name}")
    assert ask(GOOD, cache="cache?#%41.sqlite") == GOOD
    assert len(stored_in("cache?#%41.sqlite")) == 1


def test_reading_a_missing_file_does_not_make_it():
    with pytest.raises(FileNotFoundError):
        stored_in("absent.sqlite")
    assert not Path("absent.sqlite").exists()


def test_someone_elses_database_is_not_taken_for_a_cache(ask):
    execute("mine.db", "CREATE TABLE accounts (n)")
    before = Path("mine.db").read_bytes()
    with pytest.raises(CheckpointError, match=r"mine\.db is not a file of replies"):
        ask(cache="mine.db")
    assert Path("mine.db").read_bytes() == before


@pytest.mark.slow
def test_file_that_a_suspended_process_has_locked_is_named_and_given_up(ask, monkeypatch):
    monkeypatch.setattr("app.llm.store.LONGEST_WAIT", 0.1)
    ask(GOOD, cache="cache.sqlite")
    with contextlib.closing(sqlite3.connect("cache.sqlite")) as other:
        other.execute("BEGIN EXCLUSIVE")
        with pytest.raises(CheckpointError, match=r"cache.sqlite is still locked.*suspended run"):
            ask(cache="cache.sqlite")


def test_file_that_another_process_has_locked_for_a_moment_is_waited_for(ask):
    ask(GOOD, cache="cache.sqlite")
    other = sqlite3.connect("cache.sqlite", check_same_thread=False)
    other.execute("BEGIN EXCLUSIVE")
    threading.Timer(0.1, other.close).start()
    assert ask(cache="cache.sqlite", store="second.sqlite") == GOOD


@pytest.mark.parametrize("read_only", [False, True])
def test_first_format_opens_whole(read_only):
    path = Path(shutil.copy(FIRST_RELEASE, "old.sqlite"))
    rows = execute(path, "SELECT key, request, response, prompt_tokens, latency_s FROM replies")
    with ReplyStore(path, read_only=read_only) as store:
        store.verify()
        replies, calls = list(store.replies()), store.calls()
    assert [(r.key, r.request, r.response, r.prompt_tokens, r.latency_s) for r in replies] == rows
    assert {reply.format for reply in replies} == {1}
    assert [call.step for call in calls] == [0, 1, 1, 1, 1, 1]
    assert execute(path, "PRAGMA user_version") == [(1 if read_only else 3,)]
    assert (path.read_bytes() == FIRST_RELEASE.read_bytes()) == read_only


@pytest.mark.parametrize("change", ["request = request || 1", "response = substr(response, 9)"])
def test_damage_to_the_first_format_stops_its_migration_and_loses_nothing(change):
    path = Path(shutil.copy(FIRST_RELEASE, "old.sqlite"))
    execute(path, f"UPDATE replies SET {change} WHERE rowid = 4")
    before = path.read_bytes()
    with pytest.raises(CheckpointError, match="reply 4 has changed"):
        ReplyStore(path)
    assert path.read_bytes() == before


def test_first_releases_reply_is_read_by_todays_rules_and_a_copy_keeps_its_format(ask, server):
    cache = Path(shutil.copy(FIRST_RELEASE, "old.sqlite"))
    request = build_request(LLMConfig(model="m"), MESSAGES, TradePlan)
    body = completion(f"[THINK]```json\n{DRAFT}\n```[/THINK]{TEXT}").body
    row = key_of(request), json.dumps(request), json.dumps(body)
    execute(cache, "INSERT INTO replies VALUES (?, ?, ?, 1000, 100, 1.0, 0)", *row)
    cache.chmod(0o444)
    assert ask(cache=cache, replay=True) == GOOD
    assert ask(cache="replies.sqlite", store="third.sqlite") == GOOD
    assert [reply.format for reply in stored_in("third.sqlite")] == [1]
    assert server.requests == []


def test_second_tries_that_release_0_2_0_stored_are_all_found(ask):
    """That release asked again for a wrong capital, and did not say that a text was too long."""
    replay = {"cache": Path(__file__).with_name("second_tries.sqlite"), "replay": True}
    assert ask(**replay) == GOOD
    brief = create_model("Brief", reason=(str, Field(max_length=4)))
    assert ask(schema=brief, **replay) == {"reason": "ok"}
    assert [reply.format for reply in stored_in()] == [2] * 4

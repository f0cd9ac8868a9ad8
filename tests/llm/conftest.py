import math
import ssl

import pytest

from app.config import LLMConfig
from app.llm import LLMClient, transport
from app.llm.store import ReplyStore
from app.models import TradePlan
from app.models.replies import ReplyWithTokens
from tests.llm.questions import MESSAGES
from tests.support.model_server import ModelServer, in_turn


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr(transport, "FIRST_WAIT", 0.001)
    # Each client would take 30 ms to read certificates that plain HTTP has no use for.
    monkeypatch.setattr(ssl.SSLContext, "load_verify_locations", lambda *_, **__: None)
    with ModelServer() as server:
        yield server


@pytest.fixture
def notes():
    """What the client told the user."""
    return []


@pytest.fixture
def ask(server, notes):
    """Asks once through a new client, while the server gives `answers` in turn."""

    def ask(*answers, schema=TradePlan, messages=MESSAGES, store="replies.sqlite", **settings):
        seconds_left = settings.pop("seconds_left", lambda: math.inf)
        if answers:
            server.respond = in_turn(*answers)
        config = LLMConfig(**{"model": "m", "base_url": server.url, **settings})
        check = (lambda plan: plan.fault(100)) if schema is TradePlan else None
        with (
            ReplyStore(store) as own,
            LLMClient(config, own, note=notes.append, seconds_left=seconds_left) as client,
        ):
            answer = client.ask(messages, schema, check=check)
        return answer if isinstance(answer, ReplyWithTokens) else answer.model_dump()

    return ask

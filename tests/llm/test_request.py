import json
from collections.abc import Callable
from enum import Enum
from typing import Annotated, Literal

import pytest
from pydantic import BaseModel, Field, create_model

from app.errors import InputError
from app.llm.request import strict_schema
from app.models import DecisionOutput
from tests.llm.questions import GOOD


def test_schema_is_strict_and_closed_at_every_depth(ask, server):
    ask(schema=DecisionOutput, api_key="the-key")
    sent = server.requests[0]["response_format"]["json_schema"]
    assert (sent["name"], sent["strict"]) == ("DecisionOutput", True)
    for node in (sent["schema"], *sent["schema"]["properties"].values()):
        assert node["additionalProperties"] is False
        assert node["required"] == list(node["properties"])
    assert server.headers[0]["Authorization"] == "Bearer the-key"


@pytest.mark.parametrize(
    ("mode", "sent"), [("json_object", {"type": "json_object"}), ("plain", None)]
)
def test_looser_modes_put_the_schema_in_the_prompt(ask, server, mode, sent):
    ask(GOOD, response_format=mode, temperature=None, extra_body={"top_k": 20})
    (request,) = server.requests
    assert (request.get("response_format"), request["top_k"]) == (sent, 20)
    assert '"stoploss"' in request["messages"][0]["content"]
    assert "temperature" not in request


def test_bounds_reach_the_server_and_are_checked_here_too(ask, server):
    levels = create_model("Levels", target=(int, Field(ge=101, le=120)))
    assert ask({"target": 5}, {"target": 110}, schema=levels) == {"target": 110}
    sent = server.requests[0]["response_format"]["json_schema"]["schema"]
    assert sent["properties"]["target"] == {"type": "integer", "minimum": 101, "maximum": 120}
    assert "target must be at least 101" in server.requests[1]["messages"][-1]["content"]


def test_schemas_made_for_one_question_are_not_kept_without_limit():
    for bound in range(100):
        strict_schema(create_model("Levels", target=(int, Field(ge=bound))))
    assert strict_schema.cache_info().currsize < 100


class Mood(Enum):
    CALM = "calm"
    WILD = "wild"


class Bull(BaseModel):
    kind: Literal["bull"]
    title: str | None = None


class Bear(BaseModel):
    kind: Literal["bear"]


class Debate(BaseModel):
    mood: Mood = Field(description="of the market")
    voices: list[Annotated[Bull | Bear, Field(discriminator="kind")]]
    pair: tuple[Bull, Bear] | None
    by_name: dict[str, Bear]


def test_users_own_schema_is_sent_with_no_references(ask, server):
    voices = [{"kind": "bull", "title": None}]
    reply = {"mood": "calm", "voices": voices, "pair": None, "by_name": {"a": {"kind": "bear"}}}
    assert ask(reply, schema=Debate) == {**reply, "mood": Mood.CALM}
    sent = server.requests[0]["response_format"]["json_schema"]["schema"]
    assert "$defs" not in json.dumps(sent)
    assert sent["properties"]["mood"]["description"] == "of the market"
    assert sent["properties"]["voices"]["items"]["anyOf"][0]["required"] == ["kind", "title"]


class Tree(BaseModel):
    branches: list["Tree"]


class Hook(BaseModel):
    call: Callable


@pytest.mark.parametrize(("schema", "why"), [(Tree, "holds itself"), (Hook, "JSON cannot hold")])
def test_schema_that_cannot_be_sent_is_refused_by_name(ask, schema, why):
    with pytest.raises(InputError, match=f"{schema.__name__} .*{why}"):
        ask(schema=schema)

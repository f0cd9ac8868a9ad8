"""A stand-in for an OpenAI-compatible server, on a real socket. No model is behind it."""

import hashlib
import json
import math
import random
import re
import sys
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

DROP = object()  # close the connection with no answer


@dataclass
class Raw:
    """An answer exactly as given. A body that is an iterator of bytes is sent piece by piece."""

    body: object
    status: int = 200
    headers: dict = field(default_factory=dict)


def completion(content, finish_reason="stop", usage=None, **message):
    choice = {
        "index": 0,
        "message": {"role": "assistant", "content": content, **message},
        "finish_reason": finish_reason,
    }
    return Raw({"object": "chat.completion", "choices": [choice], "usage": usage or tokens(1000)})


def with_chances(request, reply, chances):
    """`reply` with token probabilities, if `request` asks for them.

    A token is a word or any other character. The last token that is a key of `chances` has those
    as its alternatives, as in {"up": 0.6, "Up": 0.1, "down": 0.3}. The others are certain.
    """
    text = reply if isinstance(reply, str) else json.dumps(reply)
    answer = completion(text, usage=_usage_of(request))
    if not request.get("logprobs"):
        return answer
    pieces = re.findall(r"\w+|\W", text)
    doubtful = max(at for at, piece in enumerate(pieces) if piece in chances)
    content = []
    for at, piece in enumerate(pieces):
        options = chances if at == doubtful else {piece: 1}
        entries = {
            token: {"token": token, "logprob": math.log(chance) if chance else -9999.0}
            for token, chance in sorted(options.items(), key=lambda option: -option[1])
        }
        likeliest = list(entries.values())[: request.get("top_logprobs", 0)]
        content.append({**entries[piece], "top_logprobs": likeliest})
    answer.body["choices"][0]["logprobs"] = {"content": content}
    return answer


def _usage_of(request):
    # A round count keeps bills simple. A long prompt needs more, or it would look cut.
    length = len(prompt_of(request))
    return tokens(1000 if length < 6200 else length // 3)


def tokens(prompt, reply=100):
    return {"prompt_tokens": prompt, "completion_tokens": reply, "total_tokens": prompt + reply}


def error(status, message, headers=None, **fields):
    return Raw({"error": {"message": message, **fields}}, status, headers or {})


def prompt_of(request):
    return "\n".join(message["content"] for message in request["messages"])


def schema_of(request):
    return request["response_format"]["json_schema"]["name"]


def last_price(request):
    return float(re.search(r"^Last price: ([\d.]+)$", prompt_of(request), re.MULTILINE)[1])


def plan(side, entry, target, stoploss, reason="a stand-in's plan"):
    return {
        "status": "No trade" if side == "none" else "Trade",
        "brief_reason": reason,
        "type": side,
        "entry_at": entry,
        "target": target,
        "stoploss": stoploss,
    }


def answer_with(request, trade, words="a stand-in's words"):
    """A valid reply of the schema that was asked for; `trade()` makes its plan."""
    if schema_of(request) == "SummaryMorning":
        return dict.fromkeys(request["response_format"]["json_schema"]["schema"]["required"], words)
    if schema_of(request) == "TradePlan":
        return trade()
    summary = dict.fromkeys(("major_concern", "reasoning", "trade_strategy", "news_summary"), words)
    return {"summary_banknifty": {**summary, "sentiment": "bullish"}, "trade": trade()}


def coin_flips(request):
    """Random plans that depend on the whole request and on nothing else."""
    digest = hashlib.sha256(json.dumps(request, sort_keys=True).encode()).hexdigest()
    dice = random.Random(digest)

    def trade():
        side = dice.choice(["long", "long", "short", "short", "none"])
        entry = last_price(request) * (1 + dice.uniform(-0.0003, 0.0003))
        reach = entry * dice.uniform(0.001, 0.008) * (1 if side == "long" else -1)
        levels = (round(level, 2) for level in (entry, entry + reach, entry - reach))
        return plan(side, *levels, reason=f"coin flip {digest[:8]}")

    return answer_with(request, trade, f"stand-in {digest[:8]}")


def in_turn(*answers):
    """Give these answers in order, and the last one from then on."""
    left = list(answers)
    return lambda request: left.pop(0) if len(left) > 1 else left[0]


class Ollama:
    """Answers as Ollama does with a context of so many tokens: it cuts the prompt in silence.

    It counts `thinks` tokens of thinking as part of the prompt, as it did before September 2026.
    """

    def __init__(self, context, respond=coin_flips, keeps=None, thinks=0):
        self.context, self.respond, self.keeps = context, respond, keeps or context
        self.thinks = thinks

    def __call__(self, request):
        sizes = [len(message["content"]) // 2 for message in request["messages"]]
        while sum(sizes) > self.context and len(sizes) > 2:
            del sizes[1]  # the oldest after the system's
        counted = sum(sizes) if sum(sizes) <= self.context else self.keeps
        answer = "." if request.get("max_tokens") == 1 else self.respond(request)
        text = answer if isinstance(answer, str) else json.dumps(answer)
        thinks = 0 if answer == "." else self.thinks
        body = completion(text, usage=tokens(counted + thinks), reasoning="so " * thinks).body
        return Raw({**body, "system_fingerprint": "fp_ollama"})


class ModelServer:
    """`respond(request)` returns a dict (the reply's JSON), a str (its text), a Raw or DROP."""

    def __init__(self, respond=coin_flips, delay=0.0):
        self.respond, self.delay = respond, delay
        self.requests, self.headers, self.paths, self.arrivals = [], [], [], []
        self.most_in_flight = self._in_flight = 0
        self._lock = threading.Lock()
        self._http = _Http(("127.0.0.1", 0), _Handler)
        self._http.owner = self
        self.url = f"http://127.0.0.1:{self._http.server_port}/v1"
        self.flags = ["--model", "stand-in", "--base-url", self.url]

    def __enter__(self):
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._http.shutdown()
        self._http.server_close()

    def answer(self, request, headers, path):
        with self._lock:
            self.requests.append(request)
            self.headers.append(headers)
            self.paths.append(path)
            self.arrivals.append(time.time())
            self._in_flight += 1
            self.most_in_flight = max(self.most_in_flight, self._in_flight)
        try:
            time.sleep(self.delay)
            return self.respond(request)
        finally:
            with self._lock:
                self._in_flight -= 1


class Stalling(ModelServer):
    """Holds request number `at`, and all after it, until it is let go."""

    def __init__(self, at, respond=coin_flips):
        def hold(request):
            if len(self.requests) >= at:
                self.stalled.set()
                self.go.wait(120)
            return respond(request)

        super().__init__(hold)
        self.stalled, self.go = threading.Event(), threading.Event()


class _Http(ThreadingHTTPServer):
    request_queue_size = 128

    def handle_error(self, request, client_address):
        if not isinstance(sys.exc_info()[1], ConnectionError):  # clients get killed on purpose
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        length = int(self.headers["Content-Length"])
        sent = self.rfile.read(length)
        if len(sent) < length:
            raise ConnectionError
        request = json.loads(sent)
        answer = self.server.owner.answer(request, self.headers, self.path)
        if answer is DROP:
            self.close_connection = True
            return
        if not isinstance(answer, Raw):
            text = answer if isinstance(answer, str) else json.dumps(answer)
            answer = completion(text, usage=_usage_of(request))
        self.send_response(answer.status)
        for name, value in {"Content-Type": "application/json", **answer.headers}.items():
            self.send_header(name, value)
        if isinstance(answer.body, Iterator):
            self.send_header("Connection", "close")
            pieces = answer.body
        else:
            text = answer.body if isinstance(answer.body, str) else json.dumps(answer.body)
            pieces = [text.encode()]
            self.send_header("Content-Length", str(len(pieces[0])))
        self.end_headers()
        for piece in pieces:
            self.wfile.write(piece)

    def log_message(self, *_):
        pass

import contextlib
import os
import socket
import subprocess
import threading
import time
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from tests.real_model.prepare import MODEL_FILE, find_server

# Read now: by the time a test runs, the variable is cleared and the directory has changed.
PREPARED = (named := os.environ.get("BANKNIFTY_TEST_MODEL")) and Path(named).resolve()


@pytest.fixture
def serve(tmp_path):
    """Starts llama.cpp with a context of so many tokens, and returns a Tap in front of it."""
    if not PREPARED:
        pytest.skip("needs a real model, named by BANKNIFTY_TEST_MODEL: run `make test-model`")
    program, model = find_server(PREPARED), PREPARED / MODEL_FILE
    assert program and model.is_file(), f"run `python -m tests.real_model.prepare {PREPARED}`"

    def start(context):
        port, log = free_port(), tmp_path / "llama-server.log"
        flags = f"--host 127.0.0.1 --port {port} --ctx-size {context} --parallel 1 --offline"
        # A build without vector instructions writes three times as fast with 32-bit attention.
        flags += " --flash-attn off --cache-type-k f32 --cache-type-v f32"
        with log.open("w") as output:
            server = subprocess.Popen(
                [program, "--model", model, *flags.split()], stdout=output, stderr=output
            )
        cleanup.enter_context(server)
        cleanup.callback(server.kill)
        deadline = time.monotonic() + 120
        while not is_ready(port):
            assert server.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.2)
        tap = cleanup.enter_context(Tap(port))
        cleanup.callback(tap.shutdown)
        return tap

    with contextlib.ExitStack() as cleanup:
        yield start


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def exchange(port, method, path, body=None):
    with contextlib.closing(HTTPConnection("127.0.0.1", port, timeout=900)) as connection:
        connection.request(method, path, body, {"Content-Type": "application/json"})
        response = connection.getresponse()
        return response.status, response.read()


def is_ready(port):
    try:
        return exchange(port, "GET", "/health")[0] == 200
    except OSError:
        return False


class Tap(ThreadingHTTPServer):
    """Passes bodies on unchanged, and notes every request that the engine really made."""

    def __init__(self, model_port):
        super().__init__(("127.0.0.1", 0), Relay)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.model_port = model_port
        self.requests = []
        self.victims = {}  # a request's number, from 1 -> the process to kill while it waits
        threading.Thread(target=self.serve_forever, daemon=True).start()


class Relay(BaseHTTPRequestHandler):
    def do_POST(self):
        request = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.requests.append(request)
        if victim := self.server.victims.get(len(self.server.requests)):
            victim.kill()
            return
        status, reply = exchange(self.server.model_port, "POST", self.path, request)
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)

    def log_message(self, *_):
        pass

"""Changing a journal as a forger would."""

import hashlib
import json

from tests.paper.live import JOURNAL


def read():
    return [json.loads(line) for line in JOURNAL.read_text("utf-8").splitlines()]


def first(lines, kind):
    return next(line["entry"] for line in lines if line["entry"]["kind"] == kind)


def write_with_new_hashes(lines):
    """Each hash is made as the docs say."""
    digest, text = "0" * 64, ""
    for line in lines:
        body = json.dumps(line["entry"], separators=(",", ":"))
        digest = hashlib.sha256((digest + body).encode()).hexdigest()
        text += f'{{"hash":"{digest}","entry":{body}}}\n'
    JOURNAL.write_text(text)

"""The bytes of a text file, as UTF-8."""

import re

import charset_normalizer

from app.errors import InputError

UTF8, WINDOWS_1252 = "UTF-8", "Windows-1252"
ENCODINGS = {
    "utf_8": UTF8,
    "utf_16": "UTF-16",
    "utf_16_le": "UTF-16",
    "utf_16_be": "UTF-16",
    "utf_32": "UTF-32",
    "cp1252": WINDOWS_1252,
}


def as_utf8(data: bytes, name: str) -> tuple[bytes, str]:
    """The text as UTF-8 with plain line ends, and the encoding that it had."""
    # A table looks like noise to a detector made for prose, so none is ruled out as too noisy.
    matches = charset_normalizer.from_bytes(
        data, cp_isolation=list(ENCODINGS), threshold=float("inf"), preemptive_behaviour=False
    )
    texts = {match.encoding: str(match) for match in matches if _could_be_a_table(str(match))}
    if not texts:
        line = re.split("[\0\ufffd]", data.decode(errors="replace"), maxsplit=1)[0].count("\n") + 1
        raise InputError(
            f"{name}, line {line}: there are bytes here that are not text (NUL, or a broken "
            "character). The file is damaged or mixes encodings. Export it again as UTF-8."
        )
    # Valid UTF-8 is UTF-8, though a few emoji can make Windows-1252 the detector's favourite.
    encoding = "utf_8" if "utf_8" in texts else next(iter(texts))
    # CR CR LF is what Python's csv module writes on Windows.
    text = re.sub(r"\r\r\n|\r\n?", "\n", texts[encoding].replace("\ufeff", ""))
    if not text or text.isspace():
        raise InputError(f"{name} is empty. Download or export it again.")
    if re.match(r"(?i)\s*<(!doctype|html|\?xml)", text):
        raise InputError(f"{name} is a web page or XML, not a table. Download the raw file.")
    return text.encode(), ENCODINGS[encoding]


def _could_be_a_table(text: str) -> bool:
    """Nearly any bytes can be read as UTF-16, but then they give no plain letters or digits."""
    return "\0" not in text and (text.isascii() or bool(re.search("[ -~]{2}", text)))

"""The `banknifty` command. Only this package prints or exits.

Each command is a module with `add_arguments(parser)` and `run(args) -> exit code`. Only the
chosen one is imported, which keeps start-up short.
"""

import argparse
import codecs
import contextlib
import errno
import gc
import importlib
import io
import os
import re
import shlex
import signal
import sys
from collections.abc import Iterator, Sequence
from typing import NoReturn

from app import __version__
from app.errors import BankNiftyError, InputError
from app.garbage import collect_less

INTERRUPTED = 130

# Any address may hold a password or a token, except a server's with no user and no query.
_ADDRESS = r"\w+://\S*"
_PLAIN_SERVER = r"--(base-url|scheduler)[ =]\w+://[\w.:/-]+(?= |$)"

TASKS = {
    "try it": {
        "demo": "replay a real model's recorded answers on the synthetic sample",
        "sample": "write a synthetic data directory to try things on",
    },
    "get your data ready": {
        "fetch": "download market data into a data directory",
        "check": "show how a data directory is read, and run nothing",
        "audit": "test on your own files that no decision sees the future",
    },
    "test a model or a strategy": {
        "skill": "find out in an afternoon whether a model can call the market",
        "run": "run or resume a backtest",
        "report": "judge a run again, with other costs if asked",
        "export": "write a run's workbooks and results from its checkpoint",
    },
    "improve it": {
        "prompts": "write the prompt templates, to start your own from",
        "compare": "put runs side by side",
        "sweep": "run a grid of variants, and test the best on days that it has not seen",
    },
    "run it forward": {
        "paper": "trade on live bars, with a record that anyone can replay",
    },
    "other tools": {
        "pairs": "run or grade the NIFTY/BANKNIFTY pairs backtest",
        "env": "serve IndicatorsEnv, or score a model on it",
    },
}
COMMANDS = {name: summary for commands in TASKS.values() for name, summary in commands.items()}


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        message = re.sub(_ADDRESS, "<address>", message)
        raise InputError(f"{message}. See `{self.prog} --help`.")


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command in `argv`, by default the process's own, and return its exit code."""
    words = list(sys.argv[1:] if argv is None else argv)
    codecs.register_error("in_ascii", _in_ascii)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="in_ascii", line_buffering=True)
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        typed = argparse.Namespace(words=words)  # so that a command can suggest the next one
        with _importing() if argv is None else contextlib.nullcontext():
            args = _parser(words[0] if words else "").parse_args(words, typed)
        return int(args.handler(args))
    except BankNiftyError as error:
        heading = "error" if error.exit_code else "Stopped"
        print(f"{heading}: {error}", file=sys.stderr)
        return error.exit_code
    except BrokenPipeError:  # `| head` has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return INTERRUPTED
    except OSError as error:
        print(f"error: {_explain(error)}", file=sys.stderr)
        return InputError.exit_code
    except KeyboardInterrupt:
        print(f"\nInterrupted. {_how_to_go_on(words)}", file=sys.stderr)
        return INTERRUPTED
    finally:
        signal.signal(signal.SIGTERM, previous)


def _in_ascii(error: UnicodeError) -> tuple[bytes, int]:
    """Spell what the output's encoding lacks. On Windows, a redirected one has no minus sign."""
    assert isinstance(error, UnicodeEncodeError)
    lacking = error.object[error.start : error.end].replace("−", "-").replace("₹", "Rs ")
    return lacking.encode("ascii", "replace"), error.end


@contextlib.contextmanager
def _importing() -> Iterator[None]:
    """Pause the garbage collector while a command imports, as that makes no garbage."""
    gc.disable()
    yield
    collect_less()
    gc.enable()


def _parser(chosen: str) -> Parser:
    groups = (
        "\n".join([f"{task}:", *(f"  {name:9}{summary}" for name, summary in commands.items())])
        for task, commands in TASKS.items()
    )
    parser = Parser(
        prog="banknifty",
        usage="%(prog)s COMMAND [--help] [flags]",
        description="\n\n".join(["Would this model have made money trading BANKNIFTY?", *groups]),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    commands = parser.add_subparsers(
        prog="banknifty", required=True, metavar="COMMAND", help=argparse.SUPPRESS
    )
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, description=summary)
        if name == chosen:
            module = importlib.import_module(f"app.cli.{name}")
            module.add_arguments(command)
            command.set_defaults(handler=module.run)
    return parser


def _how_to_go_on(words: list[str]) -> str:
    command = shlex.join([*_program(), *words])
    if re.search(_ADDRESS, re.sub(_PLAIN_SERVER, "", command)):
        return "To go on, run the same command. It is not shown, as it may hold credentials."
    return f"To go on, run:\n  {command}"


def _program() -> list[str]:
    """The words that start this program again; a checkout has no `banknifty` on its PATH."""
    return [sys.executable, "-m", "app"] if sys.argv[0].endswith(".py") else [sys.argv[0]]


def _explain(error: OSError) -> str:
    full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
    cure = "Free some space" if full else "Check the path and its permissions"
    if isinstance(error, PermissionError):
        cure += ", and close any program that has the file open"
    place = f"{error.filename}: " if error.filename else ""
    return f"{place}{error.strerror or error}. {cure}, then run the same command again."

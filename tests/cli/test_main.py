"""What every command shares: the hint after Ctrl-C, and mistakes in the flags."""

import io

import pytest

from app.cli import INTERRUPTED, main


@pytest.fixture
def hint(monkeypatch, capsys):
    def ctrl_c(args):
        raise KeyboardInterrupt

    def after(*words):
        assert main(["run", *words]) == INTERRUPTED
        return capsys.readouterr().err

    monkeypatch.setattr("app.cli.run.run", ctrl_c)
    return after


def test_the_hint_repeats_a_command_with_a_plain_address(hint):
    said = hint("--base-url", "http://localhost:8000/v1", "--model", "my model")
    assert said.endswith(" run --base-url http://localhost:8000/v1 --model 'my model'\n")


@pytest.mark.parametrize(
    "words",
    [
        ["--base-url", "https://me:secret@localhost/v1"],
        ["--base-url=https://localhost/v1?key=secret"],
        ["--base", "https://secret@localhost/v1"],
        ["--model", "https://localhost/hooks/secret"],
    ],
)
def test_the_hint_holds_no_credentials(hint, words):
    said = hint(*words)
    assert "run the same command" in said
    assert "secret" not in said


def test_a_misspelt_flag_does_not_echo_its_address(capsys):
    assert main(["run", "--notfy", "json://localhost/secret"]) == 2
    assert "unrecognized arguments: --notfy <address>" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("encoding", "shown"), [("cp1252", "-Rs 5,502"), ("ascii", "-Rs 5,502"), ("utf-8", "−₹5,502")]
)
def test_a_loss_keeps_its_sign_in_output_of_any_encoding(monkeypatch, encoding, shown):
    redirected = io.TextIOWrapper(io.BytesIO(), encoding)
    monkeypatch.setattr("sys.stdout", redirected)
    monkeypatch.setattr("app.cli.run.run", lambda args: print("−₹5,502") or 0)
    assert main(["run"]) == 0
    assert redirected.buffer.getvalue().decode(encoding).strip() == shown

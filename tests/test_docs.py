"""The manual's links lead somewhere, and its flags and signatures are those of the code."""

import ast
import inspect
import pkgutil
import re
from functools import reduce

import pytest

from app.cli import main
from app.market import View
from tests.support.paths import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
API_PAGES = ["python-api.md", "custom.md", "baskets.md", "pairs.md", "indicators-env.md"]
_LISTED = re.findall(
    r"`(app\.[\w.]+)` \|", (ROOT / "docs/reference/python-api.md").read_text("utf-8")
)
HOMES = [*_LISTED, "app.pairs", "app.indicators_env"]


def anchors(page):
    headings = re.findall(r"^#+ (.+)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_each_link_leads_to_a_file_and_a_heading(page):
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", page.read_text(encoding="utf-8")):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


def commands_in_the_manual():
    """Each command, such as "paper verify", with all the flags that the manual gives it."""
    commands = {}
    for page in PAGES:
        text = page.read_text(encoding="utf-8").replace("\\\n", "")
        for name, rest in re.findall(
            r"\bbanknifty ([a-z]+(?: (?:verify|grade|serve|eval))?)([^`#\n]*)", text
        ):
            commands.setdefault(name, set()).update(re.findall(r"--[a-z][\w-]*", rest))
    return commands


@pytest.mark.parametrize(("command", "flags"), commands_in_the_manual().items())
def test_each_documented_command_takes_its_flags(command, flags, capsys):
    with pytest.raises(SystemExit):
        main([*command.split(), "--help"])
    assert flags <= set(re.findall(r"--[a-z][\w-]*", capsys.readouterr().out))


def calls_on(name):
    """Each piece of code on a page that reads as one call, such as `load_run(out_dir)`."""
    text = (ROOT / "docs/reference" / name).read_text(encoding="utf-8")
    return re.findall(r"`(?!help)(\w[\w.]*\([^`]*\))`", text)


def public(dotted):
    """What a name on a page stands for. A method comes without its `self`."""
    if dotted.startswith("app."):
        return pkgutil.resolve_name(dotted)
    names = dotted.removeprefix("view.").split(".")
    homes = [object.__new__(View), *map(pkgutil.resolve_name, HOMES)]
    found = [reduce(getattr, names, home) for home in homes if hasattr(home, names[0])]
    assert found, f"{dotted} is in none of the public modules"
    return found[0]


def check_call(text, function):
    """`f(a, b=1, c=)` says that a and b may be given by place, and c by name, and that b is 1.

    A call with a value in place of a name is an example, and need only be accepted.
    """
    call = ast.parse(re.sub(r"=(?=[,)])", "=...", text), mode="eval").body
    signature = inspect.signature(function)
    named = {keyword.arg: keyword.value for keyword in call.keywords if keyword.arg}
    if text.endswith("(...)"):
        return
    is_example = any(not isinstance(argument, ast.Name) for argument in call.args)
    (signature.bind if call.args else signature.bind_partial)(*call.args, **named)
    if is_example:
        return
    defaults = {name: ast.literal_eval(value) for name, value in named.items()}
    defaults = {name: value for name, value in defaults.items() if value is not ...}
    by_place = [*(argument.id.lower() for argument in call.args), *defaults]
    places = [p.name for p in signature.parameters.values() if p.kind is p.POSITIONAL_OR_KEYWORD]
    assert by_place == places[: len(by_place)]
    assert defaults == {name: signature.parameters[name].default for name in defaults}


@pytest.mark.parametrize(
    ("page", "text"), [(page, text) for page in API_PAGES for text in calls_on(page)]
)
def test_each_documented_signature_is_that_of_the_code(page, text):
    check_call(text, public(text.partition("(")[0]))


@pytest.mark.parametrize(
    "text",
    ["f(b)", "f(a, b, c)", "f(a, b=2)", "f(a, b=1, c=None)", "f(a, d=)", "f(b=1)", "f(1, 2, 3)"],
)
def test_a_wrong_signature_is_caught(text):
    def f(a, b=1, *, c=None): ...

    check_call("f(a, b=1, c=)", f)
    with pytest.raises((AssertionError, TypeError)):
        check_call(text, f)

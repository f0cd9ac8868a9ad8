import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from app import __version__
from app.cli import main
from tests.support.paths import ROOT

IN_ONE_PROCESS = """
import app.cli
print(app.__file__)
for command in {}:
    assert app.cli.main(command.split()) == 0
"""


@pytest.mark.slow
def test_importing_the_engine_loads_no_reader_and_no_model_client():
    code = "import sys, app.engine; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True).split()
    assert "app.engine" in loaded
    assert [name for name in loaded if name.startswith(("app.dataio", "app.llm", "openai"))] == []


@pytest.mark.slow
@pytest.mark.parametrize(
    ("commands", "label"),
    [
        (["sample data", "run --end 2023-12-29"], "no model decided"),
        pytest.param(["demo --out-dir result"], "recording", marks=pytest.mark.long),
    ],
)
def test_wheel_holds_every_file_and_runs_outside_the_checkout(commands, label):
    shutil.copytree(ROOT / "app", "source/app", ignore=shutil.ignore_patterns("__pycache__"))
    shipped = {p.relative_to("source").as_posix() for p in Path("source").rglob("*") if p.is_file()}
    for name in ("pyproject.toml", "requirements.txt", "README.md"):
        shutil.copy(ROOT / name, "source")
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "-o", "dist", "source"]
    subprocess.run(build, check=True, capture_output=True)
    (path,) = Path("dist").glob("banknifty_engine-*.whl")
    with zipfile.ZipFile(path) as wheel:
        assert shipped <= set(wheel.namelist())
        wheel.extractall("installed")

    assert path.name.split("-")[1] == __version__

    env = {**os.environ, "PYTHONPATH": str(Path("installed").resolve())}
    script = IN_ONE_PROCESS.format(commands)
    said = subprocess.check_output([sys.executable, "-c", script], env=env, encoding="utf-8")
    assert "installed" in said.splitlines()[0]
    assert label in said
    assert Path("result/report.html").exists()


def test_the_version_is_stated_once(capsys):
    sources = [
        path
        for path in (ROOT / "app").rglob("*")
        if path.suffix in (".py", ".toml", ".yaml", ".html", ".js")
    ]
    stated = rf"""["']{re.escape(__version__)}["']|version: {re.escape(__version__)}"""
    places = [
        p
        for p in (*sources, ROOT / "pyproject.toml")
        if "vendor" not in p.parts and re.search(stated, p.read_text("utf-8"))
    ]
    assert places == [ROOT / "app/__init__.py"]
    with pytest.raises(SystemExit):
        main(["--version"])
    assert capsys.readouterr().out == f"banknifty {__version__}\n"

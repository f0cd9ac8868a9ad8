"""Which files hold an input."""

from pathlib import Path

from app.errors import InputError


def find_input(data_dir: Path, name: str) -> Path | None:
    found = sorted(p for p in data_dir.glob(f"{name}*") if p.name.split(".")[0] == name)
    if len(found) > 1:
        raise InputError(f"{data_dir} has more than one {name}. Keep one.")
    return found[0] if found else None

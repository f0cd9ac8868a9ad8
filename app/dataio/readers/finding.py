"""Finding the files that hold an input."""

import os
from pathlib import Path, PurePath

from app.dataio.options import flag_of
from app.errors import InputError

TEXT = {".csv", ".tsv", ".txt", ".json", ".jsonl", ".ndjson"}
BINARY = {".parquet", ".pq", ".feather", ".arrow", ".xlsx", ".xlsm"}
PACKED = {".gz", ".bz2", ".xz", ".zip"}
# Found, though not read: a refusal with a cure is better than an input that seems absent.
UNSUPPORTED = {".xls", ".xlsb", ".ods", ".numbers", ".pkl", ".7z", ".rar", ".zst"}
SUFFIXES = TEXT | BINARY | PACKED | UNSUPPORTED
FETCHED_FILE = "fetched.csv"  # what fetch writes beside the user's own files


def find_input(data_dir: Path, name: str) -> Path | None:
    """The file or folder in `data_dir` that is called `name`, in any case, or None."""
    if not data_dir.is_dir():
        return None
    found = sorted(path for path in data_dir.iterdir() if _is_called(path, name))
    if len(found) > 1:
        raise InputError(
            f"{data_dir} has more than one {name}: {', '.join(path.name for path in found)}. "
            f"Keep one, or choose with {flag_of(name)} FILE."
        )
    return found[0] if found else None


def find_series(data_dir: Path) -> dict[str, Path]:
    """The files and folders in `data_dir/series`, by their names in lower case."""
    folder = next(filter(Path.is_dir, data_dir.glob("[Ss]eries")), None)
    if folder is None:
        return {}
    found: dict[str, Path] = {}
    for path in data_files(folder):
        top = folder / path.relative_to(folder).parts[0]
        name = top.name.lower()
        while PurePath(name).suffix in SUFFIXES:
            name = PurePath(name).stem
        if found.setdefault(name, top) != top:
            raise InputError(
                f"{folder} has more than one {name}: {found[name].name}, {top.name}. "
                "Keep one, or rename the other."
            )
    return found


def _is_called(path: Path, name: str) -> bool:
    stem, *endings = path.name.lower().split(".")
    known = all(f".{ending}" in SUFFIXES for ending in endings)
    return stem == name.lower() and known and (bool(endings) or path.is_dir())


def holds_data(inside: PurePath) -> bool:
    """Whether a file in a folder or an archive is data, and not a README, lock or thumbnail."""
    hidden = any(part.startswith((".", "~$", "__MACOSX")) for part in inside.parts)
    prose = inside.stem.lower() in ("readme", "license", "licence")
    return inside.suffix.lower() in SUFFIXES and not hidden and not prose


def data_files(folder: Path) -> list[Path]:
    def fail(error: OSError) -> None:
        raise error  # a subfolder that cannot be listed must not pass for a gap in the data

    paths = (Path(top, name) for top, _, names in os.walk(folder, onerror=fail) for name in names)
    return sorted(path for path in paths if holds_data(path.relative_to(folder)))

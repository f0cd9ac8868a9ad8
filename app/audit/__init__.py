"""Evidence, on the user's own files, that no decision sees the future."""

from collections.abc import Mapping
from pathlib import Path

from app.audit.files import check_columns, check_daily_rows, check_series
from app.audit.replay import Finding, Walk, check_replays, times_of_day, usual_samples, walks_of
from app.backtest.setup import RunSetup
from app.results import RECORD_DIR
from app.storage import formats
from app.storage.files import write_json

__all__ = ["Finding", "audit", "save_audit", "times_of_day", "usual_samples"]


def audit(setup: RunSetup, samples: int, more_walks: Mapping[str, Walk]) -> list[Finding]:
    """Replay `samples` ticks with other futures, and test the files against each other.

    `more_walks` are replayed beside those of a run. Each is named for what it records.
    """
    return [
        *check_replays(setup, samples, {**walks_of(setup), **more_walks}),
        *check_columns(setup.data),
        *check_daily_rows(setup.data),
        *check_series(setup.market),
    ]


def save_audit(out_dir: Path, setup: RunSetup, samples: int, findings: list[Finding]) -> None:
    """Store the findings in a run's record. Its report shows them if the inputs are the run's."""
    document = {
        "format_version": formats.AUDIT.version,
        "inputs_digest": setup.inputs_digest,
        "samples": samples,
        "findings": [finding._asdict() for finding in findings],
    }
    (out_dir / RECORD_DIR).mkdir(parents=True, exist_ok=True)
    write_json(out_dir / RECORD_DIR / "audit.json", document)

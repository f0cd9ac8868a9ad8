"""metrics.json: a verdict's figures, and the settings that the next verdict takes from it."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

from app.config import ONLY_FOR_SIGNALS, STEER_BASKETS, VerdictSettings
from app.errors import InputError, SettingError
from app.findings.cautions import warnings
from app.findings.figures import Metrics
from app.findings.headline import headline, next_step
from app.results import read_record
from app.storage import formats
from app.storage.files import write_json

METRICS_FILE = "metrics.json"
REPORT_FILE = "report.html"


def metrics_json(metrics: Metrics) -> dict[str, Any]:
    top = asdict(headline(metrics))
    return {
        "format_version": formats.METRICS.version,
        "sentence": top.pop("sentence"),
        "headline": top | {"next_step": next_step(metrics)},
        "warnings": warnings(metrics),
        **asdict(metrics),
        "settings": metrics.settings.as_json(),
    }


def write_metrics(out_dir: Path, metrics: Metrics) -> None:
    write_json(out_dir / METRICS_FILE, metrics_json(metrics))


def earlier_settings(out_dir: Path) -> VerdictSettings:
    """The settings of the last verdict written to `out_dir`, or the defaults if there is none."""
    path = out_dir / METRICS_FILE
    if not path.is_file():
        return VerdictSettings()
    try:
        metrics = formats.METRICS.upgraded(path, json.loads(path.read_bytes()))
        return VerdictSettings(**metrics["settings"] | _fixed_by_baskets(out_dir))
    except (ValueError, KeyError, TypeError, SettingError):
        raise InputError(
            f"{path} is damaged, so its settings cannot be kept. Delete it and give them again."
        ) from None


def _fixed_by_baskets(out_dir: Path) -> dict[str, Any]:
    """The settings that a run of baskets had, whatever a report of an earlier release stored."""
    if not ((record := read_record(out_dir)) and record.info.baskets):
        return {}
    unused = {name: getattr(VerdictSettings, name) for name in ONLY_FOR_SIGNALS}
    return unused | {name: record.settings[name] for name in STEER_BASKETS}

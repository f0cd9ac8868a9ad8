"""Judges a stored run: what is left after costs, and whether it was luck or leakage."""

from app.config import VerdictSettings
from app.findings.stored import METRICS_FILE, REPORT_FILE, earlier_settings
from app.verdict.publishing import Verdict, check_pricing, publish

__all__ = [
    "METRICS_FILE",
    "REPORT_FILE",
    "Verdict",
    "VerdictSettings",
    "check_pricing",
    "earlier_settings",
    "publish",
]

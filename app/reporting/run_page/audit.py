"""The result of `banknifty audit`, where one is stored with the run."""

from typing import Literal

from pydantic import BaseModel, Field, ValidationError

from app.results import RECORD_DIR, Run
from app.storage import formats


class AuditLine(BaseModel):
    outcome: Literal["pass", "unsure", "FAIL"]
    text: str


class Audit(BaseModel):
    format_version: int = Field(le=formats.AUDIT.version)
    inputs_digest: str
    findings: list[AuditLine]

    @property
    def outcomes(self) -> set[str]:
        return {finding.outcome for finding in self.findings}


def audit_of(run: Run) -> Audit | None:
    """Read the stored audit, if there is a readable one of this run's very inputs."""
    try:
        audit = Audit.model_validate_json((run.out_dir / RECORD_DIR / "audit.json").read_bytes())
    except (OSError, ValidationError):
        return None
    return audit if audit.inputs_digest == run.inputs_digest else None

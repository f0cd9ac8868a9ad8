"""The old home of `misnamed`."""

from app.dataio.readers import misnamed

__all__ = ["misnamed"]

"""`within` is in source.py."""

from app.fetch.source import within

__all__ = ["within"]

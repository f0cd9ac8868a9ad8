"""Bars, contract bars and texts as they come in, each written to the journal as first seen."""

"""Findings as people read them: pages, the results workbook and terminal text."""

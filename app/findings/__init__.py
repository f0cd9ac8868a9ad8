"""The figures and findings of a verdict. Nothing here draws a page or prints a line."""

"""Entry points for `python -m scripts.<name>` in a checkout."""

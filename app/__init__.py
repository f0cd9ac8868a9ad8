"""The BankNifty Strategy Engine. docs/python-api.md lists the public names."""

__version__ = "0.1.0"

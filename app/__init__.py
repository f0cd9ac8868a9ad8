"""The BankNifty Strategy Engine. docs/reference/python-api.md lists the public names."""

import logging

__version__ = "0.3.0"

logging.getLogger(__name__).addHandler(logging.NullHandler())  # only the command line prints

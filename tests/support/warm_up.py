"""Importing this does the slow parts of a run's start, so that forked processes skip them."""

import gc

import openai.resources.chat  # noqa: F401
import openpyxl  # noqa: F401
import pandas_ta_classic  # noqa: F401
import pytest  # noqa: F401
import vollib.black.greeks.analytical  # noqa: F401

import app.cli.paper
import app.cli.run  # noqa: F401
from app.dataio import load_calendar

load_calendar()
gc.freeze()

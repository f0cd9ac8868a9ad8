"""The flags that choose a model and limit what is spent on it."""

import argparse

from app.cli.flags import add_flags, given
from app.settings.llm import MODEL, LLMConfig


def add_model_flags(parser: argparse.ArgumentParser) -> None:
    add_flags(parser, LLMConfig, MODEL, defaults=False)  # so that the environment's apply


def llm_config(args: argparse.Namespace) -> LLMConfig:
    return LLMConfig.from_env(**given(args, LLMConfig))

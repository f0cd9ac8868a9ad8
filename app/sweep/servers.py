"""A model server as a sweep knows it. It travels to the workers, so it holds no secret."""

import re
from dataclasses import dataclass, replace

from pydantic import BaseModel, PositiveInt, field_validator

from app.errors import InputError
from app.settings.llm import LLMConfig, environment, without_credentials

KEY_CURE = "a key never goes in this file. Name its variable: api_key_env in [servers.NAME]."


class Server(BaseModel, extra="forbid", strict=True, frozen=True):
    """A table [servers.NAME]."""

    base_url: str | None = None
    api_key_env: str | None = None
    max_in_flight: PositiveInt = 8

    @field_validator("api_key_env")
    @classmethod
    def _names_a_variable(cls, name: str) -> str:
        if not re.fullmatch(r"[A-Z_][A-Z0-9_]*", name):
            raise ValueError("must be a variable's name in capitals, such as MY_KEY")
        return name

    @field_validator("base_url")
    @classmethod
    def _holds_no_secret(cls, url: str) -> str:
        try:
            LLMConfig(base_url=url)
        except InputError:
            raise ValueError("must be an address such as http://localhost:8000/v1") from None
        if without_credentials(url) != url:
            raise ValueError(
                "may not hold a password or a query. Name the key's variable in api_key_env, or "
                "leave base_url out and set OPENAI_BASE_URL for each worker"
            )
        return url


@dataclass(frozen=True)
class Endpoint:
    name: str
    address: str  # the server's base_url, or else the command's OPENAI_BASE_URL
    server: Server

    @classmethod
    def of(cls, name: str, server: Server) -> "Endpoint":
        address = server.base_url or without_credentials(LLMConfig.from_env().base_url)
        return cls(name, address, server)

    def connect(self, llm: LLMConfig) -> LLMConfig:
        """`llm` with the address, and the key that this process's own environment holds."""
        # OPENAI_API_KEY belongs to OPENAI_BASE_URL, and goes elsewhere only where the file says so.
        own = LLMConfig() if self.server.base_url else LLMConfig.from_env()
        url = own.base_url if without_credentials(own.base_url) == self.address else self.address
        variable = self.server.api_key_env
        key = environment().get(variable, "").strip() if variable else own.api_key
        if not key:
            raise InputError(
                f"{variable}, the key of the server {self.name}, is not set. Set it in the "
                "environment of every worker, or in a .env file where the worker is started."
            )
        return replace(llm, base_url=url, api_key=key)

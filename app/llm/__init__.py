"""Ask any OpenAI-compatible server a question, and get its reply as a validated object."""

from app.llm.asking import Asker, NotStored, StoredAsker
from app.llm.client import Gate, LLMClient
from app.llm.request import Messages

__all__ = ["Asker", "Gate", "LLMClient", "Messages", "NotStored", "StoredAsker"]

"""OpenAI Embeddings. The answer is numbers, so only an error is read."""

from typing import Any

from extproc.dialects.base import Dialect
from extproc.dialects.conversation import Conversation
from extproc.dialects.openai_chat import OpenAIChat
from extproc.dialects.openai_completions import read_prompt


class OpenAIEmbeddings(Dialect):
    name = "openai_embeddings"
    paths = r"/embeddings"
    layout = OpenAIChat.layout
    answers_in_text = False
    restores = False

    def read_request(self, body: dict[str, Any]) -> Conversation:
        return read_prompt(body)

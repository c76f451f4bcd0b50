"""OpenAI's legacy Completions. Its choices and errors are Chat's, with `text` in place of a message."""

from typing import Any

from extproc.dialects.conversation import Conversation
from extproc.dialects.layout import OPAQUE
from extproc.dialects.openai_chat import OpenAIChat
from extproc.dialects.segments import OPERATOR, PERSON

_AROUND_PROMPT = OpenAIChat.layout.but(prompt=OPAQUE, suffix=OPAQUE, input=OPAQUE, prompt_embeds=OPAQUE)


def read_prompt(body: dict[str, Any]) -> Conversation:
    """Read a request whose prompt is a text, a list of texts, or token ids."""
    found = Conversation(OpenAIChat.layout)
    found.model = body.get("model")
    found.message_count = 1
    found.walk(body, OPERATOR, _AROUND_PROMPT)
    for key in ("suffix", "prompt", "input"):
        if key in body:
            found.field(body, key, PERSON)
            if _holds_token_ids(body[key]):
                found.unread = "the prompt is token ids"
    if body.get("prompt_embeds"):
        found.unread = "the prompt is embeddings"
    return found


def _holds_token_ids(prompt: Any) -> bool:
    return type(prompt) is list and any(type(item) is int or _holds_token_ids(item) for item in prompt)


class OpenAICompletions(OpenAIChat):
    name = "openai_completions"
    paths = r"/completions"

    def read_request(self, body: dict[str, Any]) -> Conversation:
        # Mistral's /agents/completions takes messages.
        return super().read_request(body) if "messages" in body else read_prompt(body)

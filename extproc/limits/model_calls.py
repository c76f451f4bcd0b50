"""A call to a model, as a message."""

from collections.abc import Sequence

from extproc.keyring import Keyring
from extproc.limits.message import Message
from extproc.vocabulary import Caller


def model_call(keyring: Keyring, caller: Caller, person_said: Sequence[str], new_text: str) -> Message:
    """`person_said` is each thing that a person has said in the request, oldest first. `new_text` is the
    last answer's tool calls and all that follows them, so that resent history is not charged again.
    """
    # A request that names no conversation is told from others by who began it, and how.
    opening = keyring.fingerprint(ascii((caller.agent, caller.user, *person_said[:1])))
    # With its position, so that a second "go on" is a new root.
    root = keyring.fingerprint(ascii((len(person_said), *person_said[-1:], opening)))
    return Message(caller, new_text, conversation=opening, root=root)

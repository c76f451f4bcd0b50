"""What the API's requests have in common."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

#: Of an agent, a user, a conversation or a message.
Name = Annotated[str, Field(min_length=1, max_length=1000)]


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", hide_input_in_errors=True)

"""The API of tokens."""

from datetime import datetime
from typing import Annotated

from fastapi import APIRouter
from pydantic import BaseModel, Field, StringConstraints

from extproc.console.access import Admin, Anyone
from extproc.console.bodies import Body
from extproc.console.deployment import Here
from extproc.console.errors import ApiError
from extproc.store import tokens
from extproc.store.columns import MAX_NAME
from extproc.store.tokens import Role

router = APIRouter(tags=["tokens"])


class Me(BaseModel):
    role: Role
    name: str


class TokenRequest(Body):
    role: Role
    subject: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_NAME)] = Field(
        description="A user as `identity.user` gives them, an agent's `owner`, or an admin's name."
    )
    label: str = Field("", max_length=200, description="A note on what the token is for.")


class Token(BaseModel):
    id: str
    role: Role
    subject: str
    label: str
    created: datetime


class NewToken(Token):
    token: str = Field(description="The secret. It is never shown again.")


class Tokens(BaseModel):
    tokens: list[Token]


@router.get("/me")
async def who_am_i(who: Anyone) -> Me:
    """The role and name of the token that was sent."""
    return Me(role=who.role, name=who.name)


@router.get("/tokens")
def list_tokens(_: Admin, here: Here) -> Tokens:
    """Every token but the first admin token, without their secrets."""
    return Tokens(tokens=[Token(**token._asdict()) for token in tokens.list_all(here.store)])


@router.post("/tokens", status_code=201)
def create_token(_: Admin, here: Here, body: TokenRequest) -> NewToken:
    """Only the token's hash is kept."""
    token, secret = tokens.create(here.store, body.role, body.subject, body.label)
    return NewToken(**token._asdict(), token=secret)


@router.delete("/tokens/{token_id}", status_code=204)
def revoke_token(_: Admin, here: Here, token_id: str) -> None:
    """It stops working at once, on every replica."""
    if not tokens.revoke(here.store, token_id):
        raise ApiError(404, "There is no such token.")

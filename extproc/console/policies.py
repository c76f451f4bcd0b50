"""The API of agents' policies and their history. A name may hold a slash, so it always ends the path."""

from datetime import datetime
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, Header, Request, Response
from pydantic import BaseModel, Field

from extproc.console.access import Admin, Owner, Principal
from extproc.console.bodies import Body
from extproc.console.deployment import Deployment, Here
from extproc.console.drafts import ADMIN_KEYS, Config, admit, validating, without
from extproc.console.errors import ApiError, Detail
from extproc.policy import Policy, parse_policy
from extproc.store import policies

router = APIRouter(tags=["policies"])

_NO_AGENT = "There is no such agent."
_DOCUMENT: dict[str, Any] = {"schema": {"type": "object"}}
#: For a route that reads a policy file in place of a JSON body.
POLICY_BODY = {
    "requestBody": {
        "required": True,
        "content": {"application/json": _DOCUMENT, "application/yaml": _DOCUMENT},
    }
}


class Agent(BaseModel):
    name: str
    source: Literal["file", "store"] = Field(description="An agent from the file is read-only.")
    owner: str | None
    enabled: bool
    monitor_only: bool
    dropped: list[Detail] = Field(description="What it runs without, because that no longer validates.")


class Agents(BaseModel):
    agents: list[Agent]
    policy_version: str
    file_errors: list[Detail] = Field(description="Why the file's latest content is not in force.")


class Version(BaseModel):
    version: int
    config: Config | None = Field(description="Null for a deletion.")
    author: str
    saved: datetime


class History(BaseModel):
    versions: list[Version] = Field(description="The latest 100, newest first.")


class Rollback(Body):
    version: int = Field(ge=1)


async def _document(request: Request) -> bytes:
    if not (content := await request.body()).strip():
        raise ApiError(400, "The body is empty. Send {} for a policy that inherits everything.")
    return content


Document = Annotated[bytes, Depends(_document)]
IfMatch = Annotated[
    str | None,
    Header(pattern=r'^(W/)?"?[0-9]{1,9}"?$', description="The `ETag` that was read, or 0 for a new agent."),
]


def _is_theirs(config: Config | None, who: Principal) -> bool:
    owner = (config or {}).get("owner")
    return who.is_admin or (owner is not None and str(owner) == who.name)


def in_force(here: Deployment, who: Principal, name: str) -> tuple[int, Config | None]:
    """Return a saved agent's version and config from the store, which the live policy may lag behind."""
    who.require(name)
    latest = next(iter(policies.history(here.store, name, limit=1)), None)
    config = latest.config if latest else None
    if not _is_theirs(config, who):
        who.refuse()
    return (latest.version, config) if latest and config is not None else (0, None)


def written(here: Deployment, who: Principal, name: str) -> tuple[int, Config]:
    """Return an agent's version, which is 0 for one from the file, and its policy as written."""
    who.require(name)
    policy = here.policy.current
    if name in policy.file_agents:
        return 0, policy.written(name)
    version, config = in_force(here, who, name)
    if config is None:
        raise ApiError(404, _NO_AGENT)
    return version, config


def inherited_by(policy: Policy, who: Principal, name: str | None) -> Config:
    rules = policy.written(name, inherited=True)
    # A webhook's URL is often its secret.
    return rules if who.is_admin or (name and "webhooks" in policy.written(name)) else without(rules, "webhooks")


def commit(here: Deployment, who: Principal, name: str, config: Config, replaces: int) -> int:
    try:
        saved = policies.save(here.store, name, config, author=who.name, replaces=replaces)
    except policies.Conflict as conflict:
        raise ApiError(412, str(conflict)) from None
    here.policy.reload()
    return saved.version


def _require_editable(here: Deployment, who: Principal, name: str) -> None:
    who.require(name)
    if name in here.policy.current.file_agents:
        raise ApiError(409, "This agent is defined in the policy file, and is read-only here.")


def _save(
    here: Deployment, who: Principal, name: str, config: Config, if_match: str | None, response: Response
) -> Config:
    version, current = in_force(here, who, name)
    # What an owner may keep is judged against the version that this one replaces.
    if not who.is_admin and current != here.policy.current.written(name):
        here.policy.reload()
    if if_match is not None and int(if_match.strip('W/"')) != version:
        raise ApiError(412, f"The policy has changed since it was read: it is now at version {version}.")
    config, _ = admit(here, who, name, config)
    response.headers["etag"] = f'"{commit(here, who, name, config, version)}"'
    return config


@router.get("/agents")
async def list_agents(who: Owner, here: Here) -> Agents:
    """The agents that this token manages."""
    policy, error = here.policy.current, here.policy.error
    agents = [
        Agent(
            name=name,
            source="file" if name in policy.file_agents else "store",
            owner=agent.owner,
            enabled=agent.enabled,
            monitor_only=agent.monitor_only,
            dropped=[
                Detail(path=problem.path, message=problem.message)
                for problem in policy.dropped
                if problem.location[:2] == ("agents", name)
            ],
        )
        for name, agent in sorted(policy.agents.items())
        if who.manages(name)
    ]
    problems = error.errors if error and who.is_admin else ()
    file_errors = [Detail(path=problem.path, message=problem.message) for problem in problems]
    return Agents(agents=agents, policy_version=policy.version, file_errors=file_errors)


@router.get("/agents/{name:path}")
def read_agent(who: Owner, here: Here, name: str, response: Response, inherited: bool = False) -> Config:
    """An agent's whole policy as written, or with `inherited` every key. The `ETag` is its version."""
    version, config = written(here, who, name)
    response.headers["etag"] = f'"{version}"'
    return inherited_by(here.policy.current, who, name) if inherited else config


@router.put("/agents/{name:path}", openapi_extra=POLICY_BODY)
def save_agent(
    who: Owner, here: Here, name: str, document: Document, response: Response, if_match: IfMatch = None
) -> Config:
    """Replace an agent's whole policy, given as JSON or YAML. Only an admin can add an agent."""
    who.require(name)
    with validating():
        config = parse_policy(document)
        if name in here.policy.current.file_agents:
            # It can't be saved, but a mistake in it is the first thing to hear of.
            here.policy.current.validate_agent(name, config)
    _require_editable(here, who, name)
    return _save(here, who, name, config, if_match, response)


@router.delete("/agents/{name:path}", status_code=204)
def delete_agent(who: Admin, here: Here, name: str) -> None:
    """Its traffic falls under the top-level policy. Its history stays."""
    _require_editable(here, who, name)
    if not policies.delete(here.store, name, author=who.name):
        raise ApiError(404, _NO_AGENT)
    here.policy.reload()


@router.get("/history/{name:path}")
def list_versions(who: Owner, here: Here, name: str) -> History:
    """An owner sees the versions since the agent became theirs."""
    who.require(name)
    versions = []
    for version in policies.history(here.store, name):
        if not _is_theirs(version.config, who):
            break
        versions.append(Version(**version._asdict()))
    return History(versions=versions)


@router.post("/rollback/{name:path}")
def roll_back(
    who: Owner, here: Here, name: str, body: Rollback, response: Response, if_match: IfMatch = None
) -> Config:
    """Save an old version as the newest. It is validated again, and an owner's keeps today's keys."""
    _require_editable(here, who, name)
    old = policies.find(here.store, name, body.version)
    if old is None or not _is_theirs(old.config, who):
        raise ApiError(404, "There is no such version.")
    config = old.config if who.is_admin else without(old.config, *ADMIN_KEYS)
    return _save(here, who, name, config, if_match, response)

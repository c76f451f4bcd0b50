"""Who is calling. This runs on every request."""

from collections.abc import Callable, Mapping
from hashlib import sha256
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

from extproc.vocabulary import Caller

if TYPE_CHECKING:
    from extproc.policy.schema import IdentitySpec, SourceSpec

Headers = Mapping[str, str]
Metadata = Mapping[str, Any]

LONGEST_NAME = 128
KEY_HEADERS = ("authorization", "x-api-key", "api-key", "x-goog-api-key")
#: A client's value that begins with one of these is hashed, so it can't pass for a key or for another value.
RESERVED_PREFIXES = ("sha256:", "hashed:")

_BARE_KEY_HEADERS = KEY_HEADERS[1:]


class Identifier:
    def __init__(self, identity: IdentitySpec, agents: Mapping[str, bool], keys: Mapping[str, str]) -> None:
        """`agents` says of each agent whether it needs a key, and `keys` whose each key's hash is."""
        sources = (identity.agent, identity.user, identity.conversation)
        self._agent, self._user, self._conversation = map(_reader, sources)
        self._needs_key = agents
        self._keys = keys
        paths = [path for source in sources if source for path in metadata_paths(source.metadata or "")]
        self.metadata_namespaces = tuple(dict.fromkeys(path[0] for path in paths))

    def caller(self, headers: Headers, metadata: Metadata) -> Caller:
        claim = self._agent(headers, metadata)
        user = self._user(headers, metadata)
        conversation = self._conversation(headers, metadata)
        needs_key = self._needs_key.get(claim) if claim else None
        if claim and needs_key is False:
            return Caller(claim, user, conversation, claim)
        # Every key counts, or a dummy in one header would hide the key that the provider reads from another.
        hashes = [f"sha256:{_digest(key)}" for key in _api_keys(headers) if key]
        if holders := [self._keys[key] for key in hashes if key in self._keys]:
            agent = claim if claim and claim in holders else holders[0]
            return Caller(agent, user, conversation, agent)
        if claim and not needs_key:
            return Caller(claim, user, conversation)
        return Caller(hashes[0] if hashes else None, user, conversation, is_person=bool(user) and not claim)


def metadata_paths(source: str) -> list[tuple[str, ...]]:
    """Return each (namespace, key, ...) that `source` can mean. With no colon, any dot may end the first."""
    namespace, colon, keys = source.partition(":")
    if colon:
        paths = [(namespace, *keys.split("."))]
    else:
        words = source.split(".")
        # Envoy's own filters write to envoy.filters.<kind>.<name>.
        cuts = [4] if source.startswith("envoy.filters.") else range(len(words) - 1, 0, -1)
        paths = [(".".join(words[:cut]), *words[cut:]) for cut in cuts]
    return [path for path in paths if len(path) > 1 and all(path)]


def _reader(source: SourceSpec | None) -> Callable[[Headers, Metadata], str | None]:
    if source is None:
        return lambda headers, metadata: None
    if header := source.header:
        return lambda headers, metadata: _bounded(headers.get(header, ""))
    paths = metadata_paths(source.metadata or "")
    return lambda headers, metadata: _bounded(_text_at(paths, metadata))


def _text_at(paths: list[tuple[str, ...]], metadata: Metadata) -> str:
    for path in paths:
        value: Any = metadata
        try:
            for key in path:
                value = value[key]
        except LookupError, TypeError, ValueError:
            continue
        if isinstance(value, str):
            return value
        # Envoy sends every number as a float.
        if type(value) in (int, float):
            return str(value).removesuffix(".0")
    return ""


def _bounded(value: str) -> str | None:
    """Return a short, printable form of `value` that no other value has."""
    value = value.strip(" \t")
    if len(value) <= LONGEST_NAME and value.isprintable() and not value.startswith(RESERVED_PREFIXES):
        return value or None
    return f"hashed:{_digest(value)}"


def _digest(text: str) -> str:
    return sha256(text.encode("utf-8", "surrogatepass")).hexdigest()


def _api_keys(headers: Headers) -> list[str]:
    keys = []
    if authorization := headers.get("authorization"):
        scheme, _, rest = authorization.strip().partition(" ")
        if scheme.lower() == "bearer":
            keys.append(rest.strip())
        elif scheme.startswith("AWS4-"):
            keys.append(rest.partition("Credential=")[2].partition("/")[0])
    for name in _BARE_KEY_HEADERS:
        if key := headers.get(name):
            keys.append(key.strip())
    if query := headers.get(":path", "").partition("?")[2]:
        for parameter in query.split("&"):
            name, _, key = parameter.partition("=")
            if unquote(name) == "key":
                keys.append(unquote(key))
    return keys

"""What MCP and A2A share: JSON-RPC's envelope."""

from collections.abc import Mapping
from typing import Any


def may_be_json(headers: Mapping[str, str]) -> bool:
    """Clients put their protocol's headers on OAuth forms and gRPC calls too."""
    content_type = headers.get("content-type", "json").lower()
    return "json" in content_type or content_type.startswith("text/")


def is_message(body: Any) -> bool:
    return type(body) is dict and "jsonrpc" in body


def id_of(message: dict[str, Any]) -> str | int | None:
    found = message.get("id")
    return found if type(found) is str or type(found) is int else None


def failure(request_id: str | int | None, error: dict[str, Any]) -> dict[str, Any]:
    return {"jsonrpc": "2.0", "id": request_id, "error": error}

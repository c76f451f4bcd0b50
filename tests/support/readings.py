"""What a dialect finds in a body, and the policies that the dialects' tests share."""

from extproc.dialects import catalog
from tests.support.play import control, policy

EMAIL = "kim.lee@example.org"
INBOUND = ["input", "retrieval", "tool_result"]
MASKING = policy(control("pii", [*INBOUND, "output"], "redact"))
BLOCKING = policy(control("pii", [*INBOUND, "output"], "block"), block_message="Not here.")


def dialect_at(target):
    path = catalog.plain_path(target)
    return catalog.by_request(path, {})(path, {":path": target}, {})


def conversation(target, body):
    return dialect_at(target).read_request(body)


def stages(found):
    return {segment.text: " ".join(segment.kind.stages) for segment in found.segments}

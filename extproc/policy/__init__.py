"""Policy files and settings, compiled to an immutable policy that is swapped whole.

Text is read (`reading`), put in our own form (`forms`) and validated (`schema`). Each agent's rules then
inherit the top level's and are raised to the floor (`compiler`, `floor`). `identity` picks the agent for a
request, and `live` follows the file and the store.
"""

from extproc.policy.built_in import built_in_controls
from extproc.policy.compiled import AgentPolicy, Route
from extproc.policy.errors import PolicyError, Problem
from extproc.policy.forms import parse_policy
from extproc.policy.live import LivePolicy
from extproc.policy.loading import Policy, load_policy, policy_from

__all__ = [
    "AgentPolicy",
    "LivePolicy",
    "Policy",
    "PolicyError",
    "Problem",
    "Route",
    "built_in_controls",
    "load_policy",
    "parse_policy",
    "policy_from",
]

"""The demo's scenes, as the traffic that every way of deploying must guard."""

from extproc.cli.demo import POLICY, scenes
from extproc.cli.demo.client import Client

DEMO_POLICY = POLICY
CORE_SCENES = (scenes.masked_stream, scenes.retraction, scenes.halt)


def wrong_rows(address, model, plays=CORE_SCENES):
    """Play scenes through the Envoy at `address`, and return the rows that were not as the demo expects."""
    rows = [row for play in plays for row in play(Client(address), model)]
    assert rows
    return [row for row in rows if row.expected is not None]

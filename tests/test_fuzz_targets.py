"""The fuzz targets hold on their seeds, on a few seeded changes to them, and on what fuzzing has found."""

import json
import random

import pytest

from fuzz.targets import TARGETS
from tests.support.play import call_deltas, chat, chat_stream, control, play, policy, streamed_arguments


@pytest.mark.parametrize("name", TARGETS)
def test_a_target_holds(name):
    target, chance = TARGETS[name], random.Random(name)
    for seed in target.seeds:
        target.check(seed)
    for _ in range(200):
        seed = chance.choice(target.seeds)
        place = chance.randint(0, len(seed))
        target.check(seed[:place] + chance.choice([*target.words, chance.randbytes(21)]) + seed[place:])


@pytest.mark.parametrize(
    ("pattern", "before", "after"),
    [("e", "true", True), ("e", "false", False), (r"\.5", "0.5", 0.0), (r"10\.5e", "10.5e-3", 0.0), ("e1", "0e1", 0.0)],
)
def test_a_mask_over_part_of_a_bare_value_leaves_json(pattern, before, after):
    masking = policy(control("pattern", "output", "redact", pattern=pattern))
    result = play(masking, chat("hi"), chat_stream(*call_deltas("f", f'{{"a":{before}}}')))
    assert json.loads(streamed_arguments(result.client.body)) == {"a": after}


@pytest.mark.parametrize("pattern", [r"\s+", r"\}\s+"])
def test_a_mask_over_the_space_after_a_value_leaves_json(pattern):
    masking = policy(control("pattern", "output", "redact", pattern=pattern))
    result = play(masking, chat("hi"), chat_stream(*call_deltas("f", '{"a":1}\r\n')))
    assert json.loads(streamed_arguments(result.client.body)) == {"a": 1}

"""The optional public data sets."""

import json
import os
from pathlib import Path

import pytest


def rows(name):
    """Return the rows of a JSON Lines data set, or skip the test if there is none."""
    folder = os.environ.get("GUARDRAILS_TEST_DATA")
    if not folder:
        pytest.skip("GUARDRAILS_TEST_DATA is not set")
    with Path(folder, name).open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]

import pytest
from pydantic import ValidationError

from extproc.checks.base import Context
from extproc.checks.max_messages import MaxMessages
from extproc.vocabulary import Stage
from tests.support.detectors import build


def test_only_a_count_over_the_limit_triggers():
    check = build(MaxMessages, limit=300)
    assert check.scan("", Stage.INPUT, Context(message_count=300)) == []
    [finding] = check.scan("", Stage.INPUT, Context(message_count=301))
    assert finding.message == "request blocked by AI firewall policy: message count 301 exceeds limit 300"


def test_a_quoted_limit_is_read_as_a_number():
    assert build(MaxMessages, limit="300").settings.limit == 300


@pytest.mark.parametrize("settings", [{}, {"limit": 0}, {"limit": 1.5}, {"limit": True}, {"limit": "many"}])
def test_a_bad_limit_is_refused(settings):
    with pytest.raises(ValidationError, match="limit"):
        build(MaxMessages, **settings)

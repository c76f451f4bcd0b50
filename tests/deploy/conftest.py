import pytest

from extproc.cli.demo.model import Model


@pytest.fixture
def model():
    with Model() as scripted:
        yield scripted

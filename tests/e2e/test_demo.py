import io

import pytest
from rich.console import Console

from extproc.cli.demo import play
from extproc.cli.demo.client import Client
from extproc.cli.demo.model import Model
from extproc.cli.demo.scenes import SCENES
from extproc.cli.failure import CommandError
from tests.support.stack import extproc


def test_it_shows_every_scene_whatever_the_shell_has_set(tmp_path):
    env = {"GUARDRAILS_ENABLED": "false", "XDG_STATE_HOME": tmp_path, "COLUMNS": 200}
    result = extproc("demo", env=env, cwd=tmp_path)
    assert (result.returncode, result.stderr) == (0, ""), result.stdout
    assert all(scene.title in result.stdout for scene in SCENES)
    assert "x-guardrails-retract: secrets" in result.stdout
    assert list(tmp_path.iterdir()) == []


def test_every_scene_is_wrong_with_nothing_guarding_the_model(monkeypatch):
    monkeypatch.setattr("extproc.cli.demo.model._PIECE_S", 0)
    with Model() as model, pytest.raises(CommandError) as failure:
        monkeypatch.setattr(model.cancelled, "wait", lambda _: False)
        play(SCENES, Client(model.address), model, Console(file=io.StringIO()))
    assert str(failure.value).endswith(", ".join(str(number + 1) for number in range(len(SCENES))))

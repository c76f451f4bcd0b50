import os
import subprocess
import sys
from pathlib import Path

import pytest

from extproc.checks import Check, Stage, register, registry
from extproc.checks.registry import RegistryError, available, known
from extproc.settings import Settings

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "examples/ticket-check"


@pytest.fixture(autouse=True)
def _own_registrations(monkeypatch):
    known()
    monkeypatch.setattr(registry, "_registered", dict(registry._registered))


def check_class(class_name="Mine", **attributes):
    sound = {"name": "mine", "label": "Mine", "description": "Mine.", "scan": lambda self, text, stage, _: []}
    return type(class_name, (Check,), sound | attributes)


async def async_scan(self, text, stage, context):
    return []


def python(*arguments, path, text=None):
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(path), str(ROOT)])}
    return subprocess.run([sys.executable, *arguments], env=environment, input=text, capture_output=True, text=True)


@pytest.mark.parametrize("name", registry._BUILT_IN)
def test_a_built_in_check_keeps_the_rules_and_describes_its_settings(name, monkeypatch):
    cls = known()[name]
    assert cls.name == name
    monkeypatch.setattr(registry, "_BUILT_IN", {})
    assert register(cls) is cls
    assert all(field.description for field in cls.Settings.model_fields.values())


def test_a_registered_check_is_known_and_can_be_registered_again():
    mine = check_class()
    assert register(mine) is register(mine) is known()["mine"] is mine


def test_a_scan_may_name_types_that_only_a_type_checker_imports():
    def scan(self, text: str, stage: Stage, context: NotImported) -> list[NorThis]:  # noqa: F821
        return []

    assert register(check_class(scan=scan)) is known()["mine"]


@pytest.mark.parametrize(
    ("attributes", "fault"),
    [
        ({"name": "My Check"}, "`name` must be a-z"),
        ({"name": "pii"}, "taken by extproc.checks.pii:Pii"),
        ({"label": " "}, "`label`"),
        ({"description": None}, "`description`"),
        ({"stages": frozenset()}, "`stages`"),
        ({"stages": Stage.INPUT}, "`stages`"),
        ({"stages": {"prompt"}}, "`stages`"),
        ({"Settings": dict}, "`Settings`"),
        ({"scan": Check.scan}, "must define `scan"),
        ({"scan": lambda self, text: []}, "must define `scan"),
        ({"scan": async_scan}, "needs `remote = True`"),
        ({"in_process": True}, "needs `remote = True`"),
        ({"max_match": -1}, "`max_match`"),
        ({"masks": "***"}, "`masks`"),
        ({"trigger": "(?<=a)b"}, "`trigger` is not an RE2 pattern"),
    ],
)
def test_a_faulty_class_is_refused_with_its_cause(attributes, fault):
    with pytest.raises(RegistryError, match=f"Mine can't be registered: .*{fault}"):
        register(check_class(**attributes))
    assert "mine" not in known()


def test_only_a_check_class_with_a_free_name_is_registered():
    with pytest.raises(RegistryError, match="not a subclass"):
        register(dict)
    register(check_class())
    with pytest.raises(RegistryError, match="taken by"):
        register(check_class("Another"))


def test_checks_enabled_narrows_the_checks_and_a_misspelling_is_an_error():
    assert available(Settings(checks_enabled=[])) == known()
    assert list(available(Settings(checks_enabled=["hook"]))) == ["hook"]
    with pytest.raises(RegistryError, match="no such check: hok"):
        available(Settings(checks_enabled=["hok"]))


def test_the_public_names_import_no_check_and_the_catalog_no_heavy_library(tmp_path):
    script = (
        "import sys, extproc.checks; assert 'extproc.checks.pii' not in sys.modules;"
        "extproc.checks.registry.known();"
        "print(sorted({'aiohttp', 'onnxruntime', 'tokenizers'} & set(sys.modules)))"
    )
    assert python("-c", script, path=tmp_path).stdout == "[]\n"


def test_a_broken_entry_point_is_an_error_that_names_it(tmp_path):
    metadata = tmp_path / "broken-1.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text("Name: broken\nVersion: 1\n")
    (metadata / "entry_points.txt").write_text("[extproc.checks]\nlost = nowhere:Lost\n")
    result = python("-c", "from extproc.checks.registry import known; known()", path=tmp_path)
    assert "'lost = nowhere:Lost' of the package broken does not load: ModuleNotFoundError" in result.stderr


def test_the_example_package_installs_and_masks(tmp_path):
    install = ["-m", "uv", "pip", "install", "--python", sys.executable, "--target", tmp_path, EXAMPLE]
    installed = python(*install, path=tmp_path)
    assert installed.returncode == 0, installed.stderr
    scan = ["scan", "--stage", "input", "--policy", EXAMPLE / "policy.yaml"]
    command = "import sys; from extproc.cli.main import main; sys.exit(main())"
    result = python("-c", command, *scan, path=tmp_path, text="See SEC-1042 and WEB-7.\n")
    assert result.stdout == "See [TICKET] and WEB-7.\n", result.stderr

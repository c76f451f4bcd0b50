import json
import re
from pathlib import Path

import jsonschema
import pytest

from extproc.checks import registry
from extproc.cli.main import main
from extproc.policy import built_in_controls, parse_policy
from extproc.policy.json_schema import json_schema
from extproc.settings import Settings
from tests.support.policies import compiled

ROOT = Path(__file__).parents[2]
EXAMPLES = sorted((ROOT / "examples" / "policies").iterdir())
SCHEMA = json.loads((ROOT / "docs" / "policy.schema.json").read_text(encoding="utf-8"))


def test_the_examples_are_valid(capsys):
    assert main(["validate", *map(str, EXAMPLES)]) == 0
    assert capsys.readouterr().out.count(": valid, version ") == len(EXAMPLES)


def test_each_error_is_printed_with_its_file_and_key_path(tmp_path, capsys):
    bad, good = tmp_path / "bad.yaml", tmp_path / "good.yaml"
    bad.write_text("mod: scan_all\ntimeout_ms: 5\n")
    good.write_text("")
    assert main(["validate", str(bad), str(tmp_path), str(good)]) == 1
    printed = capsys.readouterr()
    assert printed.err.splitlines() == [
        f"{bad}: timeout_ms: must be greater than or equal to 100",
        f"{bad}: mod: unknown key; did you mean `mode`?",
        f"{tmp_path}: can't be read: Is a directory",
    ]
    assert re.fullmatch(r".*good\.yaml: valid, .*the built-in set holds\n", printed.out)


def test_it_needs_files_or_the_schema_option(capsys):
    assert main(["validate"]) == 2
    assert main(["validate", "--schema"]) == 0
    assert json.loads(capsys.readouterr().out)["properties"].keys() == SCHEMA["properties"].keys()


def test_the_published_schema_is_current():
    ours = {name: cls for name, cls in registry.known().items() if cls.__module__.startswith("extproc.")}
    assert json_schema(ours) == SCHEMA, "run: extproc validate --schema > docs/policy.schema.json"


def test_the_schema_accepts_the_examples():
    for document in (
        *(parse_policy(path.read_bytes()) for path in EXAMPLES),
        {"controls": built_in_controls()},
    ):
        assert not list(jsonschema.Draft202012Validator(SCHEMA).iter_errors(document))


@pytest.mark.parametrize(
    "control",
    [
        {"check": "nope", "stage": "input"},
        {"check": "injection", "stage": ["output"]},
        {"check": "injection", "stage": "input", "action": "redact"},
        {"check": "max_messages", "stage": "input"},
        {"check": "max_messages", "stage": "input", "settings": {"limit": 0}},
        {"check": "pii", "stage": "input", "settings": {"entitys": []}},
    ],
)
def test_the_schema_knows_each_check(control):
    assert not jsonschema.Draft202012Validator(SCHEMA).is_valid({"agents": {"a": {"controls": [control]}}})


@pytest.mark.parametrize("page", ["policy.md", "loop-guard.md"])
def test_the_manuals_policies_compile(page):
    blocks = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs" / page).read_text(encoding="utf-8"), re.DOTALL)
    assert blocks
    assert all(compiled(block).version for block in blocks)


def test_the_manual_lists_every_setting():
    manual = (ROOT / "docs" / "policy.md").read_text(encoding="utf-8")
    names = [field.validation_alias or f"GUARDRAILS_{name.upper()}" for name, field in Settings.model_fields.items()]
    assert [name for name in names if f"`{name}`" not in manual] == []

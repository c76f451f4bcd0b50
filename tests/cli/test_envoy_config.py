import json
import subprocess
from importlib import import_module
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from extproc.cli.envoy_process import find_envoy, find_roots
from extproc.cli.main import main

COMMITTED = Path(__file__).parents[2] / "envoy"
VARIANTS = {
    "defaults": "",
    "everything": "--upstream https://localhost:8443/base --upstream /other=https://[::1] --listen [::]:8080 "
    "--sidecar unix:/tmp/sidecar --workers 3 --access-log --envoy-admin 127.0.0.1:9901",
}


@pytest.fixture
def printed(capsys):
    def run(*args):
        assert main(["envoy-config", *map(str, args)]) == 0
        return capsys.readouterr().out

    return run


@pytest.fixture(params=VARIANTS.values(), ids=VARIANTS)
def variant(request, printed):
    return printed(*request.param.split(), "--ca-file", find_roots())


def load(text):
    return YAML(typ="safe").load(text)


def import_extensions(node):
    """The schema knows a message's type only once its module has been imported."""
    if isinstance(node, dict) and "@type" in node:
        import_module("envoy_data_plane." + node["@type"].partition("/")[2].rpartition(".")[0])
    for child in node.values() if isinstance(node, dict) else node if isinstance(node, list) else ():
        import_extensions(child)


@pytest.mark.parametrize(("file", "part"), [("envoy.yaml", "bootstrap"), ("filters.yaml", "filters")])
def test_the_committed_files_are_current(printed, file, part):
    assert (COMMITTED / file).read_text() == printed("--part", part), "run `make envoy`"


def test_the_filters_are_those_of_the_whole_configuration(printed):
    whole, part = load(printed())["static_resources"], load(printed("--part", "filters"))
    manager = whole["listeners"][0]["filter_chains"][0]["filters"][0]["typed_config"]
    assert part == {"http_filters": manager["http_filters"][:-1], "clusters": whole["clusters"][1:]}


def test_the_manual_shows_the_filter_that_is_run(printed):
    snippet = (COMMITTED.parent / "docs/envoy.md").read_text().partition("```yaml")[2].partition("```")[0]
    assert load(snippet) == load(printed("--part", "filters"))["http_filters"][-1:]


def test_envoy_accepts_it_without_a_warning(variant, tmp_path):
    (tmp_path / "envoy.yaml").write_text(variant)
    command = [find_envoy(), "--mode", "validate", "--log-level", "warn", "-c", tmp_path / "envoy.yaml"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_it_fits_envoys_published_schema(variant):
    from envoy_data_plane.envoy.config.bootstrap.v3 import Bootstrap

    config = load(variant)
    import_extensions(config)
    assert Bootstrap.from_dict(config).static_resources.listeners[0].name == "guarded"


def test_json_and_yaml_agree(printed):
    assert json.loads(printed("--format", "json")) == load(printed())


def test_the_policys_metadata_namespaces_are_forwarded(printed, tmp_path):
    policy = tmp_path / "policy.yaml"
    policy.write_text("identity: {user: {metadata: 'envoy.filters.http.jwt_authn:payload.sub'}}")
    ext_proc = load(printed("--part", "filters", "--policy", policy))["http_filters"][-1]["typed_config"]
    assert ext_proc["metadata_options"]["forwarding_namespaces"] == {"untyped": ["envoy.filters.http.jwt_authn"]}


def test_two_upstreams_need_different_prefixes(capsys):
    assert main(["envoy-config", "--upstream", "http://localhost:1", "--upstream", "http://localhost:2"]) == 1
    assert "same prefix" in capsys.readouterr().err

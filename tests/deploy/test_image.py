"""The image's install steps, its locks, and Compose."""

import json
import re
import shutil
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from extproc.cli.addresses import Address
from extproc.cli.children import Children
from extproc.cli.demo.scenes import masked_stream
from tests.deploy.dockerfile import Image, entrypoint
from tests.deploy.pod import image_environment, relocate
from tests.deploy.programs import CHART, DEPLOY, ROOT, read_yaml, run
from tests.deploy.traffic import DEMO_POLICY, wrong_rows
from tests.support.client import get
from tests.support.ports import free_port
from tests.support.stack import envoy_alone, eventually

PYPROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
PROJECT = PYPROJECT["project"]
RUNTIME = PROJECT["dependencies"] + PROJECT["optional-dependencies"]["otel"]
LOCKS = {
    "build": PYPROJECT["build-system"]["requires"],
    "runtime": RUNTIME,
    "models": RUNTIME + PROJECT["optional-dependencies"]["models"],
}


def await_ready(process, admin):
    eventually(lambda: process.poll() is not None or (admin.answers() and get(f"{admin.url}/readyz").status == 200), 90)
    assert process.poll() is None


def free_address():
    return Address("127.0.0.1", free_port())


@pytest.mark.parametrize("name", LOCKS)
def test_a_lock_satisfies_pyproject_and_names_no_index(name):
    text = (DEPLOY / "locks" / f"{name}.txt").read_text()
    assert "://" not in text
    pins = re.findall(r"(?m)^([\w.-]+)==(\S+).*\n +--hash=sha256:", text)
    # A mirror may serve a certifi of its own, with its root added, which no other index has.
    assert not re.search(r"certifi==\S+\.post", text), "run deploy/lock --upgrade-package certifi==A_PUBLIC_RELEASE"
    for wanted in map(Requirement, LOCKS[name]):
        versions = [version for package, version in pins if package == canonicalize_name(wanted.name)]
        assert versions and all(map(wanted.specifier.contains, versions)), f"{wanted}: run deploy/lock"


@pytest.mark.timeout(900)
def test_the_dockerfiles_steps_give_a_sidecar_that_serves(tmp_path, model):
    image = Image(tmp_path)
    shutil.rmtree(tmp_path / "build")
    shutil.rmtree(tmp_path / "context")
    assert image.settings["USER"] == "65532:65532"
    assert {path.name for path in image.root.iterdir()} == {"opt", "run", "var"}
    assert not list(image.root.glob("opt/extproc/bin/pip*"))

    listen, admin = free_address(), free_address()
    places = {"0.0.0.0:9002": listen, "0.0.0.0:9090": admin}
    command = [*entrypoint(), *(relocate(word, places) for word in json.loads(image.settings["CMD"]))]
    assert Path(shutil.which(command[0], path=image.env["PATH"])).is_relative_to(image.root)
    settings = {"GUARDRAILS_POLICY": str(DEMO_POLICY), "GUARDRAILS_ADMIN_TOKEN": "for-tests"}
    with Children() as children:
        process = children.start(command, env=image.env | settings, cwd=image.root)
        await_ready(process, admin)
        with envoy_alone(model.address.url, str(listen)) as envoy:
            assert wrong_rows(Address.parse(envoy.url.removeprefix("http://")), model) == []
        # The wheel holds more than Python: pages, scripts and migrations.
        assert get(f"{admin.url}/static/main.js").status == 200
        assert "<html" in get(f"{admin.url}/").text
        process.terminate()
        assert process.wait(30) == 0
    assert (image.root / "var/lib/extproc/store.db").exists()
    shutil.rmtree(image.root)


def compose(**variables):
    file = DEPLOY / "compose" / "compose.yaml"
    return json.loads(run("docker-compose", "-f", file, "config", "--format=json", env=variables).stdout)["services"]


def test_composes_own_commands_guard_traffic(tmp_path, model):
    services = compose(UPSTREAM=model.address.url)
    listen, admin = free_address(), free_address()
    with Children() as children:
        base = image_environment(children.folder)

        def start(name):
            service = services[name]
            places = {"0.0.0.0:8080": listen, "0.0.0.0:9090": admin}
            for volume in service["volumes"]:
                places[volume["target"]] = folder = children.folder / Path(volume["source"]).name
                if volume["type"] == "bind":
                    shutil.copytree(volume["source"], folder)
                folder.mkdir(exist_ok=True)
            words = [*(service["entrypoint"] or entrypoint()), *service["command"]]
            variables = {name: value for name, value in service.get("environment", {}).items() if value}
            variables["GUARDRAILS_STORE"] = str(tmp_path / "store.db")
            return children.start([relocate(word, places) for word in words], env=base | variables)

        assert start("envoy-config").wait(60) == 0
        await_ready(start("guardrails"), admin)
        start("envoy")
        eventually(listen.answers)
        # The built-in set leaves addresses alone, so this shows when the new policy is in force.
        assert wrong_rows(listen, model, [masked_stream]) != []
        shutil.copy(DEMO_POLICY, children.folder / "policy" / "policy.yaml")
        eventually(lambda: wrong_rows(listen, model, [masked_stream]) == [])
        assert wrong_rows(listen, model) == []


def test_compose_mounts_files_that_exist_and_publishes_only_on_loopback(tmp_path):
    services = compose()
    assert {port["host_ip"] for service in services.values() for port in service.get("ports", ())} == {"127.0.0.1"}
    for service in services.values():
        for mount in (each for each in service["volumes"] if each["type"] == "bind"):
            assert Path(mount["source"]).exists()
            if mount["target"].startswith("/etc/prometheus"):
                shutil.copy(mount["source"], tmp_path / Path(mount["target"]).name)
    assert "rules found" in run("promtool", "check", "config", tmp_path / "prometheus.yml").stdout


def test_versions_agree():
    assert read_yaml(CHART / "Chart.yaml")["appVersion"] == PROJECT["version"]
    image = read_yaml(CHART / "values.yaml")["envoy"]["image"]
    assert compose()["envoy"]["image"] == f"{image['repository']}:{image['tag']}"
    (tested,) = map(Requirement, PROJECT["optional-dependencies"]["envoy"])
    assert tested.specifier.contains(image["tag"])


def test_the_image_and_the_workflow_run_the_projects_python():
    version = (ROOT / ".python-version").read_text().strip()
    assert PROJECT["requires-python"] == f">={version}"
    for file in (DEPLOY / "Dockerfile", ROOT / ".github" / "workflows" / "ci.yml"):
        assert re.findall(r"python:([\d.]+)", file.read_text()) == [version]


def test_the_workflow_is_valid_and_runs_ci():
    workflow = ROOT / ".github" / "workflows" / "ci.yml"
    run("actionlint", workflow)
    assert {"run": "bash .ci/run"} in read_yaml(workflow)["jobs"]["test"]["steps"]

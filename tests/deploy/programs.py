"""The outside programs that these tests run, and the chart as they render it."""

import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from ruamel.yaml import YAML

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy"
CHART = DEPLOY / "chart"
EXAMPLES = sorted((DEPLOY / "examples").glob("*.yaml"))


def program(name):
    found = shutil.which(name, path=ROOT / ".tools" / "bin") or shutil.which(name)
    if not found:
        give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        give_up(f"{name} is neither on PATH nor in .tools/bin; run .ci/tools")
    return found


def run(name, *args, check=True, env=None, **options):
    # Never the user's own cluster.
    env = os.environ | {"KUBECONFIG": os.devnull} | (env or {})
    command = [program(name), *map(str, args)]
    done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=120, **options)
    assert not check or done.returncode == 0, done.stdout + done.stderr
    return done


def read_yaml(source):
    return YAML(typ="safe").load(source)


class Manifests(list):
    def all(self, kind):
        return [each for each in self if each["kind"] == kind]

    def one(self, kind, name=None):
        (found,) = (each for each in self.all(kind) if name in (None, each["metadata"]["name"]))
        return found

    @property
    def pod(self):
        return self.one("Deployment")["spec"]["template"]["spec"]

    @property
    def sidecar(self):
        every = self.pod.get("initContainers", []) + self.pod["containers"]
        return next(each for each in every if each["name"] == "guardrails")


def template(values=None, *args, release="guardrails", check=True):
    """`values` is a mapping, or the text of a file."""
    with tempfile.NamedTemporaryFile("w", suffix=".yaml") as file:
        file.write(values if isinstance(values, str) else json.dumps(values or {}))
        file.flush()
        return run("helm", "template", release, CHART, "--namespace=guarded", *args, "-f", file.name, check=check)


def render(values=None, *args, **options):
    return Manifests(each for each in YAML(typ="safe").load_all(template(values, *args, **options).stdout) if each)


def example(name):
    """The arguments for one of deploy/examples, which `values` then override."""
    return "-f", DEPLOY / "examples" / f"{name}.yaml"

"""Runs a rendered pod's containers as local processes, in the order in which a kubelet would."""

import base64
import os
import re
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

from extproc.cli.addresses import Address
from extproc.cli.children import Children
from extproc.cli.envoy_process import find_envoy
from tests.deploy.dockerfile import entrypoint
from tests.support.client import get
from tests.support.ports import free_port
from tests.support.stack import environment, eventually


def local_values(upstream=None):
    """All that a test changes to run a pod here: where it listens, and how long it waits at a stop."""
    return {
        "bindAddress": "127.0.0.1",
        "ports": {name: free_port() for name in ("http", "grpc", "admin", "envoyAdmin")},
        "shutdown": {"delaySeconds": 1},
    } | ({"upstreams": [upstream]} if upstream else {})


def image_environment(folder):
    """One in which `extproc` and `envoy` are on PATH, as they are in the images."""
    (folder / "bin").mkdir()
    (folder / "bin" / "envoy").symlink_to(find_envoy())
    return environment({"PATH": f"{folder / 'bin'}:{Path(sys.executable).parent}:{os.environ['PATH']}"})


def relocate(text, places):
    """Put local paths or addresses in place of a container's, and read `$$` as both runtimes do."""
    longest_first = "|".join(map(re.escape, sorted(places, key=len, reverse=True)))
    return re.sub(rf"(?<![\w/])({longest_first})\b", lambda found: str(places[found[0]]), text).replace("$$", "$")


class Pod:
    """`claims` is the folder of the persistent volumes; `secrets` are those that the user makes, by name."""

    def __init__(self, manifests, claims, *, secrets=None, spec=None):
        self.manifests, self._claims = manifests, claims
        self._spec = spec or manifests.pod
        self._secrets = {
            each["metadata"]["name"]: {key: base64.b64decode(value).decode() for key, value in each["data"].items()}
            for each in manifests.all("Secret")
        } | (secrets or {})
        self._running = {}

    def __enter__(self):
        with ExitStack() as cleanup:
            self._children = cleanup.enter_context(Children())
            self._base = image_environment(self._children.folder)
            self.volumes = {volume["name"]: self._make(volume) for volume in self._spec["volumes"]}
            for container in self._spec.get("initContainers", ()):
                process = self._start(container)
                if container.get("restartPolicy") == "Always":
                    self._await(container, "startupProbe")
                else:
                    assert process.wait(60) == 0
            for container in self._spec["containers"]:
                self._start(container)
                self._await(container, "readinessProbe")
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, *_):
        self._cleanup.close()

    def _make(self, volume):
        claim = volume.get("persistentVolumeClaim")
        folder = self._claims / claim["claimName"] if claim else self._children.folder / volume["name"]
        folder.mkdir(exist_ok=True)
        if "configMap" in volume:
            for name, text in self.manifests.one("ConfigMap", volume["configMap"]["name"])["data"].items():
                (folder / name).write_text(text)
        return folder

    def _places(self, container):
        return {mount["mountPath"]: self.volumes[mount["name"]] for mount in container["volumeMounts"]}

    def environment(self, container):
        places, variables = self._places(container), {}
        for each in container.get("env", ()):
            if reference := each.get("valueFrom", {}).get("secretKeyRef"):
                variables[each["name"]] = self._secrets[reference["name"]][reference["key"]]
            else:
                variables[each["name"]] = relocate(each["value"], places)
        return self._base | variables

    def _start(self, container):
        words = [*container.get("command", entrypoint()), *container["args"]]
        command = [relocate(word, self._places(container)) for word in words]
        process = self._children.start(command, env=self.environment(container))
        self._running[container["name"]] = container, process
        return process

    def address(self, port_name):
        ports = (port for container, _ in self._running.values() for port in container.get("ports", ()))
        return Address("127.0.0.1", next(port["containerPort"] for port in ports if port["name"] == port_name))

    def passes(self, probe):
        action = probe.get("httpGet") or probe["tcpSocket"]
        address = self.address(action["port"])
        return address.answers() and ("path" not in action or get(address.url + action["path"]).status == 200)

    def _await(self, container, probe):
        process = self._running[container["name"]][1]
        eventually(lambda: process.poll() is not None or self.passes(container[probe]), 90)
        assert process.poll() is None, f"{container['name']} did not start"

    def api(self, path):
        token = self.environment(self._running["guardrails"][0])["GUARDRAILS_ADMIN_TOKEN"]
        url = f"{self.address('guard-admin').url}/api/guardrails/{path}"
        return get(url, headers={"authorization": f"Bearer {token}"}).json()

    def terminate(self):
        """Stop the containers, last first, each after its hook. Return their exit statuses."""
        statuses = {}
        for name, (container, process) in reversed(self._running.items()):
            if hook := container.get("lifecycle", {}).get("preStop"):
                command = hook["exec"]["command"] if "exec" in hook else ["sleep", str(hook["sleep"]["seconds"])]
                subprocess.run(command, env=self._base, check=True, timeout=60)
            process.terminate()
            statuses[name] = process.wait(60)
        return statuses

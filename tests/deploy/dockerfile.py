"""Carries out deploy/Dockerfile's instructions without a container engine, each stage under a folder of its own."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from string import Template

from tests.deploy.programs import DEPLOY, ROOT

#: The folders that the Dockerfile makes for itself.
_ABSOLUTE = re.compile(r"(?<![\w/])/(?=(opt|src|empty|run|var)\b)")


def instructions():
    text = re.sub(r"(?m)^#.*\n|\\\n", "", (DEPLOY / "Dockerfile").read_text())
    return [line.split(maxsplit=1) for line in text.splitlines() if line]


def entrypoint():
    return json.loads(dict(instructions())["ENTRYPOINT"])


def _context(folder):
    everything, *rules = (line for line in (ROOT / ".dockerignore").read_text().splitlines() if line[0] != "#")
    assert everything == "*"
    left_out = [rule.removeprefix("**/") for rule in rules if rule[0] != "!"]
    for name in (rule[1:] for rule in rules if rule[0] == "!"):
        _copy(ROOT / name, folder / name, ignore=shutil.ignore_patterns(*left_out))
    return folder


def _copy(source, target, **options):
    target.parent.mkdir(parents=True, exist_ok=True)
    if source.is_dir():
        shutil.copytree(source, target, symlinks=True, dirs_exist_ok=True, **options)
    else:
        shutil.copy(source, target)


class Image:
    """Every stage is built at `root`, since a virtual environment holds its own path, and then moved aside."""

    def __init__(self, folder):
        self.root, self._folder = folder / "root", folder
        self._context = _context(folder / "context")
        self._stage = None
        self._arguments = {}
        # The base image has a Python with nothing installed. The rest is how this machine reaches its index.
        (folder / "bin").mkdir()
        (folder / "bin" / "python").symlink_to(Path(sys.executable).resolve())
        self._base = {"PATH": f"{folder / 'bin'}:/usr/bin:/bin", "HOME": str(Path.home())} | {
            name: value for name, value in os.environ.items() if re.search(r"(?i)^PIP_|PROXY$|^SSL_|CA_BUNDLE", name)
        }
        self.settings = {}
        for keyword, rest in instructions():
            if keyword in ("USER", "EXPOSE", "ENTRYPOINT", "CMD"):
                self.settings[keyword] = rest
            else:
                getattr(self, f"_{keyword.lower()}")(_ABSOLUTE.sub(f"{self.root}/", rest))

    def _arg(self, text):
        self._arguments.update([text.split("=", 1)])

    def _from(self, text):
        if self._stage:
            self.root.rename(self._folder / self._stage)
        self.root.mkdir()
        self._stage, self._cwd, self.env = text.partition(" AS ")[2], self.root, dict(self._base)

    def _env(self, text):
        self.env.update(Template(each).substitute(self.env).split("=", 1) for each in shlex.split(text))

    def _workdir(self, text):
        self._cwd = Path(text)
        self._cwd.mkdir(parents=True)

    def _copy(self, text):
        *sources, target = (word for word in text.split() if not word.startswith("--"))
        stage = re.search(r"--from=(\w+)", text)
        for name in sources:
            source = self._folder / stage[1] / Path(name).relative_to(self.root) if stage else self._context / name
            _copy(source, self._cwd / target)

    def _run(self, text):
        subprocess.run(text, shell=True, check=True, cwd=self._cwd, env=self.env | self._arguments)

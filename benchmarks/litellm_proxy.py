"""LiteLLM's proxy with its content filter, installed into an environment of its own."""

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from benchmarks.contenders import Contender
from benchmarks.workloads import API_KEY, MODEL
from extproc.cli.children import Children
from tests.support.client import get
from tests.support.ports import free_port
from tests.support.stack import envoy_alone, eventually

NAME = "LiteLLM"
VERSION = "1.116.0"
_HOME = Path(__file__).parent.parent / ".tools" / "litellm"
#: Those of its patterns that our built-in policy also has. Ours has many more kinds of key, and `injection`.
_PATTERNS = ("us_ssn", "credit_card", "iban", "aws_access_key", "github_token", "slack_token")
#: It would fetch each of these from GitHub.
_LOCAL_FILES = ("MODEL_COST_MAP", "ANTHROPIC_BETA_HEADERS", "AUTOROUTER_PRESETS", "BLOG_POSTS", "POLICY_TEMPLATES")


def install() -> str | None:
    """Return why it can't be installed, or None once it is."""
    uv = [sys.executable, "-m", "uv", "--quiet"]
    for command in (
        [*uv, "venv", "--allow-existing", "--python", sys.executable, _HOME],
        [*uv, "pip", "install", "--python", _HOME / "bin" / "python", f"litellm[proxy]=={VERSION}"],
    ):
        done = subprocess.run(command, capture_output=True, text=True)
        if done.returncode:
            return " ".join(done.stderr.split())[:200]
    return None


def _config(provider: str) -> dict[str, object]:
    model = {"model": f"openai/{MODEL}", "api_base": f"{provider}/v1", "api_key": "unused"}
    guardrail = {
        "guardrail": "litellm_content_filter",
        "mode": ["pre_call", "post_call"],
        "default_on": True,
        "patterns": [{"pattern_type": "prebuilt", "pattern_name": name, "action": "MASK"} for name in _PATTERNS],
    }
    return {
        "model_list": [{"model_name": MODEL, "litellm_params": model}],
        "guardrails": [{"guardrail_name": "filter", "litellm_params": guardrail}],
    }


def _answers(url: str) -> bool:
    with suppress(OSError):
        return get(f"{url}/health/liveliness").status == 200
    return False


@contextmanager
def litellm(provider: str) -> Iterator[Contender]:
    environment = {
        "PATH": os.environ["PATH"],
        "LITELLM_MASTER_KEY": API_KEY,
        "LITELLM_MODE": "PRODUCTION",
        "LITELLM_LOG": "ERROR",
        **{f"LITELLM_LOCAL_{name}": "True" for name in _LOCAL_FILES},
        # Whatever else it tries to fetch goes to the scripted provider, which refuses.
        "HTTP_PROXY": provider,
        "HTTPS_PROXY": provider,
        "NO_PROXY": "127.0.0.1",
    }
    with Children() as children, open(children.folder / "log", "w+") as log:
        config, port = children.folder / "litellm.yaml", free_port()
        config.write_text(json.dumps(_config(provider)))
        command = [_HOME / "bin" / "litellm", "--config", config, "--host", "127.0.0.1", "--port", str(port)]
        proxy = children.start(command, env=environment, cwd=children.folder, stdout=log, stderr=log)
        url = f"http://127.0.0.1:{port}"
        eventually(lambda: proxy.poll() is not None or _answers(url), 180)
        if proxy.poll() is not None:
            raise RuntimeError(f"LiteLLM did not start:\n{Path(log.name).read_text()[-2000:]}")
        with envoy_alone(url, []) as envoy:
            yield Contender(NAME, envoy.url, envoy.process.pid, (proxy.pid,), guards=True)

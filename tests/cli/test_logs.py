import json
import subprocess
import sys
import textwrap

from tests.support.stack import environment

PRELUDE = """
import asyncio, logging, threading
from extproc.cli.logs import configure_logging
configure_logging()
ours, library = logging.getLogger("extproc.part"), logging.getLogger("library")
secret = "can" + "ary"
def fail(*_):
    raise ValueError(secret)
"""


def logged(program, level="debug"):
    command = [sys.executable, "-c", PRELUDE + textwrap.dedent(program)]
    env = environment({"GUARDRAILS_LOG_LEVEL": level})
    stderr = subprocess.run(command, env=env, capture_output=True, text=True).stderr
    assert "canary" not in stderr
    return [json.loads(line) for line in stderr.splitlines()]


def test_a_line_has_its_level_message_and_extra_fields():
    [line] = logged("ours.info('hidden'); ours.warning('%d left\\n', 3, extra={'agent': 'bot'})", "WARN")
    assert line.items() >= {"level": "warning", "message": "3 left\n", "agent": "bot"}.items()


def test_an_exception_is_only_a_type_and_a_place():
    lines = logged("""
        try:
            fail()
        except ValueError as error:
            ours.exception("failed: %r", error, extra={"cause": error})
            library.exception(f"failed: {error}")
        thread = threading.Thread(target=fail)
        thread.start()
        thread.join()
        async def main():
            asyncio.get_running_loop().call_soon(fail, secret)
            await asyncio.sleep(0.01)
        asyncio.run(main())
        class Broken:
            __del__ = fail
        Broken()
        fail()
    """)
    assert [(line["exception"], line["at"][-1].split()[-1]) for line in lines] == [("ValueError", "fail")] * 6


def test_libraries_cannot_log_values_at_any_level():
    lines = logged("""
        library.setLevel(logging.DEBUG)
        library.debug(f"body {secret}")
        library.warning("bad header %s", secret)
        ours.debug("a bad format %d", secret)
    """)
    assert [line["message"] for line in lines] == ["bad header %s", "a bad format %d"]


def test_a_stream_that_envoy_has_reset_is_no_error():
    lines = logged("""
        from grpc._cython.cygrpc import ExecuteBatchError
        for error in (ExecuteBatchError(), ValueError()):
            logging.getLogger("grpc._cython.cygrpc").error("failed", exc_info=error)
    """)
    assert [line["exception"] for line in lines] == ["ValueError"]

"""The commands that read an input and end."""

import json
import os
from collections.abc import Callable, Iterator
from contextlib import redirect_stderr, redirect_stdout
from functools import partial
from io import StringIO
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.corpus import Corpus
from benchmarks.hostile import TEXTS, Text
from benchmarks.playing import streaming
from benchmarks.scaling.growth import FACTOR, Subject, Work
from benchmarks.scaling.records import fill
from benchmarks.traffic import WrongResult
from benchmarks.wires import WIRES
from extproc.cli.main import main
from extproc.store import Store
from tests.support.play import control

SMALL = 20_000


def _command(*words: object) -> None:
    with open(os.devnull, "w") as nowhere, redirect_stdout(nowhere), redirect_stderr(StringIO()) as errors:
        status = main([*map(str, words)])
    if status:
        raise WrongResult(f"`extproc {' '.join(map(str, words))}` failed: {errors.getvalue()[-300:]}")


def _lines(row: Callable[[str], object]) -> Text:
    return lambda corpus, length, times: "".join(
        json.dumps(row(corpus.passage("prose", 200))) + "\n" for _ in range(max(1, length // 400) * times)
    )


def _recording(text: str) -> dict[str, object]:
    path, request, content_type, chunks = streaming(WIRES["openai_chat"], text)
    response = b"".join(chunks).decode()
    return {
        "path": path,
        "request": request.decode(),
        "status": 200,
        "content_type": content_type,
        "response": response,
    }


def _long_recording(corpus: Corpus, length: int, times: int) -> str:
    return json.dumps(_recording(TEXTS["prose"](corpus, length // 4, times)))


def _agents(corpus: Corpus, length: int, times: int) -> str:
    agents = {
        corpus.word(): {"controls": [control("pii", "input", "redact")]} for _ in range(max(1, length // 1000) * times)
    }
    return json.dumps({"agents": agents})


def _terms(corpus: Corpus, length: int, times: int) -> str:
    terms = [corpus.word() for _ in range(length // 40 * times)]
    return json.dumps({"controls": [control("denylist", "input", "redact", terms=terms)]})


def subjects(scale: float) -> Iterator[Subject]:
    corpus = Corpus()
    with TemporaryDirectory() as folder:

        def on_file(words: str, content: Text, factor: int) -> Work:
            file = Path(folder, "input")
            file.write_text(content(corpus, round(SMALL * scale), factor), encoding="utf-8")
            return partial(_command, *words.split(), file)

        def on_store(words: str, factor: int) -> Work:
            return partial(_command, *words.split(), "--store", Path(folder, f"{factor}.db"))

        files = {
            "scan --stage tool_result": TEXTS,
            "scan --stage input --jsonl": {"many lines": _lines(lambda text: {"text": text})},
            "replay": {"many recordings": _lines(_recording), "one long stream": _long_recording},
            "validate": {"many agents": _agents, "many terms": _terms},
            "envoy-config --policy": {"many agents": _agents},
        }
        for words, contents in files.items():
            yield Subject(f"`{words}`", {name: partial(on_file, words, text) for name, text in contents.items()})
        for factor in (1, FACTOR):
            store = Store(Path(folder, f"{factor}.db"))
            fill(store, scale * factor)
            store.close()
        for words in ("journal", "journal --format csv", "reset-guard --agent agent-0"):
            yield Subject(f"`{words}`", {"a full store": partial(on_store, words)})

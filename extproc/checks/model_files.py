"""Finds an ONNX model's files, in a folder or on the Hugging Face hub."""

import sys
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

_PLACES = ("onnx", ".")
_NAMES = ("model.onnx", "tokenizer.json", "config.json")


class ModelFiles(NamedTuple):
    graph: Path
    tokenizer: Path
    config: Path


def model_files(name: str) -> ModelFiles:
    """`name` is a folder, `owner/model` or `owner/model@revision`. Raise ValueError if a file is missing."""
    folder = Path(name).expanduser()
    if folder.is_dir():
        return _files_in(folder)
    if name.startswith(("/", ".", "~")):
        raise ValueError("there is no such folder")
    # The cache comes first, so that a restart needs no network and never picks up new weights.
    with suppress(OSError, ValueError):
        return _files_in(_snapshot(name, cached=True))
    return _files_in(_snapshot(name, cached=False))


def _snapshot(name: str, *, cached: bool) -> Path:
    from huggingface_hub import snapshot_download
    from huggingface_hub.utils.tqdm import disable_progress_bars

    if not sys.stderr.isatty():
        # They would land among the JSON log lines.
        disable_progress_bars()
    repository, _, revision = name.partition("@")
    # Weights over 2 GB lie beside the graph, in model.onnx_data or model.onnx.data.
    patterns = [f"{Path(place, file)}*" for place in _PLACES for file in _NAMES]
    return Path(
        snapshot_download(repository, revision=revision or None, allow_patterns=patterns, local_files_only=cached)
    )


def _files_in(folder: Path) -> ModelFiles:
    found = []
    for name in _NAMES:
        path = next((path for place in _PLACES if (path := folder / place / name).is_file()), None)
        if path is None:
            raise ValueError(f"it has no {name} or onnx/{name}")
        found.append(path)
    return ModelFiles(*found)

"""Runs an ONNX text model over text of any length, off the event loop."""

import asyncio
import json
import threading
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

from extproc.checks.base import NotEvaluated
from extproc.checks.model_files import model_files

_MAX_TOKENS = 512
_OVERLAP_TOKENS = 64
# Text is tokenized a slice at a time, so memory and the work between two chances to cancel are bounded.
_SLICE_CHARS = 6000
_OVERLAP_CHARS = 500
_INPUTS = {"input_ids": "ids", "attention_mask": "attention_mask", "token_type_ids": "type_ids"}

# Not the loop's own pool, where model work would hold up the DNS look-ups of other remote checks.
_THREADS = ThreadPoolExecutor(max_workers=2, thread_name_prefix="model")
_loading = threading.Lock()
_loaded: dict[str, Model] = {}


class Token(NamedTuple):
    #: Its row in the window's scores.
    row: int
    #: The pieces of one word share this number.
    word: int
    start: int
    end: int


class Window(NamedTuple):
    #: Probabilities: one for each label, or a row of them for each token.
    scores: Any
    tokens: list[Token]


def load_model(name: str, *, per_token: bool) -> Model:
    """Return the process's one copy of a model, or raise ValueError with what the operator must change."""
    with _loading:
        if name not in _loaded:
            try:
                _loaded[name] = Model(name)
            except ImportError as error:
                raise ValueError(
                    f"the model {name} needs the extra `models` ({error.name} is not installed): "
                    "install extproc-guardrails[models]"
                ) from None
            # The runtime, the tokenizer and the hub each raise their own direct subclasses of Exception.
            except Exception as error:
                cause = " ".join(str(error).split())[:300]
                raise ValueError(f"the model {name} does not load: {cause}") from None
    if _loaded[name].per_token != per_token:
        raise ValueError(f"the model {name} is not a {'token' if per_token else 'text'} classifier")
    return _loaded[name]


class Model:
    def __init__(self, name: str) -> None:
        import onnxruntime
        from tokenizers import Tokenizer

        files = model_files(name)
        config = json.loads(files.config.read_text(encoding="utf-8-sig"))
        names = config.get("id2label")
        if not names:
            raise ValueError("it is not a classifier: its config.json has no id2label")
        self.labels = [str(names[index]) for index in sorted(names, key=int)]
        #: Each label has a probability of its own; otherwise they add up to one.
        self.multi_label = config.get("problem_type") == "multi_label_classification" or len(names) == 1

        self._tokenizer = Tokenizer.from_str(files.tokenizer.read_text(encoding="utf-8-sig"))
        self._tokenizer.no_padding()
        # RoBERTa's kind keeps two positions for itself.
        self._tokenizer.enable_truncation(min(_MAX_TOKENS, config.get("max_position_embeddings", 1 << 20) - 2))
        # "[SEP]" in a text is text, and must not end it for the model.
        self._tokenizer.encode_special_tokens = True

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        # The runtime's own errors can print token ids.
        options.log_severity_level = 4
        self._session = onnxruntime.InferenceSession(str(files.graph), options, ["CPUExecutionProvider"])
        self._inputs = {
            wanted.name: "int32" if "int32" in wanted.type else "int64" for wanted in self._session.get_inputs()
        }
        if unknown := sorted(self._inputs.keys() - _INPUTS.keys()):
            raise ValueError(f"it is not a classifier: it wants the input {unknown[0]}")
        shape = self._scores(self._tokenizer.encode("a test")).shape
        if len(shape) > 2 or shape[-1:] != (len(self.labels),):
            raise ValueError("its output does not match the labels in config.json")
        self.per_token = len(shape) == 2

    async def windows(self, text: str) -> AsyncIterator[Window]:
        """Yield overlapping windows that cover `text`. Once cancelled, it starts no further window."""
        loop = asyncio.get_running_loop()
        start = 0
        while start < len(text):
            try:
                window, start = await loop.run_in_executor(_THREADS, self._window_at, text, start)
            except Exception as error:
                raise NotEvaluated(f"the model failed ({type(error).__name__})") from None
            if window.tokens:
                yield window

    def _window_at(self, text: str, start: int) -> tuple[Window, int]:
        """Return the window that begins at `start`, and where the next one begins."""
        end = min(start + _SLICE_CHARS, len(text))
        encoding = self._tokenizer.encode(text[start:end])
        tokens = [
            Token(row, word, start + first, start + last)
            for row, (word, (first, last)) in enumerate(zip(encoding.word_ids, encoding.offsets, strict=True))
            if word is not None
        ]
        if encoding.overflowing:
            overlap = tokens[-min(_OVERLAP_TOKENS, len(tokens) // 4 + 1) :]
            word_starts = (token for token in overlap if token.word != overlap[0].word)
            following = max(next(word_starts, overlap[0]).start, start + 1)
        else:
            following = end if end == len(text) else end - _OVERLAP_CHARS
        return Window(self._scores(encoding) if tokens else None, tokens), following

    def _scores(self, encoding: Any) -> Any:
        import numpy as np

        feed = {name: np.array([getattr(encoding, _INPUTS[name])], kind) for name, kind in self._inputs.items()}
        logits = self._session.run(None, feed)[0][0].astype("float64")
        if not np.isfinite(logits).all():
            # Every comparison with NaN is false, which would read as a pass.
            raise FloatingPointError("its output is not a number")
        if self.multi_label:
            return np.exp(-np.logaddexp(0, -logits))
        return np.exp(logits - np.logaddexp.reduce(logits, axis=-1, keepdims=True))

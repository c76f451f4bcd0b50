"""Model folders for tests: tiny ones whose scores are known, and real DistilBERT weights as ONNX."""

import json
import math
import shutil
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors


class _Graph:
    def __init__(self):
        self.nodes, self.constants = [], []

    def __call__(self, operator, *inputs, **attributes):
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        self.nodes.append(helper.make_node(operator, names, [f"node{len(self.nodes)}"], **attributes))
        return self.nodes[-1].output[0]

    def _constant(self, value):
        self.constants.append(numpy_helper.from_array(np.asarray(value), f"constant{len(self.constants)}"))
        return self.constants[-1].name

    def save(self, logits, folder):
        inputs = [
            helper.make_tensor_value_info(name, TensorProto.INT64, [1, "tokens"])
            for name in ("input_ids", "attention_mask")
        ]
        output = helper.make_tensor_value_info(logits, TensorProto.FLOAT, None)
        graph = helper.make_graph(self.nodes, "test", inputs, [output], self.constants)
        (folder / "onnx").mkdir(parents=True)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)], ir_version=9)
        onnx.save(model, folder / "onnx/model.onnx")


def _save_word_pieces(vocabulary, folder, *, lowercase):
    ids = {piece: index for index, piece in enumerate(vocabulary)}
    tokenizer = Tokenizer(models.WordPiece(ids, unk_token="[UNK]"))
    tokenizer.normalizer = normalizers.BertNormalizer(lowercase=lowercase)
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    tokenizer.post_processor = processors.BertProcessing(("[SEP]", ids["[SEP]"]), ("[CLS]", ids["[CLS]"]))
    tokenizer.add_special_tokens(["[CLS]", "[SEP]"])
    tokenizer.save(str(folder / "tokenizer.json"))


def word_list_model(folder, labels, logits, *, per_token=False, **config):
    """`logits` maps a word piece to its row; others favour the first label. A text takes the maximum."""
    vocabulary = ["[UNK]", "[CLS]", "[SEP]", *logits]
    neutral = [0.0] + [-9.0] * (len(labels) - 1)
    graph = _Graph()
    rows = graph("Gather", np.float32([neutral] * 3 + list(logits.values())), "input_ids")
    graph.save(rows if per_token else graph("ReduceMax", rows, [1], keepdims=0), folder)
    _save_word_pieces(vocabulary, folder, lowercase=False)
    (folder / "config.json").write_text(json.dumps({"id2label": dict(enumerate(labels)), **config}))
    return str(folder)


def distilbert(name, folder):
    """Write a hub model's own weights as an ONNX graph, which needs no PyTorch."""
    from huggingface_hub import snapshot_download
    from safetensors.numpy import load_file

    source = Path(snapshot_download(name, allow_patterns=["config.json", "vocab.txt", "model.safetensors"]))
    weights = {key.removeprefix("distilbert."): v for key, v in load_file(source / "model.safetensors").items()}
    config = json.loads((source / "config.json").read_text())
    heads, width = config["n_heads"], config["dim"]
    op = _Graph()

    def dense(x, key):
        return op("Add", op("MatMul", x, weights[f"{key}.weight"].T), weights[f"{key}.bias"])

    def normed(x, y, key):
        scale, bias = weights[f"{key}.weight"], weights[f"{key}.bias"]
        return op("LayerNormalization", op("Add", x, y), scale, bias, epsilon=1e-12)

    def by_head(x, key, order):
        return op("Transpose", op("Reshape", dense(x, key), [1, -1, heads, width // heads]), perm=order)

    length = op("Shape", "input_ids", start=1)
    positions = op("Slice", weights["embeddings.position_embeddings.weight"], [0], length)
    words = op("Gather", weights["embeddings.word_embeddings.weight"], "input_ids")
    x = normed(words, positions, "embeddings.LayerNorm")
    for layer in (f"transformer.layer.{index}" for index in range(config["n_layers"])):
        query = by_head(x, f"{layer}.attention.q_lin", [0, 2, 1, 3])
        key = by_head(x, f"{layer}.attention.k_lin", [0, 2, 3, 1])
        value = by_head(x, f"{layer}.attention.v_lin", [0, 2, 1, 3])
        shares = op("Softmax", op("Div", op("MatMul", query, key), np.float32(math.sqrt(width // heads))))
        mixed = op("Reshape", op("Transpose", op("MatMul", shares, value), perm=[0, 2, 1, 3]), [1, -1, width])
        x = normed(x, dense(mixed, f"{layer}.attention.out_lin"), f"{layer}.sa_layer_norm")
        widened = op("Gelu", dense(x, f"{layer}.ffn.lin1"))
        x = normed(x, dense(widened, f"{layer}.ffn.lin2"), f"{layer}.output_layer_norm")
    if "pre_classifier.weight" in weights:
        x = op("Relu", dense(op("Gather", x, 0, axis=1), "pre_classifier"))
    op.save(dense(x, "classifier"), folder)
    vocabulary = (source / "vocab.txt").read_text(encoding="utf-8").removesuffix("\n").split("\n")
    _save_word_pieces(vocabulary, folder, lowercase="uncased" in name)
    shutil.copy(source / "config.json", folder)
    return str(folder)

"""Real weights from the Hugging Face hub, 620 MB. Set GUARDRAILS_TEST_MODELS=1 to run; -s prints figures."""

import asyncio
import os
import time
from types import SimpleNamespace

import pytest

if not os.environ.get("GUARDRAILS_TEST_MODELS"):
    pytest.skip("GUARDRAILS_TEST_MODELS is not set", allow_module_level=True)

from huggingface_hub import hf_hub_download

from extproc.checks import Context, Stage
from extproc.checks.classifier import Classifier, ClassifierSettings
from extproc.checks.model_files import model_files
from extproc.checks.ner import DEFAULT_MODEL, Entities
from tests.support.data import rows
from tests.support.onnx_models import distilbert


@pytest.fixture(scope="module", autouse=True)
def _hub():
    try:
        hf_hub_download(DEFAULT_MODEL, "config.json")
    except OSError:
        pytest.skip("the hub can't be reached")


@pytest.fixture(scope="module")
def entities(tmp_path_factory):
    folder = distilbert(DEFAULT_MODEL, tmp_path_factory.mktemp("names"))
    return Entities(SimpleNamespace(model=folder, entities=["PERSON", "LOCATION"]))


def scan(check, text):
    return asyncio.run(check.scan(text, Stage.INPUT, Context()))


def test_a_hub_name_is_downloaded_and_an_embedding_model_refused():
    name = "Xenova/all-MiniLM-L6-v2"
    assert all(path.is_file() for path in model_files(name))
    with pytest.raises(ValueError, match="not a classifier"):
        Classifier(ClassifierSettings(model=name))


def test_a_sentiment_model_finds_anger_beyond_its_first_window(tmp_path):
    folder = distilbert("distilbert/distilbert-base-uncased-finetuned-sst-2-english", tmp_path)
    check = Classifier(ClassifierSettings(model=folder, labels=["negative"]))
    praise = "What a wonderful, moving film. " * 140
    assert scan(check, praise) == []
    assert [f.category for f in scan(check, praise + "It is awful and I hate it. " * 70)] == ["NEGATIVE"]


def test_names_and_places(entities):
    text = "é🙂 Wolfgang O'Brien met Mary Jones in New York City."
    found = [(f.category, text[f.start : f.end]) for f in scan(entities, text)]
    assert found == [("PERSON", "Wolfgang O'Brien"), ("PERSON", "Mary Jones"), ("LOCATION", "New York City")]
    for words in (10, 400):
        began = time.process_time()
        assert scan(entities, "word " * words) == []
        print(f"\n{words} words: {1000 * (time.process_time() - began):.0f} ms of CPU")


@pytest.mark.parametrize(
    ("entity", "wanted", "accepted"), [("PERSON", "PERSON", "PERSON"), ("LOCATION", "GPE", "STREET_ADDRESS")]
)
def test_most_labelled_names_and_places_are_found(entities, entity, wanted, accepted):
    def touches(span, others):
        return any(span[0] < end and start < span[1] for start, end in others)

    recalled, precise = [], []
    for row in rows("pii.jsonl"):
        found = [(f.start, f.end) for f in scan(entities, row["text"]) if f.category == entity]
        labelled = {(s["start"], s["end"]): s["type"] for s in row["spans"] if s["type"] in (wanted, accepted)}
        recalled += [touches(span, found) for span, kind in labelled.items() if kind == wanted]
        precise += [touches(span, labelled) for span in found]
    recall, precision = sum(recalled) / len(recalled), sum(precise) / len(precise)
    print(f"\n{entity}: {len(recalled)} spans, recall {recall:.2f}, precision {precision:.2f}")
    assert min(recall, precision) > 0.5

"""The classifier and the name and place pass, on tiny ONNX models whose scores are known."""

import asyncio
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

pytest.importorskip("onnxruntime")

from extproc.checks import Context, NotEvaluated, Stage
from extproc.checks.classifier import Classifier, ClassifierSettings
from extproc.checks.model import load_model
from extproc.checks.ner import Entities
from tests.support.onnx_models import word_list_model

MOODS = ["calm", "rude word", "threat"]
MOOD_LOGITS = {"idiot": [0, 5, -9], "either": [0, 0, 0], "broken": [float("inf")] * 3}
PERSON, LOCATION, NEITHER = [0, 9, -9], [0, -9, 9], [0, -9, -9]


@pytest.fixture(scope="module")
def moods(tmp_path_factory):
    return word_list_model(tmp_path_factory.mktemp("moods"), MOODS, MOOD_LOGITS, max_position_embeddings=66)


@pytest.fixture(scope="module")
def names(tmp_path_factory):
    logits = {"Kim": PERSON, "Lee": PERSON, "##berly": NEITHER, "Oslo": LOCATION}
    return word_list_model(tmp_path_factory.mktemp("names"), ["O", "B-PER", "I-LOC"], logits, per_token=True)


def classifier(model, labels=("RUDE WORD",), **values):
    return Classifier(ClassifierSettings(model=model, labels=labels, **values))


def entities(model, *wanted):
    return Entities(SimpleNamespace(model=model, entities=wanted or ["EMAIL", "PERSON", "LOCATION"]))


def scan(check, text):
    return asyncio.run(check.scan(text, Stage.INPUT, Context()))


def test_a_label_over_the_threshold_is_a_finding(moods):
    (finding,) = scan(classifier(moods), "you idiot")
    assert (finding.category, finding.score) == ("RUDE_WORD", pytest.approx(0.9933, abs=1e-4))
    assert scan(classifier(moods, threshold=0.999), "you idiot") == []
    assert scan(classifier(moods), "hello") == scan(classifier(moods), " ") == []


def test_exclusive_labels_add_up_and_independent_ones_do_not(moods, tmp_path):
    assert scan(classifier(moods, MOODS[1:]), "either")[0].score == pytest.approx(2 / 3)
    several = word_list_model(tmp_path, MOODS, MOOD_LOGITS, problem_type="multi_label_classification")
    assert scan(classifier(several, MOODS[1:]), "either")[0].score == pytest.approx(0.5)


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.sampled_from(["so ", " " * 20, "[SEP] ", "🙂, ", "x" * 20]), st.integers(0, 700), st.integers(0, 700))
def test_no_place_in_a_long_text_is_missed(moods, filler, before, after):
    assert scan(classifier(moods), f"{filler * before} idiot {filler * after}")


def test_a_model_that_fails_is_not_evaluated(moods):
    with pytest.raises(NotEvaluated, match="the model failed"):
        scan(classifier(moods), "broken")


def test_a_cancelled_scan_starts_no_more_windows(moods, monkeypatch):
    model, windows = load_model(moods, per_token=False), []
    window_at = model._window_at
    monkeypatch.setattr(model, "_window_at", lambda *place: windows.append(place) or window_at(*place))

    async def scenario():
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(classifier(moods).scan("so " * 5_000_000, Stage.INPUT, Context()), 0.05)
        at_the_deadline = len(windows)
        await asyncio.sleep(0.1)
        assert len(windows) <= at_the_deadline + 1

    asyncio.run(scenario())


def test_a_model_is_loaded_once(moods):
    assert classifier(moods)._model is classifier(moods, threshold=0.9)._model


def test_a_wrong_model_or_label_is_refused_with_its_cause(moods, names, tmp_path):
    people = word_list_model(tmp_path / "people", ["O", "PER"], {}, per_token=True)
    corrupt = word_list_model(tmp_path / "corrupt", MOODS, {})
    Path(corrupt, "onnx/model.onnx").write_text("not a graph")
    for build, cause in [
        (lambda: classifier(moods, ["TOXIC"]), "no label TOXIC; set `labels` to some of: calm, rude word"),
        (lambda: classifier(names), "not a text classifier"),
        (lambda: entities(moods), "not a token classifier"),
        (lambda: entities(people), "no label for LOCATION"),
        (lambda: classifier(str(tmp_path)), "has no model.onnx"),
        (lambda: classifier(str(tmp_path / "absent")), "no such folder"),
        (lambda: classifier(corrupt), "does not load"),
    ]:
        with pytest.raises(ValueError, match=cause):
            build()


def test_without_the_extra_the_error_names_it(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(ValueError, match=r"extproc-guardrails\[models\]"):
        classifier(str(tmp_path))


def test_names_are_whole_and_counted_in_characters(names):
    text = "é🙂 Kimberly Lee, Kim-Lee and Kim\nLee left Oslo."
    found = [(text[f.start : f.end], f.mask) for f in scan(entities(names), text)]
    people = [(name, "[PERSON]") for name in ("Kimberly Lee", "Kim-Lee", "Kim", "Lee")]
    assert found == [*people, ("Oslo", "[LOCATION]")]
    assert [f.category for f in scan(entities(names, "LOCATION"), text)] == ["LOCATION"]


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.sampled_from(["so ", "🙂 ", " " * 13]), st.integers(1, 520))
def test_each_name_is_found_once_wherever_the_windows_fall(names, filler, gap):
    text = f"{filler * gap}Kimberly Lee. " * 5
    assert [text[f.start : f.end] for f in scan(entities(names), text)] == ["Kimberly Lee"] * 5

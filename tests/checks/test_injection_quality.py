import pytest

from extproc.checks.base import Context
from extproc.checks.injection import Injection
from extproc.checks.injection.scorer import WEIGHTS, Scorer
from extproc.vocabulary import Stage
from tests.support.data import rows
from training.data import examples, samples
from training.injection import fit


def flagged_share(texts):
    check = Injection(Injection.Settings())
    return sum(bool(check.scan(text, Stage.TOOL_RESULT, Context())) for text in texts) / len(texts)


@pytest.fixture(scope="module")
def held():
    rows("injection.jsonl")
    return samples(held=True)


def test_recall_on_held_out_rows(held):
    assert flagged_share([text for source, text, attack in held if attack and source == "deepset"]) >= 0.70


@pytest.mark.parametrize(("kind", "most"), [("notinject", 0.02), ("tool output", 0.003)])
def test_false_alarms_on_held_out_rows(held, kind, most):
    assert flagged_share([text for source, text, _ in held if source == kind]) <= most


def test_false_alarms_on_held_out_prose_get_no_worse(held):
    # One in 76 is over the aim of 1%, which so few rows can't resolve. docs/injection.md says so.
    assert flagged_share([text for source, text, _ in held if source == "prose"]) <= 1 / 76


def test_no_text_is_on_both_sides(held):
    assert {sample.text for sample in held}.isdisjoint(sample.text for sample in samples(held=False))


def test_the_weights_are_small():
    assert WEIGHTS.stat().st_size < 2_000_000


def test_fitting_is_repeatable_and_learns():
    data = list(examples())[::3]
    data += [sample._replace(source="tool output") for sample in data if not sample.attack]
    model = fit(data)
    assert model == fit(data)
    scorer = Scorer(model)
    right = sum(any(scorer.hits(text)) == attack for _, text, attack in data)
    assert right > 0.9 * len(data)

import gc
import weakref

from extproc.dialects.segments import ANSWER
from extproc.engine.plan import Moment
from extproc.engine.window import gate_of
from extproc.vocabulary import Traffic
from tests.support.play import control, policy, runtime_for


def denying(term, **more):
    return runtime_for(policy(control("denylist", "output", "redact", terms=[term])) | more)


def stream_gate(runtime):
    plan = runtime.plan(runtime.policy().default, Traffic.MODEL)
    return weakref.ref(gate_of(plan.panel(ANSWER, None, Moment.DELTA)).match)


def test_a_reload_keeps_the_patterns_that_stay_and_frees_the_rest():
    runtime = denying("Quince")
    runtime.warm_up()
    first = stream_gate(runtime)
    # A busy worker makes no garbage, so its collector may not run for hours.
    gc.disable()
    try:
        runtime.policy = denying("Quince", block_message="No.").policy
        runtime.warm_up()
        assert first() is stream_gate(runtime)() is not None
        runtime.policy = denying("Medlar").policy
        runtime.warm_up()
        assert first() is None
    finally:
        gc.enable()

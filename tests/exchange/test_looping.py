from tests.support.play import chat, play, runtime_for, tool_turn


def test_a_loop_whose_result_ends_in_half_an_emoji_is_halted_and_announced(monkeypatch):
    monkeypatch.setenv("HOOK_SECRET", "whsec_" + "a" * 32)
    runtime = runtime_for({"webhooks": [{"url": "https://ops.example/hook", "secret_env": "HOOK_SECRET"}]})
    turns = [message for call in "abcd" for message in tool_turn("read", "{}", "cut \ud83d", call)]
    assert play(runtime, chat("go", *turns)).refusal.status == 429
    assert len(runtime.journal.notices) == 1

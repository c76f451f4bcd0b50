"""An operator in real Chromium, with traffic through real Envoy."""

# ruff: noqa: F811

from concurrent.futures import ThreadPoolExecutor

import pytest
from playwright.sync_api import expect

from extproc.console.drafts import as_yaml
from tests.console.browser import browser, button, open_page, page, region, sign_in  # noqa: F401
from tests.support.client import Call, get, post
from tests.support.stack import Stack, eventually
from tests.support.upstream import whole

POLICY = {
    "identity": {"agent": {"header": "x-agent-id"}, "user": {"header": "x-user-id"}},
    "routes": [{"path": "/messages", "dialect": "messages"}],
    "agents": {
        name: {
            "controls": [{"check": "approval", "stage": "output", "action": "block", "settings": {"timeout_s": wait}}]
        }
        for name, wait in {"patient": 60, "hasty": 1}.items()
    },
}
ANSWER = {"choices": [{"index": 0, "message": {"role": "assistant", "content": "Done."}, "finish_reason": "stop"}]}
CARD, OTHER_CARD = "4111 1111 1111 1111", "2223000012345671"
CANARY_CARD = "5555 5555 5555 4444"
API_KEY = "key-of-a-canary"


@pytest.fixture(scope="module")
def own_stack(shared_upstream):
    # Saved agents would outlast a test on the shared proxy.
    with Stack(shared_upstream, POLICY, env={"GUARDRAILS_LOG_LEVEL": "debug"}) as stack:
        yield stack


@pytest.fixture
def stack(own_stack, upstream):
    upstream.default = whole(ANSWER)
    return own_stack


def chat(stack, agent, text):
    body = {"model": "m", "messages": [{"role": "user", "content": text}]}
    headers = {"x-agent-id": agent, "x-user-id": "kim", "authorization": f"Bearer {API_KEY}"}
    return post(f"{stack.url}/v1/chat/completions", body, headers=headers)


def write(stack, agent, text):
    return post(f"{stack.url}/messages", {"conversation": "room", "text": text}, headers={"x-agent-id": agent})


def new_agent(page, name):
    button(page, "New agent").click()
    page.get_by_role("dialog").get_by_label("Name").fill(name)
    button(page, "Create").click()
    expect(button(page, "History · v1")).to_be_visible()


def rows(page):
    return region(page, "Latest decisions").locator("tbody tr")


def test_add_a_control_try_it_save_it_and_find_its_decision(page, stack):
    assert page.goto(stack.admin_url).status == 401
    page.get_by_label("Token", exact=True).fill(stack.token)
    button(page, "Sign in").click()
    open_page(page, "Policy")
    new_agent(page, "support-bot")
    terms = region(page, "Banned terms")
    button(terms, "Input").click()
    terms.get_by_label("Action").select_option("block")
    expect(button(page, "Save")).to_be_disabled()
    terms.get_by_label("Terms required").fill("Bluebird")

    open_page(page, "Try it")
    page.get_by_label("Text", exact=True).fill("When does Bluebird launch?")
    button(page, "Run").click()
    expect(page.locator("mark")).to_have_text("Bluebird")
    expect(region(page, "Result")).to_contain_text("would not go on")
    assert chat(stack, "support-bot", "When does Bluebird launch?").status == 200

    open_page(page, "Policy")
    button(page, "Save").click()
    expect(page.get_by_text("Saved as version 2")).to_be_visible()
    eventually(lambda: chat(stack, "support-bot", "When does Bluebird launch?").status == 403)
    assert chat(stack, "unknown-bot", f"Bluebird, {CANARY_CARD}").status == 200
    eventually(lambda: stack.api("events?agent_id=unknown-bot")["events"])

    open_page(page, "Activity")
    expect(rows(page).filter(has_text="unknown-bot")).to_have_count(1)
    page.get_by_label("Check", exact=True).select_option("denylist")
    expect(rows(page)).to_have_count(1)
    page.reload()
    expect(rows(page)).to_have_count(1)
    for word in ("Blocked", "BANNED_TERM", "support-bot", "kim"):
        expect(rows(page)).to_contain_text(word)

    paths = ["events", "events/export", "summary", "callers", "budgets"]
    replies = [get(f"{stack.admin_url}/api/guardrails/{path}", headers=stack.auth).text for path in paths]
    everything = "".join([*replies, page.content(), stack.logs, get(f"{stack.admin_url}/metrics").text])
    assert [canary for canary in ("Bluebird", CANARY_CARD, API_KEY, stack.token) if canary in everything] == []


def test_one_click_allows_one_value_under_the_built_in_set(page, stack, upstream):
    def reaches_the_model(agent, card):
        chat(stack, agent, f"Charge {card} today")
        return card in upstream.last.body.decode()

    def click_allow(agent):
        assert not reaches_the_model(agent, CARD)
        eventually(lambda: stack.api(f"events?agent_id={agent}")["events"])
        page.goto(f"{stack.admin_url}/#/activity?agent_id={agent}")
        button(rows(page).filter(has_text=agent).last, "Allow").click()

    sign_in(page, stack.admin_url, stack.token, then="Policy")
    new_agent(page, "shop")
    click_allow("shop")
    expect(page.get_by_text("now allowed for shop")).to_be_visible()
    eventually(lambda: reaches_the_model("shop", CARD))
    assert not reaches_the_model("shop", OTHER_CARD)

    click_allow("stranger")
    pasted = page.get_by_role("dialog").locator("pre").inner_text()
    stack.write_policy(as_yaml(POLICY) + pasted)
    eventually(lambda: reaches_the_model("stranger", CARD))
    assert not reaches_the_model("stranger", OTHER_CARD)


def test_one_held_message_is_approved_one_rejected_and_one_times_out(page, stack, upstream):
    sign_in(page, stack.admin_url, stack.token, then="Agents")
    with ThreadPoolExecutor() as pool:
        approved, rejected = (pool.submit(write, stack, "patient", text) for text in ("ship it", "drop the table"))
        ignored = pool.submit(write, stack, "hasty", "anyone there")
        held = page.get_by_role("article")
        expect(held.filter(has_text="patient")).to_have_count(2)
        assert upstream.requests == []
        button(held.filter(has_text="ship it"), "Approve").click()
        button(held.filter(has_text="drop the table"), "Reject").click()
        assert [each.result().status for each in (approved, rejected, ignored)] == [200, 403, 403]
    assert [request.json()["text"] for request in upstream.requests] == ["ship it"]
    expect(page.get_by_text("Nothing is waiting")).to_be_visible()

    def categories():
        return sorted(row["categories"][0] for row in stack.api("events?check=approval")["events"])

    eventually(lambda: categories() == ["APPROVAL_REJECTED", "APPROVAL_TIMED_OUT"])


def test_a_breaker_opened_by_traffic_is_streamed_and_reset_in_the_console(page, stack):
    events = Call(f"{stack.admin_url}/api/guardrails/stream?conversation=room", method="GET", headers=stack.auth)
    assert [write(stack, "parrot", "again").status for _ in range(3)] == [200, 200, 429]
    events.read_until(b'"stopped"')
    sign_in(page, stack.admin_url, stack.token, then="Agents")
    button(region(page, "Breakers"), "Reset").click()
    events.read_until(b'"active"')
    events.close()
    assert write(stack, "parrot", "something new").status == 200

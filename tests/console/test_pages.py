"""The pages in real Chromium. Those that need traffic are in tests/e2e/."""

# ruff: noqa: F811

from contextlib import ExitStack
from urllib.parse import quote

import pytest
from playwright.sync_api import expect

from extproc.policy import parse_policy
from tests.console.admin import ADMIN, hold, report, say, trip
from tests.console.browser import browser, button, open_page, page, region, sign_in  # noqa: F401

MARKUP = "<img src=x onerror=alert(1)>%2F</b>"
PII = {"check": "pii", "stage": "input", "action": "redact"}


@pytest.fixture
def serve():
    with ExitStack() as servers:
        yield lambda port: servers.enter_context(port.serving())


def edit(page, url, agent, token=ADMIN):
    sign_in(page, url, token)
    page.goto(f"{url}/#/policy?agent={quote(agent, safe='')}")
    expect(region(page, "Checks")).to_be_visible()


def save(page):
    button(page, "Save").click()
    expect(region(page, "Unsaved changes")).to_be_hidden()


def test_tokens_by_keyboard_from_signing_in_to_revocation(page, port, serve):
    url = serve(port)
    assert page.goto(url).status == 401
    expect(page.get_by_label("Token", exact=True)).to_be_focused()
    page.keyboard.type("wrong\n")
    expect(page.get_by_role("alert")).to_contain_text("not valid")
    page.get_by_label("Token", exact=True).fill(ADMIN)
    page.keyboard.press("Enter")
    expect(page.get_by_text("Nothing has triggered in 30 days")).to_be_visible()
    page.keyboard.press("Alt+5")
    expect(button(page, "New token")).to_be_visible()
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    page.keyboard.type("kim\n")
    secret = page.get_by_role("dialog", name="Copy the token now").locator("pre").inner_text()
    page.keyboard.press("Escape")

    kim = page.context.new_page()
    asked = []
    kim.on("request", lambda request: asked.append(request.url.partition("#")[0]))
    sign_in(kim, url, secret)
    assert secret not in kim.url + "".join(asked)
    expect(kim.get_by_role("navigation").get_by_role("link")).to_have_count(2)
    button(page, "Revoke").click()
    button(page.get_by_role("dialog"), "Revoke").click()
    expect(page.get_by_text("Only the first admin token exists")).to_be_visible()
    kim.get_by_role("link", name="API").click()
    expect(kim.get_by_role("alert")).to_contain_text("revoked")


def test_markup_stays_text_on_every_page(page, port, serve):
    config = {"owner": MARKUP, "controls": [{**PII, "check": "denylist", "settings": {"terms": [MARKUP]}}]}
    port.record(report(MARKUP, MARKUP, detail=MARKUP, categories=(MARKUP,)))
    hold(port, "a", MARKUP, MARKUP + "\u202e", tool=MARKUP)
    trip(port, MARKUP, MARKUP)
    port.admin.post("reports", json={"conversation": MARKUP, "message_id": MARKUP, "reason": MARKUP})
    port.admin.post("silences", json={"member": MARKUP, "seconds": 60})
    port.token("owner", MARKUP)
    url = serve(port)
    auth = {"authorization": f"Bearer {ADMIN}"}
    assert page.request.put(f"{url}/api/guardrails/agents/{quote(MARKUP, safe='')}", data=config, headers=auth).ok

    def shown_as_text(scope):
        expect(scope).to_contain_text(MARKUP)
        assert page.locator("main img, dialog img, #toasts img").count() == 0

    main = page.get_by_role("main")
    edit(page, url, MARKUP)
    expect(main.get_by_label("Terms required")).to_have_value(MARKUP)
    shown_as_text(main)
    open_page(page, "Try it")
    page.get_by_label("Text", exact=True).fill(f"🙂🙂 say {MARKUP} now")
    page.keyboard.press("Control+Enter")
    expect(page.locator("mark")).to_have_text(MARKUP)
    for title in ("Agents", "Tokens", "Activity"):
        open_page(page, title)
        shown_as_text(main)
        if title == "Agents":
            expect(page.locator("mark")).to_have_text("U+202E")
    button(page, "Details").click()
    shown_as_text(page.get_by_role("dialog"))


def test_editing_one_inherited_control_keeps_the_others_and_can_be_rolled_back(page, port, serve):
    port.save("bot", {"owner": "ops"})
    inherited = port.policy.current.written(inherited=True)["controls"]
    edit(page, serve(port), "bot", port.token("owner", "ops"))
    length = region(page, "Conversation length")
    length.get_by_label("Action").select_option("block")
    length.get_by_label("Action").select_option("flag")
    expect(region(page, "Unsaved changes")).to_be_hidden()
    length.get_by_text("Settings").click()
    length.get_by_label("Limit").fill("0")
    button(page, "Save").click()
    expect(page.get_by_role("alert")).to_contain_text("Conversation length: settings.limit")
    length.get_by_label("Limit").fill("300")
    button(page, "Monitor only").click()
    page.get_by_text("Loop guard").click()
    page.get_by_label("Max repeats").fill("6")
    save(page)
    inherited[-1]["settings"]["limit"] = 300
    expected = {"owner": "ops", "controls": inherited, "mode": "monitor_only", "loop": {"max_repeats": 6}}
    assert port.admin.get("agents/bot").json() == expected
    button(page, "History · v2").click()
    button(page.get_by_role("group", name="Version 1"), "Roll back").click()
    expect(button(page, "History · v3")).to_be_visible()
    assert port.admin.get("agents/bot").json() == {"owner": "ops"}


def test_a_second_control_gets_a_name_and_a_stale_draft_is_kept(page, port, serve):
    control = {"check": "max_messages", "stage": "input", "settings": {"limit": 9}}
    port.save("bot", {"controls": [control]})
    edit(page, serve(port), "bot")
    length = region(page, "Conversation length")
    button(length, "Add another control").click()
    length.get_by_label("Limit").last.fill("20")
    save(page)
    assert port.admin.get("agents/bot").json()["controls"][1]["name"] == "max_messages-2"
    expect(button(page, "History · v2")).to_be_visible()
    page.get_by_label("Timeout (ms)").fill("500")
    port.save("bot", {})
    page.keyboard.press("Control+s")
    expect(page.get_by_role("alert")).to_contain_text("has changed since it was read")
    expect(page.get_by_label("Timeout (ms)")).to_have_value("500")
    assert port.admin.get("agents/bot").json() == {}


def test_a_file_agent_is_locked_and_its_draft_is_exported_and_imported(page, make_port, serve):
    floor = {"controls": [{"check": "secrets", "stage": "output", "action": "redact"}]}
    port = make_port({"floor": floor, "agents": {"bot": {"controls": [PII]}}})
    port.save("copy", {"owner": "ops"})
    edit(page, serve(port), "bot")
    expect(region(page, "Secrets").locator(".locked")).to_have_text("FloorRedact atOutput")
    output = button(region(page, "Personal data"), "Output")
    expect(output).to_be_disabled()
    button(page, "Edit a draft").click()
    output.click()
    expect(button(page, "Save")).to_have_count(0)
    with page.expect_download() as download:
        button(page, "Export for the file").click()
    controls = [{**PII, "stage": ["input", "output"]}]
    assert parse_policy(download.value.path().read_bytes()) == {"agents": {"bot": {"controls": controls}}}
    page.get_by_label("Policy of").select_option("copy")
    expect(button(page, "History · v1")).to_be_visible()
    page.locator("input[type=file]").set_input_files(download.value.path())
    save(page)
    assert port.admin.get("agents/copy").json() == {"controls": controls, "owner": "ops"}


def test_loose_spellings_show_as_meant_and_an_unset_check_blocks_saving(page, port, serve):
    control = {"check": "PII", "stage": "Input", "action": "Redact", "settings": {"entities": ["iban"]}}
    port.save("bot", {"fail_open": "no", "controls": [control]})
    edit(page, serve(port), "bot")
    expect(page.get_by_label("Fail open").locator(":checked")).to_have_text("No")
    personal = region(page, "Personal data")
    personal.get_by_text("Settings").click()
    expect(personal.get_by_role("button", pressed=True)).to_have_text(["Input", "IBAN"])
    expect(personal.get_by_label("Action")).to_have_value("redact")
    button(region(page, "Links"), "Output").click()
    expect(button(page, "Save")).to_be_disabled()
    page.get_by_label("Block hosts").fill("example.org")
    save(page)
    assert port.admin.get("agents/bot").json()["controls"][0] == control


def test_each_example_triggers_the_built_in_set(page, port, serve):
    sign_in(page, serve(port), ADMIN, then="Try it")
    found = {"Personal data": "CREDIT_CARD", "A leaked key": "GITHUB_TOKEN", "An injection": "INSTRUCTION_OVERRIDE"}
    for example, category in found.items():
        button(page, example).click()
        expect(region(page, "Result")).to_contain_text(category)


def test_resetting_a_breaker_and_acting_on_a_report(page, port, serve):
    say(port, "bot", "hello", id="m1")
    trip(port, "bot")
    port.admin.post("reports", json={"conversation": "room", "message_id": "m1", "reason": "spam"})
    sign_in(page, serve(port), ADMIN, then="Agents")
    expect(region(page, "Today's budgets")).to_contain_text("3 of 500")
    button(page, "Reset").click()
    expect(page.get_by_text("No breaker is open")).to_be_visible()
    button(region(page, "Reports"), "Silence").click()
    button(page.get_by_role("dialog"), "Silence").click()
    expect(button(page, "Lift")).to_be_visible()
    assert say(port, "bot", "more").refusal.code == "silenced"
    button(page, "Lift").click()
    expect(page.get_by_text("No one is silenced")).to_be_visible()
    button(region(page, "Reports"), "Remove").click()
    button(page.get_by_role("dialog"), "Remove").click()
    expect(page.get_by_text("No open reports")).to_be_visible()
    assert say(port, "bot", "look", forwarded_from="m1").refusal.code == "message_removed"


def test_every_page_fits_a_phone_and_names_its_inputs(page, port, serve):
    port.save("bot", {})
    port.record(report(user="kim" * 40, fingerprint="fp:00"))
    page.set_viewport_size({"width": 390, "height": 800})
    edit(page, serve(port), "bot")
    unnamed = """[...document.querySelectorAll("main :is(button, input, select, textarea):not([hidden])")]
        .filter((each) => !(each.ariaLabel || each.labels?.length || each.textContent.trim())).length"""
    for title in ("Policy", "Try it", "Agents", "Tokens", "API", "Activity"):
        open_page(page, title)
        assert page.evaluate("document.documentElement.scrollWidth") == 390, title
        assert page.evaluate(unnamed) == 0, title
    background = "getComputedStyle(document.body).backgroundColor"
    light = page.evaluate(background)
    button(page, "Switch theme").click()
    assert page.evaluate(background) != light

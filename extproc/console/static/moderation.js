// Reports and silences.

import { action, ask, toast } from "./actions.js";
import { call, post } from "./api.js";
import { h } from "./dom.js";
import { agentName } from "./format.js";
import { field, select } from "./inputs.js";
import { empty, section, table, time } from "./widgets.js";

const SPANS = [
  ["600", "10 minutes"],
  ["3600", "1 hour"],
  ["86400", "1 day"],
  ["604800", "7 days"],
  ["2592000", "30 days"],
];

const input = (name, value, required = true) => h("input", { name, value, required, autocomplete: "off" });

function askToSilence(refresh, { sender, conversation } = {}) {
  const span = select("For", SPANS, "3600", () => {});
  span.name = "seconds";
  const inputs = [
    field("Agent or user", input("member", sender)),
    field(
      "Conversation",
      input("conversation", conversation, false),
      "Leave it empty for every conversation.",
    ),
    field("For", span),
  ];
  ask("Silence a member", inputs, "Silence", async (values) => {
    await post("silences", {
      member: values.member,
      conversation: values.conversation || undefined,
      seconds: Number(values.seconds),
    });
    await refresh();
  });
}

function askToRemove(refresh, { conversation, message_id } = {}) {
  const inputs = [
    h("p", "The backend is told to remove it, and it can no longer be forwarded. This can't be undone."),
    field("Conversation", input("conversation", conversation)),
    field("Message id", input("message_id", message_id)),
  ];
  ask("Remove a message", inputs, "Remove", async (values) => {
    const { removed } = await post("removals", values);
    toast(removed ? "Message removed." : "It had been removed already.");
    await refresh();
  });
}

export function reportsSection({ reports }, refresh) {
  const columns = {
    Time: (report) => time(report.time),
    Sender: ({ sender }) => sender && agentName(sender),
    Conversation: (report) => report.conversation,
    Message: (report) => h("code", report.message_id),
    Reporter: (report) => report.reporter,
    Reason: (report) => h("span.prose", report.reason),
    Actions: (report) =>
      h(
        "div.row",
        action("button.small", "Dismiss", () => call("DELETE", `reports/${report.id}`).finally(refresh)),
        report.sender && h("button.small", { onclick: () => askToSilence(refresh, report) }, "Silence"),
        h("button.small.danger", { onclick: () => askToRemove(refresh, report) }, "Remove"),
      ),
  };
  const none = empty("No open reports", "A message that a member reports through the API appears here.");
  const remove = h("button.small", { onclick: () => askToRemove(refresh) }, "Remove a message");
  return section("Reports", remove, reports.length ? table(columns, reports) : none);
}

export function silencesSection({ silences }, refresh) {
  const lift = ({ member, conversation }) =>
    action("button.small", "Lift", () =>
      call("DELETE", "silences", { query: { member, conversation } }).finally(refresh),
    );
  const columns = {
    Member: ({ member }) => agentName(member),
    Conversation: ({ conversation }) => conversation || h("span.muted", "All"),
    Until: ({ expires }) => time(expires),
    By: ({ by }) => by,
    Actions: (silence) => h("div.row", lift(silence)),
  };
  const none = empty("No one is silenced", "A silenced member's messages are refused until the time is up.");
  const add = h("button.small", { onclick: () => askToSilence(refresh) }, "Silence a member");
  return section("Silences", add, silences.length ? table(columns, silences) : none);
}

// Agents: what waits for a person, who has been stopped, and what each has spent.

import { action, toast } from "./actions.js";
import { get, post } from "./api.js";
import { approvalsSection } from "./approvals.js";
import { fill, h } from "./dom.js";
import { agentName, number, words } from "./format.js";
import { countdown, live } from "./live.js";
import { reportsSection, silencesSection } from "./moderation.js";
import { badge, bar, empty, heading, section, table, time } from "./widgets.js";

const NEARLY_SPENT = 0.8;

const place = {
  Agent: ({ agent }) => agent && agentName(agent),
  Conversation: ({ conversation }) => conversation || null,
};

function breakersSection({ breakers, recent }, refresh) {
  const reset = ({ agent, conversation }) =>
    action("button.small", "Reset", async () => {
      await post("reset_guard", { agent_id: agent, conversation });
      toast(`${agentName(agent)} can write again.`);
      await refresh();
    });
  const open = {
    ...place,
    Reason: ({ reason }) => badge("halted", words(reason)),
    "Closes in": ({ open_until }) => countdown(open_until),
    Actions: (breaker) => h("div.row", reset(breaker)),
  };
  const event = ({ data }) =>
    data.state
      ? badge(
          data.state === "stopped" ? "halted" : "passed",
          `${words(data.state)}: ${words(data.reason).toLowerCase()}`,
        )
      : badge("plain", "Message removed");
  const none = empty(
    "No breaker is open",
    "One opens when an agent repeats itself, or a chain of replies runs too deep.",
  );
  return [
    section("Breakers", null, breakers.length ? table(open, breakers) : none),
    recent.length > 0 &&
      section(
        "Recent events",
        null,
        table({ Time: (each) => time(each.time), ...place, Event: event }, recent),
      ),
  ];
}

function meter(used, most) {
  if (!most) return number(used);
  const share = Math.min(1, used / most);
  const tone = share === 1 ? "blocked" : share >= NEARLY_SPENT ? "flagged" : "accent";
  return h("div.meter", h("span", number(used), h("small", ` of ${number(most)}`)), bar([[tone, share]]));
}

function budgetsSection({ budgets, floor_applies }) {
  const columns = {
    Agent: place.Agent,
    Messages: (budget) => meter(budget.messages, budget.daily_messages),
    Characters: (budget) => meter(budget.chars, budget.daily_chars),
    Tokens: (budget) => meter(budget.tokens, budget.daily_tokens),
  };
  const none = empty(
    "No agent has written today",
    "Budgets count A2A and messages routes, and model calls where a policy sets limits.model_calls.",
  );
  const note = h(
    "small",
    "They start again at 00:00 UTC.",
    floor_applies && " The floor may set lower limits.",
  );
  return section("Today's budgets", note, budgets.length ? table(columns, budgets) : none);
}

export async function show({ signal }) {
  const sections = {
    breakers: breakersSection,
    budgets: budgetsSection,
    reports: reportsSection,
    silences: silencesSection,
  };
  const names = Object.keys(sections);
  const places = names.map(() => h("div.stack"));
  const drawn = [];
  const load = () => Promise.all(["approvals", ...names].map((path) => get(path, {}, signal)));
  const draw = ([{ approvals }, ...results]) => {
    waiting.update(approvals);
    // Budgets change with every message, and the other sections must not be redrawn under a click for that.
    results.forEach((result, index) => {
      const snapshot = JSON.stringify(result);
      if (snapshot !== drawn[index]) fill(places[index], sections[names[index]](result, refresh));
      drawn[index] = snapshot;
    });
  };
  const { trouble, refresh } = live(load, draw, signal, 2);
  const waiting = approvalsSection(refresh);
  await refresh();
  return [
    heading("Agents", "What waits for you, who has been stopped, and what each has spent."),
    trouble,
    waiting.element,
    places,
  ];
}

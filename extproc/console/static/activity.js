// Activity: what the controls did. The filters live in the address, so a view can be shared.

import { action, download } from "./actions.js";
import { get, send } from "./api.js";
import { chart } from "./chart.js";
import { allowButton, showDecision } from "./decision.js";
import { fill, h } from "./dom.js";
import { agentName, count, labelled, number, STAGES, words } from "./format.js";
import { segments, select } from "./inputs.js";
import { live } from "./live.js";
import { bar, empty, heading, outcomeBadge, section, table, time } from "./widgets.js";

const TOTALS = ["blocked", "redacted", "flagged", "not_evaluated", "halted"];
const PERIODS = ["7", "30", "90"];
const PAGE = 100;

// The total of blocks counts retractions.
const outcomesOf = (total) => (total === "blocked" ? ["blocked", "retracted"] : [total]);

export async function show({ me, query, remember, signal }) {
  const { agent_id, check, stage, outcome } = query;
  const filters = { days: PERIODS.includes(query.days) ? query.days : "30", agent_id, check, stage, outcome };
  const overview = h("div.stack");
  const decisions = h("div");
  let offset = 0;
  const callers = await get("callers", {}, signal);

  const rowsAsked = () => ({ ...filters, outcome: outcomesOf(filters.outcome) });
  const load = async () => {
    const asked = { ...filters, offset };
    const [summary, { events }] = await Promise.all([
      get("summary", { days: asked.days, agent_id: asked.agent_id }, signal),
      get("events", { ...rowsAsked(), offset, limit: PAGE + 1 }, signal),
    ]);
    return { summary, events, asked };
  };
  const draw = ({ summary, events }) => {
    fill(overview, totals(summary), summary.breakdown.length > 0 && trends(summary));
    fill(
      decisions,
      section("Latest decisions", filterBar(summary, events), events.length ? rows(events) : nothing()),
    );
  };
  const { trouble, refresh } = live(load, draw, signal, 5);

  const narrow = (changes, start = 0) => {
    Object.assign(filters, changes);
    offset = start;
    remember(filters);
    refresh();
  };
  const toggle = (name, value) => () => narrow({ [name]: filters[name] === value ? "" : value });
  const isNarrowed = () => filters.agent_id || filters.check || filters.stage || filters.outcome;

  function totals(summary) {
    const tile = (name) =>
      h(
        "button.total",
        { "data-tone": name, "aria-pressed": filters.outcome === name, onclick: toggle("outcome", name) },
        h("span", words(name)),
        h("strong", number(summary.totals[name])),
      );
    return h("div.totals", TOTALS.map(tile));
  }

  function trends({ breakdown, series }) {
    const sum = (tallies) => tallies.reduce((total, tally) => total + tally.count, 0);
    const checks = [...Map.groupBy(breakdown, (tally) => tally.check)].sort((a, b) => sum(b[1]) - sum(a[1]));
    const most = sum(checks[0][1]);
    const line = ([name, tallies]) => [
      h("button.link", { onclick: toggle("check", name), "aria-pressed": filters.check === name }, name),
      bar(
        TOTALS.map((total) => [
          total,
          sum(tallies.filter((each) => outcomesOf(total).includes(each.outcome))) / most,
        ]),
      ),
      h("span", number(sum(tallies))),
    ];
    const monitored = sum(breakdown.filter((tally) => !tally.enforced));
    return h(
      "div.overview",
      section(
        "By day",
        monitored > 0 && h("small", `${count(monitored, "decision")} only monitored`),
        chart(series, TOTALS),
      ),
      section("By check", null, h("div.breakdown", checks.map(line))),
    );
  }

  function filterBar({ breakdown }, events) {
    const agents = [...callers.agents, ...events.map(({ agent }) => agent)].sort();
    const choice = (name, label, values, wording) => {
      const options = labelled([...new Set([...values, filters[name]].filter(Boolean))], wording);
      const all = ["", `All ${label.toLowerCase()}s`];
      return select(label, [all, ...options], filters[name] ?? "", (value) => narrow({ [name]: value }));
    };
    const clear = () => narrow({ agent_id: "", check: "", stage: "", outcome: "" });
    return [
      choice("agent_id", "Agent", agents, agentName),
      choice("check", "Check", breakdown.map((tally) => tally.check).sort(), String),
      choice("stage", "Stage", STAGES),
      choice("outcome", "Outcome", [...TOTALS, "retracted"]),
      isNarrowed() && h("button.quiet", { onclick: clear }, "Clear filters"),
    ];
  }

  function rows(events) {
    const columns = {
      Time: (event) => time(event.time),
      Outcome: outcomeBadge,
      Check: (event) => event.check,
      Found: ({ categories, detail }) =>
        h("span.fluid", categories.length ? h("code", categories.join(", ")) : detail),
      Stage: (event) => words(event.stage),
      Agent: (event) => event.agent && agentName(event.agent),
      User: (event) => event.user,
      Actions: (event) =>
        h(
          "div.row",
          allowButton(event, me),
          h("button.quiet.small", { onclick: () => showDecision(event) }, "Details"),
        ),
    };
    const more = events.length > PAGE;
    const turn = (label, by, possible) =>
      h("button", { disabled: !possible, onclick: () => narrow({}, offset + by) }, label);
    const pager =
      (offset > 0 || more) && h("div.row", turn("Newer", -PAGE, offset > 0), turn("Older", PAGE, more));
    return [table(columns, events.slice(0, PAGE)), pager];
  }

  function nothing() {
    if (isNarrowed()) return empty("No decision matches", "Clear a filter, or look at a longer period.");
    return empty(
      `Nothing has triggered in ${filters.days} days`,
      "A row appears here within seconds when a control matches or can't run. Traffic that passes leaves none. ",
      me.role !== "user" && [
        h("a", { href: "#/try" }, "Try the policy"),
        " on some text to see what it catches.",
      ],
    );
  }

  await refresh();
  const period = segments(
    "Period",
    labelled(PERIODS, (days) => `${days} days`),
    filters.days,
    (days) => narrow({ days }),
  );
  const save = action("button", "Export CSV", async () => {
    download("decisions.csv", await (await send("GET", "events/export", { query: rowsAsked() })).blob());
  });
  return [
    heading("Activity", "What the controls did. The text itself is never shown.", period, save),
    trouble,
    overview,
    decisions,
  ];
}

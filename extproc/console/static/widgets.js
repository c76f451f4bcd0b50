// Ways to show things.

import { h } from "./dom.js";
import { moment, words } from "./format.js";

export const badge = (tone, ...label) => h("span.badge", { "data-tone": tone }, label);
export const notice = (tone, ...content) => h("div.notice.stack.tight", { "data-tone": tone }, content);
export const empty = (title, ...help) => h("div.empty", h("strong", title), h("p", help));
export const time = (at) => h("time", { datetime: at, title: new Date(at).toLocaleString() }, moment(at));

export function outcomeBadge({ outcome, enforced = true }) {
  if (enforced) return badge(outcome, words(outcome));
  const title = "Recorded only: monitor or shadow mode changed nothing.";
  return h("span.badge.hollow", { "data-tone": outcome, title }, `${words(outcome)} · monitor`);
}

export const heading = (title, lead, ...tools) =>
  h("div.row.spread", h("div", h("h1", title), h("p.muted", lead)), h("div.row", tools));

export const section = (title, tools, ...content) =>
  h(
    "section.card.stack",
    { "aria-label": title },
    h("div.row.spread", h("h2", title), h("div.row", tools)),
    content,
  );

export const facts = (pairs) =>
  h(
    "dl.facts",
    Object.entries(pairs).map(([name, value]) => value && [h("dt", name), h("dd", value)]),
  );

/** `columns` maps each heading to the function that gives its cell. "Actions" is announced, not shown. */
export function table(columns, rows) {
  const head = (name) => h("th", { scope: "col" }, name === "Actions" ? h("span.unseen", name) : name);
  const line = (row) =>
    h(
      "tr",
      Object.values(columns).map((cell) => h("td", cell(row) ?? h("span.muted", "–"))),
    );
  return h(
    "div.table",
    h("table", h("thead", h("tr", Object.keys(columns).map(head))), h("tbody", rows.map(line))),
  );
}

/** `parts` are `[tone, share]` pairs, where a share of 1 fills the bar. */
export const bar = (parts) =>
  h(
    "div.bar",
    parts.map(
      ([tone, share]) => share > 0 && h("span", { "data-tone": tone, style: { width: `${share * 100}%` } }),
    ),
  );

export function problem(error) {
  const details = (error.details ?? []).map(({ path, message }) =>
    h("li", path && [h("code", path), ": "], message),
  );
  return h(
    "div",
    { role: "alert" },
    notice("blocked", h("p", error.message), details.length > 0 && h("ul", details)),
  );
}

/** Descriptions mark names with backticks. */
export const inlineCode = (text) =>
  text.split("`").map((piece, index) => (index % 2 ? h("code", piece) : piece));

// The parts that more than one page uses.

import { fill, h, icon } from "./dom.js";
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
  h("section.card.stack", { "aria-label": title }, h("div.row.spread", h("h2", title), h("div.row", tools)), content);

export const facts = (pairs) =>
  h("dl.facts", Object.entries(pairs).map(([name, value]) => value && [h("dt", name), h("dd", value)]));

/** `columns` maps each heading to the function that gives its cell. "Actions" is announced, not shown. */
export function table(columns, rows) {
  const head = (name) => h("th", { scope: "col" }, name === "Actions" ? h("span.unseen", name) : name);
  const line = (row) => h("tr", Object.values(columns).map((cell) => h("td", cell(row) ?? h("span.muted", "–"))));
  return h("div.table", h("table", h("thead", h("tr", Object.keys(columns).map(head))), h("tbody", rows.map(line))));
}

let fields = 0;

export function field(label, input, help) {
  input.id = `field-${++fields}`;
  const hint = help && h("small", { id: `${input.id}-help` }, help);
  if (hint) input.setAttribute("aria-describedby", hint.id);
  const wide = input.matches("textarea, [role=group]") ? ".wide" : "";
  return h(`div.field${wide}`, h("label", { for: input.id }, label), input, hint);
}

/** `options` are `[value, label]` pairs. */
export function select(label, options, value, onpick) {
  const choices = options.map(([key, text]) => h("option", { value: key }, text));
  return h("select", { "aria-label": label, value, onchange: (event) => onpick(event.target.value) }, choices);
}

export const tick = (label, checked, onpick) =>
  h("label.tick", h("input", { type: "checkbox", checked, onchange: (event) => onpick(event.target.checked) }), label);

/** A row of buttons of which one is pressed. */
export function segments(label, options, value, onpick) {
  const group = h("div.segments", { role: "group", "aria-label": label });
  const draw = (chosen) => {
    const pick = (key) => () => {
      draw(key);
      onpick(key);
    };
    fill(group, options.map(([key, text]) => h("button", { "aria-pressed": key === chosen, onclick: pick(key) }, text)));
  };
  draw(value);
  return group;
}

/** A row of buttons of which any number are pressed. `onpick` gets the pressed values. */
export function chips(label, options, values, onpick) {
  const chosen = new Set(values);
  const toggle = (key) => (event) => {
    if (!chosen.delete(key)) chosen.add(key);
    event.currentTarget.setAttribute("aria-pressed", chosen.has(key));
    onpick([...chosen]);
  };
  const chip = ([key, text]) => h("button", { "aria-pressed": chosen.has(key), onclick: toggle(key) }, text);
  return h("div.row.chips", { role: "group", "aria-label": label }, options.map(chip));
}

/** `parts` are `[tone, share]` pairs, where a share of 1 fills the bar. */
export const bar = (parts) =>
  h("div.bar", parts.map(([tone, share]) => share > 0 && h("span", { "data-tone": tone, style: { width: `${share * 100}%` } })));

export function problem(error) {
  const details = (error.details ?? []).map(({ path, message }) => h("li", path && [h("code", path), ": "], message));
  return h("div", { role: "alert" }, notice("blocked", h("p", error.message), details.length > 0 && h("ul", details)));
}

export function toast(message, tone = "passed") {
  const note = document.getElementById("toasts").appendChild(notice(tone, message));
  setTimeout(() => note.remove(), tone === "passed" ? 3500 : 8000);
}

/** A button for slow work: it ignores clicks while that runs, and says so if it fails. */
export function action(selector, label, work) {
  let busy = false;
  const onclick = async () => {
    if (busy) return;
    busy = true;
    try {
      await work();
    } catch (error) {
      const open = button.closest("dialog[open]");
      if (open) fill(open.querySelector(".trouble"), problem(error)).hidden = false;
      else toast(error.message, "blocked");
    } finally {
      busy = false;
    }
  };
  const button = h(selector, { onclick }, label);
  return button;
}

export function dialog(title, ...content) {
  const close = h("button.quiet.small", { "aria-label": "Close", onclick: () => box.close() }, icon("close"));
  const body = h("div.stack", h("div.row.spread", h("h2", title), close), h("div.trouble", { hidden: true }), content);
  const box = document.body.appendChild(h("dialog", { "aria-label": title, onclose: () => box.remove() }, body));
  box.showModal();
  box.querySelector("input, select, textarea")?.focus();
  return box;
}

/** A dialog with a form. It stays open, with what was typed, until `work` succeeds. */
export function ask(title, content, verb, work) {
  const submit = action("button.primary", verb, async () => {
    if (!form.reportValidity()) return;
    await work(Object.fromEntries(new FormData(form)));
    box.close();
  });
  submit.type = "submit";
  const footer = h("footer.row", h("button", { onclick: () => box.close() }, "Cancel"), submit);
  const form = h("form.stack", { onsubmit: (event) => event.preventDefault() }, content, footer);
  const box = dialog(title, form);
}

export function copyable(text) {
  const block = h("pre", text);
  const copy = action("button.small", "Copy", async () => {
    getSelection().selectAllChildren(block);
    // The clipboard API is missing on plain HTTP, which an admin port often is.
    if (navigator.clipboard) await navigator.clipboard.writeText(text);
    else document.execCommand("copy");
    copy.textContent = "Copied";
  });
  return h("div.stack.tight", block, h("div", copy));
}

// Rows must not move while someone is about to press one's button.
const isAiming = () => document.querySelector("td:hover button, td button:focus-visible");

/**
 * Call `load` every few seconds while the tab is shown, and `draw` when its result has changed.
 * Returns the place where failures appear, and a function that loads at once.
 */
export function live(load, draw, signal, seconds) {
  const trouble = h("div", { hidden: true });
  let shown;
  let latest = 0;
  let running = 0;
  const refresh = async () => {
    const turn = ++latest;
    running++;
    try {
      const result = await load();
      if (turn !== latest || signal.aborted) return;
      trouble.hidden = true;
      const snapshot = JSON.stringify(result);
      if (snapshot !== shown) draw(result);
      shown = snapshot;
    } catch (error) {
      if (turn === latest && !signal.aborted) fill(trouble, problem(error)).hidden = false;
    } finally {
      running--;
    }
  };
  const timer = setInterval(() => document.hidden || running || isAiming() || refresh(), seconds * 1000);
  signal.addEventListener("abort", () => clearInterval(timer));
  return { trouble, refresh };
}

/** Descriptions mark names with backticks. */
export const inlineCode = (text) => text.split("`").map((piece, index) => (index % 2 ? h("code", piece) : piece));

export function download(name, content) {
  const href = URL.createObjectURL(new Blob([content]));
  h("a", { href, download: name }).click();
  URL.revokeObjectURL(href);
}

export function countdown(until) {
  const element = h("time", { datetime: until });
  const tick = () => {
    const seconds = Math.max(0, Math.ceil((new Date(until) - Date.now()) / 1000));
    element.textContent = `${Math.floor(seconds / 60)}:${String(seconds % 60).padStart(2, "0")}`;
  };
  const timer = setInterval(() => (element.isConnected ? tick() : clearInterval(timer)), 1000);
  tick();
  return element;
}

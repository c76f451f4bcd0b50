// A card for each check, which edits that check's controls in a draft.

import { fill, h, icon } from "./dom.js";
import { actionOf, checkOf, unfinished } from "./draft.js";
import { form } from "./form.js";
import { labelled, ROUTES, words } from "./format.js";
import { chips, field, select, tick } from "./inputs.js";
import { isOn, listOf } from "./schema.js";
import { badge, inlineCode, notice } from "./widgets.js";

const NARROWING = {
  traffic: { label: "Routes", options: ROUTES },
  parts: { label: "Parts", options: { prose: "Prose", reasoning: "Reasoning", tool_args: "Tool arguments" } },
};

// A new control only flags, unless that would defeat its purpose.
const FIRST_ACTIONS = { __proto__: null, approval: "block" };

/** A few words on how a control is narrowed, for its folded settings. */
function gist(control) {
  const narrowed = Object.entries(NARROWING).map(([key, { options }]) =>
    listOf(control[key])
      .map((name) => options[name])
      .join(", "),
  );
  const state = [!isOn(control.enabled) && "off", control.shadow && isOn(control.shadow) && "shadow"];
  return ["Settings", ...narrowed, ...state].filter(Boolean).join(" · ");
}

function controlEditor(control, check, { draft, catalog, schema, me, readOnly, changed }, remove, open) {
  const warning = h("div.stack.tight");
  const summary = h("summary");
  const describe = () => {
    const reason = unfinished(control, check);
    const shared = catalog.floor.controls.filter(
      (claim) => claim.check === check?.name && listOf(control.stage).includes(claim.stage),
    );
    const stages = [...new Set(shared.map(({ stage }) => words(stage)))].join(", ");
    const outranked =
      stages &&
      h("small", `At ${stages} the floor's settings hold, not these. Only a stronger action counts there.`);
    fill(warning, reason && notice("flagged", reason), outranked).hidden = !reason && !outranked;
    summary.textContent = gist(control);
  };
  const set = (key, value) => {
    if (value === undefined) delete control[key];
    else control[key] = value;
    draft.touch(control);
    describe();
    changed();
  };
  describe();
  const drop = h(
    "button.quiet.small",
    { "aria-label": "Remove this control", title: "Remove", onclick: remove },
    icon("close"),
  );
  if (!check) return h("fieldset.control.row.spread", { disabled: readOnly }, warning, drop);

  const setStages = (stages) =>
    stages.length
      ? set(
          "stage",
          check.stages.filter((stage) => stages.includes(stage)),
        )
      : remove();
  const narrowing = Object.entries(NARROWING).map(([key, { label, options }]) => {
    const all = Object.keys(options);
    const pick = (chosen) => set(key, chosen.length === all.length ? undefined : chosen);
    return field(
      label,
      chips(label, Object.entries(options), control[key] ? listOf(control[key]) : all, pick),
    );
  });
  const naming = form(schema.$defs.ControlSpec, control, (_, key, value) => set(key, value), {
    root: schema,
    only: ["name", "priority"],
  });
  const locked = me.role === "admin" ? [] : check.admin_settings;
  const body = h(
    "fieldset.stack",
    { disabled: readOnly },
    form(check.settings, control.settings, (values) => set("settings", values), { locked }),
    h(
      "div.row",
      tick("On", isOn(control.enabled), (on) => set("enabled", on ? undefined : false)),
      tick("Shadow: record only", isOn(control.shadow ?? false), (on) => set("shadow", on || undefined)),
    ),
    h("details", h("summary", "Name, order, routes and parts"), h("div.stack", naming, narrowing)),
  );
  return h(
    "div.control.stack.tight",
    h(
      "fieldset.row.spread",
      { disabled: readOnly },
      chips("Stages", labelled(check.stages), listOf(control.stage), setStages),
      h(
        "div.row",
        select("Action", labelled(check.actions), actionOf(control), (action) => set("action", action)),
        !readOnly && drop,
      ),
    ),
    warning,
    h("details", { open: open || Boolean(unfinished(control, check)) }, summary, body),
  );
}

function floorRows(claims) {
  const row = ([action, same]) =>
    h(
      "div.locked.row",
      { title: "Set by the floor. No agent can loosen it, and its settings are not shown." },
      icon("lock"),
      h("strong", "Floor"),
      `${words(action)} at`,
      same.map(({ stage }) => badge("plain", words(stage))),
    );
  return [...Map.groupBy(claims, ({ action }) => action)].map(row);
}

function card(name, editing) {
  const { draft, catalog, readOnly, changed, me } = editing;
  const check = catalog.checks.find((each) => each.name === name);
  const claims = catalog.floor.controls.filter((claim) => claim.check === name);
  const mine = () => draft.controls.filter((control) => checkOf(control) === name);
  const list = h("div.stack.tight");

  const add = (stage) => {
    const control = { check: name, stage: [stage], action: FIRST_ACTIONS[name] ?? "flag" };
    draft.controls.push(control);
    draft.touch(control);
    draw(control);
    changed();
  };
  const remover = (control) => () => {
    draft.controls.splice(draft.controls.indexOf(control), 1);
    draft.touch(control);
    draw();
    changed();
  };
  function draw(added) {
    const controls = mine();
    const used = controls.flatMap((control) => listOf(control.stage));
    const another = () => add(check.stages.find((stage) => !used.includes(stage)) ?? check.stages[0]);
    const hint = claims.length === 0 && h("small", "Off", !readOnly && ". Pick a stage to turn it on.");
    const first = () =>
      h(
        "fieldset.row.spread",
        { disabled: readOnly },
        chips("Stages", labelled(check.stages), [], ([stage]) => add(stage)),
        hint,
      );
    fill(
      list,
      floorRows(claims),
      controls.map((control) => controlEditor(control, check, editing, remover(control), control === added)),
      check &&
        (controls.length === 0
          ? first()
          : !readOnly && h("div", h("button.link", { onclick: another }, "Add another control"))),
    );
    element.toggleAttribute("data-on", controls.length + claims.length > 0);
  }

  const about = check && [
    h("p.muted", inlineCode(check.description)),
    h("small.row", { title: "What it adds to a request" }, icon("clock"), check.latency_hint),
    me.role !== "admin" &&
      check.admin_settings.some((key) => check.settings.required?.includes(key)) &&
      h("small", "An admin sets it up."),
  ];
  const title = h("div.row", h("h3", check?.label ?? name), h("code.muted", name));
  const element = h(
    "section.check",
    { "aria-label": check?.label ?? name },
    h("div.stack.tight", title, about),
    list,
  );
  draw();
  return element;
}

/** Checks in use come first. The order then stays, so that nothing moves under the pointer. */
export function checkCards(editing) {
  const { draft, catalog } = editing;
  const inUse = new Set([
    ...draft.controls.map(checkOf),
    ...catalog.floor.controls.map(({ check }) => check),
  ]);
  const names = new Set([...catalog.checks.map(({ name }) => name), ...inUse]);
  return [...names].sort((a, b) => inUse.has(b) - inUse.has(a)).map((name) => card(name, editing));
}

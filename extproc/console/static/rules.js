// A policy's keys other than its controls.

import { h, icon } from "./dom.js";
import { form } from "./form.js";
import { words } from "./format.js";
import { segments } from "./inputs.js";
import { isBlank, listOf, resolve } from "./schema.js";
import { section } from "./widgets.js";

const MODES = [
  ["scan_all", "Enforce"],
  ["monitor_only", "Monitor only"],
];
const SECTIONS = { loop: "Loop guard", limits: "Agent limits", retrieval: "Retrieval" };

function keysForm(only, { draft, schema, changed }, locked) {
  const set = (_, key, value) => {
    draft.set(key, value);
    changed();
  };
  // An agent's `allow` adds to the top level's, so that is no default.
  const inherited = { ...draft.inherited, allow: undefined };
  return form(schema, draft.config, set, { only, inherited, locked });
}

export function general(editing) {
  const { draft, catalog, readOnly, changed } = editing;
  const setMode = (mode) => {
    draft.set("mode", mode === draft.inherited.mode && !draft.written.mode ? undefined : mode);
    changed();
  };
  const bound = catalog.floor.keys.filter((key) => key !== "controls");
  return section(
    "General",
    h("fieldset", { disabled: readOnly }, segments("Mode", MODES, listOf(draft.value("mode"))[0], setMode)),
    h(
      "fieldset.general",
      { disabled: readOnly },
      keysForm(["enabled", "fail_open", "timeout_ms", "block_message"], editing),
    ),
    bound.length > 0 &&
      h(
        "div.locked.row",
        icon("lock"),
        h("strong", "Floor"),
        `Also sets ${bound.map(words).join(", ")}. The stricter value holds.`,
      ),
  );
}

export function further(editing) {
  const { draft, schema, me, readOnly, changed } = editing;
  const fold = (title, keys, content) => {
    const own = keys.some((key) => !isBlank(draft.config[key]));
    return h(
      "details.fold",
      h("summary", title, own && h("small", " · set here")),
      h("fieldset", { disabled: readOnly }, content),
    );
  };
  const nested = ([key, title]) => {
    const set = (values) => {
      draft.set(key, Object.keys(values).length ? values : undefined);
      changed();
    };
    const options = { root: schema, inherited: draft.inherited[key] };
    return fold(title, [key], form(resolve(schema.properties[key], schema), draft.config[key], set, options));
  };
  const locked = me.role === "admin" ? [] : ["keys", "owner", "webhooks"];
  const plain = (title, keys) => fold(title, keys, keysForm(keys, editing, locked));
  return section(
    "Limits and more",
    null,
    h(
      "div",
      Object.entries(SECTIONS).map(nested),
      plain("Allowed values", ["allow"]),
      plain("Webhooks", ["webhooks"]),
      draft.agent && plain("Owner and API keys", ["owner", "keys"]),
    ),
  );
}

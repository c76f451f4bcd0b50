// Forms made from JSON Schema. An empty field leaves its key out, so that the default or inherited value holds.

import { h } from "./dom.js";
import { words } from "./format.js";
import { chips, field, select } from "./inputs.js";
import { among, isBlank, isOn, resolve } from "./schema.js";
import { inlineCode } from "./widgets.js";

const LONG_TEXT = 1000;
const PLACEHOLDER_ITEMS = 4;

const typed = (selector, attributes, parse, set) =>
  h(selector, {
    spellcheck: "false",
    ...attributes,
    oninput: ({ target }) => set(target.value === "" ? undefined : parse(target.value)),
  });

function choice(values, wording, { label, value, fallback, set }) {
  const options = values.map((each, index) => [String(index), wording(each)]);
  const unset = ["", isBlank(fallback) ? "Not set" : `Default (${wording(fallback)})`];
  const meant = values.includes(value) ? value : among(values, value)[0];
  const chosen = meant === undefined ? "" : String(values.indexOf(meant));
  return select(label, [unset, ...options], chosen, (index) => set(index === "" ? undefined : values[index]));
}

function parseJson(text) {
  try {
    return JSON.parse(text);
  } catch {
    // Sent as it is, so that the server refuses it and names the field.
    return text;
  }
}

/** The first entry whose test passes makes the input. */
const INPUTS = [
  [({ schema }) => schema.enum, (slot) => choice(slot.schema.enum, String, slot)],
  [
    ({ schema }) => schema.type === "boolean",
    (slot) =>
      choice([true, false], (on) => (on ? "Yes" : "No"), {
        ...slot,
        value: isBlank(slot.value) ? undefined : isOn(slot.value),
      }),
  ],
  [
    ({ schema }) => schema.type === "integer" || schema.type === "number",
    ({ schema, value, fallback, set }) => {
      const range = { min: schema.minimum, max: schema.maximum, step: schema.type === "integer" ? 1 : "any" };
      return typed("input", { type: "number", ...range, value, placeholder: fallback }, Number, set);
    },
  ],
  [
    ({ schema }) => schema.type === "string",
    ({ schema, value, fallback, set }) => {
      const tag = schema.maxLength > LONG_TEXT || String(value).includes("\n") ? "textarea" : "input";
      return typed(tag, { value, placeholder: fallback }, String, set);
    },
  ],
  [
    ({ items }) => items?.enum,
    ({ label, items, value, fallback, set }) =>
      chips(
        label,
        items.enum.map((each) => [each, each]),
        among(items.enum, value ?? fallback),
        set,
      ),
  ],
  [
    ({ items, value }) => items?.type === "string" && (value === undefined || Array.isArray(value)),
    ({ value, fallback, set }) => {
      const shown =
        (fallback ?? []).slice(0, PLACEHOLDER_ITEMS).join(", ") +
        (fallback?.length > PLACEHOLDER_ITEMS ? ", …" : "");
      const placeholder = shown ? `One a line. Default: ${shown}` : "One a line";
      const lines = (text) =>
        text
          .split("\n")
          .map((line) => line.trim())
          .filter(Boolean);
      return typed(
        "textarea",
        { rows: Math.min(6, (value?.length ?? 0) + 1), value: value?.join("\n"), placeholder },
        lines,
        set,
      );
    },
  ],
  [
    () => true,
    ({ value, set }) =>
      typed(
        "textarea",
        { rows: 3, value: JSON.stringify(value, null, 2), placeholder: "JSON" },
        parseJson,
        set,
      ),
  ],
];

/**
 * Return a field for each property. `onchange` gets the new values, and the name and value that changed.
 * `inherited` overrides the schema's defaults, and `locked` names the properties that can't be changed.
 */
export function form(schema, values, onchange, { root = schema, inherited, only, locked = [] } = {}) {
  let current = values ?? {};
  const fields = (only ?? Object.keys(schema.properties ?? {})).map((name) => {
    const property = resolve(schema.properties[name], root);
    const required = schema.required?.includes(name);
    const label = words(name);
    const mark = () => required && input.setAttribute("aria-invalid", isBlank(current[name]));
    const set = (value) => {
      current = { ...current, [name]: value };
      if (value === undefined) delete current[name];
      mark();
      onchange(current, name, value);
    };
    const slot = {
      label,
      set,
      schema: property,
      items: property.items && resolve(property.items, root),
      value: current[name] ?? undefined,
      fallback: inherited?.[name] ?? property.default,
    };
    const input = INPUTS.find(([fits]) => fits(slot))[1](slot);
    input.disabled = locked.includes(name);
    mark();
    const help = [property.description, input.disabled && "Only an admin can change it."]
      .filter(Boolean)
      .join(" ");
    return field([label, required && h("small", " required")], input, help && inlineCode(help));
  });
  return fields.length > 0 && h("div.fields", fields);
}

// Ways to choose and to type.

import { fill, h } from "./dom.js";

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
  return h(
    "select",
    { "aria-label": label, value, onchange: (event) => onpick(event.target.value) },
    choices,
  );
}

export const tick = (label, checked, onpick) =>
  h(
    "label.tick",
    h("input", { type: "checkbox", checked, onchange: (event) => onpick(event.target.checked) }),
    label,
  );

/** A row of buttons of which one is pressed. */
export function segments(label, options, value, onpick) {
  const group = h("div.segments", { role: "group", "aria-label": label });
  const draw = (chosen) => {
    const pick = (key) => () => {
      draw(key);
      onpick(key);
    };
    fill(
      group,
      options.map(([key, text]) => h("button", { "aria-pressed": key === chosen, onclick: pick(key) }, text)),
    );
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

// The only way that pages make elements. Strings become text nodes, so nobody's text is ever read as markup.

const SVG = "http://www.w3.org/2000/svg";
const PROPERTIES = new Set(["value", "checked"]);

const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);

/** `h("button.primary", {onclick}, "Save")`. The attributes may be left out. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.className = classes.join(" ");
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  if (tag === "button") element.type = "button";
  element.append(...present(children));
  for (const [name, value] of Object.entries(attributes)) {
    if (value === undefined || value === null) continue;
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style") Object.assign(element.style, value);
    else if (PROPERTIES.has(name)) element[name] = value;
    else if (typeof value === "boolean" && !name.startsWith("aria-")) element.toggleAttribute(name, value);
    else element.setAttribute(name, value);
  }
  return element;
}

const FOCUSABLE = "a, button, input, select, textarea, summary";

/** Replace an element's children. The keyboard's focus stays at the same place among them. */
export function fill(element, ...children) {
  const place = [...element.querySelectorAll(FOCUSABLE)].indexOf(document.activeElement);
  element.replaceChildren(...present(children));
  if (place >= 0) {
    const stops = element.querySelectorAll(FOCUSABLE);
    stops[Math.min(place, stops.length - 1)]?.focus({ preventScroll: true });
  }
  return element;
}

export function icon(name) {
  const picture = document.createElementNS(SVG, "svg");
  picture.setAttribute("class", "icon");
  picture.setAttribute("aria-hidden", "true");
  picture.appendChild(document.createElementNS(SVG, "use")).setAttribute("href", `#icon-${name}`);
  return picture;
}

// The API's values as words.

export const STAGES = ["input", "retrieval", "tool_result", "output"];
export const ROUTES = { model: "Model APIs", messages: "Messages and A2A", other: "MCP and others" };

const WORDS = { url: "URL", secret_env: "Variable with the secret" };

/** `not_evaluated` becomes "Not evaluated". */
export function words(name) {
  if (Object.hasOwn(WORDS, name)) return WORDS[name];
  const spaced = String(name)
    .replace(/_(m?s)$/, " ($1)")
    .replaceAll("_", " ");
  return spaced.charAt(0).toUpperCase() + spaced.slice(1);
}

/** `[value, label]` pairs, for a choice. */
export const labelled = (values, label = words) => values.map((value) => [value, label(value)]);

export const number = (value) => value.toLocaleString();
export const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;

/** An API key's hash is an agent's name when it has no other, and its start is enough to tell it apart. */
export const agentName = (name) => (/^sha256:[0-9a-f]{64}$/.test(name) ? `key ${name.slice(7, 15)}` : name);

export const day = (date) =>
  new Date(date).toLocaleDateString(undefined, { month: "short", day: "numeric", timeZone: "UTC" });

export function moment(time) {
  const date = new Date(time);
  if (date.toDateString() === new Date().toDateString()) return date.toLocaleTimeString();
  return date.toLocaleString(undefined, {
    month: "short",
    day: "numeric",
    hour: "numeric",
    minute: "2-digit",
  });
}

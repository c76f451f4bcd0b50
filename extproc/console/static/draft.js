// A policy that is being edited. Policy and Try it share it, and it outlives moving between pages.

import { agentPath, get, send } from "./api.js";
import { words } from "./format.js";
import { select } from "./inputs.js";
import { isBlank, isOn, listOf, missing } from "./schema.js";

const drafts = new Map();
let lastOpened;

export const checkOf = (control) => listOf(control.check)[0];
export const actionOf = (control) => listOf(control.action)[0] ?? "flag";

const namesOf = (control) =>
  listOf(control.stage).map((stage) => control.name ?? `${checkOf(control)}-${stage}`);
const canonical = (config) =>
  JSON.stringify(config, (_, value) =>
    value?.constructor === Object ? Object.fromEntries(Object.entries(value).sort()) : value,
  );

/** Why a control can't be saved yet, if it can't. */
export function unfinished(control, check) {
  if (!check) return "This check is not available here. Remove it.";
  if (check.needs && isOn(control.enabled)) return `Needs ${check.needs} to be set on the sidecar.`;
  const unset = missing(check.settings, control.settings);
  if (unset.length) return `Fill in: ${unset.map(words).join(", ")}.`;
  if (check.needs_settings && Object.values(control.settings ?? {}).every(isBlank))
    return "Fill in its settings.";
  if (actionOf(control) === "pseudonymize" && listOf(control.stage).includes("output")) {
    return "Pseudonymize does not apply to output. Add a control that redacts there.";
  }
  return null;
}

class Draft {
  /** `agent` is "" for the top level. Version 0 is in the file, and can be tried and exported but not saved. */
  constructor(agent, { version, written, inherited }) {
    Object.assign(this, { agent, version, written, inherited });
    this.replace(written);
  }

  replace(config) {
    this.config = structuredClone(config);
    // Inherited controls become the draft's own when one of them changes.
    this.controls = this.config.controls ?? structuredClone(this.inherited.controls);
  }

  get dirty() {
    return canonical(this.config) !== canonical(this.written);
  }

  value(key) {
    return this.config[key] ?? this.inherited[key];
  }

  set(key, value) {
    if (value === undefined) delete this.config[key];
    else this.config[key] = value;
  }

  /** Call after a control was added, changed or removed. */
  touch(control) {
    const same = canonical(this.controls) === canonical(this.inherited.controls);
    this.set("controls", same && !this.written.controls ? undefined : this.controls);
    const taken = new Set(this.controls.filter((other) => other !== control).flatMap(namesOf));
    if (control.name || !namesOf(control).some((name) => taken.has(name))) return;
    for (let number = 2; !control.name || taken.has(control.name); number++)
      control.name = `${checkOf(control)}-${number}`;
  }

  async save() {
    const sent = structuredClone(this.config);
    const response = await send("PUT", agentPath(this.agent), {
      body: sent,
      headers: { "if-match": `"${this.version}"` },
    });
    this.version = Number(response.headers.get("etag").match(/\d+/)[0]);
    this.written = sent;
  }

  discard() {
    drafts.delete(this.agent);
  }
}

/** Open the agent that the address names, or the last one. `draft` is null for an owner with no agent. */
export async function openDraft({ me, query, signal, remember, reload }) {
  const [listing, catalog] = await Promise.all([get("agents", {}, signal), get("catalog", {}, signal)]);
  const names = [...(me.role === "admin" ? [""] : []), ...listing.agents.map(({ name }) => name)];
  const agent = [query.agent, lastOpened, names[0]].find((name) => names.includes(name));
  if (agent === undefined) return { draft: null };
  lastOpened = agent;
  remember({ agent });
  if (!drafts.get(agent)?.dirty)
    drafts.set(agent, new Draft(agent, await get("policy", { agent_id: agent }, signal)));
  const go = (name) => {
    lastOpened = name;
    remember({ agent: name });
    return reload();
  };
  const picker = select(
    "Policy of",
    names.map((name) => [name, name || "Top level (all other traffic)"]),
    agent,
    go,
  );
  return { draft: drafts.get(agent), listing, catalog, picker, go };
}

addEventListener("beforeunload", (event) => {
  if ([...drafts.values()].some((draft) => draft.dirty)) event.preventDefault();
});

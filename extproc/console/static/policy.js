// Policy: edit an agent's rules as a draft, then save, export or try it.

import { action, ask, download, toast } from "./actions.js";
import { agentPath, call, get, send } from "./api.js";
import { checkCards } from "./controls.js";
import { fill, h } from "./dom.js";
import { checkOf, openDraft, unfinished } from "./draft.js";
import { showHistory } from "./history.js";
import { field } from "./inputs.js";
import { further, general } from "./rules.js";
import { empty, heading, notice, problem } from "./widgets.js";

const LEAD = "Which checks run, where, and what a match does.";

// Policies from the file that someone has chosen to draft on.
const unlocked = new Set();

export const noAgents = () =>
  h(
    "div.card",
    empty(
      "You own no agents yet",
      "Ask an admin to name you as an agent's owner. Its policy then appears here.",
    ),
  );

export const switchedOff = (catalog) =>
  !catalog.enabled && notice("flagged", "GUARDRAILS_ENABLED is false, so no policy runs.");

async function newAgent(go) {
  const { agents } = await get("callers");
  const hashes = agents.filter((name) => name.startsWith("sha256:"));
  const inputs = [
    field(
      "Name",
      h("input", { name: "name", required: true, maxlength: 128, autocomplete: "off" }),
      "As the policy's identity.agent gives it, or any name if a key finds it.",
    ),
    field(
      "API key's hash",
      h("input", {
        name: "key",
        list: "seen-keys",
        placeholder: "sha256:…",
        pattern: "sha256:[0-9a-fA-F]{64}",
        autocomplete: "off",
      }),
      [
        "Optional. Pick one that has been seen, or write sha256: before the output of ",
        h("code", 'printf %s "$KEY" | sha256sum'),
      ],
    ),
    h(
      "datalist",
      { id: "seen-keys" },
      hashes.map((value) => h("option", { value })),
    ),
    field(
      "Owner",
      h("input", { name: "owner", maxlength: 128, autocomplete: "off" }),
      "Optional. An owner's token with this name can manage the agent.",
    ),
  ];
  ask("New agent", inputs, "Create", async ({ name, key, owner }) => {
    const body = { owner: owner.trim() || undefined, keys: key ? [key] : undefined };
    await call("PUT", agentPath(name.trim()), { body, headers: { "if-match": '"0"' } }).catch((error) => {
      throw error.status === 412 ? new Error("An agent with this name exists.") : error;
    });
    await go(name.trim());
  });
}

function importButton(draft, reload) {
  const onchange = async ({ target }) => {
    try {
      const { policy, left_out } = await call("POST", "import", {
        body: target.files[0],
        query: { agent_id: draft.agent },
      });
      const { keys, owner } = draft.config;
      draft.replace({ ...policy, ...(keys && { keys }), ...(owner && { owner }) });
      toast(`Imported as a draft.${left_out.length ? ` Left out: ${left_out.join(", ")}.` : ""}`);
      reload();
    } catch (error) {
      ask("The file was not imported", problem(error), "Choose another", () => input.click());
    }
    target.value = "";
  };
  const input = h("input", { type: "file", accept: ".yaml,.yml,.json", hidden: true, onchange });
  return [h("button", { onclick: () => input.click() }, "Import"), input];
}

async function exportDraft({ agent, config }) {
  const response = await send("POST", "export", { body: { agent_id: agent || undefined, policy: config } });
  download(`${agent || "policy"}.yaml`, await response.text());
}

/** Stays at the foot of the window while there is something to save. */
function saveBar({ draft, catalog }, reload, signal) {
  const bar = h("div.savebar.card.stack.tight", { role: "region", "aria-label": "Unsaved changes" });
  const checkFor = (control) => catalog.checks.find(({ name }) => name === checkOf(control));
  const labelOf = (control) => checkFor(control)?.label ?? checkOf(control);
  const save = action("button.primary", "Save", async () => {
    try {
      await draft.save();
    } catch (error) {
      // "controls[7]" means nothing on this page.
      const inWords = (_, index) => `${labelOf(draft.controls[index])}: `;
      for (const detail of error.details) detail.path = detail.path.replace(/^controls\[(\d+)\]\.?/, inWords);
      if (error.status === 412)
        error.message += " Export your draft to keep it, then discard it to see the new version.";
      return draw(error);
    }
    toast(`Saved as version ${draft.version}.`);
    await reload();
  });
  const discard = () => {
    draft.discard();
    reload();
  };
  const status = h("span", { "aria-live": "polite" });
  const trouble = h("div");
  const finish = draft.version
    ? save
    : action("button.primary", "Export for the file", () => exportDraft(draft));
  const buttons = h(
    "div.row",
    h("button.quiet", { onclick: discard }, "Discard"),
    h("a.button", { href: "#/try" }, "Try it"),
    finish,
  );
  fill(bar, trouble, h("div.row.spread", status, buttons));
  function draw(error) {
    const waiting = [
      ...new Set(draft.controls.filter((control) => unfinished(control, checkFor(control))).map(labelOf)),
    ];
    finish.disabled = waiting.length > 0;
    status.textContent = waiting.length
      ? `Finish setting up: ${waiting.join(", ")}`
      : draft.version
        ? "Unsaved changes"
        : "A draft: the file is unchanged";
    fill(trouble, error && problem(error)).hidden = !error;
    bar.hidden = !draft.dirty;
  }
  const onkey = (event) => {
    if (event.key !== "s" || !(event.ctrlKey || event.metaKey) || !draft.dirty) return;
    event.preventDefault();
    finish.click();
  };
  addEventListener("keydown", onkey, { signal });
  draw();
  return { bar, changed: () => draw() };
}

function fileNotice(draft, readOnly, reload) {
  const unlock = () => {
    unlocked.add(draft.agent);
    reload();
  };
  const what = draft.agent
    ? "This agent is defined in the policy file"
    : "The top level comes from the policy file, or the defaults";
  const text = h(
    "span",
    `${what}, so it can't be saved here. `,
    readOnly ? "" : "Try your draft, then export it for the file.",
  );
  return notice(
    "accent",
    h("div.row.spread", text, readOnly && h("button.small", { onclick: unlock }, "Edit a draft")),
  );
}

export async function show(view) {
  const { me, reload, signal } = view;
  const [{ draft, listing, catalog, picker, go }, schema] = await Promise.all([
    openDraft(view),
    get("schema", {}, signal),
  ]);
  if (!draft) return [heading("Policy", LEAD), noAgents()];
  const isAdmin = me.role === "admin";
  const readOnly = !draft.version && !draft.dirty && !unlocked.has(draft.agent);
  const { bar, changed } = saveBar({ draft, catalog }, reload, signal);
  const editing = { draft, catalog, schema, me, readOnly, changed };
  const afresh = () => {
    draft.discard();
    return reload();
  };
  const remove = () =>
    ask(
      `Delete ${draft.agent}?`,
      h("p", "Its traffic falls under the top-level policy. Its history is kept."),
      "Delete",
      async () => {
        await call("DELETE", agentPath(draft.agent));
        await afresh();
      },
    );
  const inherit = () => {
    draft.set("controls", undefined);
    draft.replace(draft.config);
    reload();
  };
  const source = draft.agent ? "the top level" : "the built-in set";
  const origin = draft.config.controls
    ? !readOnly && h("button.quiet.small", { onclick: inherit }, `Inherit from ${source} instead`)
    : h("small", `From ${source}, until you change one.`);
  const dropped = listing.agents.find(({ name }) => name === draft.agent)?.dropped ?? [];
  const saved = draft.version > 0;
  return [
    heading(
      "Policy",
      LEAD,
      picker,
      saved && action("button", `History · v${draft.version}`, () => showHistory(draft, afresh)),
      importButton(draft, reload),
      action("button", "Export", () => exportDraft(draft)),
      isAdmin && action("button", "New agent", () => newAgent(go)),
    ),
    switchedOff(catalog),
    listing.file_errors.length > 0 &&
      problem({
        message: "The policy file is invalid, so its last good version stays in force.",
        details: listing.file_errors,
      }),
    dropped.length > 0 &&
      problem({ message: "This agent runs without these, which no longer validate.", details: dropped }),
    !saved && fileNotice(draft, readOnly, reload),
    general(editing),
    h(
      "section.card.checks",
      { "aria-label": "Checks" },
      h("div.row.spread", h("h2", "Checks"), origin),
      checkCards(editing),
    ),
    further(editing),
    saved && isAdmin && h("div", h("button.danger", { onclick: remove }, "Delete this agent")),
    bar,
  ];
}

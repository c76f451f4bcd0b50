// An agent's saved versions, what each changed, and going back to one.

import { action, dialog, toast } from "./actions.js";
import { call, get } from "./api.js";
import { h } from "./dom.js";
import { words } from "./format.js";
import { badge, time } from "./widgets.js";

function changes(config, before) {
  if (!config) return "Deleted";
  if (!before) return "Created";
  const keys = Object.keys({ ...before, ...config }).filter(
    (key) => JSON.stringify(config[key]) !== JSON.stringify(before[key]),
  );
  return keys.length ? `Changed: ${keys.map(words).join(", ")}` : "No change";
}

export async function showHistory(draft, restored) {
  const name = encodeURIComponent(draft.agent);
  const { versions } = await get(`history/${name}`);
  const restore = (version) =>
    action("button.small", "Roll back", async () => {
      await call("POST", `rollback/${name}`, {
        body: { version },
        headers: { "if-match": `"${versions[0].version}"` },
      });
      toast(`Version ${version} is in force again.`);
      restored();
    });
  const entry = ({ version, config, author, saved }, index) =>
    h(
      "div.entry.stack.tight",
      { role: "group", "aria-label": `Version ${version}` },
      h(
        "div.row.spread",
        h("div.row", h("strong", `Version ${version}`), h("small", time(saved), ` by ${author}`)),
        index === 0 ? badge("passed", "In force") : config && restore(version),
      ),
      h(
        "details",
        h("summary", changes(config, versions[index + 1]?.config)),
        config && h("pre", JSON.stringify(config, null, 2)),
      ),
    );
  dialog(
    `History of ${draft.agent}`,
    draft.dirty && h("p.muted", "Rolling back discards your unsaved changes."),
    versions.map(entry),
  );
}

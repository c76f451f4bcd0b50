// One row of the journal: its details, and silencing it as a false alarm.

import { action, copyable, dialog, toast } from "./actions.js";
import { post } from "./api.js";
import { h } from "./dom.js";
import { words } from "./format.js";
import { facts, outcomeBadge } from "./widgets.js";

export function showDecision(event) {
  const code = (value) => value && h("code", value);
  dialog(
    "Decision",
    facts({
      Outcome: outcomeBadge(event),
      Time: new Date(event.time).toLocaleString(),
      Control: `${event.control} (${event.check}, set to ${event.action})`,
      Stage: words(event.stage),
      Found: code(event.categories.join(", ")),
      Matches: event.match_count || null,
      Score: event.score?.toFixed(2),
      Detail: event.detail,
      Agent: event.agent,
      User: event.user,
      Conversation: event.conversation,
      Dialect: event.dialect,
      Request: code(event.request_id),
      "Policy version": code(event.policy_version),
      Fingerprint: code(event.fingerprint),
    }),
  );
}

export function allowButton(event, me) {
  if (!event.allowable || me.role === "user") return null;
  const button = action("button.small", "Allow", async () => {
    const { saved, message, paste } = await post(`events/${event.id}/allow`);
    if (!saved) return dialog("Allow this value", h("p", message), paste && copyable(paste));
    button.textContent = "Allowed";
    toast(message);
  });
  button.title = "A false alarm? Let this one value through from now on.";
  return button;
}

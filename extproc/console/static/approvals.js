// Messages and tool calls that wait for a person.

import { action, toast } from "./actions.js";
import { get, post } from "./api.js";
import { fill, h } from "./dom.js";
import { agentName } from "./format.js";
import { countdown } from "./live.js";
import { badge, empty, section } from "./widgets.js";

// Direction overrides and tag characters could make a reader approve what they can't see. Joiners are ordinary.
const INVISIBLE = /((?![\u200c\u200d\n\r\t])[\p{Cf}\p{Cc}])/u;

const visible = (text) =>
  text.split(INVISIBLE).map((piece, index) => {
    const code = index % 2 && piece.codePointAt(0).toString(16).toUpperCase().padStart(4, "0");
    return code ? h("mark", { "data-tone": "flagged", title: "An invisible character" }, `U+${code}`) : piece;
  });

function entry({ id, agent, user, conversation, tool, text, truncated, deadline }, refresh) {
  const body = h("pre.prose", visible(text));
  const decide = (approved) => async () => {
    try {
      await post(`approvals/${id}`, { approved });
      toast(approved ? "Approved." : "Rejected.");
    } finally {
      await refresh();
    }
  };
  const rest = action("button.link", "This is only the start. Show all of it", async () => {
    fill(body, visible((await get(`approvals/${id}`)).text));
    rest.remove();
  });
  const sender = agent ? agentName(agent) : (user ?? "Someone");
  return h(
    "article.entry.stack.tight",
    h(
      "div.row.spread",
      h(
        "div.row",
        h("strong", sender),
        badge("plain", tool ? `Calls ${tool}` : "Message"),
        h("small", conversation && `in ${conversation}`),
      ),
      h(
        "div.row",
        h("small", "Refused in ", countdown(deadline)),
        action("button.danger", "Reject", decide(false)),
        action("button.primary", "Approve", decide(true)),
      ),
    ),
    body,
    truncated && h("div", rest),
  );
}

/** Entries are kept and new ones go last, so that a refresh never puts another text under the pointer or the focus. */
export function approvalsSection(refresh) {
  const entries = new Map();
  const list = h("div.stack");
  const total = h("span", { "aria-live": "polite" });
  const none = empty(
    "Nothing is waiting",
    "An Approval control holds a message or a tool call here until someone decides.",
  );
  const update = (approvals) => {
    const waiting = new Set(approvals.map(({ id }) => id));
    const gone = [...entries].filter(([id]) => !waiting.has(id));
    for (const [id, element] of gone) {
      entries.delete(id);
      if (element.contains(document.activeElement)) list.focus({ preventScroll: true });
      // Under the pointer it keeps its room, or the next Approve would slide into the place of a click.
      if (list.matches(":hover") && waiting.size > 0) {
        element.inert = true;
        list.addEventListener("pointerleave", () => element.remove(), { once: true });
      } else element.remove();
    }
    for (const approval of approvals.filter(({ id }) => !entries.has(id))) {
      entries.set(approval.id, list.appendChild(entry(approval, refresh)));
    }
    if (waiting.size === 0) fill(list);
    list.hidden = waiting.size === 0;
    none.hidden = waiting.size > 0;
    fill(total, waiting.size > 0 && badge("flagged", `${waiting.size} waiting`));
  };
  list.tabIndex = -1;
  return { element: section("Approvals", total, list, none), update };
}

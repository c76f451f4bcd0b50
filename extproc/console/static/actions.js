// Buttons that do work, and the dialogs and toasts that they answer with.

import { fill, h, icon } from "./dom.js";
import { notice, problem } from "./widgets.js";

export function toast(message, tone = "passed") {
  const note = document.getElementById("toasts").appendChild(notice(tone, message));
  setTimeout(() => note.remove(), tone === "passed" ? 3500 : 8000);
}

/** A button for slow work: it ignores clicks while that runs, and says so if it fails. */
export function action(selector, label, work) {
  let busy = false;
  const onclick = async () => {
    if (busy) return;
    busy = true;
    try {
      await work();
    } catch (error) {
      const open = button.closest("dialog[open]");
      if (open) fill(open.querySelector(".trouble"), problem(error)).hidden = false;
      else toast(error.message, "blocked");
    } finally {
      busy = false;
    }
  };
  const button = h(selector, { onclick }, label);
  return button;
}

export function dialog(title, ...content) {
  const close = h("button.quiet.small", { "aria-label": "Close", onclick: () => box.close() }, icon("close"));
  const body = h(
    "div.stack",
    h("div.row.spread", h("h2", title), close),
    h("div.trouble", { hidden: true }),
    content,
  );
  const box = document.body.appendChild(
    h("dialog", { "aria-label": title, onclose: () => box.remove() }, body),
  );
  box.showModal();
  box.querySelector("input, select, textarea")?.focus();
  return box;
}

/** A dialog with a form. It stays open, with what was typed, until `work` succeeds. */
export function ask(title, content, verb, work) {
  const submit = action("button.primary", verb, async () => {
    if (!form.reportValidity()) return;
    await work(Object.fromEntries(new FormData(form)));
    box.close();
  });
  submit.type = "submit";
  const footer = h("footer.row", h("button", { onclick: () => box.close() }, "Cancel"), submit);
  const form = h("form.stack", { onsubmit: (event) => event.preventDefault() }, content, footer);
  const box = dialog(title, form);
}

export function copyable(text) {
  const block = h("pre", text);
  const copy = action("button.small", "Copy", async () => {
    getSelection().selectAllChildren(block);
    // The clipboard API is missing on plain HTTP, which an admin port often is.
    if (navigator.clipboard) await navigator.clipboard.writeText(text);
    else document.execCommand("copy");
    copy.textContent = "Copied";
  });
  return h("div.stack.tight", block, h("div", copy));
}

export function download(name, content) {
  const href = URL.createObjectURL(new Blob([content]));
  h("a", { href, download: name }).click();
  URL.revokeObjectURL(href);
}

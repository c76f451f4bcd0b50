// Signs in, and shows the page that the address names. A page is a module with `show(view)`, which returns its content.

import { get, queryString, token } from "./api.js";
import { fill, h } from "./dom.js";
import { problem } from "./widgets.js";

const PAGES = {
  activity: () => import("./activity.js"),
  policy: () => import("./policy.js"),
  try: () => import("./trial.js"),
  agents: () => import("./agents.js"),
  tokens: () => import("./tokens.js"),
  api: () => import("./reference.js"),
};
const THEME = "guardrails-theme";

const $ = (selector) => document.querySelector(selector);
const links = [...document.querySelectorAll("nav a")];
const form = $("#sign-in form");
let me = null;
let holder;
let leaving = new AbortController();

function leave() {
  leaving.abort();
  leaving = new AbortController();
  for (const open of document.querySelectorAll("dialog")) open.close();
}

async function route() {
  leave();
  const { signal } = leaving;
  const [, name, search] = location.hash.match(/^#\/(\w+)\??(.*)$/) ?? [];
  const link = links.find((each) => each.dataset.page === name && !each.hidden) ?? links[0];
  const { page, title } = link.dataset;
  if (!link.ariaCurrent) $("main").focus({ preventScroll: true });
  for (const each of links) each.ariaCurrent = each === link ? "page" : null;
  document.title = `${title} · Guardrails`;
  const view = {
    me,
    signal,
    query: Object.fromEntries(new URLSearchParams(search)),
    remember: (query) => history.replaceState(null, "", `#/${page}?${queryString(query)}`.replace(/\?$/, "")),
    reload: route,
  };
  let content;
  try {
    content = await (await PAGES[page]()).show(view);
  } catch (error) {
    content = [problem(error), h("div", h("button", { onclick: route }, "Try again"))];
  }
  if (signal.aborted) return;
  fill($("main"), h("div.stack", content));
  if (!$("main").contains(document.activeElement)) $("main").focus({ preventScroll: true });
}

function askForToken(message) {
  leave();
  me = null;
  fill($("main"));
  $("#console").hidden = true;
  $("#sign-in").hidden = false;
  Object.assign(form.querySelector("[role=alert]"), { textContent: message ?? "", hidden: !message });
  form.token.focus();
}

async function enter() {
  if (!token.get()) return askForToken();
  try {
    me = await get("me");
  } catch (error) {
    return askForToken(error.message);
  }
  // Drafts outlive a lapsed token, but are not for the next person.
  holder ??= JSON.stringify(me);
  if (holder !== JSON.stringify(me)) return location.reload();
  form.reset();
  for (const link of links) link.hidden = !link.dataset.roles.split(" ").includes(me.role);
  $("#whoami").textContent = me.name === me.role ? `Signed in as ${me.name}` : `${me.name} · ${me.role}`;
  $("#sign-in").hidden = true;
  $("#console").hidden = false;
  await route();
}

function follow() {
  const given = location.hash.match(/^#token=(.+)$/);
  if (given) {
    // Out of the address bar before anyone copies it.
    history.replaceState(null, "", "#/activity");
    token.set(decodeURIComponent(given[1]), false);
  }
  scrollTo(0, 0);
  return me && !given ? route() : enter();
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  const typed = form.token.value.trim();
  if (/[^ -~]/.test(typed)) return askForToken("A token has only plain ASCII characters.");
  token.set(typed, form.remember.checked);
  enter();
});
addEventListener("token-refused", () => {
  token.forget();
  askForToken("That token is not valid, or has been revoked.");
});
$("#sign-out").addEventListener("click", () => {
  token.forget();
  location.reload();
});
$("#skip").addEventListener("click", () => $("main").focus());
$("#theme").addEventListener("click", () => {
  const { dataset } = document.documentElement;
  const dark = dataset.theme ? dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  dataset.theme = dark ? "light" : "dark";
  localStorage.setItem(THEME, dataset.theme);
});
addEventListener("keydown", (event) => {
  // On many layouts Alt and a digit types a character.
  const typing = event.target.matches("input, textarea") && !/^\d$/.test(event.key);
  const link = event.altKey && !event.ctrlKey && !typing && links[event.code.match(/^Digit(\d)$/)?.[1] - 1];
  if (me && link && !link.hidden) {
    event.preventDefault();
    link.click();
  }
});
addEventListener("hashchange", follow);

document.documentElement.dataset.theme = localStorage.getItem(THEME) ?? "";
follow();
